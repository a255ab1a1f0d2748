"""Bayes' rule over any class densities."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from discrim.core.arrays import as_float, result_dtype, take_or_zero
from discrim.core.decision import Decision
from discrim.core.errors import listed, name_classes
from discrim.core.inputs import require_finite
from discrim.core.labels import encode, positions_in
from discrim.core.memory import require_memory
from discrim.core.notes import warn
from discrim.core.rows import Rows, require_two_classes
from discrim.core.types import Array, Costs, Data, Finish, Names, Priors, State
from discrim.estimators.classifier import BayesRuleClassifier
from discrim.estimators.distributions import Known
from discrim.estimators.lazy import piecewise

_MOST_REPEATED_CELLS = 10**7


class BayesClassifier(BayesRuleClassifier):
    """Bayes' rule, with priors and costs, over any class densities.

    A row that is impossible under every class gets the priors as its posteriors, with a warning.
    Fractional weights need a density whose `fit` takes `sample_weight`.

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

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.neighbors import KernelDensity
    >>> from discrim import BayesClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> BayesClassifier(KernelDensity(bandwidth=0.2)).fit(X, y).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    ignores_origin = False
    fits_others = True

    def __init__(self, density: Any, priors: Priors = None, costs: Costs = None) -> None:
        self.density = density
        self.priors = priors
        self.costs = costs

    @classmethod
    def from_distributions(
        cls, distributions: Mapping[Any, Any], priors: Priors = "equal", costs: Costs = None
    ) -> Self:
        """Return the Bayes classifier of known distributions, ready to predict without any rows.

        Parameters
        ----------
        distributions : mapping from label to SciPy distribution
        priors : "equal", sequence or mapping by label, default="equal"
        costs : array of shape (K, K) or mapping by (true, predicted) pair, optional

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
        model._set_densities(np.array([]))
        known = np.array([isinstance(density, Known) for density in model._densities])
        if not known.all():
            others = name_classes(model.classes_[~known])
            raise ValueError(f"The density of {others} needs rows: call fit instead.")
        model.n_features_in_ = model._densities[0].n_features
        model._require_comparable()
        model.class_counts_ = np.ones(len(known))
        model.decision_ = model._decide()
        return model

    def _fit_classes(self, classes: np.ndarray, counts: np.ndarray) -> None:
        if self.priors is None or not isinstance(self.density, Mapping):
            require_two_classes(classes)
        self._set_densities(classes)
        self.class_counts_ = take_or_zero(counts, positions_in(classes, self.classes_), -1)
        self.decision_ = self._decide()

    def _fit(self, rows: Rows) -> None:
        require_finite(rows.X, rows.names, rows.weights)
        live = rows.weighted()
        codes = positions_in(rows.classes, self.classes_)
        for label, k, density in zip(self.classes_, codes, self._densities, strict=True):
            own = live[rows.codes[live] == k]
            if not isinstance(density, Known):
                with _about(label, f"could not be fitted to its {len(own)} sample(s)"):
                    _fit_density(density, rows.take(own))
        self._require_comparable()

    def _set_densities(self, seen: np.ndarray) -> None:
        """Set the classes, and an unfitted density of its own for each."""
        given = self.density
        if Known.accepts(given):
            raise ValueError(
                "density is one distribution, which cannot tell classes apart. Pass a mapping "
                "from each label to its distribution."
            )
        if not isinstance(given, Mapping):
            given = dict.fromkeys(seen.tolist(), given)
        if missing := [label for label in seen.tolist() if label not in given]:
            lacking = name_classes(missing)
            raise ValueError(f"density has no entry for {lacking}; it has {listed(given)}.")
        if len(given) < 2:
            raise ValueError(f"density needs two classes or more; it has {len(given)}.")
        self.classes_ = seen if len(seen) == len(given) else encode(list(given))[0]
        self._densities = [_own_copy(given[label], label) for label in self.classes_.tolist()]

    def _require_comparable(self) -> None:
        for label, density in zip(self.classes_, self._densities, strict=True):
            if isinstance(density, Known) and density.n_features != self.n_features_in_:
                raise ValueError(
                    f"The distribution of {name_classes([label])} has {density.n_features} "
                    f"dimension(s), but there are {self.n_features_in_} feature(s)."
                )
        discrete = np.array([getattr(density, "discrete", False) for density in self._densities])
        if discrete.any() and not discrete.all():
            raise ValueError(
                f"The distribution of {name_classes(self.classes_[discrete])} is discrete and the "
                "others are not; a probability cannot be compared with a density."
            )

    def _decide(self) -> Decision:
        # A class with a known distribution needs no rows, if its prior is given.
        counts = self.class_counts_ if self.priors is None else np.ones(len(self.classes_))
        return Decision.resolve(self.priors, self.costs, self.classes_, counts)

    def _state(self) -> State:
        raise ValueError("A model file cannot hold the densities of BayesClassifier. Use pickle.")

    @property
    def densities_(self) -> list[Any]:
        """The fitted estimator or known distribution of each class, in the order of `classes_`."""
        self._require_fitted()
        return [d.distribution if isinstance(d, Known) else d for d in self._densities]

    @piecewise
    def score_samples(self, X: Data) -> np.ndarray:
        """Return each row's log density under the mixture; minus infinity if it is impossible."""
        X, names = self._read(X, "score_samples")
        with np.errstate(divide="ignore"):
            evidence = self._decision.log_evidence(self._log_densities(X, names))
        return evidence.astype(result_dtype(X))

    def _scores(self, X: np.ndarray) -> np.ndarray:
        scores = np.full((len(X), len(self.classes_)), -np.inf, order="F")
        for k in np.flatnonzero(self.priors_):
            with _about(self.classes_[k], "could not score X"), np.errstate(all="ignore"):
                scores[:, k] = self._densities[k].score_samples(X)
        return scores

    def _log_densities(self, X: Array, names: Names) -> np.ndarray:
        scores = super()._apply(X, names, lambda scores: scores)
        if np.isnan(scores).any():
            i, k = np.argwhere(np.isnan(scores))[0]
            label = name_classes([self.classes_[k]])
            raise ValueError(f"The density of {label} is NaN at row {i}.")
        return scores

    def _apply(self, X: Array, names: Names, finish: Finish) -> Array:
        scores = self._log_densities(X, names)
        best = scores.max(axis=1)
        if (best == -np.inf).any():
            rows = listed(np.flatnonzero(best == -np.inf))
            text = f"The density is zero under every class at row(s) {rows}"
            warn("impossible rows", f"{text}, so the priors alone classify them.")
        # Infinities that tie cancel: the priors then decide among the classes that reach them.
        extreme = np.isinf(best)
        scores[extreme] = np.where(scores[extreme] == best[extreme, None], 0, -np.inf)
        result = finish(scores)
        return result.astype(result_dtype(X), copy=False) if result.dtype.kind == "f" else result


@contextmanager
def _about(label: object, failure: str) -> Iterator[None]:
    """Name the class in an error that its density raises."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise ValueError(f"The density of {name_classes([label])} {failure}: {error}") from error


def _own_copy(density: object, label: object) -> BaseEstimator | Known:
    if Known.accepts(density):
        with _about(label, "is not a distribution with valid parameters"):
            return Known.of(density)
    is_estimator = hasattr(density, "fit") and hasattr(density, "score_samples")
    if isinstance(density, type) or not is_estimator:
        raise ValueError(
            "density must be an estimator with fit and score_samples, or a mapping from each label "
            f"to one or to a SciPy distribution; got {density!r}."
        )
    return clone(density, safe=False)


def _fit_density(density: BaseEstimator, rows: Rows) -> None:
    """Fit one class. Repeating rows honours whole weights in any density, bandwidth rules too."""
    n, p = rows.X.shape
    weights = rows.frequencies
    takes_weights = has_fit_parameter(density, "sample_weight")
    cells = weights.sum() * p
    whole = np.all(weights % 1 == 0)
    repeat = whole and (cells <= max(n * p, _MOST_REPEATED_CELLS) or not takes_weights)
    if not (repeat or takes_weights):
        raise ValueError(
            f"{type(density).__name__} takes no sample_weight, so weights must be whole numbers."
        )
    require_memory(8 * (cells if repeat else n * p), "Its rows", "Use fewer rows or columns.")
    X = as_float(rows.X)
    if repeat:
        density.fit(X.repeat(weights.astype(int), axis=0))
    else:
        density.fit(X, sample_weight=weights)
