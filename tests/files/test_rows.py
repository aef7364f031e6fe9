"""Raw rows keep their cells, their lengths and their lines."""

import pandas as pd
import pytest

from deltarule.core.errors import InputError
from deltarule.files.tables import read_rows


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        (',,Max\n\n"a,\nb",c d,1\ne,f', [(1, ["", "", "Max"]), (3, ["a,\nb", "c d", "1"]), (5, ["e", "f"])]),
        ('\t\tMax\n"ta\tta"\n', [(1, ["", "", "Max"]), (2, ['"ta', 'ta"'])]),
        ('"a"\t"b"\n"c"\t1\n', [(1, ["a", "b"]), (2, ["c", "1"])]),
    ],
)
def test_text(tmp_path, content, rows):
    (tmp_path / "rows").write_text(content)
    assert list(read_rows(tmp_path / "rows").rows) == rows


def test_a_sheet_is_chosen_by_name(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        for title in ("first", "second"):
            pd.DataFrame({title: [1.0]}).to_excel(book, sheet_name=title, index=False, startrow=1)
    assert list(read_rows(path, "second").rows) == [(2, ["second"]), (3, ["1"])]
    with pytest.raises(InputError, match="could each be"):
        read_rows(path)
    with pytest.raises(InputError, match='Did you mean "second"'):
        read_rows(path, "secnd")
