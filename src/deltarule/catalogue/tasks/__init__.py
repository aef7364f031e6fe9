"""The catalogue's tasks."""
