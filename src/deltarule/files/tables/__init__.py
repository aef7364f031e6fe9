"""Any table, from a file or from memory, as a header, columns and the line that each row came from."""

from deltarule.files.tables.column import Cells
from deltarule.files.tables.files import read_table
from deltarule.files.tables.frames import from_frame, is_frame
from deltarule.files.tables.rows import Rows, read_rows
from deltarule.files.tables.table import Table

__all__ = ["Cells", "Rows", "Table", "from_frame", "is_frame", "read_rows", "read_table"]
