"""What is believed about each parameter before the data: by default, as hBayesDM has it, or as the user says."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from deltarule.core.errors import InputError, join_words
from deltarule.data import Trials
from deltarule.inference.scales import USUAL_WIDTH, Scale, Walls, make_link
from deltarule.language.binding import Binding
from deltarule.language.distributions import Beta, Distribution, HalfNormal, Normal, Uniform, parse_distribution
from deltarule.language.links import ApproximateProbit, Link, SoftFloor
from deltarule.language.model import explain_unknown_parameter, flatten_entries, get_name
from deltarule.rules import Quantity

_PARTS = ("sd", "effects")
_NARROWING = 1.5  # the default priors of spreads and effects are this much narrower than that of the mean
_FAR = 25.0  # on a link scale, as good as the end of the range


@dataclass(frozen=True)
class Prior:
    """Distributions for a parameter's typical value, its spread between subjects, and the effects in its formula.

    All are on the link scale, but for `typical` where it `is_natural`.
    """

    link: Link
    typical: Distribution
    is_natural: bool
    sd: Distribution
    effects: Distribution

    def for_subject(self, value: Quantity) -> Quantity:
        """The log density that `map` maximises, on the scale that the prior was stated on."""
        if not self.is_natural:
            return self.typical.log_density(self.link.to_linked(value))
        if isinstance(self.typical, Beta):  # stretched over the parameter's range
            width = self.link.high - self.link.low
            return self.typical.log_density((value - self.link.low) / width) - np.log(width)
        return self.typical.log_density(value)

    def score_mean(self, mean: Quantity) -> Quantity:
        """The log density of the group's mean, which is on the link scale."""
        if not self.is_natural:
            return self.typical.log_density(mean)
        return self.for_subject(self.link.to_natural(mean)) + self.link.log_jacobian(mean)

    def with_numbers(self, change: Callable[[Quantity], Quantity]) -> "Prior":
        """The prior with `change` applied to each number that may depend on the data."""
        changed = {part: _change_numbers(getattr(self, part), change) for part in ("typical", *_PARTS)}
        return replace(self, link=self.link.with_own_bounds(change), **changed)  # type: ignore[arg-type]

    def __str__(self) -> str:
        return str(self.typical) if self.is_natural else f"{self.typical} on the {self.link.name} scale"


def make_published_scales(binding: Binding, data: Trials) -> list[Scale]:
    """hBayesDM's bounds and links, in place of the parameters' own."""
    if lacking := [entry.name for entry in binding.free if entry.param.hbayesdm is None]:
        raise InputError(
            f"hBayesDM has no priors for {join_words(lacking)} of {get_name(binding.model)}. They apply to models "
            "under its names, such as bandit2arm_delta."
        )
    scales = []
    for entry in binding.free:
        published = entry.param.hbayesdm
        assert published
        link = make_link(published.low, published.high, entry, data)
        is_probit = link.is_bounded and not published.logit
        scales.append(Scale(entry, ApproximateProbit(link.low, link.high) if is_probit else link, 0.0, 1.0))
    return scales


def narrow_scales(scales: Sequence[Scale], given: Mapping[str, object]) -> list[Scale]:
    """A uniform prior within a parameter's range becomes its range. A beta prior reaches to the farthest walls."""
    given, narrowed = flatten_entries(given), []
    for scale in scales:
        name, link = scale.entry.across_cells, scale.link
        stated = given.get(name, given.get(scale.entry.parameter))
        prior = None if stated is None else parse_distribution(stated, f"The prior of {name}")
        if scale.walls and isinstance(prior or scale.entry.param.prior, Beta):
            scale = replace(scale, link=_span_walls(scale.walls), centre=0.0, width=USUAL_WIDTH)
        if isinstance(prior, Uniform):
            low = prior.low if link.low is None else np.maximum(link.low, prior.low)
            high = prior.high if link.high is None else np.minimum(link.high, prior.high)
            if np.all(low < high):
                scale = replace(scale, link=Link(low, high), centre=0.0, width=USUAL_WIDTH)
        narrowed.append(scale)
    return narrowed


def make_priors(binding: Binding, scales: Sequence[Scale], given: Mapping[str, object], published: bool) -> list[Prior]:
    """One for each free entry. `given` is by parameter or entry, perhaps with `:sd` or `:effects` after it."""
    given = flatten_entries(given)
    names = [(scale.entry.across_cells, scale.entry.parameter) for scale in scales]
    for key in given:
        name, _, part = key.partition(":")
        if part not in ("", *_PARTS):
            raise InputError(f'There is no prior "{key}". Write {name}, {name}:sd or {name}:effects.')
        if not any(name in own for own in names):
            if name in binding.parameters:
                raise InputError(f"{name} is held, so it cannot have a prior. Free it, or drop the prior.")
            raise explain_unknown_parameter(binding.model, name, binding.parameters)
    priors = []
    for scale, own in zip(scales, names, strict=True):
        width, param = scale.width, scale.entry.param
        prior = Prior(
            scale.link,
            Normal(scale.centre, width),
            False,
            HalfNormal(width / _NARROWING),
            Normal(0.0, width / _NARROWING),
        )
        if published and param.hbayesdm and not isinstance(scale.link, SoftFloor):
            prior = replace(prior, typical=param.hbayesdm.mean, sd=param.hbayesdm.sd)
        elif param.prior is not None:
            prior = _replace_part(prior, scale, "", param.prior)
        for part in ("", *_PARTS):
            for key in (f"{name}:{part}".rstrip(":") for name in reversed(own)):
                if key in given:
                    prior = _replace_part(prior, scale, part, parse_distribution(given[key], f"The prior of {key}"))
        priors.append(prior)
    return priors


def _span_walls(walls: Walls) -> Link:
    low, high = (ends[np.isfinite(ends)] for ends in (walls.low, walls.high))
    return Link(float(low.min()) if low.size else None, float(high.max()) if high.size else None)


def _replace_part(prior: Prior, scale: Scale, part: str, distribution: Distribution) -> Prior:
    link = {"": scale.link, "sd": Link(0.0), "effects": Link()}[part]
    extremes = link.to_natural(np.array([[-_FAR], [_FAR]]))
    if not (link.is_bounded if isinstance(distribution, Beta) else np.all(distribution.allows(extremes))):
        reach = {"": scale.entry.param.range, "sd": "0 to inf", "effects": "-inf to inf"}[part]
        raise InputError(
            f"The prior {distribution} does not cover all of {f'{scale.entry.across_cells}:{part}'.rstrip(':')}, which "
            f"runs from {reach}. Choose one that does."
        )
    return replace(prior, **{part: distribution}) if part else replace(prior, typical=distribution, is_natural=True)  # type: ignore[arg-type]


def _change_numbers(distribution: Distribution, change: Callable[[Quantity], Quantity]) -> Distribution:
    numbers = {field.name: change(getattr(distribution, field.name)) for field in fields(distribution)}  # type: ignore[arg-type]
    return replace(distribution, **numbers)  # type: ignore[type-var]
