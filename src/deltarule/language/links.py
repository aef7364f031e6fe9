"""Links between a parameter's natural scale and the whole real line. Its bounds choose one."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from deltarule.language.maths import logistic, softplus
from deltarule.rules import Quantity


@dataclass(frozen=True)
class Link:
    """Logit between two bounds, log beside one, and the identity without any. A bound may be one for each subject."""

    low: Quantity = None
    high: Quantity = None

    @property
    def is_bounded(self) -> bool:
        return self.low is not None and self.high is not None

    @property
    def is_identity(self) -> bool:
        return self.low is None and self.high is None

    @property
    def name(self) -> str:
        return "logit" if self.is_bounded else "identity" if self.is_identity else "log"

    def with_own_bounds(self, change: Callable[[np.ndarray], Quantity]) -> "Link":
        """The link with `change` applied to any bound that is one for each subject."""
        bounds = {"low": self.low, "high": self.high}
        return replace(self, **{end: change(bound) for end, bound in bounds.items() if isinstance(bound, np.ndarray)})

    def to_natural(self, x: Quantity) -> Quantity:
        if self.is_bounded:
            return self.between(logistic(x))
        if self.is_identity:
            return x
        return self.low + np.exp(x) if self.high is None else self.high - np.exp(-x)

    def between(self, share: Quantity) -> Quantity:
        """Exactly on a bound at shares of 0 and 1."""
        return self.low * (1 - share) + self.high * share

    def to_linked(self, value: Quantity) -> Quantity:
        if self.is_identity:
            return value
        above = 0.0 if self.low is None else np.log(value - self.low)
        return above if self.high is None else above - np.log(self.high - value)

    def log_jacobian(self, x: Quantity) -> Quantity:
        """The logarithm of the slope of `natural`."""
        if self.is_bounded:
            return np.log(self.high - self.low) - softplus(x) - softplus(-x)
        return 0.0 if self.is_identity else x if self.high is None else -x


@dataclass(frozen=True)
class SoftFloor(Link):
    """The identity, but for a bend of about `knee` beside the lower bound. So effects add up in the natural units."""

    knee: Quantity = 1.0

    @property
    def name(self) -> str:
        return "softplus"

    def to_natural(self, x: Quantity) -> Quantity:
        return self.low + self.knee * softplus((x - self.low) / self.knee)

    def to_linked(self, value: Quantity) -> Quantity:
        return value + self.knee * np.log(-np.expm1((self.low - value) / self.knee))

    def log_jacobian(self, x: Quantity) -> Quantity:
        return -softplus((self.low - x) / self.knee)


class ApproximateProbit(Link):
    """Between two bounds, by the cubic inside a logistic that Stan calls Phi_approx (Bowling et al., 2009)."""

    _CUBIC, _LINEAR = 0.07056, 1.5976

    @property
    def name(self) -> str:
        return "probit"

    def to_natural(self, x: Quantity) -> Quantity:
        return super().to_natural(self._log_odds(x))

    def to_linked(self, value: Quantity) -> Quantity:
        reach = np.sqrt(self._LINEAR / (3 * self._CUBIC))
        ratio = 1.5 * super().to_linked(value) / (self._LINEAR * reach)
        arcsinh = np.sign(ratio) * np.log(abs(ratio) + np.hypot(ratio, 1))
        return 2 * reach * np.sinh(arcsinh / 3)  # the cubic's real root

    def log_jacobian(self, x: Quantity) -> Quantity:
        return super().log_jacobian(self._log_odds(x)) + np.log(3 * self._CUBIC * x**2 + self._LINEAR)

    def _log_odds(self, x: Quantity) -> Quantity:
        return x * (self._CUBIC * x**2 + self._LINEAR)
