"""A model set against trials, with its formulas and priors: what every method starts from."""

from dataclasses import dataclass
from functools import cached_property

from deltarule.data import Trials
from deltarule.engine.scoring import ScoredModel
from deltarule.inference.covariates import Covariates
from deltarule.inference.formulas import DesignMatrix, formulas_for
from deltarule.inference.options import FitOptions
from deltarule.inference.priors import Prior, make_priors, make_published_scales, narrow_scales
from deltarule.inference.scales import Scale, find_scales
from deltarule.language.model import Model, explain_unknown_parameter, variant


@dataclass(frozen=True)
class Problem:
    """Most bad input shows in making one, before any long work."""

    scored: ScoredModel
    designs: dict[str, DesignMatrix]
    options: FitOptions

    @cached_property
    def scales(self) -> list[Scale]:
        scored, options = self.scored, self.options
        scales = make_published_scales(scored.binding, scored.data) if options.published_priors else find_scales(scored)
        return narrow_scales(scales, options.priors)

    @cached_property
    def priors(self) -> list[Prior]:
        return make_priors(self.scored.binding, self.scales, self.options.priors, self.options.published_priors)

    @property
    def formulas(self) -> list[str]:
        return [design.title.strip('"') for design in self.designs.values()]


def prepare_unpooled(model: Model, data: Trials, options: FitOptions) -> Problem:
    return Problem(ScoredModel(_apply_options(model, data, options), data, options.cores), {}, options)


def prepare_pooled(model: Model, data: Trials, options: FitOptions) -> Problem:
    model = _apply_options(model, data, options)
    covariates = Covariates(data, options.covariates)
    for column in options.reference:
        covariates.check(column)
    formulas = formulas_for(model, options.formulas, covariates)
    designs = {
        name: DesignMatrix(name, formula, data, covariates, options.reference) for name, formula in formulas.items()
    }
    scored = ScoredModel(
        variant(model, by={name: formula.within for name, formula in formulas.items()}), data, options.cores
    )
    free = [name for entry in scored.binding.free for name in (entry.parameter, entry.across_cells)]
    if unknown := sorted(set(options.shared) - set(free)):
        raise explain_unknown_parameter(model, unknown[0], dict.fromkeys(free))
    return Problem(scored, designs, options)


def _apply_options(model: Model, data: Trials, options: FitOptions) -> Model:
    return variant(model.for_data(data), hold=options.fixed, by=options.by)
