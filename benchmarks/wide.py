"""Wide tables: whole reports and jobs of many fits, beside fits of scikit-learn's default LDA."""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, permutation_test_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline

from benchmarks.harness import Case, classes
from discrim import (
    LDA,
    QDA,
    RDA,
    DiscriminantCV,
    NaiveBayes,
    ShrunkenCentroids,
    StepwiseSelector,
    analyze,
    evaluate,
    permutation_test,
)

WIDE = 200, 20_000
THRESHOLDS = {"shrink_threshold": np.linspace(0.1, 3, 30)}


def beside_fits(ours, X, y, fits, target=None):
    peer = {f"{fits} x scikit-learn's LDA fit": lambda: LinearDiscriminantAnalysis().fit(X, y)}
    return Case(ours, peer, target, peer_repeats=fits)


def report(n, p, K, form, fits):
    """Read the table, analyse it and write the text."""
    X, y = classes(n, p, K, separation=8)
    table = pd.DataFrame(X.round(5)).add_prefix("x").assign(group=y)
    if form == "CSV":
        path = Path(os.environ.get("DISCRIM_BENCH", tempfile.gettempdir()), f"wide_{n}_{p}_{K}.csv")
        if not path.exists():
            pl.from_pandas(table).write_csv(path)
        table = path
    return beside_fits(lambda: str(analyze(table, "group")), X, y, fits, target=1)


def leave_one_out(model, n, p):
    X, y = classes(n, p, 3, separation=8)
    return beside_fits(lambda: evaluate(model, X, y, cv="loo"), X, y, fits=n)


def permutations(model, peer, n, p):
    """Shuffle 99 times. The peer does a part of that, and a grid search just one fit."""
    X, y = classes(n, p, 3, separation=8)
    ours = partial(permutation_test, model, X, y, n_permutations=99, random_state=0)
    if isinstance(peer, GridSearchCV):
        some = n - n // 5
        tuned = {"500 x a grid search": lambda: peer.fit(X[:some], y[:some])}
        return Case(ours, tuned, 10, peer_repeats=500)
    theirs = partial(permutation_test_score, peer, X, y, n_permutations=4)
    return Case(ours, {f"{type(peer).__name__}, shuffled": theirs}, 10, peer_repeats=20)


def fit(model, n, p, fits):
    X, y = classes(n, p, 3, separation=8)
    return beside_fits(lambda: model.fit(X, y), X, y, fits)


CASES = {
    **{
        f"analyze {n} x {p}, {K} classes, {form}": partial(report, n, p, K, form, fits)
        for n, p, K, fits in [
            (*WIDE, 2, 3),
            (*WIDE, 5, 3),
            (60, 50_000, 2, 3),
            (500, 5000, 8, 3),
            (6000, 2000, 3, 1),
        ]
        for form in ("pandas", "CSV")
    },
    **{
        f"leave-one-out {name} {n} x {p}": partial(leave_one_out, model, n, p)
        for n, p in [WIDE, (60, 50_000)]
        for name, model in {
            "LDA": LDA(),
            "QDA": QDA(),
            "RDA": RDA(),
            "naive Bayes": NaiveBayes(),
            "shrunken centroids": ShrunkenCentroids(),
            "stepwise LDA": make_pipeline(StepwiseSelector(), LDA()),
        }.items()
    },
    **{
        f"permutations {name} 100 x {p}": partial(permutations, model, peer, 100, p)
        for p in (2000, 20_000)
        for name, model, peer in [
            ("LDA", LDA(), LinearDiscriminantAnalysis()),
            ("QDA", QDA(), LinearDiscriminantAnalysis()),  # scikit-learn's QDA needs more rows
            ("naive Bayes", NaiveBayes(), GaussianNB()),
            ("centroids", ShrunkenCentroids(), GridSearchCV(NearestCentroid(), THRESHOLDS)),
        ]
    },
    "stepwise 200 x 20000": partial(fit, StepwiseSelector(), *WIDE, fits=1),
    "stepwise at SPSS's limits 200 x 20000": partial(
        fit, StepwiseSelector(f_enter=3.84), *WIDE, fits=1
    ),
    **{
        f"tune RDA {n} x {p}": partial(fit, DiscriminantCV(RDA()), n, p, fits=501)
        for n, p in [WIDE, (60, 50_000), (500, 5000)]
    },
}
