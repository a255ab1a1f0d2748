"""DiscriminantCV scores each candidate as GridSearchCV's refits do."""

import numpy as np
import pandas as pd
import pytest
from datasets import blobs
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, LeaveOneOut, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from work import counting

from discrim import (
    LDA,
    QDA,
    RDA,
    SVC,
    DiscriminantCV,
    DiscrimWarning,
    KernelDiscriminant,
    NaiveBayes,
    ShrunkenCentroids,
    Standardized,
    StepwiseSelector,
    evaluate,
)
from discrim.core.rows import Rows
from discrim.gaussian.model import Model
from discrim.gaussian.recipe import Recipe
from discrim.gaussian.shortcuts.paths import shrinkage_path

pytestmark = pytest.mark.filterwarnings("ignore::discrim.DiscrimWarning")

EQUAL = {"priors": "equal"}  # GridSearchCV would take proportional priors from each fold
VALUES = [1e-5, 0.01, 0.3, 1.0]
CASES = [
    (LDA(**EQUAL), {"shrinkage": [*VALUES, "auto", "oas"], "target": ["diagonal", "identity"]}),
    (LDA(**EQUAL), {"rank": [1, 2, None], "shrinkage": [0.1, "auto"]}),
    (LDA(**EQUAL), {"shrinkage": [0.1, "ledoit-wolf"]}),
    (LDA(**EQUAL), {"shrinkage": VALUES, "costs": [None, {(0, 1): 9}]}),
    (QDA(**EQUAL), {"shrinkage": VALUES, "target": ["diagonal", "identity"]}),
    (RDA(**EQUAL), {"pooling": [0, 0.4, 1], "shrinkage": VALUES[1:]}),
    (NaiveBayes(**EQUAL), {"pooled": [True, False]}),
    (ShrunkenCentroids(**EQUAL), {"threshold": [0, 0.5, 1.5]}),
    (make_pipeline(StepwiseSelector(), LDA(**EQUAL)), {"stepwiseselector__max_features": [1, 3]}),
]


def assert_same_table(model, grid, X, y, cv=3, scoring="accuracy", theirs=None):
    with counting() as work:
        ours = DiscriminantCV(model, grid, cv, scoring).fit(X, y)
    assert bool(work["refits"]) == ("C" in grid or "ledoit-wolf" in grid.get("shrinkage", ()))
    peer = GridSearchCV(model, grid, cv=cv, scoring=theirs or scoring).fit(X, y)
    assert ours.cv_results_["params"] == peer.cv_results_["params"]
    for key in ("mean_test_score", "std_test_score", "split1_test_score"):
        np.testing.assert_allclose(ours.cv_results_[key], peer.cv_results_[key], atol=1e-12)
    assert ours.best_score_ == pytest.approx(peer.best_score_)
    return ours


@pytest.mark.parametrize("p", [6, 70])
@pytest.mark.parametrize(("model", "grid"), CASES, ids=range(len(CASES)))
def test_scores_equal_refitting(model, grid, p):
    X, y = blobs(p=p, separation=1.2 / np.sqrt(p))
    assert_same_table(model, grid, X * np.logspace(-1, 1, p) + 100, y)


@pytest.mark.parametrize("p", [6, 90])
@pytest.mark.parametrize("target", ["diagonal", "identity"])
@pytest.mark.parametrize("model", [LDA, QDA])
def test_the_path_has_the_posteriors_of_each_model(model, target, p):
    X, y = blobs(p=p, separation=0.2)
    X[:, 2], X[:, 3] = 5, 30 * X[:, 3]
    recipe = Recipe(float(model is LDA), shrinkage=0.5, target=target)
    path = shrinkage_path(Model.of(Rows.read(X, y), recipe), np.array(VALUES))
    if model is QDA and p == 90:
        assert path is None
        return
    for g, found in zip(VALUES, path(X[None] + 0.1), strict=True):
        expected = model("equal", g, target).fit(X, y).decision_function(X + 0.1)
        np.testing.assert_allclose(found - found[:, :1], expected - expected[:, :1], 1e-7, 1e-7)


@pytest.mark.parametrize(
    ("scoring", "theirs"), [("balanced_accuracy", None), ("auc", "roc_auc_ovr")]
)
def test_other_scores(scoring, theirs):
    X, y = blobs(separation=0.5)
    assert_same_table(LDA(**EQUAL), {"shrinkage": VALUES}, X, y, 4, scoring, theirs)


def test_other_folds_and_inputs():
    X, y = blobs((9, 8, 7), separation=0.5)
    model, grid = LDA(**EQUAL), {"shrinkage": [0.0, 0.2, 0.9]}
    assert_same_table(model, grid, X, y, LeaveOneOut())
    assert_same_table(
        model, grid, sparse.csr_array(X), y, ShuffleSplit(3, test_size=12, random_state=0)
    )
    tuned = assert_same_table(
        LogisticRegression(), {"C": [1e-3, 1]}, pd.DataFrame(X, columns=[*"abc"]), y
    )
    assert tuned.feature_names_in_.tolist() == ["a", "b", "c"]


def test_a_separating_column_is_scored_one_candidate_at_a_time():
    X, y = blobs(separation=0.3)
    assert_same_table(LDA(**EQUAL), {"shrinkage": VALUES}, np.column_stack([X, y == 0]), y)


def test_a_candidate_that_cannot_be_fitted_is_named():
    X, y = blobs((10, 10), p=30)
    with pytest.warns(DiscrimWarning, match="1 of 2 candidates.*'shrinkage': 0"):
        tuned = DiscriminantCV(LDA(), {"shrinkage": [0, 0.5]}).fit(X, y)
    assert tuned.best_params_ == {"shrinkage": 0.5}
    assert tuned.cv_results_["rank_test_score"].tolist() == [2, 1]
    with pytest.raises(ValueError, match="too few for 30 columns"):
        DiscriminantCV(LDA(), {"shrinkage": [0]}).fit(X, y)
    with pytest.raises(ValueError, match="shrinkage must be"):
        DiscriminantCV(LDA(), {"shrinkage": [0.5, 2]}).fit(X, y)
    with pytest.raises(ValueError, match="no default grid for LogisticRegression"):
        DiscriminantCV(LogisticRegression()).fit(X, y)


@pytest.mark.parametrize(
    "model",
    [
        QDA(),
        RDA(),
        NaiveBayes(),
        SVC(),
        KernelDiscriminant(),
        Standardized(SVC()),
        make_pipeline(StandardScaler(), SVC()),
    ],
    ids=repr,
)
def test_default_grids_find_a_curved_boundary(model):
    rng = np.random.default_rng(0)
    y = np.arange(360) % 2
    X = 1000 * rng.normal(size=(360, 3)) * np.where(y, 5, 1)[:, None]
    assert DiscriminantCV(model, cv=3).fit(X[:90], y[:90]).score(X[90:], y[90:]) > 0.85


def test_nested_tuning_is_repeated_inside_each_fold_and_keeps_groups():
    X, y = blobs((24, 24), p=10, separation=0.4)
    groups, tuned = np.arange(48) % 6, DiscriminantCV(LDA(**EQUAL), cv=3)
    result = evaluate(tuned, X, y, cv="loo", groups=groups)
    for group in range(6):
        train = groups != group
        tuned.fit(X[train], y[train], groups=groups[train])
        np.testing.assert_allclose(result.posterior[~train], tuned.predict_proba(X[~train]))


@parametrize_with_checks([DiscriminantCV(LDA(), {"shrinkage": [0.1, 0.5]}, cv=3)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_default_thresholds_find_the_few_columns_that_matter():
    X, y = np.random.default_rng(0).normal(size=(60, 500)), np.arange(60) % 2
    X[:, :3] += 2 * y[:, None]
    support = DiscriminantCV(ShrunkenCentroids()).fit(X, y).best_estimator_.get_support()
    assert support[:3].sum() >= 2
    assert support.sum() < 20


def test_many_rows_go_in_pieces():
    X, y = blobs((30_000, 20_000), p=64, separation=0.1)
    assert_same_table(LDA(**EQUAL), {"shrinkage": [0.01, 0.9]}, X, y, cv=2)


@pytest.mark.parametrize("cv", [3, "loo"])
@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize(
    ("model", "grid"),
    [(ShrunkenCentroids(), None), (LDA(shrinkage="cv"), {"shrinkage": [0.5, "ledoit-wolf"]})],
)
def test_a_data_frame_tunes_like_its_array_when_the_grid_replaces_a_choice(
    model, grid, library, cv
):
    X, y = blobs(counts=(8, 7))
    frame = pytest.importorskip(library).DataFrame(dict(zip("abc", X.T, strict=True)))
    ours, plain = (DiscriminantCV(model, grid, cv).fit(rows, y) for rows in (frame, X))
    assert np.allclose(ours.cv_results_["mean_test_score"], plain.cv_results_["mean_test_score"])
    assert list(ours.feature_names_in_) == ["a", "b", "c"]


def test_a_tuned_projection_transforms():
    X, y = blobs()
    scores = DiscriminantCV(LDA(), {"shrinkage": [0.3]}).fit_transform(X, y)
    assert np.allclose(scores, LDA(shrinkage=0.3).fit(X, y).transform(X))
    assert not hasattr(DiscriminantCV(QDA()), "transform")
