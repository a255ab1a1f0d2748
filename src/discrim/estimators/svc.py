"""The support vector classifier."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from threading import Lock
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from discrim.core.arrays import Array, argmax
from discrim.core.errors import listed, name_classes
from discrim.core.notes import warn
from discrim.core.parameters import check_choice, check_number
from discrim.core.progress import progress
from discrim.core.rows import Rows, require_two_classes
from discrim.estimators.base import Classifier
from discrim.estimators.kernel_base import LARGEST, KernelEstimator, weights_of
from discrim.kernel.svm.job import Job
from discrim.kernel.svm.machine import Machine
from discrim.kernel.svm.train import train


class SVC(Classifier, KernelEstimator):
    """The maximum-margin classifier with a soft margin, one class against one.

    Parameters
    ----------
    C : float, default=1.0
        The price of a unit of margin violation.
    kernel : "rbf", "linear", "poly", "sigmoid", "precomputed" or a function, default="rbf"
        A callable takes two matrices of rows and returns their kernel matrix.
    gamma : "scale", "auto" or float, default="scale"
        "scale" is 1 / (the sum of the columns' variances), and "auto" is 1 / p.
    degree : int, default=3
        The degree of the polynomial kernel.
    coef0 : float, default=0.0
        The constant in the polynomial and sigmoid kernels.
    tol : float, default=1e-3
        The largest violation of the optimality conditions that is accepted.
    class_weight : mapping or "balanced", optional
        Multiplies C for each class. "balanced" gives every class the same total weight.
    cache_size : float, default=200
        Megabytes of kernel values to keep, over all threads.
    max_iter : int, default=-1
        The limit on iterations for each pair of classes; -1 is ten million, or 100 per row if
        that is more. Reaching it warns.
    shrinking : bool, default=True
        Whether settled variables may be set aside. It changes only the speed.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        One column of `decision_function` for each class, or for each pair.
    verbose : bool, default=False
        Print progress every second, and a closing line.
    probability : False
        For probabilities, use `CalibratedClassifierCV(SVC(), ensemble=False)`.
    break_ties : bool, default=False
        Without effect: tied votes are always settled by the decision values.
    random_state : int, optional
        Without effect: nothing is random.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
    class_weight_ : ndarray of shape (K,)
    gamma_ : float
    support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_
        As in scikit-learn.
    margin_ : ndarray of shape (K (K - 1) / 2,)
        The width of each pair's margin, 2 / |w|, for the linear kernel.
    n_iter_, gap_ : ndarray of shape (K (K - 1) / 2,)
        Each pair's iterations, and its remaining violation of the optimality conditions.
    fit_status_ : int
        0 if every pair was solved, and otherwise 1.

    Examples
    --------
    >>> from discrim import SVC
    >>> model = SVC(kernel="linear", C=100).fit([[0], [1], [3], [5]], ["a", "a", "b", "b"])
    >>> model.support_.tolist(), model.margin_.round(6).tolist()
    ([1, 2], [2.0])
    >>> model.predict([[1.9], [2.1]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        gamma: str | float = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        class_weight: Mapping[Any, float] | str | None = None,
        *,
        cache_size: float = 200,
        max_iter: int = -1,
        shrinking: bool = True,
        decision_function_shape: str = "ovr",
        verbose: bool = False,
        probability: bool = False,
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.tol = tol
        self.class_weight = class_weight
        self.cache_size = cache_size
        self.max_iter = max_iter
        self.shrinking = shrinking
        self.decision_function_shape = decision_function_shape
        self.verbose = verbose
        self.probability = probability
        self.break_ties = break_ties
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the maximum-margin boundary between each pair of classes.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, p)
            With `kernel="precomputed"`, the (n, n) kernel matrix.
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
            Frequencies: weight 2 is the row twice, and weight 0 is the row absent.

        Returns
        -------
        self
        """
        job = self._job()
        rows = self._read_training(X, y, sample_weight).without_weightless_classes()
        factors = _class_factors(self.class_weight, rows)
        if not (kept := factors > 0).any():
            raise ValueError("class_weight is zero for every class.")
        classes = rows.classes[kept]
        require_two_classes(classes)
        C = self.C * weights_of(rows) * factors[rows.codes]
        present = C.nonzero()[0]
        X, kernel, centre = self._fit_kernel(rows, present)
        codes = (kept.cumsum() - 1)[rows.codes[present]]
        with _reporting(len(classes) * (len(classes) - 1) // 2, self.verbose) as report:
            job = replace(job, report=report)
            machine, steps, gaps = train(X, codes, C[present], kernel, centre, job)
        if not (solved := gaps < self.tol).all():
            self._warn_unsolved(classes, steps, gaps)

        self.machine_ = replace(machine, support=present[machine.support])
        self.classes_, self.class_weight_ = classes, factors[kept]
        self.n_iter_, self.gap_, self.fit_status_ = steps, gaps, int(not solved.all())
        self.shape_fit_ = rows.X.shape
        self._remember_columns(rows.X.shape[1], rows.names)
        return self

    def _job(self) -> Job:
        check_number("C", self.C, 1 / LARGEST, LARGEST)
        check_number("tol", self.tol, 1 / LARGEST, 1.0)
        check_number("cache_size", self.cache_size, 0.0, LARGEST)
        check_number("max_iter", self.max_iter, -1)
        check_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        if self.max_iter == 0:
            raise ValueError("max_iter must be positive, or -1 for the default limit; got 0.")
        if self.probability and self.probability != "deprecated":  # scikit-learn's own default
            raise ValueError(
                "probability=True is not offered. For probabilities, use "
                "sklearn.calibration.CalibratedClassifierCV(SVC(), ensemble=False)."
            )
        max_steps = None if self.max_iter < 0 else int(min(self.max_iter, 2**62))
        return Job(float(self.tol), max_steps, int(self.cache_size * 2**20), bool(self.shrinking))

    def _warn_unsolved(self, classes: np.ndarray, steps: np.ndarray, gaps: np.ndarray) -> None:
        worst, count = gaps.argmax(), np.count_nonzero(gaps >= self.tol)
        pair = classes[[side[worst] for side in np.triu_indices(len(classes), 1)]]
        others = f" (the worst of {count} pairs)" if count > 1 else ""
        warn(
            __name__,
            f"SVC stopped short of the optimum for {name_classes(pair)}{others}: the gap is "
            f"{gaps[worst]:.3g} after {steps[worst]:,} iterations, and tol is {self.tol:g}. Scale "
            "the columns (with StandardScaler), lower C, or raise max_iter or tol.",
            ConvergenceWarning,
        )

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the decision values; the margins of a two-class machine are at -1 and 1.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, p)
            With `kernel="precomputed"`, the kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n,), (n, K) or (n, K (K - 1) / 2)
            For two classes, positive for the second. For more, each class's votes plus a
            tie-breaker within 1/3; or with "ovo", each pair's value, positive for its first.
        """
        if len(self._machine.counts) == 2:
            return self._apply(X, lambda values: -values[:, 0])
        by_pair = self.decision_function_shape == "ovo"
        return self._apply(X, np.ascontiguousarray if by_pair else self._machine.by_class)

    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the most votes; the decision values settle a tie.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, p)

        Returns
        -------
        ndarray of shape (n,)
        """
        machine = self._machine
        if len(machine.counts) == 2:
            return self._labels(self._apply(X, lambda values: (values[:, 0] < 0).astype(np.intp)))
        return self._labels(self._apply(X, lambda values: argmax(machine.by_class(values))))

    def _apply(self, X: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        X, check = self._read_new(X)
        return self._machine.apply(X, finish, check)

    @property
    def _machine(self) -> Machine:
        self._require_fitted()
        return self.machine_

    def _oriented(self, values: np.ndarray) -> np.ndarray:
        """Follow scikit-learn, where a lone pair is positive for its second class."""
        return -values if len(self.classes_) == 2 else values

    @property
    def gamma_(self) -> float:
        """The value of gamma that was used."""
        return self._machine.kernel.gamma

    @property
    def support_(self) -> np.ndarray:
        """The support vectors' positions among the rows given to `fit`, by class."""
        return self._machine.support

    @property
    def support_vectors_(self) -> Array:
        """The support vectors: sparse if X was, and empty for a precomputed kernel."""
        return self._machine.vectors

    @property
    def n_support_(self) -> np.ndarray:
        """The number of support vectors in each class."""
        return self._machine.counts

    @property
    def dual_coef_(self) -> np.ndarray:
        """Each support vector's y alpha against each other class: (K - 1, support vectors)."""
        return self._oriented(self._machine.coefficients)

    @property
    def intercept_(self) -> np.ndarray:
        """The constant in each pair's decision function."""
        return self._oriented(self._machine.intercepts)

    @property
    def coef_(self) -> np.ndarray:
        """The normal w of each pair's boundary, for the linear kernel."""
        if (w := self._machine.w) is None:
            raise AttributeError("coef_ and margin_ exist only for the linear kernel.")
        return self._oriented(w)

    @property
    def margin_(self) -> np.ndarray:
        """The width 2 / |w| of each pair's margin, for the linear kernel."""
        with np.errstate(divide="ignore"):
            return 2 / np.linalg.norm(self.coef_, axis=1)


def _class_factors(class_weight: Any, rows: Rows) -> np.ndarray:
    """Return what C is multiplied by in each class."""
    labels = rows.classes.tolist()
    if class_weight is None:
        return np.ones(len(labels))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return rows.counts.mean() / rows.counts
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
    # A training fold may lack a class, so an unknown label is a slip only if another has no entry.
    if (unknown := set(class_weight) - set(labels)) and set(labels) - set(class_weight):
        raise ValueError(f"class_weight names {listed(unknown)}; the classes are {listed(labels)}.")
    for label, factor in class_weight.items():
        check_number(f"class_weight[{label!r}]", factor, 0.0, LARGEST)
    return np.array([class_weight.get(label, 1.0) for label in labels], dtype=float)


@contextmanager
def _reporting(pairs: int, verbose: bool) -> Iterator[Callable[[int, float], None]]:
    """Yield the `report` of a job: printed lines if `verbose`, and else the usual bar."""
    if not verbose:
        with progress("Fitting the SVM", pairs if pairs > 1 else None) as advance:
            yield lambda finished, gap: advance(finished)
        return
    start = shown = time.monotonic()
    done, turn = 0, Lock()

    def report(finished: int, gap: float) -> None:
        nonlocal done, shown
        with turn:
            done += finished
            if done == pairs or time.monotonic() - shown >= 1:
                shown = time.monotonic()
                print(
                    f"[SVC] {shown - start:.1f} s: {done} of {pairs} pairs done, gap {gap:.3g}",
                    flush=True,
                )

    yield report
