"""Tuning a kernel discriminant maps each fold once for all shrinkages, and equals refitting."""

import threading
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from datasets import blobs
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from threadpoolctl import threadpool_limits

from discrim import DiscriminantCV, DiscrimWarning, KernelDiscriminant, Standardized
from discrim.core import threads
from discrim.estimators import kernel_discriminant
from discrim.evaluation.routes import in_step
from discrim.evaluation.routes.search import Search
from discrim.gaussian.feature_space import feature_space

X, y = blobs((90, 70, 50), p=4)
FOLDS = list(StratifiedKFold(3).split(X, y))
SHRINKAGES = [0.5, 0.1, 0.001]


def spy():
    return mock.patch.object(kernel_discriminant, "feature_space", wraps=feature_space)


@pytest.mark.parametrize(
    ("model", "prefix", "X"),
    [
        (KernelDiscriminant(), "", X),
        (KernelDiscriminant(n_landmarks=30), "", sparse.csr_array(X)),
        (KernelDiscriminant("precomputed"), "", rbf_kernel(X)),
        (KernelDiscriminant(lambda A, B: rbf_kernel(A, B)), "", X),
        (Standardized(KernelDiscriminant()), "model__", pd.DataFrame(X).add_prefix("x")),
        (make_pipeline(StandardScaler(), KernelDiscriminant()), "kerneldiscriminant__", X),
    ],
    ids=["plain", "sparse", "precomputed", "function", "standardized", "pipeline"],
)
def test_equals_refitting(model, prefix, X):
    model = clone(model).set_params(**{f"{prefix}priors": "equal"})  # GridSearchCV's vary by fold
    grid = {f"{prefix}shrinkage": SHRINKAGES, f"{prefix}gamma": [0.1, 1.0]}
    with spy() as mapped, threadpool_limits(2):
        found = DiscriminantCV(model, grid, cv=FOLDS, scoring="neg_log_loss").fit(X, y)
    assert len(mapped.call_args_list) == 2 * len(FOLDS) + 1
    expected = GridSearchCV(model, grid, cv=FOLDS, scoring="neg_log_loss").fit(X, y)
    for key in (f"split{f}_test_score" for f in range(len(FOLDS))):
        assert_allclose(found.cv_results_[key], expected.cv_results_[key], rtol=1e-6)


def test_rows_that_change_from_fit_to_fit_are_mapped_again():
    rng = np.random.default_rng(0)
    noisy = FunctionTransformer(lambda X: X + rng.normal(size=X.shape))
    model = make_pipeline(noisy, KernelDiscriminant())
    with spy() as mapped:
        DiscriminantCV(model, {"kerneldiscriminant__shrinkage": SHRINKAGES}, cv=FOLDS).fit(X, y)
    assert mapped.call_count == len(SHRINKAGES) * len(FOLDS) + 1


def test_nothing_is_remembered_outside_a_search():
    with spy() as mapped:
        KernelDiscriminant().fit(X, y).fit(X, y)
    assert mapped.call_count == 2


def test_a_candidate_that_fails_spares_the_others():
    search = DiscriminantCV(KernelDiscriminant(gamma=5.0), {"shrinkage": [0.5, 0, 0.1]}, cv=FOLDS)
    with pytest.warns(DiscrimWarning, match="1 of 3 .* fold 0 .* singular"):
        search.fit(X, y)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [False, True, False]


def test_a_candidate_that_starts_again_is_counted_once(monkeypatch):
    amounts, run = [], Search.run
    monkeypatch.setattr(Search, "run", lambda self, _: run(self, amounts.append))
    rare = np.c_[X, np.arange(len(y)) == len(y) - 1]  # constant without the last of 30 folds
    search = DiscriminantCV(KernelDiscriminant("linear"), {"shrinkage": [0, 0.1]}, cv=KFold(30))
    with pytest.warns(DiscrimWarning, match="1 of 2 .* fold 29 .* singular"):
        search.fit(rare, y)
    assert sum(amounts) == pytest.approx(1 + 29 / 30)


def test_ctrl_c_does_not_wait_for_another_threads_candidates(monkeypatch):
    started, abandoned = threading.Event(), threading.Event()

    class Errors(list):
        def append(self, error):
            super().append(error)
            abandoned.set()

    def refit_fold(*_):
        if threading.current_thread() is threading.main_thread():
            assert started.wait(30)
            raise KeyboardInterrupt
        started.set()
        assert abandoned.wait(30)

    team, fits = threads.Team, mock.Mock(side_effect=refit_fold)
    monkeypatch.setattr(threads, "_hold_blas", lambda counts: 2)
    monkeypatch.setattr(threads, "Team", lambda size, pool: team(size, pool, Errors()))
    monkeypatch.setattr(in_step, "refit_fold", fits)
    with pytest.raises(KeyboardInterrupt):
        DiscriminantCV(KernelDiscriminant(), {"shrinkage": SHRINKAGES}, cv=FOLDS).fit(X, y)
    assert len(fits.call_args_list) == 2


def test_a_step_that_works_in_place_transforms_the_held_out_rows_once():
    model = make_pipeline(StandardScaler(copy=False), KernelDiscriminant(priors="equal"))
    grid = {"kerneldiscriminant__shrinkage": SHRINKAGES}
    found, expected = (
        search(model, grid, cv=FOLDS, scoring="neg_log_loss").fit(3 * X + 5, y).cv_results_
        for search in (DiscriminantCV, GridSearchCV)
    )
    assert_allclose(found["split0_test_score"], expected["split0_test_score"], rtol=1e-6)
