"""The one spelling of a name or a value."""

import math
import re
import unicodedata
from functools import lru_cache

_TOTAL_WORDS = ("total", "totals", "grand total", "sum", "mean", "average")
TOTALS = {case(word) for word in _TOTAL_WORDS for case in (str, str.capitalize, str.title, str.upper)}
DASHES = "\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}"  # what word processors make of a typed minus
MINUS = f"[{DASHES}]"
NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
TRUTH = {"true": "1", "false": "0"}


@lru_cache(maxsize=4096)
def fold_name(name: str) -> str:
    """What is left of a name when case, spaces, underscores, dots and hyphens do not count."""
    return re.sub(r"[\s_.\-]+", "", clean_text(name)).casefold()


def clean_text(text: str) -> str:
    """Text without what cannot be seen: outer spaces, zero-width spaces, and the difference between two forms of é."""
    return unicodedata.normalize("NFC", text).replace("\N{ZERO WIDTH SPACE}", "").strip()


def to_label(value: object) -> str:
    """The canonical label of a value: `1`, `1.0`, `"1.0"` and `True` are all `"1"`; a word is itself."""
    text = clean_text(str(value))
    signed = re.sub(MINUS, "-", text)
    if re.fullmatch(r"[+-]?[0-9]{1,100}", signed):
        return str(int(signed))  # exact, where a float would merge long codes
    if not re.fullmatch(NUMBER, signed) or math.isinf(number := float(signed)):
        return TRUTH.get(text.casefold(), text)
    return spell_number(number)


def spell_number(number: float) -> str:
    return str(int(number)) if number.is_integer() else repr(number)
