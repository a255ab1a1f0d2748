"""Polars' threads do not survive a fork, and a worker would wait for them for ever."""

import os
from functools import cache
from multiprocessing import get_start_method, parent_process
from pathlib import Path
from threading import Thread

import polars as pl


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
