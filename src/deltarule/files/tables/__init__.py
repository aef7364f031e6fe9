"""Any table, from a file or from memory, as a header, columns and the line that each row came from."""

from deltarule.files.tables.column import Cells
from deltarule.files.tables.files import read_table
from deltarule.files.tables.frames import from_frame, is_frame
from deltarule.files.tables.table import Table

__all__ = ["Cells", "Table", "from_frame", "is_frame", "read_table"]
