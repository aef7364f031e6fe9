"""Writes a study's results, all or none, and prints their summary."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from deltarule.core.atomic import refuse_existing, updating_folder
from deltarule.core.overwriting import refuse_shared_folder, refuse_sources
from deltarule.display.text import wrap_text
from deltarule.files.csv import write_csv
from deltarule.study.comparison import compare
from deltarule.study.fit import ARCHIVE, Fit, files_in
from deltarule.study.summary import comparison_summary

COMPARISON, REPORT, CHECKS = "comparison.csv", "report.html", "checks.csv"


def refuse_output(out: Path, names: Sequence[str], force: bool, sources: Sequence[object] = ()) -> None:
    refuse_shared_folder(names)
    refuse_sources(_files(out, names), sources)
    refuse_existing(out, [*out.glob(f"[!.]*/{ARCHIVE}"), *_files(out, names)], force)


def deliver(fits: Sequence[Fit], out: Path, force: bool, task: Any, with_report: bool, executor: Any = None) -> None:
    comparison = compare(fits, executor=executor)
    fits = sorted(fits, key=lambda fit: comparison.index.get_loc(fit.model))
    checks = []
    with updating_folder(out, force, outdated=_files(out, [fit.model for fit in fits])) as draft:
        for fit in fits:
            fit.write(draft / fit.model)
        write_csv(comparison, draft / COMPARISON)
        if with_report:
            from deltarule.study.page import checks_of, study_page

            checks = checks_of(fits, task)
            for check in checks:
                write_csv(check.table, draft / check.model / CHECKS)
            study_page(fits, comparison, checks).save(draft / REPORT)
    for fit in fits[::-1]:  # the best is last, and so still on the screen
        print(fit.summary(), end="\n\n")
    if len(fits) > 1:
        print(comparison_summary(comparison), end="\n\n")
    for check in checks[:1]:
        print(wrap_text(f"Check of {check.model}: {check.verdict()}"), end="\n\n")
    print(f"Results are in {out}{f'. Open {out / REPORT} to read them.' * with_report}")


def _files(out: Path, names: Sequence[str]) -> list[Path]:
    return [
        out / COMPARISON,
        out / REPORT,
        *(path for name in names for path in (*files_in(out / name), out / name / CHECKS)),
    ]
