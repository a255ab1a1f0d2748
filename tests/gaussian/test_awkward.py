"""Arguments in forms that are easy to misread, and data at the edges of what a model can hold."""

import tracemalloc

import array_api_strict as strict
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from datasets import blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from discrim import (
    LDA,
    QDA,
    DiscrimWarning,
    FisherDiscriminant,
    LeastSquaresClassifier,
    NaiveBayes,
    ShrunkenCentroids,
)
from discrim.core import blocks, decision
from discrim.estimators import generative
from discrim.moments import accumulate

X, y = blobs(separation=0.5)
TEXT = np.array(["a", "b", "c"])[y]


def far(array):
    """On a device from which nothing converts by accident."""
    return strict.asarray(array, device=strict.Device("device1"))


def test_labelled_priors_and_costs_are_read_by_label():
    with pytest.raises(ValueError, match="priors names class 'A'"):
        LDA(priors=pd.Series({"c": 0.7, "b": 0.2, "A": 0.1})).fit(X, TEXT)
    assert_allclose(LDA(priors=pd.Series([0.7, 0.2, 0.1])).fit(X, TEXT).priors_, [0.7, 0.2, 0.1])
    matrix = np.array([[0, 1, 1], [1, 0, 1], [20, 20, 0]])
    table = pd.DataFrame(matrix, index=list("abc"), columns=list("abc")).iloc[::-1, [1, 2, 0]]
    expected = LDA(costs=matrix).fit(X, TEXT).predict(X)
    assert_array_equal(LDA(costs=table).fit(X, TEXT).predict(X), expected)


def test_known_priors_and_costs_follow_their_classes():
    model = LDA.from_parameters([0, 2], 1, classes=["b", "a"], costs=[[0, 9], [1, 0]])
    assert model.predict([[1.5]]).tolist() == ["b"]  # the cut moves from 1 to 1 + log(9) / 2
    model = LDA.from_parameters([0, 2], 1, pd.Series({"a": 0.1, "b": 0.9}), classes=["b", "a"])
    assert_allclose(model.priors_, [0.1, 0.9])


def test_known_variances_form_no_matrix():
    tracemalloc.start()
    model = NaiveBayes.from_parameters(np.arange(6000.0).reshape(3, -1), 2.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2000**2 / 4
    assert_allclose(model.var_, 2)


@pytest.mark.parametrize("model", [LDA, QDA, NaiveBayes])
def test_a_boundary_keeps_its_digits_and_checks_its_columns(model):
    logs = model().fit(X, y).predict_log_proba(X)
    table = pd.DataFrame(X + 1e8, columns=list("uvw"))
    boundary = model().fit(table, y).boundary(2, 0)
    assert_allclose(boundary(table), logs[:, 2] - logs[:, 0], atol=1e-5)
    with pytest.raises(ValueError, match="same order"):
        boundary(table[list("wvu")])
    with pytest.raises(ValueError, match="2 features"):
        boundary(X[:, :2])


def test_columns_named_by_text_and_numbers_are_checked():
    table = pd.DataFrame(X, columns=["age", 2020, 2021])
    with pytest.raises(ValueError, match="same order"):
        LDA().fit(table, y).predict(table[["age", 2021, 2020]])


def test_odd_labels():
    long = np.array([2**70 + k for k in y.tolist()], dtype=object)
    assert_array_equal(LDA().fit(X, long).predict(X) - 2**70, LDA().fit(X, y).predict(X))
    assert LDA().partial_fit(X, y, classes={3, 0}).classes_.tolist() == [0, 1, 2, 3]
    with pytest.raises(ValueError, match=f"no label at row {np.argmax(y == 2)}"):
        LDA().fit(X, np.ma.masked_equal(y, 2))
    with pytest.raises(ValueError, match="pass that column as y"):
        LDA().fit(X, "label")


def test_one_row_a_class_gives_the_nearest_row():
    rng = np.random.default_rng(0)
    means, truth = rng.normal(size=(10, 60)), np.arange(500) % 10
    with pytest.warns(DiscrimWarning):
        model = LDA().fit(means + 0.5 * rng.normal(size=means.shape), np.arange(10))
    assert model.score(means[truth] + 0.5 * rng.normal(size=(500, 60)), truth) > 0.99


@pytest.mark.filterwarnings("error")
def test_extreme_sizes_work_or_are_named():
    expected = QDA().fit(X, y).predict_proba(X)
    wider, tiny = np.c_[X, np.full(len(y), 1e200)], (X * 1e-39).astype(np.float32)
    assert_allclose(QDA().fit(wider, y).predict_proba(wider), expected)
    assert_allclose(QDA().fit(tiny, y).predict_proba(tiny), expected, atol=1e-4)
    with pytest.raises(ValueError, match="column 3 are too large"):
        LDA().fit(np.c_[X, y * 1e200], y)
    with pytest.raises(ValueError, match="sample_weight is 1e"):
        LDA().fit(X, y, np.full(len(y), 1e307))
    with pytest.raises(ValueError, match="too large"):
        LDA.from_parameters([0, 1], 1e300)


def test_dask_arrays_mix_with_others():
    model, lazy = LDA().fit(X, y, 2), da.from_array(X, chunks=20)
    assert_allclose(LDA().fit(lazy, y, 2).covariance_, model.covariance_)
    assert_allclose(LDA().fit(X, da.from_array(y), 2).covariance_, model.covariance_)
    assert model.score(lazy[lazy[:, 0] < np.inf], da.from_array(y)) == model.score(X, y)


@pytest.mark.parametrize(
    "model", [LDA, FisherDiscriminant, LeastSquaresClassifier, ShrunkenCentroids]
)
def test_every_model_takes_device_arrays_and_refuses_false_moments(model):
    expected = np.mean(model().fit(X, y % 2).predict(X) == y % 2)
    assert model().fit(far(X), far(y % 2)).score(far(X), far(y % 2)) == expected
    with pytest.raises(TypeError, match="summarize"):
        (model(1) if model is ShrunkenCentroids else model()).fit_moments(X)


def test_a_model_on_a_device_takes_no_batch_from_another_library():
    with pytest.raises(ValueError, match="same namespace"):
        LDA().partial_fit(far(X), far(y)).partial_fit(X, y)


@pytest.mark.parametrize("model", [LDA, QDA, NaiveBayes])
def test_a_device_is_not_waited_for_in_each_block(model, monkeypatch):
    weights, costs = np.arange(len(y)) % 3.0, 1 - np.eye(3)
    expected = model(costs=costs).fit(X, y, weights)
    monkeypatch.setattr(blocks, "DEVICE_CELLS", 60)
    monkeypatch.setattr(accumulate.Rows, "weighted", None)  # its result has to be counted
    copies, like = [], decision.like
    monkeypatch.setattr(decision, "like", lambda *args: copies.append(1) or like(*args))
    spoilt = np.where(weights[:, None] > 0, X, np.nan)
    fitted = model(costs=costs).fit(far(spoilt), far(y), far(weights))
    assert_allclose(np.from_dlpack(fitted.covariance_), expected.covariance_)
    assert_array_equal(np.from_dlpack(fitted.predict(far(X))), expected.predict(X))
    assert len(copies) == 2


@pytest.mark.parametrize("weight", [1e12, 1e15, 1e18])
def test_a_singular_class_borrows_enough_however_heavy(weight):
    flat = np.where(y[:, None] == 0, X[:, :1] * [1, 2, 3], X)
    with pytest.warns(DiscrimWarning, match="class 0"):
        model = QDA().fit(flat, y, weight)
    assert_array_equal(model.predict(flat) == 0, y == 0)


@pytest.mark.filterwarnings("ignore::discrim.DiscrimWarning")
@pytest.mark.parametrize("model", [LDA, QDA])
def test_indicators_that_decide_a_class_are_not_taken_for_a_lack_of_rows(model):
    rng = np.random.default_rng(0)
    a, kind = rng.integers(2, size=2000), rng.integers(3, size=2000)
    b = np.where(rng.random(2000) < 0.9, a, 1 - a)
    labels = 1 * (a > b)
    kind[:2], labels[:2] = 3, 2  # a level that one small class alone has
    every = np.hstack([np.eye(2)[a], np.eye(2)[b], np.eye(4)[kind]])
    fitted, fewer = model().fit(every, labels), every[:, [0, 2, 4, 5, 7]]
    assert fitted.shrinkage_ == 0
    assert_array_equal(fitted.predict(every), model().fit(fewer, labels).predict(fewer))


@pytest.mark.parametrize("model", [LDA, QDA, NaiveBayes])
def test_unsorted_sparse_rows_are_not_written_to(model):
    counts = np.rint(4 * X).astype(int)
    parts = counts[:, ::-1].flatten(), np.tile([2, 1, 0], len(y)), 3 * np.arange(len(y) + 1)
    rows = sparse.csr_matrix(parts)
    for array in (rows.data, rows.indices, rows.indptr):
        array.flags.writeable = False  # as joblib hands them to its workers
    expected = model().fit(counts, y).predict_proba(counts)
    assert_allclose(model().fit(rows, y).predict_proba(rows), expected)


def test_typicality_in_one_class_a_row_is_taken_in_runs(monkeypatch):
    monkeypatch.setattr(generative, "_DISTANCES", 30)
    model, spoilt = QDA().fit(X, y), X.copy()
    assert_allclose(model.typicality(X, y), model.typicality(X)[np.arange(len(y)), y])
    spoilt[50, 1] = np.nan
    with pytest.raises(ValueError, match="row 50, column 1"):
        model.typicality(spoilt, y)
