"""A study's findings and methods, in sentences."""

import platform
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from deltarule.core.errors import join_words, pluralise
from deltarule.display.text import format_interval, format_number
from deltarule.study.check import Check
from deltarule.study.fit import Fit

_MOST_CONTRASTS = 8
_MISFIT = 0.25  # the share of a check's summaries that may miss before it is a warning
_ESTIMATION = {
    "ml": "Each subject's parameters were estimated by maximum likelihood, from several starts, with Wald intervals on the link scale.",
    "map": "Each subject's parameters were estimated at the maximum of their posterior, with Wald intervals on the link scale.",
    "em": "Subjects' parameters were taken to be normal on the link scale, and estimated with the group's by empirical "
    "Bayes (after Huys et al., 2011), with each subject's posterior found by importance sampling. Estimates are posterior means.",
    "nuts": "Subjects' parameters were taken to be normal on the link scale, and sampled with the group's by the "
    "No-U-Turn sampler (Hoffman & Gelman, 2014) in nutpie. Estimates are posterior means.",
}
_REFERENCES = {
    "Hoffman": "Hoffman, M. D., & Gelman, A. (2014). The No-U-Turn sampler. Journal of Machine Learning Research, 15, 1593-1623.",
    "Huys": "Huys, Q. J. M., et al. (2011). Disentangling the roles of approach, activation and valence in instrumental "
    "and Pavlovian responding. PLoS Computational Biology, 7, e1002028.",
    "Rigoux": "Rigoux, L., Stephan, K. E., Friston, K. J., & Daunizeau, J. (2014). Bayesian model selection for group "
    "studies - revisited. NeuroImage, 84, 971-985.",
    "Stephan": "Stephan, K. E., Penny, W. D., Daunizeau, J., Moran, R. J., & Friston, K. J. (2009). Bayesian model "
    "selection for group studies. NeuroImage, 46, 1004-1017.",
    "Vehtari": "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. (2021). Rank-normalization, "
    "folding, and localization: an improved R-hat. Bayesian Analysis, 16, 667-718.",
    "Wilson": "Wilson, R. C., & Collins, A. G. E. (2019). Ten simple rules for the computational modeling of behavioral "
    "data. eLife, 8, e49547.",
}
# What each of the comparison's figures is, and what it leaves out.
CRITERIA = {
    "log_evidence": "Log evidence is the log probability of the data, with the subjects' and the group's parameters integrated out. It depends on the priors, and takes everyone to follow one model.",
    "aic": "AIC and BIC charge each parameter alike, whatever it does. For pooled fits they use the marginal likelihood and count only the group's parameters; otherwise they are summed over subjects.",
    "difference_se": "The standard error (SE) of a difference is over subjects. It leaves out the uncertainty of the fits themselves.",
    "frequency": "Frequency is the share of people estimated to follow each model, and protected exceedance the probability that it is the commonest. Both know only the models listed.",
    "held_out_subjects": "Held-out subjects: the log probability of each subject's responses, given only the other subjects. The spread between subjects is still estimated from everyone.",
    "held_out_trials": "Held-out trials: the log probability of the last quarter of each subject's trials, from a fit to the rest. Predictions are one step ahead, and early learning is left out. So are, without pooling, subjects with an unbounded estimate in any model.",
}  # fmt: skip


def findings(best: Fit, comparison: pd.DataFrame, check: Check | None) -> list[str]:
    found = [_ranking(comparison)] if len(comparison) > 1 else []
    medians = best.group[best.group["term"] == "median"].itertuples()
    if typical := [
        f"{row.parameter} {format_number(row.estimate)} (95% interval {format_interval(row.lower, row.upper)})"
        for row in medians
    ]:
        found.append(f"In {best.model}, the typical subject has {join_words(typical, most=8)}.")
    found += _effects(best)
    return found + ([check.verdict()] if check and check.simulations else [])


def cautions(fits: Sequence[Fit], checks: Sequence[Check]) -> list[str]:
    """The best fit comes first, and so does its check."""
    whose: dict[str, list[str]] = {}
    for fit in fits:
        for warning in fit.warnings:
            whose.setdefault(warning, []).append(fit.model)
    common_last = sorted(whose.items(), key=lambda item: len(item[1]))
    found = [f"{join_words(models)}: {warning}" if len(fits) > 1 else warning for warning, models in common_last]
    for check in checks[:1]:
        if not check.simulations:
            found.append(check.note)
        missed = check.misses.groupby("check", sort=False).size() / check.table.groupby("check", sort=False).size()
        if (
            len(check.misses) > max(1, _MISFIT * len(check.table))
            or (missed[check.misses["check"].value_counts().loc[lambda n: n > 1].index] > 0.5).any()
        ):
            names = [re.sub(" after$", "", name) for name in missed.index[missed > _MISFIT]]
            found.append(
                f"{check.model} does not reproduce some of what people did: {join_words(names)}. See the predictive check."
            )
    reading = fits[0].reading
    if reading["scored"] < 0.9 * reading["trials"]:
        found.append(f"Only {reading['scored'] / reading['trials']:.0%} of the trials could be scored.")
    return found


def methods(fits: Sequence[Fit], comparison: pd.DataFrame, checks: Sequence[Check]) -> tuple[str, list[str]]:
    """A paragraph, and the references for the methods that it names."""
    best, settings = fits[0], fits[0].settings
    described = [fit.model + _source_of(fit) for fit in fits]
    sentences = [
        f"We fitted {join_words(described, most=30)} to {pluralise(best.reading['scored'], 'trial')} of {pluralise(len(best.subjects), 'subject')}.",
        _ESTIMATION[best.method],
    ]
    if sampler := settings["sampler"]:
        sentences.append(
            f"In {pluralise(sampler['chains'], 'chain')} of {sampler['draws']:,} draws, R-hat (Vehtari et al., 2021) was at most "
            f"{sampler['r_hat']:.3f}, the bulk effective sample size at least {sampler['ess']:,.0f}, and there were {pluralise(sampler['divergences'], 'divergence')}."
        )
    if settings["formulas"]:
        sentences.append(f"Group means followed {join_words(settings['formulas'], most=30)}.")
    if settings["priors"]:
        sentences.append(
            f"The priors for {best.model} were {'; '.join(f'{name} ~ {prior}' for name, prior in settings['priors'].items())}."
        )
    if len(fits) > 1:
        sentences.append(
            f"Models were ranked by {'log evidence' if best.is_pooled else 'summed BIC'}, and compared as random effects "
            "(Stephan et al., 2009; Rigoux et al., 2014)."
        )
    if checks and checks[0].simulations:
        sentences.append(
            f"We checked the model against {checks[0].simulations} studies simulated from its fit (Wilson & Collins, 2019)."
        )
    sentences.append(
        f"Intervals are 95%. We used deltarule {settings['version']} with seed {settings['seed']} "
        f"(Python {platform.python_version()}, NumPy {np.__version__})."
    )
    paragraph = " ".join(sentences)
    return paragraph, [reference for author, reference in _REFERENCES.items() if author in paragraph]


def _source_of(fit: Fit) -> str:
    """The citation in the first paragraph of the model's docstring, as ` (Author, year)`."""
    headline = " ".join(fit.settings["description"].split("\n\n")[0].split())
    return "".join(re.findall(r" \([^()]*\d{4}\w?\)", headline)[:1])


def _ranking(comparison: pd.DataFrame) -> str:
    (best, first), (runner_up, second) = list(comparison.iterrows())[:2]
    criterion = "BIC" if np.isnan(first["log_evidence"]) else "log evidence"
    is_clear = abs(second["difference"]) > max(
        2 * np.nan_to_num(second["difference_se"]), 6 if criterion == "BIC" else 3
    )
    lead = f"by {format_number(abs(second['difference']))} in {criterion}"
    lead += (
        f" (standard error {format_number(second['difference_se'])})" if np.isfinite(second["difference_se"]) else ""
    )
    verdict = "which is a clear lead" if is_clear else "which is too little to choose between them"
    return (
        f"Of {len(comparison)} models, {best} accounts best for the data. It is ahead of {runner_up} {lead}, {verdict}. "
        f"An estimated {first['frequency']:.0%} of people follow it."
    )


def _effects(fit: Fit) -> list[str]:
    if fit.contrasts is None:
        return []
    overall = fit.contrasts[fit.contrasts["given"] == ""].dropna(subset="lower")
    rows = [(f"{row.parameter} differs by {row.factor}: {row.contrast} is", row) for row in overall.itertuples()]
    factors = "|".join(map(re.escape, [*fit.contrasts["factor"].unique(), "Intercept"]))
    is_slope = ~fit.group["term"].str.fullmatch(
        rf"median|sd|sd_within|correlation\[.*|(C\(`?)?({factors})`?\)?(\[[^\]]*\])?"
    )
    slopes = fit.group[is_slope].dropna(subset="lower").itertuples()
    rows += [(f"{row.parameter} changes with {row.term}: on the link scale its coefficient is", row) for row in slopes]
    clear = [(text, row) for text, row in rows if row.lower > 0 or row.upper < 0]
    found = [
        f"{text} {format_number(row.estimate)} (95% interval {format_interval(row.lower, row.upper)})."
        for text, row in clear[:_MOST_CONTRASTS]
    ]
    if len(clear) < len(rows):
        found.append(
            f"{len(rows) - len(clear)} of {pluralise(len(rows), 'effect')} in the formulas could be zero, going by their "
            "intervals. The intervals are not adjusted for their number."
        )
    return found
