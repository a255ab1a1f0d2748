"""Incomplete rows, against scikit-learn's IterativeImputer followed by its LDA or QDA."""

from functools import partial

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.pipeline import make_pipeline

from benchmarks.harness import Case, classes, fit_and_use
from discrim import LDA, QDA

PEERS = {LDA: partial(LinearDiscriminantAnalysis, "lsqr"), QDA: QuadraticDiscriminantAnalysis}


def prepared(model, n, p, K, share):
    X, y = classes(n, p, K)
    rng = np.random.default_rng(1)
    X = X @ (np.eye(p) + rng.standard_normal((p, p)) / np.sqrt(p))
    X[rng.random(X.shape) < share] = np.nan
    return X, y, model(incomplete="use"), make_pipeline(IterativeImputer(), PEERS[model]())


def fit(*setting):
    X, y, ours, peer = prepared(*setting)
    return Case(fit_and_use(ours, X, y), {"IterativeImputer": fit_and_use(peer, X, y)}, 5)


def predict(*setting):
    X, y, ours, peer = prepared(*setting)
    ours, peer = (partial(each.fit(X, y).predict_proba, X) for each in (ours, peer))
    return Case(ours, {"IterativeImputer": peer}, 8)


CASES = {
    f"{model.__name__} {job.__name__}, {n:,} x {p}, {K} classes, {share:.0%} missing": partial(
        job, model, n, p, K, share
    )
    for job in (fit, predict)
    for model, n, p, K, share in [
        (LDA, 40_000, 30, 3, 0.1),
        (LDA, 40_000, 30, 3, 0.3),
        (LDA, 100_000, 10, 2, 0.1),
        (LDA, 10_000, 60, 5, 0.1),
        (LDA, 300, 40, 3, 0.1),
        (QDA, 40_000, 30, 3, 0.1),
    ]
}
