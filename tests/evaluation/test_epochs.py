"""A model that takes whole epochs gets them whole, and any other one time point at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from discrim import LDA, DiscriminantCV, evaluate, permutation_test

y = np.arange(40) % 2
X = np.random.default_rng(0).normal(size=(40, 4, 12))
X[y == 1, 0] *= 2
POWER = FunctionTransformer(lambda X: np.log(X.var(axis=2)))
FLATTEN = FunctionTransformer(lambda X: X.reshape(len(X), -1))  # it would take a time point too


class NearestPower(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.powers_ = np.array([X[y == k].var(axis=(0, 2)) for k in self.classes_])
        return self

    def predict(self, X):
        return self.classes_[abs(X.var(axis=2)[:, None] - self.powers_).sum(-1).argmin(-1)]


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(POWER, LDA()),
        make_pipeline(FLATTEN, StandardScaler(), LogisticRegression()),
        make_pipeline("passthrough", FunctionTransformer(abs), make_pipeline(POWER), LDA()),
        make_pipeline(FunctionTransformer(abs), NearestPower()),
        DiscriminantCV(make_pipeline(POWER, LDA()), cv=2),
        GridSearchCV(make_pipeline(POWER, LDA()), {"lda__shrinkage": [0.1]}, cv=2),
    ],
)
def test_whole_epochs(model):
    expected = cross_val_score(model, X, y, cv=2)
    assert_allclose(evaluate(model, X, y, 2).fold_scores, expected)
    assert permutation_test(model, X, y, 2, 2).score == pytest.approx(expected.mean())


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), LDA()),
        make_pipeline(FunctionTransformer(abs), LDA()),
        LogisticRegression(),
        DummyClassifier(),
    ],
)
def test_time_points(model):
    assert evaluate(model, X, y, 2).accuracy.shape == (12,)


def test_a_fit_that_fails_on_whole_epochs_is_not_retried_by_time():
    with pytest.raises(ValueError, match="too few for 48 columns"):
        evaluate(make_pipeline(FLATTEN, LDA(shrinkage=0)), X, y)


def test_mne_s_transformers():
    decoding = pytest.importorskip("mne.decoding")
    for steps in [decoding.CSP(2)], [decoding.Scaler(scalings="mean"), decoding.Vectorizer()]:
        model = make_pipeline(*steps, LDA(shrinkage=0.5))
        assert_allclose(evaluate(model, X, y, 2).fold_scores, cross_val_score(model, X, y, cv=2))
