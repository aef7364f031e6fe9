"""Refuses a model that predicts a response from itself or from its outcome: it fits well and means nothing.

Each prediction is a graph, so the columns of its own trial that it uses are known exactly, by whatever route.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from graphlib import CycleError, TopologicalSorter

from deltarule.core.errors import InputError
from deltarule.data.roles import USUAL_NAMES
from deltarule.engine.feeds import RecordedFeeds
from deltarule.engine.graph import Node, constant, make_substitution, node, walk
from deltarule.engine.paths import Outputs
from deltarule.engine.symbols import Scalar, to_node
from deltarule.engine.tracing import Trace
from deltarule.language.binding import Binding
from deltarule.language.dataset import Feed
from deltarule.language.model import get_name
from deltarule.language.row import Outcome

_ANY_VALUE = Scalar(node("any value"))
# Where the graph cannot tell what came first, names can.
_PAYOFF = re.compile(r"(gain|loss|win|won|lost|pay(off|out)?|points|reward|outcome|punish(ment)?|shock)s?(_?\d)?", re.I)
_SECOND_STATE = re.compile(r"(state|planet)_?2|.*(2|second|next)\w*?(state|planet)|transition(_?type)?|common", re.I)
_FORECAST = re.compile(r"predict|expect|forecast|anticipat", re.I)


def trace_predictions(outcome: Outcome) -> Outputs:
    """What `refuse_foresight` needs among a trace's outputs: all that decides each response's distribution."""
    outputs: dict[Hashable, Node] = {}
    for column, distribution in outcome.distributions.items():
        outputs["predicted", column, 0] = to_node(distribution.log_density(_ANY_VALUE))
    rules = dict(outcome.choice_rules)
    for (column, time), (process, offered) in outcome.timed_choices.items():
        density = process.log_density((_ANY_VALUE, _ANY_VALUE))
        rules[column], outputs["predicted", time, 0] = ([density], offered), to_node(density)
    for column, (weights, offered) in rules.items():
        outputs |= {("predicted", column, at): to_node(weight) for at, weight in enumerate(weights)}
        outputs |= {("offered", column, at): to_node(option) for at, option in enumerate(offered)}
    return outputs


def refuse_foresight(trace: Trace, feeds: RecordedFeeds) -> None:
    """Raise an error if a response is predicted from itself, or from what came after it."""
    binding, model = trace.binding, trace.binding.model
    needs: dict[str, list[str]] = {}
    for response in sorted(binding.responses):
        seen = _list_columns(_get_prediction(trace, response), feeds)
        needs[response] = [column for column in seen if column in binding.responses]
        if response in seen and response in binding.choices and _reveals_only_the_offer(trace, feeds, response):
            needs[response].remove(response)
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        used, response = error.args[1][:2]
        raise explain_foresight(model, response, used) from None
    for response in [*binding.choices, *sorted(binding.responses - binding.choices.keys())]:
        if outcome := _find_outcome(trace, feeds, response):
            raise InputError(
                f"{explain_foresight(model, response, outcome)} If that column was on show beforehand, say so in the "
                f'class: on_show = ["{outcome}"].'
            )


def find_foreseeing(trace: Trace, column: str) -> set[str]:
    """The parameters that must not change with a column of their own trial: they predict it, or what precedes it."""
    binding = trace.binding
    is_shown = column in _list_on_show(binding)
    earlier = [
        response
        for response in binding.responses
        if column == response or (not is_shown and _is_known_to_follow(binding, column, response))
    ]
    roots = [root for response in earlier for root in _get_prediction(trace, response)]
    used = {source.key for source in walk(roots) if source.op == "parameter"}
    return {entry.parameter for entry in binding.free if entry.name in used}


def explain_foresight(model: object, response: str, column: str) -> InputError:
    return InputError(
        f'In {get_name(model)}, the {response} depends on the "{column}" of the same trial, which is not known until '
        "afterwards. Call trial.choose or trial.observe first, and learn after it."
    )


def _get_prediction(trace: Trace, response: str, kinds: Sequence[str] = ("predicted", "offered")) -> list[Node]:
    keys = [(kind, response) for kind in kinds]
    return [output for key, output in trace.outputs.items() if isinstance(key, tuple) and key[:2] in keys]


def _list_columns(roots: Iterable[Node], feeds: RecordedFeeds) -> list[str]:
    """The columns whose values on this trial the roots use. Whether a value is missing does not count."""
    used = (source.key for source in walk(roots, stop=feeds.presence) if source.op == "feed")
    return list(dict.fromkeys(feed.column for feed in used if feed.kind in ("number", "index")))


def _suppose_choice(trace: Trace, feeds: RecordedFeeds, response: str, option: int, roots: list[Node]) -> list[Node]:
    """The roots as they are on a trial with this choice."""
    choice = feeds.value(Feed("index", response, trace.binding.choices[response], response=True))
    return list(map(make_substitution({choice: constant(option)}), roots))


def _reveals_only_the_offer(trace: Trace, feeds: RecordedFeeds, response: str) -> bool:
    """Whether the choice only tells which of several sets of options was on offer, as in some two-step files.

    Then the prediction is the same whichever option of a set was chosen.
    """
    prediction, offered = _get_prediction(trace, response), _get_prediction(trace, response, ["offered"])
    options = range(len(trace.binding.choices[response]))
    predictions = Counter(tuple(_suppose_choice(trace, feeds, response, at, prediction)) for at in options)
    offers = {tuple(_suppose_choice(trace, feeds, response, at, offered)) for at in options}
    if any(response in _list_columns(supposed, feeds) for supposed in predictions):
        return False
    return len(offers) == len(predictions) and min(predictions.values()) >= max(len(offered), 2)


def _find_outcome(trace: Trace, feeds: RecordedFeeds, response: str) -> str | None:
    """A column that the prediction uses, although it is the choice's outcome.

    Of the columns that a model credits to whichever option was chosen, some may be on show, such as a stake. But if
    the prediction uses them all, then one of them is the outcome; and so is any that is named like a payoff.
    """
    binding, prediction = trace.binding, _get_prediction(trace, response)
    cleared = {*_list_on_show(binding), *binding.responses}
    seen = _list_columns(prediction, feeds)
    suspects = [column for column in seen if column not in cleared]
    if later := [column for column in suspects if _is_known_to_follow(binding, column, response)]:
        return later[0]
    suspects = [column for column in suspects if not binding.is_index(column)]
    if not suspects or response not in binding.choices:
        return None
    first, second = (_find_learners(trace, feeds, response, option, prediction) for option in (0, 1))
    credited = {column for column in first if column in second and first[column] != second[column]} - binding.responses
    uses_all = credited <= set(seen)
    return next((column for column in suspects if column in credited and (uses_all or _PAYOFF.fullmatch(column))), None)


def _list_on_show(binding: Binding) -> Sequence[str]:
    on_show: Sequence[str] = getattr(binding.model, "on_show", ())
    return [on_show] if isinstance(on_show, str) else on_show


def _is_known_to_follow(binding: Binding, column: str, response: str) -> bool:
    """Whether the names alone show that a column comes after a response."""
    is_first_choice = response == next(iter(binding.choices), None)
    if _SECOND_STATE.fullmatch(column):
        return is_first_choice and len(binding.choices) > 1
    # A later response with a name of its own, such as a bet or a rating of mood, may follow the reward.
    rates_cues = "rating" in response and "cues" in binding.read
    precedes_reward = is_first_choice or "choice" in response or rates_cues or bool(_FORECAST.search(response))
    return precedes_reward and column in USUAL_NAMES["reward"]


def _find_learners(
    trace: Trace, feeds: RecordedFeeds, response: str, option: int, prediction: list[Node]
) -> dict[str, set[Hashable]]:
    """For each column, the entries of the states that learn from it after this choice, and reach later predictions."""
    recurrence = trace.recurrence.needed_for(prediction)
    updates = _suppose_choice(trace, feeds, response, option, list(recurrence.updates.values()))
    entries: dict[Hashable, Node] = dict(zip(recurrence.updates, updates, strict=True))
    for write in recurrence.writes:
        address, *cells = _suppose_choice(trace, feeds, response, option, [write.address, *write.cells])
        entries |= {(write.table, address, at): cell for at, cell in enumerate(cells)}
    learners: dict[str, set[Hashable]] = defaultdict(set)
    for entry, update in entries.items():
        for column in _list_columns([update], feeds):
            learners[column].add(entry)
    return learners
