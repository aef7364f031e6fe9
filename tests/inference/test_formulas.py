import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import deltarule as dr


class Level(dr.Model):
    level = dr.Param(unit="none")

    def step(self, trial):
        trial.observe("y", dr.Normal(self.level, 0.1))


def measured(people, values):
    """`people` has a row for each subject and condition; each gets four precise measurements of its value."""
    rows = people.assign(y=values).loc[people.index.repeat(4)]
    return rows.assign(y=rows["y"] + np.tile([-0.1, 0.1], len(rows) // 2)).reset_index(drop=True)


def terms(fit):
    first = fit.group[fit.group["parameter"].str.startswith(fit.group["parameter"].iloc[0])]
    return first.set_index("term")[["estimate", "lower", "upper"]]


RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {"subject": [f"{n:03}" for n in range(90)], "group": ["a", "control", "z"] * 30, "age": RNG.uniform(20, 70, 90)}
)
VALUES = 0.5 * (PEOPLE["group"] == "z") + 0.01 * PEOPLE["age"] + RNG.normal(0, 0.4, 90)


@pytest.mark.parametrize("method", ["em", "nuts"])
def test_effects_between_subjects_match_least_squares(method):
    fit = dr.fit(
        Level,
        measured(PEOPLE, VALUES),
        method,
        formulas="level ~ group + age",
        reference={"group": "control"},
        equal_spreads=True,
    )
    design = np.column_stack([np.ones(90), PEOPLE["group"] == "a", PEOPLE["group"] == "z", PEOPLE["age"]])
    estimates, residual = np.linalg.lstsq(design, VALUES)[:2]
    errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * residual / 86)
    expected = estimates[:, None] + stats.t.ppf(0.975, 86) * errors[:, None] * [0, -1, 1]
    found = terms(fit).loc[["Intercept", "group[T.a]", "group[T.z]", "age"]].to_numpy()
    assert (found - expected) / errors[:, None] == pytest.approx(0, abs=0.2)
    assert fit.contrasts["contrast"].tolist() == ["a - control", "z - control", "z - a"]
    assert fit.contrasts["estimate"].to_numpy() == pytest.approx([*found[1:3, 0], found[2, 0] - found[1, 0]])
    assert terms(fit).loc["median", "estimate"] == pytest.approx(VALUES.mean(), abs=0.01)


def twice(correlation, effect=0.3, count=120):
    people = pd.DataFrame({"subject": np.arange(count).repeat(2), "drug": ["off", "on"] * count})
    values = np.random.default_rng(1).multivariate_normal([0, effect], [[1, correlation], [correlation, 1]], count)
    return measured(people, values.ravel()), values


@pytest.mark.parametrize("method", ["em", "nuts"])
def test_an_effect_within_subjects_matches_the_paired_t_test(method):
    trials, values = twice(0.8, count=40)
    fit = dr.fit(Level, trials, method, formulas="level ~ drug")
    paired = stats.ttest_rel(values[:, 1], values[:, 0]).confidence_interval()
    assert terms(fit).loc["drug[T.on]", ["lower", "upper"]].tolist() == pytest.approx(paired, abs=0.02)
    assert terms(fit).loc["sd(drug|subject)", "estimate"] == pytest.approx(np.diff(values).std(), rel=0.07)
    assert fit.subjects[["level[off]", "level[on]"]].to_numpy() == pytest.approx(values, abs=0.05)


@pytest.mark.parametrize("method", ["em", "nuts"])
def test_correlations_give_test_retest_reliability(method):
    trials, values = twice(0.6)
    fit = dr.fit(Level, trials.rename(columns={"drug": "session"}), method, formulas="level ~ session", correlate=True)
    pearson = stats.pearsonr(*values.T)
    expected = [pearson.statistic, *pearson.confidence_interval()]
    assert terms(fit).loc["correlation[level[on]]"].tolist() == pytest.approx(expected, abs=0.04)


def test_a_learning_rate_that_differs_by_group_and_by_drug_is_recovered():
    class Dosed(dr.Task):
        def step(self, trial):
            is_good = trial.response() == (trial.index // 25) % 2
            trial.show(drug="on" if trial.index >= 150 else "off", reward=trial.bernoulli(0.2 + 0.6 * is_good))

    rng, patient = np.random.default_rng(0), np.arange(60) % 2
    own = rng.normal(-1, 0.5, 60) + 0.8 * patient
    truth = {
        "learning_rate[off]": special.expit(own),
        "learning_rate[on]": special.expit(own + 0.6),
        "inverse_temperature": 4,
    }
    trials = dr.simulate(dr.variant("delta", by={"learning_rate": "drug"}), Dosed, truth, trials=300)
    trials["group"] = np.where(patient, "patient", "control").repeat(300)
    fit = dr.fit("delta", trials, formulas=["learning_rate ~ group * drug"])
    for term, value in {"group[T.patient]": 0.8, "drug[T.on]": 0.6, "group[T.patient]:drug[T.on]": 0}.items():
        assert terms(fit).loc[term, "lower"] < value < terms(fit).loc[term, "upper"]
    contrasts = fit.contrasts.set_index(["contrast", "given"])
    assert len(contrasts) == 6
    assert contrasts.loc[("on - off", "group = control"), "estimate"] == pytest.approx(
        special.expit(-0.4) - special.expit(-1), abs=0.05
    )


def test_a_table_of_subjects_supplies_covariates(tmp_path):
    trials = measured(PEOPLE, VALUES)
    sheet = PEOPLE.rename(columns={"subject": "Participant", "age": "Age"}).assign(Participant=range(90))
    sheet.sample(frac=1, random_state=0).to_csv(tmp_path / "people.csv", sep=";", index=False)
    joined = dr.fit(Level, trials[["subject", "y"]], formulas="~ group + age", covariates=tmp_path / "people.csv")
    pd.testing.assert_frame_equal(joined.group, dr.fit(Level, trials, formulas="~ group + age").group)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("level ~ grop", '"grop".*Did you mean "group"'),
        ("levle ~ group", 'Did you mean "level"'),
        ("level ~ site", '"site" is constant'),
        ("level ~ score", 'no "score" for 1 subject: "004"'),
        ("level ~ typed", '"n.a"'),
        ("level ~ group + ward", r"ward\[T.w2\] cannot be told apart from group"),
        ("level ~ subject", "leave out subject"),
        ("level ~ C(badge)", "coefficients"),
        ("level ~ C(count)", "limit is 24"),
        ("level ~ I(age * count)", "mixes age"),
        ("level ~ (1|site)", "only one site"),
        ("level ~ (1|badge)", "each badge has one subject"),
        ("level ~ (1|session)", "every subject has one session"),
        ("level ~ age + (age|subject)", r"each subject has only one value of age.*Write age \+ \(1\|subject\)"),
        ("level ~ ward + (ward|group)", "each group has only one value of ward"),
        ("level ~ (age|ward)", "as a term of its own"),
        ("level ~ (1|y)", "comes round again"),
        ("level ~ (1|y) + (1|count)", "one such level"),
        ("level ~ (1|group:ward)", "must be one column"),
        ("level ~ group | subject", "goes in brackets"),
        ("level ~ 0 + group", "keep the intercept"),
        ("level ~ group +", "cannot be read"),
        ("level ~ np.log(age - 30)", "is not a number for subject"),
        ("level = group", "needs the form"),
    ],
)
def test_a_bad_formula_is_named(formula, message):
    people = PEOPLE.assign(site="x", score=PEOPLE["age"].where(PEOPLE.index != 4), subject="s" + PEOPLE["subject"])
    people = people.assign(ward=np.where(people["group"] == "z", "w2", "w1"), typed=[*map(str, range(89)), "n.a"])
    with pytest.raises(dr.InputError, match="(?s)" + message.replace('"004', '"s004')):
        dr.fit(
            Level,
            measured(people, VALUES).assign(count=range(360), session=1, badge=np.arange(360) // 4),
            formulas=formula,
        )


@pytest.mark.slow
def test_one_command_compares_heroin_users_with_controls(deltarule, reference_data):
    options = ["--model", "igt_orl", "--formula", "~ group", "--reference", "group=control", "--out", "out"]
    status, output, _ = deltarule("fit", reference_data / "choice" / "igt_ahn2014.txt", *options)
    assert status == 0
    assert "heroin - control" in output
    contrasts = pd.read_csv("out/igt_orl/contrasts.csv").set_index(["parameter", "contrast"])
    assert len(contrasts) == 15
    groups = pd.read_csv(reference_data / "choice" / "igt_ahn2014.txt", sep="\t").groupby("subjID")["group"].first()
    subjects = pd.read_csv("out/igt_orl/subjects.csv", index_col="subject")
    means = subjects["betaP"].groupby(groups).mean()
    assert len(subjects) == 129
    difference = contrasts.loc[("betaP", "heroin - control"), "estimate"]
    assert difference == pytest.approx(means["heroin"] - means["control"], abs=0.4)
    assert "did not settle" not in output
    group = pd.read_csv("out/igt_orl/group.csv").set_index(["parameter", "term"])
    by_nuts = [1.67, 0.95, 2.60]  # with a posterior sd of 0.42
    assert group.loc[("K", "sd[control]"), ["estimate", "lower", "upper"]].tolist() == pytest.approx(by_nuts, abs=0.3)


def test_a_transformed_covariate():
    trials = measured(PEOPLE, VALUES)
    plain, centred = (terms(dr.fit(Level, trials, formulas=f"~ {age}")) for age in ("age", "center(age)"))
    assert centred.loc["center(age)"].tolist() == pytest.approx(plain.loc["age"].tolist())
    assert centred.loc["Intercept", "estimate"] == pytest.approx(VALUES.mean(), abs=0.01)
