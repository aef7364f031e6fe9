"""What the user has said about a task's structure, which holds for any model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Structure:
    """Each field names columns of the trials."""

    offered: tuple[str, ...] = ()  # the options on offer in the first choice; an empty slot offers nothing
    unscored: str | None = None  # 1 on trials that teach but add nothing to the likelihood, else 0
    problem: str | None = None  # each of its values is learnt apart, by a model that has no use of its own for it
