"""LDA, QDA and naive Bayes against scikit-learn's fastest solver."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from benchmarks.harness import Case, call, classes, fit_and_use
from discrim import LDA, QDA, NaiveBayes


def peers(model, n, p, shrinkage=None):
    if model is NaiveBayes:
        return {"GaussianNB": GaussianNB()}
    if model is QDA:
        return {s: QuadraticDiscriminantAnalysis(solver=s) for s in ("eigen", "svd")}
    solvers = ["lsqr", "eigen"] if shrinkage else ["lsqr", "eigen", "svd"]
    if p > n and not shrinkage:
        solvers = ["svd"]
    return {s: LinearDiscriminantAnalysis(solver=s, shrinkage=shrinkage) for s in solvers}


def fit(model, n, p, K, target, dtype=np.float64, shrinkage=None):
    X, y = classes(n, p, K, dtype)
    ours = model(shrinkage=shrinkage) if shrinkage else model()
    theirs = peers(model, n, p, shrinkage)
    calls = {name: fit_and_use(peer, X, y) for name, peer in theirs.items()}
    flops = 3 * n * p if model is NaiveBayes else n * p * min(n, p)
    return Case(fit_and_use(ours, X, y), calls, target, flops, X.nbytes)


def beside_ledoit_wolf(n, p, K):
    X, y = classes(n, p, K)
    calls = {name: fit_and_use(peer, X, y) for name, peer in peers(LDA, n, p, "auto").items()}
    return Case(fit_and_use(LDA(), X, y), calls, 1)


def predict(model, method, n, p, K, target, dtype=np.float64):
    X, y = classes(max(n, 150), p, K, dtype)
    some = slice(max(100_000, 4 * p * K))
    name, peer = next(iter(peers(model, n, p).items()))  # all solvers predict alike
    ours, peer = model().fit(X[some], y[some]), peer.fit(X[some], y[some])
    X = X[:n]
    flops = n * K * p * {LDA: 2, QDA: p, NaiveBayes: 4}[model] * X.itemsize / 8
    calls = {name: partial(getattr(peer, method), X)}
    return Case(partial(getattr(ours, method), X), calls, target, flops, X.nbytes)


def categories(method, form, n=200_000, p=20, levels=10, K=5):
    rng = np.random.default_rng(0)
    y = rng.integers(K, size=n)
    codes = (rng.integers(levels, size=(n, p)) + y[:, None] * (rng.random((n, p)) < 0.1)) % levels
    words = np.array([f"level {i}" for i in range(levels)], dtype=object)
    X = pd.DataFrame(words[codes]).add_prefix("x")
    X = {"pandas text": X, "pandas categories": X.astype("category"), "Polars text": X}[form]
    X = pl.from_pandas(X) if "Polars" in form else X
    ours, peer = NaiveBayes(), make_pipeline(OrdinalEncoder(), CategoricalNB())
    ours, peer = (call(each, method, X, y) for each in (ours, peer))
    return Case(ours, {"OrdinalEncoder + CategoricalNB": peer}, 2)


M = 1_000_000
CASES = {
    "LDA fit, 1M x 100, 10 classes": partial(fit, LDA, M, 100, 10, 8),
    "LDA fit, 4M x 10, 3 classes": partial(fit, LDA, 4 * M, 10, 3, 8),
    "LDA fit, float32, 60k x 784, 10 classes": partial(fit, LDA, 60_000, 784, 10, 2.5, np.float32),
    "LDA fit, float32, 100k x 512, 1000 classes": partial(
        fit, LDA, 100_000, 512, 1000, 4, np.float32
    ),
    "Shrunk LDA fit, 200 x 4000": partial(fit, LDA, 200, 4000, 2, 200, shrinkage=0.5),
    "QDA fit, 1M x 100, 10 classes": partial(fit, QDA, M, 100, 10, 6),
    "QDA fit, 800k x 87, 3 classes": partial(fit, QDA, 800_000, 87, 3, 8),
    "QDA fit, 800k x 87, 7 classes": partial(fit, QDA, 800_000, 87, 7, 8),
    "NaiveBayes fit, 1M x 100, 10 classes": partial(fit, NaiveBayes, M, 100, 10, 5),
}
for model, target in ((LDA, 2.5), (QDA, 3), (NaiveBayes, 8)):
    for method in ("predict", "predict_proba"):
        for shape, (n, p, K) in {"1M x 100": (M, 100, 10), "4M x 10": (4 * M, 10, 3)}.items():
            name = f"{model.__name__} {method}, {shape}, {K} classes"
            CASES[name] = partial(predict, model, method, n, p, K, target)
    CASES[f"{model.__name__} fit, 150 x 4"] = partial(fit, model, 150, 4, 3, 2)
    CASES[f"{model.__name__} predict_proba, one row"] = partial(
        predict, model, "predict_proba", 1, 4, 3, 4
    )
for n, p, K in [
    (200_000, 50, 5),
    (600_000, 73, 7),
    (300_000, 120, 12),
    (500_000, 40, 20),
    (100_000, 200, 20),
]:
    name = f"LDA predict, {n:,} x {p}, {K} classes"
    CASES[name] = partial(predict, LDA, "predict", n, p, K, 2.5)
for method in ("fit", "predict_proba"):
    for form in ("pandas text", "pandas categories", "Polars text"):
        CASES[f"NaiveBayes {method}, 200k x 20, {form}"] = partial(categories, method, form)

# Outside the textbook region the default also tunes and calibrates, which the peers do not.
for model, n, p, K in [
    (LDA, 300, 64, 2),
    (LDA, 2500, 256, 10),
    (LDA, 10_000, 784, 10),
    (LDA, 100, 2000, 2),
    (QDA, 500, 30, 2),
    (QDA, 2500, 256, 5),
    (NaiveBayes, 400, 5000, 4),
]:
    name = f"Few rows: {model.__name__} fit, {n:,} x {p}, {K} classes"
    CASES[name] = partial(fit, model, n, p, K, 2)
    if model is LDA:
        CASES[f"{name}, beside Ledoit-Wolf"] = partial(beside_ledoit_wolf, n, p, K)
for n, p, K in [
    (30, 10, 2),
    (60, 30, 3),
    (100, 40, 2),
    (200, 100, 5),
    (400, 200, 2),
    (600, 128, 2),
]:
    name = f"Few rows: LDA fit, {n:,} x {p}, {K} classes, beside Ledoit-Wolf"
    CASES[name] = partial(beside_ledoit_wolf, n, p, K)
