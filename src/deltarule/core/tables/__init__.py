"""Any table, from a file or from memory, as a header, columns and the line that each row came from."""

from deltarule.core.tables.column import Column
from deltarule.core.tables.files import read_table
from deltarule.core.tables.frames import from_frame, is_frame
from deltarule.core.tables.table import Table

__all__ = ["Column", "Table", "from_frame", "is_frame", "read_table"]
