"""The hierarchical Gaussian filter for a binary sequence."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from deltarule.catalogue.models.parts import declare_binary
from deltarule.catalogue.settings import check_numbers
from deltarule.core.errors import InputError, check_whole
from deltarule.language.declarations import Param, State
from deltarule.language.distributions import HalfNormal, Normal, Uniform
from deltarule.language.maths import logistic
from deltarule.language.model import Model
from deltarule.language.published import Published
from deltarule.language.trial import Trial

Numbers = float | Sequence[float]


class GaussianFilter(Model):
    """The hierarchical Gaussian filter: each level learns how fast the one below changes (Mathys et al., 2011, 2014).

        step[l] = exp(kappa[l-1] x mean[l+1] + omega[l-1]),  without kappa at the top
        spread[l] = variance[l] + step[l],  p = logistic(mean[2])
        level 2:  variance = 1 / (1 / spread + p (1 - p)),  mean += variance x (u - p)
        above, with w = step / spread and surprise = (variance + change in mean^2) / spread - 1 of the level below:
                  variance = 1 / (1 / spread + kappa^2 w (w + (2 w - 1) surprise) / 2)
                  mean += variance x kappa x w x surprise / 2
        P(y = 1) = logistic(zeta x mean[2])

    By default, as in hBayesDM, that mean is the one from a trial earlier, and the first trial is not scored. The
    usual model, in which a prediction draws on every earlier input, has the setting input_first. Parameters that
    make a variance negative have likelihood 0.

    Columns: `u` (the input) and `y` (the response), both 0 or 1.

    Args:
        L: The number of levels, from 3.
        input_first: Predict from all earlier inputs.
        mu0: The first mean of each level from 2; by default 0.5, then 1.
        sigma0: Its first variance; by default 0.1, then 1.
        kappa_lower: The range of each kappa. For any parameter, equal ends hold it there.
        omega_lower: The range of each omega; by default from -10, and from -15 at the top.
        zeta_upper: By default zeta has no upper end, or 2 under hBayesDM's priors.
    """

    required_columns = ("u", "y")
    usual_task = "volatile_sequence"
    published = Published(sd=HalfNormal(10), logit=True)

    u = declare_binary("the two kinds of input")
    _earlier_mean = State(0.0)
    _has_begun = State(0.0)

    def __init__(
        self,
        L: int = 3,
        input_first: bool = False,
        mu0: Numbers | None = None,
        sigma0: Numbers | None = None,
        kappa_lower: Numbers = 0,
        kappa_upper: Numbers = 2,
        omega_lower: Numbers | None = None,
        omega_upper: Numbers = 0,
        zeta_lower: float = 0,
        zeta_upper: float | None = None,
    ) -> None:
        check_whole("L", L, 3, 10)
        if input_first not in (True, False):
            raise InputError(f"The setting input_first is {input_first!r}; it must be true or false.")
        self.input_first, above = input_first, [1.0] * (L - 2)
        omega_lower = [-10] * (L - 2) + [-15] if omega_lower is None else omega_lower
        self.kappa: Any = self._declare_levels(
            "kappa", kappa_lower, kappa_upper, L - 2, "how much the level above counts"
        )
        self.omega: Any = self._declare_levels("omega", omega_lower, omega_upper, L - 1, "a level's own log volatility")
        (zeta,) = self._declare_ranges(
            "zeta", zeta_lower, 2 + zeta_lower if zeta_upper is None else zeta_upper, 1, (0.5, 1)
        )
        self.zeta: Any = replace(
            zeta, high=zeta.high if zeta_upper else None, unit="none", meaning="inverse temperature"
        )
        self._mean: Any = State(np.array(check_numbers("mu0", [0.5, *above] if mu0 is None else mu0, L - 1)))
        self._variance: Any = State(
            np.array(check_numbers("sigma0", [0.1, *above] if sigma0 is None else sigma0, L - 1, 0))
        )

    def step(self, trial: Trial) -> None:
        u, mean, variance = trial.u, self._mean.copy(), self._variance
        for level, values in enumerate(zip(mean, variance, strict=True), start=2):
            trial.record(**{f"mean_{level}": values[0], f"variance_{level}": values[1]})
        belief = mean[0] if self.input_first else self._earlier_mean
        trial.choose([0, self.zeta * belief], column="y", options=(0, 1), scored=self.input_first or self._has_begun)
        self._earlier_mean, self._has_begun = mean[0], 1.0

        steps = np.exp(self.omega + np.concatenate([self.kappa * mean[1:], [0.0]]))
        precision, p = 1 / (variance + steps), logistic(mean[0])
        variance[0] = 1 / (precision[0] + p * (1 - p))
        self._mean[0] += variance[0] * (u - p)
        trial.record(expected=p, error=u - p)
        for below, kappa in enumerate(self.kappa):
            w = steps[below] * precision[below]
            surprise = (variance[below] + (self._mean[below] - mean[below]) ** 2) * precision[below] - 1
            variance[below + 1] = 1 / (precision[below + 1] + kappa**2 * w * (w + (2 * w - 1) * surprise) / 2)
            self._mean[below + 1] += variance[below + 1] * kappa * w * surprise / 2
            trial.record(**{f"error_{below + 2}": surprise})
        trial.require(variance > 0)

    def _declare_levels(self, name: str, lower: Numbers, upper: Numbers, count: int, meaning: str) -> Param:
        typical = (0.2, 0.5) if name == "kappa" else (0.55, 0.7)
        entries = {
            str(at): own for at, own in enumerate(self._declare_ranges(name, lower, upper, count, typical), start=1)
        }
        held = {level: own.default for level, own in entries.items() if isinstance(own.default, float)}
        return Param(per=entries, default=held or None, meaning=meaning)

    def _declare_ranges(
        self, name: str, lower: Numbers, upper: Numbers, count: int, typical: tuple[float, float]
    ) -> list[Param]:
        """`typical` is a part of the range."""
        params = []
        for low, high in zip(
            check_numbers(f"{name}_lower", lower, count), check_numbers(f"{name}_upper", upper, count), strict=True
        ):
            if low > high:
                raise InputError(f"The setting {name}_lower is {low:g}, above {name}_upper, {high:g}.")
            if low == high:
                params.append(Param(default=low))
            else:
                usual = Uniform(*(low + (high - low) * part for part in typical))
                params.append(Param(low, high, typical=usual, hbayesdm=replace(self.published, low=low, high=high)))
        return params


class SingleGaussianFilter(GaussianFilter):
    __doc__ = GaussianFilter.__doc__
    published = Published(mean=Normal(0, 10), logit=True)
