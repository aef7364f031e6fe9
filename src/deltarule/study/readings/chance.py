"""Says so when a fitted model predicts the choices no better than chance."""

import numpy as np

from deltarule.core.advice import advise
from deltarule.engine.scoring import ScoredModel
from deltarule.study.records import NO_BETTER, Criteria

_CLEAR_EVIDENCE = 3  # a Bayes factor of 20
_Z = 1.645  # one-sided, at 5%


def compare_with_chance(scored: ScoredModel, theta: np.ndarray, criteria: Criteria, trials: int) -> list[str]:
    """A warning, or none. Only a model that scores nothing but choices has a chance level.

    A pooled fit is judged by its evidence, and any other by the likelihood ratio test over all its subjects.
    """
    if scored.binding.responses != scored.binding.choices.keys():
        return []
    log_likelihood, freedom = criteria["log_likelihood"], theta.size
    if "log_evidence" in criteria:
        credit = criteria["log_evidence"] - _CLEAR_EVIDENCE
    else:
        credit = log_likelihood - (freedom + _Z * np.sqrt(2 * freedom)) / 2
    if credit > -trials * np.log(2):  # chance is never better than this, so the offers need not be counted
        return []
    chance = -sum(float(np.nansum(np.log(count))) for count, _ in scored.list_offers(theta))
    if credit > chance:
        return []
    return [
        f"{NO_BETTER}, once its parameters are allowed for (log-likelihood {log_likelihood:,.1f}; chance "
        f"{chance:,.1f}), so its estimates say little. {_list_causes(scored)}"
    ]


def _list_causes(scored: ScoredModel) -> str:
    if not scored.binding.states:
        return "It learns nothing, so that may be as you expect."
    return (
        "Likely causes: wins and losses are coded the wrong way round; the choice is a side, a key or an accuracy, and "
        "not the option; problems are interleaved, or games start afresh; rows are out of order; or people did not "
        f"learn. {advise('`deltarule inspect`', 'dr.inspect')} shows what the other columns might be."
    )
