"""The regions and lines that `boundaries` draws are those of the model."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from datasets import blobs, table
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgb
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from discrim import LDA, QDA, SVC, BayesClassifier, NaiveBayes, Standardized, plot

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def labelled(ax, label):
    return [artist for artist in ax.get_children() if artist.get_label() == label]


def vertices(ax, label):
    return np.vstack([path.vertices for line in labelled(ax, label) for path in line.get_paths()])


def drawn(ax):
    """The points of the classes."""
    dots = [c for c in ax.collections if isinstance(c, PathCollection)]
    return np.vstack([c.get_offsets() for c in dots if c.get_label() != "_support"])


def regions_at(ax, Z):
    """The position in the palette of the colour behind each point."""
    (image,) = ax.images
    pixels, limits = image.get_array(), np.reshape(image.get_extent(), (2, 2))
    j, i = np.rint((Z - limits[:, 0]) / np.ptp(limits, axis=1) * (len(pixels) - 1)).astype(int).T
    palette = 255 * np.array([to_rgb(colour) for colour in plot.PALETTE])
    return abs(pixels[i, j, None, :3] - palette).sum(axis=2).argmin(axis=1)


@pytest.mark.parametrize(
    "model",
    [
        LDA(costs={(0, 1): 9}),
        QDA(),
        NaiveBayes(),
        SVC(),
        DecisionTreeClassifier(max_depth=3),
        make_pipeline(StandardScaler(), LogisticRegression()),
    ],
    ids=repr,
)
def test_two_features_show_the_predictions(model, ax):
    X, y = blobs(p=2)
    assert plot.boundaries(model.fit(X, y), X, y, ax=ax) is ax
    T = np.random.default_rng(0).uniform(X.min(axis=0), X.max(axis=0), (2000, 2))
    assert np.mean(regions_at(ax, T) == model.predict(T)) > 0.99
    assert sorted(drawn(ax).tolist()) == sorted(X.tolist())


@pytest.mark.parametrize("rank", [None, 1])
@pytest.mark.parametrize("counts", [(40, 30, 50), (30, 30, 30, 30, 30)])
def test_the_canonical_plane_shows_lda_in_two_dimensions(counts, rank, ax):
    X, y = blobs(counts, p=6, separation=0.7)
    model = LDA(rank=rank).fit(X, y)
    plot.boundaries(model, sparse.csr_array(X), y, ax=ax)
    expected = LDA(rank=rank or 2).fit(X, y).predict(X)
    assert np.mean(regions_at(ax, model.transform(X)[:, :2]) == expected) > 0.98


def test_the_canonical_plane_shows_what_qda_makes_of_the_two_scores(ax):
    X, y = blobs((80, 60, 70), p=5, separation=0.5)
    plot.boundaries(QDA().fit(X, y), X, y, ax=ax)
    Z = LDA().fit_transform(X, y)
    assert np.mean(regions_at(ax, Z) == QDA().fit(Z, y).predict(Z)) > 0.98


def test_classes_that_differ_off_the_plane_still_lie_in_their_own_regions(ax):
    means = np.array([[-40, 0, 0], [40, 0, 0], [0, 30, 9], [0, 38, -9], [0, -30, 0]])
    X, y = LDA.from_parameters(means, 1.0).sample(500, random_state=0)
    plot.boundaries(KNeighborsClassifier(1).fit(means, range(5)), X, y, ax=ax)
    assert np.mean(regions_at(ax, LDA().fit_transform(X, y)[:, :2]) == y) > 0.98


def test_two_classes_get_a_second_axis_that_is_white_and_says_nothing_of_the_class(ax):
    X, y = blobs((60, 60), p=5)
    plot.boundaries(LDA().fit(X, y), X, y, ax=ax)
    first, second = (np.asarray(c.get_offsets()) for c in ax.collections[-2:])
    assert_allclose((np.cov(first.T) + np.cov(second.T)) / 2, np.eye(2), atol=1e-9)
    assert abs(vertices(ax, "_boundary")[:, 0]).max() < 0.03
    assert first[:, 1].mean() == pytest.approx(second[:, 1].mean(), abs=1e-9)


def test_a_second_model_adds_its_boundary(ax):
    X, y = blobs((50, 50), p=2, seed=3)
    models = LDA().fit(X, y), QDA().fit(X, y)
    plot.boundaries(models[0], X, y, compare=models[1], ax=ax)
    for model, line in zip(models, labelled(ax, "_boundary"), strict=True):
        assert abs(model.predict_proba(line.get_paths()[0].vertices) - 0.5).max() < 0.03
    assert [text.get_text() for text in ax.get_legend().texts[-2:]] == ["LDA", "QDA"]


@pytest.mark.parametrize("model", [QDA(), LogisticRegression()], ids=repr)
def test_ellipses_hold_their_share_of_a_gaussian_class(model, ax):
    X, y = blobs((4000, 4000), p=2)
    plot.boundaries(model.fit(X, y), X, y, ellipses=0.8, ax=ax)
    for k in (0, 1):
        unit = ax.patches[k].get_patch_transform().inverted().transform(X[y == k])
        assert np.mean(np.hypot(*unit.T) < 1) == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize(
    ("wrap", "machine"),
    [
        (lambda svc: svc, lambda model: model),
        (lambda svc: make_pipeline(StandardScaler(), svc), lambda model: model[-1]),
        (Standardized, lambda model: model.model_),
        (lambda svc: GridSearchCV(svc, {"C": [1]}, cv=2), lambda model: model.best_estimator_),
    ],
)
def test_a_machine_shows_its_margins_and_support_vectors(wrap, machine, ax):
    X, y = blobs((40, 40), p=2)
    model = wrap(SVC(kernel="linear")).fit(10 * X, y)
    plot.boundaries(model, 10 * X, y, ax=ax)
    assert_allclose(abs(model.decision_function(vertices(ax, "_margin"))), 1)
    assert_allclose(labelled(ax, "_support")[0].get_offsets(), 10 * X[machine(model).support_])


def test_a_pipeline_rings_no_rows_that_it_was_not_trained_on(ax):
    X, y = blobs((40, 40), p=2)
    plot.boundaries(make_pipeline(StandardScaler(), SVC()).fit(X, y), X[::-1], y[::-1], ax=ax)
    assert not labelled(ax, "_support")


def test_one_feature_shows_prior_times_density_and_the_cut(ax):
    X, y = blobs((50, 50), p=1)
    laws = {0: stats.norm(-1), 1: stats.norm(1)}
    plot.boundaries(BayesClassifier.from_distributions(laws, [0.3, 0.7]), X, y, ax=ax)
    for line, law, prior in zip(ax.lines, laws.values(), (0.3, 0.7), strict=False):
        assert_allclose(line.get_ydata(), prior * law.pdf(line.get_xdata()))
    (cut,) = labelled(ax, "_boundary")
    assert cut.get_xdata()[0] == pytest.approx(np.log(3 / 7) / 2, abs=0.005)


def test_a_discrete_feature_is_drawn_at_whole_numbers(ax):
    model = BayesClassifier.from_distributions({0: stats.poisson(2), 1: stats.poisson(6)})
    plot.boundaries(model, np.arange(12)[:, None], np.arange(12) // 6, ax=ax)
    assert [cut.get_xdata()[0] for cut in labelled(ax, "_boundary")] == [3.5]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_name_the_axes_and_reach_a_pipeline_as_frames(frame, ax):
    X, y = blobs(p=2)
    X = frame({"width": X[:, 0], "depth": X[:, 1]})
    scale = make_column_transformer((StandardScaler(), ["depth"]), remainder="passthrough")
    plot.boundaries(make_pipeline(scale, LDA()).fit(X, y), X, y, ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("width", "depth")


def test_a_class_keeps_its_colour_when_others_are_absent(ax):
    X, y = table("iris.csv")
    plot.boundaries(LDA().fit(X, y), X, y, sample_weight=y == "virginica", ax=ax)
    (dots,) = (c for c in ax.collections if isinstance(c, PathCollection) and len(c.get_offsets()))
    assert_allclose(dots.get_facecolor()[0, :3], to_rgb(plot.PALETTE[2]))


def test_many_rows_are_sampled_but_a_rare_class_is_kept(ax):
    X, y = blobs((100_000, 10), p=2)
    plot.boundaries(LDA().fit(X, y), X, y, ax=ax)
    assert len(drawn(ax)) < 4100
    assert set(map(tuple, X[y == 1])) <= set(map(tuple, drawn(ax)))


def test_many_classes_are_named_in_place(ax):
    X, y = blobs([20] * 26, p=4)
    plot.boundaries(LDA().fit(X, y), X, y, ax=ax)
    assert [text.get_text() for text in ax.texts] == list(map(str, range(26)))


def test_bad_input_is_named(ax):
    X, y = table("iris.csv")
    model = LDA().fit(X, y)
    with pytest.raises(NotFittedError):
        plot.boundaries(LDA(), X, y, ax=ax)
    with pytest.raises(ValueError, match="same order"):
        plot.boundaries(model, X.iloc[:, ::-1], y, ax=ax)
    with pytest.raises(ValueError, match="X has 2 features"):
        plot.boundaries(model, X.to_numpy()[:, :2], y, ax=ax)
    with pytest.raises(ValueError, match=r"NaN .* row 0, column 'Sepal.Length'"):
        plot.boundaries(model, X.shift(), y, ax=ax)
    with pytest.raises(ValueError, match="same order"):
        plot.boundaries(model, X, y, compare=LDA().fit(X.iloc[:, ::-1], y), ax=ax)
    with pytest.raises(ValueError, match="ellipses must be"):
        plot.boundaries(model, X, y, ellipses=95, ax=ax)
    assert not ax.has_data()
