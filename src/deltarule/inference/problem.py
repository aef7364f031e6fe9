"""A model set against trials, with its priors: what every method starts from."""

from dataclasses import dataclass
from functools import cached_property

from deltarule.data import Trials
from deltarule.engine.scoring import ScoredModel
from deltarule.inference.options import FitOptions
from deltarule.inference.priors import Prior, make_priors, make_published_scales, narrow_scales
from deltarule.inference.scales import Scale, find_scales
from deltarule.language.model import Model, free_fitted_parameters, variant


@dataclass(frozen=True)
class Problem:
    """Most bad input shows in making one, before any long work. `scored` has the parameters that are reported."""

    scored: ScoredModel
    options: FitOptions

    @cached_property
    def scales(self) -> list[Scale]:
        scored, options = self.scored, self.options
        scales = make_published_scales(scored.binding, scored.data) if options.published_priors else find_scales(scored)
        return narrow_scales(self._suit_to_method(scales), options.priors)

    @cached_property
    def priors(self) -> list[Prior]:
        return make_priors(self.scored.binding, self.scales, self.options.priors, self.options.published_priors)

    @property
    def formulas(self) -> list[str]:
        return []

    def _suit_to_method(self, scales: list[Scale]) -> list[Scale]:
        return scales


def prepare_unpooled(model: Model, data: Trials, options: FitOptions) -> Problem:
    return Problem(ScoredModel(apply_options(model, data, options), data, options.cores), options)


def apply_options(model: Model, data: Trials, options: FitOptions) -> Model:
    model = variant(model.for_data(data), hold=options.fixed, by=options.by)
    return model if options.published_priors else free_fitted_parameters(model)
