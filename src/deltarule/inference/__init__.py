"""From a model and trials to estimates."""
