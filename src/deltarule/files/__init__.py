"""Files: bytes to tables, and the one way to write."""
