"""What is believed about each parameter before the data: by default, or as the user says."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from deltarule.core.errors import InputError
from deltarule.inference.scales import Scale
from deltarule.language.binding import Binding
from deltarule.language.distributions import Beta, Distribution, Normal, distribution_from
from deltarule.language.links import Link
from deltarule.language.model import flattened, unknown_parameter
from deltarule.rules import Quantity


@dataclass(frozen=True)
class Prior:
    """A distribution for a parameter's typical value: on the link scale, or with `is_natural` on its own."""

    link: Link
    typical: Distribution
    is_natural: bool = False

    def for_subject(self, value: Quantity) -> Quantity:
        """The log density that `map` maximises, on the scale that the prior was stated on."""
        if not self.is_natural:
            return self.typical.log_density(self.link.linked(value))
        if isinstance(self.typical, Beta):  # stretched over the parameter's range
            width = self.link.high - self.link.low
            return self.typical.log_density((value - self.link.low) / width) - np.log(width)
        return self.typical.log_density(value)

    def with_numbers(self, change: Callable[[Quantity], Quantity]) -> "Prior":
        """The prior with `change` applied to each number that may depend on the data."""
        return replace(self, link=self.link.with_own_bounds(change), typical=_changed(self.typical, change))

    def __str__(self) -> str:
        return str(self.typical) if self.is_natural else f"{self.typical} on the {self.link.name} scale"


def priors_for(binding: Binding, scales: Sequence[Scale], given: Mapping[str, object] | None) -> list[Prior]:
    """One for each free entry. A name in `given` is a parameter, or one entry of it."""
    given = flattened(given or {})
    names = [(scale.entry.name, scale.entry.across_cells, scale.entry.parameter) for scale in scales]
    for name in given:
        if not any(name in own for own in names):
            if name in binding.parameters:
                raise InputError(f"{name} is held, so it cannot have a prior. Free it, or drop the prior.")
            raise unknown_parameter(binding.model, name, binding.parameters)
    priors = []
    for scale, own in zip(scales, names, strict=True):
        stated = next((given[name] for name in own if name in given), scale.entry.param.prior)
        if stated is None:
            priors.append(Prior(scale.link, Normal(scale.centre, scale.width)))
        else:
            priors.append(
                Prior(scale.link, _covering(scale, distribution_from(stated, f"The prior of {own[0]}")), True)
            )
    return priors


def _covering(scale: Scale, prior: Distribution) -> Distribution:
    extremes = scale.link.natural(np.array([[-25.0], [25.0]]))
    if not (scale.link.is_bounded if isinstance(prior, Beta) else np.all(prior.allows(extremes))):
        raise InputError(
            f"The prior {prior} does not cover all of {scale.entry.name}, which runs from {scale.entry.param.range}. "
            "Choose one that does, or narrow the parameter's bounds."
        )
    return prior


def _changed(distribution: Distribution, change: Callable[[Quantity], Quantity]) -> Distribution:
    numbers = {field.name: change(getattr(distribution, field.name)) for field in fields(distribution)}  # type: ignore[arg-type]
    return replace(distribution, **numbers)  # type: ignore[type-var]
