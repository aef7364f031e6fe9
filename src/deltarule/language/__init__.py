"""The model language: what a user writes, what it means, and an interpreter that runs it on plain numbers."""
