"""The files of other programs, each loaded by a library as plain data. None of them runs what a file holds."""

import io
import json
import re
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from deltarule.core.errors import InputError

MATLAB_START = re.compile(rb"MATLAB \d\.\d MAT-file")
R_START = re.compile(rb"RD[XAB][23]\r?\n|[XB]\n\x00\x00\x00[\x02\x03]|A\r?\n[23]\r?\n\d{6}\r?\n\d{6}\r?\n")
SPSS_START = re.compile(rb"\$FL[23]")
STATA_START = re.compile(rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\x00")
JSON_START = re.compile(r'\s*(\[\s*[\[{\]]|\{\s*["}])')
_BETWEEN_DOCUMENTS = re.compile(r"[\s,]*")


def load_json(text: str, name: str) -> Any:
    """One document, or a list of those that follow each other, as in JSON Lines and the exports of JATOS."""
    decoder, documents, position = json.JSONDecoder(), [], 0
    try:
        while (gap := _BETWEEN_DOCUMENTS.match(text, position)) and gap.end() < len(text):
            document, position = decoder.raw_decode(text, gap.end())
            documents.append(document)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}: the JSON is damaged or cut short ({error}). Mend it, or save it again.") from None
    return documents[0] if len(documents) == 1 else documents


def load_matlab(content: bytes, name: str) -> dict[str, Any]:
    """The variables of a MAT-file of any version from 5 to 7.3."""
    from pymatreader import read_mat

    with _loading(name, "MATLAB") as complaints, tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "copy.mat")).write_bytes(content)  # the library takes only a path
        variables = read_mat(path)
    if any(re.search("Complex objects|Matlab string", str(complaint.message)) for complaint in complaints):
        raise InputError(
            f"{name} holds MATLAB objects, such as a table or a string array, which only MATLAB can open. "
            "Write a table with writetable, or save only numbers, char arrays, cells and structs."
        )
    return {key: value for key, value in sorted(variables.items()) if not key.startswith(("__", "#"))}


def load_r(content: bytes, name: str) -> Any:
    """The object in an .rds file, or the objects of an .RData file by name."""
    import rdata

    with _loading(name, "R"):
        return rdata.read_rds(io.BytesIO(content))  # it tells the two apart by their first bytes


def load_spss_or_stata(content: bytes, name: str) -> pd.DataFrame:
    """Values are the stored codes. A variable's value labels are in a further column, such as `group_label`."""
    if find_spec("pyreadstat") is None:
        raise InputError(
            f'{name} is an SPSS or Stata file. To read those, run: pip install "deltarule[spss-stata]". '
            "Or export it as CSV."
        )
    import pyreadstat

    with _loading(name, "SPSS or Stata"):
        load = pyreadstat.read_sav if SPSS_START.match(content) else pyreadstat.read_dta
        frame, about = load(io.BytesIO(content))
    for column, labels in about.variable_value_labels.items():
        if f"{column}_label" not in frame:
            frame[f"{column}_label"] = frame[column].astype(object).replace(labels)
    return frame


@contextmanager
def _loading(name: str, program: str) -> Iterator[list[warnings.WarningMessage]]:
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        try:
            yield complaints
        except Exception as error:  # on a damaged file these libraries raise errors of every kind
            raise InputError(
                f"{name} cannot be read as a file of {program} ({str(error)[:200] or type(error).__name__}). "
                "Save it again, or export the trials as CSV."
            ) from None
