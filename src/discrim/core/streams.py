"""Rows that come in pieces: from a Polars LazyFrame, an Arrow reader, or Dask's partitions."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from discrim.core.errors import listed
from discrim.core.rows import Rows

_BATCH_CELLS = 2**22
# Polars has no argument for this, and by default holds about ten Parquet row groups.
_READ_AHEAD = "POLARS_ROW_GROUP_PREFETCH_SIZE"
# A guess at the length of a list, which the schema does not tell.
_LIST_CELLS = 1024


def batches(stream: Any) -> Iterator[Any]:
    """Yield the rows of a stream as Polars data frames."""
    import polars as pl

    if isinstance(stream, pl.LazyFrame):
        dtypes = stream.collect_schema().dtypes()
        width = sum(getattr(t, "size", _LIST_CELLS) if t.is_nested() else 1 for t in dtypes)
        size = max(_BATCH_CELLS // width, 1000)
        unset = _READ_AHEAD not in os.environ
        os.environ.setdefault(_READ_AHEAD, "1")
        try:
            yield from stream.collect_batches(chunk_size=size)
        finally:
            if unset:
                os.environ.pop(_READ_AHEAD, None)
    else:
        yield from map(pl.from_arrow, stream)


def require_columns(columns: list[str], y: Any, sample_weight: Any) -> None:
    """Check that `y` and `sample_weight` name columns of a table."""
    for name, given in (("y", y), ("sample_weight", sample_weight)):
        if not (isinstance(given, str) and given in columns) and (name == "y" or given is not None):
            got = repr(given) if isinstance(given, str | None) else type(given).__name__
            raise ValueError(f"{name} must name one of the columns {listed(columns)}; got {got}.")


def read_piece(X: Any, y: Any, sample_weight: Any) -> Rows | None:
    """Validate one piece, in which `y` and `sample_weight` may name columns; None if empty."""
    if X.shape[0] == 0 and (isinstance(y, str) or len(y) == 0):
        return None
    if named := [name for name in (y, sample_weight) if isinstance(name, str)]:
        y, sample_weight = (
            X[each] if isinstance(each, str) else each for each in (y, sample_weight)
        )
        X = X[[column for column in X.columns if column not in named]]
    return Rows.read(X, y, sample_weight)


@contextmanager
def naming(piece: str) -> Iterator[None]:
    """Say in which piece an error lies, as its row numbers count from the start of the piece."""
    try:
        yield
    except ValueError as error:
        raise type(error)(f"In {piece}: {error}") from None


def features(piece: Any, names: np.ndarray | None) -> Any:
    """Return the columns of the fit from a table that may also hold labels and weights."""
    if names is None:
        return piece
    columns = set(getattr(piece, "columns", ()))
    # The feature e[0] comes from the column of vectors e.
    wanted = dict.fromkeys(name if name in columns else name.rpartition("[")[0] for name in names)
    return piece[list(wanted)] if wanted.keys() < columns else piece
