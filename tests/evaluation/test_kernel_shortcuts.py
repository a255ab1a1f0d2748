"""The kernel discriminant's shuffles and wide folds share work, and equal refitting."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from datasets import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from work import counting, refitted

from discrim import (
    PLSDA,
    DiscriminantCV,
    KernelDiscriminant,
    Standardized,
    evaluate,
    permutation_test,
)
from discrim.evaluation.routes.narrowing import Narrowing

X, y = blobs((24, 18, 9), p=5)
WIDE = blobs((24, 18, 9), p=250, separation=0.3)[0] * np.geomspace(1, 30, 250)


def plainly(model):
    if isinstance(model, Standardized):
        return Standardized(refitted(model.model))
    return refitted(model)


def repeating(X):
    return X[np.r_[0, 0, 0, 3 : len(X)]]


@pytest.mark.parametrize(
    ("model", "X", "shared"),
    [
        (KernelDiscriminant(), X + 1e5, True),
        (KernelDiscriminant(), X[:, :1], True),  # the kernel matrix lacks rank
        (KernelDiscriminant("poly", coef0=1, ddof=0, priors="equal"), X[:, :3], True),
        (KernelDiscriminant("sigmoid", shrinkage=0.01, calibrate=False), X, True),
        (Standardized(KernelDiscriminant(costs={(0, 1): 3})), WIDE.astype(np.float32), True),
        (Standardized(KernelDiscriminant()), np.stack([X, X**2], axis=-1), True),
        (KernelDiscriminant(), repeating(X), False),
        (KernelDiscriminant(n_landmarks=20), X, False),
        (KernelDiscriminant(shrinkage=1), X, False),
    ],
    ids=range(9),
)
@pytest.mark.parametrize("scoring", ["log_loss", "cost"])
def test_shuffles_share_each_fold(model, X, shared, scoring):
    options = {"cv": 3, "n_permutations": 3, "random_state": 0, "scoring": scoring}
    with counting() as work:
        found = permutation_test(model, X, y, **options)
    assert_allclose(found.null, permutation_test(plainly(model), X, y, **options).null, rtol=1e-7)
    assert work["refits"] == 3 * np.size(found.score) * (1 if shared else 4)


@pytest.mark.parametrize("model", [KernelDiscriminant(), PLSDA()], ids=repr)
@pytest.mark.parametrize("columns", [{}, {"text": np.resize(["a", "b"], 51)}], ids=len)
def test_a_pipeline_of_one_step_shuffles_a_frame(model, columns):
    frame = pd.DataFrame(X).add_prefix("x").assign(**columns)
    found, expected = (
        permutation_test(each, frame, y, 3, 2, random_state=0).null
        for each in (make_pipeline(model), model)
    )
    assert_allclose(found, expected)


@pytest.mark.parametrize(
    ("model", "X", "narrowed"),
    [
        (KernelDiscriminant(), WIDE + 1e6, True),
        (KernelDiscriminant(gamma=1e-5), WIDE.astype(np.float32), True),
        (Standardized(KernelDiscriminant()), np.c_[WIDE, np.ones(51), np.eye(51)[0]], True),
        (Standardized(KernelDiscriminant()), WIDE.astype(np.float32), True),
        (KernelDiscriminant(), repeating(WIDE), False),
        (KernelDiscriminant(), WIDE + 1e9 * np.eye(51)[:, :1], False),
        (KernelDiscriminant(gamma="auto"), WIDE / 10, False),
        (KernelDiscriminant(n_landmarks=20), WIDE, False),
    ],
    ids=range(8),
)
def test_wide_folds_are_fitted_on_points(model, X, narrowed):
    predict = Narrowing.predict
    with mock.patch.object(Narrowing, "predict", autospec=True, side_effect=predict) as spy:
        found = evaluate(model, X, y, 3)
    expected = evaluate(plainly(model), X, y, 3)
    assert spy.call_count == 3 * narrowed
    assert_array_equal(found.predicted, expected.predicted)
    assert found.posterior.dtype == expected.posterior.dtype
    error = 1e-5 if found.posterior.dtype == np.float32 else 1e-9
    assert_allclose(found.posterior, expected.posterior, atol=error)


def test_but_not_a_fold_that_repeats_rows():
    X = np.eye(250)[:51] + np.eye(250)[100 + y]  # rows so alike that equal ones are not copies
    trains = np.random.default_rng(0).integers(51, size=(3, 51))
    cv = [(train, np.setdiff1d(np.arange(51), train)) for train in trains]
    model = KernelDiscriminant()
    found, expected = (evaluate(each, X, y, cv).predictions for each in (model, plainly(model)))
    assert_allclose(found.evidence, expected.evidence, atol=1e-9)


def test_the_candidates_of_a_grid_are_fitted_on_points():
    grid = {"model__shrinkage": [0.5, 0.01], "model__gamma": ["scale", "auto", 0.001]}
    model = Standardized(KernelDiscriminant())
    found, expected = (
        DiscriminantCV(each, grid, cv=3, scoring="log_loss").fit(WIDE, y).cv_results_
        for each in (model, plainly(model))
    )
    assert_allclose(found["mean_test_score"], expected["mean_test_score"], rtol=1e-8)


@pytest.mark.parametrize("model", [KernelDiscriminant(), Standardized(KernelDiscriminant())])
def test_a_missing_cell_of_a_wide_table_is_named(model):
    holed = WIDE.copy()
    holed[7, 3] = np.nan
    with pytest.raises(ValueError, match=r"row 7"):
        evaluate(model, holed, y, 3)
