"""Every kind of `scoring`, by every route, against scikit-learn's scorers."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from datasets import blobs
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from sklearn import metrics
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from work import counting, refitted

from discrim import (
    LDA,
    SVC,
    DiscriminantCV,
    NaiveBayes,
    Standardized,
    evaluate,
    permutation_test,
    plot,
)

COSTS = np.array([[0, 1, 1], [9, 0, 1], [3, 1, 0]])
MODEL = LDA("equal", shrinkage=0.2, costs=COSTS)
X, y = blobs((30, 30, 30), p=5, separation=0.5)


def mean_cost(truth, predicted):
    return COSTS[truth, predicted].mean()


def of_the_model(model, X, y):
    return model.score(X, y) - np.abs(model.coef_).mean() + np.asarray(X).mean()


# Ours, scikit-learn's, and the sign between them.
SCORINGS = [
    ("log_loss", "neg_log_loss", -1),
    ("brier", "neg_brier_score", -1),
    ("cost", metrics.make_scorer(mean_cost), 1),
    ("auc", "roc_auc_ovr", 1),
    *((same, same, 1) for same in ("neg_log_loss", "f1_macro", "roc_auc_ovo")),
    (metrics.make_scorer(metrics.matthews_corrcoef), "matthews_corrcoef", 1),
]
each_scoring = pytest.mark.parametrize(("ours", "theirs", "sign"), SCORINGS, ids=str)


@each_scoring
def test_evaluation_in_memory_over_time_and_on_dask(ours, theirs, sign):
    expected = sign * cross_val_score(MODEL, X, y, scoring=theirs)
    lazy = evaluate(MODEL, da.from_array(X, (40, 5)), y)
    for result in evaluate(MODEL, X, y), lazy:
        assert_allclose(result.by_fold(ours), expected)
        assert_allclose(result.score(ours), expected.mean())
    timed = evaluate(MODEL, np.stack([X**2, X], axis=-1), y)
    assert_allclose(timed.by_fold(ours)[:, 1], expected)


@each_scoring
def test_tuning_takes_the_shortcut_and_picks_the_best(ours, theirs, sign):
    grid = {"shrinkage": [1.0, 0.5, 0.01]}
    with counting() as work:
        tuned = DiscriminantCV(MODEL, grid, scoring=ours).fit(X, y)
    assert work.keys() == {"paths"}
    expected = GridSearchCV(MODEL, grid, scoring=theirs).fit(X, y).cv_results_["mean_test_score"]
    assert_allclose(tuned.cv_results_["mean_test_score"], sign * expected)
    best = np.min if ours in ("log_loss", "brier", "cost") else np.max
    assert tuned.best_score_ == pytest.approx(best(sign * expected))


@each_scoring
def test_permutations_equal_refitting_and_find_the_signal(ours, theirs, sign):
    signal = X + y[:, None]
    epochs = np.stack([np.random.default_rng(0).normal(size=X.shape), signal], axis=-1)
    fast, slow = (
        permutation_test(model, epochs, y, 3, 19, random_state=0, scoring=ours)
        for model in (MODEL, refitted(MODEL))
    )
    assert_allclose(fast.null, slow.null)
    expected = cross_val_score(MODEL, signal, y, cv=3, scoring=theirs).mean()
    assert fast.score[1] == pytest.approx(sign * expected)
    assert fast.p_value[1] == fast.corrected_p_value[1] == 0.05 < fast.corrected_p_value[0]
    assert "at time point 1" in repr(fast)


@pytest.mark.parametrize("name", ["brier", "average_precision", "f1"])
def test_two_classes_with_weights_by_leave_one_out(name):
    two = y < 2
    weights = np.random.default_rng(0).uniform(0.5, 2, 60)
    result = evaluate(LDA(), X[two], y[two], "loo", sample_weight=weights)
    function, said = {
        "brier": (metrics.brier_score_loss, result.posterior[:, 1]),
        "average_precision": (metrics.average_precision_score, result.posterior[:, 1]),
        "f1": (metrics.f1_score, result.predicted),
    }[name]
    expected = function(y[two], said, sample_weight=weights)
    tuned = DiscriminantCV(LDA(), {"ddof": [1]}, "loo", name).fit(X[two], y[two], weights)
    assert_allclose([result.score(name), tuned.best_score_], expected)


def test_a_function_gets_the_fitted_model_and_its_rows():
    frame, grid = pd.DataFrame(X).add_prefix("x"), {"shrinkage": [0.9, 0.1]}
    ours = DiscriminantCV(MODEL, grid, scoring=of_the_model).fit(frame, y)
    theirs = GridSearchCV(MODEL, grid, scoring=of_the_model).fit(frame, y)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    test = permutation_test(MODEL, np.stack([X**2, X], -1), y, 5, 2, scoring=of_the_model)
    assert test.null.shape == (2, 2)
    assert_allclose(test.score[1], cross_val_score(MODEL, X, y, scoring=of_the_model).mean())


@pytest.mark.parametrize("wrap", [clone, Standardized])
def test_costs_decide_the_tuning_unless_a_scoring_is_given(wrap):
    for scoring, theirs in (None, metrics.make_scorer(mean_cost)), ("accuracy", "accuracy"):
        tuned = DiscriminantCV(wrap(MODEL), {}, scoring=scoring).fit(X, y)
        assert_allclose(tuned.best_score_, cross_val_score(MODEL, X, y, scoring=theirs).mean())


def test_given_priors_weight_the_cost():
    priors = [0.8, 0.1, 0.1]
    result = evaluate(LDA(priors, costs=COSTS), X, y)
    by_class = [mean_cost(k, result.predicted[y == k]) for k in range(3)]
    assert result.score("cost") == pytest.approx(np.dot(priors, by_class))


def test_the_path_of_a_loss_shows_the_least_over_other_parameters():
    grid = {"shrinkage": [0.1, 0.5], "rank": [1, 2]}
    tuned = DiscriminantCV(MODEL, grid).fit(X, y)
    ax = plot.path(tuned, parameters="rank", ax=Figure().subplots())
    assert ax.get_ylabel() == "Cost"
    assert_allclose(
        ax.lines[0].get_ydata(), tuned.cv_results_["mean_test_score"].reshape(2, 2).min(1)
    )


def test_a_scoring_that_cannot_be_had_is_named():
    with pytest.raises(ValueError, match=r"scoring must be one of .*'brier'.*got 'f2'"):
        DiscriminantCV(LDA(), scoring="f2").fit(X, y)
    with pytest.raises(ValueError, match="looks like it is a metric function"):
        permutation_test(LDA(), X, y, scoring=metrics.f1_score)
    for scoring in "log_loss", "neg_log_loss":
        with pytest.raises(ValueError, match="needs a model that has predict_proba"):
            evaluate(SVC(), X, y).score(scoring)


def overconfident(K):
    """Copies of one column, whose evidence naive Bayes counts again and again."""
    rng, labels = np.random.default_rng(0), np.arange(150) % K
    shared = rng.normal(size=(150, 1)) + labels[:, None]
    return shared + 0.1 * rng.normal(size=(150, 1500)), labels


def area_of_log_odds(joint, labels):
    rests = [logsumexp(np.delete(joint, k, 1), axis=1) for k in range(joint.shape[1])]
    return np.mean(
        [metrics.roc_auc_score(labels == k, joint[:, k] - rest) for k, rest in enumerate(rests)]
    )


@pytest.mark.parametrize("K", [2, 3])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "model", [NaiveBayes(), Standardized(NaiveBayes()), GaussianNB(var_smoothing=0)], ids=repr
)
def test_auc_ranks_rows_whose_posteriors_round(model, dtype, K):
    rows, labels = overconfident(K)
    model = clone(model).set_params(**{p: False for p in model.get_params() if "calibrate" in p})
    folds = list(StratifiedKFold(5).split(rows, labels))
    fits = [(clone(model).fit(rows[a], labels[a]), b) for a, b in folds]
    areas = [area_of_log_odds(fit.predict_log_proba(rows[b]), labels[b]) for fit, b in fits]
    result = evaluate(model, rows.astype(dtype), labels)
    assert np.mean(result.posterior.max(axis=1) == 1) > 0.5
    assert_allclose(result.by_fold("auc"), areas, atol=1e-3)
    fitted, held = fits[0]
    ax = plot.roc(fitted, rows[held].astype(dtype), labels[held], ax=Figure().subplots())
    texts = ax.get_legend().get_texts()
    assert np.mean([float(t.get_text()[-6:-1]) for t in texts]) == pytest.approx(areas[0], abs=2e-3)


def test_another_library_s_decision_values_are_ranked_where_its_posteriors_round():
    rows, labels = overconfident(2)
    model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=1.0)
    expected = cross_val_score(model, rows[:, :200], labels, scoring="roc_auc")
    assert_allclose(evaluate(model, rows[:, :200], labels).by_fold("auc"), expected)


def test_equal_posteriors_tie():
    model = KNeighborsClassifier(7)
    expected = cross_val_score(model, X, y, scoring="roc_auc_ovr")
    assert_allclose(evaluate(model, X, y).by_fold("auc"), expected)


def runs_with_offsets():
    rng, labels, run = np.random.default_rng(0), np.arange(160) % 2, np.arange(160) // 20
    rows = rng.normal(size=(160, 20)) + 3 * rng.normal(size=(8, 20))[run]
    return rows + labels[:, None] * (np.arange(20) < 4), labels, run


@pytest.mark.filterwarnings("ignore:Only one class")
@pytest.mark.parametrize("one_sided", [False, True])
def test_auc_is_taken_within_folds(one_sided):
    rows, labels, run = runs_with_offsets()
    labels[:20] *= not one_sided
    model = LDA(shrinkage=0.2)
    areas = cross_val_score(
        model, rows, labels, groups=run, cv=LeaveOneGroupOut(), scoring="roc_auc"
    )
    result = evaluate(model, rows, labels, "loo", run)
    test = permutation_test(model, rows, labels, "loo", 1, run, scoring="auc")
    tuned = DiscriminantCV(model, {}, "loo", "auc").fit(rows, labels, groups=run)
    assert_allclose([result.auc, test.score, tuned.best_score_], np.nanmean(areas))
    assert result.auc > metrics.roc_auc_score(labels, result.posterior[:, 1]) + 0.05
    ax = plot.roc(result, ax=Figure().subplots())
    false, true = ax.lines[1].get_data()
    assert np.trapezoid(true, false) == pytest.approx(result.auc, abs=2e-3)
    assert f"{result.auc:.3f}" in ax.get_legend().get_texts()[0].get_text()


def test_auc_pools_folds_that_mostly_hold_one_class():
    rows, _, run = runs_with_offsets()
    labels = run % 2
    labels[0] = 1
    result = evaluate(LDA(shrinkage=0.9), rows, labels, "loo", run)
    assert result.auc == pytest.approx(metrics.roc_auc_score(labels, result.posterior[:, 1]))


def test_auc_counts_a_class_that_never_shares_a_fold():
    subject = np.arange(90) // 10
    labels = np.where(subject < 3, 0, 1 + np.arange(90) % 2)
    rows = np.random.default_rng(0).normal(size=(90, 3)) + 2 * (labels == 0)[:, None]
    result = evaluate(LDA(), rows, labels, "loo", subject)
    expected = metrics.roc_auc_score(labels, result.posterior, multi_class="ovr")
    assert result.auc == pytest.approx(expected)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: GridSearchCV(model, {"ddof": [1]}),
        lambda model: make_pipeline(GridSearchCV(make_pipeline(model), {})),
        lambda model: FrozenEstimator(clone(model).fit(X, y)),
        lambda model: make_pipeline(FrozenEstimator(clone(model).fit(X, y))),
    ],
)
def test_costs_are_found_inside_a_search_or_a_frozen_model(wrap):
    result = evaluate(wrap(LDA(costs=2 * COSTS)), X, y)  # no error costs 1, as it does by default
    assert result.score("cost") == pytest.approx(2 * mean_cost(y, result.predicted))
