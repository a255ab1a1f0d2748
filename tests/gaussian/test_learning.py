"""With few rows, the default chooses its shrinkage and calibrates on held-out rows."""

import numpy as np
import pandas as pd
import pytest
from datasets import blobs, table
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.optimize import brentq
from scipy.special import expit, softmax
from scipy.stats import norm
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedShuffleSplit
from typer.testing import CliRunner
from work import counting, refitted

import discrim as d
from discrim import LDA, QDA, RDA, KernelDiscriminant, NaiveBayes, ShrunkenCentroids
from discrim.cli import app
from discrim.core.rows import Rows
from discrim.gaussian.learning import choice, left_out, naive
from discrim.gaussian.learning.sample import Sample
from discrim.gaussian.recipe import Recipe
from discrim.gaussian.screening import screen
from discrim.moments.moments import Moments

pytestmark = pytest.mark.filterwarnings("ignore::discrim.DiscrimWarning")
rng = np.random.default_rng
GAUSSIAN = [LDA(), QDA(), RDA(), NaiveBayes(), NaiveBayes(pooled=True)]
MODELS = [*GAUSSIAN, ShrunkenCentroids(), KernelDiscriminant()]
each_model = pytest.mark.parametrize("model", MODELS, ids=repr)


def sampled(X, y, weights, kind):
    rows = Rows.read(X, y, weights)
    moments = Moments.of(rows, kind)
    return moments, Sample.of(moments, screen(moments), lambda: rows)


def without(X, y, weights, i):
    """The class means and scatters of all the rows but one."""
    weights = weights * (np.arange(len(y)) != i)
    means = np.array([np.average(X, 0, weights * (y == k)) for k in range(3)])
    Z = (X - means[y]) * np.sqrt(weights)[:, None]
    return means, np.array([Z[y == k].T @ Z[y == k] for k in range(3)])


@pytest.fixture
def biased(monkeypatch):
    """Make the evidence the plain distances, log determinants included."""

    def plain(distances, logdet, trace, held):
        return distances if logdet is None else distances + logdet

    monkeypatch.setattr(left_out, "evidence_of", plain)
    monkeypatch.setattr(naive, "evidence_of", plain)


@pytest.mark.parametrize("p", [6, 50])
@pytest.mark.parametrize("pooling", [1.0, 0.4, 0.0])
@pytest.mark.usefixtures("biased")
def test_left_out_distances_equal_brute_force(p, pooling):
    X, y = blobs((12, 9, 7), p=p)
    weights = rng(0).integers(1, 4, len(y))
    recipe = Recipe(pooling)
    moments, sample = sampled(X, y, weights, recipe.kind)
    lent = np.full(1 if pooling == 1 else 3, pooling)
    spectral = choice.spectral_of(
        moments, choice.with_units(recipe, sample), screen(moments), lent, sample
    )
    found = spectral.left_out(np.array([[0.01], [0.6]]))

    counts = np.bincount(y, weights)
    centred = X - np.average(X, 0, weights)
    units = weights @ centred**2
    if p < len(y):
        units = weights @ centred**4 / units

    def covariances(W, g):
        C = (1 - pooling) * W / (counts - 1)[:, None, None] + pooling * W.sum(0) / (
            counts.sum() - 3
        )
        return (1 - g) * C + g * np.diag(units) * size

    whole = without(X, y, weights, -1)[1]
    size = np.mean(whole.sum(0).diagonal() / (counts.sum() - 3) / units)
    for g, distances in zip([0.01, 0.6], found, strict=True):
        logdet = np.linalg.slogdet(covariances(whole, g) / (units * size))[1]
        for i in range(len(y)):
            means, W = without(X, y, weights, i)
            gaps = X[i] - means
            expected = np.vecdot(gaps, np.linalg.solve(covariances(W, g), gaps[..., None])[..., 0])
            assert_allclose(distances[:, i], expected + logdet * (pooling < 1), rtol=1e-7)


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("large_class", [0, np.inf], ids=["by class", "together"])
@pytest.mark.usefixtures("biased")
def test_left_out_naive_bayes_equals_refitting(pooled, large_class, monkeypatch):
    monkeypatch.setattr(naive, "_LARGE_CLASS", large_class)
    X, y = blobs((12, 9, 7), p=30)
    moments, sample = sampled(X, y, None, "diagonal")
    model = NaiveBayes(pooled, calibrate=False)
    variances = model.fit(X, y).var_[: 1 if pooled else 3]
    found = naive.diagonal(moments, variances, np.full((1, 30), 1e-9), sample, not pooled)[0]
    for i in range(len(y)):
        model.fit(np.delete(X, i, 0), np.delete(y, i))
        logdet = 0 if pooled else np.log(model.var_).sum(axis=1)
        assert_allclose(found[:, i], model.mahalanobis(X[[i]])[0] + logdet, rtol=1e-8)


@pytest.mark.parametrize(
    ("counts", "p", "textbook"),
    [
        ((31, 31), 20, True),
        ((31, 30), 20, False),
        ((200, 200), 21, False),
        ((401, 21), 21, True),
        ((402, 20), 21, False),
        ((3, 3), 3, True),
    ],
)
def test_the_textbook_region(counts, p, textbook):
    X, y = blobs(counts, p=p, separation=0.3)
    expected = LinearDiscriminantAnalysis("lsqr").fit(X, y).predict_proba(X)
    assert np.allclose(LDA(ddof=0).fit(X, y).predict_proba(X), expected) == textbook
    assert np.allclose(LDA(ddof=0, shrinkage=0).fit(X, y).predict_proba(X), expected)
    assert LDA(calibrate=True).fit(X, y).temperature_ != 1
    assert (NaiveBayes().fit(X, y).temperature_ == 1) == (textbook or len(y) > 20 * p)


@pytest.mark.parametrize("model", [LDA(), QDA(), NaiveBayes(), ShrunkenCentroids()], ids=repr)
def test_without_calibration_it_is_the_plain_formula(model):
    X, y = blobs(p=40, separation=0.3)
    fitted = clone(model).set_params(calibrate=False).fit(X, y)
    assert fitted.temperature_ == 1
    if isinstance(model, ShrunkenCentroids):
        expected = ShrunkenCentroids(fitted.threshold_).fit(X, y).predict_proba(X)
    else:
        logdet = np.linalg.slogdet(fitted.covariance_)[1]
        expected = softmax(np.log(fitted.priors_) - (fitted.mahalanobis(X) + logdet) / 2, axis=1)
    assert_allclose(fitted.predict_proba(X), expected, atol=1e-9)


@each_model
def test_it_is_unsure_of_noise(model):
    X, y = rng(0).normal(size=(340, 1000)), np.arange(340) % 2
    routes = [model.fit, model.partial_fit] if model in GAUSSIAN else [model.fit]
    for route in routes:
        fitted = getattr(clone(model), route.__name__)(X[:40], y[:40])
        assert log_loss(y[40:], fitted.predict_proba(X[40:])) < 0.8


@pytest.mark.parametrize(
    "model", [LDA(), QDA(), NaiveBayes(pooled=True), KernelDiscriminant()], ids=repr
)
def test_posteriors_are_near_the_true_ones_of_its_own_scores(model):
    y = np.arange(4200) % 2
    X = rng(0).normal(size=(4200, 300)) + 0.15 * y[:, None]
    odds = clone(model).fit(X[:200], y[:200]).decision_function(X[200:])
    densities = [norm(*norm.fit(odds[y[200:] == k])).logpdf(odds) for k in (0, 1)]
    assert np.abs(expit(odds) - expit(densities[1] - densities[0])).mean() < 0.07


@pytest.mark.parametrize(
    ("name", "n", "most"), [("parkinson.csv.gz", 60, 0.567), ("khan_train.csv.gz", 24, 0.5)]
)
def test_log_loss_on_real_data(name, n, most):
    """The first bound is the log loss of the class proportions."""
    X, y = table(name)
    X = X.to_numpy(float)
    splits = StratifiedShuffleSplit(6, train_size=n, random_state=1).split(X, y)
    assert (
        np.mean([log_loss(y[b], LDA().fit(X[a], y[a]).predict_proba(X[b])) for a, b in splits])
        < most
    )


@each_model
def test_a_small_class_is_found(model):
    y, z, shift = np.repeat([0, 1], [40, 10]), np.arange(400) % 2, 0.6 * (np.arange(2000) < 200)
    model = (
        clone(model)
        .set_params(priors="equal")
        .fit(rng(0).normal(size=(50, 2000)) + np.outer(y, shift), y)
    )
    said = model.predict(rng(1).normal(size=(400, 2000)) + np.outer(z, shift))
    assert min(np.mean(said[z == k] == k) for k in (0, 1)) > 0.75


def test_a_small_class_among_many_rows_loses_its_bias():
    y = np.repeat([0, 1], [12_000, 4])
    X = rng(0).normal(size=(len(y), 40))
    ours, plain = (LDA(calibrate=each).fit(X, y) for each in ("auto", False))
    assert_array_equal(ours.coef_, plain.coef_)
    assert_allclose(ours.intercept_ - plain.intercept_, 40 / 2 * (1 / 4 - 1 / 12_000))


@pytest.mark.parametrize(
    "model", [*MODELS, d.FisherDiscriminant(), d.LeastSquaresClassifier()], ids=repr
)
def test_noise_is_at_chance_by_leave_one_out(model):
    y = np.arange(10) % 2
    sets = (rng(s).normal(size=(10, 200)) for s in range(40))
    assert 0.41 < np.mean([d.evaluate(model, X, y, "loo").accuracy for X in sets]) < 0.59


@pytest.mark.parametrize(("model", "fewer", "more"), [(LDA(), 150, 154), (QDA(), 150, 304)])
def test_more_rows_bring_no_cliff(model, fewer, more):
    def accuracy(n):
        y = np.arange(n + 1000) % 2
        sets = (rng(s).normal(size=(n + 1000, 50)) + 0.35 * y[:, None] for s in range(6))
        return np.mean([model.fit(X[:n], y[:n]).score(X[n:], y[n:]) for X in sets])

    assert accuracy(more) > accuracy(fewer) - 0.015


def test_no_shrinkage_is_chosen_where_the_signal_is_a_fine_contrast():
    y = np.arange(1200) % 2
    X = rng(0).normal(size=(1200, 30))
    X[:, 1] = X[:, 0] + 1e-5 * (X[:, 1] + 3 * y)
    model = LDA().fit(X[:200], y[:200])
    assert model.shrinkage_ == 0
    assert model.score(X[200:], y[200:]) > 0.88


@pytest.mark.parametrize("model", [*GAUSSIAN, ShrunkenCentroids()], ids=repr)
def test_a_lucky_column_does_not_rule(model):
    y = np.arange(220) % 2
    shift = 0.25 * (np.arange(3000) < 1000) * (2 * y[:, None] - 1)
    X = 1.0 * (rng(0).random((220, 3000)) < 0.5 + shift)
    X[:20, -1] = y[:20]
    assert clone(model).fit(X[:20], y[:20]).score(X[20:], y[20:]) > 0.9


@pytest.mark.parametrize("model", [*GAUSSIAN, ShrunkenCentroids(), LDA(shrinkage="oas")], ids=repr)
def test_under_shrinkage_no_column_is_redundant_and_their_order_is_immaterial(model):
    X, y = blobs(p=32, separation=0.3)
    X -= X.mean(axis=1, keepdims=True)  # an average reference
    order = rng(0).permutation(32)
    a, b = clone(model).fit(X, y), clone(model).fit(X[:, order], y)
    assert_allclose(a.predict_proba(X), b.predict_proba(X[:, order]), atol=1e-8)
    assert len(getattr(a, "ignored_features_", [])) == 0


def test_average_referenced_channels_equal_scikit_learn():
    X, y = blobs((100, 100), p=32, separation=0.2)
    X -= X.mean(axis=1, keepdims=True)
    ours = LDA(shrinkage=0.2, target="identity", ddof=0).fit(X, y)
    assert_allclose(
        ours.predict_proba(X), LinearDiscriminantAnalysis("lsqr", 0.2).fit(X, y).predict_proba(X)
    )


@pytest.mark.parametrize("model", GAUSSIAN, ids=repr)
@pytest.mark.parametrize(("n", "p"), [(20, 12), (400, 12), (30, 2), (30, 5)])
def test_a_dead_column_is_constant_but_a_small_unit_is_not(model, n, p):
    X, y = blobs((n, n), p=p, separation=0.5)
    X *= np.logspace(6, 0, p)
    last = np.arange(p) == p - 1
    fitted = clone(model).fit(np.where(last, 1e-33 * rng(5).normal(size=X.shape), X), y)
    assert fitted.ignored_features_.tolist() == [p - 1]
    assert_allclose(
        fitted.predict_proba(X), clone(model).fit(X[:, :-1], y).predict_proba(X[:, :-1])
    )
    expected = clone(model).fit(X, y).predict_proba(X)
    for unit in 1e-15, 1e-26, 1e-100:  # tesla, their squares, and more than any residue
        small = X * np.where(last, unit, 1e4)
        assert_allclose(clone(model).fit(small, y).predict_proba(small), expected)


def test_a_tiny_measurement_in_a_narrow_table_is_kept():
    X, y = blobs((100, 100), p=4)
    X[:, 1] += 3 * y
    masses = X * [1, 1e-30, 1, 1]
    assert_allclose(LDA().fit(masses, y).predict_proba(masses), LDA().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("model", [QDA(shrinkage=0.3, calibrate=True), NaiveBayes()], ids=repr)
def test_a_row_far_out_on_its_own_side_keeps_its_class(model):
    y = np.repeat([0, 1], [240, 80])
    X = rng(0).normal(size=(320, 25)) * (1 + y[:, None]) + 3 * y[:, None]
    far = np.logspace(1, 200, 9)[:, None] * np.ones(25)
    assert clone(model).fit(X, y).predict(far).all()


def test_many_small_classes_are_calibrated_however_many_the_rows():
    y = np.arange(2000) % 40
    X = rng(0).normal(size=(2000, 30)) + 0.2 * rng(1).normal(size=(40, 30))[y]
    assert log_loss(y[1000:], QDA().fit(X[:1000], y[:1000]).predict_proba(X[1000:])) < np.log(40)


@pytest.mark.parametrize("model", [LDA(), QDA()], ids=repr)
@pytest.mark.parametrize(("n", "p"), [(20, 60), (50, 300)])
def test_a_few_markers_are_not_drowned_by_noise(model, n, p):
    y = np.arange(n + 500) % 2
    X = rng(1).normal(size=(len(y), p)) + 6 * y[:, None] * (np.arange(p) < 2)
    assert clone(model).fit(X[:n], y[:n]).score(X[n:], y[n:]) > 0.99  # Bayes errs 1 in 90,000


@pytest.mark.parametrize("model", [QDA(), RDA(), NaiveBayes()], ids=repr)
def test_heavy_tails_do_not_make_a_quadratic_model_sure(model):
    y = np.arange(3060) % 2
    wrong = []
    for seed in range(5):
        X = rng(seed).standard_t(1.5, size=(len(y), 30)) + y[:, None]
        posterior = clone(model).fit(X[:60], y[:60]).predict_proba(X[60:])
        wrong.append(posterior[np.arange(3000), y[60:]] < 0.01)
    assert np.mean(wrong) < 0.005  # calibrated posteriors would allow 0.01


@pytest.mark.parametrize("model", [QDA(), NaiveBayes()], ids=repr)
def test_skewed_amounts_do_not_make_it_sure_and_wrong(model):
    y = np.arange(2040) % 2
    losses = []
    for seed in range(12):
        X = rng(seed).lognormal(y[:, None] * (np.arange(40) % 2 - 0.5) * 1.5, 1.5, (len(y), 40))
        X *= rng(seed + 100).random(X.shape) < 0.5
        posterior = clone(model).fit(X[:40], y[:40]).predict_proba(X[40:])
        losses.append(-np.log(posterior[np.arange(2000), y[40:]]))
    assert np.mean(losses) < np.log(2)
    assert np.sum(np.array(losses) > np.log(100)) < 5


@pytest.mark.parametrize("prior", [0.5, 0.1, 0.01])
@pytest.mark.parametrize("model", [QDA, NaiveBayes])
def test_the_printed_boundary_is_where_the_odds_are_even(model, prior):
    X, y = blobs((30, 30), p=25, separation=0.6)
    fitted = model(priors=[prior, 1 - prior]).fit(X, y)
    edge, (start, end) = fitted.boundary(1, 0), fitted.means_
    share = brentq(lambda s: fitted.decision_function([start + s * (end - start)])[0], -0.5, 1.5)
    x = start + share * (end - start)
    assert abs(x @ edge.quadratic @ x + x @ edge.linear + edge.constant) < 1e-8


@pytest.mark.parametrize("counts", [(30, 12), (30, 12, 9)])
@pytest.mark.parametrize("model", [LDA(), LDA(rank=1), QDA(), NaiveBayes()], ids=repr)
def test_every_form_of_the_rule_has_the_calibration(model, counts):
    X, y = blobs(counts, p=25, separation=0.3)
    fitted = clone(model).fit(X, y)
    logs, values = fitted.predict_log_proba(X), fitted.decision_function(X)
    odds = logs[:, 1] - logs[:, 0]
    assert fitted.temperature_ != 1
    assert_allclose(values if len(counts) == 2 else values[:, 1] - values[:, 0], odds)
    edge = fitted.boundary(1, 0)
    square = 0 if edge.quadratic is None else np.vecdot(X @ edge.quadratic, X)
    near = fitted.mahalanobis(X).min(axis=1) < (20 if edge.quadratic is not None else np.inf)
    assert near.sum() > 5
    sides = square + X @ edge.linear + edge.constant
    if edge.quadratic is None:
        assert_allclose(sides, odds, atol=1e-9)
    assert_array_equal(sides[near & (y < 2)] > 0, odds[near & (y < 2)] > 0)
    assert_allclose(edge(X), odds, atol=1e-9)
    if isinstance(model, LDA):
        assert_allclose(np.squeeze(X @ fitted.coef_.T + fitted.intercept_), values)
    if isinstance(model, LDA) and len(counts) == 2:
        assert_array_equal(
            d.FisherDiscriminant().fit(X, y).predict(X + 0.1), fitted.predict(X + 0.1)
        )


@each_model
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_copies_of_rows_do_not_pass_for_evidence(model, form):
    X, y = rng(0).normal(size=(330, 60)), np.arange(330) % 2
    fitted = clone(model).fit(form(X[:30].repeat(6, 0)), y[:30].repeat(6))
    assert log_loss(y[30:], fitted.predict_proba(X[30:])) < 0.85


@each_model
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_cases_of_a_category_do(model, form):
    level = np.arange(360) % 30
    X, y = form(np.eye(30)[level, 1:]), (level < 10) ^ (np.arange(360) < 30)
    assert clone(model).fit(X, y).score(X, y) > 0.88


@pytest.mark.parametrize("model", [LDA(), RDA(), ShrunkenCentroids()], ids=repr)
@pytest.mark.parametrize("p", [30, 80])
def test_tuning_keeps_the_calibration_and_equals_refitting(model, p):
    X, y = blobs(p=p, separation=0.3)
    with counting() as work:
        tuned = d.DiscriminantCV(model, cv=3, scoring="log_loss").fit(X, y)
    assert not work["refits"]
    assert work["paths"] or work["spans"]
    assert tuned.best_params_["calibrate"]
    assert tuned.temperature_ != 1
    slow = d.DiscriminantCV(refitted(model), cv=3, scoring="log_loss").fit(X, y)
    assert_allclose(
        tuned.cv_results_["mean_test_score"], slow.cv_results_["mean_test_score"], rtol=1e-6
    )


def test_time_points_on_both_sides_of_the_region_equal_their_own_evaluations():
    X, y = blobs(p=30)
    epochs = np.stack([X, X * (np.arange(30) < 4), X[::-1]], axis=-1)
    alone = [d.evaluate(LDA(), epochs[..., t], y).posterior for t in range(3)]
    assert_allclose(d.evaluate(LDA(), epochs, y).posterior, np.stack(alone, axis=1), atol=1e-9)


@pytest.mark.parametrize("name", ["lda", "naive-bayes"])
def test_the_command_line_and_the_report_learn_from_the_rows(name, tmp_path):
    X, y = blobs(p=30, separation=0.3)
    path, saved = tmp_path / "t.csv", tmp_path / "m.discrim"
    header = ",".join([*(f"x{j}" for j in range(30)), "y"])
    np.savetxt(path, np.c_[X, y], "%.17g", ",", header=header, comments="")
    result = CliRunner().invoke(app, f"fit {path} -t y -m {name} -o {saved}".split())
    assert result.exit_code == 0, result.output
    expected = {"lda": LDA, "naive-bayes": NaiveBayes}[name]().fit(X, y).predict_proba(X)
    report = d.analyze(path, "y", model=name, cv=2)
    assert_allclose(d.load(saved).predict_proba(path), expected, atol=1e-9)
    assert_allclose(report.model.predict_proba(path), expected, atol=1e-9)
    assert any("calibrated" in sentence for sentence in report.summary)


@pytest.mark.parametrize("model", GAUSSIAN, ids=repr)
@pytest.mark.parametrize("p", [30, 90])
def test_a_partial_model_predicts_the_same_once_saved(model, p, tmp_path):
    X, y = blobs(p=p, separation=0.3)
    fitted = clone(model).partial_fit(X, y)
    d.save(fitted, tmp_path / "m")
    assert_allclose(d.load(tmp_path / "m").predict_proba(X), fitted.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("model", [LDA(priors="equal"), NaiveBayes(priors="equal")], ids=repr)
def test_equal_priors_favour_no_class_of_noise(model):
    y = np.repeat([0, 1], [9, 3])
    new = rng(99).normal(size=(200, 100))
    said = [model.fit(rng(s).normal(size=(12, 100)), y).predict(new) for s in range(40)]
    assert 0.35 < np.mean(said) < 0.65


@each_model
def test_one_row_a_class_gives_posteriors(model):
    X = rng(0).normal(size=(4, 25))
    assert_array_equal(clone(model).fit(X, np.arange(4)).predict_proba(X).argmax(1), np.arange(4))


def test_a_singular_hand_sized_problem_is_not_calibrated():
    X, y = rng(0).normal(size=(4, 3)), [0, 0, 1, 1]
    assert_allclose(LDA().fit(X, y).coef_, LDA(shrinkage="gcv").fit(X, y).coef_)


@pytest.mark.parametrize("model", [LDA(), QDA()], ids=repr)
@pytest.mark.parametrize("most", [40, 200])
@pytest.mark.parametrize("seed", range(3))
def test_weights_equal_repeats_in_a_wide_table_of_rare_ones(model, most, seed):
    X, y = 1.0 * (rng(seed).random((200, 80)) < 0.05), np.arange(25) % 3
    weights = rng(seed).integers(1, most, 25)
    weighted = clone(model).fit(X[:25], y, weights)
    repeated = clone(model).fit(X[:25].repeat(weights, 0), y.repeat(weights))
    assert_allclose(repeated.predict_proba(X), weighted.predict_proba(X), atol=1e-6)


def test_weights_equal_repeats_where_one_row_spans_a_direction():
    X, y = blobs((20, 20), p=24, separation=0.3)
    X[:, :6] = np.eye(40, 6)
    weights = rng(0).integers(1, 4, 40)
    weighted = LDA(shrinkage=0, calibrate=True).fit(X, y, weights)
    repeated = clone(weighted).fit(X.repeat(weights, 0), y.repeat(weights))
    assert_allclose(weighted.temperature_, repeated.temperature_, rtol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_only_rare_values_enlarge_the_units_of_a_wide_table(form):
    X, y = blobs((10, 10), p=40)
    X[:, 0] = np.arange(20) == 3
    X[:, 1] = 5.0 * (np.arange(20) > 1)
    X[7, 2] = 50
    _, sample = sampled(form(X), y, np.ones(20), "pooled")
    expected = np.r_[stats.kurtosis(X[:, :2], fisher=False), np.full(38, 3)]
    assert_allclose(sample.units[0] / X.var(axis=0), expected)


def test_shrunken_centroids_keep_the_columns_of_a_few_categories():
    X = 1.0 * (rng(0).random((2000, 3)) < 0.4)
    y = rng(1).random(2000) < 0.2 + 0.5 * X[:, 0]
    assert d.ShrunkenCentroids().fit(X, y).get_support()[0]


def test_a_first_format_file_of_centroids_keeps_its_dead_columns(tmp_path):
    X, y = blobs(p=30)
    X[:, :9] *= 1e-33
    model = d.ShrunkenCentroids(0).fit(X, y)
    state = {"params": {"threshold": 0}, **model._state()}
    old = d.ShrunkenCentroids(0)
    old._restore(state)
    d.save(old, tmp_path / "m")
    assert d.load(tmp_path / "m").get_support().all()
    assert not old.fit(X, y).get_support()[:9].any()


def test_the_command_line_pools_a_lone_level_before_it_holds_rows_out(tmp_path):
    X, y = blobs((10, 10), p=8)
    table = pd.DataFrame(X).add_prefix("x").assign(t=["u"] * 10 + ["v"] * 9 + ["rare"], y=y)
    table.to_csv(tmp_path / "t.csv", index=False)
    result = CliRunner().invoke(app, f"fit {tmp_path}/t.csv -t y -o {tmp_path}/m.discrim".split())
    assert result.exit_code == 0, result.output
    pooled = np.c_[X, table["t"] == "v"]
    found = d.load(tmp_path / "m.discrim").predict_proba(table)
    assert_allclose(found, LDA().fit(pooled, y).predict_proba(pooled), atol=1e-9)


def test_inner_folds_hold_out_rows_of_equal_length():
    G, y = rng(0).normal(size=(40, 200)), np.arange(40) % 2
    assert d.ShrunkenCentroids().fit(np.median(G, 0) < G, y).cv_scores_.min() > 0.15


@pytest.mark.parametrize("seed", range(5))
def test_inner_folds_of_rare_ones_ignore_the_order_of_columns(seed):
    X, y = 1.0 * (rng(seed).random((150, 25)) < 0.1), np.arange(150) % 2
    one, other = (d.ShrunkenCentroids().fit(Z, y).cv_scores_ for Z in (X, X[:, ::-1]))
    assert_allclose(one, other)


@pytest.mark.parametrize("model", [LDA, QDA, NaiveBayes])
def test_a_wide_gap_outweighs_a_small_prior(model):
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    X, new = (rng.normal(size=(60, 30)) + 10 * y[:, None] for _ in range(2))
    assert model(priors=[0.997, 0.003]).fit(X, y).score(new, y) > 0.95


def test_a_flag_that_has_not_yet_erred_earns_no_more_than_the_rows_show():
    y = np.arange(60) % 2
    X = np.column_stack([np.random.default_rng(0).normal(size=(60, 30)), y])
    assert np.median(LDA().fit(X, y).predict_proba(X).max(axis=1)) < 1 - 1 / 600


@pytest.mark.parametrize("p", [25, 200])
def test_an_offset_that_the_data_hold_exactly_changes_no_calibration(p):
    X, y = blobs((15, 15, 15), p=p)
    X = np.round(1024 * X) / 1024
    near, far = (QDA(shrinkage=1e-4, calibrate=True).fit(X + offset, y) for offset in (0, 1e9))
    assert_allclose(far.temperature_, near.temperature_, rtol=1e-8)
