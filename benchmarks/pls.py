"""PLS-DA beside ikpls and scikit-learn, which regress on the standardised class indicators."""

from contextlib import redirect_stdout
from functools import partial
from io import StringIO

import numpy as np
from ikpls.fast_cross_validation.numpy import PLS as FastCV
from ikpls.numpy import PLS
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_iris, load_wine

from benchmarks.harness import Case, classes
from discrim import PLSDA, permutation_test
from discrim.core.threads import thread_count

FOLDS = 7
# ikpls repeats the same work for each shuffle, so it is timed on a few and scaled up.
PEER_SHUFFLES = 10


def indicators(y):
    """One column serves two classes, which spares the peers an eigenproblem."""
    Y = 1.0 * (y[:, None] == np.unique(y))
    return Y[:, 1:] if Y.shape[1] == 2 else Y


def tall(K):
    X, y = classes(200_000, 100, K)
    X = X @ (np.eye(100) + np.random.default_rng(1).standard_normal((100, 100)) / 10)
    Y = indicators(y)
    peers = {f"ikpls, algorithm {a}": partial(PLS(a).fit, X, Y, 10) for a in (1, 2)}
    return Case(partial(PLSDA(10).fit, X, y), peers, 3, flops=200_000 * 100**2)


def spectra(K):
    """Rows of 30 latent factors and noise, so that no component runs out of variance."""
    factors, y = classes(150, 30, K)
    rng = np.random.default_rng(1)
    loadings = rng.standard_normal((30, 5000)) / np.arange(1, 31)[:, None]
    return factors @ loadings + rng.standard_normal((150, 5000)), y


def cross_validations(X, count):
    """Each way that ikpls has to give the PRESS of every number of components, for wide rows."""
    folds = np.arange(len(X)) % FOLDS

    def press(Y, predicted):
        return ((Y - predicted) ** 2).sum(axis=(1, 2))

    def by_method(model, jobs, Y):
        with redirect_stdout(StringIO()):
            return sum(
                model.cross_validate(X, Y, count, folds, press, n_jobs=jobs, verbose=0).values()
            )

    def by_loop(Y):
        total = 0
        for f in range(FOLDS):
            model = PLS(1, copy=False).fit(X[folds != f], Y[folds != f], count)
            total += press(Y[folds == f], model.predict(X[folds == f]))
        return total

    ways = {"ikpls": by_loop, "ikpls, fast CV": partial(by_method, FastCV(1), 1)}
    if thread_count() > 1:
        ways["ikpls, in parallel"] = partial(by_method, PLS(1), thread_count())
    return ways


def choosing(K):
    X, y = spectra(K)
    Y = indicators(y)

    def choose_and_fit(cross_validate):
        return PLS(1).fit(X, Y, int(cross_validate(Y).argmin()) + 1)

    ways = cross_validations(X, 15)
    peers = {name: partial(choose_and_fit, way) for name, way in ways.items()}
    return Case(partial(PLSDA().fit, X, y), peers, 2)


def shuffles(model, K, target):
    X, y = spectra(K)
    Y = indicators(y)
    rng = np.random.default_rng(0)

    def some(cross_validate):
        return [cross_validate(rng.permutation(Y)) for _ in range(PEER_SHUFFLES)]

    peers = {name: partial(some, way) for name, way in cross_validations(X, 5).items()}
    ours = partial(permutation_test, model, X, y, FOLDS, 1000, random_state=0)
    return Case(ours, peers, target, peer_repeats=1000 / PEER_SHUFFLES)


def small(load, count):
    X, y = load()
    Y = indicators(y)
    peers = {"scikit-learn": lambda: PLSRegression(count).fit(X, Y).predict(X).argmax(axis=1)}
    return Case(lambda: PLSDA(count).fit(X, y).predict(X), peers, 2)


CASES = {
    **{f"Fit, 200,000 x 100, 10 components, {K} classes": partial(tall, K) for K in (2, 5)},
    **{f"Choose among 15, 150 x 5,000, {K} classes": partial(choosing, K) for K in (2, 4)},
    "1,000 shuffles, 5 components": partial(shuffles, PLSDA(5), 2, 50),
    "1,000 shuffles, 5 components, not calibrated": partial(
        shuffles, PLSDA(5, calibrate=False), 2, 50
    ),
    "1,000 shuffles, 5 components, 4 classes": partial(shuffles, PLSDA(5), 4, 50),
    "1,000 shuffles, choosing again in each fold": partial(shuffles, PLSDA(), 2, None),
    "Small: iris": partial(small, partial(load_iris, return_X_y=True), 2),
    "Small: wine": partial(small, partial(load_wine, return_X_y=True), 3),
    "Small: 200 x 10, 2 classes": partial(small, partial(classes, 200, 10, 2), 2),
    "Small: 60 x 50, calibrated": partial(small, partial(classes, 60, 50, 3), 3),
}
