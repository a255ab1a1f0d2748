"""What fitted kernel models share: kernel values and scores of new rows."""

from collections.abc import Callable, Sequence

import numpy as np

from discrim.core.arrays import as_float, take
from discrim.core.blocks import map_blocks, spans
from discrim.core.types import Array, Finish
from discrim.kernel.functions import Kernel, overflow, shifted

RowFunction = Callable[[Array], np.ndarray]


def against_fitted(
    kernel: Kernel,
    kept: Array,
    centre: np.ndarray,
    against: Callable[[Kernel, Array], RowFunction] = Kernel.against,
) -> RowFunction:
    """Return the function from new rows to their kernel values with the training rows `kept`.

    For a precomputed kernel, `kept` holds positions and the new rows are kernel values.
    """
    if kernel.name == "precomputed":
        return lambda X: as_float(take(X, kept, -1))
    if not kernel.ignores_origin:
        return against(kernel, kept)
    values = against(kernel, shifted(kept, centre))
    return lambda X: values(shifted(X, centre))


def score_in_blocks(
    kernel: Kernel,
    X: Array,
    size: int,
    scores: Sequence[RowFunction],
    finish: Finish,
    check: Callable[[], None],
) -> np.ndarray:
    """Return `finish` of the scores of X, `size` rows at a time; `check` raises if X is not finite.

    The first of `scores` is used, and the last for a block on which the first overflows.
    """

    def score(rows: Array) -> np.ndarray:
        values = scores[0](rows)
        if kernel.name != "linear":  # an infinite cell can give a finite kernel value
            values += 0.0 * rows.sum()  # NaN unless every cell is finite
        return values

    def rescue(rows: Array) -> np.ndarray:
        check()
        values = scores[-1](rows)
        if not np.isfinite(values).all():
            raise overflow()
        return values

    if callable(kernel.name):  # the user's function may not be safe on threads
        check()
        return np.concatenate([finish(scores[-1](X[span])) for span in spans(X.shape[0], size)])
    return map_blocks(X, size, score, finish, rescue)
