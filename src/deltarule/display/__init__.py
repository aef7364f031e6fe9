"""What every result shares: its text, tables, figures and page. Nothing here knows of a model."""
