"""Every way of saying which cards were dealt gives the same likelihood, and none is assumed."""

import numpy as np
import pandas as pd
import pytest

import deltarule as dr
from deltarule.catalogue.lookup import resolve_model
from deltarule.files.inputs import recording_inputs

DIMENSIONS = ["colour", "form", "number"]
PARAMS = {"r": 0.6, "p": 0.4, "d": 1.2}
CARDS = "2rc,3bs,1yx,4gt"
SHEET = "\t1\t2\t3\t4\nColor\t1\t4\t3\t2\nForm\t4\t2\t3\t1\nNumber\t2\t3\t1\t4\n"


def test_the_generated_deck_has_each_card_once_in_an_order_that_follows_the_seed():
    first, second = (dr.simulate("wcs_sql", "card_sorting", PARAMS, subjects=1, seed=seed) for seed in (0, 1))
    assert len(first[:64].drop_duplicates(DIMENSIONS)) == len(first[64:].drop_duplicates(DIMENSIONS)) == 64
    assert not first[DIMENSIONS].equals(second[DIMENSIONS])


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
def test_columns_cards_and_an_answer_sheet_agree(separator, tmp_path):
    (sheet := tmp_path / "2rc.txt").write_text(SHEET.replace("\t", separator), encoding="utf-16", newline="\r\n")
    trials = dr.simulate("wcs_sql", dr.tasks.CardSorting(cards=sheet), PARAMS, subjects=2, trials=30)
    assert trials[DIMENSIONS].to_numpy()[:2].tolist() == [[1, 4, 2], [4, 2, 3]]
    expected = dr.log_likelihood("wcs_sql", trials, PARAMS).to_numpy()
    for cards in (CARDS, CARDS.split(","), sheet, str(sheet)):
        model = resolve_model("wcs_sql", {"cards": cards})
        assert dr.log_likelihood(model, trials.drop(columns=DIMENSIONS), PARAMS).to_numpy() == pytest.approx(expected)
    with recording_inputs() as files:
        resolve_model(model)
    assert files == {sheet}


def test_a_fit_without_the_cards_asks_for_them_and_the_advice_works(deltarule, tmp_path):
    trials = dr.simulate("wcs_sql", dr.tasks.CardSorting(cards=CARDS), PARAMS, subjects=2, trials=30)
    trials.drop(columns=DIMENSIONS).to_csv(tmp_path / "trials.csv", index=False)
    command = "fit", "trials.csv", "--model", "wcs_sql", "--method", "map", "--no-report", "--out", "fit"
    status, _, errors = deltarule(*command)
    assert (status, "--set cards=wcs_answersheet.txt" in errors) == (2, True)
    (tmp_path / "wcs_answersheet.txt").write_text(SHEET)
    assert deltarule(*command, "--set", "cards=wcs_answersheet.txt")[0] == 0


def test_a_first_card_on_a_pile_that_it_does_not_match_is_unlikely_but_possible():
    trials = pd.DataFrame({"subject": 1, "choice": [3], "outcome": [0]})
    assert dr.log_likelihood(resolve_model("wcs_sql", {"cards": CARDS}), trials, PARAMS).item() == pytest.approx(
        np.log(1e-4)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "neither a file nor a list"),
        ("", "0, 0 and 0 piles"),
        (SHEET.replace("\t1\t4\n", "\t1\n"), "4, 4 and 3 piles"),
        (SHEET.replace("Form\t4", "Form\t5"), 'line 3: found "5"'),
        (SHEET + SHEET, "line 6: this is a second row for colour"),
    ],
)
def test_a_bad_answer_sheet_is_refused(text, message, tmp_path):
    if text is not None:
        (tmp_path / "sheet.txt").write_text(text)
    with pytest.raises(dr.InputError, match=message):
        resolve_model("wcs_sql", {"cards": tmp_path / "sheet.txt"})
