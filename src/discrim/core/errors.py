"""Warnings and errors, and the phrases that name their cause."""

import inspect
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

_ALWAYS_FITS = 2**27
_INSIDE = ("discrim.", "functools", "contextlib")


class DiscrimWarning(UserWarning):
    """The model departs from the textbook estimator, because the data leave it no choice."""


class TooLargeError(ValueError, MemoryError):
    """The job would not fit in memory, and was refused before anything was allocated."""


def warn(message: str, category: type[Warning] = DiscrimWarning) -> None:
    """Warn, pointing at the first caller outside the package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(_INSIDE):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def listed(items: Iterable[Any], most: int = 8) -> str:
    """Quote the first few items, and count the rest."""
    items = [item.item() if isinstance(item, np.generic) else item for item in items]
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(repr, items[:most])) + rest


def name_columns(indices: Iterable[int], names: Sequence[str] | None) -> str:
    """Name columns for a message: by name where they have one, else by position."""
    items = [j if names is None else names[j] for j in indices]
    return f"column{'s' * (len(items) > 1)} {listed(items)}"


def name_classes(labels: Iterable[Any]) -> str:
    """Name classes for a message."""
    labels = list(labels)
    return f"class{'es' * (len(labels) > 1)} {listed(labels)}"


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuse a job that needs `size` bytes more than this process can have."""
    if size < _ALWAYS_FITS:
        return
    import psutil

    free = psutil.virtual_memory().available
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        cap = process.rlimit(psutil.RLIMIT_AS)[0]
        if cap != psutil.RLIM_INFINITY:
            free = min(free, cap - process.memory_info().vms)
    if size > free:
        raise TooLargeError(
            f"{what} would need about {size / 1e9:,.1f} GB of memory, "
            f"and {free / 1e9:,.1f} GB is free. {remedy}"
        )
