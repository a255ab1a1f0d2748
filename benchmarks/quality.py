"""Accuracy of the default with few rows, and calibration of typicality. Nothing here is timed."""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from discrim import LDA, QDA, RDA, NaiveBayes

ROWS_PER_COLUMN = 0.7, 1.0, 1.5, 2.5


def real_data():
    for name in "digits", "breast_cancer", "wine":
        yield name, *getattr(datasets, f"load_{name}")(return_X_y=True)
    for name in "zip_train.csv.gz", "vowel_train.csv", "letter_test.csv":
        if (path := Path(os.environ.get("DISCRIM_DATA", ".")) / name).exists():
            table = pd.read_csv(path)
            yield name.split("_")[0], table.iloc[:, :-1].to_numpy(float), table["class"].to_numpy()


def accuracy():
    print("| Data |", " | ".join(f"n = {ratio}p" for ratio in ROWS_PER_COLUMN), "|")
    print("|---|" + "--:|" * len(ROWS_PER_COLUMN))
    models = LDA(), LinearDiscriminantAnalysis(), LinearDiscriminantAnalysis("lsqr", "auto")
    for name, X, y in real_data():
        cells = []
        for n in (int(ratio * X.shape[1]) for ratio in ROWS_PER_COLUMN):
            if n < len(set(y)) + 3:
                cells.append("too few rows")
                continue
            scores = []
            for seed in range(1000, 1010 if X.shape[1] > 100 else 1030):
                train, test, _ = np.split(
                    np.random.default_rng(seed).permutation(len(y)), [n, n + 1000]
                )
                scores.append([m.fit(X[train], y[train]).score(X[test], y[test]) for m in models])
            ours, *theirs = np.mean(scores, axis=0)
            cells.append(f"{ours:.3f} ({ours - max(theirs):+.3f})")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


def calibration():
    print("| Model | Rows x columns | Shrinkage | Rejected at 5% |\n|---|---|--:|--:|")
    for model, n, p in [
        (LDA(), 1024, 256),
        (QDA(), 400, 50),
        (RDA(), 200, 50),
        (NaiveBayes(), 200, 50),
        (LDA(), 100, 50),
        (LDA(), 50, 50),
        (LDA(), 60, 500),
        (LDA(shrinkage=0.1, target="identity"), 100, 64),
        (QDA(), 100, 50),
    ]:
        rng, y, rejected = np.random.default_rng(0), np.arange(n + 1000) % 2, []
        mixing = np.diag(rng.uniform(0.5, 2, p))
        if not isinstance(model, NaiveBayes):
            mixing += rng.normal(size=(p, p)) / np.sqrt(p)
        for _ in range(20):
            X = (rng.normal(size=(len(y), p)) + 2 * y[:, None] / np.sqrt(p)) @ mixing
            rejected.append(model.fit(X[:n], y[:n]).typicality(X[n:], y[n:]) < 0.05)
        shrunk = "no" if isinstance(model, NaiveBayes) or not model.shrinkage_ else "yes"
        print(f"| `{model}` | {n} x {p} | {shrunk} | {np.mean(rejected):.1%} |", flush=True)


def main(parts):
    warnings.simplefilter("ignore")
    for part in accuracy, calibration:
        if not parts or part.__name__ in parts:
            part()
