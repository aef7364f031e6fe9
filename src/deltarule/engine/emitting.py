"""From graphs to LLVM instructions: what the kernels over subjects and those over trial orders have in common."""

from collections.abc import Callable, Container, Sequence

from deltarule.engine.graph import Node, walk
from deltarule.engine.ir import Function, Value
from deltarule.engine.operations import OPERATIONS

Known = dict[Node, Value]  # the nodes that have been emitted

MAY_FUSE = " contract nsz"  # LLVM's flags for arithmetic that need not round exactly as Python's would
_FUSING = ("add", "subtract", "multiply")


def begin_kernel(lanes: int) -> Function:
    """A function of three arrays and four whole numbers, which `compile_kernel` can call."""
    return Function("kernel", "i64", ["ptr"] * 3 + ["i64"] * 4, lanes)


def emit_graph(
    code: Function,
    roots: Sequence[Node],
    known: Known,
    may_fuse: Container[Node] = (),
    load_row: Callable[[Node, Known], None] | None = None,
) -> list[Value]:
    """The roots' values. What is not yet `known` is emitted and added to it; a table's cell, by `load_row`."""
    for part in walk(roots, stop=known):
        if part.op == "constant":
            known[part] = code.constant(f"<{code.lanes} x {'i1' if part.truth else 'double'}>", part.key)
        elif part.op == "load" and load_row:
            if part not in known:  # or it came with an earlier cell of its row
                load_row(part, known)
        else:
            code.flags = MAY_FUSE if part in may_fuse and part.op in _FUSING else ""
            known[part] = OPERATIONS[part.op].code(*(known[arg] for arg in part.args))
            code.flags = ""
    return [known[root] for root in roots]
