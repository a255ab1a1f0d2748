"""Dask collections as lists of delayed row blocks, and sums over them."""

from collections.abc import Callable, Sequence
from functools import reduce
from math import isnan, nan
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed

from discrim.core.arrays import is_dask
from discrim.core.threads import own_threads
from discrim.core.types import Data

# Results added in one task. More would keep more of them in a worker's memory at once.
_FAN_IN = 4


def _row_blocks(X: Data, shared: bool = True) -> list[Delayed]:
    """Return the partitions. With `shared`, other views of the same data share their tasks."""
    if not isinstance(X, da.Array):
        return list(X.to_delayed(optimize_graph=not shared))
    if X.ndim > 2:
        raise ValueError(f"A Dask array must be rows x columns; got the shape {X.shape}.")
    if X.ndim == 2 and X.numblocks[1] > 1:
        X = X.rechunk({1: -1})
    return list(X.to_delayed(optimize_graph=not shared).ravel())


def block_sizes(X: Data) -> tuple[float, ...]:
    """Return the rows in each partition; NaN where that is unknown."""
    return X.chunks[0] if isinstance(X, da.Array) else (nan,) * X.npartitions


def aligned_blocks(X: Data, beside: dict[str, object]) -> list[tuple[Delayed, dict[str, object]]]:
    """Return each partition of X, with its part of each value in `beside`."""
    parts = {name: _cut_like(X, values, name) for name, values in beside.items()}
    blocks = _row_blocks(X, shared=any(map(is_dask, beside.values())))
    return [(block, {name: parts[name][i] for name in parts}) for i, block in enumerate(blocks)]


def _cut_like(X: Data, values: Data, name: str) -> list[object]:
    sizes = block_sizes(X)
    if values is None or np.isscalar(values):
        return [values] * len(sizes)
    values = values if is_dask(values) else da.from_array(np.asarray(values), -1, name=False)
    if isinstance(values, da.Array) and not isnan(values.shape[0]):
        if isnan(sum(sizes)) and (values.numblocks[0] != len(sizes)):
            sizes = compute([block.shape[0] for block in _row_blocks(X)])
        if not isnan(sum(sizes)):
            if values.shape[0] != sum(sizes):
                raise ValueError(f"X has {sum(sizes)} rows, but {name} has {values.shape[0]}.")
            values = values.rechunk({0: tuple(sizes)})
    blocks = _row_blocks(values)
    if len(blocks) != len(sizes):
        raise ValueError(
            f"X has {len(sizes)} partitions and {name} has {len(blocks)}, of unknown size. Take "
            "both from one collection, or call compute_chunk_sizes on them."
        )
    return [*blocks]


def compute(tasks: Any) -> Any:
    """Run tasks on the current client, or else on Dask's own threads and none of ours."""
    with own_threads():
        return dask.compute(tasks)[0]


def tree_sum(tasks: Sequence[Delayed], add: Callable[[Any, Any], Any]) -> Any:
    """Add up delayed results where they are, in order, and fetch the total alone."""
    while len(tasks) > 1:
        groups = (tasks[i : i + _FAN_IN] for i in range(0, len(tasks), _FAN_IN))
        tasks = [delayed(reduce)(add, list(group)) for group in groups]
    return compute(tasks[0])


def joined(tasks: Sequence[Delayed], sizes: Sequence[float], example: np.ndarray) -> da.Array:
    """Return a Dask array of delayed row blocks that are like `example`."""
    blocks = [
        da.from_delayed(task, (size, *example.shape[1:]), example.dtype, meta=example[:0])
        for task, size in zip(tasks, sizes, strict=True)
    ]
    return da.concatenate(blocks)


def constant(value: object) -> Delayed:
    """Wrap an object that many tasks need, so that the graph holds it once."""
    return delayed(value, traverse=False)
