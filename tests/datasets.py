"""Real data sets, R's answers on them, and generated classes."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

DATA = Path(__file__).parent / "data"
REFERENCES = ["iris", "wine", "default", "smarket", "penguins", "vowel"]


def locate(name, beside="."):
    """A file of the project, or else of the folder DISCRIM_DATA; skips the test without it."""
    for bundled in (DATA, DATA.parents[1] / "examples"):
        if (bundled / name).exists():
            return bundled / name
    folder = os.environ.get("DISCRIM_DATA")
    if not folder or not (path := Path(folder) / beside / name).exists():
        pytest.skip(f"{name} needs DISCRIM_DATA")
    return path


def table(name, features=None):
    """The complete rows of a file, as a data frame of features and an array of labels."""
    frame = pd.read_csv(locate(name))
    features = features or [column for column in frame if column != "class"]
    frame = frame.dropna(subset=features)
    return frame[features], frame["class"].to_numpy()


def reference(name):
    """R's answers, the training rows and the evaluation rows: (answers, X, y, X_eval, y_eval)."""
    answers = json.loads(locate(f"{name}.json", "../reference").read_text())
    X, y = table(answers["train_file"], answers["features"])
    T, t = table(answers["test_file"] or answers["train_file"], answers["features"])
    return answers, X.to_numpy(float), y, T.to_numpy(float), t


def blobs(counts=(30, 22, 17), p=3, seed=0, separation=1.2):
    """Overlapping Gaussian classes with unequal covariances, rows shuffled: (X, y)."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    X = rng.normal(size=(len(y), p))
    for k in range(len(counts)):
        mixing = np.eye(p) + 0.4 * rng.normal(size=(p, p)) / np.sqrt(p)
        X[y == k] = X[y == k] @ mixing + separation * rng.normal(size=p)
    return X, y
