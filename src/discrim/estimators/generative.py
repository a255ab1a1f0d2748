"""What a Gaussian classifier can tell beyond the class: distances, densities and boundaries."""

from typing import Any, Self

import numpy as np

from discrim.core.arrays import Array, as_float, like, result_dtype, to_host
from discrim.core.blocks import block, spans
from discrim.core.decision import Decision
from discrim.core.errors import listed, name_classes
from discrim.core.inputs import as_matrix, require_finite
from discrim.core.labels import encode
from discrim.core.parameters import check_number
from discrim.core.threads import parallel_map
from discrim.estimators.gaussian import GaussianClassifier
from discrim.estimators.lazy import piecewise
from discrim.gaussian.boundary import Boundary
from discrim.gaussian.known import draw, known_moments

# The most distances held at once, where each row needs one only.
_DISTANCES = 2**23


class GaussianDensities(GaussianClassifier):
    """A Gaussian classifier, seen as a model of the rows."""

    @classmethod
    def from_parameters(
        cls,
        means: Any,
        covariance: Any,
        priors: Any = None,
        *,
        classes: Any = None,
        feature_names: Any = None,
        **parameters: Any,
    ) -> Self:
        """Return the Bayes classifier for known Gaussian classes.

        Parameters
        ----------
        means : array-like of shape (K, p), or (K,) for one feature
        covariance : float or array
            One matrix (p, p) or one for each class (K, p, p); or variances, as a number, (p,) or
            (K, p); for one feature, also (K,).
        priors : sequence or mapping by label, optional
            Equal by default.
        classes : array-like of shape (K,), optional
            The label of each row of `means`; by default 0 to K-1. Covariances, priors and costs
            that carry no labels follow the same order.
        feature_names : sequence of str, optional
        **parameters
            Other arguments of the constructor, such as `costs`.

        Returns
        -------
        estimator
            A fitted model.

        Examples
        --------
        >>> from discrim import LDA
        >>> LDA.from_parameters([0, 2], 1.0).boundary(1, 0)
        2 x0 - 2 = 0
        """
        means, names = as_matrix(np.reshape(means, (-1, 1)) if np.ndim(means) == 1 else means)
        if not np.isfinite(means).all():
            raise ValueError("means must be finite.")
        names = names if feature_names is None else tuple(feature_names)
        labels, codes = encode(np.arange(len(means)) if classes is None else classes)
        if not len(labels) == len(codes) == len(means):
            raise ValueError(f"classes must hold {len(means)} different labels, one for each mean.")
        if names and len(names) != means.shape[1]:
            raise ValueError(f"feature_names must hold {means.shape[1]} names.")
        if classes is not None:  # plain sequences follow the order of the means
            given, K, costs = labels[codes].tolist(), len(means), parameters.get("costs")
            if np.shape(priors) == (K,) and not hasattr(priors, "iloc"):
                priors = dict(zip(given, priors, strict=True))
            if costs is not None and np.shape(costs) == (K, K) and not hasattr(costs, "iloc"):
                parameters["costs"] = np.asarray(costs)[np.ix_(*[codes.argsort()] * 2)]
        model = cls(priors=priors, **parameters)
        exact = {"shrinkage": 0.0, "pooling": 0.0}
        model.set_params(**{name: exact[name] for name in exact.keys() & model.get_params()})
        shares = Decision.resolve(priors, None, labels, np.ones(len(labels))).priors
        return model.fit_moments(
            known_moments(
                as_float(means), covariance, codes, shares, labels, names, model._recipe()
            )
        )

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[Array, Array]:
        """Draw classes from the priors, and a row from each class's Gaussian.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int or numpy.random.Generator, optional

        Returns
        -------
        X : array of shape (n_samples, p)
        y : array of shape (n_samples,)
        """
        check_number("n_samples", n_samples, 1)
        model, rng = self._model, np.random.default_rng(random_state)
        codes = rng.choice(len(model.moments.classes), n_samples, p=self._fitted.decision.priors)
        X = draw(model, codes, rng)
        return X, self._labels(like(codes, X))

    def boundary(self, a: Any, b: Any) -> Boundary:
        """Return the equation of the boundary between two classes, under the priors and costs.

        Parameters
        ----------
        a : label
            The class on the positive side. Without costs, the left-hand side is its log odds.
        b : label
            The class on the negative side.

        Returns
        -------
        Boundary
        """
        model, (i, j) = self._model, self._codes([a, b]).tolist()
        if i == j:
            raise ValueError(f"A boundary needs two different classes; got {a!r} twice.")
        stakes, costs = self._fitted.decision.priors[[i, j]], self._fitted.decision.costs
        if costs is not None:
            stakes = stakes * [costs[i, j] - costs[i, i], costs[j, i] - costs[j, j]]
        if not (stakes > 0).all():
            raise ValueError(f"The priors or costs leave no boundary between {listed([a, b])}.")
        return Boundary.of(model, i, j, np.log(stakes[0] / stakes[1]))

    @piecewise
    def mahalanobis(self, X: Any) -> Array:
        """Return the squared Mahalanobis distance of each row from each class mean.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, p)

        Returns
        -------
        array of shape (n, K)
        """
        X, names = self._read_for("mahalanobis", X)
        gaussians, counts = self._model.gaussians, self.moments_.counts
        absent = like(np.where(counts > 0, 0, np.inf), X)
        return gaussians.measure(X, names, lambda d: as_float(d + absent, result_dtype(X)))

    @piecewise
    def score_samples(self, X: Any) -> Array:
        """Return each row's log density under the mixture of the classes.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, p)

        Returns
        -------
        array of shape (n,)
        """
        X, names = self._read_for("score_samples", X)
        gaussians, decision = self._model.gaussians, self._fitted.decision

        def evidence(distances: Array) -> Array:
            return as_float(
                decision.log_evidence(gaussians.log_density(distances)), result_dtype(X)
            )

        return gaussians.measure(X, names, evidence)

    @piecewise
    def typicality(self, X: Any, y: Any = None) -> Array:
        """Return the probability that a new member of a class lies farther out than each row.

        A row whose typicality is small for every class belongs to none. The probability allows for
        the error in the estimated means and covariances, and for shrinkage.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, p)
        y : array-like of shape (n,), optional
            Give each row's typicality in this one class, such as the predicted one.

        Returns
        -------
        array of shape (n, K), or (n,) with `y`
        """
        X, names = self._read_for("typicality", X)
        law, codes = self._model.typicality, np.arange(len(self.moments_.classes))
        if y is None:
            tails = self._model.gaussians.measure(
                X, names, lambda d: like(law(to_host(d), codes), d)
            )
            return as_float(tails, result_dtype(X))
        codes = self._codes(y)
        if len(codes) != X.shape[0]:
            raise ValueError(f"X has {X.shape[0]} rows, but y has {len(codes)} labels.")
        own, runs = np.empty(len(codes)), spans(len(codes), 1 + _DISTANCES // len(law.inflation))
        if len(runs) > 1:  # or a row would be named by its place in a run
            require_finite(X, names)
        for rows in runs:
            distances = to_host(self._model.gaussians.measure(block(X, rows), names, lambda d: d))
            own[rows] = distances[np.arange(len(distances)), codes[rows]]
        tails = parallel_map(lambda rows: law(own[rows], codes[rows]), spans(len(own), 2**15))
        return like(np.concatenate(tails), X, result_dtype(X))

    def _codes(self, labels: Any) -> np.ndarray:
        seen, codes = encode(labels)
        position = {label: k for k, label in enumerate(self.moments_.classes.tolist())}
        if unknown := [label for label in seen.tolist() if label not in position]:
            raise ValueError(f"There is no {name_classes(unknown)}; there are {listed(position)}.")
        return np.array([position[label] for label in seen.tolist()])[to_host(codes)]
