"""Each option that a message advises, in either interface, makes the table readable."""

import re
import shlex

import pandas as pd
import pytest

from deltarule.core.advice import advising_for
from deltarule.core.errors import InputError
from deltarule.data import read

CASES = {
    "miss code": {"subject": "a", "choice": [1, 2, -1]},
    "miss word": {"subject": "a", "choice": ["left", "right", "too slow"]},
    "text among numbers": {"subject": "a", "reward": ["1", 'no "answer"']},
    "two rewards": {"subject": "a", "outcome": [1, 0], "feedback": [1, 1]},
    "no id": {"subject": ["a", ""], "choice": [1, 2]},
    "totals": {"subject": ["a", "a", "Total"]},
    "gap in an odd column": {"subject": "a", "session (1)": [1, None]},
    "text among trials": {"subject": "a", "trial": ["1", "end"]},
    "shuffled blocks": {"subject": "a", "block": [2, 1, 2, 1], "trial": [1, 1, 2, 2]},
    "several people": {"pid": [1, 2] * 5},
}


def use(table, **options):
    data = read(table, **options)
    return data.has("choice") and data.choice_levels("choice"), data.has("reward") and data.numbers("reward")


@pytest.mark.parametrize("case", CASES)
def test_python_advice_works(case):
    table = pd.DataFrame(CASES[case])
    with pytest.raises(InputError) as error:
        use(table)
    assert "--" not in str(error.value)
    advice = re.findall(r"dr\.read\(\.\.\., (\w+=[\[{\"].*?[\]}\"])\)", str(error.value))
    assert advice
    for option in advice:
        use(table, **eval(f"dict({option})"))


def test_a_shell_keeps_the_backticks_of_advice():
    table = pd.DataFrame({"subject": "a", "session (1)": [1, None]})
    with advising_for(command_line=True), pytest.raises(InputError) as error:
        read(table)
    quoted = re.search(r"--where ('.*'), or", str(error.value))[1]
    assert len(read(table, where=shlex.split(quoted)[0])) == 1
