"""How this package's loops are compiled."""

from typing import Any

from deltarule.core.jit import Function, jit


def borrowing_jit(function: Function) -> Function:
    """`jit` for a function that makes no arrays. Counting references to borrowed ones would take most of its time."""
    compiled: Any = jit(function)
    compiled.targetoptions.update(_nrt=False, forceinline=True, no_cfunc_wrapper=True)
    return compiled
