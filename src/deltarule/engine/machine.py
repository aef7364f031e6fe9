"""From LLVM text to a function that can be called, through a cache on disk."""

import hashlib
import os
import platform
import threading
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm

from deltarule.core.cache import cache_folder, load_code, save_code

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
            return int(self.engine.get_function_address(name))


def choose_processor() -> Processor:
    """This machine's, or the one that DELTARULE_CPU names in LLVM's terms, such as `x86-64-v3` for AVX2."""
    name = os.environ.get("DELTARULE_CPU")
    return Processor(name, "") if name else _detect_host()


def is_x86() -> bool:
    return bool(llvm.get_process_triple().startswith("x86_64"))


def compile_library(text: str, target: Processor) -> Library:
    identity = f"{llvmlite.__version__} {platform.system()} {llvm.get_process_triple()} {target}\n{text}"
    return _load_library(hashlib.sha256(identity.encode()).hexdigest(), text, target, cache_folder())


@lru_cache(maxsize=64)
def _load_library(key: str, text: str, target: Processor, folder: Path) -> Library:
    with _lock:
        machine = _create_target_machine(target)
        code = load_code(folder / f"{key}.kernel")
        if code is None:
            module = llvm.parse_assembly(text)
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            # The graph has already shared and hoisted what it can, so LLVM's slow general passes would find little.
            passes = llvm.create_new_module_pass_manager()
            passes.add_sroa_pass()
            passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
            code = machine.emit_object(module)
            save_code(folder / f"{key}.kernel", code)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        return Library(engine)


def _create_target_machine(target: Processor) -> llvm.TargetMachine:
    _detect_host()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=target.name, features=target.features, opt=2, codemodel="jitdefault", jit=True
    )


@cache
def _detect_host() -> Processor:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return Processor(llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
