"""Rich models whose group has several modes, of which the best is known."""

import numpy as np
import pandas as pd
import pytest

import deltarule as dr

TRUTH = np.array([-1.2, 1.2, -1.2, -1.2, 1.2, -1.2, 1.2])


class Squares(dr.Model):
    """A value that is seen clearly in its square, and faintly by itself, gives the group a mode for each sign."""

    a, b, c, d, e, f, g = (dr.Param() for _ in range(7))

    def step(self, trial):
        value = np.choose(trial.which, [self.a, self.b, self.c, self.d, self.e, self.f, self.g])
        trial.observe("y", dr.Normal(np.where(trial.is_square, value**2, value), trial.noise))


def fit(squared, faintness, **options):
    """The first values are those that are `squared`; the others are seen clearly."""
    rng = np.random.default_rng(0)
    table = pd.MultiIndex.from_product([range(150), range(7), [1, 0]], names=["subject", "which", "is_clear"])
    table = table.to_frame(index=False)
    table["is_square"] = table["is_clear"] * (table["which"] < squared)
    table["noise"] = np.where(table["is_clear"], 0.2, faintness)
    values = rng.normal(TRUTH, 0.1, (150, 7))[table["subject"], table["which"]]
    table["y"] = rng.normal(values ** (1 + table["is_square"]), table["noise"])
    return dr.fit(Squares, table, ask=False, remedies=0, **options)


def get_medians(found):
    return found.group.query("term == 'median'")["estimate"].to_numpy()


@pytest.mark.slow
@pytest.mark.parametrize(("squared", "faintness"), [(0, 3), (3, 3)])
def test_the_best_mode_is_found_and_nothing_is_said_of_far_worse_ones(squared, faintness):
    found = fit(squared, faintness)
    assert get_medians(found) == pytest.approx(TRUTH, abs=0.1)
    assert not found.warnings


@pytest.mark.slow
def test_modes_that_fit_nearly_as_well_are_named_and_other_seeds_agree_on_the_best_of_128():
    first = fit(7, 6)
    assert "fit nearly as well" in first.warnings[0] and "seed=1" in first.warnings[0]
    for found in (first, fit(7, 6, seed=1)):
        assert get_medians(found) == pytest.approx(TRUTH, abs=0.1)


def test_only_the_disputed_parameters_are_named():
    assert "values of a and b fit nearly as well" in fit(2, 8).warnings[0]
