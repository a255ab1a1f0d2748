"""One reader per family of table formats, and the choice among them."""

import os
from collections.abc import Collection
from functools import cache
from multiprocessing import get_start_method, parent_process
from pathlib import Path
from threading import Thread

import polars as pl

from discrim.core.files import expand_home
from discrim.core.types import Data
from discrim.tables.formats.delimited import Delimited
from discrim.tables.formats.frames import Frame, Parquet
from discrim.tables.formats.statistical import READERS, Statistical
from discrim.tables.formats.workbook import Workbook
from discrim.tables.names import TableError
from discrim.tables.source import ReadOptions, Source


def open_table(
    table: Data, expected: Collection[str] = (), options: ReadOptions | None = None
) -> Source:
    """Open a path or a data frame. The `expected` names help to find the header and the sheet."""
    require_working_polars()
    options = options or ReadOptions()
    if not isinstance(table, str | os.PathLike):
        return Frame(table, options)
    path = expand_home(table)
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    if not path.is_file():
        raise TableError(f"{path} is not a regular file.")
    if not path.stat().st_size:
        raise TableError(f"{path} is empty.")
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq"):
        return Parquet(path, options)
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return Workbook(path, expected, options)
    if suffix in READERS:
        return Statistical(path, options)
    return Delimited(path, expected, options)


def require_working_polars() -> None:
    """Refuse to go on in a forked process whose parent had started Polars' threads."""
    trial = _try_polars(os.getpid())
    if trial and trial.is_alive():
        raise RuntimeError(
            "Tables cannot be read in a process that was forked after Polars had been used. Start "
            'workers with "spawn" or "forkserver", as in multiprocessing.get_context("spawn").'
        )


@cache
def _try_polars(process: int) -> Thread | None:
    """Give Polars a tiny job, once in each forked process. It has no other way to tell."""
    forked = parent_process() is not None and get_start_method() == "fork"
    stat = Path("/proc/self/stat")
    if stat.exists():  # Linux flags a fork by any library, in the ninth field.
        forked |= bool(int(stat.read_bytes().rpartition(b")")[2].split()[6]) & 0x40)
    if not forked:
        return None
    trial = Thread(target=lambda: pl.read_csv(b"a\n1\n").select(pl.col("a") + 1), daemon=True)
    trial.start()
    trial.join(timeout=5)
    return trial
