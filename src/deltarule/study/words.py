"""A study's findings and methods, in sentences."""

from __future__ import annotations

import platform
import re
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from deltarule.core.errors import join_words, pluralise
from deltarule.display.text import format_interval, format_number
from deltarule.study.summary import describe_unconverged, get_guessers, list_alarms

if TYPE_CHECKING:
    from deltarule.study.analysis import Analysis
    from deltarule.study.check import Check
    from deltarule.study.fit import Fit

_MOST_CONTRASTS = 8
_MISFIT = 0.25  # the share of a check's summaries that may miss before it is a warning
_MISFIT_OF_ONE_KIND = 0.5  # the same among the summaries of one kind, such as a learning curve
_WIDEST_SHARE = 0.3  # of an interval for a share of people that is put into words
_LEAST_SCORED = 0.9
_CLEAR_LEAD = {"log evidence": 3, "BIC": 6}  # either is a Bayes factor of about 20
_REFERENCES = {
    "Barr": "Barr, D. J., Levy, R., Scheepers, C., & Tily, H. J. (2013). Random effects structure for confirmatory "
    "hypothesis testing: keep it maximal. Journal of Memory and Language, 68, 255-278.",
    "Piray": "Piray, P., Dezfouli, A., Heskes, T., Frank, M. J., & Daw, N. D. (2019). Hierarchical Bayesian inference "
    "for concurrent model fitting and comparison for group studies. PLoS Computational Biology, 15, e1007043.",
    "Zorowitz": "Zorowitz, S., Solis, J., Niv, Y., & Bennett, D. (2023). Inattentive responding can induce spurious "
    "associations between task behaviour and symptom measures. Nature Human Behaviour, 7, 1667-1681.",
    "Rigoux": "Rigoux, L., Stephan, K. E., Friston, K. J., & Daunizeau, J. (2014). Bayesian model selection for group "
    "studies - revisited. NeuroImage, 84, 971-985.",
    "Stephan": "Stephan, K. E., Penny, W. D., Daunizeau, J., Moran, R. J., & Friston, K. J. (2009). Bayesian model "
    "selection for group studies. NeuroImage, 46, 1004-1017.",
    "Vehtari": "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. (2021). Rank-normalization, "
    "folding, and localization: an improved R-hat. Bayesian Analysis, 16, 667-718.",
    "Wilson": "Wilson, R. C., & Collins, A. G. E. (2019). Ten simple rules for the computational modeling of "
    "behavioral data. eLife, 8, e49547.",
}
# What each of the comparison's figures is, and what it leaves out.
CRITERIA = {
    "log_evidence": (
        "Log evidence is the log probability of the data, with the subjects' and the group's parameters integrated "
        "out. It depends on the priors, and takes everyone but the guessers to follow one model."
    ),
    "aic": (
        "AIC and BIC charge each parameter alike, whatever it does. For pooled fits they use the marginal likelihood "
        "and count only the group's parameters; otherwise they are summed over subjects."
    ),
    "difference_se": (
        "The standard error (SE) of a difference is over subjects. It leaves out the uncertainty of the fits "
        "themselves."
    ),
    "frequency": (
        "Frequency is the share of people estimated to follow each model, and protected exceedance the probability "
        "that it is the commonest. Both know only the models listed, and for pooled fits leave out people whom "
        "guessing explains far better than any of them."
    ),
    "held_out_subjects": (
        "Held-out subjects: the log probability of each subject's responses, given only the other subjects. The "
        "spread between subjects is still estimated from everyone."
    ),
    "held_out_trials": (
        "Held-out trials: the log probability of the last quarter of each subject's trials, from a fit to the rest. "
        "Predictions are one step ahead, and early learning is left out. So are, without pooling, subjects with an "
        "unbounded estimate in any model."
    ),
}


def list_findings(analysis: Analysis) -> list[str]:
    best, check = analysis.best, analysis.best_check
    sentences = list_alarms(best)
    if len(analysis.fits) > 1:
        sentences.append(_describe_ranking(analysis.comparison))
    medians = best.group[best.group["term"] == "median"].itertuples()
    if typical := [
        f"{row.parameter} {format_number(row.estimate)} (95% interval {format_interval(row.lower, row.upper)})"
        for row in medians
    ]:
        sentences.append(f"In {best.model}, the typical subject has {join_words(typical, most=8)}.")
    sentences += _describe_effects(best)
    for row in () if best.estimates is None else best.estimates.itertuples():
        interval = format_interval(row.lower, row.upper)
        sentences.append(
            f"For {row.group}, {row.expression} is {format_number(row.estimate)} (95% interval {interval})."
        )
    if guessers := get_guessers(best):
        count = int((best.subjects["probability_guessing"] > 0.5).sum())
        sentences.append(
            f"An estimated {guessers['estimate']:.0%} of people choose at random or keep to one key (95% interval "
            f"{guessers['lower']:.0%} to {guessers['upper']:.0%}); here, probably {pluralise(count, 'subject')}. The "
            "estimates describe the others."
        )
    if check and check.simulations:
        sentences.append(check.verdict())
    return sentences


def list_cautions(analysis: Analysis) -> list[str]:
    fits, reading = analysis.fits.values(), analysis.best.reading
    whose: dict[str, list[str]] = {}
    for fit in fits:
        for warning in fit.warnings:
            if warning not in list_alarms(analysis.best):
                whose.setdefault(warning, []).append(fit.model)
    common_last = sorted(whose.items(), key=lambda item: len(item[1]))
    sentences = [f"{join_words(models)}: {warning}" if len(fits) > 1 else warning for warning, models in common_last]
    if analysis.best_check:
        sentences += _caution_about(analysis.best_check)
    if reading["scored"] < _LEAST_SCORED * reading["trials"] and "unscored" not in analysis.best.settings["read"]:
        sentences.append(f"Only {reading['scored'] / reading['trials']:.0%} of the trials could be scored.")
    return sentences


def _caution_about(check: Check) -> list[str]:
    if not check.simulations:
        return [check.note]
    misses = check.misses.groupby("check", sort=False).size()
    shares = misses / check.table.groupby("check", sort=False).size()
    misses_many = len(check.misses) > max(1, _MISFIT * len(check.table))
    if not misses_many and not (shares[misses.index[misses > 1]] > _MISFIT_OF_ONE_KIND).any():
        return []
    names = join_words(name.removesuffix(" after") for name in shares.index[shares > _MISFIT])
    return [f"{check.model} does not reproduce some of what people did: {names}. See the predictive check."]


def describe_methods(analysis: Analysis) -> tuple[str, list[str]]:
    """A paragraph, and the references for the methods that it names."""
    fits, best, check = analysis.fits.values(), analysis.best, analysis.best_check
    settings, method = best.settings, best.method_record
    models = join_words((fit.model + _find_citation(fit) for fit in fits), most=30)
    data = f"{pluralise(best.reading['scored'], 'trial')} of {pluralise(len(best.subjects), 'subject')}"
    sentences = [f"We fitted {models} to {data}.", method.prose]
    if sampler := settings["sampler"]:
        sentences.append(
            f"In {pluralise(int(sampler['chains']), 'chain')} of {sampler['draws']:,} draws, R-hat (Vehtari et al., "
            f"2021) was at most {sampler['r_hat']:.3f}, the bulk effective sample size at least "
            f"{sampler['ess']:,.0f}, and there were {pluralise(int(sampler['divergences']), 'divergence')}."
        )
    if settings["formulas"]:
        sentences.append(f"The mixed model was {'; '.join(settings['formulas'])}.")
    sentences += _describe_group_model(best)
    if priors := "; ".join(f"{name} ~ {prior}" for name, prior in settings["priors"].items()):
        sentences.append(f"The priors for {best.model} were {priors}.")
    if len(fits) > 1:
        sentences.append(f"Models were ranked by {'log evidence' if best.is_pooled else 'summed BIC'}.")
        if analysis.comparison["frequency_lower"].notna().all():
            sentences.append("Their shares of people came from a mixture of them (after Piray et al., 2019).")
        else:
            sentences.append("They were compared as random effects (Stephan et al., 2009; Rigoux et al., 2014).")
    if check and check.simulations:
        sentences.append(
            f"We checked the model against {check.simulations} studies simulated from its fit (Wilson & Collins, 2019)."
        )
    sentences.append(
        f"Intervals are 95%. We used deltarule {settings['version']} with seed {settings['seed']} "
        f"(Python {platform.python_version()}, NumPy {np.__version__})."
    )
    paragraph = " ".join(sentences)
    cited = [reference for author, reference in _REFERENCES.items() if author in paragraph]
    return paragraph, sorted([*method.references, *cited])


def _describe_group_model(fit: Fit) -> list[str]:
    sentences, terms = [], fit.group["term"]
    if terms.str.endswith("|subject)").any():
        sentences.append("Terms that changed within subjects had random slopes (Barr et al., 2013).")
    if terms.str.match(r"sd\[|log_sd").any():
        sentences.append("The spreads between subjects were allowed to differ with the terms that described them.")
    if get_guessers(fit):
        sentences.append(
            "People who chose at random or kept to one key were a latent class, and the estimates describe the others "
            "(see Zorowitz et al., 2023)."
        )
    return sentences


def _find_citation(fit: Fit) -> str:
    """The citation in the first paragraph of the model's docstring, as ` (Author, year)`."""
    headline = " ".join(fit.settings["description"].split("\n\n")[0].split())
    return "".join(re.findall(r" \([^()]*\d{4}\w?\)", headline)[:1])


def _describe_ranking(comparison: pd.DataFrame) -> str:
    (best, first), (runner_up, second) = list(comparison.iterrows())[:2]
    criterion = "BIC" if np.isnan(first["log_evidence"]) else "log evidence"
    is_clear = abs(second["difference"]) > max(2 * np.nan_to_num(second["difference_se"]), _CLEAR_LEAD[criterion])
    lead = f"by {format_number(abs(second['difference']))} in {criterion}"
    if np.isfinite(second["difference_se"]):
        lead += f" (standard error {format_number(second['difference_se'])})"
    verdict = "which is a clear lead" if is_clear else "which is too little to choose between them"
    text = (
        f"Of {len(comparison)} models, {best} accounts best for the data. It is ahead of {runner_up} {lead}, {verdict}."
    )
    if abs(second["difference"]) < 2 * np.hypot(first["log_evidence_error"], second["log_evidence_error"]):
        text += " Their order is within the Monte Carlo error, and may change with the seed."
    if doubt := describe_unconverged(comparison):
        text += f" {doubt}"
    lower, upper = first["frequency_lower"], first["frequency_upper"]
    if upper - lower < _WIDEST_SHARE:
        text += f" An estimated {first['frequency']:.0%} of people follow it (95% interval {lower:.0%} to {upper:.0%})."
    elif not np.isnan(lower):
        text += " The data leave open what share of people follow it."
    return text


def _describe_effects(fit: Fit) -> list[str]:
    if fit.contrasts is None:
        return []
    overall = fit.contrasts[fit.contrasts["given"] == ""].dropna(subset="lower")
    rows = [(f"{row.parameter} differs by {row.factor}: {row.contrast} is", row) for row in overall.itertuples()]
    factors = "|".join(map(re.escape, fit.contrasts["factor"].unique()))
    is_contrast = re.compile(rf"((C|factor)\(`?)?({factors})`?\)?(\[[^\]]*\])?").fullmatch
    tested = {(name, term) for name, term in fit.settings["tested"] if not is_contrast(term)}
    slopes = [row for row in fit.group.dropna(subset="lower").itertuples() if (row.parameter, row.term) in tested]
    rows += [(f"{row.parameter} changes with {row.term}: on the link scale its coefficient is", row) for row in slopes]
    clear = [(text, row) for text, row in rows if row.lower > 0 or row.upper < 0]
    sentences = [
        f"{text} {format_number(row.estimate)} (95% interval {format_interval(row.lower, row.upper)})."
        for text, row in clear[:_MOST_CONTRASTS]
    ]
    if len(clear) < len(rows):
        sentences.append(
            f"{len(rows) - len(clear)} of {pluralise(len(rows), 'effect')} in the formulas could be zero, going by "
            "their intervals. The intervals are not adjusted for their number."
        )
    return sentences
