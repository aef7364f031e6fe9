"""From LLVM text to a function that can be called, through a cache on disk."""

import hashlib
import os
import platform
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm

from deltarule.core.atomic import replacing_file
from deltarule.core.cache import cache_folder

MOST_CACHED_FILES = 2_000
_lock = threading.Lock()  # LLVM's context is not safe for threads


@dataclass(frozen=True)
class Processor:
    name: str
    features: str


@dataclass(frozen=True)
class Library:
    """Compiled functions, which last as long as this object does."""

    engine: llvm.ExecutionEngine

    def address(self, name: str) -> int:
        with _lock:
            return self.engine.get_function_address(name)


def processor() -> Processor:
    """This machine's, or the one that DELTARULE_CPU names in LLVM's terms, such as `x86-64-v3` for AVX2."""
    name = os.environ.get("DELTARULE_CPU")
    return Processor(name, "") if name else _host()


def compiled(text: str, target: Processor) -> Library:
    identity = f"{llvmlite.__version__} {platform.system()} {llvm.get_process_triple()} {target}\n{text}"
    return _library(hashlib.sha256(identity.encode()).hexdigest(), text, target, cache_folder())


@lru_cache(maxsize=64)
def _library(key: str, text: str, target: Processor, folder: Path) -> Library:
    with _lock:
        machine = _target_machine(target)
        code = _cached(folder / f"{key}.kernel")
        if code is None:
            module = llvm.parse_assembly(text)
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            # The graph has already shared and hoisted what it can, so LLVM's slow general passes would find little.
            passes = llvm.create_new_module_pass_manager()
            passes.add_sroa_pass()
            passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
            code = machine.emit_object(module)
            _save(folder / f"{key}.kernel", code)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        return Library(engine)


def _cached(path: Path) -> bytes | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    # Damaged object code would crash the process, so LLVM sees only what matches its checksum.
    return content[32:] if content[:32] == _checksum(path, content[32:]) else None


def _save(path: Path, code: bytes) -> None:
    with suppress(OSError):  # a cache that cannot be written costs only time
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with replacing_file(path) as draft:
            draft.write_bytes(_checksum(path, code) + code)
        kernels = [entry for entry in os.scandir(path.parent) if entry.name.endswith(path.suffix)]
        if len(kernels) > MOST_CACHED_FILES:
            for old in sorted(kernels, key=lambda entry: entry.stat().st_mtime)[: MOST_CACHED_FILES // 2]:
                Path(old).unlink()


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


def _target_machine(target: Processor) -> llvm.TargetMachine:
    _host()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=target.name, features=target.features, opt=2, codemodel="jitdefault", jit=True
    )


@cache
def _host() -> Processor:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return Processor(llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
