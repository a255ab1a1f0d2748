"""Cross-validation by merging: each fold is summarised once, and never subtracted."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, starmap
from threading import Lock

import numpy as np
from numpy.typing import ArrayLike

from discrim.core.arrays import on_host, take
from discrim.core.blocks import block, block_size, map_beside, spans
from discrim.core.memory import has_memory
from discrim.core.notes import Note, collecting_notes, warn
from discrim.core.rows import Rows, class_counts
from discrim.core.threads import Result, Task, map_shares, parallel_map, thread_count
from discrim.core.types import Advance, Array, Kind
from discrim.estimators.protocol import whole_decision
from discrim.evaluation.folds import Folds, naming_fold
from discrim.evaluation.predictions import Predictions, as_slice, at_every_time
from discrim.evaluation.routes.learner import Learner
from discrim.moments.gather import add_up, all_but_each
from discrim.moments.in_place import InPlace
from discrim.moments.moments import Moments
from discrim.moments.scatter import WORKING_COPIES
from discrim.moments.thin import is_wide

_SOME_CELLS, _MANY_CELLS = 2**15, 2**19


def by_merging(
    learner: Learner, rows: Rows, folds: Folds, advance: Advance, across: Array | None = None
) -> Predictions:
    """Predict every fold, in two passes over the rows; at every time point of `across`, if any."""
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

    in_place = selects_in_place(learner, rows, folds)
    trainings = (_in_place if in_place else training_moments)(rows, folds, learner.kind)
    parts = map_folds(fold, trainings, folds.count, fold_size(learner, rows))
    return Predictions.gathered(list(chain(*parts)), list(chain(*places)))


def fold_size(learner: Learner, rows: Rows) -> float | None:
    """Return the bytes that a fold works with, if it is best given a thread of its own.

    That is so where it holds rows out, or selects among many columns: neither shares work well.
    """
    recipe = learner.recipe
    if type(rows.X) is not np.ndarray or rows.X.ndim > 2 or not is_worth_threads(learner, rows):
        return None
    n, p = rows.X.shape
    if learner.selector and is_wide(n, p):
        return 8 * WORKING_COPIES * n * p
    if recipe is None or not recipe.learns(rows.counts, p):
        return None
    matrices = len(rows.classes) if recipe.kind == "class" else 1
    return 8 * WORKING_COPIES * (n * p + matrices * min(n, p) ** 2)


def is_worth_threads(learner: Learner, rows: Rows) -> bool:
    """Tell whether a table's folds would not just wait for each other at the interpreter."""
    return bool(rows.X.size >= (_MANY_CELLS if learner.kind == "diagonal" else _SOME_CELLS))


def map_folds(
    work: Callable[[int, Task], Result],
    trainings: Iterator[Task],
    count: int,
    size: float | None,
) -> list[Result]:
    """Return `work` of each of so many folds: on threads, if each has room for `size` bytes.

    The notes, and the error that is raised, are those of taking the folds in turn.
    """
    if size is None or not has_memory(size * min(count, thread_count())):
        return list(starmap(work, enumerate(trainings)))
    queue, turn = enumerate(trainings), Lock()
    results: dict[int, Result] = {}
    notes: dict[int, dict[str, Note]] = {}
    errors: dict[int, ValueError] = {}

    def next_fold(_: int) -> None:
        f = count  # an error in the queue comes after all the folds that it has given
        try:
            with turn:
                if errors or (task := next(queue, None)) is None:
                    return
            f = task[0]
            with collecting_notes() as notes[f]:
                results[f] = work(*task)
        except ValueError as error:
            errors[f] = error

    parallel_map(next_fold, range(count))
    if errors:
        raise errors[min(errors)]
    for f in range(count):
        for note in notes[f].values():
            warn(*note)
    return [results[f] for f in range(count)]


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


def is_plainly_wide(rows: Rows, folds: Folds, fewest: int) -> bool:
    """Tell a wide dense table without weights, whose classes keep the `fewest` rows in any fold."""
    if type(rows.X) is not np.ndarray or rows.X.ndim > 2 or not is_wide(*rows.X.shape):
        return False
    if rows.weights is not None:
        return False
    if folds.trains is None:
        return bool((rows.counts - folds.class_counts(rows)).min() >= fewest)
    return all(
        len(np.unique(train)) == len(train)
        and class_counts(rows.codes[train], len(rows.classes)).min() >= fewest
        for train in folds.trains
    )


def diagonal_moments(rows: Rows, folds: Folds) -> Iterator[Moments]:
    """Yield each fold's diagonal moments, without holding those of all the folds at once."""
    if folds.trains is not None:
        return training_moments(rows, folds, "diagonal")

    def summarize(places: Sequence[np.ndarray]) -> Moments:
        return moments_of(rows, np.sort(folds.rows[np.concatenate(places)]), "diagonal")

    return all_but_each(folds.places, summarize)


def selects_in_place(learner: Learner, rows: Rows, folds: Folds) -> bool:
    """Tell whether the folds choose a few of many columns, and so need no copy of the others."""
    selects = learner.selector is not None and folds.trains is None
    return selects and is_plainly_wide(rows, folds, fewest=1)


def _in_place(rows: Rows, folds: Folds, kind: Kind) -> Iterator[Moments]:
    table = Moments.of(rows, kind).scatter.real_rows()
    assert table is not None
    for f, diagonal in enumerate(diagonal_moments(rows, folds)):
        yield InPlace.within(diagonal, table, folds.train(f), pooled=kind == "pooled")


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
