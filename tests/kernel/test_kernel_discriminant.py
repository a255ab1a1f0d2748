"""Kernel discriminant analysis against LDA on explicit features, and against its own laws."""

import pickle
import tracemalloc

import numpy as np
import pytest
from datasets import blobs, reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_circles
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

from discrim import LDA, KernelDiscriminant
from discrim.gaussian import feature_space


@parametrize_with_checks([KernelDiscriminant(), KernelDiscriminant("linear")])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["iris", "wine", "penguins"])
def test_linear_kernel_without_shrinkage_is_lda(name):
    _, X, y, T, _ = reference(name)
    model = KernelDiscriminant("linear", shrinkage=0, calibrate=False).fit(X, y)
    lda = LDA(shrinkage=0).fit(X, y)
    assert_allclose(model.predict_proba(T), lda.predict_proba(T), atol=1e-10)
    assert_allclose(model.transform(T), lda.transform(T), atol=1e-9)


@pytest.mark.parametrize("shrinkage", [0, 0.2])
def test_quadratic_kernel_is_lda_on_the_products(shrinkage):
    X, y = blobs(p=2)
    T = X[:20] + 0.5

    def products(X):
        return np.c_[X**2, np.sqrt(2) * X[:, 0] * X[:, 1]]

    model = KernelDiscriminant("poly", gamma=1, degree=2, shrinkage=shrinkage).fit(X, y)
    lda = LDA(shrinkage=shrinkage, target="identity", calibrate=True).fit(products(X), y)
    assert_allclose(model.predict_proba(T), lda.predict_proba(products(T)), atol=1e-8)
    assert_allclose(model.transform(T), lda.transform(products(T)), atol=1e-8)


def test_two_classes_follow_the_kernel_fisher_formula():
    """Mika et al. (1999), with the penalty on |w|^2: a = (N + ridge K)^-1 (M_1 - M_0)."""
    X, y = blobs((20, 15), p=6)
    K, g, n = rbf_kernel(X, gamma=0.2), 0.3, len(y)
    M = np.array([K[y == k].mean(axis=0) for k in (0, 1)])
    N = (K - M[y]).T @ (K - M[y]) / (n - 2)
    a = np.linalg.solve((1 - g) * N + g * np.trace(np.linalg.solve(K, N)) / n * K, M[1] - M[0])
    T = X + 0.3
    log_odds = (rbf_kernel(T, X, gamma=0.2) - M.mean(axis=0)) @ a + np.log(15 / 20)
    model = KernelDiscriminant(gamma=0.2, shrinkage=g, calibrate=False).fit(X, y)
    assert_allclose(model.decision_function(T), log_odds, atol=1e-7)


@pytest.mark.parametrize(("shrinkage", "ddof"), [(0.2, 1), (0.001, 0), (1, 1)])
@pytest.mark.parametrize("n_landmarks", [15, 40, 1000])
def test_it_is_lda_on_the_features(n_landmarks, shrinkage, ddof):
    """With all rows as landmarks no feature is computed, and with few only their moments."""
    X, y = blobs((30, 22, 17, 2), p=6)
    T = X + 0.3
    model = KernelDiscriminant(gamma=0.05, shrinkage=shrinkage, ddof=ddof, n_landmarks=n_landmarks)
    landmarks = model.fit(X, y).projection_.landmarks
    values, vectors = np.linalg.eigh(rbf_kernel(landmarks, gamma=0.05))

    def features(X):
        return rbf_kernel(X, landmarks, gamma=0.05) @ vectors / np.sqrt(values)

    lda = LDA(shrinkage=shrinkage, target="identity", ddof=ddof, calibrate=True).fit(features(X), y)
    assert_allclose(model.predict_proba(T), lda.predict_proba(features(T)), atol=1e-9)
    assert_allclose(model.transform(T), lda.transform(features(T)), atol=1e-8)


@pytest.mark.parametrize("n_landmarks", [30, 1000])
def test_concentric_rings(n_landmarks):
    X, y = make_circles(1000, noise=0.07, factor=0.5, random_state=0)
    model = KernelDiscriminant(n_landmarks=n_landmarks).fit(X[:500], y[:500])
    assert model.score(X[500:], y[500:]) > 0.99


def test_pure_noise_scores_at_chance():
    X, y = blobs((600, 600), p=5, separation=0)
    y = np.random.default_rng(1).permutation(y)
    assert 0.44 < KernelDiscriminant().fit(X[:200], y[:200]).score(X[200:], y[200:]) < 0.56


@pytest.mark.parametrize("n_landmarks", [20, 1000])
def test_weights_order_offset_and_sparsity_change_nothing(n_landmarks):
    X, y = blobs()
    weights, model = np.arange(len(y)) % 4, KernelDiscriminant(n_landmarks=n_landmarks)
    expected = model.fit(X.repeat(weights, axis=0), y.repeat(weights)).predict_proba(X)
    spoilt = np.where(weights[:, None] > 0, X, np.nan)
    model.fit(spoilt[::-1], y[::-1], sample_weight=weights[::-1])
    assert_allclose(model.predict_proba(X), expected, atol=1e-6)
    model.fit(X + 1e7, y, sample_weight=weights)
    assert_allclose(model.predict_proba(X + 1e7), expected, atol=1e-5)
    model.fit(sparse.csr_array(X), y, sample_weight=weights)
    assert_allclose(model.predict_proba(sparse.csr_array(X)), expected, atol=1e-6)


def test_precomputed_and_callable_kernels():
    X, y = blobs()
    T, weights = X + 0.2, np.arange(len(y)) % 3

    def posteriors(kernel, train, test):
        model = KernelDiscriminant(kernel, gamma="auto")
        return model.fit(train, y, sample_weight=weights).predict_proba(test)

    expected = posteriors("rbf", X, T)
    assert_allclose(posteriors(rbf_kernel, X, T), expected, atol=1e-7)
    assert_allclose(posteriors("precomputed", rbf_kernel(X), rbf_kernel(T, X)), expected, atol=1e-7)


def test_parts_of_sorted_rows_add_up_to_the_whole(monkeypatch):
    X, y = blobs((300, 200, 100))
    X, y, model = X[y.argsort()], np.sort(y), KernelDiscriminant(n_landmarks=10)
    expected = model.fit(X, y).transform(X)
    monkeypatch.setattr(feature_space, "FEATURE_CELLS", 1)
    assert_allclose(model.fit(X, y).transform(X), expected, atol=1e-9)


def test_a_rare_class_gets_landmarks():
    X, y = blobs((5000, 5000, 15), separation=6)
    model = KernelDiscriminant(gamma=0.3, n_landmarks=200).fit(X, y)
    assert (model.predict(X[y == 2]) == 2).mean() > 0.8


def test_priors_add_a_log_term_and_costs_move_the_labels():
    X, y = blobs((40, 40), separation=0.5)
    model = KernelDiscriminant().fit(X, y)
    for tilted in (
        KernelDiscriminant(priors=[0.2, 0.8]).fit(X, y),
        model.with_decision([0.2, 0.8]),
    ):
        assert_allclose(tilted.decision_function(X), model.decision_function(X) + np.log(4))
    costly = KernelDiscriminant(costs=[[0, 1], [4, 0]]).fit(X, y)
    assert_array_equal(costly.predict(X), tilted.predict(X))


def test_many_rows_need_neither_all_their_features_nor_a_large_model():
    X, y = blobs((50_000, 50_000), p=10)
    tracemalloc.start()
    model = KernelDiscriminant(n_landmarks=300).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 300 * len(y) * 0.75
    assert len(pickle.dumps(model)) < 40_000


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"shrinkage": 2}, "shrinkage must be"),
        ({"shrinkage": 0}, "shrinkage=0"),
        ({"n_landmarks": 0}, "n_landmarks must be"),
        ({"n_components": 3}, "n_components must be a whole number from 1 to 2"),
        ({"priors": [0.5, 0.5]}, "priors has 2 values"),
        ({"kernel": "poly", "degree": 900, "gamma": 10}, "overflows"),
    ],
)
def test_a_bad_parameter_is_named(params, message):
    with pytest.raises(ValueError, match=message):
        KernelDiscriminant(**params).fit(*blobs())
