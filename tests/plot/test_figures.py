"""Projections, loadings, confusion matrices and ROC curves; and what all figures promise."""

import html
import io
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from datasets import blobs, table
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import roc_auc_score

from discrim import LDA, QDA, SVC, KernelDiscriminant, plot

FIGURES = [plot.boundaries, plot.projection, plot.loadings, plot.confusion, plot.roc]


def key(ax):
    return [text.get_text() for text in ax.get_legend().texts]


@pytest.mark.parametrize("model", [LDA(), QDA()], ids=repr)
def test_projection_gives_the_centroids_of_spss(model, ax):
    X, y = table("iris.csv")
    plot.projection(model.fit(X, y), X, y, ax=ax)
    centroids = [dots.get_offsets()[:, 0].mean() for dots in ax.collections]
    assert_allclose(centroids, [-7.608, 1.825, 5.783], atol=5e-4)
    assert {text.get_text() for text in ax.texts} >= set(X.columns)


def test_projection_uses_the_transform_of_any_model(ax):
    X, y = blobs((20, 20, 20, 20))
    model = KernelDiscriminant().fit(X, y)
    plot.projection(model, X, y, components=(2, 0), ax=ax)
    expected = model.transform(X)[y == 0][:, [2, 0]]
    assert_allclose(np.sort(ax.collections[0].get_offsets(), axis=0), np.sort(expected, axis=0))
    with pytest.raises(ValueError, match="from 0 to 2"):
        plot.projection(model, X, y, components=(0, 3), ax=ax)


def test_two_classes_get_histograms_and_the_cut(ax):
    X, y = table("default.csv")
    model = LDA(costs={("Yes", "No"): 4}).fit(X, y)
    plot.projection(model, X, y, ax=ax)
    for values, edges, _ in (bars.get_data() for bars in ax.patches):
        assert values @ np.diff(edges) == pytest.approx(1)
    flagged = np.sum(model.transform(X)[:, 0] > ax.lines[0].get_xdata()[0])
    assert flagged == pytest.approx(235 + 195, abs=2)  # ISLR table 4.5


def test_loadings_are_the_structure_matrix_of_spss(ax):
    X, y = table("iris.csv")
    plot.loadings(LDA().fit(X, y), X, y, ax=ax)
    names = [label.get_text() for label in ax.get_yticklabels()]
    first = dict(zip(names, ax.containers[0].datavalues, strict=True))
    assert_allclose([first[name] for name in X], [0.223, -0.119, 0.706, 0.633], atol=5e-4)


def test_confusion_is_islr_table_4_4(ax):
    X, y = table("default.csv")
    plot.confusion(LDA().fit(X, y), X, y, ax=ax)
    assert [text.get_text() for text in ax.texts] == ["9,644", "23", "252", "81"]
    assert ax.texts[1].get_position() == (1, 0)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Predicted class", "True class")


def test_confusion_lists_a_class_that_is_only_predicted(ax):
    plot.confusion(["b", "b", "c"], ["a", "b", "c"], sample_weight=[1, 3, 2], ax=ax)
    assert_allclose(ax.images[0].get_array(), [[0, 0, 0], [0.25, 0.75, 0], [0, 0, 1]])


def test_long_labels_are_shortened_but_stay_apart(ax):
    y = [f"answers to question {k} of the first questionnaire" for k in (1, 2)]
    labels = [label.get_text() for label in plot.confusion(y, y, ax=ax).get_yticklabels()]
    assert [label[:4] for label in labels] == ["…1 o", "…2 o"]
    assert max(map(len, labels)) <= 24


def test_confusion_of_very_many_classes_thins_its_labels(ax):
    plot.confusion(np.arange(300), np.arange(300), ax=ax)
    assert len(ax.get_xticks()) <= 40
    assert not ax.texts


def test_roc_has_the_area_of_islr(ax):
    X, y = table("default.csv")
    plot.roc(LDA().fit(X, y), X, y, ax=ax)
    false, true = ax.lines[1].get_data()
    assert key(ax) == ["Yes (AUC 0.950)"]
    assert np.trapezoid(true, false) == pytest.approx(0.949558, abs=2e-4)


@pytest.mark.parametrize("positive", [0, 1])
def test_roc_of_a_vector_is_the_mann_whitney_statistic(positive, ax):
    X, y = blobs((40, 25), p=1, seed=2)
    x = X[:, 0].round()
    area = stats.mannwhitneyu(x[y == positive], x[y != positive]).statistic / (40 * 25)
    plot.roc(y, x, positive=positive, ax=ax)
    assert key(ax) == [f"{positive} (AUC {area:.3f})"]


@given(seed=st.integers(0, 1000))
def test_roc_has_the_area_of_scikit_learn_with_ties_weights_and_infinities(seed):
    rng = np.random.default_rng(seed)
    y, x, w = np.arange(40) % 2, rng.integers(-3, 4, 40), rng.random(40)
    ax = Figure().subplots()
    plot.roc(y, np.where(x == 3, np.inf, x), sample_weight=w, ax=ax)
    area = np.trapezoid(*ax.lines[1].get_data()[::-1])
    assert area == pytest.approx(roc_auc_score(y, x, sample_weight=w), abs=1e-4)


def test_roc_of_many_classes_names_the_worst(ax):
    y = np.repeat(np.arange(12), 5)
    scores = np.eye(12)[y]
    scores[:, 9] *= -1
    plot.roc(y, scores, ax=ax)
    assert "9 (AUC 0.000)" in key(ax)
    assert key(ax)[-1] == "7 classes with a higher AUC"


def test_roc_needs_no_posteriors(ax):
    X, y = blobs(separation=9)
    plot.roc(SVC().fit(X, y), X, y, ax=ax)
    assert key(ax) == [f"{k} (AUC 1.000)" for k in range(3)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ax: plot.confusion([0, 1], [0, 1, 1], ax=ax), "2 labels, but there are 3"),
        (lambda ax: plot.confusion([0, 1], ["a", "b"], ax=ax), "mix types"),
        (lambda ax: plot.confusion(LDA(), [0, 1], ax=ax), "Pass an evaluation"),
        (lambda ax: plot.roc([0, 0], [0.1, 0.2], ax=ax), "one class only"),
        (lambda ax: plot.roc([0, 1], [0.1, np.nan], ax=ax), "NaN at row 1"),
        (lambda ax: plot.roc([0, 1, 2], [0.1, 0.2, 0.3], ax=ax), "a column for each"),
        (lambda ax: plot.roc([0, 1], [0.1, 0.2], positive=2, ax=ax), "positive is 2"),
    ],
)
def test_bad_predictions_are_named(call, message, ax):
    with pytest.raises((ValueError, TypeError), match=message):
        call(ax)


@pytest.mark.parametrize("figure", FIGURES)
def test_labels_and_names_stay_text(figure, ax):
    X, y = blobs()
    labels, names = np.array(["$5 to $10", r"$\bad{$", "_hidden"]), ["$x^$", "_a $b$", "<b>&"]
    X, y = pd.DataFrame(X, columns=names), labels[y]
    X = X.iloc[:, :2] if figure is plot.boundaries else X
    figure(LDA().fit(X, y), X, y, ax=ax)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    shown = [*labels] * (figure is not plot.loadings) + [*X] * (figure in FIGURES[:3])
    assert all(f">{html.escape(text)}" in svg.getvalue() for text in shown)


@pytest.mark.parametrize("figure", FIGURES[1:])
def test_weights_draw_what_repeats_draw(figure, ax):
    X, y = blobs()
    w = np.arange(len(y)) % 3
    model, other = LDA().fit(X, y, w), ax.figure.add_subplot(ax.get_subplotspec())
    figure(model, X, y, sample_weight=w, ax=ax)
    figure(model, X.repeat(w, axis=0), y.repeat(w), ax=other)

    def content(ax):
        texts = [text.get_text() for text in ax.findobj(matplotlib.text.Text)]
        return texts, [round(patch.get_width(), 9) for patch in ax.patches]

    assert content(ax) == content(other)


AWKWARD = {
    "wide": lambda X, y: (np.random.default_rng(0).normal(size=(len(y), 2000)) + y[:, None], y),
    "constant column": lambda X, y: (np.c_[X[:, 0], 0 * y], y),
    "copies of a column": lambda X, y: (X[:, [0, 0, 0]], y % 2),
    "one column": lambda X, y: (X[:, :1], y),
    "leaked label": lambda X, y: (np.c_[X, y], y),
    "class of one row": lambda X, y: (X, np.r_[7, y[1:]]),
    "large offset": lambda X, y: (X + 1e9, y),
    "tiny units": lambda X, y: (X[:, :2] * 1e-12, y == 1),
    "integers": lambda X, y: ((X > 0).astype(np.uint8), y),
}


@pytest.mark.filterwarnings("ignore::discrim.DiscrimWarning")
@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.parametrize("model", [LDA(), QDA()], ids=repr)
def test_awkward_data_are_drawn_within_finite_limits(model, case, ax):
    X, y = AWKWARD[case](*blobs())
    for figure in FIGURES[:3]:
        ax = figure(model.fit(X, y), X, y, ax=ax.figure.add_subplot())
        assert ax.has_data()
        assert np.isfinite([ax.get_xlim(), ax.get_ylim()]).all()


def test_bare_axes_need_no_pyplot():
    script = """
import sys
from matplotlib.figure import Figure
from discrim import LDA, plot
X, y = [[0, 1], [1, 0], [1, 1], [3, 4], [4, 3], [5, 5]], [0, 0, 0, 1, 1, 1]
for figure in plot.boundaries, plot.projection, plot.loadings, plot.confusion, plot.roc:
    figure(LDA().fit(X, y), X, y, ax=Figure().subplots())
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
