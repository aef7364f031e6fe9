"""A fitted model plays the task that its subjects played, or the nearest that is known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from deltarule.catalogue.lookup import build_usual_task
from deltarule.catalogue.tasks.bandit import Bandit
from deltarule.catalogue.tasks.iowa import IowaGambling
from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError
from deltarule.data import Trials, read
from deltarule.engine.scoring import ScoredModel
from deltarule.engine.simulation import Likeness, Simulation
from deltarule.language.model import Task, get_name
from deltarule.study.behaviour import History, read_history
from deltarule.study.decks import recover_decks
from deltarule.study.players import Players
from deltarule.study.replay import Replay, can_replay

_LENGTH_QUANTILE = 0.75  # a task is played for as long as a quarter of the real players still have trials
_GOOD_DECKS = (2, 3)


@dataclass(frozen=True)
class Playground:
    """What is played. Without a `task`, it is each player's own schedule."""

    task: Task | None
    title: str
    is_assumed: bool = False  # whether it is only the catalogue's usual task for the model
    is_from_trials: bool = False


@dataclass(frozen=True)
class Played:
    """Simulated studies, one after another, with responses blanked wherever the real ones are missing."""

    history: History
    owners: np.ndarray  # each trial's subject, numbered on through the studies
    is_matched: np.ndarray  # for each real trial, whether it has simulated counterparts


@dataclass(frozen=True)
class _PlayersLikeness(Likeness):
    """Its `subjects` are players, whose real trials begin at `offsets`."""

    offsets: np.ndarray

    def copy_columns(self, schedule: Trials) -> dict[str, pd.Categorical]:
        data, (rows, _) = self.data, _match_rows(schedule, self.offsets, self.subjects)
        lacking = [name for name in self.conditions if not schedule.has(name)]
        return {
            name: pd.Categorical.from_codes(data.codes(name, data.levels(name))[rows], data.levels(name))
            for name in lacking
        }


def choose_stage(scored: ScoredModel, task: Task | None) -> Playground | None:
    if task is not None:
        return Playground(task, f"the task {get_name(task)}")
    if scored.binding.structure.unscored:  # what people did on such trials was not theirs to choose
        return None
    if can_replay(scored.data, scored.binding):
        return Playground(None, "each subject's own schedule", is_from_trials=True)
    usual = build_usual_task(scored.model)
    if isinstance(usual, IowaGambling) and (decks := recover_decks(scored.data, scored.binding)):
        return Playground(decks, "the decks that these people drew from", is_from_trials=True)
    if usual is None or isinstance(usual, Bandit):  # bandits differ too much for one to stand in for another
        return None
    name = scored.model.usual_task if isinstance(scored.model.usual_task, str) else get_name(usual)
    return Playground(usual, f"the catalogue's task {name}", is_assumed=True)


def advise_naming_task() -> str:
    return f"Name yours with {spell_option('task')}, or add columns reward_1, reward_2, ..."


def find_good_options(scored: ScoredModel) -> Sequence[int]:
    is_iowa = scored.data.has("gain") and isinstance(build_usual_task(scored.model), IowaGambling)
    return _GOOD_DECKS if is_iowa else ()


def is_played_by_session(scored: ScoredModel, stage: Playground | None) -> bool:
    """Whether the task starts again with each session: it does where learning does, unless its schedule is longer."""
    data = scored.data
    if stage is None or stage.task is None or not data.has("session") or data.reset is not None:
        return False
    if any(state.resets == ("never",) for state in scored.binding.states.values()):
        return False
    planned = stage.task.schedule(1, None, np.random.default_rng(0))
    if planned is None:
        return True
    of_session, of_subject = len(data) / data.starts("session").sum(), len(data) / len(data.subjects)
    return "session" not in planned and abs(len(planned) - of_session) <= abs(len(planned) - of_subject)


def play(scored: ScoredModel, players: Players, stage: Playground, real: History, studies: int, seed: int) -> Played:
    data, binding = scored.data, scored.binding
    who = np.tile(np.arange(len(players)), studies)
    conditions = [column for entry in binding.free for column in entry.param.conditions]
    if data.has("session") and data.reset is None:
        conditions.append("session")
    like = _PlayersLikeness(next(iter(binding.choices.values()), ()), data, who, conditions, players.offsets)
    task = stage.task or Replay(data, binding, players.offsets, who)
    length = int(np.quantile(np.diff(players.offsets), _LENGTH_QUANTILE, method="higher"))
    simulation = Simulation(players.model, task, len(who), length, seed, scored.cores, like)
    values, choices = players.draw(studies, np.random.default_rng([seed, len(who)])), simulation.binding.choices
    names = [entry.name for entry in simulation.binding.free]
    if set(names) != set(values):
        raise InputError("its cues or conditions differ from the data's.")
    if list(map(len, choices.values())) != list(map(len, binding.choices.values())):
        raise InputError("it has another number of options than the data.")
    trials = read(simulation.run(lambda _: values[names].to_numpy()))
    history = read_history(trials, binding, choices, data)

    rows, is_real = _match_rows(trials, players.offsets, who)
    responses = {
        column: np.where(is_real & ~np.isnan(real.responses[column][rows]), own, np.nan)
        for column, own in history.responses.items()
    }
    subjects = np.arange(studies).repeat(len(players)) * len(data.subjects) + players.subjects[who]
    is_matched = np.bincount(rows[is_real], minlength=len(data)) > 0
    return Played(replace(history, responses=responses), subjects.repeat(np.diff(trials.offsets)), is_matched)


def _match_rows(trials: Trials, offsets: np.ndarray, who: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The real trial that each simulated one stands for, and whether there is one; if not, it is the player's last."""
    lengths = np.diff(trials.offsets)
    rows = (offsets[who] - trials.offsets[:-1]).repeat(lengths) + np.arange(len(trials))
    ends = offsets[who + 1].repeat(lengths)
    return np.minimum(rows, ends - 1), rows < ends
