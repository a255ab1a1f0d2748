"""Dask collections give the model of the same rows in memory, locally and on a cluster."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from datasets import blobs
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

from discrim import LDA, QDA, RDA, NaiveBayes, evaluate, load, summarize

pytestmark = pytest.mark.xdist_group("cluster")
X, y = blobs((300, 250, 51), p=4)
order = np.r_[np.flatnonzero(y == 2), np.flatnonzero(y != 2)]  # the first chunks have one class
X, y = X[order] + 1e5, np.array(["a", "b", "c"])[y[order]]
WEIGHTS = np.arange(len(y)) % 3 * (np.arange(len(y)) >= 20)
CHUNKS = (20, 0, 30, 1, 250, 0, 300)
TABLE = pd.DataFrame(X).add_prefix("x").assign(label=y, count=WEIGHTS)


def unknown_sizes():
    keep = da.ones(len(y), dtype=bool, chunks=(CHUNKS,))
    return [da.from_array(a, (CHUNKS, *a.shape[1:]))[keep] for a in (X, y, WEIGHTS)]


def frame():
    return dd.from_pandas(TABLE, npartitions=5)


LAYOUTS = {
    "ragged": lambda: (da.from_array(X, (CHUNKS, 3)), da.from_array(y, 100), WEIGHTS),
    "unknown sizes": unknown_sizes,
    "frame by name": lambda: (frame(), "label", "count"),
    "frame and series": lambda: (frame().iloc[:, :4], frame()["label"], WEIGHTS),
}


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as started:
        yield started


@pytest.fixture(params=["local", "cluster"])
def scheduler(request):
    if request.param == "local":
        yield
    else:
        with Client(request.getfixturevalue("cluster")):
            yield


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("model", [LDA, RDA, NaiveBayes])
def test_fit_and_lazy_prediction_equal_those_in_memory(model, layout, scheduler):
    rows, labels, weights = layout()
    ours, expected = model().fit(rows, labels, weights), model().fit(X, y, WEIGHTS)
    for method in ["predict_proba", "transform" if model is LDA else "typicality"]:
        lazy = getattr(ours, method)(rows)
        assert isinstance(lazy, da.Array)
        assert_allclose(lazy.compute(), getattr(expected, method)(X), atol=1e-9)
    assert_array_equal(ours.predict(rows).compute(), expected.predict(X))


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_cross_validation_equals_that_in_memory(layout, scheduler):
    rows, labels, weights = layout()
    ours = evaluate(QDA(), rows, labels, cv=4, sample_weight=weights)
    expected = evaluate(QDA(), X, y, cv=4, sample_weight=WEIGHTS)
    assert_allclose(ours.posterior.compute(), expected.posterior, atol=1e-9)
    for name in "predicted", "truth", "fold", "rows":
        assert_array_equal(getattr(ours, name).compute(), getattr(expected, name))
    for name in "confusion", "fold_scores", "kappa", "auc":
        assert_allclose(getattr(ours, name), getattr(expected, name))
    assert "4-fold" in str(ours)


def test_a_fit_reads_each_partition_once_and_prediction_reads_none():
    reads = []

    def read(block):
        reads.append(len(block))
        return block

    both = da.from_array(np.c_[X, y == "a"], (100, 5)).map_blocks(read, meta=X[:0])
    LDA().fit(both[:, :4], both[:, 4]).predict(both[:, :4])
    assert sum(reads) == len(y)


def test_a_worker_killed_mid_fit_changes_nothing(cluster, tmp_path):
    marker, parent = tmp_path / "killed", os.getpid()

    def die_once(block, block_id=None):
        if block_id[0] == 4 and os.getpid() != parent and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    with Client(cluster):
        rows = da.from_array(X, (75, 4)).map_blocks(die_once, meta=X[:0])
        model = QDA().fit(rows, y)
    assert marker.exists()
    assert_allclose(model.predict_proba(X), QDA().fit(X, y).predict_proba(X), atol=1e-9)


def test_the_command_line_fits_on_a_cluster(cluster, tmp_path):
    files = [tmp_path / f"{i}.csv" for i in range(3)]
    for file, rows in zip(files, np.s_[:40, 40:300, 300:], strict=True):
        TABLE[rows].drop(columns="count").to_csv(file, index=False)
    command = [Path(sys.executable).with_name("discrim"), "fit", *files, "--target", "label"]
    options = ["--scheduler", cluster.scheduler_address, "-o", tmp_path / "model"]
    subprocess.run([*command, *options], check=True)
    assert_allclose(load(tmp_path / "model").coef_, LDA().fit(X, y).coef_, rtol=1e-8)


def test_bad_partitions_are_named():
    spoilt = X.copy()
    spoilt[203, 1] = np.nan
    with pytest.raises(ValueError, match=r"partition 2.*row 3, column 1"):
        summarize(da.from_array(spoilt, (100, 4)), y)
    with pytest.raises(ValueError, match="601 rows, but y has 600"):
        summarize(da.from_array(X, (100, 4)), y[1:])
    with pytest.raises(ValueError, match="number of folds"):
        evaluate(LDA(), da.from_array(X), y, cv="loo")
