"""Distances, densities, typicality, boundaries and known Gaussians."""

import numpy as np
import pandas as pd
import pytest
from datasets import blobs
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from discrim import LDA, QDA, RDA, NaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore::discrim.DiscrimWarning")
MODELS = [LDA(), QDA(), RDA(), NaiveBayes(), NaiveBayes(pooled=True), LDA(shrinkage=0.3)]


def covariances(model):
    return np.broadcast_to(model.covariance_, (len(model.classes_), *model.covariance_.shape[-2:]))


@pytest.mark.parametrize("p", [1, 5, 90])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_distances_and_densities_equal_scipy(model, p):
    X, y = blobs(p=p)
    model.fit(X, y)
    pairs = list(zip(model.means_, covariances(model), strict=True))
    distances = [cdist(X, [m], "mahalanobis", VI=np.linalg.inv(S))[:, 0] ** 2 for m, S in pairs]
    assert_allclose(model.mahalanobis(X), np.transpose(distances), rtol=1e-7, atol=1e-12)
    logs = np.transpose([stats.multivariate_normal(m, S).logpdf(X) for m, S in pairs])
    assert_allclose(model.score_samples(X), logsumexp(logs + np.log(model.priors_), 1), rtol=1e-8)


def test_typicality_in_one_dimension_is_a_t_prediction_interval():
    X, y = blobs((7, 9), p=1)
    own = X[y == 0, 0]
    t = (X[:, 0] - own.mean()) / (own.std(ddof=1) * np.sqrt(1 + 1 / 7))
    for model in QDA(), QDA(ddof=0), NaiveBayes():
        assert_allclose(model.fit(X, y).typicality(X)[:, 0], 2 * stats.t.sf(abs(t), 6))


@pytest.mark.parametrize(
    ("model", "n", "p"),
    [
        (LDA(), 128, 32),
        (QDA(), 256, 32),
        (RDA(), 200, 20),
        (QDA(), 80, 30),
        (LDA(), 60, 40),
        (LDA(), 40, 150),
        (LDA(shrinkage=0.3, target="identity"), 50, 80),
        (NaiveBayes(), 60, 30),
    ],
    ids=repr,
)
def test_typicality_rejects_one_valid_row_in_twenty(model, n, p):
    rng, rejected = np.random.default_rng(1), []
    mixing = np.diag(rng.uniform(0.5, 2, p))
    if not isinstance(model, NaiveBayes):
        mixing = mixing + rng.normal(size=(p, p)) / np.sqrt(p)
    y = np.arange(n + 500) % 2
    for _ in range(16):
        X = (rng.normal(size=(len(y), p)) + 0.3 * y[:, None]) @ mixing
        rejected.append(model.fit(X[:n], y[:n]).typicality(X[n:], y[n:]) < 0.05)
    assert 0.035 < np.mean(rejected) < 0.065


@pytest.mark.filterwarnings("ignore::discrim.DiscrimWarning")
@pytest.mark.parametrize("model", [QDA(), RDA(), QDA(shrinkage=0.5)], ids=repr)
def test_typicality_of_wide_rows_allows_for_each_class_s_own_spread(model):
    y = np.arange(60 + 1500) % 3
    rejected = []
    for seed in range(8):
        X = np.random.default_rng(seed).normal(size=(len(y), 100)) * (1 + y[:, None])
        low = model.fit(X[:60], y[:60]).typicality(X[60:], y[60:]) < 0.05
        rejected.append(np.bincount(y[60:], low) / 500)
    assert_allclose(np.mean(rejected, axis=0), 0.05, atol=0.04)


def test_typicality_of_one_class_is_a_column_and_strangers_are_rejected():
    X, y = blobs(p=30)
    model = RDA().fit(X, y)
    assert_allclose(model.typicality(X, y), model.typicality(X)[np.arange(len(y)), y])
    assert model.typicality(X + 20).max() < 1e-6
    assert not model.typicality(X * 1e200).any()


@pytest.mark.parametrize("model", [*MODELS, LDA(rank=1)], ids=repr)
def test_the_boundary_is_the_log_odds(model):
    X, y = blobs()
    log_posterior = model.fit(X, y).predict_log_proba(X)
    assert_allclose(model.boundary(2, 0)(X), log_posterior[:, 2] - log_posterior[:, 0])


def test_the_boundary_follows_the_costs_and_prints_with_names():
    X, y = blobs((30, 30), p=2, separation=0.5)
    X = pd.DataFrame(X, columns=["height", "weight"])
    model = QDA(costs={(0, 1): 4}).fit(X, y)
    assert ((model.boundary(0, 1)(X) > 0) == (model.predict(X) == 0)).all()
    known = QDA.from_parameters(
        [[0, 0], [0, 0]], [np.eye(2), [[2, 0], [0, 0.5]]], feature_names="ab"
    )
    assert str(known.boundary(0, 1)).startswith("-0.25 a^2 + 0.5 b^2")
    with pytest.raises(ValueError, match="no class 7"):
        model.boundary(0, 7)


def test_a_known_model_has_the_bayes_error():
    S = np.array([[2.0, 0.8], [0.8, 1.0]])
    truth = LDA.from_parameters([[0, 0], [2, -0.5]], S)
    gap = np.sqrt(np.array([2, -0.5]) @ np.linalg.solve(S, [2, -0.5]))
    X, y = truth.sample(200_000, random_state=0)
    assert 1 - truth.score(X, y) == pytest.approx(stats.norm.cdf(-gap / 2), abs=0.002)
    assert_allclose(truth.typicality(X[:9]), stats.chi2.sf(truth.mahalanobis(X[:9]), 2))


def test_known_parameters_follow_their_labels():
    model = QDA.from_parameters([5, 0], [4, 1], [0.2, 0.8], classes=["z", "a"])
    joint = np.array([0.8 * stats.norm(0, 1).pdf(2), 0.2 * stats.norm(5, 2).pdf(2)])
    assert_allclose(model.predict_proba([[2]])[0], joint / joint.sum())


@pytest.mark.parametrize("p", [3, 80])
@pytest.mark.parametrize("model", [QDA(), LDA(), NaiveBayes()], ids=repr)
def test_samples_have_the_model_s_moments(model, p):
    X, y = model.fit(*blobs(p=p)).sample(30_000, random_state=0)
    assert_allclose(np.bincount(y) / len(y), model.priors_, atol=0.01)
    assert_allclose(X[y == 1].mean(axis=0), model.means_[1], atol=0.06)
    assert_allclose(np.cov(X[y == 1].T), covariances(model)[1], atol=0.1)


@pytest.mark.parametrize(
    ("model", "covariance", "message"),
    [
        (LDA, [[1, 2], [2, 1]], "positive definite"),
        (QDA, [np.eye(2), -np.eye(2)], "class 1"),
        (LDA, [np.eye(2), 2 * np.eye(2)], "use QDA"),
        (NaiveBayes, [[1, -0.5], [-0.5, 1]], "diagonal"),
        (LDA, np.eye(3), "shape"),
    ],
)
def test_bad_known_covariances_are_named(model, covariance, message):
    with pytest.raises(ValueError, match=message):
        model.from_parameters([[0, 0], [1, 1]], covariance)


def test_patterns_are_the_covariance_of_columns_and_scores():
    rng = np.random.default_rng(0)
    y, noise = np.arange(2000) % 2, rng.normal(size=2000)
    X = np.c_[y + noise, noise] + 0.1 * rng.normal(size=(2000, 2))  # column 1 holds no signal
    model = LDA().fit(X, y)
    assert abs(model.scalings_[1, 0] / model.scalings_[0, 0]) > 0.9
    assert abs(model.patterns_[1, 0] / model.patterns_[0, 0]) < 0.1
    residuals = X - model.means_[y]
    assert_allclose(model.patterns_, residuals.T @ residuals @ model.scalings_ / 1998)
