"""The Gaussian models through every interface, on shapes that they were not tuned to."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

from benchmarks.harness import Case, classes, fit_and_use
from discrim import LDA, QDA, NaiveBayes

PEERS = {
    LDA: partial(LinearDiscriminantAnalysis, solver="lsqr"),
    QDA: partial(QuadraticDiscriminantAnalysis, solver="eigen"),
    NaiveBayes: GaussianNB,
}
SHAPE = (150_000, 37, 6)


def names(y):
    return np.char.add("class ", y.astype(str))


def separate_columns(X):
    return {f"x{j}": column.copy() for j, column in enumerate(X.T)}


FORMS = {
    "Fortran order": lambda X, y: (np.asfortranarray(X), y),
    "float32": lambda X, y: (X.astype(np.float32), y),
    "uint8": lambda X, y: ((20 * X + 128).astype(np.uint8), y),
    "offset 1e6": lambda X, y: (X + 1e6, y),
    "text labels": lambda X, y: (X, names(y)),
    "object labels": lambda X, y: (X, names(y).astype(object)),
    "pandas": lambda X, y: (pd.DataFrame(separate_columns(X), copy=False), pd.Series(names(y))),
    "pandas, one block": lambda X, y: (pd.DataFrame(X).add_prefix("x"), pd.Series(names(y))),
    "Polars": lambda X, y: (pl.DataFrame(separate_columns(X)), pl.Series(names(y))),
    "sorted labels": lambda X, y: (X[y.argsort()], np.sort(y)),
    "1000:1": lambda X, y: (X, np.arange(len(y)) % 1001 == 0),
    "sparse": lambda X, y: (sparse.csr_array(X * (X > 2)), y),
}
SHAPES = {
    "1 column": (1_000_000, 1, 2),
    "2 classes": (200_000, 64, 2),
    "3000 x 20": (3000, 20, 4),
    "5000 classes": (100_000, 6, 5000),
    "5000 columns": (400, 5000, 3),
}


def build(model, method, shape=SHAPE, form=lambda X, y: (X, y)):
    X, y = form(*classes(*shape))
    ours, peer = model(), PEERS[model]()
    if shape[1] > shape[0] and model is LDA:
        peer = LinearDiscriminantAnalysis()
    dense = (
        (lambda: X.toarray()) if sparse.issparse(X) else (lambda: X)
    )  # no peer takes sparse rows
    if method == "fit":
        row = dense()[:1]
        peers = {"scikit-learn": lambda: peer.fit(dense(), y).predict(row)}
        return Case(fit_and_use(ours, X, y), peers)
    ours.fit(X, y), peer.fit(dense(), y)
    X = X[:5000] if shape[2] > 1000 else X
    return Case(partial(ours.predict, X), {"scikit-learn": lambda: peer.predict(dense())})


def weighted():
    X, y = classes(*SHAPE)
    w = np.random.default_rng(0).uniform(0.5, 2, len(y))
    ours, peer = (fit_and_use(each(), X, y, sample_weight=w) for each in (NaiveBayes, GaussianNB))
    return Case(ours, {"GaussianNB": peer})


def stream(model, X, y, size):
    """Fit in batches, and then predict a row, since our models are solved only when used."""
    fitted, labels = model(), np.unique(y)
    for start in range(0, len(y), size):
        fitted.partial_fit(X[start : start + size], y[start : start + size], labels)
    return fitted.predict(X[:1])


def in_batches(model, size):
    X, y = classes(max(200, 15 * size), *SHAPE[1:])
    ours, peer = (partial(stream, each, X, y, size) for each in (model, GaussianNB))
    return Case(ours, {"GaussianNB": peer})


def wide_rows():
    """The peer is our own time for a quarter of the rows, times four, so linear is a ratio of 1."""
    X, y = classes(800, 5000, 3)
    model = partial(LDA, shrinkage=0.5)
    peers = {"4 x 200 rows": partial(stream, model, X[:200], y[:200], 1)}
    return Case(partial(stream, model, X, y, 1), peers, peer_repeats=4)


def transform():
    X, y = classes(*SHAPE)
    ours, peer = LDA().fit(X, y), LinearDiscriminantAnalysis(solver="eigen").fit(X, y)
    return Case(partial(ours.transform, X), {"scikit-learn": partial(peer.transform, X)})


def under_joblib():
    X, y = classes(400_000, 100, 6)
    score = partial(cross_val_score, LDA(), X, y, cv=4)
    return Case(partial(score, n_jobs=2), {"n_jobs=1": score})


CASES = {}
for model in PEERS:
    for method in "fit", "predict":
        for name, form in FORMS.items():
            CASES[f"{model.__name__} {method}, {name}"] = partial(build, model, method, form=form)
        for name, shape in SHAPES.items():
            if model is not QDA or shape[1] < shape[0]:  # the peer cannot fit it
                CASES[f"{model.__name__} {method}, {name}"] = partial(build, model, method, shape)
    for size in 1, 10_000:
        name = f"{model.__name__} partial_fit, batches of {size:,}"
        CASES[name] = partial(in_batches, model, size)
CASES["LDA partial_fit, 800 x 5000, row by row"] = wide_rows
CASES["NaiveBayes fit, weights"] = weighted
CASES["LDA transform"] = transform
CASES["LDA cross_val_score, n_jobs=2"] = under_joblib
