"""PLS-DA in the report, the figures and the commands."""

import json

import numpy as np
import pandas as pd
import pytest
from datasets import table
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from typer.testing import CliRunner

import discrim as d
from discrim import PLSDA
from discrim.cli import app
from discrim.core.rows import Rows
from discrim.pls import shuffles
from discrim.report.render.figures import pictures
from discrim.report.stakes import Stakes

rng = np.random.default_rng
SUBJECTS = np.arange(48) // 2
y = SUBJECTS % 2
X = rng(0).normal(size=(24, 60))[SUBJECTS] + 0.3 * rng(1).normal(size=(48, 60))
X[:, :4] += 2.5 * y[:, None]
TABLE = pd.DataFrame(X).add_prefix("m").assign(kind=y, subject=SUBJECTS)


def axes():
    return Figure().subplots()


def labellings_of(y, groups, count):
    return np.concatenate(list(shuffles._labellings(y, groups, count, rng(0))))


def test_the_report_of_a_sparse_opls():
    model = PLSDA(2, "pareto", orthogonal=True, max_features=5)
    report = d.analyze(TABLE, "kind", model=model, groups="subject", cv=4)
    alone = model.fit(X, y, groups=SUBJECTS)
    expected = np.c_[alone.r2x_, alone.r2y_, alone.q2_]
    assert_allclose(report["components"].select("r2x", "r2y", "q2"), expected)
    assert_allclose(report.model.q2_, alone.q2_)
    assert_allclose(report["component_permutations"]["value"], expected[-1, 1:])
    assert report["component_permutations"]["p"][1] < 0.01
    assert any(f"Q2 = {alone.q2_[-1]:.3f}. Against 999 shuffles" in s for s in report.summary)
    assert "1 predictive and 1 orthogonal component" in report.methods

    fold = report.study.validated.fold
    folds = [model.fit(X[fold != f], y[fold != f]).vip_ for f in range(4)]
    vip = report["vip"]
    at = [int(name[1:]) for name in vip["variable"]]
    assert set(at[:4]) == {0, 1, 2, 3}
    assert_allclose(vip["stability"], np.mean(np.array(folds) > 1, axis=0)[at])
    assert_allclose(vip["vip_low"], np.min(folds, axis=0)[at])
    frequency = np.mean(np.array(folds) > 0, axis=0)
    listed = dict(report["selection"].select("variable", "frequency").rows())
    assert [listed.get(f"m{j}", 0) for j in range(60)] == frequency.tolist()

    names = [each.name for each in pictures(report.study, ["svg"])]
    assert names[:5] == ["scores", "components", "permutations", "loadings", "s-plot"]


@pytest.mark.parametrize("options", [{"model": d.ShrunkenCentroids(2.0)}, {"stepwise": True}])
def test_any_selecting_model_reports_its_stability(options):
    report = d.analyze(
        TABLE.drop(columns="subject").iloc[:, np.r_[:12, 60]], "kind", cv=3, **options
    )
    fold = report.study.validated.fold
    selector = options.get("model", d.StepwiseSelector())
    chosen = [selector.fit(X[fold != f, :12], y[fold != f]).get_support() for f in range(3)]
    listed = dict(report["selection"].select("variable", "frequency").rows())
    assert_allclose([listed.get(f"m{j}", 0) for j in range(12)], np.mean(chosen, axis=0))


@pytest.mark.parametrize("groups", [None, SUBJECTS, np.arange(48) // 8])
def test_the_shuffles_equal_refits(groups):
    model = PLSDA().fit(X, y, groups=groups)
    found = shuffles.Shuffles.of(Rows.read(X, y), model._settings, groups, 4, rng(0))
    labellings = labellings_of(y, groups, 4)
    for codes, values, chosen in zip(labellings, found.values, found.chosen, strict=True):
        for count, figures in [(model.n_components_, values), ("auto", chosen)]:
            refit = PLSDA(count).fit(X, codes, groups=groups)
            assert_allclose(figures, [refit.r2y_[-1], refit.q2_[-1]], atol=1e-8)
    assert (found.agreement[1:] < 1).all()
    if groups is SUBJECTS:
        assert_array_equal(labellings[:, ::2], labellings[:, 1::2])
    elif groups is not None:
        assert (labellings.reshape(5, 6, 8).sum(axis=2) == 4).all()


def test_each_shuffle_competes_with_its_own_number_of_components():
    X, y = rng(3).normal(size=(24, 8)) @ rng(4).normal(size=(8, 8)), np.arange(24) % 2
    X[:, 0] += 0.3 * y
    found = shuffles.Shuffles.of(Rows.read(X, y), PLSDA()._settings, None, 39, rng(0))
    refits = [PLSDA().fit(X, codes) for codes in labellings_of(y, None, 39)]
    figures = np.array([[each.r2y_[-1], each.q2_[-1]] for each in refits])
    assert_allclose(found.p_values, np.mean(figures >= figures[0], axis=0))
    assert (found.p_values != np.mean(found.values >= found.values[0], axis=0)).any()


def test_no_figure_is_given_that_a_selection_or_a_search_would_flatter():
    few = TABLE.iloc[:, np.r_[:8, 60]]
    stepwise = d.analyze(few, "kind", model=PLSDA(1), stepwise=True, cv=3)
    assert "q2" not in stepwise["components"].columns
    assert "Q2" not in " ".join([*stepwise.summary, stepwise.methods])
    assert "components" not in [each.name for each in pictures(stepwise.study, [])]
    search = d.DiscriminantCV(PLSDA(1), {"scale": ["unit", None]}, cv=2)
    searched = d.analyze(few, "kind", model=search, cv=2)
    assert "would not repeat the search" in str(searched.study.shuffles)
    with pytest.raises(TypeError, match="would not repeat the search"):
        d.plot.permutations(search.fit(X, y), X, y)


def test_the_methods_say_what_was_done():
    four = TABLE.iloc[:, np.r_[:8, 60]].assign(site=np.arange(48) // 12)
    assert "Q2 came from 4-fold cross-validation by site" in (
        d.analyze(four, "kind", model=PLSDA(), groups="site").methods
    )
    flags = pd.DataFrame(1.0 * (rng(0).random((300, 3)) < 0.4), columns=["a", "b", "kind"])
    methods = d.analyze(flags, "kind", model=PLSDA(), cv=2).methods
    assert "Q2 came from generalised cross-validation" in methods
    assert "standard error" not in methods
    scaled = make_pipeline(StandardScaler(), PLSDA(2))
    report = d.analyze(four.drop(columns="site"), "kind", model=scaled, cv=2)
    assert "Q2" not in report.methods
    assert "every fold chose" not in " ".join(report.summary)


def test_the_figures_of_a_model_with_groups_need_them(tmp_path):
    d.save(PLSDA(2).fit(X, y, groups=SUBJECTS), tmp_path / "m")
    model = d.load(tmp_path / "m")
    with pytest.raises(ValueError, match="fitted with groups"):
        d.plot.permutations(model, X, y)
    with pytest.raises(ValueError, match="fitted with groups"):
        d.plot.component_scores(model, X, y, cv=4)


def test_the_columns_that_shrunken_centroids_keep_are_not_drawn_as_scores():
    model = d.ShrunkenCentroids(1.0)
    few = TABLE.iloc[:, np.r_[:8, 60]]
    for wrapped in (d.Standardized(model), make_pipeline(StandardScaler(), model)):
        study = d.analyze(few, "kind", model=wrapped, cv=2).study
        assert pictures(study, [])[0].caption.startswith("The canonical scores")
    frozen = FrozenEstimator(model.fit(X, y))
    assert d.plot.projection(frozen, X, y, ax=axes()).get_xlabel().startswith("Canonical axis 1")


@pytest.mark.parametrize("orthogonal", [False, True])
def test_cross_validated_scores_part_signal_but_not_noise(orthogonal):
    def gap(X, cv):
        model = PLSDA(2, orthogonal=orthogonal).fit(X, y)
        ax = d.plot.component_scores(model, X, y, cv=cv, ax=axes())
        a, b = (np.asarray(dots.get_offsets())[:, 0] for dots in ax.collections)
        return (b.mean() - a.mean()) / np.sqrt((a.var() + b.var()) / 2)

    noise = rng(0).normal(size=(48, 500))
    assert abs(gap(noise, None)) > 4 > 1 > abs(gap(noise, 6))
    signal = noise + y[:, None]
    assert gap(signal, 6) * np.sign(gap(signal, None)) > 10


def test_loadings_are_a_curve_only_for_a_spectrum():
    spectra, oils = table("mayonnaise_train.csv.gz")
    model = PLSDA(2).fit(spectra, oils)
    ax = d.plot.component_loadings(model, spectra, ax=axes())
    assert ax.get_xlabel() == "nm"
    assert_allclose(ax.lines[1].get_xydata().T, [range(1100, 2501, 4), model.x_loadings_[:, 0]])
    assert d.plot.component_loadings(PLSDA(2).fit(X, y), X, ax=axes()).get_xlabel() == "Loading"
    with pytest.raises(TypeError, match="needs a PLSDA; got LDA"):
        d.plot.components(d.LDA().fit(X, y))


def test_the_commands(tmp_path, monkeypatch):
    def run(line):
        result = CliRunner().invoke(app, line.split())
        assert result.exit_code == 0, result.output
        return result.output if line.startswith("predict") else result.stdout

    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("t.csv", index=False)
    run("fit t.csv -t kind --groups subject -m pls-da -p n_components=2 -p scale=none -o m.discrim")
    expected = PLSDA(2, None).fit(X, y, groups=SUBJECTS)
    run("predict m.discrim t.csv -o p.csv")
    found = pd.read_csv("p.csv")
    assert_allclose(found["p_1"], expected.predict_proba(X)[:, 1])
    assert_allclose(found["residual_distance"], expected.residual_distance(X))
    TABLE[:5].assign(m9=50.0).to_csv("odd.csv", index=False)
    assert "Marked 5 of those as unusual" in run("predict m.discrim odd.csv -o q.csv")
    assert pd.read_csv("q.csv")["unusual"].all()
    far = expected.score_distance(X) > expected.score_limit_
    off = expected.residual_distance(X) > expected.residual_limit_
    assert_array_equal(found["unusual"], far | off)
    compared = json.loads(
        run("compare t.csv -t kind --features m0:m5 --groups subject --cv 2 --json")
    )
    assert {each["model"]: each["accuracy"] for each in compared["models"]}["pls-da"] > 0.85
    TABLE[:20].to_csv("a.csv", index=False)
    TABLE[20:].to_csv("b.csv", index=False)
    for name in "ab":
        run(f"fit {name}.csv -t kind --exclude subject -m pls -p n_components=2 -o {name}.discrim")
    run("merge a.discrim b.discrim -o both.discrim")
    assert_allclose(d.load("both.discrim").x_weights_, PLSDA(2).fit(X, y).x_weights_, atol=1e-9)


def test_the_stakes_of_a_frozen_model_are_its_own():
    model = FrozenEstimator(d.LDA(priors=[0.9, 0.1], costs=[[0, 1], [7, 0]]).fit(X, y))
    stakes = Stakes.of(model, Rows.read(X, y))
    assert (stakes.costs.tolist(), stakes.priors.tolist()) == ([[0, 1], [7, 0]], [0.9, 0.1])


@pytest.mark.parametrize(
    ("name", "label"),
    [("X{}.nm", "nm"), ("{} cm-1", "cm-1"), ("{}", "Position in the spectrum")],
)
def test_the_axis_of_a_spectrum_comes_from_the_names(name, label):
    at = range(1700, 1100, -10)
    spectra = pd.DataFrame(X.cumsum(axis=1), columns=[name.format(each) for each in at])
    ax = d.plot.component_loadings(PLSDA(2).fit(spectra, y), spectra, ax=axes())
    assert ax.get_xlabel() == label
    assert_array_equal(ax.lines[1].get_xdata(), at)


@pytest.mark.parametrize("columns", [2, 60])
def test_the_legend_hides_no_loading(columns):
    ax = d.plot.component_loadings(PLSDA(2).fit(X[:, :columns], y), X[:, :columns], ax=axes())
    ax.figure.draw_without_rendering()
    legend = ax.get_legend().get_window_extent()
    assert not any(legend.overlaps(bar.get_window_extent()) for bar in ax.patches)


def test_the_s_plot_names_both_ends():
    shifted = X + np.outer(y, np.r_[[2] * 8, [-1.5] * 3, [0] * 49])
    ax = d.plot.s_plot(PLSDA(2, "pareto", orthogonal=True).fit(shifted, y), ax=axes())
    assert {text.get_text() for text in ax.texts if text.xy[0] < 0} == {"x8", "x9", "x10"}
    assert len(ax.texts) == 6


def test_the_terminal_lists_every_component_in_order():
    report = d.analyze(TABLE[:30], "kind", model=PLSDA(18), cv=2, permutations=1)
    lines = report.to_text().partition("R2 and Q2 by component")[2].splitlines()
    assert [line.split()[0] for line in lines[3:21]] == [str(a) for a in range(1, 19)]
