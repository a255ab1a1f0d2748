"""Folds: which rows are held out together, and which rows each model is trained on."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from discrim.core.arrays import like, off_device, to_host
from discrim.core.errors import name_classes, prefixing_errors
from discrim.core.notes import warn
from discrim.core.rows import Rows, class_order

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


def seeded(cv: int | str, seed: int | None) -> Stratified | str:
    """Return a number of folds shuffled by a seed; "loo" has nothing to shuffle."""
    return cv if isinstance(cv, str) else Stratified(int(cv), seed)


def as_stratified(cv: CV) -> Stratified | None:
    """Return `cv` if it is a number of folds, and else None."""
    if isinstance(cv, Integral) and int(cv) >= 2:
        return Stratified(int(cv))
    return cv if isinstance(cv, Stratified) else None


def naming_fold(f: int) -> AbstractContextManager[None]:
    """Say in which fold a fit failed."""
    return prefixing_errors(f"With fold {f} held out")


def require_trainable(classes: np.ndarray, counts: np.ndarray) -> None:
    """Refuse training rows of fewer than two classes."""
    if np.count_nonzero(counts) < 2:
        raise ValueError(
            f"The training rows lack {name_classes(classes[counts == 0])}, which leaves fewer than "
            "two classes. Each class needs rows in at least two folds."
        )


def warn_of_untrained(untrained: np.ndarray, classes: np.ndarray) -> None:
    """Name the classes that some fold cannot learn. Of two classes, the fit will refuse."""
    if untrained.any() and len(untrained) > 2:
        warn(
            "untrained classes",
            f"Some fold has no training rows of {name_classes(classes[untrained])}, so its "
            "model cannot classify such rows correctly.",
        )
