"""Python's `if` on symbols: run `step` once for each path through it, then merge the paths with selects."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Generic, NoReturn, TypeVar, cast

from deltarule.core.errors import InputError
from deltarule.engine.graph import FALSE, NAN, TRUE, Node, rebuild, walk
from deltarule.language.failures import find_current_user_line

MOST_PATHS = 256
_MOST_LINES_SHOWN = 12
_DEEPEST_JOIN = 150  # keeps clear of Python's limit on recursion

Result = TypeVar("Result")
Outputs = Mapping[Any, Node]

_current: ContextVar[Path] = ContextVar("path")


class TooManyPaths(BaseException):
    """Users' `except` must not catch it."""


class Path:
    """One run of `step`. It answers each new condition as its script says, and beyond the script with True."""

    def __init__(self, script: list[bool], lines: dict[str, None]) -> None:
        self.script, self.lines = script, lines
        self.answers: dict[Node, bool] = {}
        self.refusal = ""
        self.sound = TRUE  # whether every index was in range, and whatever else `insist` was given

    def decide(self, condition: Node) -> bool:
        if condition.op == "constant":
            return condition is TRUE
        if condition.op == "not":
            return not self.decide(condition.args[0])
        if condition not in self.answers:
            if self._is_ruled_out(condition):
                return False
            depth = len(self.answers)
            if depth >= len(self.script):
                self.lines[find_current_user_line() or ""] = None
            if depth > MOST_PATHS:
                raise TooManyPaths
            self.answers[condition] = self.script[depth] if depth < len(self.script) else True
        return self.answers[condition]

    def refuse(self, problem: str) -> NoReturn:
        self.refusal = f"{problem}\n  in {find_current_user_line()}"
        raise InputError(problem)

    def insist(self, condition: Node) -> None:
        self.sound &= condition

    def _is_ruled_out(self, condition: Node) -> bool:
        """What is known to equal one number does not equal another."""

        def get_tested(test: Node) -> Node | None:
            return test.args[0] if test.op == "equal" and test.args[1].op == "constant" else None

        subject = get_tested(condition)
        return subject is not None and any(
            answer and get_tested(test) is subject for test, answer in self.answers.items()
        )


def get_current_path() -> Path:
    return _current.get()


@dataclass
class Fork(Generic[Result]):
    condition: Node
    if_true: Fork[Result] | Result
    if_false: Fork[Result] | Result


def follow(run: Callable[[Path], Result], path: Path) -> Result:
    token = _current.set(path)
    try:
        return run(path)
    finally:
        _current.reset(token)


def explore(
    run: Callable[[Path], Result], counts: Callable[[Result], bool]
) -> tuple[Fork[Result] | Result, list[Result]]:
    """The tree of `run`'s results on every path, and those results. Those that `counts` go towards the limit."""
    lines: dict[str, None] = {}
    results: list[Result] = []
    counted = 0

    def explore_below(script: list[bool]) -> Fork[Result] | Result:
        nonlocal counted
        path = Path(script, lines)
        results.append(follow(run, path))
        counted += counts(results[-1])
        if counted > MOST_PATHS:
            raise TooManyPaths
        tree: Fork[Result] | Result = results[-1]
        conditions, answers = list(path.answers), list(path.answers.values())
        for depth in reversed(range(len(script), len(conditions))):
            tree = Fork(conditions[depth], tree, explore_below([*answers[:depth], False]))
        return tree

    try:
        return explore_below([]), results
    except TooManyPaths:
        where = "".join(f"\n  {line}" for line in list(filter(None, lines))[:_MOST_LINES_SHOWN])
        raise InputError(
            f"step has more than {MOST_PATHS} paths through its conditions, too many to compile. Write some of them "
            f"as np.where(condition, a, b), np.maximum or np.minimum, and give loops a fixed length. They are at{where}"
        ) from None


def merge_paths(tree: Fork[Result] | Result, outputs: Callable[[Result], Outputs]) -> Outputs:
    """One graph for each output. Where a path lacks an output it is NaN, or false."""
    if not isinstance(tree, Fork):
        return outputs(tree)
    if_true, if_false = (merge_paths(cast(Result, side), outputs) for side in (tree.if_true, tree.if_false))
    shared = set(walk(if_true.values())) & set(walk(if_false.values()))
    joined: dict[tuple[Node, Node], Node] = {}

    def join(a: Node, b: Node, depth: int = 0) -> Node:
        # Where both paths go on to do the same work, select its inputs and do the work once.
        if (a, b) not in joined:
            alike = a.op == b.op and a.op not in ("load", "index") and a.args and depth < _DEEPEST_JOIN
            if alike and a not in shared and b not in shared:
                joined[a, b] = rebuild(a, tuple(join(x, y, depth + 1) for x, y in zip(a.args, b.args, strict=True)))
            else:
                joined[a, b] = tree.condition.select(a, b)
        return joined[a, b]

    result = {}
    for key, either in {**if_true, **if_false}.items():
        absent = FALSE if either.truth else NAN
        result[key] = join(if_true.get(key, absent), if_false.get(key, absent))
    return result
