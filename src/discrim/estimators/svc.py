"""The support vector classifier."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from math import comb, isinf
from numbers import Real
from operator import attrgetter
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.metaestimators import available_if

from discrim.core.arrays import dense
from discrim.core.errors import listed, name_classes
from discrim.core.inputs import check_choice, check_number, require_finite
from discrim.core.notes import warn
from discrim.core.progress import progress
from discrim.core.rows import Rows
from discrim.core.types import Array, Data, Finish, Grid, Names
from discrim.estimators.classifier import Classifier
from discrim.estimators.kernel_base import LARGEST, PENALTIES, KernelEstimator, kernel_grid
from discrim.estimators.lazy import piecewise
from discrim.estimators.remembering import is_remembering, remembered
from discrim.kernel.functions import Kernel
from discrim.kernel.svm.hard_margin import hard_margin
from discrim.kernel.svm.job import Job
from discrim.kernel.svm.machine import Machine, by_class
from discrim.kernel.svm.probability import FOLDS, fit_sigmoids, held_out_values, posteriors
from discrim.kernel.svm.train import train


def _of_machine(name: str, doc: str) -> Any:
    return property(attrgetter(f"_machine.{name}"), doc=doc)


class SVC(KernelEstimator, Classifier):
    """The maximum-margin classifier with a soft margin, one class against one.

    Parameters
    ----------
    C : float, default=1.0
        The price of a unit of margin violation. `math.inf` asks for a hard margin, and raises an
        error if the classes cannot be separated.
    kernel : "rbf", "linear", "poly", "sigmoid", "precomputed" or a function, default="rbf"
        A function takes two matrices of rows and returns their kernel matrix. With "precomputed",
        X holds the kernel values against the training rows.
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
    probability : bool, default=False
        Give `predict_proba`, at the price of five more fits on four fifths of the rows. `predict`
        then takes the most probable class.
    break_ties : bool, default=False
        Without effect: tied votes are always settled by the decision values.
    random_state : int, optional
        Without effect: nothing is random.

    Attributes
    ----------
    class_weight_ : ndarray of shape (K,)
    n_iter_, gap_ : ndarray of shape (K (K - 1) / 2,)
        Each pair's iterations, and its remaining violation of the optimality conditions.
    fit_status_ : int
        0 if every pair was solved, and otherwise 1.
    sigmoids_ : ndarray of shape (K (K - 1) / 2, 2)
        With `probability`, the slope and the constant that turn each pair's value into the log
        odds of its first class.

    Examples
    --------
    >>> from discrim import SVC
    >>> model = SVC(kernel="linear", C=100).fit([[0], [1], [3], [5]], ["a", "a", "b", "b"])
    >>> model.support_.tolist(), model.margin_.round(6).tolist()
    ([1, 2], [2.0])
    >>> model.predict([[1.9], [2.1]]).tolist()
    ['a', 'b']
    """

    stored = ("machine_", "class_weight_", "n_iter_", "gap_", "fit_status_", "shape_fit_")
    optional = ("sigmoids_",)

    def __init__(
        self,
        C: float = 1.0,
        kernel: str | Callable[[Array, Array], ArrayLike] = "rbf",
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
        random_state: int | None = None,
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

    def default_grid(self, rows: Rows) -> Grid:
        return kernel_grid(self.kernel, rows, C=PENALTIES)

    def _shares_matrix(self) -> bool:
        """Tell whether the fit is the one optimum of its problem, from wherever the solver starts.

        An indefinite kernel has several. A fit that is cut short, or prints, shows its path.
        """
        self._check_parameters()
        definite = self.kernel in ("linear", "rbf") or (self.kernel == "poly" and self.coef0 >= 0)
        return definite and self.max_iter < 0 and not (isinf(self.C) or self.verbose)

    def _takes_starts(self) -> bool:
        """Tell whether a fit may start from the solution at a smaller C.

        The linear kernel has a solver of its own. A steep sigmoid would magnify the difference.
        """
        return self._shares_matrix() and self.kernel != "linear" and not self._has_probabilities()

    def _fit(self, rows: Rows) -> None:
        factors = self._class_factors(rows)
        kept = factors > 0
        if not kept.any():
            raise ValueError("class_weight is zero for every class.")
        self._fit_classes(rows.classes[kept], rows.counts[kept])
        weights = rows.frequencies * factors[rows.codes]
        present = weights.nonzero()[0]
        weights = weights[present]
        X, kernel, centre = self._fit_kernel(rows, present)
        codes = (kept.cumsum() - 1)[rows.codes[present]]
        max_steps = None if self.max_iter < 0 else int(min(self.max_iter, 2**62))
        cache_bytes = int(self.cache_size * 2**20)
        fits = 1 + FOLDS if self._has_probabilities() else 1
        with _reporting(fits * comb(len(self.classes_), 2), self.verbose) as report:
            job = Job(float(self.tol), max_steps, cache_bytes, bool(self.shrinking), report)
            solve = partial(train, kernel=kernel, centre=centre, job=job)
            if isinf(self.C):
                C, solution = hard_margin(
                    X, codes, self.classes_, partial(solve, X, codes), self.tol
                )
            else:
                C = self.C * weights
                starts = self._starts(X, codes, weights, kernel)
                solution = solve(X, codes, C, job=replace(job, starts=starts))
            machine, self.n_iter_, self.gap_ = solution
            if self._has_probabilities():
                values = held_out_values(X, codes, C, machine, lambda *fold: solve(*fold)[0])
                self.sigmoids_ = fit_sigmoids(values, codes, weights, rows.counts[kept])
        self.machine_ = replace(machine, support=present[machine.support])
        self.class_weight_ = factors[kept]
        self.shape_fit_ = rows.X.shape
        self.fit_status_ = int(not (self.gap_ < self.tol).all())
        if self.fit_status_:
            self._warn_unsolved()

    def _starts(
        self, X: Array, codes: np.ndarray, weights: np.ndarray, kernel: Kernel
    ) -> dict | None:
        """Return the solutions that fits hand on to each other, while only C changes."""
        if not (is_remembering() and self._takes_starts()):
            return None
        return remembered(dict, (X, codes, weights, repr(kernel)))

    def _class_factors(self, rows: Rows) -> np.ndarray:
        return _factors_of(self.class_weight, rows)

    def _has_probabilities(self) -> bool:
        return bool(self.probability) and self.probability != "deprecated"  # scikit-learn's default

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not (isinstance(self.C, Real) and float(self.C) == np.inf):
            check_number("C", self.C, 1 / LARGEST, LARGEST)
        check_number("tol", self.tol, 1 / LARGEST, 1.0)
        check_number("cache_size", self.cache_size, 0.0, LARGEST)
        check_number("max_iter", self.max_iter, -1)
        check_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        if self.max_iter == 0:
            raise ValueError("max_iter must be positive, or -1 for the default limit; got 0.")
        if self.probability != "deprecated":
            check_choice("probability", self.probability, (False, True))

    def _warn_unsolved(self) -> None:
        worst = self.gap_.argmax()
        pair = self.classes_[[side[worst] for side in np.triu_indices(len(self.classes_), 1)]]
        count = np.count_nonzero(self.gap_ >= self.tol)
        others = f" (the worst of {count} pairs)" if count > 1 else ""
        warn(
            "convergence",
            f"SVC stopped short of the optimum for {name_classes(pair)}{others}: the gap is "
            f"{self.gap_[worst]:.3g} after {self.n_iter_[worst]:,} iterations, and tol is "
            f"{self.tol:g}. Scale the columns (with StandardScaler), lower C, or raise max_iter "
            "or tol.",
            ConvergenceWarning,
        )

    @piecewise
    def decision_function(self, X: Data) -> np.ndarray:
        """Return the decision values; the margins of a two-class machine are at -1 and 1.

        Returns
        -------
        ndarray of shape (n,), (n, K) or (n, K (K - 1) / 2)
            For two classes, positive for the second. For more, each class's votes plus a
            tie-breaker within 1/3; or with "ovo", each pair's value, positive for its first.
            Without `probability`, `predict` follows them.
        """
        X, names = self._read(X, "decision_function")
        if self.decision_function_shape == "ovr" or len(self.classes_) == 2:
            return self._from_pairs(
                X, names, lambda pairs: self._decision_values(self._votes(pairs))
            )
        return self._from_pairs(X, names, np.ascontiguousarray)

    @available_if(_has_probabilities)
    @piecewise
    def predict_proba(self, X: Data) -> np.ndarray:
        """Return the probabilities, of shape (n, K). It needs `probability=True`."""
        X, names = self._read(X, "predict_proba")
        if "sigmoids_" not in vars(self):
            raise NotFittedError("This SVC was fitted without probability=True. Fit it again.")
        return self._from_pairs(X, names, self._posteriors)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Data) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _apply(self, X: Array, names: Names, finish: Finish) -> np.ndarray:
        scores = self._posteriors if "sigmoids_" in vars(self) else self._votes
        return self._from_pairs(X, names, lambda pairs: finish(scores(pairs)))

    def _from_pairs(self, X: Array, names: Names, finish: Finish) -> np.ndarray:
        return self.machine_.apply(X, finish, partial(require_finite, X, names))

    def _votes(self, pairs: np.ndarray) -> np.ndarray:
        return -pairs if len(self.classes_) == 2 else by_class(pairs, len(self.classes_))

    def _posteriors(self, pairs: np.ndarray) -> np.ndarray:
        return posteriors(pairs, self.sigmoids_, len(self.classes_))

    @property
    def _machine(self) -> Machine:
        self._require_fitted()
        return self.machine_

    def _oriented(self, values: np.ndarray) -> np.ndarray:
        """Follow scikit-learn, where a lone pair is positive for its second class."""
        return -values if len(self.classes_) == 2 else values

    gamma_ = _of_machine("kernel.gamma", "The value of gamma that was used.")
    support_ = _of_machine("support", "The support vectors' positions among the rows, by class.")
    support_vectors_ = _of_machine("vectors", "Sparse if X was; empty for a precomputed kernel.")
    n_support_ = _of_machine("counts", "The number of support vectors in each class.")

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
        if self._machine.w is None:
            raise AttributeError("coef_ and margin_ exist only for the linear kernel.")
        return self._oriented(self._machine.w)

    @property
    def margin_(self) -> np.ndarray:
        """The width 2 / |w| of each pair's margin, for the linear kernel."""
        with np.errstate(divide="ignore"):
            return 2 / np.linalg.norm(dense(self.coef_), axis=1)


def _factors_of(class_weight: object, rows: Rows) -> np.ndarray:
    """Return what C is multiplied by in each class."""
    labels = rows.classes.tolist()
    if class_weight is None:
        return np.ones(len(labels))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return rows.counts.mean() / rows.counts
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
    # A training fold may lack a class, so an unknown label is a slip only if another has no entry.
    unknown = set(class_weight) - set(labels)
    if unknown and set(labels) - set(class_weight):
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
    done = 0
    lock = Lock()

    def report(finished: int, gap: float) -> None:
        nonlocal done, shown
        with lock:
            done += finished
            if done == pairs or time.monotonic() - shown >= 1:
                shown = time.monotonic()
                state = f"{done} of {pairs} pairs done, gap {gap:.3g}"
                print(f"[SVC] {shown - start:.1f} s: {state}", flush=True)

    yield report
