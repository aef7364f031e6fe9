"""Whether the task that a model played can be the one that people played."""

import numpy as np

from deltarule.core.errors import join_words
from deltarule.data import Trials
from deltarule.data.roles import ORDER_ROLES
from deltarule.language.binding import Binding
from deltarule.study.behaviour import History

_FEW_VALUES = 30  # a column with no more is compared value by value, and otherwise by its range
_MOST_STRANGE = 0.1  # the share of people's values that the task may never show
_CLEAR, _LARGE = 4.5, 0.1  # a difference in rewards counts beyond this many standard errors, and this many sds
_STAGES = 10


def find_mismatch(real: History, played: History, binding: Binding) -> str | None:
    """A clause that says how they differ. It looks only at what does not depend on how well anyone chose."""
    answered = np.all([~np.isnan(real.responses[column]) for column in binding.choices or real.responses], axis=0)
    for name in binding.read:
        is_shown = name not in (*binding.responses, *ORDER_ROLES) and real.data.has(name) and played.data.has(name)
        if is_shown and (clause := _compare_values(real.data, played.data, name, answered)):
            return clause
    return _compare_rewards(real, played, binding) if len(binding.choices) == 1 else None


def _compare_values(real: Trials, played: Trials, name: str, answered: np.ndarray) -> str | None:
    if name == "cues":
        strange = set(real.cue_names()) - set(played.cue_names())
        return f"it has no cue {join_words(sorted(strange), most=4, last='or')}" if strange else None
    if real.is_text(name) or played.is_text(name):
        labels = real.levels(name)
        codes = real.codes(name, labels)[answered]
        values = np.array(labels, object)[codes[codes >= 0]]
        is_strange = ~np.isin(np.array(labels, object), played.levels(name))[codes[codes >= 0]]
    else:
        values, shown = real.numbers(name)[answered], np.unique(played.numbers(name))
        values, shown = values[~np.isnan(values)], shown[~np.isnan(shown)]
        is_strange = ~np.isin(values.round(9), shown.round(9))
        if len(shown) > _FEW_VALUES:
            is_strange = (values < shown[0]) | (values > shown[-1])
    if is_strange.sum() <= _MOST_STRANGE * len(values):
        return None
    example = values[is_strange][0]
    return (
        f'{is_strange.mean():.0%} of the values of "{real.column_of(name)}", such as '
        f"{example if isinstance(example, str) else format(example, 'g')}, never occur in it"
    )


def _compare_rewards(real: History, played: History, binding: Binding) -> str | None:
    """What each option pays on each trial, unless the task has hidden states that people may have tracked."""
    if real.rewards is None or played.rewards is None or real.stimuli[1] != played.stimuli[1]:
        return None
    (column, options), length = next(iter(binding.choices.items())), int(_count_trials(played.data).max()) + 1
    shape = len(real.stimuli[1]), len(options), length

    def place(history: History, rewards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        trial, chosen, shown = _count_trials(history.data), history.responses[column], history.stimuli[0]
        rows = np.flatnonzero(~np.isnan(chosen + rewards) & (trial < length) & (shown >= 0))
        return rows, np.ravel_multi_index((shown[rows], chosen[rows].astype(np.int64), trial[rows]), shape)

    rows, cells = place(played, played.rewards)
    known, cells, counts = np.unique(cells, return_inverse=True, return_counts=True)
    expected, residuals = np.bincount(cells, played.rewards[rows]) / counts, np.zeros(len(played.data))
    residuals[rows] = played.rewards[rows] - expected[cells]
    kinds = known[cells] // length  # some options pay far more erratically than others
    variances = np.bincount(kinds, residuals[rows] ** 2) / np.maximum(np.bincount(kinds), 1)
    previous, chosen = played.previous, played.responses[column]
    products = (residuals * residuals[previous])[(previous >= 0) & (chosen == chosen[previous])]
    if products.sum() > _CLEAR * np.sqrt((products**2).sum()):
        return None

    rows, cells = place(real, real.rewards)
    places = np.searchsorted(known, cells).clip(max=len(known) - 1)
    rows, cells, places = (own[known[places] == cells] for own in (rows, cells, places))
    if not len(rows):
        return None
    paid, due = real.rewards[rows], expected[places]
    for stages in (1, _STAGES):
        groups = cells // length * stages + cells % length * stages // length
        count = np.maximum(np.bincount(groups), 1)
        gaps = np.bincount(groups, paid - due) / count
        spreads = np.sqrt(np.maximum(variances[np.arange(len(count)) // stages], (paid - due).var()))
        limits = np.maximum(_CLEAR * spreads / np.sqrt(count), _LARGE * paid.std())
        if (abs(gaps) > limits).any():
            worst = int((abs(gaps) - limits).argmax())
            own, option = groups == worst, options[worst // stages % len(options)]
            trials = cells[own] % length + 1
            return (
                f'on trials {trials.min()} to {trials.max()}, the choice "{option}" paid people {paid[own].mean():.3g} '
                f"on average, where it pays {due[own].mean():.3g}"
            )
    return None


def _count_trials(data: Trials) -> np.ndarray:
    """Since learning last started afresh."""
    steps = np.arange(len(data))
    return np.asarray(steps - np.maximum.accumulate(np.where(data.resets(), steps, 0)))
