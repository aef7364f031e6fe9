"""The compiler: it traces `step` into a graph, differentiates it, emits SIMD code, caches that and runs it."""
