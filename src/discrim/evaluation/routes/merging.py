"""Cross-validation by merging: each fold is summarised once, and never subtracted."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from discrim.core.arrays import on_host, take
from discrim.core.blocks import block, block_size, map_beside, spans
from discrim.core.rows import Rows
from discrim.core.threads import Result, map_shares
from discrim.core.types import Advance, Array, Kind
from discrim.estimators.protocol import whole_decision
from discrim.evaluation.folds import Folds, naming_fold
from discrim.evaluation.predictions import Predictions, as_slice, at_every_time
from discrim.evaluation.routes.learner import Learner
from discrim.evaluation.routes.threaded import fold_size, map_folds
from discrim.moments.gather import add_up, all_but_each
from discrim.moments.moments import Moments
from discrim.moments.thin import is_wide


def by_merging(
    learner: Learner, rows: Rows, folds: Folds, advance: Advance, across: Array | None = None
) -> Predictions:
    """Predict every fold, in two passes over the rows; at every time point of `across`, if any."""
    trainings = training_moments(rows, folds, learner.kind)
    return from_moments(trainings, learner, rows, folds, advance, across)


def from_moments(
    trainings: Iterator[Moments],
    learner: Learner,
    rows: Rows,
    folds: Folds,
    advance: Advance,
    across: Array | None,
) -> Predictions:
    """Do the same, given the moments of each fold's training rows."""
    decision = whole_decision(learner.classifier, rows.classes, rows.counts)
    places = [pieces(rows, place) for place in folds.places]

    def fold(f: int, training: Moments) -> list[Predictions]:
        with naming_fold(f):
            rule = learner.rule(training, decision, partial(folds.training_rows, f, rows))
        held = [folds.rows[place] for place in places[f]]
        advance(1 / folds.count)
        if across is None:
            return on_rows(rule, rows.X, held)
        tests = (at_every_time(across, each, rows.X.shape[:-2]) for each in held)
        return [rule(X).by_time(across.shape[0]) for X in tests]

    parts = map_folds(fold, trainings, folds.count, fold_size(learner, rows))
    return Predictions.gathered(list(chain(*parts)), list(chain(*places)))


def training_moments(rows: Rows, folds: Folds, kind: Kind) -> Iterator[Moments]:
    """Yield the moments of each fold's training rows."""
    if folds.trains is not None:
        return (moments_of(rows, train, kind) for train in folds.trains)
    p = rows.X.shape[-1]

    def part(place: np.ndarray) -> Moments:
        moments = moments_of(rows, place, kind)
        if moments.scatter.kept_as_rows and 8 * len(place) > p:
            others = int(np.count_nonzero(np.delete(rows.frequencies, place)))
            if not is_wide(others, p):  # multiply out now, rather than in every sum
                return replace(moments, scatter=moments.scatter.as_dense())
        return moments

    return all_but_each([part(place) for place in folds.places], add_up)


def pieces(rows: Rows, positions: np.ndarray) -> list[np.ndarray]:
    """Cut row positions into long runs, which need no copy, and pieces small enough to copy."""
    p = rows.X.shape[-1]
    size = block_size(rows.X, p // 4, least=8 * (p + len(rows.classes)))
    if len(positions) <= size:
        return [positions]
    edges = np.flatnonzero(np.diff(positions, prepend=-2, append=-2) != 1)
    long = np.flatnonzero(np.diff(edges) >= size)
    parts = np.split(positions, np.column_stack([edges[long], edges[long + 1]]).ravel())
    runs = [(run, 8 * size) for run in parts[1::2]]
    rest = np.concatenate(parts[::2]), size
    return [some[s] for some, most in [*runs, rest] for s in spans(len(some), most, multiple=2)]


def on_rows(function: Callable[[Array], Result], X: Array, some: list[np.ndarray]) -> list[Result]:
    """Return `function` of each piece of the rows of X."""

    def work(positions: np.ndarray) -> Result:
        at = as_slice(positions)
        return function(block(X, at) if isinstance(at, slice) else take(X, at, -2))

    return map_beside(X, work, some)


def moments_of(rows: Rows, positions: ArrayLike, kind: Kind) -> Moments:
    """Return the moments of some rows, without a copy of them all."""

    def work(some: Iterable[np.ndarray]) -> Moments:
        return add_up(Moments.of(rows.take(as_slice(piece)), kind) for piece in some)

    some = pieces(rows, np.asarray(positions))
    return add_up(map_shares(work, some)) if on_host(rows.X) else work(some)
