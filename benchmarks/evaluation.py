"""Cross-validation, tuning and permutation tests against refitting with scikit-learn, and MASS."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.model_selection import (
    GridSearchCV,
    LeaveOneOut,
    cross_val_predict,
    permutation_test_score,
)

from benchmarks.harness import Case, SelfTimed, UnavailableError, classes, fit_and_use
from discrim import LDA, QDA, DiscriminantCV, evaluate, permutation_test

# The fastest solver, and the only one besides "eigen" that shrinks.
Peer = partial(LinearDiscriminantAnalysis, solver="lsqr")
QuadraticPeer = partial(QuadraticDiscriminantAnalysis, solver="eigen")


def leave_one_out(model, peer):
    X, y = classes(2000, 50, 3)
    peers = {"cross_val_predict": partial(cross_val_predict, peer, X, y, cv=LeaveOneOut())}
    return Case(lambda: evaluate(model, X, y, "loo").predicted, peers, 1000)


def beside_mass(model, n, p, K):
    """MASS has the closed form too. It is timed inside R, and must predict the same classes."""
    if not shutil.which("Rscript"):
        raise UnavailableError("Rscript is not on the path")
    X, y = classes(n, p, K)
    function = model.__name__.lower()
    theirs = np.empty_like(y)

    def in_r(budget):
        with TemporaryDirectory() as folder:
            table = Path(folder, "table")
            np.column_stack([y, X]).T.tofile(table)
            script = Path(__file__).with_name("mass.R")
            command = ["Rscript", script, function, table, str(n), str(budget)]
            best, *predicted = subprocess.check_output(command, text=True).split()
        theirs[:] = np.array(predicted, int)
        return float(best)

    def ours():
        result = evaluate(model(), X, y, "loo")
        return result.predicted, result.posterior

    def note():
        return f"{np.mean(ours()[0] == theirs):.2%} agree"

    return Case(ours, {f"{function}(CV=TRUE)": SelfTimed(in_r)}, 2, note=note)


@contextmanager
def busy_process():
    loop = "print(flush=True)\nwhile True: pass"
    with subprocess.Popen([sys.executable, "-c", loop], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            yield
        finally:
            process.kill()


def beside_busy_process(job, n, p):
    """The peer is the same job alone, so the target of twice its time is a ratio of 0.5."""
    X, y = classes(n, p, 3)

    def repeatedly():  # or the best time would be that of a lucky moment
        return [job(X, y) for _ in range(10)]

    return Case(repeatedly, {"alone": repeatedly}, 0.5, hindrance=busy_process)


def tuning(model, peer, n, p, K, target):
    X, y = classes(n, p, K)
    grid = {"shrinkage": np.logspace(-4, 0, 20).tolist()}
    peers = {"GridSearchCV": fit_and_use(GridSearchCV(peer, grid), X, y)}
    return Case(fit_and_use(DiscriminantCV(model, grid), X, y), peers, target)


def permutations(shrinkage=None):
    X, y = classes(300, 64, 2)
    peer = partial(permutation_test_score, Peer(shrinkage=shrinkage), X, y, n_permutations=1000)
    ours = partial(permutation_test, LDA(shrinkage=shrinkage or "auto"), X, y, random_state=0)
    return Case(ours, {"permutation_test_score": peer}, 50)


def ten_folds():
    """The peer is our own fit and predict, so the target of twice its time is a ratio of 0.5."""
    X, y = classes(1_000_000, 100, 10)
    peers = {"one fit and predict": lambda: LDA().fit(X, y).predict(X)}
    return Case(lambda: evaluate(LDA(), X, y, 10).accuracy, peers, 0.5)


CASES = {
    "LDA leave-one-out, 2000 x 50": partial(leave_one_out, LDA(), Peer()),
    "QDA leave-one-out, 2000 x 50": partial(leave_one_out, QDA(), QuadraticPeer()),
    **{
        f"{model.__name__} leave-one-out, {n:,} x {p}, beside MASS": partial(
            beside_mass, model, n, p, K
        )
        for model in (LDA, QDA)
        for n, p, K in [(150, 4, 3), (1000, 10, 3), (2000, 20, 3), (4000, 50, 3), (100_000, 30, 5)]
    },
    "20 shrinkage values x 5 folds, 20,000 x 100": partial(
        tuning, LDA(), Peer(), 20_000, 100, 3, 50
    ),
    "20 shrinkage values of QDA x 5 folds, 17,000 x 90": partial(
        tuning, QDA(), QuadraticPeer(), 17_000, 90, 4, 75
    ),
    "1000 permutations x 5 folds, 300 x 64": permutations,
    "1000 permutations of shrunk LDA x 5 folds, 300 x 64": partial(permutations, 0.2),
    "10 folds, 1M x 100": ten_folds,
    "Beside a busy process: evaluate, 400 x 200": partial(
        beside_busy_process, partial(evaluate, LDA()), 400, 200
    ),
    "Beside a busy process: QDA fit, 1500 x 150": partial(
        beside_busy_process, QDA().fit, 1500, 150
    ),
}
