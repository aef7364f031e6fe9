"""The catalogue's models, a file for each family."""
