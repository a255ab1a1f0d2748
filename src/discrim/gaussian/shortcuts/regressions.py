"""Least squares on class indicators, under many labellings of the same rows.

Whiten the rows by their total scatter, which ignores the labels, and let M hold the class means.
The sums of squares of the indicators are N in the sample, and P = n (diag(p) - pp') under the
assumed proportions p. The assumed total scatter is then I + M'(P - N)M, and the fit at z is

    p + P (I + MM'(P - N))^-1 M (z - M'p)
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import as_float
from discrim.core.rows import Rows
from discrim.gaussian.covariance import Blend
from discrim.gaussian.estimate import estimate
from discrim.gaussian.fisher import fitted_indicators, products_from
from discrim.gaussian.recipe import Recipe
from discrim.gaussian.shortcuts.learned import Relearned, can_learn
from discrim.moments.moments import Moments
from discrim.moments.thin import is_wide


@dataclass(frozen=True, eq=False)
class Regressions:
    """One fold of T tables, which serves a permutation test as `Relabelled` does."""

    train: np.ndarray  # (T, n, p), whitened
    test: np.ndarray  # (T, m, p), likewise
    counts: np.ndarray
    proportions: np.ndarray

    @classmethod
    def of(
        cls, train: Rows, test: np.ndarray, recipe: Recipe, proportions: np.ndarray
    ) -> Self | None:
        """Return None unless the rows determine the regression."""
        n, p = train.X.shape[-2:]
        if not train.counts.all() or n - len(train.classes) < p:
            return None
        labelled = estimate(Moments.of(train, "pooled"), recipe)
        if labelled.shrinkage.any() or labelled.columns.floor.any():
            return None
        keep = labelled.columns.keep  # no labelling makes a column less redundant
        one_class = replace(train, codes=np.zeros_like(train.codes), classes=train.classes[:1])
        whole = Moments.of(one_class, "pooled")
        no_ridge = np.zeros(whole.origin.shape)
        total = Blend(whole.scatter, np.zeros(1), np.ones(1), no_ridge, keep).factor()
        centred = ((as_float(X) - whole.origin) - whole.offset for X in (train.X, test))
        Z, new = (total.whiten(X[:, None])[:, 0] for X in centred)
        return cls(Z, new, train.counts, proportions)

    def log_densities(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the fits less log p, (T, P, rows, K), and which labellings need a refit.

        So Bayes' rule with the priors p chooses the largest fit.
        """
        counts, p = self.counts, self.proportions
        (T, n, _), K = self.train.shape, len(counts)
        averaging = (codes[:, None, :] == np.arange(K)[:, None]) / counts[:, None]
        flat = averaging.reshape(-1, n) @ self.train
        M = flat.reshape(T, len(codes), K, -1)
        G = M @ M.mT
        explained = np.linalg.eigvalsh(G * np.sqrt(np.outer(counts, counts)))[..., -1]
        unsafe = (1 - explained < tolerances.REMAINDER).any(axis=0)
        G[:, unsafe] = 0
        P = n * (np.diag(p) - np.outer(p, p))
        mixing = P @ np.linalg.inv(np.eye(K) + G @ (P - np.diag(counts)))
        along = (flat @ self.test.mT).reshape(T, len(codes), K, -1) - (G @ p)[..., None]
        return (mixing @ along).mT + (p - np.log(p)), np.asarray(unsafe)


@dataclass(frozen=True, eq=False)
class Ridges:
    """The same for wide tables, whose ridge regression follows from the default LDA."""

    lda: Relearned  # which scores the training rows, and then the others
    proportions: np.ndarray

    @classmethod
    def of(
        cls, train: Rows, test: np.ndarray, recipe: Recipe, proportions: np.ndarray
    ) -> Self | None:
        """Return None unless that LDA can serve every labelling."""
        n, p = train.X.shape[-2:]
        if not (is_wide(n, p) and can_learn(recipe, train.counts, p)):
            return None
        lda = Relearned.of(train, np.concatenate([train.X, test], axis=-2), recipe)
        return cls(lda, proportions) if lda else None

    def log_densities(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return what those of `Regressions` are."""
        n, p = codes.shape[-1], self.proportions
        rules = self.lda.train.rules(codes)
        scores, unsafe = self.lda.under(rules)
        factor = np.where(unsafe[:, None, None], 1, rules.factor)
        products = products_from(scores, codes, factor) / n
        products[:, unsafe] = 0
        return fitted_indicators(products, n * p) - np.log(p), unsafe
