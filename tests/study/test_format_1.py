"""Fits that version 0.1.0 saved open whole. The trials are simulated; the CSV and JSON files were written with them."""

import json
from pathlib import Path

import pandas as pd
import pytest

import deltarule as dr

SAVED = Path(__file__).parent / "format_1"
every_method = pytest.mark.parametrize("method", ["ml", "em", "nuts"])


def assert_whole(fit, method):
    expected = json.loads((SAVED / method / "expected.json").read_text())
    assert (fit.model, fit.method, list(fit.warnings)) == (expected["model"], method, expected["warnings"])
    for part in ("criteria", "reading", "settings"):
        for key, value in expected[part].items():
            assert json.loads(json.dumps(getattr(fit, part)[key])) == value, key
    for path in (SAVED / method).glob("*.csv"):
        table = getattr(fit, path.stem).reset_index(drop=path.stem != "subjects")
        written = pd.read_csv(path, engine="pyarrow")  # pandas 3.0 itself may misread the last digit
        assert list(table) == list(written)
        for name, column in written.items():
            if pd.api.types.is_numeric_dtype(table[name]):
                assert table[name].to_numpy(float) == pytest.approx(column.to_numpy(float), 0, 0, nan_ok=True)
            else:
                assert table[name].astype(str).tolist() == column.astype(object).fillna("").astype(str).tolist()
    draws = {
        group: {name: [list(values.shape), pytest.approx(values.mean())] for name, values in variables.items()}
        for group, variables in fit.draws.items()
    }
    assert draws == expected["draws"]
    assert fit.regressors("error", at="group")["error"].tolist()[:5] == expected["error_at_group"]


@every_method
def test_it_opens_whole(method):
    assert_whole(dr.load(SAVED / method), method)


@every_method
def test_it_can_be_saved_again_and_reported(method, tmp_path):
    fit = dr.load(SAVED / method)
    fit.save(tmp_path / "again")
    assert_whole(dr.load(tmp_path / "again"), method)
    fit.report(tmp_path / "report.html")
    assert "learning_rate" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "6 subjects, 120 trials" in fit.summary()
