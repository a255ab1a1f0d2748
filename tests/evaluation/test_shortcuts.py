"""Each fast route of the manual is really taken. The other files check that it equals refitting."""

import tracemalloc

import numpy as np
import pytest
from datasets import blobs
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits
from work import counting, refitted

from discrim import (
    LDA,
    QDA,
    RDA,
    DiscriminantCV,
    DiscrimWarning,
    FisherDiscriminant,
    LeastSquaresClassifier,
    NaiveBayes,
    ShrunkenCentroids,
    StepwiseSelector,
    evaluate,
    permutation_test,
)

X, y = blobs((60, 50, 40), separation=0.4)
GAUSSIAN = [LDA(), QDA(), RDA(), NaiveBayes()]


def work_of(function, *arguments, **options):
    with counting() as work:
        function(*arguments, **options)
    return work


@pytest.mark.filterwarnings("ignore::discrim.DiscrimWarning")
@pytest.mark.parametrize("model", [LDA("equal"), LeastSquaresClassifier()], ids=repr)
def test_rows_of_weight_zero_do_not_make_wide_folds_tall(model):
    rng = np.random.default_rng(0)
    y = np.arange(140) % 7
    X = 1.0 * (rng.random((140, 90)) < 0.3 * rng.random((7, 90))[y] ** 4)
    X = np.hstack([X[:, :45], 1 - X[:, :45]])
    weights = np.arange(140) % 3
    folds = KFold(4)
    expected = evaluate(refitted(model), X, y, folds, sample_weight=weights).predicted
    found = evaluate(model, X, y, folds, sample_weight=weights)
    np.testing.assert_array_equal(found.predicted, expected)


@pytest.mark.parametrize(
    "model",
    [
        *GAUSSIAN,
        ShrunkenCentroids(1),
        LeastSquaresClassifier(),
        make_pipeline(StepwiseSelector(), LDA()),
    ],
    ids=repr,
)
def test_folds_are_sums_of_moments(model):
    assert work_of(evaluate, model, X, y, 4) == {"merged": 4}


@pytest.mark.parametrize(
    "model", [LDA(shrinkage="cv"), ShrunkenCentroids(), refitted(LDA())], ids=repr
)
def test_a_model_that_needs_rows_is_refitted(model):
    assert work_of(evaluate, model, X, y, 4) == {"refits": 4}


@pytest.mark.parametrize("model", GAUSSIAN, ids=repr)
def test_leave_one_out_is_a_formula(model):
    assert not work_of(evaluate, model, X, y, "loo")


def test_only_a_row_that_dominates_the_scatter_is_refitted():
    spoilt = X.copy()
    spoilt[3, 0] = 1e6
    assert work_of(evaluate, LDA(), spoilt, y, "loo") == {"merged": 1}


@pytest.mark.parametrize("model", [LDA(shrinkage=0.1), LDA(rank=1), NaiveBayes(True)], ids=repr)
def test_leave_one_out_without_a_formula_takes_a_batch_for_each_class(model):
    assert work_of(evaluate, model, X, y, "loo") == {"merged": 3}


@pytest.mark.parametrize("model", GAUSSIAN, ids=repr)
def test_time_points_are_one_batch(model):
    work = work_of(evaluate, model, np.stack([X] * 7, axis=-1), y, 4)
    assert work == ({"stacked": 1} if repr(model) == "LDA()" else {"merged": 4})


@pytest.mark.parametrize(
    ("model", "grid", "families"),
    [
        (LDA(), None, 1),
        (QDA(), None, 1),
        (RDA(), None, 5),
        (ShrunkenCentroids(), None, 1),
        (LDA(), {"rank": [1, 2]}, 1),
        (LDA(), {"shrinkage": np.linspace(0.1, 1, 4), "priors": [np.full(3, 1 / 3), None]}, 2),
    ],
    ids=range(6),
)
def test_a_grid_takes_one_path_in_each_fold(model, grid, families):
    assert work_of(DiscriminantCV(model, grid, cv=4).fit, X, y) == {"paths": 4 * families}


@pytest.mark.parametrize("model", [LDA(), LDA(shrinkage=0.3)], ids=repr)
def test_shuffles_of_lda_share_each_fold(model):
    assert work_of(permutation_test, model, X, y, 4, 50) == {"merged": 4, "relabelled": 4}


@pytest.mark.parametrize("shape", [(200,), (3, 5), (200, 2)])
def test_so_do_shuffles_of_wide_rows_and_of_time_points(shape):
    rows = np.random.default_rng(0).normal(size=(len(y), *shape))
    assert work_of(permutation_test, LDA(shrinkage=0.3), rows, y, 4, 20)["relabelled"] >= 4


@pytest.mark.parametrize(
    ("model", "p", "step"),
    [(LDA(), 200, "paths"), (LDA(), 2000, "spans"), (ShrunkenCentroids(), 200, "paths")],
)
def test_a_grid_on_wide_rows_takes_a_path(model, p, step):
    rows = np.random.default_rng(0).normal(size=(len(y), p))
    assert work_of(DiscriminantCV(model, cv=4).fit, rows, y) == {step: 4}


def test_a_large_fold_is_never_copied_whole():
    rows = np.random.default_rng(0).normal(size=(200_000, 50))
    labels = np.arange(len(rows)) % 2
    with threadpool_limits(2):
        tracemalloc.start()
        evaluate(LDA(), rows, labels, KFold(2, shuffle=True, random_state=0))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < rows.nbytes / 2


@pytest.mark.parametrize("cv", [3, "loo"])
def test_a_fold_that_lacks_a_class_keeps_its_components(cv):
    X, y = blobs((14, 1, 12))
    with pytest.warns(DiscrimWarning, match="no training rows of class 1"):
        found, expected = [evaluate(LDA(n_components=r), X, y, cv) for r in (2, None)]
    np.testing.assert_array_equal(found.posterior, expected.posterior)


def test_shuffles_of_other_gaussians_are_one_batch():
    assert work_of(permutation_test, QDA(), X, y, 4, 50) == {"merged": 4 + 4}


@pytest.mark.parametrize("cv", [4, "loo", "by class"])
@pytest.mark.parametrize(
    ("model", "classes"),
    [(FisherDiscriminant(), 2), (LeastSquaresClassifier(), 2), (LeastSquaresClassifier(), 3)],
    ids=repr,
)
def test_models_without_posteriors_equal_refitting(model, classes, cv):
    X, y = blobs((20, 14, 9)[:classes], separation=0.5)
    if cv == "by class":  # with three classes, the first fold's model lacks one
        held = (y == 2) | (np.arange(len(y)) % 3 == 0)
        cv = [(np.flatnonzero(~held), np.flatnonzero(held))]
    with counting() as work:
        fast = evaluate(model, X, y, cv)
    slow = evaluate(refitted(model), X, y, cv)
    assert not work["refits"]
    np.testing.assert_array_equal(fast.predicted, slow.predicted)
    np.testing.assert_allclose(fast.predictions.evidence, slow.predictions.evidence, atol=1e-9)
