"""`permutation_test`: whether a cross-validated score could have come about by chance."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator

from discrim.core import tolerances
from discrim.core.arrays import to_host
from discrim.core.inputs import check_number
from discrim.core.notes import warn, warning_once
from discrim.core.progress import progress
from discrim.core.rows import Rows
from discrim.core.types import Data, Labels
from discrim.evaluation.data import read_rows
from discrim.evaluation.folds import CV, Folds, make_folds
from discrim.evaluation.result import Score, plain
from discrim.evaluation.routes.shuffling import Shuffling
from discrim.evaluation.scores import check_scoring


@dataclass(frozen=True, eq=False, repr=False)
class PermutationTest:
    """A score beside those of shuffled labels. `permutation_test` makes it.

    It unpacks as `score, null, p_value`, like the result of scikit-learn's function.

    Attributes
    ----------
    score : float, or ndarray of shape (T,) with time points
        The score of the true labels, as `evaluate` gives it.
    null : ndarray of shape (n_permutations, [T])
        The scores of the shuffled labels.
    scoring : str
        The name of the score.
    axes : tuple of str
        ("time",) with time points, and otherwise empty.
    """

    score: Score
    null: np.ndarray
    scoring: str = "accuracy"
    axes: tuple[str, ...] = ()

    @property
    def p_value(self) -> Score:
        """The share of the labellings, the true one included, that score at least as well."""
        return self._share(self.null)

    @property
    def corrected_p_value(self) -> Score:
        """The p-value against each shuffle's best time point, which allows for testing them all."""
        batch_axes = tuple(range(1, self.null.ndim))
        return self._share(self.null.max(axis=batch_axes, keepdims=True))

    def _share(self, null: np.ndarray) -> Score:
        worse = (null < self.score - tolerances.TIE).sum(axis=0)
        return plain(np.asarray(1 + len(null) - worse) / (1 + len(null)))

    def __iter__(self) -> Iterator[Score]:
        return iter((self.score, self.null, self.p_value))

    def __repr__(self) -> str:
        head = f"Permutation test with {len(self.null):,} shuffles: {self.scoring}"
        chance = f"{self.null.mean():.3f} by chance"
        if "time" not in self.axes:
            return f"{head} {self.score:.3f} against {chance}, p = {self.p_value:.3g}"
        peak = self.score.argmax()
        p = self.corrected_p_value
        return (
            f"{head} peaks at time point {peak}, {self.score[peak]:.3f} against {chance}\n"
            f"Corrected p = {p[peak]:.3g} there, and p <= 0.05 at {np.sum(p <= 0.05)} of {len(p)} "
            "time points"
        )


def permutation_test(
    model: BaseEstimator,
    X: Data,
    y: Labels,
    cv: CV = 5,
    n_permutations: int = 1000,
    groups: Labels | None = None,
    random_state: int | np.random.Generator | np.random.RandomState | None = None,
    scoring: str = "accuracy",
) -> PermutationTest:
    """Test whether a model classifies better than it does with shuffled labels.

    Labels are shuffled within each fold, so that the folds stay stratified. Where folds overlap,
    or one holds a single class, all labels are shuffled and the folds are drawn again.

    Parameters
    ----------
    model : classifier
    X : array-like, data frame or sparse matrix of shape (n, p), or array of shape (n, p, T)
        Every time point gets the same shuffles.
    y : array-like of shape (n,)
    cv : int, "loo", splitter or list of (train, test) pairs, default=5
        As in `evaluate`.
    n_permutations : int, default=1000
    groups : array-like of shape (n,), optional
        Labels are shuffled within each group, and groups are held out whole.
    random_state : int, Generator or RandomState, optional
        The seed of the shuffles.
    scoring : {"accuracy", "balanced_accuracy", "kappa", "auc"}, default="accuracy"

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from discrim import LDA, permutation_test
    >>> X, y = load_iris(return_X_y=True)
    >>> test = permutation_test(LDA(), X, y, n_permutations=999, random_state=0)
    >>> test.score, test.p_value
    (0.98, 0.001)
    """
    check_number("n_permutations", n_permutations, 1)
    check_scoring(scoring)
    if isinstance(random_state, np.random.RandomState):
        random_state = np.random.default_rng(random_state.randint(2**31, size=4))
    rng = np.random.default_rng(random_state)
    rows = read_rows(model, X, y)
    cv = list(cv) if isinstance(cv, Iterator) else cv
    with warning_once(), progress("Shuffling labels", 1 + n_permutations) as advance:
        folds = make_folds(cv, rows, groups)
        cells, inside_folds = _cells(rows, folds)
        shuffling = Shuffling(model, rows, folds, scoring, cells, None if inside_folds else cv)
        score = shuffling.score_of(rows, folds, advance)
        null = [shuffling.scores(some, advance) for some in shuffling.orders(n_permutations, rng)]
    return PermutationTest(plain(np.asarray(score)), np.concatenate(null), scoring, rows.axes)


def _cells(rows: Rows, folds: Folds) -> tuple[np.ndarray, bool]:
    """Return the cells to shuffle within, and whether they lie inside the folds."""
    codes = to_host(rows.codes)

    def mixed(cells: np.ndarray) -> int:
        """Count the rows whose cell holds more than one class."""
        some_label = np.empty(cells.max() + 1, codes.dtype)
        some_label[cells] = codes
        return int(np.isin(cells, cells[some_label[cells] != codes]).sum())

    free = np.zeros(len(codes), np.intp) if folds.groups is None else folds.groups
    if not mixed(free):
        warn(
            "nothing to shuffle",
            "Every group holds one class only, so shuffling within groups changes nothing and the "
            "p-value is 1. Test one row for each group, such as its mean, without groups.",
        )
    if folds.trains is not None or folds.single_rows:
        return free, False
    inside = np.unique(free * folds.count + folds.fold, return_inverse=True)[1]
    return (inside, True) if mixed(inside) == mixed(free) else (free, False)
