"""Fisher's discriminant, least squares and shrunken centroids."""

import numpy as np
import pytest
from datasets import blobs
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from discrim import (
    LDA,
    DiscrimWarning,
    FisherDiscriminant,
    LeastSquaresClassifier,
    NaiveBayes,
    ShrunkenCentroids,
)


def unit(w):
    return np.ravel(w) / np.linalg.norm(w)


def regress(X, targets):
    return np.linalg.lstsq(np.c_[X, np.ones(len(X))], targets)[0]


def test_fisher_s_direction_maximises_the_criterion():
    X, y = blobs((40, 25), p=4)
    model = FisherDiscriminant().fit(X, y)
    gap = X[y == 1].mean(0) - X[y == 0].mean(0)
    W = 39 * np.cov(X[y == 0].T) + 24 * np.cov(X[y == 1].T)
    assert_allclose(unit(model.direction_), unit(np.linalg.solve(W, gap)))
    assert model.criterion_ == pytest.approx(gap @ np.linalg.solve(W, gap))
    assert model.criterion(np.random.default_rng(0).normal(size=(999, 4))).max() < model.criterion_
    assert_allclose(model.transform(X)[:, 0], X @ model.direction_)


@pytest.mark.parametrize(("cut", "priors"), [("bayes", None), ("midpoint", "equal")])
def test_the_bayes_and_midpoint_cuts_are_lda_s(cut, priors):
    X, y = blobs((60, 15), separation=0.5)
    fisher, lda = FisherDiscriminant(cut).fit(X, y), LDA(priors).fit(X, y)
    assert_allclose(unit(fisher.decision_function(X)), unit(lda.decision_function(X)))


@given(st.integers(0, 10**6))
def test_no_cut_has_less_weighted_error_than_min_error(seed):
    X, y = blobs((25, 15), p=2, seed=seed, separation=0.5)
    X, w = np.rint(X), np.random.default_rng(seed).uniform(0.5, 3, 40)  # many ties
    model = FisherDiscriminant("min_error").fit(X, y, w)
    z = (X @ model.direction_).round(9)
    least = min(w @ ((z > cut) != y) for cut in [-np.inf, *z])
    assert w @ (model.predict(X) != y) == pytest.approx(least)


@pytest.mark.parametrize("p", [3, 40])
def test_least_squares_equals_regression_on_indicators(p):
    X, y = blobs(p=p)
    model, expected = LeastSquaresClassifier().fit(X, y), regress(X, np.eye(3)[y])
    assert_allclose(np.vstack([model.coef_.T, model.intercept_]), expected, atol=1e-10)


@pytest.mark.parametrize("counts", [(40, 15), (30, 30)])
def test_two_class_least_squares_has_fisher_s_direction(counts):
    X, y = blobs(counts)
    model, N = LeastSquaresClassifier().fit(X, y), len(y)
    assert_allclose(np.append(model.coef_, model.intercept_), regress(X, 2 * y - 1))
    direction = unit(FisherDiscriminant().fit(X, y).direction_)
    assert_allclose(unit(model.coef_), direction)
    assert_allclose(unit(regress(X, np.where(y, N / counts[1], -N / counts[0]))[:-1]), direction)
    cuts = [m.intercept_[0] / np.linalg.norm(m.coef_) for m in (model, LDA().fit(X, y))]
    assert np.isclose(*cuts) == (counts[0] == counts[1])


def test_least_squares_masks_the_middle_class_and_lda_does_not():
    y = np.arange(600) % 3
    X = np.random.default_rng(0).normal(size=(600, 2)) + 6 * y[:, None]
    assert np.mean(LeastSquaresClassifier().fit(X, y).predict(X[y == 1]) == 1) < 0.5
    assert np.mean(LDA().fit(X, y).predict(X[y == 1]) == 1) > 0.99


def test_least_squares_on_wide_data_warns_and_works():
    X, y = blobs((40, 40), p=300, separation=0.5)
    with pytest.warns(DiscrimWarning, match="ridge"):
        assert LeastSquaresClassifier().fit(X[:30], y[:30]).score(X[30:], y[30:]) > 0.95


def test_shrunken_centroids_follow_the_formula():
    X, y = blobs(p=30, separation=0.4)
    means, n = np.array([X[y == k].mean(0) for k in range(3)]), np.bincount(y)[:, None]
    s = np.sqrt(((X - means[y]) ** 2).sum(0) / 66)
    scale = np.sqrt(1 / n - 1 / 69) * (s + np.median(s))
    d = (means - X.mean(0)) / scale
    d = np.sign(d) * np.maximum(abs(d) - 1, 0)
    truth = NaiveBayes.from_parameters(X.mean(0) + scale * d, (s + np.median(s)) ** 2, n[:, 0] / 69)
    model = ShrunkenCentroids(1.0).fit(X, y)
    assert_allclose(model.predict_proba(X), truth.predict_proba(X))
    assert (model.get_support() == d.any(axis=0)).all()


def test_shrunken_centroids_find_few_informative_columns():
    y = np.arange(480) % 4
    X = np.random.default_rng(0).normal(size=(480, 5000))
    X[:, :20] += 1.5 * (np.arange(20) % 4 == y[:, None])
    model = ShrunkenCentroids().fit(X[:80], y[:80])
    assert model.score(X[80:], y[80:]) > 0.9
    assert model.get_support()[:20].mean() > 0.9
    assert model.get_support().sum() < 1000


@pytest.mark.parametrize("model", [FisherDiscriminant, LeastSquaresClassifier, ShrunkenCentroids])
def test_bad_cells_are_named_and_offsets_change_nothing(model):
    X, y = blobs((30, 30))
    scores = model().fit(X, y).decision_function(X)
    assert_allclose(model().fit(X + 1e8, y).decision_function(X + 1e8), scores, atol=1e-5)
    X[4, 2] = np.nan
    with pytest.raises(ValueError, match="row 4, column 2"):
        model().fit(X, y)
