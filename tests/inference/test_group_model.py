"""Levels, slopes and spreads, against closed forms for precisely measured values."""

import numpy as np
import pandas as pd
import pytest
from hard_studies import draw_people, play
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import deltarule as dr

both_methods = pytest.mark.parametrize("method", ["em", "nuts"])


class Level(dr.Model):
    level = dr.Param(unit="none")

    def step(self, trial):
        trial.observe("y", dr.Normal(self.level, 0.1))


class Two(dr.Model):
    first, second = dr.Param(unit="none"), dr.Param(unit="none")

    def step(self, trial):
        trial.observe("y", dr.Normal(self.first, 0.1))
        trial.observe("z", dr.Normal(self.second, 0.1))


def tabulate(**columns):
    return pd.DataFrame(dict(zip(columns, map(np.ravel, np.broadcast_arrays(*columns.values())), strict=True)))


def terms(fit, parameter="level"):
    return fit.group[fit.group["parameter"] == parameter].set_index("term")[["estimate", "lower", "upper"]]


def nested(seed=0):
    """12 sites x 5 subjects x 6 sessions."""
    rng, shape = np.random.default_rng(seed), (12, 5, 6, 4)
    site, subject, session, _ = np.indices(shape, sparse=True)
    values = rng.normal(1, 0.6, (12, 1, 1, 1)) + rng.normal(0, 0.4, (12, 5, 1, 1)) + rng.normal(0, 0.3, (12, 5, 6, 1))
    y = values + rng.normal(0, 0.1, shape)
    return tabulate(site=site, subject=5 * site + subject, session=session + 1, y=y), y.mean(axis=3)


@pytest.mark.slow
@both_methods
def test_three_levels_match_the_exact_posterior(method):
    """A balanced design's likelihood is a product over its three sums of squares, so a grid is exact."""
    trials, means = nested()
    fit = dr.fit(Level, trials, method, formulas="~ (1|site) + (1|session)")
    of_subjects, of_sites = means.mean(axis=2), means.mean(axis=(1, 2))
    site, subject, session = np.meshgrid(*(np.linspace(*ends, 90) for ends in ((0.2, 2), (0.2, 0.8), (0.2, 0.4))))
    low = session**2 + 0.1**2 / 4
    middle = low + 6 * subject**2
    high = middle + 30 * site**2
    density = -(300 * np.log(low) + ((means - of_subjects[..., None]) ** 2).sum() / low) / 2
    density -= (48 * np.log(middle) + 6 * ((of_subjects - of_sites[:, None]) ** 2).sum() / middle) / 2
    density -= (11 * np.log(high) + 30 * 12 * of_sites.var() / high) / 2
    density += (
        stats.norm.logpdf(means.mean(), 0, np.sqrt(1.5**2 + high / 360)) - (site**2 + subject**2 + session**2) / 2
    )
    weights = special.softmax(density).ravel()
    for term, grid in {"sd(1|site)": site, "sd": subject, "sd(1|session)": session}.items():
        draws = np.random.default_rng(0).choice(grid.ravel(), 40_000, p=weights)
        expected = [draws.mean(), *np.quantile(draws, [0.025, 0.975])]
        assert terms(fit).loc[term].tolist() == pytest.approx(expected, abs=0.4 * draws.std())
    error = np.sqrt(weights @ high.ravel() / 360)
    assert np.ptp(terms(fit).loc["median"]) / 2 == pytest.approx(1.96 * error, rel=0.1)
    assert fit.sessions["level"].to_numpy() == pytest.approx(means.ravel(), abs=0.04)
    assert fit.sessions[["subject", "session"]].iloc[7].tolist() == ["1", "2"]
    assert fit.subjects["converged"].all()


@both_methods
def test_a_covariate_on_every_trial_matches_the_test_of_personal_slopes(method):
    rng = np.random.default_rng(1)
    slopes, usual = rng.normal(0.3, 0.2, (40, 1)), rng.normal(5, 1, (40, 1))
    pupil = usual + rng.normal(0, 0.5, (40, 60))
    y = -0.5 * (usual - 5) + slopes * (pupil - usual) + rng.normal(0, 0.1, (40, 60))
    fit = dr.fit(Level, tabulate(subject=np.arange(40)[:, None], pupil=pupil, y=y), method, formulas="level ~ pupil")
    own = np.array([np.polyfit(x, values, 1)[0] for x, values in zip(pupil, y, strict=True)])
    interval = stats.ttest_1samp(own, 0).confidence_interval()
    assert terms(fit).loc["pupil"].tolist() == pytest.approx([own.mean(), *interval], abs=0.012)
    assert terms(fit).loc["sd(pupil|subject)", "estimate"] == pytest.approx(own.std(ddof=1), rel=0.08)
    assert fit.subjects["level_slope[pupil]"].to_numpy() == pytest.approx(own, abs=0.02)
    residuals = np.sqrt(-2 * np.log(fit.trials["probability"] * 0.1 * np.sqrt(2 * np.pi))) * 0.1
    assert np.sqrt((residuals**2).mean()) == pytest.approx(0.1, rel=0.05)


def test_a_trend_over_many_sessions_of_any_lengths():
    rng = np.random.default_rng(2)
    subject, day = np.indices((10, 120)).reshape(2, -1)
    values = rng.normal(0, 0.5, 10)[subject] + rng.normal(0.01, 0.004, 10)[subject] * day + rng.normal(0, 0.2, 1200)
    sessions = pd.DataFrame({"subject": subject, "session": day + 1, "day": day, "y": values})
    trials = sessions.loc[sessions.index.repeat(rng.integers(1, 9, 1200))]
    fit = dr.fit(Level, trials.assign(y=rng.normal(trials["y"], 0.1)), formulas="~ day + (1|session)")
    own = np.polyfit(np.arange(120), values.reshape(10, 120).T, 1)[0]
    assert terms(fit).loc["day", "estimate"] == pytest.approx(own.mean(), abs=3e-4)
    assert np.ptp(terms(fit).loc["day"]) == pytest.approx(np.ptp(stats.ttest_1samp(own, 0).confidence_interval()), 0.2)
    assert terms(fit).loc["sd(1|session)", "estimate"] == pytest.approx(0.2, rel=0.06)
    assert fit.sessions["n_trials"].tolist() == trials.groupby(["subject", "session"]).size().tolist()


@both_methods
def test_each_group_has_its_own_spread_as_in_welchs_test(method):
    rng = np.random.default_rng(3)
    controls, patients = rng.normal(0, 0.2, 80), rng.normal(0.3, 0.8, 25)
    group = np.repeat(["control", "patient"], [80, 25])
    trials = tabulate(
        subject=np.arange(105)[:, None], group=group[:, None], y=np.r_[controls, patients][:, None] + [0] * 9
    )
    found = terms(dr.fit(Level, trials, method, formulas="~ group"))
    welch = stats.ttest_ind(patients, controls, equal_var=False).confidence_interval()
    assert found.loc["group[T.patient]", ["lower", "upper"]].tolist() == pytest.approx(welch, abs=0.04)
    assert found.loc[["sd[control]", "sd[patient]"], "estimate"].tolist() == pytest.approx(
        [controls.std(ddof=1), patients.std(ddof=1)], rel=0.07
    )
    assert found.loc["median[patient]", "estimate"] == pytest.approx(patients.mean(), abs=0.03)


@pytest.fixture(scope="module")
def two():
    rng, is_patient = np.random.default_rng(4), np.arange(60)[:, None] % 2
    y, z = rng.normal(1, 0.3, (60, 1)) + np.zeros(6), rng.normal(0.5 + is_patient, 0.3) + np.zeros(6)
    group = np.where(is_patient, "patient", "control")
    return tabulate(subject=np.arange(60)[:, None], group=group, drug=["off", "on"] * 3, y=y, z=z)


def test_a_tested_term_is_allowed_for_on_the_others_and_a_clear_one_is_named(two):
    fit = dr.fit(Two, two, formulas="first ~ group")
    assert terms(fit, "second").loc["group[T.patient]", "lower"] > 0.7
    assert set(fit.contrasts["parameter"]) == {"first"}
    assert "group[T.patient] on second" in " ".join(fit.warnings)
    opted_out = dr.fit(Two, two, formulas=["first ~ group", "second ~ 1"])
    assert terms(opted_out, "second").index.tolist() == ["median", "sd"]
    assert not opted_out.warnings


@pytest.mark.parametrize(
    ("formula", "spreads"),
    [
        ("first ~ drug", {"sd", "sd(drug|subject)"}),
        ("first ~ drug + (1|subject)", {"sd"}),
        ("first ~ drug + (drug||subject)", {"sd", "sd(drug|subject)"}),
        ("first ~ drug + (1 + drug | subject)", {"sd", "sd(drug|subject)", "correlation(1,drug|subject)"}),
        ("first ~ (0 + drug|subject)", {"sd(drug|subject)"}),
        ("first ~ drug + (1|group/subject)", {"sd", "sd(1|group)"}),
    ],
)
def test_random_terms_are_taken_as_written(two, formula, spreads):
    found = terms(dr.fit(Two, two, formulas=formula), "first").index
    assert set(found[found.str.match("sd|corr")]) == spreads


@settings(max_examples=8)
@given(st.sampled_from(["BDI.II", "age.years", "scale", "exp", "lag", "C", "center", "âge", "lambda", "x 1"]))
def test_a_column_may_have_any_name(name):
    rng = np.random.default_rng(5)
    trials = tabulate(
        subject=np.arange(12)[:, None], x=rng.normal(size=(12, 1)), y=rng.normal(size=(12, 1)) + np.zeros(2)
    )
    written = f"`{name}`" if " " in name else name
    renamed = dr.fit(Level, trials.rename(columns={"x": name}), formulas=f"~ {written}")
    assert terms(renamed).loc[name].tolist() == terms(dr.fit(Level, trials, formulas="~ x")).loc["x"].tolist()


def test_rs_factor_makes_numbers_into_groups(two):
    coded = two.assign(group=np.where(two["group"] == "patient", 7, 3))
    fit, named = dr.fit(Two, coded, formulas="~ as.factor(group)"), dr.fit(Two, two, formulas="~ group")
    assert fit.contrasts["contrast"].tolist() == ["7 - 3"] * 2
    assert fit.contrasts["upper"].tolist() == pytest.approx(named.contrasts["upper"].tolist())


@both_methods
def test_an_expression_matches_the_paired_t_test_in_each_group(two, method, tmp_path):
    dr.fit(Two, two, method, formulas="~ group", correlate=True).save(tmp_path)
    table = dr.load(tmp_path).estimate("second - first").set_index("group")
    for group, rows in two.drop_duplicates("subject").groupby("group"):
        paired = stats.ttest_rel(rows["z"], rows["y"]).confidence_interval()
        assert table.loc[group, ["lower", "upper"]].tolist() == pytest.approx(paired, abs=0.03)


@pytest.mark.parametrize(
    ("expression", "message"),
    [("first - secnd", 'Did you mean "second"'), ("first -", "cannot be read"), ("open(first)", "cannot be read")],
)
def test_a_bad_expression_is_refused_before_the_fit(two, expression, message, monkeypatch):
    monkeypatch.setattr("deltarule.inference.pooled.em.fit_empirically", None)
    with pytest.raises(dr.InputError, match=message):
        dr.fit(Two, two, estimate=expression)


@pytest.mark.slow
def test_the_command_line_estimates_and_writes_sessions(deltarule):
    rng = np.random.default_rng(6)
    play(rng, *draw_people(rng, 12), 150, session=np.arange(150) // 50 + 1).to_csv("trials.csv", index=False)
    options = "--formula", "~ (1|session)", "--estimate", "learning_rate - loss_rate", "--out", "out"
    status, output, _ = deltarule("fit", "trials.csv", "--model", "delta+loss_rate", "--model", "delta", *options)
    assert status == 0
    assert output.count("learning_rate - loss_rate") == 1
    (row,) = pd.read_csv("out/delta+loss_rate/estimates.csv").itertuples()
    assert row.lower < 0 < row.upper
    assert len(pd.read_csv("out/delta/sessions.csv")) == 36
    assert pd.read_csv("out/comparison.csv")["held_out_trials"].between(12 * 37 * np.log(0.5), 0).all()


def test_sessions_must_start_afresh_and_the_advice_makes_them():
    rng, block = np.random.default_rng(7), np.arange(90) // 30
    trials = play(rng, *draw_people(rng, 8), 90, session=block).rename(columns={"session": "day"})
    with pytest.raises(dr.InputError, match=r'carries over.*reset="day"'):
        dr.fit("delta", trials, formulas="~ (1|day)")
    assert len(dr.fit("delta", dr.read(trials, reset="day"), formulas="~ (1|day)").sessions) == 24


def test_a_misspelt_group_and_a_table_that_disagrees_are_refused(two):
    long = pd.concat([two] * 3).sort_values("subject", kind="stable", ignore_index=True)
    with pytest.raises(dr.InputError, match=r'row 3, column "group": found "contrl"'):
        dr.fit(Two, long.assign(group=long["group"].mask(long.index == 3, "contrl")), formulas="~ group")
    people = two.drop_duplicates("subject")[["subject", "group"]].assign(group=["patient", "control"] * 30)
    with pytest.raises(dr.InputError, match='Subject "0" has the group "control"'):
        dr.fit(Two, two, formulas="~ group", covariates=people)


def test_the_advice_for_a_word_among_a_tables_numbers_works(two):
    people = pd.DataFrame({"subject": range(60), "age": [*map(str, range(20, 79)), "?"]})
    with pytest.raises(dr.InputError, match='found "\\?"') as error:
        dr.fit(Two, two, formulas="~ age", covariates=people)
    where = str(error.value).partition('where="')[2].partition('"')[0]
    assert len(dr.fit(Two, dr.read(two, where=where), formulas="~ age", covariates=people).subjects) == 59
