"""What a given grammar predicts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from deltarule.core.errors import InputError
from deltarule.core.numbers import check_number
from deltarule.files.inputs import recording_inputs
from deltarule.grammar.evaluation import Evaluation, Sampling, evaluate
from deltarule.grammar.files.reading import read
from deltarule.grammar.files.values import Weights, weights_from
from deltarule.grammar.results import Grammar
from deltarule.grammar.theories import theory_named


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Grammar):
    sampling: Sampling

    @property
    def title(self) -> str:
        return f"Predictions of {self.theory.title}"

    @cached_property
    def evaluation(self) -> Evaluation:
        return evaluate(self.tableaux, self.theory, self.noise, self.values[None], self.sampling)


@recording_inputs()
def predict(
    tableaux: Any,
    weights: Any = None,
    theory: str | None = None,
    *,
    noise: float | None = None,
    temperature: float = 1.0,
    samples: int | None = None,
    seed: int = 0,
    cores: int | None = None,
) -> Prediction:
    """Each candidate's probability under a grammar: exact where a formula gives it, and otherwise sampled.

    Args:
        weights: A mapping or list, a result of `fit` or `learn`, a weights.csv or a Praat grammar. By default, those
            in the tableaux's own Praat file.
        theory: By default, the one that the weights came with.
        noise: The standard deviation of the evaluation noise. By default the weights' own, or the theory's usual one.
        temperature: Under MaxEnt the weights are divided by it, so above 1 the predictions are flatter.
        samples: For each input. By default 100,000, or fewer for a very large grammar.
    """
    sampling, tableaux = Sampling.checked(samples, seed, cores), read(tableaux)
    stored = tableaux.stored
    if weights is not None:
        given = weights_from("weights", weights, tableaux)
    elif stored:
        given = Weights(stored.weights)
    else:
        raise InputError(
            f"{tableaux.name} holds no weights. Give them with --weights or --weight (weights= in Python)."
        )
    used = theory_named(theory) if theory is not None else given.theory or (stored and stored.theory)
    if not used:
        raise InputError("Say which theory the weights are for, such as --theory maxent (theory= in Python).")
    if check_number("temperature", temperature, 1e-100) != 1 and used.name != "maxent":
        raise InputError('Only the theory "maxent" has a temperature. For the others, change the noise.')
    noise = given.noise if noise is None and used is given.theory else noise
    return Prediction(tableaux, used, used.checked_noise(noise), given.values / temperature, sampling)
