"""The moments of rows from any source, and their sums, from which nothing is ever subtracted."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from operator import add
from typing import TypeVar, get_args

from discrim.core.arrays import is_dask, is_lazy
from discrim.core.inputs import check_choice
from discrim.core.rows import Rows
from discrim.core.streams import map_pieces, read_piece, require_columns
from discrim.core.types import Data, Kind, Labels, Weights
from discrim.moments.moments import Moments

Part = TypeVar("Part")


def summarize(
    X: Data, y: Labels, sample_weight: Weights = None, scatter: Kind = "pooled"
) -> Moments:
    """Reduce rows to their class moments, in one pass.

    Moments add up exactly, so shards can be summarised apart and fitted together.

    Parameters
    ----------
    X, y, sample_weight
        As in `LDA.fit`: rows in memory, a Dask collection or a stream.
    scatter : {"pooled", "class", "diagonal"}, default="pooled"
        "pooled" serves LDA, "diagonal" serves naive Bayes, and "class" serves every model.

    Examples
    --------
    >>> from discrim import LDA, summarize
    >>> total = summarize([[0.0], [1.0]], ["a", "a"]) + summarize([[4.0], [6.0]], ["b", "b"])
    >>> LDA().fit_moments(total).predict([[5.0]]).tolist()
    ['b']
    """
    check_choice("scatter", scatter, get_args(Kind))
    if not is_lazy(X):
        return Moments.of(Rows.read(X, y, sample_weight).without_weightless_classes(), scatter)
    require_columns(X, y, sample_weight)
    parts = map_pieces(partial(_of_piece, kind=scatter), X, y=y, sample_weight=sample_weight)
    if is_dask(X):
        from discrim.core.partitions import tree_sum

        total = tree_sum(list(parts), plus)
    else:
        total = reduce(plus, parts, None)
    if total is None:
        raise ValueError("X has no rows, or sample_weight is zero for all of them.")
    return total


def plus(a: Moments | None, b: Moments | None) -> Moments | None:
    """Add moments, where None stands for no rows."""
    return a + b if a and b else a or b


def of_rows(rows: Rows | None, kind: Kind) -> Moments | None:
    """Summarise a piece that may have no rows, or no weight."""
    if rows is None or (rows.weights is not None and not rows.counts.any()):
        return None
    return Moments.of(rows.without_weightless_classes(), kind)


def _of_piece(X: Data, y: object, sample_weight: object, kind: Kind) -> Moments | None:
    return of_rows(read_piece(X, y, sample_weight), kind)


def add_up(parts: Iterable[Moments]) -> Moments:
    """Return the moments of all the parts."""
    return reduce(add, parts)


def all_but_each(
    parts: Sequence[Part],
    summarize: Callable[[Sequence[Part]], Moments],
    outside: Moments | None = None,
) -> Iterator[Moments]:
    """Yield, for each part in turn, the moments of the other parts plus those `outside`.

    Halving summarises each of F parts log F times, and holds only log F sums at once.
    """
    if len(parts) == 1:
        assert outside is not None
        yield outside
        return
    left, right = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    for held, others in ((left, right), (right, left)):
        more = summarize(others)
        yield from all_but_each(held, summarize, more if outside is None else outside + more)
