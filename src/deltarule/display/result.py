"""What every command and every analysis returns."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from deltarule.core.errors import InputError
from deltarule.files.csv import write_csv
from deltarule.files.inputs import list_inputs
from deltarule.files.saving import Writer, as_path, check_folder, save_folder, save_signed

if TYPE_CHECKING:
    import pandas as pd

    from deltarule.display.page import Page

REPORT = "report.html"


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Something to print, to save in a folder, and to show as a page.

    Attributes:
        inputs: The files that it was made from, which saving it never replaces.

    Example:
        >>> result = dr.condition("10A+ | 10AB+")
        >>> sorted(path.name for path in result.save("blocking", report=False))[0]
        'final.csv'
    """

    saves_report: ClassVar[bool] = True
    inputs: frozenset[Path] = field(default_factory=list_inputs, kw_only=True)

    def summary(self) -> str:
        """What the command line prints."""
        raise NotImplementedError

    def tables(self) -> dict[str, pd.DataFrame | None]:
        """The tables that `save` writes, by name. None is one that other results of this kind may have."""
        return {}

    def save(self, folder: str | os.PathLike[str], force: bool = False, report: bool | None = None) -> list[Path]:
        """Write the tables as CSV files, and whatever else belongs with them.

        Args:
            folder: It is made if need be. Files in it that deltarule did not write are never replaced.
            force: Replace earlier results.
            report: Write `report.html` too. By default that is done, except for a single fit or a recovery study.

        Returns:
            The files written.
        """
        with_report = self.saves_report if report is None else report
        files = self._list_files() | {REPORT: self._write_page if with_report else None}
        return save_folder(as_path(folder), files, force, self.inputs)

    def report(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write one self-contained HTML page.

        Args:
            path: The file to write. An earlier report of that name is replaced.
            force: Replace any other file of that name too.
        """
        save_signed(as_path(path), self._write_page, force, self.inputs)

    def __repr__(self) -> str:
        return self.summary()

    def _list_files(self) -> dict[str, Writer | None]:
        """What `save` writes beside the page, by path within the folder. Subclasses add figures and archives."""
        tables = self.tables().items()
        return {f"{name}.csv": None if table is None else partial(write_csv, table) for name, table in tables}

    def _build_page(self) -> Page:
        raise InputError(f"A {type(self).__name__} has no report of its own.")

    def _write_page(self, path: Path) -> None:
        self._build_page().write(path)


def check_results_folder(
    folder: str | os.PathLike[str], files: Sequence[str], optional: Sequence[str], force: bool, report: bool
) -> None:
    """Refuse now what `Result.save` would, for results that will have these files and may have the optional ones."""
    if report:
        check_folder(as_path(folder), [*files, REPORT], force, lacking=optional)
    else:
        check_folder(as_path(folder), files, force, lacking=[*optional, REPORT])


def check_result(given: object, kind: str, maker: str) -> None:
    """Refuse anything but a result of the class named. It goes by name so that a figure need not import the class."""
    if not isinstance(given, Result) or type(given).__name__ != kind:
        shown = repr(given) if isinstance(given, str | os.PathLike) else f"a {type(given).__name__}"
        raise InputError(f"Expected a {kind}, as {maker} returns it, and got {shown:.60}.")
