"""The bounds and priors that hBayesDM gives a parameter, for reproducing a published fit."""

from dataclasses import KW_ONLY, dataclass

from deltarule.language.declarations import Smallest
from deltarule.language.distributions import Distribution, HalfNormal, Normal


@dataclass(frozen=True)
class Published:
    """Subjects are normal on the link scale, with these priors on their `mean` and `sd`.

    Between two bounds the link is hBayesDM's approximation to the probit, unless `logit` is set.
    """

    low: float | Smallest | None = None
    high: float | Smallest | None = None
    _: KW_ONLY
    mean: Distribution = Normal(0, 1)  # noqa: RUF009 (it is frozen)
    sd: Distribution = HalfNormal(0.2)  # noqa: RUF009
    logit: bool = False
