"""SVC against scikit-learn and its Intel extension, and kernel discriminant analysis.

Beside each fit is our dual objective relative to libsvm's: a positive figure is better. Letter
and zip are read from the folder DISCRIM_DATA, and left out without it.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import svm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline

from benchmarks.harness import Case, classes, run
from discrim import SVC, DiscriminantCV, KernelDiscriminant

try:
    from sklearnex.svm import SVC as IntelSVC
except ImportError:  # it is built for x86 alone
    IntelSVC = None

FOLDER = os.environ.get("DISCRIM_DATA")


def data(source, dtype):
    if isinstance(source, str):
        frame = pd.read_csv(Path(FOLDER, f"{source}_train.csv.gz"))
        y = pd.factorize(frame.pop("class"))[0]
        return np.ascontiguousarray(frame, dtype), y
    return classes(*source, dtype=dtype, separation=1.5)


def models(X, **params):
    """Ours and the peers, on the same problem: their default gammas differ."""
    params["gamma"] = 1 / float(X.var(axis=0).sum())
    peers = {"scikit-learn": svm.SVC, "intelex": IntelSVC}
    return SVC(**params), {name: peer(**params) for name, peer in peers.items() if peer}


def dual_objective(model):
    """The sum over pairs of classes of sum(alpha) - beta'K beta / 2."""
    vectors, total = model.support_vectors_.astype(float), 0.0
    owner = np.repeat(np.arange(len(model.classes_)), model.n_support_)
    params = {"metric": model.kernel, "gamma": model.gamma, "coef0": 0, "filter_params": True}
    for a, b in combinations(range(len(model.classes_)), 2):
        beta = model.dual_coef_[b - 1] * (owner == a) + model.dual_coef_[a] * (owner == b)
        rows, beta = vectors[beta != 0], beta[beta != 0]
        total += np.abs(beta).sum() - beta @ pairwise_kernels(rows, **params) @ beta / 2
    return total


def objective_gap(ours, peers):
    return f"objective {dual_objective(ours) / dual_objective(peers['scikit-learn']) - 1:+.0e}"


def fit(source, target, dtype=np.float64, **params):
    X, y = data(source, dtype)
    ours, peers = models(X, **params)
    calls = {name: partial(peer.fit, X, y) for name, peer in peers.items()}
    return Case(partial(ours.fit, X, y), calls, target, note=partial(objective_gap, ours, peers))


def predict(source, target, dtype=np.float64):
    X, y = data(source, dtype)
    ours, peers = models(X)
    T = X[:4000]
    calls = {name: partial(peer.fit(X, y).predict, T) for name, peer in peers.items()}
    flops = len(T) * ours.fit(X, y).support_vectors_.size  # float32 does two for one
    return Case(partial(ours.predict, T), calls, target, flops)


def against_liblinear(source, loss):
    """LinearSVC's default, the squared hinge, is a smooth and easier problem than the SVM's."""
    X, y = data(source, np.float64)
    ours, peer = SVC(kernel="linear"), svm.LinearSVC(loss=loss, random_state=0)

    def primal(model):
        hinge = np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0)
        return np.sum(model.coef_**2) / 2 + hinge.sum()

    def gap():
        return f"its objective is {primal(peer) / primal(ours) - 1:+.0e}" if y.max() == 1 else ""

    calls = {f"LinearSVC, {loss}": partial(peer.fit, X, y)}
    return Case(partial(ours.fit, X, y), calls, 2, note=gap)


def words(n, p, length, K):
    """Tf-idf of n texts on K topics: their lengths vary, and the words follow Zipf's law."""
    rng, y = np.random.default_rng(0), np.arange(n) % K
    rows = np.arange(n).repeat(np.ceil(rng.lognormal(np.log(length), 0.7, n)).astype(int))
    ranks = (p ** rng.random(len(rows))).astype(int)
    topical = (rng.random(len(rows)) < 0.15) & (ranks > 10)
    columns = (ranks + 997 * y[rows] * topical) % p
    counts = sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), (n, p))
    return TfidfTransformer().fit_transform(counts), y


def shifted_words():
    """60 of 20,000 words in each row, the common ones more often."""
    rng, n, p = np.random.default_rng(0), 4000, 20_000
    y, rows = np.arange(n) % 2, np.arange(n, dtype=np.int32).repeat(60)
    columns = (p ** rng.random(len(rows)) + y[rows] * (rng.random(len(rows)) < 0.3)) % p
    return sparse.csr_matrix((np.full(len(rows), 0.1), (rows, columns.astype(np.int32))), (n, p)), y


def wide_sparse(make, kernel, method):
    X, y = make()
    params = {"kernel": kernel, "gamma": 1.0}
    kinds = {"scikit-learn": svm.SVC, "intelex": IntelSVC}
    ours, peers = SVC(**params), {name: kind(**params) for name, kind in kinds.items() if kind}
    if method == "fit":
        calls = {name: partial(peer.fit, X, y) for name, peer in peers.items()}
        return Case(partial(ours.fit, X, y), calls, 2)
    T = X[:2000]
    calls = {name: partial(peer.fit(X, y).predict, T) for name, peer in peers.items()}
    return Case(partial(ours.fit(X, y).predict, T), calls, 2)


def large_c(n, p, kernel, C):
    """Classes that overlap, on which SMO takes millions of steps. Few rows, as libsvm is slow."""
    rng, y = np.random.default_rng(0), np.arange(n) % 2
    X = rng.normal(size=(n, p)) + y[:, None] * 1.5 / np.sqrt(p)
    ours, peers = models(X, kernel=kernel, C=C)
    calls = {name: partial(peer.fit, X, y) for name, peer in peers.items()}
    return Case(partial(ours.fit, X, y), calls, 2, note=partial(objective_gap, ours, peers))


def nystroem_lda(ours):
    features = Nystroem(gamma=ours.gamma_, n_components=ours.n_landmarks, random_state=0)
    lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=ours.shrinkage)
    return Pipeline([("map", features), ("lda", lda)])


def tuned_discriminant(source):
    X, y = data(source, np.float64)
    ours = DiscriminantCV(KernelDiscriminant()).fit(X, y)
    gammas, shrinkages = (np.unique(ours.cv_results_[f"param_{p}"]) for p in ("gamma", "shrinkage"))
    grid = {"map__gamma": gammas.tolist(), "lda__shrinkage": shrinkages.tolist()}
    folds = list(StratifiedKFold(5).split(X, y))
    peer = nystroem_lda(ours.best_estimator_)
    search = GridSearchCV(peer, grid, cv=folds[:1], n_jobs=-1, refit=False)
    peers = {"GridSearchCV": partial(search.fit, X, y)}
    peers["GridSearchCV"]()  # its workers start here
    return Case(partial(ours.fit, X, y), peers, 10, peer_repeats=len(folds))


def discriminant(source, method):
    X, y = data(source, np.float64)
    ours = KernelDiscriminant().fit(X, y)
    peer = nystroem_lda(ours)
    if method == "fit":
        return Case(partial(ours.fit, X, y), {"Nystroem, LDA": partial(peer.fit, X, y)}, 2)
    return Case(partial(ours.predict, X), {"Nystroem, LDA": partial(peer.fit(X, y).predict, X)}, 2)


def first_calls():
    """Print the time of the first fit and predict in a process, with and without Numba's cache."""
    code = (
        "import sys, time, numpy as np, sklearn.base, discrim\n"
        "X = np.random.default_rng(0).normal(size=(int(sys.argv[1]), 4))\n"
        "start = time.perf_counter()\n"
        "discrim.SVC(kernel=sys.argv[2]).fit(X, np.arange(len(X)) % 3).predict(X)\n"
        "print(f'{time.perf_counter() - start:.2f} s', end='')"
    )
    print("\n| First call | Compiling | From the disk cache |\n|---|--:|--:|")
    for rows, kernel in (("150", "rbf"), ("1000", "rbf"), ("150", "linear")):
        with tempfile.TemporaryDirectory() as folder:
            call = partial(subprocess.check_output, env=os.environ | {"NUMBA_CACHE_DIR": folder})
            times = [call([sys.executable, "-c", code, rows, kernel], text=True) for _ in "12"]
        print(f"| {kernel}, {rows} rows | {times[0]} | {times[1]} |")


def label(source):
    return source if isinstance(source, str) else "{} x {}, {} classes".format(*source)


def available(*sources):
    return [source for source in sources if FOLDER or not isinstance(source, str)]


RBF_TARGETS = {  # fit, predict
    "letter": (5, 3),
    "zip": (4, 3),
    (3000, 20, 2): (5, 3),
    (3000, 200, 2): (5, 3),
    (8000, 100, 2): (5, 3),
    (20_000, 50, 2): (5, 3),
    (5000, 784, 10): (4, 3),
    (3000, 784, 3): (4, 3),
    (5000, 784, 2): (2, 2),
    (150, 4, 3): (1, 1),
}
CASES = {}
for source in available(*RBF_TARGETS):
    CASES[f"RBF fit, {label(source)}"] = partial(fit, source, RBF_TARGETS[source][0])
    CASES[f"RBF predict, {label(source)}"] = partial(predict, source, RBF_TARGETS[source][1])
for source in available("zip", (8000, 100, 2), (5000, 784, 2)):
    CASES[f"float32 RBF fit, {label(source)}"] = partial(fit, source, None, np.float32)
    CASES[f"float32 RBF predict, {label(source)}"] = partial(predict, source, None, np.float32)
for kernel in ("linear", "poly"):
    for source in available("letter", "zip", (5000, 50, 2), (150, 4, 3)):
        target = 1 if source == (150, 4, 3) else 2
        CASES[f"{kernel} fit, {label(source)}"] = partial(fit, source, target, kernel=kernel)
for loss in ("hinge", "squared_hinge"):
    for source in available("letter", "zip", (5000, 50, 2), (100_000, 20, 2), (10_000, 200, 2)):
        CASES[f"linear fit, {label(source)}, {loss}"] = partial(against_liblinear, source, loss)
TEXTS = {
    "4000 x 20000": shifted_words,
    "messages, 5000 x 8000": partial(words, 5000, 8000, 14, 2),
    "articles, 3000 x 50000, 10 classes": partial(words, 3000, 50_000, 200, 10),
}
for name, kernel, method in product(TEXTS, ("rbf", "linear"), ("fit", "predict")):
    CASES[f"sparse {kernel} {method}, {name}"] = partial(wide_sparse, TEXTS[name], kernel, method)
for n, p, kernel, C in ((1000, 2, "rbf", 1e4), (1000, 5, "rbf", 1e4), (600, 10, "poly", 1e3)):
    CASES[f"large C, {kernel}, {n} x {p}, C = {C:.0f}"] = partial(large_c, n, p, kernel, C)
for method in ("fit", "predict"):
    for source in ((500, 10, 3), (5000, 20, 3), (100_000, 20, 5)):
        CASES[f"KernelDiscriminant {method}, {label(source)}"] = partial(
            discriminant, source, method
        )
for source in ((300, 10, 2), (1000, 20, 3)):
    CASES[f"KernelDiscriminant tuning, {label(source)}"] = partial(tuned_discriminant, source)


def main(patterns):
    if patterns != ["first"]:
        run(CASES, patterns)
    if not patterns or "first" in patterns:
        first_calls()
