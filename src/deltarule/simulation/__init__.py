"""A model plays a task."""
