"""Results as frozen tables, and their files."""
