"""Published data sets read as their descriptions say."""

import numpy as np
import pandas as pd
import pytest

from deltarule.core.errors import InputError
from deltarule.data import read

BETTER_OR_WORSE = {"choice": "where(accuracy == 1, cor_option, inc_option)"}


@pytest.mark.parametrize(
    ("name", "options", "people", "rows", "levels", "missed"),
    [
        ("reversal_zorowitz2023.csv", {}, 406, 36_540, "012", 0),
        ("bandit4_bahrami2020.csv", {}, 965, 144_750, "1234", 4_934),
        ("pairs_fontanesi2019.csv", {"derive": BETTER_OR_WORSE}, 27, 6_464, "1234", 0),
        ("igt_ahn2014.txt", {}, 129, 12_883, "1234", 0),
        ("igt_steingroever2015.txt", {}, 617, 66_525, "1234", 0),
        ("twostep_kool2016.csv", {"columns": {"choice": "choice1"}, "missing": -1}, 197, 24_625, "12", 293),
        ("rlwm_collins2012.csv", {"missing": -1}, 79, 53_573, "123", 484),
        ("rlwm_collins2012.csv", {"where": "rt > 0.15"}, 79, 52_911, "123", 0),
    ],
)
def test_choice_data(reference_data, name, options, people, rows, levels, missed):
    data = read(reference_data / "choice" / name, **options)
    assert (len(data.subjects), len(data), data.choice_levels("choice")) == (people, rows, tuple(levels))
    assert (data.codes("choice", tuple(levels)) < 0).sum() == missed
    assert (data.order == np.arange(rows)).all()


def test_an_undeclared_miss_code_is_refused(reference_data):
    with pytest.raises(InputError, match=r'missing=\["-1"\]'):
        read(reference_data / "choice" / "rlwm_collins2012.csv").choice_levels("choice")


def test_hbayesdm_examples_agree_with_pandas(reference_data):
    paths = list((reference_data / "hbayesdm").glob("*_exampleData.txt"))
    assert paths
    for path in paths:
        expected = pd.read_csv(path, sep="\t", dtype={"subjID": str})
        data = read(path)
        assert data.subjects == tuple(expected.subjID.unique())
        for name, values in expected.select_dtypes("number").items():
            np.testing.assert_allclose(data.numbers(name), values.to_numpy()[data.order])


def test_no_value_of_a_published_file_is_questioned(reference_data):
    paths = [*reference_data.glob("hbayesdm/*_exampleData.txt"), *reference_data.glob("choice/*.[ct][sx][vt]*")]
    assert paths
    for path in (path for path in paths if "fits" not in path.name):
        options = {"missing": -1} if path.name.startswith(("rlwm", "twostep")) else {}
        if path.name.startswith("bandit4_"):
            options = {"columns": {"rt": "time"}}
        data = read(path, **options)
        for name in data.table().select_dtypes("number"):
            assert len(data.numbers(name)) == len(data)
        if data.has("choice"):
            assert len(data.choice_levels("choice")) > 1
