"""Tuning curves, time courses, and figures of an evaluation."""

import numpy as np
import pytest
from datasets import blobs, table
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

from discrim import (
    LDA,
    RDA,
    SVC,
    DiscriminantCV,
    ShrunkenCentroids,
    evaluate,
    permutation_test,
    plot,
)


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


@pytest.fixture(scope="module")
def trials():
    X, y = np.random.default_rng(0).normal(size=(60, 3, 12)), 1 * (np.arange(60) < 20)
    X[np.ix_(y == 1, range(3), [0, 1, 5, 6, 7])] += 3
    return X, y


@pytest.mark.parametrize("tuner", [DiscriminantCV, GridSearchCV])
@pytest.mark.parametrize(
    ("values", "x", "scale"),
    [
        ([1, 0.5, 0], [0, 0.5, 1], "linear"),
        ([1, 0.1, 0.01], [0.01, 0.1, 1], "log"),
        ([1, 0.1, 0], [0, 1, 2], "linear"),
    ],
)
def test_a_curve_shows_the_scores_in_the_order_of_the_parameter(tuner, values, x, scale, ax):
    search = tuner(LDA(), {"shrinkage": values}).fit(*table("wine.csv"))
    curve, star = plot.path(search, ax=ax).lines
    assert_allclose(curve.get_data(), [x, search.cv_results_["mean_test_score"][::-1]])
    assert_allclose(star.get_xydata(), [[x[::-1][search.best_index_], search.best_score_]])
    assert ax.get_xscale() == scale


def test_a_curve_takes_values_that_are_not_numbers(ax):
    plot.path(DiscriminantCV(LDA(), {"rank": [None, 2, 1]}).fit(*blobs()), ax=ax)
    assert ticks(ax.xaxis) == ["1", "2", "None"]


def test_a_surface_shows_the_best_over_the_other_parameters(ax):
    grid = {"ddof": [0, 1], "pooling": [0, 0.5, 1], "shrinkage": [0, 0.1, 0.5, 1]}
    search = GridSearchCV(RDA(), grid, cv=2).fit(*blobs())
    scores = search.cv_results_["mean_test_score"].reshape(2, 3, 4)
    assert_allclose(plot.path(search, ax=ax).images[0].get_array(), scores.max(axis=0))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("shrinkage", "pooling")
    assert ticks(ax.yaxis) == ["0", "0.5", "1"]
    curve = plot.path(search, parameters="pooling", ax=ax.figure.add_subplot()).lines[0]
    assert_allclose(curve.get_ydata(), scores.max(axis=(0, 2)))
    with pytest.raises(ValueError, match="got 'rank'"):
        plot.path(search, parameters="rank", ax=ax)


def test_shrunken_centroids_show_their_own_path(ax):
    model = ShrunkenCentroids().fit(*blobs(p=40))
    assert_allclose(plot.path(model, ax=ax).lines[0].get_ydata(), model.cv_scores_)
    with pytest.raises(TypeError, match="no tuning scores"):
        plot.path(LDA().fit(*blobs()), ax=ax)


def test_the_stretches_with_a_signal_are_shaded(trials, ax):
    test = permutation_test(LDA(), *trials, n_permutations=99, random_state=0)
    plot.time_course(test, 10 * np.arange(12), alpha=0.01, ax=ax)
    assert_array_equal(ax.lines[0].get_ydata(), test.score)
    assert [tuple(span.get_bbox().intervalx) for span in ax.patches] == [(0, 15), (45, 75)]


def test_an_evaluation_over_time_claims_no_significance(trials, ax):
    result = evaluate(LDA(), *trials)
    scores, chance = plot.time_course(result, ax=ax).lines
    assert_array_equal(scores.get_ydata(), result.accuracy)
    assert_allclose(chance.get_ydata(), 40 / 60)
    assert not ax.patches
    with pytest.raises(ValueError, match="12 increasing numbers"):
        plot.time_course(result, [0, 1], ax=ax)
    with pytest.raises(ValueError, match="has a time axis"):
        plot.confusion(result, ax=ax)
    with pytest.raises(ValueError, match="no time axis"):
        plot.time_course(evaluate(LDA(), *blobs()), ax=ax)


@pytest.mark.parametrize("model", [LDA(), SVC()], ids=repr)
def test_confusion_and_roc_take_a_weighted_evaluation(model, ax):
    X, y = blobs((40, 30), separation=0.5)
    result = evaluate(model, X, y, sample_weight=np.arange(70) % 3)
    counts = [float(text.get_text()) for text in plot.confusion(result, ax=ax).texts]
    assert counts == result.confusion.ravel().tolist()
    (label,) = plot.roc(result, ax=ax.figure.add_subplot()).get_legend().texts
    assert label.get_text() == f"1 (AUC {result.auc:.3f})"
