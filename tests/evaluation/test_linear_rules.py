"""Fisher's discriminant and least squares take LDA's shortcuts, and equal refitting."""

import numpy as np
import pytest
from datasets import blobs
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from work import counting, refitted

from discrim import (
    DiscriminantCV,
    DiscrimWarning,
    FisherDiscriminant,
    LeastSquaresClassifier,
    evaluate,
    permutation_test,
)

MODELS = [
    (FisherDiscriminant(), (28, 17)),
    (FisherDiscriminant("midpoint", 0), (28, 17)),
    (FisherDiscriminant(shrinkage=0.3), (28, 17)),
    (LeastSquaresClassifier(), (28, 17)),
    (LeastSquaresClassifier(), (18, 12, 7, 2, 6)),
]


def spoilt(X):
    X = X.copy()
    X[3, 0] = 1e6
    return X


def widened(X):
    return np.c_[X, np.random.default_rng(0).normal(size=(len(X), 60))]


def assert_equals_refitting(model, X, y, refits=None, rtol=1e-7, **options):
    with counting() as work:
        found = evaluate(model, X, y, "loo", **options).predictions
    expected = evaluate(refitted(model), X, y, "loo", **options).predictions
    assert_array_equal(found.codes, expected.codes)
    assert_allclose(found.evidence, expected.evidence, rtol=rtol, atol=rtol)
    assert found.evidence.dtype == expected.evidence.dtype
    assert not found.probabilistic
    assert refits is None or work["merged"] == refits


@pytest.mark.parametrize(("model", "sizes"), MODELS, ids=repr)
@pytest.mark.parametrize(
    ("change", "refits", "rtol"),
    [
        (np.asarray, 0, 1e-10),
        (sparse.csr_array, 0, 1e-10),
        (np.float32, 0, 1e-4),
        (lambda X: X + 1e7, 0, 1e-7),
        (spoilt, 1, 1e-7),
    ],
    ids=["plain", "sparse", "float32", "offset", "outlier"],
)
def test_leave_one_out_is_a_formula(model, sizes, change, refits, rtol):
    X, y = blobs(sizes, p=3, separation=0.7)
    assert_equals_refitting(model, change(X), y, refits, rtol)


@pytest.mark.parametrize(("model", "sizes"), MODELS, ids=repr)
def test_with_weights(model, sizes):
    X, y = blobs(sizes, p=3, separation=0.7)
    weights = np.random.default_rng(0).choice([0.7, 1, 2.5], len(y))
    weights[np.flatnonzero(y == 0)[:2]] = 0
    assert_equals_refitting(model, X, y, 0, sample_weight=weights)


@pytest.mark.parametrize(
    "model",
    [FisherDiscriminant(), FisherDiscriminant(shrinkage=0.3), LeastSquaresClassifier()],
    ids=repr,
)
@pytest.mark.parametrize(
    "change",
    [
        lambda X, y: np.c_[X, np.ones(len(y)), X[:, 0] - X[:, 1]],
        lambda X, y: np.c_[X, y],
        lambda X, y: X + 1e7 * y[:, None],
        lambda X, y: np.c_[X, np.arange(len(y)) == 4],
        lambda X, y: np.random.default_rng(0).normal(size=(len(y), len(y) - 2)),
        lambda X, y: np.random.default_rng(0).normal(size=(len(y), len(y) - 3)),
    ],
    ids=["redundant", "leak", "far apart", "rare", "saturated", "nearly"],
)
def test_hard_columns(model, change):
    X, y = blobs((14, 10), p=3, separation=0.7)
    assert_equals_refitting(model, change(X, y), y, rtol=1e-6)


@pytest.mark.parametrize("separation", [0.7, 8], ids=["shrunk", "diagonal"])
@pytest.mark.parametrize(
    ("model", "sizes"), [MODELS[0], *MODELS[2:4], (MODELS[3][0], (18, 12, 6))], ids=repr
)
def test_wide_folds_are_solved_within_the_span(model, sizes, separation):
    X, y = blobs(sizes, p=3, separation=separation)
    X = np.c_[X, np.random.default_rng(1).normal(size=(len(y), 300))]
    assert_equals_refitting(model, X, y, refits=0)


@pytest.mark.parametrize("model", [FisherDiscriminant(), LeastSquaresClassifier()], ids=repr)
def test_wide_folds_warn_as_refits_do(model):
    X, y = blobs((28, 17), p=300)
    said = []
    for each in (model, refitted(model)):
        with pytest.warns(DiscrimWarning) as caught:
            evaluate(each, X, y)
        said.append([str(warning.message) for warning in caught])
    assert said[0] == said[1]


def test_a_class_of_one_row_is_refitted():
    assert_equals_refitting(LeastSquaresClassifier(), *blobs((14, 1, 10), p=3), refits=1)


@pytest.mark.parametrize("p", [3, 900])
def test_very_many_classes_are_refitted(p):
    X, y = blobs((6,) * 65, p=p)
    with counting() as work:
        evaluate(LeastSquaresClassifier(), X, y, "loo" if p == 3 else 2)
    assert work["merged"] == (len(y) if p == 3 else 2)


def test_fisher_still_refuses_three_classes():
    with pytest.raises(ValueError, match="Only binary"):
        evaluate(FisherDiscriminant(), *blobs((20, 20, 20), p=3), "loo")


@pytest.mark.parametrize(
    ("model", "sizes", "change", "scoring", "shared"),
    [
        (FisherDiscriminant(), (28, 17), np.asarray, "accuracy", True),
        (FisherDiscriminant(), (28, 17), widened, "kappa", True),
        (FisherDiscriminant(shrinkage=0.3), (28, 17), np.float32, "f1", True),
        (FisherDiscriminant("midpoint"), (28, 17), np.asarray, "accuracy", False),
        (LeastSquaresClassifier(), (28, 17), lambda X: X + 1e7, "accuracy", True),
        (LeastSquaresClassifier(), (19, 13, 8, 7), lambda X: np.c_[X, X, 0 * X], "kappa", True),
        (LeastSquaresClassifier(), (19, 13, 8), lambda X: np.stack([X, X**2], -1), "cost", True),
        (LeastSquaresClassifier(), (19, 13, 8), np.asarray, "auc", False),
        (LeastSquaresClassifier(), (19, 13, 8), widened, "accuracy", True),
        (LeastSquaresClassifier(), (28, 11), widened, "kappa", True),
    ],
    ids=range(10),
)
def test_shuffles_share_each_fold(model, sizes, change, scoring, shared):
    X, y = blobs(sizes, p=3, separation=0.7)
    options = {"cv": 3, "n_permutations": 8, "random_state": 0, "scoring": scoring}
    with counting() as work:
        found = permutation_test(model, change(X), y, **options)
    assert_allclose(found.null, permutation_test(refitted(model), change(X), y, **options).null)
    assert (work["merged"] <= 3 * np.size(found.score)) == shared  # those of the true labels


def test_a_shuffle_that_a_column_gives_away_is_refitted():
    y = np.arange(8) % 2
    X = np.c_[[0, 1, 1, 0, 0, 1, 0, 1], np.random.default_rng(0).normal(size=8)]
    found, expected = (
        permutation_test(model, X, y, 2, 20, random_state=0).null
        for model in (LeastSquaresClassifier(), refitted(LeastSquaresClassifier()))
    )
    assert_allclose(found, expected)


@pytest.mark.parametrize("change", [np.asarray, widened])
def test_fishers_grid_takes_the_path_of_lda(change):
    X, y = blobs((28, 17), p=3, separation=0.7)
    grid = {"shrinkage": [0.9, 0.3, 0.01, "gcv", "auto"], "cut": ["bayes", "midpoint"]}
    found = DiscriminantCV(FisherDiscriminant(), grid, cv=3).fit(change(X), y)
    expected = DiscriminantCV(refitted(FisherDiscriminant()), grid, cv=3).fit(change(X), y)
    assert_allclose(found.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])
    assert type(found.best_estimator_) is FisherDiscriminant
    with counting() as work:
        DiscriminantCV(FisherDiscriminant(), cv=3).fit(change(X), y)
    assert not work["merged"]
