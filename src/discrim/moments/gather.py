"""The moments of rows from any source: in memory, streamed, or spread over a Dask cluster."""

from typing import Any

from discrim.core.arrays import is_dask, is_stream
from discrim.core.progress import progress
from discrim.core.rows import Rows
from discrim.core.streams import batches, naming, read_piece, require_columns
from discrim.moments.moments import Moments


def gather(X: Any, y: Any, sample_weight: Any, kind: str) -> Moments:
    """Summarise the rows in one pass. In a lazy table, `y` and the weights may name columns."""
    if is_dask(X):
        total = _from_partitions(X, y, sample_weight, kind)
    elif is_stream(X):
        total = _from_stream(X, y, sample_weight, kind)
    else:
        return Moments.of(Rows.read(X, y, sample_weight).without_weightless_classes(), kind)
    if total is None:
        raise ValueError("X has no rows, or sample_weight is zero for all of them.")
    return total


def plus(a: Moments | None, b: Moments | None) -> Moments | None:
    """Add moments, where None stands for no rows."""
    return a + b if a and b else a or b


def of_rows(rows: Rows | None, kind: str) -> Moments | None:
    """Summarise a piece that may have no rows, or no weight."""
    if rows is None or (rows.weights is not None and not rows.counts.any()):
        return None
    return Moments.of(rows.without_weightless_classes(), kind)


def _of_piece(X: Any, y: Any, sample_weight: Any, kind: str, piece: str) -> Moments | None:
    with naming(piece):
        return of_rows(read_piece(X, y, sample_weight), kind)


def _from_stream(stream: Any, y: Any, sample_weight: Any, kind: str) -> Moments | None:
    total, seen = None, 0
    with progress("Reading", None) as advance:
        for batch in batches(stream):
            require_columns(batch.columns, y, sample_weight)
            piece = f"the batch that starts at row {seen}"
            total, seen = (
                plus(total, _of_piece(batch, y, sample_weight, kind, piece)),
                seen + len(batch),
            )
            advance(len(batch))
    return total


def _from_partitions(X: Any, y: Any, sample_weight: Any, kind: str) -> Moments | None:
    from dask import delayed

    from discrim.core.partitions import aligned, tree_sum

    pieces = enumerate(aligned(X, y, sample_weight))
    return tree_sum(
        [delayed(_of_piece)(*piece, kind, f"partition {i}") for i, piece in pieces], plus
    )
