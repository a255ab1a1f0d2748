"""Dask collections as lists of delayed row blocks, and sums over them."""

from collections.abc import Callable, Sequence
from functools import reduce
from math import isnan, nan
from typing import Any

import dask
import dask.array as da
import numpy as np

from discrim.core.arrays import is_dask
from discrim.core.streams import require_columns
from discrim.core.threads import own_threads

# Results added in one task. More would keep more of them in a worker's memory at once.
_FAN_IN = 4


def row_blocks(X: Any, shared: bool = True) -> list[Any]:
    """Return the partitions. With `shared`, other views of the same data share their tasks."""
    if isinstance(X, da.Array):
        if X.ndim > 2:
            raise ValueError(f"A Dask array must be rows x columns; got the shape {X.shape}.")
        X = X.rechunk({1: -1}) if X.ndim == 2 and X.numblocks[1] > 1 else X
        return list(X.to_delayed(optimize_graph=not shared).ravel())
    return list(X.to_delayed(optimize_graph=not shared))


def block_sizes(X: Any) -> tuple[float, ...]:
    """Return the rows in each partition; NaN where that is unknown."""
    return X.chunks[0] if isinstance(X, da.Array) else (nan,) * X.npartitions


def aligned(X: Any, y: Any, sample_weight: Any) -> list[tuple[Any, Any, Any]]:
    """Return (X, y, weights) for each partition. `y` and the weights may name columns."""
    if isinstance(y, str) or y is None:
        weights = sample_weight if isinstance(sample_weight, str) else None
        require_columns(list(getattr(X, "columns", ())), y, weights)
    others = _beside(X, y, "y"), _beside(X, sample_weight, "sample_weight")
    return list(
        zip(row_blocks(X, shared=is_dask(y) or is_dask(sample_weight)), *others, strict=True)
    )


def _beside(X: Any, values: Any, name: str) -> list[Any]:
    sizes = block_sizes(X)
    if values is None or np.isscalar(values):
        return [values] * len(sizes)
    values = values if is_dask(values) else da.from_array(np.asarray(values), -1, name=False)
    if isinstance(values, da.Array) and not isnan(values.shape[0]):
        if isnan(sum(sizes)) and (values.numblocks[0] != len(sizes)):
            sizes = compute([dask.delayed(_length)(block) for block in row_blocks(X)])
        if not isnan(sum(sizes)):
            if values.shape[0] != sum(sizes):
                raise ValueError(f"X has {sum(sizes)} rows, but {name} has {values.shape[0]}.")
            values = values.rechunk({0: tuple(sizes)})
    if len(blocks := row_blocks(values)) != len(sizes):
        raise ValueError(
            f"X has {len(sizes)} partitions and {name} has {len(blocks)}, of unknown size. Take "
            "both from one collection, or call compute_chunk_sizes on them."
        )
    return blocks


def _length(block: Any) -> int:
    return block.shape[0]


def compute(tasks: Any) -> Any:
    """Run tasks on the current client, or else on Dask's own threads and none of ours."""
    with own_threads():
        return dask.compute(tasks)[0]


def tree_sum(tasks: Sequence[Any], add: Callable[[Any, Any], Any]) -> Any:
    """Add up delayed results where they are, in order, and fetch the total alone."""
    while len(tasks) > 1:
        groups = (tasks[i : i + _FAN_IN] for i in range(0, len(tasks), _FAN_IN))
        tasks = [dask.delayed(reduce)(add, list(group)) for group in groups]
    return compute(tasks[0])


def joined(tasks: Sequence[Any], sizes: Sequence[float], example: np.ndarray) -> Any:
    """Return a Dask array of delayed row blocks that are like `example`."""
    blocks = [
        da.from_delayed(task, (size, *example.shape[1:]), example.dtype, meta=example[:0])
        for task, size in zip(tasks, sizes, strict=True)
    ]
    return da.concatenate(blocks)


def constant(value: Any) -> Any:
    """Wrap an object that many tasks need, so that the graph holds it once."""
    return dask.delayed(value, traverse=False)
