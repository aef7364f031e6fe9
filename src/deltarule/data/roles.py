"""Which column plays which role."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from deltarule.core.labels import fold_name


def _add_number_endings(*stems: str) -> tuple[str, ...]:
    return tuple(stem + ending for stem in stems for ending in ("", "number", "num", "no", "nr", "index", "idx"))


# Names that could as well mean something else (`time`, `run`, `trial_id`, `cue`) are left for the user to give.
USUAL_NAMES: dict[str, tuple[str, ...]] = {
    "subject": (
        *_add_number_endings("subject", "subj", "participant"),
        *("subjid", "subjectid", "participantid", "participantprivateid", "ppt", "user", "userid", "id"),
    ),
    "session": (*_add_number_endings("session"), "sessionid"),
    "block": (*_add_number_endings("block"), "blockid", "blocklabel"),
    "trial": _add_number_endings("trial"),
    "choice": ("choice", "action", "response"),
    "reward": ("reward", "outcome", "feedback"),
    "stimulus": ("stimulus", "stimulusid", "stim"),
    "rt": ("rt", "responsetime", "reactiontime"),
    "cues": ("cues", "cueset", "cuespresent"),
}
RESPONSE_ROLES = ("choice", "rt")
ORDER_ROLES = ("subject", "session", "block", "trial")
PER_TRIAL_ROLES = ("trial", "choice", "reward", "stimulus", "rt", "cues")
STAGE_CHOICE = re.compile(r"choice\d|(level|stage)\dchoice")  # the key of a choice in a task with several steps


def find_candidates(name: str, columns: Iterable[str], given: Mapping[str, str]) -> list[str]:
    """The columns that a name may mean. `given` holds the user's choices, by the key of the role."""
    key, columns = fold_name(name), list(columns)
    if key in given:
        return match_spelling(given[key], columns) if given[key] else []
    if own := match_spelling(name, columns):
        return own
    if key in USUAL_NAMES["reward"][1:]:  # a model that asks for `outcome` takes the reward under any of its names
        return find_candidates("reward", columns, given)
    taken = {fold_name(column) for column in given.values()}
    usual = set(USUAL_NAMES.get(key, ())) - taken
    return [column for column in columns if _list_keys(column)[1] in usual]


def match_spelling(name: str, columns: Iterable[str]) -> list[str]:
    """The column of exactly this name, or else those that differ only in case and punctuation."""
    columns = list(columns)
    if name in columns:
        return [name]
    key = fold_name(name)
    return [column for column in columns if key in _list_keys(column)]


@lru_cache(maxsize=8192)
def _list_keys(column: str) -> tuple[str, str]:
    """The key of a name, and that without the number that tells repeats apart, as in `choice (2)`."""
    return fold_name(column), fold_name(re.sub(r" \(\d+\)$", "", column))
