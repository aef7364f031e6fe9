"""Folders as PsychoPy and jsPsych leave them give the clean table's fit."""

import csv
import json
from pathlib import Path

import pandas as pd
import pytest

import deltarule as dr


def psychopy(subject, trials):
    rows = [{"instructions.started": 0.1, "key_intro.keys": "space"}]
    for row in trials.itertuples():
        key, time = ("None", None) if pd.isna(row.choice) else (["left", "right"][int(row.choice) - 1], 0.5)
        rows.append({"trials.thisN": row.trial - 1, "key_resp.keys": key, "key_resp.rt": time, "reward": row.reward})
        rows += [{"rest.started": 99.5}] * (row.trial == 20)
    table = pd.DataFrame(rows).assign(participant=subject, session="001", frameRate=60.0, **{"": None})
    table.to_csv(f"raw/{subject}_bandit.csv", index=False, encoding="utf-8-sig")
    Path(f"raw/{subject}_bandit.log").write_text("0.1 \tEXP \tCreated a window\n")
    Path(f"raw/{subject}_bandit.psydat").write_bytes(b"\x80\x04\0")


def jspsych(subject, trials):
    rows = [
        {
            "stimulus": '<p>Welcome, "friend"\nto the game</p>',
            "response": "Enter",
            "view_history": json.dumps([{"page": 0}]),
        }
    ]
    for row in trials.itertuples():
        key = "null" if pd.isna(row.choice) else "fj"[int(row.choice) - 1]
        rows.append({"stimulus": "+", "task": "fixation", "response": "null"})
        rows.append(
            {"stimulus": f'<img src="{row.trial % 3}.png">', "task": "choice", "response": key, "reward": row.reward}
        )
    pd.DataFrame(rows).rename_axis("trial_index").to_csv(f"raw/{subject}.csv", quoting=csv.QUOTE_ALL)


@pytest.mark.parametrize(
    ("export", "options"),
    [
        (psychopy, ["--column", "choice=key_resp.keys", "--where", "`trials.thisN` >= 0"]),
        (jspsych, ["--where", "task == 'choice'", "--column", "stimulus="]),
    ],
)
def test_a_folder_of_raw_files(deltarule, export, options):
    clean = dr.simulate("delta", "drifting_bandit", subjects=3, trials=40)
    clean["choice"] = clean["choice"].where(clean["trial"] != 5)
    Path("raw").mkdir()
    for subject, trials in clean.groupby("subject"):
        export(subject, trials)
    assert (
        deltarule("fit", "raw", *options, "--model", "delta", "--method", "map", "--no-report", "--out", "out")[0] == 0
    )
    pd.testing.assert_frame_equal(dr.load("out").subjects, dr.fit("delta", clean, method="map").subjects)
