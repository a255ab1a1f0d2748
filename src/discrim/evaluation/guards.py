"""Warnings and errors that arise inside folds, told in terms of the whole call."""

from collections.abc import Iterator
from contextlib import contextmanager

# Figures, and lists of classes or columns: what differs between the folds.


@contextmanager
def naming_fold(f: int) -> Iterator[None]:
    """Say in which fold a fit failed."""
    try:
        yield
    except ValueError as error:
        error.args = (f"With fold {f} held out: {error}",)
        raise
