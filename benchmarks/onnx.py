"""Exported graphs in onnxruntime, beside skl2onnx's export of scikit-learn's models."""

from functools import partial

import numpy as np
import skl2onnx
from onnxruntime import InferenceSession, SessionOptions
from sklearn import discriminant_analysis, naive_bayes, svm

import discrim
from benchmarks.harness import Case, classes

MODELS = {
    "LDA": (discrim.LDA(), discriminant_analysis.LinearDiscriminantAnalysis()),
    "QDA": (discrim.QDA(), discriminant_analysis.QuadraticDiscriminantAnalysis()),
    "NaiveBayes": (discrim.NaiveBayes(), naive_bayes.GaussianNB()),
    "SVC": (discrim.SVC(), svm.SVC()),
    "SVC, probabilities": (discrim.SVC(probability=True), svm.SVC(probability=True)),
}


def runner(graph, X):
    options = SessionOptions()
    options.log_severity_level = 3
    session = InferenceSession(graph.SerializeToString(), options)
    return partial(session.run, None, {"X": X})


def case(name, rows, dtype):
    """The peer takes float32, as is usual for it, and gives plain matrices."""
    X, y = classes(2000, 50, 5)
    new = classes(rows, 50, 5, seed=1)[0]
    ours, theirs = (model.fit(X, y) for model in MODELS[name])
    peer = skl2onnx.to_onnx(theirs, X.astype(np.float32), options={"zipmap": False})
    parts = 10 if rows > 1 and name.startswith("SVC") else 1
    peers = {"skl2onnx": runner(peer, new[: rows // parts].astype(np.float32))}
    graph = discrim.to_onnx(ours, dtype=dtype)
    return Case(runner(graph, new.astype(dtype)), peers, peer_repeats=parts)


CASES = {
    f"{name}, {rows:,} x 50, 5 classes, {dtype}": partial(case, name, rows, dtype)
    for name in MODELS
    for rows in (1, 100_000)
    for dtype in ("float32", "float64")
}
