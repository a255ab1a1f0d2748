"""Bayes' rule over any class densities."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from discrim.core.arrays import Array, as_float, result_dtype, to_host
from discrim.core.blocks import block, spans
from discrim.core.decision import Decision
from discrim.core.errors import listed, name_classes
from discrim.core.inputs import Names, require_finite
from discrim.core.labels import encode
from discrim.core.memory import require_memory
from discrim.core.notes import warn
from discrim.core.rows import Rows, require_two_classes
from discrim.estimators.base import RULES, BayesRuleClassifier
from discrim.estimators.distributions import Known

_BLOCK_CELLS = 2**20
_MOST_REPEATED_CELLS = 10**7


class BayesClassifier(BayesRuleClassifier):
    """Bayes' rule, with priors and costs, over any class densities.

    A row that is impossible under every class gets the priors as its posteriors, with a warning.

    Parameters
    ----------
    density : estimator, or mapping by label
        An estimator whose `score_samples` is a log density, such as `KernelDensity` or
        `GaussianMixture`; a copy is fitted to each class. Or a mapping that gives each class such
        an estimator, or a known SciPy distribution: univariate or multivariate, continuous or
        discrete. A univariate one with array parameters describes independent columns.
    priors : None, "equal", sequence or mapping by label, default=None
        None takes the class proportions.
    costs : array of shape (K, K) or mapping by (true, predicted) pair, optional
        `predict` then minimises the expected cost.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The sorted labels.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (p,)
        Only after fitting a data frame.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.neighbors import KernelDensity
    >>> from discrim import BayesClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> BayesClassifier(KernelDensity(bandwidth=0.2)).fit(X, y).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    def __init__(self, density: Any, priors: Any = None, costs: Any = None) -> None:
        self.density = density
        self.priors = priors
        self.costs = costs

    @classmethod
    def from_distributions(
        cls, distributions: Mapping[Any, Any], priors: Any = "equal", costs: Any = None
    ) -> Self:
        """Return the Bayes classifier of known distributions, ready to predict without any rows.

        Parameters
        ----------
        distributions : mapping from label to SciPy distribution
        priors : "equal", sequence or mapping by label, default="equal"
        costs : array of shape (K, K) or mapping by (true, predicted) pair, optional

        Returns
        -------
        BayesClassifier

        Examples
        --------
        >>> from scipy.stats import poisson
        >>> from discrim import BayesClassifier
        >>> model = BayesClassifier.from_distributions({"quiet": poisson(2), "busy": poisson(6)})
        >>> model.predict([[3], [4]]).tolist()
        ['quiet', 'busy']
        """
        if not isinstance(distributions, Mapping):
            raise TypeError(f"distributions must be a mapping by label; got {distributions!r}.")
        model = cls(distributions, priors, costs)
        classes, densities = model._unfitted(np.array([]))
        if fitted := [
            c for c, d in zip(classes, densities, strict=True) if not isinstance(d, Known)
        ]:
            raise ValueError(f"The density of {name_classes(fitted)} needs rows: call fit instead.")
        return model._adopt(
            classes, np.ones(len(classes)), densities, densities[0].n_features, None
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit a density to each class. Known distributions leave only the priors to estimate.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, p)
        y : array-like of shape (n,)
            Class labels of any type.
        sample_weight : array-like of shape (n,), optional
            Frequencies. Fractions need a density whose `fit` takes `sample_weight`.

        Returns
        -------
        self
        """
        rows = Rows.read(X, y, sample_weight).without_weightless_classes()
        require_finite(rows.X, rows.names, rows.weights)
        if self.priors is None or not isinstance(self.density, Mapping):
            require_two_classes(rows.classes)
        classes, densities = self._unfitted(rows.classes)
        code = {label: k for k, label in enumerate(rows.classes.tolist())}
        counts, weighted = np.zeros(len(classes)), to_host(rows.weighted())
        codes = to_host(rows.codes)[weighted]
        for k, (label, density) in enumerate(zip(classes.tolist(), densities, strict=True)):
            own = weighted[codes == code.get(label, -1)]
            counts[k] = len(own) if rows.weights is None else to_host(rows.weights)[own].sum()
            if not isinstance(density, Known):
                with _about(label, f"could not be fitted to its {len(own)} sample(s)"):
                    _fit(density, rows.take(own))
        return self._adopt(classes, counts, densities, rows.X.shape[1], rows.names)

    def _unfitted(self, seen: np.ndarray) -> tuple[np.ndarray, list[Any]]:
        """Return the classes, and a density of its own for each."""
        if not isinstance(self.density, Mapping):
            if Known.accepts(self.density):
                raise ValueError(
                    "density is one distribution, which cannot tell classes apart. Pass a mapping "
                    "from each label to its distribution."
                )
            return seen, [_own(self.density, label) for label in seen.tolist()]
        if missing := [label for label in seen.tolist() if label not in self.density]:
            raise ValueError(
                f"density has no entry for {name_classes(missing)}; it has {listed(self.density)}."
            )
        if len(self.density) < 2:
            raise ValueError(f"density needs two classes or more; it has {len(self.density)}.")
        classes = seen if len(seen) == len(self.density) else encode(list(self.density))[0]
        return classes, [_own(self.density[label], label) for label in classes.tolist()]

    def _adopt(
        self, classes: np.ndarray, counts: np.ndarray, densities: list[Any], p: int, names: Names
    ) -> Self:
        pairs = list(zip(classes.tolist(), densities, strict=True))
        for label, density in pairs:
            if isinstance(density, Known) and density.n_features != p:
                raise ValueError(
                    f"The distribution of {name_classes([label])} has {density.n_features} "
                    f"dimension(s), but there are {p} feature(s)."
                )
        discrete = [label for label, density in pairs if getattr(density, "discrete", False)]
        if 0 < len(discrete) < len(pairs):
            raise ValueError(
                f"The distribution of {name_classes(discrete)} is discrete and the others are not; "
                "a probability cannot be compared with a density."
            )
        self._decision = self._decide(classes, counts)
        self.classes_, self._counts, self._densities = classes, counts, densities
        self._remember_columns(p, names)
        return self

    def _decide(self, classes: np.ndarray, counts: np.ndarray) -> Decision:
        # A class with a known distribution needs no rows, if its prior is given.
        present = counts if self.priors is None else np.ones(len(classes))
        return Decision.resolve(self.priors, self.costs, classes, present)

    def _decide_again(self) -> None:
        self._decision = self._decide(self.classes_, self._counts)

    @property
    def priors_(self) -> np.ndarray:
        """The priors in use, of shape (K,)."""
        self._require_fitted()
        return self._decision.priors

    @property
    def densities_(self) -> list[Any]:
        """The fitted estimator or known distribution of each class, in the order of `classes_`."""
        self._require_fitted()
        return [d.distribution if isinstance(d, Known) else d for d in self._densities]

    def score_samples(self, X: Any) -> np.ndarray:
        """Return the log density of rows under the mixture of the classes.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, p)

        Returns
        -------
        ndarray of shape (n,)
            Minus infinity for a row that is impossible under every class.
        """
        scores, dtype = self._log_densities(X)
        with np.errstate(divide="ignore"):
            return self._decision.log_evidence(scores).astype(dtype)

    def _log_densities(self, X: Any) -> tuple[np.ndarray, Any]:
        """Return the log densities, of shape (n, K), and the dtype that results should have."""
        X, names = self._read(X)
        require_finite(X, names)
        (n, p), labels = X.shape, self.classes_.tolist()
        scores = np.full((len(labels), n), -np.inf).T
        for rows in spans(n, max(1, _BLOCK_CELLS // p)):
            values = to_host(as_float(block(X, rows)))
            for k in np.flatnonzero(self.priors_):
                with _about(labels[k], "could not score X"), np.errstate(all="ignore"):
                    scores[rows, k] = self._densities[k].score_samples(values)
        if np.isnan(scores).any():
            i, k = np.argwhere(np.isnan(scores))[0]
            raise ValueError(f"The density of {name_classes([labels[k]])} is NaN at row {i}.")
        return scores, np.float32 if result_dtype(X) == np.float32 else np.float64

    def _apply(self, X: Any, method: str) -> Array:
        scores, dtype = self._log_densities(X)
        best = scores.max(axis=1)
        if len(nowhere := np.flatnonzero(best == -np.inf)):
            warn(
                __name__,
                f"The density is zero under every class at row(s) {listed(nowhere)}, so the priors "
                "alone classify them.",
            )
        # Infinities that tie cancel: the priors then decide among the classes that reach them.
        extreme = np.isinf(best)
        scores[extreme] = np.where(scores[extreme] == best[extreme, None], 0, -np.inf)
        result = RULES[method](self._decision, scores)
        return result if method == "predict" else result.astype(dtype, copy=False)


@contextmanager
def _about(label: Any, failure: str) -> Iterator[None]:
    """Name the class in an error that its density raises."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise ValueError(f"The density of {name_classes([label])} {failure}: {error}") from error


def _own(density: Any, label: Any) -> Any:
    if Known.accepts(density):
        with _about(label, "is not a distribution with valid parameters"):
            return Known.of(density)
    if isinstance(density, type) or not (
        hasattr(density, "fit") and hasattr(density, "score_samples")
    ):
        raise ValueError(
            "density must be an estimator with fit and score_samples, or a mapping from each label "
            f"to one or to a SciPy distribution; got {density!r}."
        )
    return clone(density, safe=False)


def _fit(density: Any, rows: Rows) -> None:
    """Fit one class. Repeating rows honours whole weights in any density, bandwidth rules too."""
    n, p = rows.X.shape
    weights = np.ones(n) if rows.weights is None else to_host(rows.weights)
    takes_weights, cells = has_fit_parameter(density, "sample_weight"), weights.sum() * p
    whole = np.all(weights % 1 == 0)
    repeat = whole and (cells <= max(n * p, _MOST_REPEATED_CELLS) or not takes_weights)
    if not (repeat or takes_weights):
        raise ValueError(
            f"{type(density).__name__} takes no sample_weight, so weights must be whole numbers."
        )
    require_memory(8 * (cells if repeat else n * p), "Its rows", "Use fewer rows or columns.")
    X = to_host(as_float(rows.X))
    if repeat:
        density.fit(X.repeat(weights.astype(int), axis=0))
    else:
        density.fit(X, sample_weight=weights)
