"""Learning one datum at a time, and evaluation by sampling. Only this package needs Numba."""
