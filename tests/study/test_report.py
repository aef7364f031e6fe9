import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest

import deltarule as dr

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
    assert (study / "report.pdf").read_bytes().count(b"/Subtype /Image") >= 6


def test_a_thousand_subjects_stay_under_five_megabytes(tmp_path):
    fit = dr.fit("delta", dr.simulate("delta", "bandit", subjects=1000, trials=30), method="ml")
    fit.report(tmp_path / "report.html", "bandit")
    assert 50_000 < (tmp_path / "report.html").stat().st_size < 5_000_000
    assert "unbounded" in Tags((tmp_path / "report.html").read_text("utf-8")).text


def test_a_loaded_fit_has_a_report_too(study, tmp_path):
    dr.load(study / "delta").report(tmp_path / "again.html")
    assert "no predictive check" in Path(tmp_path / "again.html").read_text("utf-8")


def test_a_fit_and_a_check_save_their_pages_when_asked(tmp_path):
    fit = dr.fit("delta", dr.simulate("delta", "bandit", subjects=3, trials=30), method="map")
    check = dr.predictive_check(fit, "bandit", simulations=20)
    assert [path.name for path in check.save(tmp_path / "check")] == ["checks.csv", "report.html"]
    assert check.verdict() in Tags((tmp_path / "check" / "report.html").read_text("utf-8")).text
    assert tmp_path / "report.html" in fit.save(tmp_path, report=True)
    fit.save(tmp_path, force=True)
    assert not (tmp_path / "report.html").exists()  # it would describe the earlier fit
