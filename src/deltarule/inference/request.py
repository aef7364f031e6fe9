"""The arguments of `dr.fit`, checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from deltarule.core.errors import InputError, check_whole, listing, suggestion

METHODS = ("em", "nuts", "ml", "map")
_POOLED = ("em", "nuts")
# The options that only some methods have.
_ONLY_FOR = {
    "priors": ("em", "nuts", "map"),
    "published_priors": ("em", "nuts", "map"),
    "formulas": _POOLED,
    "reference": _POOLED,
    "covariates": _POOLED,
    "shared": _POOLED,
    "correlate": _POOLED,
    "starts": ("ml", "map"),
    **dict.fromkeys(("chains", "warmup", "draws", "remedies"), ("nuts",)),
}


@dataclass(frozen=True)
class Request:
    method: str = "em"
    fixed: Mapping[str, Any] = field(default_factory=dict)
    priors: Mapping[str, Any] = field(default_factory=dict)
    published_priors: bool = False
    by: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    formulas: Sequence[str] = ()
    reference: Mapping[str, object] = field(default_factory=dict)
    covariates: Any = None
    shared: Sequence[str] = ()
    correlate: bool = False
    starts: int | None = None
    chains: int = 4
    warmup: int = 400
    draws: int = 1000
    remedies: int = 3
    seed: int = 0
    cores: int | None = None

    @property
    def is_pooled(self) -> bool:
        return self.method in _POOLED

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            near, known = suggestion(str(self.method), METHODS), listing(METHODS, last="or")
            raise InputError(f'There is no method "{self.method}".{near} Use {known}.')
        limits = {
            "seed": (0, None),
            "starts": (1, 1000),
            "chains": (1, 256),
            "warmup": (20, 10**6),
            "draws": (10, 10**6),
        }
        for name, (least, most) in (limits | {"remedies": (0, 8)}).items():
            if name != "starts" or self.starts is not None:
                check_whole(name, getattr(self, name), least, most)
        for name, methods in _ONLY_FOR.items():
            value = getattr(self, name)
            is_given = (
                value is not None if name == "covariates" else value not in ({}, (), [], getattr(Request, name, {}))
            )
            if is_given and self.method not in methods:
                instead = " For a value in each condition, use --by NAME=COLUMN." if name == "formulas" else ""
                raise InputError(
                    f'The method {self.method} has no use for "{name.removeprefix("published_")}". '
                    f"Drop it, or use {listing(methods, last='or')}.{instead}"
                )


def published(name: object) -> bool:
    """Whether `priors=` names a published set."""
    if name is None or isinstance(name, Mapping):
        return False
    if str(name).casefold() != "hbayesdm":
        raise InputError(f'There are no priors called "{name}". Give "hbayesdm", or a distribution for each parameter.')
    return True
