"""Row blocks: small enough for the cache on the host, and large on a device."""

from collections.abc import Callable, Iterator, Sequence
from math import ceil, isfinite, prod

import numpy as np

from discrim.core.arrays import is_sparse, namespace, on_host, total
from discrim.core.memory import require_memory
from discrim.core.threads import Result, Task, map_shares, parallel_map
from discrim.core.types import Array, Finish

# 2 MB: smaller blocks would fit a faster cache, but leave the threads waiting for the GIL.
HOST_CELLS = 2**18
DEVICE_CELLS = 2**26
# Up to this many classes, work with the class axis first, so that loops run along the rows.
FEW_CLASSES = 32


def block_size(X: Array, width: int, least: int = 1) -> int:
    """Return the rows per block, when the work holds `width` numbers for each row."""
    cells = HOST_CELLS if on_host(X) else DEVICE_CELLS
    return max(least, cells // (max(width, 1) * prod(X.shape[:-2])), 1)


def spans(n: int, size: int, multiple: int = 1) -> list[slice]:
    """Cut `range(n)` into near-equal slices of at most `size`, a `multiple` of them if possible."""
    count = min(n, multiple * ceil(n / (size * multiple)))
    return [slice(n * i // count, n * (i + 1) // count) for i in range(count)]


def block(X: Array, rows: slice) -> Array:
    """Return some consecutive rows of X."""
    return X[rows] if is_sparse(X) else X[..., rows, :]


def map_beside(X: Array, function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """Return `function` of each task: on threads, unless X is on a device, which has its own."""
    return parallel_map(function, tasks) if on_host(X) else [function(task) for task in tasks]


def over_blocks(work: Callable[[Iterator[slice]], Result], X: Array, size: int) -> list[Result]:
    """Run `work` on each thread's share of the row blocks of X."""
    n = X.shape[-2]
    blocks = spans(n, size, multiple=2 if n > size else 1)  # an odd block would leave a thread idle
    with np.errstate(all="ignore"):  # NaN and overflow show in the results
        return map_shares(work, blocks) if on_host(X) else [work(iter(blocks))]


def map_blocks(
    X: Array,
    size: int,
    score: Callable[[Array], Array],
    finish: Finish,
    rescue: Callable[[Array], Array],
) -> Array:
    """Return `finish(score(X))`, a block of rows at a time.

    There is no separate pass for validation: a block whose scores are not finite is scored again
    by `rescue`, which raises if the input is at fault.
    """
    n = X.shape[-2]
    with np.errstate(all="ignore"):
        head = X if n <= size else block(X, slice(0, 1))
        scores = score(head)
        first = finish(scores if isfinite(total(scores)) else rescue(head))
    if n <= size:
        return first
    batch = (slice(None),) * (X.ndim - 2)
    shape = (*first.shape[: len(batch)], n, *first.shape[len(batch) + 1 :])
    if on_host(X):
        what = f"A result of shape {shape}"
        require_memory(prod(shape) * first.itemsize, what, "Pass fewer rows at a time.")
    out = namespace(X).empty(shape, dtype=first.dtype, device=first.device)

    def work(blocks: Iterator[slice]) -> None:
        sums = []
        for rows in blocks:
            scores = score(block(X, rows))
            sums.append((rows, total(scores)))
            out[(*batch, rows, ...)] = finish(scores)
        for rows, value in sums:  # checked last, since each check forces a GPU synchronisation
            if not isfinite(value):
                out[(*batch, rows, ...)] = finish(rescue(block(X, rows)))

    over_blocks(work, X, size)
    return out
