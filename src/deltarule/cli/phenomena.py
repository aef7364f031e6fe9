"""`deltarule phenomena`."""


def phenomena() -> None:
    """Work out which models show which conditioning effects."""
