"""What a given grammar predicts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from deltarule.core.advice import advise, spell_option
from deltarule.core.errors import InputError
from deltarule.core.numbers import check_number
from deltarule.files.inputs import recording_inputs
from deltarule.grammar.evaluation import Evaluation, MonteCarlo, check_sampling, evaluate
from deltarule.grammar.files.reading import read
from deltarule.grammar.files.values import GivenWeights, read_weights
from deltarule.grammar.results import Grammar
from deltarule.grammar.theories import find_theory

_COLDEST = 1e-100  # so that no weight overflows


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Grammar):
    """A given grammar, with what it predicts.

    Attributes:
        sampling: How probabilities that have no formula are sampled.

    Example:
        >>> rows = [["pat", "pat", 75, 0, 1], ["pat", "pa", 25, 1, 0]]
        >>> table = pd.DataFrame(rows, columns=["input", "output", "frequency", "Max", "NoCoda"])
        >>> dr.grammar.predict(table, {"Max": 2, "NoCoda": 1}, "ot").accuracy
        0.75
    """

    sampling: MonteCarlo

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
        tableaux: A file, a table, a list of them, or what `read` returned.
        weights: A mapping or list, a result of `fit` or `learn`, a weights.csv or a Praat grammar. By default, those
            in the tableaux's own Praat file.
        theory: By default, the one that the weights came with.
        noise: The standard deviation of the evaluation noise. By default the weights' own, or the theory's usual one.
        temperature: Under MaxEnt the weights are divided by it, so above 1 the predictions are flatter.
        samples: For each input. By default 100,000, or fewer for a very large grammar.
        seed: The same seed gives the same samples.
        cores: How many to use; by default, all.

    Returns:
        The grammar, with its `predictions` and how well they fit any frequencies.

    Example:
        >>> rows = [["pat", "pat", 75, 0, 1], ["pat", "pa", 25, 1, 0]]
        >>> table = pd.DataFrame(rows, columns=["input", "output", "frequency", "Max", "NoCoda"])
        >>> result = dr.grammar.predict(table, {"Max": 2, "NoCoda": 1}, "maxent")
        >>> result.predictions["predicted"].round(3).tolist()
        [0.731, 0.269]
    """
    sampling, tableaux = check_sampling(samples, seed, cores), read(tableaux)
    stored = tableaux.stored
    if weights is not None:
        given = read_weights("weights", weights, tableaux)
    elif stored:
        given = GivenWeights(stored.weights)
    else:
        raise InputError(
            f"{tableaux.name} holds no weights. Give them with {advise('--weights or --weight', 'weights=')}."
        )
    used = find_theory(theory) if theory is not None else given.theory or (stored and stored.theory)
    if not used:
        raise InputError(f"Say which theory the weights are for, such as {spell_option('theory', 'maxent')}.")
    if check_number("temperature", temperature, _COLDEST) != 1 and used.name != "maxent":
        raise InputError('Only the theory "maxent" has a temperature. For the others, change the noise.')
    noise = given.noise if noise is None and used is given.theory else noise
    return Prediction(tableaux, used, used.check_noise(noise), given.values / temperature, sampling)
