"""The options that say how models are fitted."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cyclopts import Parameter

from deltarule.cli.options import Repeated, parse_pairs, parse_values


@Parameter(name="*", group="The model")
@dataclass(frozen=True)
class Holding:
    fix: Repeated = None
    """NAME=VALUE holds a parameter; NAME=OTHER ties it to another."""
    set: Repeated = None
    """NAME=VALUE gives a setting of the model's class, or of the task's."""
    prior: Repeated = None
    """NAME=DISTRIBUTION, such as "learning_rate=Beta(2,2)". NAME:sd and NAME:effects are the group's."""
    priors: str | None = None
    """hbayesdm restores that package's bounds and priors."""

    def to_keywords(self) -> dict[str, Any]:
        stated = parse_pairs("--prior", self.prior)
        return {"fixed": parse_values("--fix", self.fix), "priors": (self.priors, stated) if self.priors else stated}


@Parameter(name="*", group="Groups and conditions")
@dataclass(frozen=True)
class Grouping:
    formula: Repeated = None
    """Such as "learning_rate ~ group + drug + (1|session)". "~ group" is for every parameter."""
    reference: Repeated = None
    """COLUMN=LEVEL: the level that the others are measured from."""
    covariates: Path | None = None
    """A table with a row for each subject, whose columns formulas may use."""
    correlate: bool = False
    """Estimate the correlations between subjects' parameters."""
    no_guessers: bool = False
    """Take everyone to follow the model, with no class of people who guess."""
    equal_spreads: bool = False
    """Take the spread between subjects to be the same in every group."""
    estimate: Repeated = None
    """A function of the parameters to estimate for each group, such as "learning_rate - loss_rate"."""
    shared: Repeated = None
    """A parameter that has one value for all subjects."""
    by: Repeated = None
    """NAME=COLUMN gives each subject a value of the parameter for each condition, with any method."""

    def to_keywords(self) -> dict[str, Any]:
        return {
            "formulas": self.formula,
            "reference": parse_pairs("--reference", self.reference),
            "covariates": self.covariates,
            "correlate": self.correlate,
            "guessers": False if self.no_guessers else None,
            "equal_spreads": self.equal_spreads,
            "estimate": self.estimate,
            "shared": self.shared,
            "by": parse_pairs("--by", self.by),
        }


@Parameter(name="*", group="The search")
@dataclass(frozen=True)
class Searching:
    starts: int | None = None
    """For ml and map, the searches in each round; by default one for each pair of parameters, from 2 to 21."""
    chains: int | None = None
    """For nuts; by default 4."""
    warmup: int | None = None
    """The draws that tune each chain; by default 400."""
    draws: int | None = None
    """The draws kept from each chain; by default 1000."""
    remedies: int | None = None
    """How often a fit that fails its checks is tried again (em by nuts, nuts for longer); by default 3."""

    def to_keywords(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}
