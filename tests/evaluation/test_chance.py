"""Class proportions that lean against the held-out rows would score noise below chance."""

import numpy as np
import pytest
from datasets import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict
from sklearn.neighbors import KernelDensity

from discrim import (
    LDA,
    QDA,
    SVC,
    BayesClassifier,
    FisherDiscriminant,
    LeastSquaresClassifier,
    NaiveBayes,
    Standardized,
    evaluate,
)

SUBJECT = np.arange(80) // 10


def on_noise(model, y, p, cv, groups=None):
    X = np.random.default_rng(0).normal(size=(len(y), p, 20))  # 20 data sets
    return evaluate(model, X, y, cv, groups).accuracy.mean()


@pytest.mark.parametrize(
    "model",
    [
        FisherDiscriminant(),
        FisherDiscriminant(cut="min_error"),
        LeastSquaresClassifier(),
        Standardized(LeastSquaresClassifier()),
        SVC(),
        Standardized(SVC()),
        BayesClassifier(KernelDensity()),
    ],
    ids=repr,
)
def test_leaving_out_a_subject(model):
    assert 0.43 < on_noise(model, SUBJECT % 2, 4, "loo", SUBJECT) < 0.57


@pytest.mark.parametrize(("n", "K", "cv"), [(20, 2, "loo"), (18, 3, "loo"), (30, 2, 10)])
def test_the_svm_on_wide_rows(n, K, cv):
    assert on_noise(SVC(), np.arange(n) % K, 300, cv) == pytest.approx(1 / K, abs=0.08)


@pytest.mark.parametrize("cv", [4, KFold(3)], ids=repr)
def test_the_svm_keeps_its_rows_in_stratified_folds_and_those_of_a_splitter(cv):
    X, y = blobs(separation=0.5)
    assert_array_equal(evaluate(SVC(), X, y, cv).predicted, cross_val_predict(SVC(), X, y, cv=cv))


def test_fisher_cuts_where_lda_does_in_every_fold():
    X, y = blobs((30, 18), separation=0.3)
    fisher, lda = (evaluate(model, X, y, KFold(3)) for model in (FisherDiscriminant(), LDA()))
    assert_array_equal(fisher.predicted, lda.predicted)


def test_least_squares_regresses_as_if_the_classes_kept_their_proportions():
    X, y = blobs(separation=0.5)
    train, test = np.arange(40), np.arange(40, len(y))
    means = np.array([X[train][y[train] == k].mean(axis=0) for k in range(3)])
    residuals = X[train] - means[y[train]]
    # Rows with the same means and scatter within classes, and with the whole sample's proportions.
    rows = np.vstack([means, *(means[0] + sign * residuals * 1e3 for sign in (1, -1))])
    weights = np.r_[40 * np.bincount(y) / len(y), np.full(80, 0.5e-6)]
    root = np.sqrt(weights)[:, None]
    indicators = np.eye(3)[np.r_[0:3, [0] * 80]]
    slopes = np.linalg.lstsq(root * np.c_[rows, np.ones(83)], root * indicators)[0]
    found = evaluate(LeastSquaresClassifier(), X, y, [(train, test)]).predictions.evidence
    assert_allclose(found, np.c_[X[test], np.ones(len(test))] @ slopes, atol=1e-5)


@pytest.mark.filterwarnings("ignore::discrim.DiscrimWarning")
@pytest.mark.parametrize("kind", [LDA, QDA, NaiveBayes])
@pytest.mark.parametrize(
    ("cv", "groups"),
    [(24, None), (KFold(24, shuffle=True, random_state=0), None), ("loo", np.arange(24)[::-1])],
    ids=["number", "splitter", "groups"],
)
def test_single_rows_in_any_order_stay_out_of_their_own_calibration(kind, cv, groups):
    model = kind(priors="equal")
    y = np.arange(24) % 2
    X = np.random.default_rng(0).normal(size=(24, 21)) + 0.4 * y[:, None]
    expected = cross_val_predict(model, X, y, cv=LeaveOneOut(), method="predict_proba")
    assert_allclose(evaluate(model, X, y, cv, groups).posterior, expected, atol=1e-9)
