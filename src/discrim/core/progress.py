"""A progress bar for long work, on a terminal or in a notebook."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from discrim.core.types import Advance

_PATIENCE = 1.0  # seconds of work before a bar is worth showing

# Work inside other work shows no bar of its own.
_screen = threading.Lock()


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Advance]:
    """Yield a function to call with each amount of work done."""
    watched = (sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules
    if not (watched and _screen.acquire(blocking=False)):
        yield lambda amount: None
        return
    start = time.monotonic()
    lock = threading.Lock()
    done = 0.0
    bar = None

    def advance(amount: float) -> None:
        nonlocal done, bar
        with lock:
            done += amount
            if bar is None and time.monotonic() - start > _PATIENCE:
                from rich.console import Console
                from rich.markup import escape
                from rich.progress import Progress

                bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
                bar.add_task(escape(description), total=total)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        stack.callback(_screen.release)
        yield advance


@contextmanager
def attempting(advance: Advance) -> Iterator[Advance]:
    """Yield an `advance` whose amounts an error takes back, for work that is then done anew."""
    amounts: list[float] = []

    def noted(amount: float) -> None:
        amounts.append(amount)
        advance(amount)

    try:
        yield noted
    except Exception:
        advance(-sum(amounts))
        raise
