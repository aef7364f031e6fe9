"""A fit's model set against its trials again, whether the fit is fresh or was loaded."""

from __future__ import annotations

from typing import TYPE_CHECKING

from deltarule.core.errors import InputError
from deltarule.data import Trials, read
from deltarule.engine.scoring import ScoredModel
from deltarule.language.model import Model, free_fitted_parameters, variant
from deltarule.study.recipes import rebuild_model

if TYPE_CHECKING:
    from deltarule.study.fit import Fit

# The options of `dr.read` whose work is already done in a fit's table of trials.
_DONE = ("where", "derive", "recode", "running_total", "signed_rt", "join_rows", "merge_ids", "exclude")
_DONE_TO_THE_FILE = ("encoding", "sheet", "header", "decimal", "subjects_in")


def find_model(fit: Fit) -> Model | None:
    """A loaded fit has one only if it is from the catalogue."""
    if fit.origin:
        return fit.origin.model
    return rebuild_model(fit.settings["call"]["model"]) if "call" in fit.settings else None


def restore_scoring(fit: Fit) -> ScoredModel:
    """Its parameters are those that the fit reports."""
    if (model := find_model(fit)) is None:
        raise InputError(
            f"A loaded fit can be checked only if its model is from the catalogue, and was saved with its settings. "
            f"Fit {fit.model} again, and check the fit that dr.fit returns."
        )
    data, cores = (fit.origin.data, fit.origin.options.cores) if fit.origin else (_read_again(fit), None)
    fitted = variant(model.for_data(data), hold=fit.settings["fixed"], by=fit.settings["conditions"])
    scored = ScoredModel(free_fitted_parameters(fitted, fit.settings["held"]), data, cores)
    if scored.names != fit.settings["parameters"] or list(data.subjects) != list(fit.subjects.index):
        raise InputError(f"{fit.model} or its trials have changed since this fit was saved. Fit it again.")
    return scored


def _read_again(fit: Fit) -> Trials:
    settings = {name: value for name, value in fit.settings["read"].items() if name not in _DONE + _DONE_TO_THE_FILE}
    columns, codes = fit.reading["columns"], settings.get("missing", [])
    # A bare code is for the responses. Where those are blank already, it would seem to be meant for the rewards.
    responses = [columns[name] for name in fit.reading["responses"]]
    if "offered" in settings:
        responses.append("choice")  # the file's own, from which the chosen option is worked out again
    settings["missing"] = [code for code in codes if code.partition("=")[0] != "" and "=" in code]
    bare = [code.removeprefix("=") for code in codes if code not in settings["missing"]]
    settings["missing"] += [f"{column}={code}" for code in bare for column in responses]
    return read(fit.trials.drop(columns=list(fit.reading["model_columns"].values())), **settings)
