"""Stops a fit with one question, where the data show that the task is not what the model takes it for.

Three tests must agree. The file's structure must allow the other reading; a plain learner must fit it decisively
better; and so must the user's own model.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from deltarule.core.advice import advise, is_command_line, spell_options
from deltarule.core.errors import InputError, pluralise
from deltarule.data import Trials, read
from deltarule.display.text import wrap_text
from deltarule.engine.scoring import ScoredModel
from deltarule.inference.options import FitOptions
from deltarule.inference.problem import apply_options
from deltarule.language.model import Model, get_name
from deltarule.study.readings.codings import Question, list_coding_questions
from deltarule.study.readings.columns import code_spare_columns
from deltarule.study.readings.roles import guess_roles
from deltarule.study.readings.search import (
    EVIDENT_GAIN,
    Finding,
    Use,
    describe_use,
    is_decisive,
    list_open_kinds,
    list_taken_columns,
    merge_options,
    search_readings,
)
from deltarule.study.readings.trial_fits import MOST_SUBJECTS, MOST_TRIALS, fit_roughly

_MOST_MODELS = 4  # that are fitted to confirm a finding


def check_reading(models: Sequence[Model], data: Trials, options: Sequence[FitOptions]) -> None:
    """Raise an `InputError` with the question, if there is one."""
    for model, own in zip(models, options, strict=True):
        if question := next(list_coding_questions(apply_options(model, data, own), data), None):
            raise _ask(data, question)
    kinds, taken = list_open_kinds(data), list_taken_columns(data)
    taken |= {data.column_of(role) for role in ("choice", "reward") if _has_role(data, role)}
    if not kinds or all(name in taken for name in data.columns):
        return
    sample = data.sample(MOST_SUBJECTS, MOST_TRIALS)
    if not any(column.varies for column in code_spare_columns(sample, taken)):
        return
    searches: dict[Use, list[Finding]] = {}
    fitted = 0
    for model, own in zip(models, options, strict=True):
        try:
            scored = _score(model, sample, own)
        except InputError:
            _explain_lacking_roles(model, data, sample, own)
            continue  # the fit itself will say what is wrong, if the whole data set has that fault too
        if (use := describe_use(scored.binding, sample)) not in searches:
            searches[use] = []
            with suppress(InputError):  # a fault in a column that the model does not read is no reason to stop
                searches[use] = search_readings(sample, use, kinds)
        if searches[use] and fitted < _MOST_MODELS:
            fitted += 1
            if question := _confirm(model, scored, own, searches[use]):
                raise _ask(data, question)


def state_plain_reading(data: Trials, kinds: Sequence[str]) -> dict[str, Any]:
    """The arguments of `read` that say that the trials are right as they were read."""
    statements: dict[str, dict[str, Any]] = {
        "offered": {"offered": "all"},
        "stimulus": {"columns": {"stimulus": ""}},
        "reset": {"reset": "session" if data.has("session") else "subject"},
        "unscored": {"unscored": "none"},
    }
    return merge_options([statements[kind] for kind in kinds])


def _has_role(data: Trials, role: str) -> bool:
    with suppress(InputError):  # an ambiguous role matters only to a model that reads it
        return data.has(role)
    return False


def _score(model: Model, data: Trials, options: FitOptions) -> ScoredModel:
    return ScoredModel(apply_options(model, data, replace(options, by={})), data, options.cores)


def _confirm(model: Model, scored: ScoredModel, options: FitOptions, findings: Sequence[Finding]) -> Question | None:
    """The question about those findings that hold for this model too, each on top of the ones before it."""
    sample, kept, lines = scored.data, list[Finding](), []
    totals = None
    for finding in findings:
        alternative, gain, learner = finding.alternative, finding.gain, "a plain learner"
        if alternative.kind != "unscored":  # which changes the trials that are scored, so the totals would not compare
            stated = merge_options([earlier.alternative.options for earlier in (*kept, finding)])
            stated.pop("unscored", None)
            try:
                totals = fit_roughly(scored) if totals is None else totals
                other = fit_roughly(_score(model, read(sample, **stated), options))
            except InputError:
                if alternative.is_evident:  # a stray value is in the way, which reading the trials so will point out
                    return Question(alternative.question, alternative.options, state_plain_reading(sample, ["offered"]))
                continue  # the model cannot take that reading
            with np.errstate(invalid="ignore"):
                gains = np.nan_to_num(other - totals, nan=0, posinf=0, neginf=0)
            is_likely = alternative.is_evident or (alternative.is_announced and gains.sum() > EVIDENT_GAIN)
            if not (is_likely or is_decisive(gains, len(scored.names), len(sample))):
                continue
            totals, gain, learner = other, float(gains.sum()), get_name(model)
        kept.append(finding)
        lines.append(f"{alternative.question} Read so, the log-likelihood of {learner} rises by {gain:,.0f}.")
    if not kept:
        return None
    size = f"{pluralise(len(sample), 'trial')} of {pluralise(len(sample.subjects), 'subject')}"
    return Question(
        "\n".join([f"another reading fits far better, in a trial fit to {size}.", *lines]),
        merge_options([finding.alternative.options for finding in kept]),
        state_plain_reading(sample, [finding.alternative.kind for finding in kept]),
    )


def _explain_lacking_roles(model: Model, data: Trials, sample: Trials, options: FitOptions) -> None:
    """If the model lacks its choice or reward and the data suggest a whole reading, add that to the message."""
    try:
        if not (roles := guess_roles(sample)):
            return
        sample = read(sample, **roles)
        use = describe_use(_score(model, sample, options).binding, sample)
        findings = search_readings(sample, use, list_open_kinds(sample))
        suggestion = merge_options([roles, *(finding.alternative.options for finding in findings)])
    except InputError:
        return
    try:
        _score(model, data, options)
    except InputError as error:
        shown_by = advise("`deltarule inspect`", "dr.inspect")
        raise InputError(
            f"{error}\nThe data suggest this reading, which {shown_by} explains:\n  {spell_options(suggestion)}"
        ) from None


def _ask(data: Trials, question: Question) -> InputError:
    lines = [wrap_text(line) for line in f"{data.name}: {question.text}".splitlines()]
    yes = dict(question.yes)
    if "where" in yes and "where" in data.settings and not is_command_line():  # `read` takes only one condition
        yes = merge_options([{"where": data.settings["where"]}, yes])
    answers: Mapping[str, Mapping[str, Any]] = {"If so": yes, "If it is right as it was read": question.no}
    lines += [f"{case}, {advise('add', 'use')} {spell_options(given)}" for case, given in answers.items() if given]
    return InputError("\n".join(lines))
