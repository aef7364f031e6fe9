"""Refuses a model that predicts a response from itself or from its outcome: it fits well and means nothing."""

from deltarule.core.errors import InputError
from deltarule.engine.feeds import RecordedFeeds
from deltarule.engine.graph import walk
from deltarule.engine.paths import Outputs
from deltarule.engine.symbols import to_node
from deltarule.engine.tracing import Trace
from deltarule.language.model import get_name
from deltarule.language.row import Outcome


def trace_predictions(outcome: Outcome) -> Outputs:
    """What `refuse_foresight` needs among a trace's outputs."""
    return {("score", column): to_node(score) for column, score in outcome.scores.items()}


def refuse_foresight(trace: Trace, feeds: RecordedFeeds) -> None:
    for number, column in enumerate(trace.binding.choices):
        used = walk([trace.outputs["score", column]], stop=feeds.presence)
        for feed in (source.key for source in used if source.op == "feed" and source.key.column):
            is_itself = feed.column == column and feed.kind == "number"
            is_reward = feed.column in ("reward", "outcome", "feedback") and (number == 0 or "choice" in column)
            if is_itself or is_reward:
                raise explain_foresight(trace.binding.model, column, feed.column)


def explain_foresight(model: object, response: str, column: str) -> InputError:
    return InputError(
        f'In {get_name(model)}, the {response} depends on the "{column}" of the same trial, which is not known until '
        "afterwards. Call trial.choose first and learn after it. If that column was on show beforehand, give it "
        "another name, such as offer."
    )
