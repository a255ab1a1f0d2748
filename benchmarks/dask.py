"""Dask's local scheduler against our own fit in memory, and against dask-ml."""

from functools import partial

import dask
import dask.array as da
from dask_ml.naive_bayes import GaussianNB

from benchmarks.harness import Case, classes
from discrim import LDA, QDA, NaiveBayes


def chunked(n, p, K):
    X, y = classes(n, p, K)
    chunks = da.from_array(X, (100_000, p), name=False), da.from_array(y, 100_000, name=False)
    return (X, y), dask.persist(*chunks)


def against_memory(model):
    arrays, chunks = chunked(2_000_000, 100, 10)
    peers = {"in memory": partial(model().fit, *arrays)}
    return Case(partial(model().fit, *chunks), peers, round(1 / 1.5, 2))


def against_dask_ml():
    _, chunks = chunked(1_000_000, 100, 10)

    def theirs():
        model = GaussianNB(classes=list(range(10))).fit(*chunks)
        dask.compute(model.theta_, model.sigma_, model.class_prior_)

    return Case(partial(NaiveBayes().fit, *chunks), {"dask-ml": theirs}, 3)


CASES = {
    f"{model.__name__} fit on Dask, 2M x 100": partial(against_memory, model)
    for model in (LDA, QDA, NaiveBayes)
}
CASES["NaiveBayes fit on Dask, 1M x 100"] = against_dask_ml
