"""Warnings and errors that arise inside folds, told in terms of the whole call."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from discrim.core.errors import warn

# Figures, and lists of classes or columns: what differs between the folds.
_PARTICULARS = re.compile(r"(class|column)\w* ('[^']*'|[-\d.]+|, | and \d+ more)+|\d[\d.e+-]*")


@contextmanager
def warning_once() -> Iterator[None]:
    """Hold back warnings, and then give the first of each kind."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    first: dict[str, warnings.WarningMessage] = {}
    for each in caught:
        first.setdefault(_PARTICULARS.sub("", str(each.message)), each)
    for each in first.values():
        warn(str(each.message), each.category)


@contextmanager
def naming_fold(f: int) -> Iterator[None]:
    """Say in which fold a fit failed."""
    try:
        yield
    except ValueError as error:
        error.args = (f"With fold {f} held out: {error}",)
        raise
