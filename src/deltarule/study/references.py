"""The papers that a text cites, in full and as BibTeX. They are kept in references.toml."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from importlib import resources

Reference = Mapping[str, str]
_KINDS = {"journal": "article", "booktitle": "incollection", "publisher": "book"}  # by the first field that it has


def find_references(text: str) -> dict[str, Reference]:
    """By their keys, in alphabetical order."""
    return {key: own for key, own in sorted(_load_references().items()) if re.search(_make_pattern(own), text)}


def format_reference(reference: Reference) -> str:
    """In the APA's style."""
    parts = [f"{_join_people(reference['author'])} ({reference['year']})", reference["title"]]
    if "journal" in reference:
        parts.append(", ".join(reference[name] for name in ("journal", "volume", "pages") if name in reference))
    if "booktitle" in reference:
        editors = f"{_join_people(reference['editor'])} (Eds.), " if "editor" in reference else ""
        pages = f" (pp. {reference['pages']})" if "pages" in reference else ""
        parts.append(f"In {editors}{reference['booktitle']}{pages}")
    if "publisher" in reference:
        parts.append(reference["publisher"])
    text = " ".join(part if part.endswith("?") else f"{part}." for part in parts)
    return f"{text} doi:{reference['doi']}" if "doi" in reference else text


def format_bibtex(references: Mapping[str, Reference]) -> str:
    entries = []
    for key, reference in references.items():
        fields = {name: value.replace("&", r"\&") for name, value in reference.items()}
        fields |= {name: fields[name].replace("; ", " and ") for name in ("author", "editor") if name in fields}
        fields["title"] = f"{{{fields['title']}}}"  # or a style would put names such as Pavlov's in lower case
        if "pages" in fields:
            fields["pages"] = fields["pages"].replace("-", "--")
        kind = next((kind for name, kind in _KINDS.items() if name in reference), "misc")
        entries.append(f"@{kind}{{{key},\n" + "".join(f"  {name} = {{{x}}},\n" for name, x in fields.items()) + "}\n")
    return "\n".join(entries)


@cache
def _load_references() -> dict[str, Reference]:
    return tomllib.loads(resources.files(__package__).joinpath("references.toml").read_text(encoding="utf-8"))


def _make_pattern(reference: Reference) -> str:
    """One author, two, or more with or without "et al."; and the year, perhaps after others of theirs."""
    names = [person.partition(",")[0] for person in reference["author"].split("; ")]
    forms = [" & ".join(filter(None, [", ".join(names[:-1]), names[-1]]))]
    if len(names) > 2:
        forms.append(f"{names[0]} et al.")
    return rf"(?<![\w-])(?<!& )({'|'.join(map(re.escape, forms))})(, \d{{4}})*, {reference['year']}"


def _join_people(people: str) -> str:
    *others, last = people.split("; ")
    return f"{', '.join(others)}, & {last}" if others else last
