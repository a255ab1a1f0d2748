"""Rows are left out of one shared covariance without its eigenvectors, and to the same effect."""

from unittest import mock

import numpy as np
import pytest
from datasets import blobs
from numpy.testing import assert_allclose
from scipy import sparse

from discrim import LDA, KernelDiscriminant, summarize
from discrim.core.linalg import times_lower, tridiagonalize
from discrim.gaussian.learning import choice

pytestmark = pytest.mark.filterwarnings("ignore::discrim.DiscrimWarning")
rng = np.random.default_rng


def table(kind):
    X, y = blobs((30, 22, 15), p=30)
    X = X.cumsum(axis=1)  # so that the best shrinkage lies between the ends
    weights = rng(0).integers(0, 4, len(y)) if kind == "weighted" else None
    if kind == "constant":
        X[:, [0, 7]] = 3
    elif kind == "redundant":
        X[:, 4] = X[:, 2] - X[:, 9]
    elif kind == "separating":
        X[:, 4] = y == 1
    elif kind == "one row's column":
        X[:, 4] = np.arange(len(y)) == 5
    elif kind == "far class":
        X[y == 2] += 1e4
    return sparse.csr_array(X) if kind == "sparse" else X, y, weights


each_table = pytest.mark.parametrize(
    "kind",
    [
        "plain",
        "weighted",
        "sparse",
        "constant",
        "redundant",
        "separating",
        "one row's column",
        "far class",
    ],
)


def without_eigenvectors():
    return mock.patch.object(choice, "Spectral", side_effect=AssertionError)


def assert_alike(found, expected, X):
    assert_allclose(found.temperature_, expected.temperature_, rtol=1e-6)
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-6)


@each_table
@pytest.mark.parametrize("target", ["diagonal", "identity"])
def test_tridiagonal_form_makes_the_choices_of_the_spectrum(kind, target, monkeypatch):
    X, y, weights = table(kind)
    expected = LDA(target=target).fit(X, y, weights)
    monkeypatch.setattr(choice, "LARGE", 1)
    with without_eigenvectors():
        found = LDA(target=target).fit(X, y, weights)
    assert found.shrinkage_ == expected.shrinkage_
    assert_alike(found, expected, X)


def test_tridiagonal_form_serves_a_large_summary(monkeypatch):
    X, y = blobs((500, 400), p=choice.LARGE)
    moments = summarize(X, y, scatter="pooled")
    with without_eigenvectors():
        found = LDA().fit_moments(moments)
        found.predict(X)
    monkeypatch.setattr(choice, "LARGE", np.inf)
    assert_alike(found, LDA().fit_moments(moments), X)


@pytest.mark.parametrize("kind", ["plain", "weighted", "sparse", "constant", "redundant"])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("shrinkage", [1e-4, 0.2, 1])
def test_whitening_calibrates_as_the_spectrum_does(kind, kernel, shrinkage, monkeypatch):
    X, y, weights = table(kind)
    with without_eigenvectors():
        found = KernelDiscriminant(kernel, shrinkage=shrinkage).fit(X, y, weights)
    monkeypatch.setattr(choice, "is_one_matrix", lambda moments: False)
    assert_alike(found, KernelDiscriminant(kernel, shrinkage=shrinkage).fit(X, y, weights), X)


def test_strips_of_a_triangle_give_the_whole_product():
    lower = np.tril(rng(0).normal(size=(2, 401, 401)))
    X = rng(1).normal(size=(1, 5, 401))
    assert_allclose(times_lower(X, lower), X @ lower.mT, atol=1e-11)


@pytest.mark.parametrize("p", [2, 150])
def test_the_tridiagonal_form_keeps_the_distances(p):
    X = rng(0).normal(size=(2 * p, p))
    diagonal, beside, rows = tridiagonalize(X.T @ X, X[:3])
    T = np.diag(diagonal) + np.diag(beside, 1) + np.diag(beside, -1)
    assert_allclose(rows @ np.linalg.solve(T, rows.T), X[:3] @ np.linalg.solve(X.T @ X, X[:3].T))
