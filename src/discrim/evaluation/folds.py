"""Folds: which rows are held out together, and which rows each model is trained on."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from discrim.core.arrays import like, off_device, to_host
from discrim.core.errors import name_classes, prefixing_errors
from discrim.core.labels import encode
from discrim.core.notes import warn
from discrim.core.rows import Rows, class_counts, class_order, take_weights
from discrim.core.types import Labels
from discrim.evaluation.frequencies import draw_cases, is_frequency_table

# A number of folds, "loo", a list of (train, test) pairs, or any object with `split`.
CV: TypeAlias = Any


class Stratified(NamedTuple):
    """A number of folds, which a seed shuffles. Without one they follow the order of the rows."""

    folds: int
    seed: int | None = None

    @property
    def name(self) -> str:
        """The folds in words."""
        return f"{self.folds}-fold cross-validation"


@dataclass(frozen=True, eq=False)
class Folds:
    """The m held-out predictions to be made."""

    rows: np.ndarray  # (m,): the row of each prediction
    fold: np.ndarray  # (m,): its fold
    count: int  # of the folds
    name: str
    # Each fold's training rows; None where every row is held out once, from all the other folds.
    trains: list[np.ndarray] | None = None
    one_copy: bool = False  # a row is a frequency table's cell, and one of its cases is held out
    groups: np.ndarray | None = None  # of each row, for a model that tunes itself inside a fold
    source: np.ndarray | None = None  # (m,): the cell of each row, where cases were dealt to folds
    given: bool = False  # a splitter or a list named the training rows

    @property
    def single_rows(self) -> bool:
        """Whether this is leave-one-out."""
        return self.trains is None and self.count == len(self.rows)

    @property
    def parts_cells(self) -> bool:
        """Whether the weights were taken as counts of separate cases."""
        return self.one_copy or self.source is not None

    @cached_property
    def places(self) -> list[np.ndarray]:
        """The positions of each fold's predictions."""
        ends = np.bincount(self.fold, minlength=self.count).cumsum()
        return np.split(class_order(self.fold, self.count), ends[:-1])

    def class_counts(self, rows: Rows) -> np.ndarray:
        """Return the held-out weight of each class in each fold, of shape (folds, K)."""
        weights = None if rows.weights is None else rows.frequencies[self.rows]
        return self.tabulate(to_host(rows.codes)[self.rows], len(rows.classes), weights)

    def tabulate(self, truth: np.ndarray, classes: int, weights: np.ndarray | None) -> np.ndarray:
        """Return the same, given the true code and the weight of each prediction."""
        cells = self.fold.astype(np.intp) * classes + truth
        return np.bincount(cells, weights, self.count * classes).reshape(-1, classes)

    def train(self, f: int) -> np.ndarray:
        """Return the rows that fold f's model is trained on, other than copies of its own."""
        return np.flatnonzero(self.fold != f) if self.trains is None else self.trains[f]

    def training(self, f: int, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the training rows of fold f that have weight, and their weights."""
        if weights is None:
            return self.train(f), None
        if self.one_copy:
            weights = weights - np.minimum(weights, 1) * (self.fold == f)
        train = self.rows if self.one_copy else self.train(f)
        train = train[weights[train] > 0]
        return train, weights[train]

    def training_rows(self, f: int, data: Rows) -> Rows:
        """Return a copy of them."""
        train, weights = self.training(f, off_device(data.weights))
        return replace(data.take(train), weights=None if weights is None else like(weights, data.X))


def make_folds(cv: CV, data: Rows, groups: Labels | None) -> Folds:
    """Turn the `cv` and `groups` parameters into folds."""
    codes = _group_codes(groups, data.codes.shape[0])
    folds = replace(_resolved(cv, data, codes), groups=codes)
    _warn_of(_untrained(folds, data), data.classes)
    return folds


def deal_cases(cv: CV, data: Rows) -> tuple[Folds, np.ndarray] | None:
    """Deal a frequency table's cases to a number of folds; None for other rows or another `cv`.

    The folds are of new rows, one for each cell and fold that share a case, with these counts.
    """
    number = _as_number(cv)
    if number is None or not is_frequency_table(data):
        return None
    codes = to_host(data.codes)
    cases = data.frequencies.astype(int)
    K = len(data.classes)
    shares = fold_shares(data.counts.astype(int), np.arange(K), number.folds)
    rng = np.random.default_rng(number.seed or 0)  # the cases have no order to keep
    drawn = np.empty((len(codes), number.folds))
    for k in range(K):
        drawn[codes == k] = draw_cases(cases[codes == k], shares[k], rng)
    _warn_of(data.counts == 1, data.classes)
    listed = drawn > 0
    listed[cases == 0, 0] = True  # an empty cell is still predicted
    source, fold = np.nonzero(listed)
    return Folds(np.arange(len(fold)), fold, number.folds, number.name, source=source), drawn[
        listed
    ]


def seeded(cv: int | str, seed: int | None) -> Stratified | str:
    """Return a number of folds shuffled by a seed; "loo" has nothing to shuffle."""
    return cv if isinstance(cv, str) else Stratified(int(cv), seed)


def _as_number(cv: CV) -> Stratified | None:
    if isinstance(cv, Integral) and int(cv) >= 2:
        return Stratified(int(cv))
    return cv if isinstance(cv, Stratified) else None


def _warn_of(untrained: np.ndarray, classes: np.ndarray) -> None:
    if untrained.any() and len(untrained) > 2:
        warn(
            "untrained classes",
            f"Some fold has no training rows of {name_classes(classes[untrained])}, so its "
            "model cannot classify such rows correctly.",
        )


def naming_fold(f: int) -> AbstractContextManager[None]:
    """Say in which fold a fit failed."""
    return prefixing_errors(f"With fold {f} held out")


def _resolved(cv: CV, data: Rows, groups: np.ndarray | None) -> Folds:
    n = data.codes.shape[0]
    if isinstance(cv, str) and cv == "loo":
        if groups is None:
            one_copy = is_frequency_table(data)
            return Folds(np.arange(n), np.arange(n), n, "leave-one-out", one_copy=one_copy)
        if not groups.any():
            raise ValueError("groups holds one group only, so nothing is left to train on.")
        return Folds(np.arange(n), groups, groups.max() + 1, "leave-one-group-out")
    if number := _as_number(cv):
        return _stratified(number, data, groups)
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(
            "cv must be a number of folds of at least 2, 'loo', a splitter or a list of "
            f"(train, test) pairs; got {cv!r}."
        )
    if not hasattr(cv, "split"):
        return _from_splits(cv, n)
    from sklearn.model_selection import LeaveOneOut

    if type(cv) is LeaveOneOut and groups is None:  # listing its splits would take n^2 steps
        return Folds(np.arange(n), np.arange(n), n, "leave-one-out")
    labels = data.classes[to_host(data.codes)]
    return _from_splits(cv.split(np.empty((n, 1)), labels, groups), n)


def _group_codes(groups: Labels | None, n: int) -> np.ndarray | None:
    if groups is None:
        return None
    values = to_host(groups)
    if values.shape != (n,):
        raise ValueError(f"groups has shape {values.shape}, but X has {n} rows.")
    if values.dtype.kind == "f" and np.isfinite(values).all():  # ids such as 1.1 are not classes
        return np.unique(values, return_inverse=True)[1]
    return encode(values, "groups")[1]


def require_trainable(classes: np.ndarray, counts: np.ndarray) -> None:
    """Refuse training rows of fewer than two classes."""
    if np.count_nonzero(counts) < 2:
        raise ValueError(
            f"The training rows lack {name_classes(classes[counts == 0])}, which leaves fewer than "
            "two classes. Each class needs rows in at least two folds."
        )


def _untrained(folds: Folds, data: Rows) -> np.ndarray:
    """Tell which classes some fold has no training rows of."""
    codes, K = to_host(data.codes), len(data.classes)
    live = None if data.weights is None else 1.0 * (data.frequencies > 0)
    if folds.trains is not None:
        counts = [class_counts(codes[at], K, take_weights(live, at)) for at in folds.trains]
        return np.min(counts, axis=0) == 0
    if folds.single_rows:
        return (class_counts(codes, K, live) == 1) & ~(folds.one_copy & (data.counts > 1))
    return np.count_nonzero(folds.class_counts(data), axis=0) == 1


def _stratified(number: Stratified, data: Rows, groups: np.ndarray | None) -> Folds:
    codes = to_host(data.codes)
    count, K = number.folds, len(data.classes)
    live: Any = slice(None) if data.weights is None else to_host(data.weights) > 0
    fold = np.zeros(len(codes), np.intp)  # a row without weight must not move the others
    rng = None if number.seed is None else np.random.default_rng(number.seed)
    if groups is None:
        live = rng.permutation(np.arange(len(codes))[live]) if rng else live
        fold[live] = _by_class(codes[live], K, count)
        return Folds(np.arange(len(codes)), fold, count, number.name)
    groups = rng.permutation(groups.max() + 1)[groups] if rng else groups
    fold[live] = _by_group(groups[live], codes[live], K, count)
    return Folds(np.arange(len(codes)), fold, count, f"{number.name} by group")


def _by_class(codes: np.ndarray, classes: int, count: int) -> np.ndarray:
    """Give the very folds of `StratifiedKFold`."""
    order = class_order(codes, classes)
    sizes = np.bincount(codes, minlength=classes)
    first_rows = order[sizes.cumsum() - sizes]
    return cut_classes(order, fold_shares(sizes, first_rows.argsort(), count))


def cut_classes(order: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the fold of rows that `order` sorts by class, given each class's rows in each fold."""
    classes, count = shares.shape
    fold = np.empty(len(order), np.min_scalar_type(count))
    fold[order] = np.tile(np.arange(count, dtype=fold.dtype), classes).repeat(shares.ravel())
    return fold


def fold_shares(sizes: np.ndarray, arrival: np.ndarray, count: int) -> np.ndarray:
    """Return each class's rows in each fold, given the order in which the classes first appear."""
    if sizes.sum() < count:
        raise ValueError(f"cv={count} asks for more folds than the n_samples={sizes.sum()} rows.")
    before = np.empty(len(sizes), int)
    before[arrival] = sizes[arrival].cumsum() - sizes[arrival]
    turn = (np.arange(count) - before[:, None]) % count  # the odd rows go to the folds in turn
    return (sizes[:, None] - turn + count - 1) // count


def _by_group(groups: np.ndarray, codes: np.ndarray, classes: int, count: int) -> np.ndarray:
    """Give whole groups to the folds in turn, by their rarest class and then by size."""
    sizes = np.bincount(groups)
    rarity = np.bincount(codes, minlength=classes).argsort().argsort()
    rarest = np.full(len(sizes), classes)
    np.minimum.at(rarest, groups, rarity[codes])
    found = np.count_nonzero(sizes)
    if found < count:
        raise ValueError(
            f"cv={count} asks for more folds than the {found} group(s). Use fewer folds, or "
            "cv='loo' to hold out one group at a time."
        )
    return (np.lexsort((-sizes, rarest)).argsort() % count)[groups]


def _from_splits(splits: Iterable[Iterable[ArrayLike]], n: int) -> Folds:
    trains, tests = [], []
    for f, split in enumerate(splits):
        try:
            train, test = (_positions(part, n) for part in split)
        except (IndexError, TypeError, ValueError) as error:
            raise ValueError(f"Fold {f} of cv is not a pair of row positions: {error}") from None
        if not (len(train) and len(test)):
            raise ValueError(f"Fold {f} of cv has no {'test' if len(train) else 'training'} rows.")
        trains.append(train)
        tests.append(test)
    if not tests:
        raise ValueError("cv gave no folds. A generator can be used once only: pass a list.")
    count = len(tests)
    rows = np.concatenate(tests)
    fold = np.arange(count).repeat([len(test) for test in tests])
    name = f"{count} held-out {'folds' if count > 1 else 'fold'}"
    if not _each_once(n, rows):
        return Folds(rows, fold, count, name, trains, given=True)
    in_order = np.empty(n, np.intp)
    in_order[rows] = fold
    partition = all(_each_once(n, *pair) for pair in zip(trains, tests, strict=True))
    return Folds(np.arange(n), in_order, count, name, None if partition else trains, given=True)


def _positions(given: ArrayLike, n: int) -> np.ndarray:
    """Read positions, which may count from the end, or a mask."""
    rows = to_host(given)
    plain = rows.size == 0 or (rows.dtype == np.intp and rows.min() >= 0 and rows.max() < n)
    return rows if plain else np.arange(n)[rows]


def _each_once(n: int, *parts: np.ndarray) -> bool:
    seen = np.zeros(n, bool)
    for rows in parts:
        seen[rows] = True
    return sum(map(len, parts)) == n and bool(seen.all())
