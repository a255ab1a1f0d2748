"""Notes: what a user should know of a result. They are warnings, unless a caller listens for them.

Python's warning filters are shared by all threads, so nothing here touches them.
"""

import inspect
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple, cast

_INSIDE = ("discrim.", "functools", "contextlib")


class DiscrimWarning(UserWarning):
    """The model departs from the textbook estimator, because the data leave it no choice."""


class Note(NamedTuple):
    """A message. Notes on one `topic` differ only in their figures, as from fold to fold."""

    topic: str
    text: str
    category: type[Warning] = DiscrimWarning


_listener: ContextVar[Callable[[Note], object] | None] = ContextVar("listener", default=None)
_listening: list[object] = []  # one entry for each listener, in any thread
_lock = threading.Lock()


def warn(topic: str, text: str, category: type[Warning] = DiscrimWarning) -> None:
    """Give a note to whoever listens, or else warn at the first caller outside the package."""
    if listener := _listener.get():
        listener(Note(topic, text, category))
        return
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(_INSIDE):
        level += 1
        frame = frame.f_back
    warnings.warn(text, category, stacklevel=level)


@contextmanager
def listening(listener: Callable[[Note], object]) -> Iterator[None]:
    """Send the notes of this thread, and of the threads that it gives work to, to `listener`.

    Other libraries' warnings become notes too, by a hook that lets those of other threads pass.
    """
    token = _listener.set(listener)
    with _lock:
        _listening.append(token)
        if not _is_hooked():
            warnings.showwarning = partial(_overhear, warnings.showwarning)
    try:
        yield
    finally:
        with _lock:
            _listening.remove(token)
            if not _listening and _is_hooked():
                warnings.showwarning = cast(partial, warnings.showwarning).args[0]
        _listener.reset(token)


def _is_hooked() -> bool:
    return getattr(warnings.showwarning, "func", None) is _overhear


def _overhear(show: Any, message: object, category: Any, *place: object, **named: object) -> None:
    listener = _listener.get()
    if listener and not inspect.isfunction(category.__init__):  # its text must serve to remake it
        listener(Note(re.sub(r"\d", "", str(message)), str(message), category))
    else:
        show(message, category, *place, **named)


@contextmanager
def collecting_notes() -> Iterator[dict[str, Note]]:
    """Hold back notes, and yield the first on each topic."""
    notes: dict[str, Note] = {}
    with listening(lambda note: notes.setdefault(note.topic, note)):
        yield notes


@contextmanager
def warning_once() -> Iterator[None]:
    """Give only the first note on each topic, when the work is done."""
    with collecting_notes() as notes:
        yield
    for note in notes.values():
        warn(*note)
