"""Robust fits against scikit-learn's MinCovDet, which is fitted to each class."""

from functools import partial

import numpy as np
from sklearn.covariance import MinCovDet

from benchmarks.harness import Case, classes, fit_and_use
from discrim import LDA, QDA


def fit(model, n, p, K, share):
    X, y = classes(n, p, K)
    rng = np.random.default_rng(1)
    X = X @ (np.eye(p) + rng.standard_normal((p, p)) / np.sqrt(p))
    bad = np.arange(n) < share * n
    X[bad] += 10 * rng.standard_normal((bad.sum(), p))
    ours = model(robust=True)

    def peer():
        return [MinCovDet(random_state=0).fit(X[y == k]) for k in range(K)]

    def note():
        missed, lost = (bad & ~ours.outliers_).sum(), (ours.outliers_ & ~bad).sum()
        return f"{missed} of {bad.sum():,} outliers missed, {lost} good rows lost"

    return Case(fit_and_use(ours, X, y), {"MinCovDet": peer}, 25, note=note)


CASES = {
    f"{model.__name__} fit, {n:,} x {p}, {K} classes, {share:.0%} outliers": partial(
        fit, model, n, p, K, share
    )
    for model, n, p, K, share in [
        (LDA, 40_000, 30, 2, 0.2),
        (QDA, 40_000, 30, 2, 0.2),
        (LDA, 40_000, 30, 3, 0.0),
        (QDA, 20_000, 20, 3, 0.1),
        (LDA, 100_000, 10, 2, 0.1),
        (QDA, 20_000, 60, 2, 0.1),
    ]
}
