"""The rest of the textbook against the nearest peers."""

from functools import partial
from itertools import islice

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV
from sklearn.model_selection import (
    GridSearchCV,
    LeaveOneOut,
    cross_val_score,
    permutation_test_score,
)
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Case, call, classes
from discrim import (
    LDA,
    QDA,
    FisherDiscriminant,
    KernelDiscriminant,
    LeastSquaresClassifier,
    ShrunkenCentroids,
    Standardized,
    evaluate,
    permutation_test,
)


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


def leave_one_out(ours, peer, n, p, K):
    """The peer is timed on a few of the rows."""
    X, y = classes(n, p, K)
    folds = list(islice(LeaveOneOut().split(X), 10))
    peers = {"cross_val_score": partial(cross_val_score, peer(p), X, y, cv=folds)}
    return Case(partial(evaluate, ours, X, y, "loo"), peers, 10, peer_repeats=n / len(folds))


def closed_form(n, p, K):
    X, y = classes(n, p, K)
    peer = RidgeClassifierCV(alphas=[1e-9], store_cv_results=True)
    ours = partial(evaluate, LeastSquaresClassifier(), X, y, "loo")
    return Case(ours, {"RidgeClassifierCV": partial(peer.fit, X, y)}, 2)


def shuffles(ours, peer, n, p, K):
    """The peer is timed on two of the hundred labellings."""
    X, y = classes(n, p, K)
    loop = partial(permutation_test_score, peer(p), X, y, n_permutations=1)
    ours = partial(permutation_test, ours, X, y, n_permutations=99, random_state=0)
    return Case(ours, {"permutation_test_score": loop}, 10, peer_repeats=50)


def plain_lda(p):
    return LinearDiscriminantAnalysis(solver="lsqr" if p < 1000 else "svd")


def plain_ridge(p):
    return RidgeClassifier()


def nystroem_lda(p):
    features = Nystroem(gamma=1 / p, n_components=1000, random_state=0)
    lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.2)
    return make_pipeline(StandardScaler(), features, lda)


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
for n, p, K in [(1000, 20, 2), (10_000, 20, 2), (10_000, 50, 10)]:
    name = f"Least squares leave-one-out in closed form, {n:,} x {p}, {K} classes"
    CASES[name] = partial(closed_form, n, p, K)
for name, ours, peer in [
    ("Fisher", FisherDiscriminant(), plain_lda),
    ("Least squares", LeastSquaresClassifier(), plain_ridge),
    ("Kernel", Standardized(KernelDiscriminant()), nystroem_lda),
]:
    for job, case in {"leave-one-out": leave_one_out, "99 shuffles": shuffles}.items():
        for n, p in [(1000, 20), (100, 20_000)]:
            CASES[f"{name} {job}, {n:,} x {p:,}"] = partial(case, ours, peer, n, p, 2)
