"""Names and descriptions as the Brain Imaging Data Structure wants them (Gorgolewski et al., 2016)."""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping

import pandas as pd

from deltarule.core.labels import to_label

_DIGEST_LENGTH = 6
_NOT_IN_LABELS = re.compile(r"[^A-Za-z0-9]")


def make_labels(entity: str, values: Iterable[object]) -> dict[object, str]:
    """A distinct label of ASCII letters and digits for each value, such as `01` for `sub-01` and `Jose` for `José`.

    Where letters would be lost, or two labels would differ at most in case, a digest of the value tells them apart.
    """
    texts = {value: _strip_entity(entity, value) for value in values}
    plain = {value: _remove_accents(text) for value, text in texts.items()}
    labels = {value: _NOT_IN_LABELS.sub("", text) for value, text in plain.items()}
    counts = Counter(label.casefold() for label in labels.values())
    verbatim = Counter(label.casefold() for value, label in labels.items() if label == str(value))
    for value, label in labels.items():
        is_whole = label and all(letter.isascii() for letter in plain[value] if letter.isalnum())
        is_kept = label == str(value) and verbatim[label.casefold()] == 1
        if not is_whole or (counts[label.casefold()] > 1 and not is_kept):
            labels[value] = f"{label}x{hashlib.sha256(str(value).encode()).hexdigest()[:_DIGEST_LENGTH]}"
    return labels


def number_runs(values: Iterable[object]) -> dict[object, str]:
    """Runs keep their whole numbers. Any others are numbered from 1, in the order given."""
    texts = {value: _strip_entity("run", value) for value in values}
    is_whole = all(text.isascii() and text.isdecimal() for text in texts.values())
    if is_whole and len({int(text) for text in texts.values()}) == len(texts):
        return texts
    return {value: str(number) for number, value in enumerate(texts, start=1)}


def tabulate_labels(labels: Mapping[str, Mapping[object, str]]) -> pd.DataFrame:
    rows = [(entity, _spell(value), label) for entity, own in labels.items() for value, label in own.items()]
    return pd.DataFrame(rows, columns=["entity", "original", "label"])


def write_sidecar(kinds: Mapping[str, str], modulation: str) -> str:
    """The JSON that describes the columns of the events files. `kinds` describes each trial type."""
    columns = {
        "onset": {"Description": "When the event began, from the start of the run.", "Units": "s"},
        "duration": {"Description": "How long it lasted; 0 is an impulse, and n/a is not known.", "Units": "s"},
        "trial_type": {"Description": "The regressor that the row belongs to.", "Levels": dict(kinds)},
        "modulation": {"Description": modulation},
    }
    return json.dumps(columns, indent=2, ensure_ascii=False) + "\n"


def _spell(value: object) -> str:
    return value if isinstance(value, str) else to_label(value)


def _strip_entity(entity: str, value: object) -> str:
    return re.sub(rf"(?i)^{entity}[-_]", "", _spell(value))


def _remove_accents(text: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
