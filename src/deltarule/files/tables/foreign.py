"""Formats that are not read, each with the way to export from it."""

import re

from deltarule.core.errors import InputError

_UNPACK = "Unpack it, and give the folder."
_AS_CSV = "Export the trials from it as CSV."
_FROM_E_PRIME = (
    "Join the .edat files with E-Merge, open the result in E-DataAid, choose File > Export, and save it as "
    "tab-delimited text."
)
_PICKLE = "A pickle can run code, so it is never opened."

# How a file begins once its zero bytes are left out, which lets one pattern serve UTF-8 and UTF-16.
_BY_CONTENT = {
    rb"\W{0,3}\*\*\* Header Start": ("an E-Prime log", _FROM_E_PRIME),
    rb"Scenario -.*\s+Logfile written": (
        "a Presentation log, with a row for each event",
        "Have the scenario write an output_file with a row for each trial.",
    ),
    rb"\s*(File: .*\s+)?Start Date: .*\s+End Date: ": ("a Med-PC file", "Transfer it to Excel with MPC2XL."),
    rb"[0-9.]+ \t(EXP|DATA|WARNING|INFO) \t": ("a PsychoPy log", "Give the .csv file that PsychoPy saved beside it."),
    rb"# Created by Octave": ("in Octave's text format", "Save it with save -v7."),
    rb"\x80[\x04\x05]\x95|\x80[\x02\x03][c\]}(]": ("a Python pickle", f"{_PICKLE} {_AS_CSV}"),
    rb"\x93NUMPY": ("a NumPy array", "Save it with numpy.savetxt."),
    rb"\x89HDF": ("an HDF5 file", _AS_CSV),
    rb"ARROW1": ("a Feather file", "Save it as Parquet or CSV."),
    rb"SQLite format 3": ("an SQLite database", _AS_CSV),
    rb"%PDF": ("a PDF document", "Give the file that its table was made from."),
    rb"(?i)\W{0,3}<(!doctype html|html|\?xml)": (
        "a web page or XML",
        "If it was downloaded, download the raw file in place of the page. If Excel opens it, save it there as .xlsx.",
    ),
    rb"7z\xbc\xaf|Rar!\x1a": ("a 7-Zip or RAR archive", _UNPACK),
}
_BY_ENDING = {
    r"\.(edat|emrg)[23]?": ("an E-Prime data file", _FROM_E_PRIME),
    r"\.psydat": ("PsychoPy's pickle", f"{_PICKLE} Give the .csv file that PsychoPy saved beside it."),
    r"\.(sas7bdat|xpt)": ("a SAS data set", "Export it as CSV with PROC EXPORT."),
    r"\.(omv|jasp)": ("a jamovi or JASP project", _AS_CSV),
    r"\.numbers": ("a Numbers spreadsheet", "Choose File > Export To > CSV."),
    r"\.(docx?|odt|rtf)": ("a text document", "Copy its table into a spreadsheet."),
    r"\.npz": ("an archive of NumPy arrays", "Save the trials with numpy.savetxt."),
    r"\.(tar|tgz|tar\.(gz|bz2|xz))": ("a tar archive", _UNPACK),
}


def refuse_foreign_format(start: bytes, name: str) -> None:
    """Stop if a file's first bytes or its name show that it is in one of these formats."""
    start = start.replace(b"\0", b"")
    known = [about for ending, about in _BY_ENDING.items() if re.search(f"{ending}$", name.lower())]
    known += [about for pattern, about in _BY_CONTENT.items() if re.match(pattern, start)]
    if known:
        kind, fix = known[0]
        raise InputError(f"{name} is {kind}, which is not read. {fix}")
