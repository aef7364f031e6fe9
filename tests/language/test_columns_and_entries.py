"""Checked columns, lists taken in turn, unscored choices, entries with their own ranges, and resets."""

import numpy as np
import pandas as pd
import pytest
from support import check_model, random_trials, with_gaps

import deltarule as dr


class Checked(dr.Model):
    bias = dr.Param()
    reward = dr.Column(values=(0, 1), meaning="a loss or a win")
    last = dr.State(0.0)

    def step(self, trial):
        trial.choose([0, self.bias * self.last])
        self.last = trial.reward


@pytest.mark.parametrize("run", [dr.log_likelihood, dr.interpret])
def test_a_coding_is_checked_except_on_missed_trials(run):
    trials = pd.DataFrame({"subject": [1, 1, 2, 2], "choice": [1, 2, None, 1], "reward": [1, 0, -1, 1]})
    assert len(run(Checked, trials, {"bias": 1})) in (2, 4)
    with pytest.raises(dr.InputError, match=r"found -1, but Checked needs 0 or 1 \(a loss or a win\)"):
        run(Checked, trials.fillna(1), {"bias": 1})


def test_a_list_is_taken_in_turn_by_each_subject_and_a_choice_can_go_unscored():
    class Listed(dr.Model):
        weight = dr.Param()

        def step(self, trial):
            trial.choose([0, self.weight * trial.in_turn([1, -2, 0.5])], scored=trial.index > 0)

    trials = random_trials(options=2)
    _, theta, values = check_model(Listed, trials)
    for (_, own), weight, value in zip(trials.groupby("subject"), theta[:, 0], values, strict=True):
        logits = weight * np.resize([1, -2, 0.5], len(own)) * (2 * own["choice"].to_numpy() - 3)
        assert value == pytest.approx(-np.logaddexp(0, -logits[1:]).sum())
    played = dr.simulate(Listed, dr.Task(), {"weight": 100}, subjects=2, trials=4)
    assert played["choice"].tolist() == [2, 1, 2, 2] * 2


def test_needs_skips_a_trial_before_anything_is_scored():
    class Whole(dr.Model):
        bias = dr.Param()

        def step(self, trial):
            trial.needs("reward")
            trial.choose([0, self.bias])

    trials = with_gaps(random_trials(options=2), "reward")
    with_rows, without = (dr.log_likelihood(Whole, table, {"bias": 1}) for table in (trials, trials.dropna()))
    assert with_rows.to_numpy() == pytest.approx(without.to_numpy())
    with pytest.raises(dr.InputError, match='no column "reward"'):
        dr.Likelihood(Whole, trials.drop(columns="reward"))


def test_entries_have_their_own_ranges():
    class Two(dr.Model):
        pull = dr.Param(per={"up": dr.Param(0, 1), "down": dr.Param(-5, 0)})

        def step(self, trial):
            trial.choose(self.pull)

    trials = pd.DataFrame({"subject": 1, "choice": [1] * 999 + [2]})
    found = dr.fit(Two, trials, method="ml").subjects
    assert found[["pull[up]", "pull[down]"]].to_numpy() == pytest.approx(np.array([[1, -5]]))
    with pytest.raises(dr.InputError, match="range is -5 to 0"):
        dr.variant(Two, hold={"pull[down]": 0.5})
