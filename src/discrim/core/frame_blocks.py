"""A long data frame as a matrix that is written out a block of rows at a time, in the cache."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np

from discrim.core.frames import frame_to_matrix
from discrim.core.types import DType, Names

# With fewer rows or more columns, the calls for each column cost more than one copy of everything.
_FEWEST_ROWS, _MOST_COLUMNS = 30_000, 256


@dataclass(frozen=True, eq=False)
class FrameBlocks:
    """As much of an array as the functions of `core.blocks` need."""

    read: Callable[[slice], np.ndarray]
    shape: tuple[int, int]
    dtype: DType
    ndim = 2

    def __getitem__(self, key: tuple[object, slice, slice]) -> np.ndarray:
        return self.read(key[1]).astype(self.dtype, copy=False)

    def astype(self, dtype: DType, copy: bool) -> np.ndarray:
        """Write out all the rows."""
        return self[..., :, :].astype(dtype, copy=False)


def in_blocks(frame: Any) -> tuple[FrameBlocks, Names] | None:
    """Return a frame of plain numbers and its names; None if it is better read whole."""
    is_pandas = nw.dependencies.is_pandas_dataframe(frame)
    if not (is_pandas or nw.dependencies.is_polars_dataframe(frame)):
        return None
    if len(frame) < _FEWEST_ROWS or not 1 < frame.shape[1] <= _MOST_COLUMNS:
        return None
    read = _pandas_reader(frame) if is_pandas else _polars_reader(frame)
    if read is None:
        return None
    head, names = frame_to_matrix(frame.head(1))
    return FrameBlocks(read, frame.shape, head.dtype), names


def _pandas_reader(frame: Any) -> Callable[[slice], np.ndarray] | None:
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in frame.dtypes):
        return None
    head = frame.iloc[:1]
    if np.may_share_memory(head.to_numpy(), head.to_numpy()):  # it already holds one array
        return None
    columns = [column.to_numpy() for _, column in frame.items()]
    return lambda rows: np.concatenate([c[rows] for c in columns]).reshape(len(columns), -1).T


def _polars_reader(frame: Any) -> Callable[[slice], np.ndarray] | None:
    if all(dtype.is_float() for dtype in frame.dtypes):
        return lambda rows: frame[rows].to_numpy()
    if all(dtype.is_numeric() for dtype in frame.dtypes):
        return lambda rows: frame[rows].cast(float).to_numpy()
    return None
