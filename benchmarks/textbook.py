"""The rest of the textbook against the nearest peers."""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import NearestCentroid

from benchmarks.harness import Case, call, classes
from discrim import LDA, QDA, FisherDiscriminant, LeastSquaresClassifier, ShrunkenCentroids


def versus(ours, peer, method, n, p, K):
    X, y = classes(n, p, K)
    peers = {type(peer).__name__: call(peer, method, X, y)}
    return Case(call(ours, method, X, y), peers, 2, bytes=X.nbytes)


def mahalanobis(model, n, p, K):
    X, y = classes(n, p, K)
    model.fit(X, y)
    inverses = np.linalg.inv(model.covariance_).reshape(-1, p, p)
    pairs = list(zip(np.split(model.means_, len(inverses)), inverses, strict=True))
    peers = {"cdist": lambda: [cdist(X, means, "mahalanobis", VI=VI) for means, VI in pairs]}
    return Case(partial(model.mahalanobis, X), peers, 2, len(inverses) * n * p * p, X.nbytes)


ridge = RidgeClassifier(alpha=1e-9)
path = GridSearchCV(NearestCentroid(), {"shrink_threshold": np.linspace(0.1, 4, 30)})
CASES = {
    f"{name} {method}, {n:,} x {p}, {K} classes": partial(versus, ours, peer, method, n, p, K)
    for name, ours, peer, methods, (n, p, K) in [
        ("Least squares", LeastSquaresClassifier(), ridge, "fit predict", (500_000, 100, 10)),
        ("Least squares", LeastSquaresClassifier(), ridge, "fit", (150, 4, 3)),
        ("Fisher", FisherDiscriminant(), ridge, "fit predict", (500_000, 100, 2)),
        ("Fisher, min_error", FisherDiscriminant("min_error"), ridge, "fit", (500_000, 100, 2)),
        (
            "Centroids",
            ShrunkenCentroids(1.0),
            NearestCentroid(shrink_threshold=1.0),
            "fit predict",
            (200, 20_000, 4),
        ),
        (
            "Centroids",
            ShrunkenCentroids(1.0),
            NearestCentroid(shrink_threshold=1.0),
            "fit predict",
            (200_000, 100, 10),
        ),
        ("Centroids, tuned", ShrunkenCentroids(), path, "fit", (80, 5000, 4)),
    ]
    for method in methods.split()
}
CASES["LDA mahalanobis, 20,000 x 50, 10 classes"] = partial(mahalanobis, LDA(), 20_000, 50, 10)
CASES["QDA mahalanobis, 20,000 x 50, 10 classes"] = partial(mahalanobis, QDA(), 20_000, 50, 10)
CASES["LDA mahalanobis, 500,000 x 4, 3 classes"] = partial(mahalanobis, LDA(), 500_000, 4, 3)
