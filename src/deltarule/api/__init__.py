"""The public functions. They check what users pass, turn names and paths into models and trials, and hand over."""
