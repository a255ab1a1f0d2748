"""Messages, warnings and errors. All go to standard error, and users' text stays text."""

import functools
import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable
from glob import glob
from pathlib import Path

import typer

from discrim.core.files import Content, check_suffix, check_writable, expand_home, is_stream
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
                command(**{name: _expanded(value) for name, value in arguments.items()})
        except BrokenPipeError:
            raise  # Typer ends quietly when a reader such as `head` has had enough.
        except (ValueError, OSError, MemoryError) as error:
            cause = str(error) or "There is not enough memory for this job."
            if isinstance(error, OSError) and error.filename:
                cause = f"{error.filename}: {error.strerror}."
            say(cause, "Error", "red")
            raise typer.Exit(1) from None

    return run


def _expanded(value: object) -> object:
    """Expand ~ in every path of a command, since a shell leaves it in `--output=~/file`."""
    if isinstance(value, list):
        return [_expanded(item) for item in value]
    return expand_home(value) if isinstance(value, Path) else value


def matching(patterns: list[Path]) -> list[Path]:
    """Expand the wildcards in the names of input files, as the shells of Windows do not."""
    files: list[Path] = []
    for pattern in patterns:
        # Path.glob takes no absolute pattern.
        found = [] if pattern.exists() else sorted(glob(str(pattern)))  # noqa: PTH207
        files += map(Path, found) if found else [pattern]
    return files


def check_output(output: Path | None, content: Content, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any work, an output that is an input, is misnamed or cannot be written."""
    if output is None:
        return
    for path in inputs:
        if repeated([output, path]):
            raise ValueError(f"The output would overwrite the input {path}. Choose another name.")
        if path and path.is_dir() and output.resolve().is_relative_to(path.resolve()):
            raise ValueError(f"The output would become part of the input {path}. Put it elsewhere.")
    check_writable(output)
    check_suffix(output, content)


def repeated(paths: Iterable[Path | None]) -> Path | None:
    """Give the first path that leads to the same file as an earlier one, by any kind of link."""
    seen = set()
    for path in filter(None, paths):
        file = (path.stat().st_dev, path.stat().st_ino) if path.exists() else os.path.realpath(path)
        if file in seen and not is_stream(path):
            return path
        seen.add(file)
    return None
