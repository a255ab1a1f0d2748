"""Messages, warnings and errors. All go to standard error, and users' text stays text."""

import functools
import io
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path

import typer

from discrim.core.notes import listening
from discrim.core.text import printable


def say(message: str, label: str = "", color: str | None = None) -> None:
    """Write one message to standard error."""
    prefix = typer.style(f"{label}: ", fg=color, bold=True) if label else ""
    typer.echo(prefix + printable(message), err=True)


def say_warning(message: str) -> None:
    """Write one warning to standard error."""
    say(message, "Warning", "yellow")


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Make a command show each warning once, and end on bad input with a message and status 1."""

    @functools.wraps(command)
    def run(**arguments: object) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        if threading.current_thread() is threading.main_thread():  # So that drafts are removed.
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        say_once = functools.cache(say_warning)
        try:
            with listening(lambda note: say_once(note.text)):
                command(**arguments)
        except BrokenPipeError:
            raise  # Typer ends quietly when a reader such as `head` has had enough.
        except (ValueError, OSError, MemoryError) as error:
            say(_cause(error), "Error", "red")
            raise typer.Exit(1) from None

    return run


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error) or "There is not enough memory for this job."


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any long work, an output that cannot be written or that is an input."""
    if output and (output.is_dir() or not output.expanduser().parent.is_dir()):
        problem = "it is a folder" if output.is_dir() else f"there is no folder {output.parent}"
        raise ValueError(f"Cannot write {output}: {problem}.")
    refuse_overwrite(output, *inputs)


def refuse_overwrite(output: Path | None, *inputs: Path | None) -> None:
    """Refuse an output that is one of the inputs."""
    for path in inputs:
        if output and path and output.exists() and path.exists() and output.samefile(path):
            raise ValueError(f"The output would overwrite the input {path}. Choose another name.")
