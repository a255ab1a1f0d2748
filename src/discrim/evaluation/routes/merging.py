"""Cross-validation by merging: each fold is summarised once, and never subtracted."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from discrim.core.arrays import Array, on_host, take
from discrim.core.blocks import block, block_size, spans
from discrim.core.rows import Rows
from discrim.core.threads import map_shares, parallel_map
from discrim.evaluation.folds import Folds
from discrim.evaluation.guards import naming_fold
from discrim.evaluation.predictions import Predictions, as_slice
from discrim.evaluation.routes.learner import Learner
from discrim.moments.moments import Moments
from discrim.moments.scatter import Thin, is_wide


def complements(parts: Sequence[Moments], outside: Moments | None = None) -> Iterator[Moments]:
    """Yield, for each part in turn, the sum of all the others.

    Halving takes F log F merges for F parts, and holds only log F sums at a time.
    """
    if len(parts) == 1:
        assert outside is not None
        yield outside
        return
    left, right = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    for held, others in ((left, right), (right, left)):
        yield from complements(held, reduce(add, others if outside is None else [outside, *others]))


def training_moments(rows: Rows, folds: Folds, kind: str) -> Iterator[Moments]:
    """Yield the moments of each fold's training rows."""
    if folds.trains is not None:
        return (summarise(rows, train, kind) for train in folds.trains)
    n, p = rows.X.shape[-2:]

    def part(place: np.ndarray) -> Moments:
        moments = summarise(rows, place, kind)
        large = 8 * len(place) > p and not is_wide(n - len(place), p)
        if large and isinstance(moments.scatter, Thin):  # now, rather than in every sum
            return replace(moments, scatter=moments.scatter.as_dense())
        return moments

    return complements([part(place) for place in folds.places])


def by_merging(
    learner: Learner, rows: Rows, folds: Folds, advance: Callable[[float], None]
) -> Predictions:
    """Predict every fold, in two passes over the rows."""
    decision, parts, places = learner.decision(rows.classes, rows.counts), [], []
    for f, training in enumerate(training_moments(rows, folds, learner.kind)):
        with naming_fold(f):
            rule = learner.rule(training, decision)
        some = pieces(rows, folds.places[f])
        parts += on_rows(rule, rows.X, [folds.rows[place] for place in some])
        places += some
        advance(1 / folds.count)
    return Predictions.gathered(parts, places)


def pieces(rows: Rows, positions: np.ndarray) -> list[np.ndarray]:
    """Cut row positions into long runs, which need no copy, and pieces small enough to copy."""
    p = rows.X.shape[-1]
    size = block_size(rows.X, p // 4, least=8 * (p + len(rows.classes)))
    if len(positions) <= size:
        return [positions]
    edges = np.flatnonzero(np.diff(positions, prepend=-2, append=-2) != 1)
    long = np.flatnonzero(np.diff(edges) >= size)
    parts = np.split(positions, np.column_stack([edges[long], edges[long + 1]]).ravel())
    runs, rest = parts[1::2], np.concatenate(parts[::2])
    cuts = [*((run, 8 * size) for run in runs), (rest, size)]
    return [some[span] for some, most in cuts for span in spans(len(some), most, multiple=2)]


def on_rows(function: Callable[[Array], Any], X: Array, some: list[np.ndarray]) -> list[Any]:
    """Return `function` of each piece of the rows of X."""

    def work(positions: np.ndarray) -> Any:
        at = as_slice(positions)
        return function(block(X, at) if isinstance(at, slice) else take(X, at, -2))

    return parallel_map(work, some) if on_host(X) else [work(positions) for positions in some]


def summarise(rows: Rows, positions: np.ndarray, kind: str) -> Moments:
    """Return the moments of some rows, without a copy of them all."""

    def part(positions: np.ndarray) -> Rows:
        if not isinstance(at := as_slice(positions), slice):
            return rows.take(positions)
        weights = None if rows.weights is None else rows.weights[at]
        return replace(rows, X=block(rows.X, at), codes=rows.codes[at], weights=weights)

    def work(hand: Iterator[np.ndarray]) -> Any:
        return sum(Moments.of(part(piece), kind) for piece in hand)

    some = pieces(rows, positions)
    return reduce(add, map_shares(work, some)) if on_host(rows.X) else work(iter(some))
