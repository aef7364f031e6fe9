import json
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import deltarule as dr
from deltarule.catalogue.descriptions import get_headline
from deltarule.catalogue.registry import MODELS
from deltarule.inference.methods import METHODS
from deltarule.study import methods_text, references, words
from deltarule.study.digests import tabulate_effects

IDS = ["<b>x", "=1+1", "$a^$", "plain"]
# Opens the report in a frame as narrow as a phone, and notes what the browser made of it.
PROBE = """<iframe src="report.html" width="360" height="700"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document;
  document.querySelector("pre").textContent = JSON.stringify({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    requests: frames[0].performance.getEntriesByType("resource").length,
    images: [...page.images].map(image => image.naturalWidth > 0),
    headings: [...page.querySelectorAll("h2")].map(heading => heading.textContent),
  });
};</script>"""


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.addresses = set(), "", []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    from deltarule.cli import run

    folder = tmp_path_factory.mktemp("study")
    params = pd.DataFrame({"learning_rate": [0.2, 0.3, 0.5, 0.6], "inverse_temperature": 5}, index=IDS)
    trials = dr.simulate("delta", "reversing_bandit", params, trials=120)
    trials.assign(group=["<i>$a^$"] * 240 + ["_b"] * 240).to_csv(folder / "trials.csv", index=False)
    options = [
        "--model",
        "random",
        "--model",
        "delta",
        "--formula",
        "learning_rate ~ group",
        "--task",
        "reversing_bandit",
    ]
    assert run(["fit", str(folder / "trials.csv"), *options, "--out", str(folder)]) == 0
    return folder


def test_the_page_opens_with_findings_and_cautions_and_ends_with_methods(study):
    text, best = Tags((study / "report.html").read_text("utf-8")).text, dr.load(study / "delta")
    assert re.search(r"(?s)delta accounts best.*With 4 subjects.*The data as read.*Methods.*Piray.*seed 0", text)
    assert f"learning_rate {best.group['estimate'][0]:.3f}" in text
    assert pd.read_csv(study / "comparison.csv")["model"].tolist() == ["delta", "random"]


def test_users_text_stays_text(study):
    page = Tags((study / "report.html").read_text("utf-8"))
    assert all(name in page.text for name in IDS)
    assert page.tags.isdisjoint({"b", "i", "script"})
    assert all(address.startswith("data:") for address in page.addresses)
    fit = dr.load(study / "delta")
    assert list(fit.subjects.index) == IDS
    assert pd.read_csv(study / "delta" / "subjects.csv")["subject"].tolist() == ["<b>x", "'=1+1", "$a^$", "plain"]
    labels = dr.plot_subjects(fit).axes[0].get_xticklabels()
    assert {label.get_text() for label in labels} == set(IDS)
    assert not any(label.get_parse_math() for label in labels)
    assert Tags(fit._repr_html_()).tags.isdisjoint({"b", "i"})


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_in_a_browser_it_fits_a_phone_asks_for_nothing_and_prints(study):
    def chromium(*arguments):
        quiet = ["--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update"]
        as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        command = ["chromium", "--headless", *quiet, *as_root, f"--user-data-dir={study / 'profile'}", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout

    (study / "probe.html").write_text(PROBE)
    dom = chromium("--allow-file-access-from-files", "--dump-dom", (study / "probe.html").as_uri())
    seen = json.loads(re.search(r"<pre>(.*)</pre>", dom)[1])
    assert (seen["overflow"], seen["requests"], seen["headings"][0]) == (0, 0, "Findings")
    assert seen["images"] == [True] * 6
    chromium(f"--print-to-pdf={study / 'report.pdf'}", (study / "report.html").as_uri())
    assert (study / "report.pdf").read_bytes().count(b"/Subtype /Image") >= 4


def test_a_thousand_subjects_stay_under_five_megabytes(tmp_path):
    fit = dr.fit("delta", dr.simulate("delta", "bandit", subjects=1000, trials=30), method="ml")
    fit.report(tmp_path / "report.html", "bandit")
    assert 50_000 < (tmp_path / "report.html").stat().st_size < 5_000_000
    assert "unbounded" in Tags((tmp_path / "report.html").read_text("utf-8")).text


def test_a_loaded_fit_has_a_report_too(study, tmp_path):
    dr.load(study / "delta").report(tmp_path / "again.html")
    assert "one step ahead" in Path(tmp_path / "again.html").read_text("utf-8")


def test_a_fit_and_a_check_save_their_pages_when_asked(tmp_path):
    fit = dr.fit("delta", dr.simulate("delta", "bandit", subjects=3, trials=30), method="map")
    check = dr.predictive_check(fit, "bandit", simulations=20)
    assert [path.name for path in check.save(tmp_path / "check")] == ["checks.csv", "report.html"]
    assert check.verdict() in Tags((tmp_path / "check" / "report.html").read_text("utf-8")).text
    assert tmp_path / "report.html" in fit.save(tmp_path, report=True)
    fit.save(tmp_path, force=True)
    assert not (tmp_path / "report.html").exists()  # it would describe the earlier fit


def write_trials(path):
    trials = dr.simulate("delta", "reversing_bandit", subjects=12, trials=60)
    people = trials["subject"].astype(int)
    trials.assign(group=np.where(people % 2, "a", "b"), age=20 + people).to_csv(path, index=False)


def test_the_command_in_the_report_repeats_the_analysis(deltarule, tmp_path):
    write_trials("my trials.csv")
    options = ["--where", "trial > 3", "--exclude", "age > 31", "--set", "forget_chosen=after"]
    options += ["--model", "delta+forgetting", "--fix", "forgetting=0.1", "--formula", "learning_rate ~ group + age"]
    assert deltarule("fit", tmp_path / "my trials.csv", *options, "--no-guessers", "--out", "first")[0] == 0
    text = Tags(Path("first/report.html").read_text("utf-8")).text
    assert str(tmp_path) not in text
    for phrase in ("kept the trials where trial > 3", "excluded 1 subject for whom age > 31", "forget_chosen = after"):
        assert phrase in text
    assert re.search(r"(?s)value \+= rate.*the share of an error.*a \(n = 6\).*fitted trend.*Rank correlations", text)
    command = shlex.split(re.search(r"deltarule fit .*", text)[0])
    assert deltarule(*command[1:-1], "second", "--no-report")[0] == 0
    assert len({Path(folder, "delta+forgetting", "group.csv").read_bytes() for folder in ("first", "second")}) == 1


def test_the_call_in_the_report_repeats_the_analysis(deltarule):
    write_trials("trials.csv")
    trials = dr.read("trials.csv", where="trial > 3", derive={"reward": "2 * reward"}, exclude="age > 31")
    model = dr.variant(dr.model("delta+forgetting", forget_chosen="after"), "mine", hold={"forgetting": 0.2})
    priors = {"learning_rate": dr.Beta(2.123456, 2)}
    fits = dr.fit([model, "random"], trials, priors=priors, formulas="learning_rate ~ group", guessers=False, seed=4)
    first, names = dr.analyse(fits, dr.task("bandit", reverse_every=40)), {}
    exec(first.call, names)
    pd.testing.assert_frame_equal(names["analysis"].comparison, first.comparison)
    pd.testing.assert_frame_equal(names["analysis"].best_check.table, first.best_check.table)


def test_whatever_a_model_or_a_method_cites_is_there_in_full():
    texts = [get_headline(factory()) for factory in MODELS.values()] + [method.prose for method in METHODS.values()]
    texts.append(re.sub(r'"\n +f?"', "", Path(methods_text.__file__).read_text("utf-8")))
    for text in texts:
        years = re.findall(r", (\d{4})(?=[,;)])", text)
        assert {own["year"] for own in references.find_references(text).values()} == set(years), text
    found = references.find_references("(Wilson & Collins, 2025; Pearce, 1987, 1994)")
    assert list(found) == ["pearce1987", "pearce1994"]


@pytest.mark.parametrize(
    ("model", "key", "part"),
    [
        ("pearce_hall", "li2011", "Li, J., Schiller, D., Schoenbaum, G., Phelps, E. A., & Daw, N. D. (2011). Differ"),
        ("confirmation_bias", "palminteri2017", "Palminteri, S., Lefebvre"),
        ("risk_sensitive", "niv2012", "Journal of Neuroscience, 32, 551-562."),
        ("delta_from_half", "wilson2019", "eLife, 8, e49547."),
        ("delta_choice_kernel", "wilson2019", "eLife, 8, e49547."),
    ],
)
def test_a_model_cites_its_own_paper_and_not_its_familys(model, key, part, tmp_path):
    fit = dr.fit(model, dr.simulate("delta", "bandit", subjects=2, trials=20), method="map")
    analysis = dr.analyse(fit, checks=False)
    analysis.save(tmp_path, report=False)
    assert "Rescorla" not in analysis.methods
    assert f"@article{{{key},\n  author = {{" in (tmp_path / "references.bib").read_text("utf-8")
    assert part in references.format_reference(references.find_references(analysis.methods)[key])


def test_findings_weigh_held_out_trials_against_the_ranking(study):
    analysis = dr.analyse([dr.load(study / name) for name in ("delta", "random")], checks=False)

    def describe(difference, error):
        columns = {"held_out_trials": [0, difference], "held_out_trials_difference": [0, difference]}
        table = analysis.comparison.assign(**columns, held_out_trials_difference_se=[0, error])
        return words.list_findings(replace(analysis, comparison=table))[0]

    assert "its lead is clear" in describe(-50, 10)
    assert "do not tell it from random" in describe(-5, 10)
    assert re.match(r"The evidence is mixed.*random predicts held-out trials better, by 1,255", describe(1255, 100))
    assert "clear" not in describe(1255, 100) + describe(-5, 10)


def test_one_marginal_contrast_among_many_is_not_called_a_difference(study):
    fit = dr.load(study / "delta")
    estimates = np.array([1.9601, 4.0, *np.linspace(0, 1, 10)])
    contrasts = fit.contrasts.iloc[[0] * 12].assign(estimate=estimates, lower=estimates - 1.96, upper=estimates + 1.96)
    fit = replace(fit, contrasts=contrasts.assign(parameter=[f"p{at}" for at in range(12)]))
    expected = np.minimum(2 * stats.norm.sf(estimates[:2]) * [11, 12], 1)
    assert tabulate_effects(fit)["adjusted"][:2].tolist() == pytest.approx(expected, rel=1e-3)
    findings = " ".join(words.list_findings(dr.analyse(fit, checks=False)))
    assert re.search(r"p1 differs by group.*p0 may differ by group.*Among 12 effects", findings)


def test_subjects_are_drawn_by_group_and_against_a_covariate(tmp_path):
    write_trials(tmp_path / "trials.csv")
    fit = dr.fit("delta", tmp_path / "trials.csv", formulas="learning_rate ~ group + age", guessers=False)
    lines = {line.get_label(): line for line in dr.plot_covariates(fit).axes[0].lines}
    assert lines[" b"].get_xdata().tolist() == [22, 24, 26, 28, 30, 32]
    assert lines[" b"].get_ydata().tolist() == fit.subjects["learning_rate"].iloc[1::2].tolist()
    assert lines[" a"].get_color() != lines[" b"].get_color()
