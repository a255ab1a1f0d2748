"""PLS-DA against scikit-learn's NIPALS, the textbook formulas and plain refits."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from datasets import blobs, table
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_wine
from sklearn.metrics import log_loss
from work import counting

import discrim as d
from discrim import PLSDA
from discrim.core.notes import collecting_notes
from discrim.core.rows import Rows
from discrim.moments.moments import Moments
from discrim.pls.dealing import deal
from discrim.pls.latent import Totals
from discrim.pls.validation import Validation

rng = np.random.default_rng
SHAPES = {"tall": ((30, 22, 17), 12), "wide": ((14, 11, 9, 6), 90), "two": ((25, 14), 60)}
each_shape = pytest.mark.parametrize("shape", SHAPES)


def data(shape, seed=0):
    counts, p = SHAPES[shape]
    X, y = blobs(counts, p, seed, separation=0.45)
    return X * rng(1).lognormal(size=p) + 5, y


def factors(n, p, K=2, seed=0, noise=0.3):
    """Rows of five factors, of which the classes differ in some."""
    y = np.arange(n) % K
    F = rng(seed).normal(size=(n, 5)) + 1.5 * np.eye(5)[y]
    return F @ rng(99).normal(size=(5, p)) + noise * rng(seed + 1).normal(size=(n, p)), y


def scaled(X, scale="unit", by=None):
    by = X if by is None else by
    return (X - by.mean(axis=0)) / by.std(axis=0, ddof=1) ** {"unit": 1, "pareto": 0.5, None: 0}[
        scale
    ]


def indicators(y):
    return 1.0 * (y[:, None] == np.unique(y))


def nipals(Z, Y, count):
    return PLSRegression(count, scale=False, tol=1e-26, max_iter=20_000).fit(Z, Y)


def inner_folds(X, y, groups=None):
    rows = Rows.read(X, y)
    return deal(rows, Totals.of(Moments.of(rows, "pooled")), groups).held


def refitted_q2(X, y, count, groups=None):
    """Q2 of each number of components and its standard error, by refitting scikit-learn."""
    Y = indicators(y)
    press, total = [], []
    for held in inner_folds(X, y, groups):
        A, B = np.delete(X, held, 0), np.delete(Y, held, 0)
        peer = nipals(scaled(A), scaled(B), count)
        T = peer.transform(scaled(X[held], by=A))
        fits = [T[:, :a] @ peer.y_loadings_[:, :a].T for a in range(1, count + 1)]
        errors = Y[held] - (np.array(fits) * B.std(axis=0, ddof=1) + B.mean(axis=0))
        press.append((errors**2 / Y.var(axis=0)).sum(axis=(1, 2)))
        total.append(((Y[held] - Y.mean(axis=0)) ** 2 / Y.var(axis=0)).sum())
    ratio = np.sum(press, axis=0) / np.sum(total)
    deviations = (press - np.outer(total, ratio)) / np.mean(total)
    return 1 - ratio, deviations.std(axis=0, ddof=1) / np.sqrt(len(total))


@each_shape
@pytest.mark.parametrize("scale", ["unit", "pareto", None])
def test_components_equal_scikit_learn(shape, scale):
    X, y = data(shape)
    Z, Y = scaled(X, scale), scaled(indicators(y))
    model, peer = PLSDA(4, scale).fit(X, y), nipals(Z, Y, 4)
    assert_allclose(model.x_weights_, peer.x_weights_, atol=1e-7)
    assert_allclose(model.x_loadings_, peer.x_loadings_, atol=1e-7)
    assert_allclose(model.transform(X), peer.x_scores_, atol=1e-6)
    squares = (peer.x_scores_**2).sum(axis=0)
    of_x, of_y = (squares * (L**2).sum(axis=0) for L in (peer.x_loadings_, peer.y_loadings_))
    assert_allclose(model.r2x_, of_x.cumsum() / (Z**2).sum(), atol=1e-8)
    assert_allclose(model.r2y_, of_y.cumsum() / (Y**2).sum(), atol=1e-8)
    vip = np.sqrt(X.shape[1] * peer.x_weights_**2 @ of_y / of_y.sum())
    assert_allclose(model.vip_, vip, atol=1e-6)
    T = peer.x_scores_
    assert_allclose(model.score_distance(X) ** 2, (T**2 / T.var(0, ddof=1)).sum(1), rtol=1e-6)
    left = np.linalg.norm(Z - T @ peer.x_loadings_.T, axis=1)
    assert_allclose(model.residual_distance(X), left, rtol=1e-6)


@each_shape
def test_without_calibration_it_is_lda_on_the_scores(shape):
    X, y = data(shape)
    decision = {"priors": "equal", "costs": {(0, 1): 5}, "calibrate": False}
    model = PLSDA(3, **decision).fit(X, y)
    lda = d.LDA(shrinkage=0, **decision).fit(model.transform(X), y)
    new = data(shape, 1)[0]
    assert_allclose(model.predict_proba(new), lda.predict_proba(model.transform(new)), atol=1e-6)
    assert_array_equal(model.predict(new), lda.predict(model.transform(new)))


@each_shape
@pytest.mark.parametrize("model", [PLSDA(), d.ShrunkenCentroids(max_features=5)], ids=repr)
def test_coefficients_give_the_decision_function(shape, model):
    X, y = data(shape)
    model = clone(model).fit(X, y)
    assert_allclose((X @ model.coef_.T + model.intercept_).squeeze(), model.decision_function(X))
    assert_array_equal(model.coef_.any(axis=0), model.get_support())


@pytest.mark.parametrize("p", [3, 300])
def test_a_middle_class_is_not_masked(p):
    y = np.arange(900) % 3
    X = rng(0).normal(size=(900, p)) + 6 / np.sqrt(p) * y[:, None]
    predicted = PLSDA().fit(X[:90], y[:90]).predict(X[90:])
    assert np.mean(predicted[y[90:] == 1] == 1) > 0.95
    regression = PLSRegression(1).fit(X[:90], indicators(y[:90])).predict(X[90:]).argmax(axis=1)
    assert np.mean(regression[y[90:] == 1] == 1) < 0.5


@each_shape
@pytest.mark.parametrize("count", [1, 5])
def test_q2_equals_refitting(shape, count):
    X, y = data(shape)
    assert_allclose(PLSDA(count).fit(X, y).q2_, refitted_q2(X, y, count)[0], atol=1e-7)


def test_auto_takes_the_fewest_within_one_standard_error():
    fewer = 0
    for seed in range(4):
        X, y = factors(50, 30, 3, seed=seed, noise=0.7)
        q2, errors = refitted_q2(X, y, 15)
        expected = 1 + np.flatnonzero(q2 >= q2.max() - max(errors[q2.argmax()], 0.01))[0]
        assert PLSDA().fit(X, y).n_components_ == expected
        fewer += expected <= q2.argmax()
    assert fewer


def test_auto_ignores_a_sure_but_tiny_gain():
    y = np.arange(60) % 2
    X = np.c_[y, rng(0).normal(size=(60, 6)) / 2 ** np.arange(1, 7)] @ rng(1).normal(size=(7, 80))
    q2, errors = refitted_q2(X, y, 7)
    expected = 1 + np.flatnonzero(q2 >= q2.max() - 0.01)[0]
    assert q2[expected] < q2.max() - errors[q2.argmax()]
    assert PLSDA().fit(X, y).n_components_ == expected


@pytest.mark.parametrize(("samples", "seed"), [(28, 11), (28, 13), (24, 3), (24, 12)])
def test_auto_is_not_misled_by_a_rare_class_or_a_plateau(samples, seed):
    (X, y), (T, t) = table("mayonnaise_train.csv.gz"), table("mayonnaise_test.csv.gz")
    groups = np.arange(120) // 3
    some = np.isin(groups, rng(seed).permutation(40)[:samples])
    assert PLSDA().fit(X[some], y[some], groups=groups[some]).score(T, t) > 0.85


def test_mayonnaise_needs_many_components():
    (X, y), (T, t) = table("mayonnaise_train.csv.gz"), table("mayonnaise_test.csv.gz")
    model = PLSDA().fit(X, y, groups=np.arange(120) // 3)
    assert model.n_components_ > 15
    assert model.score(T, t) > 0.95


@pytest.mark.parametrize("model", [PLSDA(), PLSDA(3), PLSDA(2, max_features=10)], ids=repr)
@pytest.mark.parametrize("route", ["rows", "moments", "dense moments"])
def test_it_is_unsure_of_noise(model, route):
    if route != "rows" and model.n_components == "auto":
        model = PLSDA(1)
    X, y = rng(0).normal(size=(660, 50 if route == "dense moments" else 400)), np.arange(660) % 3
    model = clone(model)
    if route == "rows":
        model.fit(X[:60], y[:60])
    else:
        model.fit_moments(d.summarize(X[:25], y[:25]) + d.summarize(X[25:60], y[25:60]))
    assert log_loss(y[60:], model.predict_proba(X[60:])) < np.log(3) + 0.1
    assert model.q2_[-1] < 0.1 < model.r2y_[-1]


def test_posteriors_of_new_rows_are_calibrated():
    y = 1 * (np.arange(520) % 3 == 0)
    samples = (rng(seed).normal(size=(520, 300)) + 0.2 * y[:, None] for seed in range(10))
    posterior = np.array([PLSDA(3).fit(X[:120], y[:120]).predict_proba(X[120:]) for X in samples])
    confidence, right = posterior.max(axis=2), posterior.argmax(axis=2) == y[120:]
    assert right.mean() > 0.8
    assert abs(confidence.mean() - right.mean()) < 0.05
    assert right[confidence > 0.95].mean() > 0.95


@pytest.mark.parametrize("cv", [5, "loo"])
def test_noise_scores_at_chance(cv):
    y = np.arange(16) % 2
    results = [d.evaluate(PLSDA(), rng(s).normal(size=(16, 200)), y, cv) for s in range(8)]
    assert abs(np.mean([each.accuracy for each in results]) - 0.5) < 0.15


def test_each_fold_chooses_again():
    X, y = factors(60, 40, 3, seed=3, noise=3)
    result = d.evaluate(PLSDA(), X, y, 5, keep_models=True)
    alone = [PLSDA().fit(X[result.fold != f], y[result.fold != f]) for f in range(5)]
    assert [m.n_components_ for m in result.models] == [m.n_components_ for m in alone]
    assert len({m.n_components_ for m in alone}) > 1


@pytest.mark.parametrize("model", [PLSDA(), PLSDA(3)], ids=repr)
def test_replicates_stay_together_in_the_inner_folds(model):
    groups = np.arange(90) // 3
    X, y = rng(0).normal(size=(30, 200))[groups] + 0.1 * rng(1).normal(size=(90, 200)), groups % 2
    assert clone(model).fit(X, y).q2_[-1] > 0.5  # each replicate gives its twins away
    fitted = clone(model).fit(X, y, groups=groups)
    assert_allclose(fitted.q2_, refitted_q2(X, y, fitted.n_components_, groups)[0], atol=1e-7)
    assert fitted.q2_[-1] < 0.2
    result = d.evaluate(model, X, y, 3, groups)
    train = result.fold != 0
    alone = clone(model).set_params(priors="equal").fit(X[train], y[train], groups=groups[train])
    assert_allclose(result.posterior[~train], alone.predict_proba(X[~train]), atol=1e-9)
    assert result.score("log_loss") < 0.8
    tuned = d.DiscriminantCV(model, {"scale": ["unit", None]}, cv=3, scoring="log_loss")
    assert abs(tuned.fit(X, y, groups=groups).best_score_) < 0.8


@pytest.mark.parametrize("model", [PLSDA(), PLSDA(10), PLSDA(10, calibrate=False)], ids=repr)
def test_ample_rows_in_few_groups_are_few(model):
    groups = np.arange(9000) // 100
    X, y = rng(0).normal(size=(90, 60))[groups] + 0.1 * rng(1).normal(size=(9000, 60)), groups % 2
    model = clone(model).fit(X, y, groups=groups)
    assert model.q2_[-1] < 0.05
    if model.calibrate:
        posterior = model.predict_proba(rng(2).normal(size=(1000, 60)))
        assert log_loss(np.arange(1000) % 2, posterior) < np.log(2) + 0.05


def test_classes_given_as_groups_are_warned_of():
    X, y = data("two")
    with pytest.warns(d.DiscrimWarning, match="All the rows of 0.*1.* lie in one group"):
        PLSDA().fit(X, y, groups=y)
    with collecting_notes() as notes:
        PLSDA().fit(X, y, groups=np.arange(len(y)) // 3)
    assert not notes


@pytest.mark.parametrize("each", [1, 2, 3, 4])
def test_classes_of_few_groups_are_still_predicted(each):
    X, y = load_wine(return_X_y=True)
    groups = y * each + np.arange(len(y)) // 2 % each
    assert PLSDA().fit(X[::2], y[::2], groups=groups[::2]).score(X[1::2], y[1::2]) > 0.9
    if each > 1:
        assert d.evaluate(PLSDA(), X, y, 2, groups).accuracy > 0.9


def test_shuffles_that_confine_a_class_to_a_fold_are_refitted():
    rng = np.random.default_rng(0)
    groups = np.arange(80) // 2
    X, y = rng.normal(size=(80, 12)), np.minimum(groups // 2 % 10, 5)
    fast, refitted = (
        d.permutation_test(PLSDA(2), X, y, 2, 12, groups, 0, scoring).null
        for scoring in ("accuracy", lambda model, X, y: model.score(X, y))
    )
    assert_allclose(fast, refitted)


@pytest.mark.parametrize(
    ("n", "p", "route"),
    [(15, 100, "fit"), (60, 100, "fit"), (80, 8, "fit"), (60, 30, "moments"), (3000, 8, "moments")],
)
def test_the_limits_hold_their_level_on_new_rows(n, p, route):
    rates = []
    for seed in range(25 if n < 100 else 2):
        X, y = factors(n + 1000, p, seed=2 * seed)
        model = PLSDA(2)
        model.fit(X[:n], y[:n]) if route == "fit" else model.fit_moments(d.summarize(X[:n], y[:n]))
        far = model.score_distance(X[n:]) > model.score_limit_
        off = model.residual_distance(X[n:]) > model.residual_limit_
        rates.append([far.mean(), off.mean()])
    assert_allclose(np.mean(rates, axis=0), 0.05, atol=0.03)
    stranger = X[:1] + 10 * rng(0).normal(size=p)
    assert model.residual_distance(stranger) > model.residual_limit_


def test_very_many_rows_need_no_folds():
    X, y = factors(60_000, 12)
    X += rng(5).standard_t(4, X.shape)
    model = PLSDA(2).fit(X[:50_000], y[:50_000])
    assert_allclose(model.q2_, PLSDA(2, calibrate=True).fit(X[:50_000], y[:50_000]).q2_, 2e-3)
    off = model.residual_distance(X[50_000:]) > model.residual_limit_
    assert off.mean() == pytest.approx(0.05, abs=0.01)
    summary = PLSDA(2).fit_moments(d.summarize(*factors(60_000, 12)))
    far = summary.score_distance(factors(10_000, 12, seed=7)[0]) > summary.score_limit_
    assert far.mean() == pytest.approx(0.05, abs=0.01)


def test_opls_equals_the_algorithm_of_trygg_and_wold():
    X, y = data("two")
    model = PLSDA(4, "pareto", orthogonal=True).fit(X, y)
    Z = E = scaled(X, "pareto")
    w = Z.T @ (y - y.mean())
    w /= np.linalg.norm(w)
    parts = []
    for _ in range(3):
        p = E.T @ E @ w
        other = p - (w @ p) * w
        other /= np.linalg.norm(other)
        t = E @ other
        parts.append((other, t, E.T @ t / (t @ t)))
        E = E - np.outer(t, parts[-1][2])
    t = E @ w
    W, T, P = map(np.column_stack, zip((w, t, E.T @ t / (t @ t)), *parts, strict=True))
    signs = np.sign(np.sum(model.x_weights_ * W, axis=0))
    assert signs[0] == 1
    assert_allclose(model.x_weights_ * signs, W, atol=1e-9)
    assert_allclose(model.transform(X) * signs, T, atol=1e-9)
    assert_allclose(model.x_loadings_ * signs, P, atol=1e-9)
    assert_allclose(model.vip_, np.sqrt(60) * abs(P[:, 0]) / np.linalg.norm(P[:, 0]))
    dots = d.plot.s_plot(model, ax=Figure().subplots()).collections[0].get_offsets()
    assert_allclose(dots.T, [np.cov(t, Z.T)[0, 1:], np.corrcoef(t, Z.T)[0, 1:]])


@pytest.mark.parametrize("settings", [{}, {"n_components": 3, "max_features": 8}])
def test_opls_predicts_as_pls_does(settings):
    X, y = data("two")
    plain, opls = (PLSDA(orthogonal=each, **settings).fit(X, y) for each in (False, True))
    assert_allclose(opls.predict_proba(X), plain.predict_proba(X))
    assert_allclose(opls.residual_distance(X), plain.residual_distance(X))
    T = opls.transform(X)
    assert_allclose((y - y.mean()) @ T[:, 1:], 0, atol=1e-9)
    assert np.corrcoef(T[:, 0], plain.decision_function(X))[0, 1] == pytest.approx(1)
    with pytest.raises(ValueError, match="orthogonal=True needs two classes"):
        opls.fit(*data("tall"))


@each_shape
def test_sparse_weights_follow_le_cao(shape):
    X, y = data(shape)
    model = PLSDA(3, max_features=4).fit(X, y)
    Z, Y = scaled(X), scaled(indicators(y))
    for found in model.x_weights_.T:
        v = np.linalg.svd(Z.T @ Y)[2][0]
        for _ in range(500):
            w = Z.T @ Y @ v
            w = np.sign(w) * (abs(w) - np.sort(abs(w))[-5]).clip(0)
            w /= np.linalg.norm(w)
            v = Y.T @ Z @ w
        assert_allclose(found * np.sign(found @ w), w, atol=1e-7)
        t = Z @ w
        Z, Y = (each - np.outer(t, t @ each) / (t @ t) for each in (Z, Y))
    assert 4 <= model.get_support().sum() <= 12
    assert_allclose(model.predict_proba(X * model.get_support()), model.predict_proba(X))
    assert PLSDA(1, max_features=1).fit(np.c_[X, X], y).get_support().sum() == 1


@each_shape
@pytest.mark.parametrize("model", [PLSDA(), PLSDA(2), PLSDA(2, max_features=6)], ids=repr)
def test_invariances(shape, model):
    X, y = data(shape)

    def found(model, X):
        return np.r_[model.predict_proba(X).ravel(), model.q2_, model.score_limit_]

    expected = found(clone(model).fit(X, y), X)
    rows, columns = rng(0).permutation(len(X)), rng(0).permutation(X.shape[1])
    other = 1e3 * X[:, columns] + 1e8
    assert_allclose(found(clone(model).fit(other[rows], y[rows]), other), expected, atol=1e-7)
    padded = np.c_[X, np.full(len(X), 0.1), np.zeros(len(X))]
    assert_allclose(found(clone(model).fit(padded, y), padded), expected, atol=1e-7)
    single = X.astype(np.float32)
    assert_allclose(found(clone(model).fit(single, y), single), expected, atol=1e-3)
    weights = rng(0).integers(0, 4, len(y))
    repeated = clone(model).fit(X.repeat(weights, 0), y.repeat(weights))
    assert_allclose(found(clone(model).fit(X, y, weights), X), found(repeated, X), atol=1e-7)


def test_sparse_rows_stay_sparse_and_wide_ones_make_no_square():
    X = sparse.random_array((80, 30_000), density=0.002, format="csr", rng=0)
    y = np.arange(80) % 2
    X = sparse.hstack([X, y[:, None] + 0.3 * rng(0).normal(size=(80, 40))], format="csr")
    dense = X.toarray()
    tracemalloc.start()
    model, expected = PLSDA(3).fit(X, y), PLSDA(3).fit(dense, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * dense.nbytes < 8 * 30_000**2 / 20
    assert sparse.issparse(model.moments_.scatter.residuals.rows)
    assert_allclose(model.predict_proba(X), expected.predict_proba(dense), atol=1e-7)
    assert_allclose(model.residual_limit_, expected.residual_limit_)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_components_stop_at_the_rank(dtype):
    X, y = factors(200, 3, 3)
    wider = np.c_[X, X @ rng(0).normal(size=(3, 4))].astype(dtype)
    with pytest.warns(d.DiscrimWarning, match="n_components is 6, but the model has 3"):
        model = PLSDA(6).fit(wider, y)
    assert_allclose(model.predict_proba(wider), d.LDA().fit(X, y).predict_proba(X), atol=1e-3)
    assert len(model.q2_) == model.transform(wider).shape[1] == 3
    assert not (model.residual_distance(wider) > model.residual_limit_).any()


@pytest.mark.parametrize("model", [PLSDA(), PLSDA(9), PLSDA(2, max_features=2)], ids=repr)
def test_tiny_classes_and_nothing_to_learn(model):
    for counts in [(2, 2), (2, 12, 12), (1, 6)]:
        y = np.arange(len(counts)).repeat(counts)
        X = rng(0).normal(size=(len(y), 40)) + 3 * rng(1).normal(size=(3, 40))[y]
        assert clone(model).fit(X, y).score(X, y) > 0.8
    y = np.arange(12) % 4 == 0
    flat = clone(model).fit(np.ones((12, 30)), y)
    assert_allclose(flat.predict_proba(np.zeros((1, 30))), [[0.75, 0.25]])
    X = 1.0 * (rng(0).random((2000, 2)) < 0.4)
    y = rng(1).random(2000) < 0.2 + 0.5 * X[:, 0]
    assert_array_equal(clone(model).fit(X, y).predict(X), X[:, 0] > 0)


@pytest.mark.parametrize("p", [8, 150])
def test_missing_cells_cost_little(p):
    X, y = factors(700, p, noise=0.1)
    X += 6 * rng(3).normal(size=(700, 1))  # a baseline, which a column's mean would fill in badly
    gaps = np.where(rng(2).random(X.shape) < 0.1, np.nan, X)
    means = np.where(np.isnan(gaps), np.nanmean(gaps, axis=0), gaps)

    def loss(train, test):
        return log_loss(y[100:], PLSDA(6).fit(train[:100], y[:100]).predict_proba(test[100:]))

    assert loss(gaps, gaps) < min(loss(X, X) + 0.04, loss(means, means) - 0.01)
    assert loss(X, gaps) < loss(X, X) + 0.04
    model = PLSDA(3, priors=[0.3, 0.7]).fit(gaps[:100], y[:100])
    assert model.n_incomplete_ == np.isnan(gaps[:100]).any(axis=1).sum()
    assert_allclose(model.predict_proba(np.full((1, p), np.nan)), [[0.3, 0.7]])
    assert np.isfinite(model.transform(gaps)).all()
    with pytest.raises(ValueError, match="NaN"):
        PLSDA(incomplete="error").fit(gaps, y)


def test_filling_gaps_leaks_no_label():
    X = np.where(rng(1).random((60, 100)) < 0.4, np.nan, rng(0).normal(size=(60, 100)))
    assert PLSDA(2).fit(X, np.arange(60) % 2).q2_[-1] < 0.1


def test_text_columns_are_their_dummies():
    X, y = data("tall")
    frame = pd.DataFrame(X).add_prefix("x").assign(site=np.resize(["a", "b", "c"], len(y)))
    coded = pd.get_dummies(frame, drop_first=True).to_numpy(float)
    assert_allclose(
        PLSDA().fit(frame, y).predict_proba(frame), PLSDA().fit(coded, y).predict_proba(coded)
    )


@each_shape
def test_streams_and_shards_give_the_same_components(shape):
    X, y = data(shape)
    whole = PLSDA(3, calibrate=False).fit(X, y)
    frame = pl.DataFrame(X).with_columns(y=y)
    streamed = clone(whole).fit(frame.lazy(), "y")
    merged = clone(whole).fit_moments(d.summarize(X[:9], y[:9]) + d.summarize(X[9:], y[9:]))
    for model in (streamed, merged):
        assert_allclose(model.x_weights_, whole.x_weights_, atol=1e-9)
        assert_allclose(model.predict_proba(X), whole.predict_proba(X), atol=1e-9)


@each_shape
def test_a_file_holds_no_row(shape, tmp_path):
    X, y = data(shape)
    model = PLSDA(3, calibrate=False).fit(X, y)
    d.save(model, tmp_path / "m")
    loaded = d.load(tmp_path / "m")
    assert_array_equal(loaded.q2_, model.q2_)
    gaps = np.where(rng(0).random(X.shape) < 0.1, np.nan, X)
    assert_allclose(loaded.predict_proba(gaps), model.predict_proba(gaps), atol=1e-7)
    # Other rows with the same moments give the same file, but for a few summaries of the folds.
    other = X.copy()
    for k in np.unique(y):
        n = np.sum(y == k)
        frame = np.linalg.qr(np.c_[np.ones(n), rng(0).normal(size=(n, n - 1))]).Q
        turn = np.linalg.qr(rng(1).normal(size=(n - 1, n - 1))).Q
        other[y == k] = X[y == k].mean(axis=0) + frame[:, 1:] @ turn @ frame[:, 1:].T @ X[y == k]
    d.save(clone(model).fit(other, y), tmp_path / "other")
    ours, theirs = (np.load(tmp_path / name) for name in ("m", "other"))
    arrays = [key for key in ours if isinstance(ours[key], np.ndarray)]
    differing = sum(ours[k].size for k in arrays if not np.allclose(ours[k], theirs[k], atol=1e-6))
    assert 0 < differing <= 2 * 3 + 2


def test_the_rows_kept_for_q2_are_a_copy_that_no_pickle_holds():
    X, y = factors(400, 6)
    expected = refitted_q2(X, y, 2)[0]
    model = PLSDA(2).fit(X, y)
    X[:] = 0
    stored = pickle.dumps(model)
    assert len(stored) < X.nbytes / 4
    assert_allclose(pickle.loads(stored).q2_, expected)


@each_shape
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(
    "model",
    [PLSDA(), PLSDA(3, None), PLSDA(calibrate=False), PLSDA(2, "pareto", max_features=5)],
    ids=repr,
)
def test_the_permutation_test_equals_refitting(shape, model, grouped):
    X, y = data(shape)
    groups = None
    if grouped:  # each holds every class, so that labels move within it
        X, y = factors(48, X.shape[1], 3, noise=2)
        groups = np.arange(48) // 6

    class Refitted(PLSDA):
        def fit(self, X, y, groups=None):
            return super().fit(X, y, groups=groups)

    with counting() as work:
        fast = d.permutation_test(model, X, y, 2, 3, groups, 0, "log_loss")
    slow = d.permutation_test(Refitted(**model.get_params()), X, y, 2, 3, groups, 0, "log_loss")
    assert work["refits"] + work["merged"] == 2  # the true labels alone
    assert_allclose(fast.null, slow.null, rtol=1e-6)


def test_only_the_shuffles_that_need_more_components_get_them():
    rows = Rows.read(*table("mayonnaise_train.csv.gz"))
    validation = Validation.of(rows, Totals.of(Moments.of(rows, "pooled")), PLSDA()._settings)
    labellings = rng(1).permuted(np.tile(rows.codes, (6, 1)), axis=1)
    labellings[2] = rows.codes
    together = validation.trial(labellings)
    assert 0 < np.count_nonzero(together.q2[15]) < 6
    for codes, count, predicted in zip(
        labellings, together.counts, validation.predictions(together), strict=True
    ):
        alone = validation.trial(codes[None])
        assert alone.counts[0] == count
        assert_allclose(validation.predictions(alone)[0], predicted, atol=1e-9)


def test_whole_groups_swap_labels_without_refits():
    groups = rng(0).permutation(120) // 3
    X, y = rng(1).normal(size=(40, 50))[groups] + 0.1 * rng(2).normal(size=(120, 50)), groups % 2
    seen = []

    class Refitted(PLSDA):
        def fit(self, X, y, groups=None):
            seen.append(len(set(zip(groups, y, strict=True))) - len(set(groups)))
            return super().fit(X, y, groups=groups)

    with counting() as work:
        fast = d.permutation_test(PLSDA(), X, y, 4, 5, groups, 0, "log_loss")
    slow = d.permutation_test(Refitted(), X, y, 4, 5, groups, 0, "log_loss")
    assert work["refits"] + work["merged"] == 4  # the true labels alone
    assert seen == [0] * 24  # every group has one label in every fit
    assert_allclose(fast.null, slow.null, rtol=1e-6)
    assert len(set(fast.null)) == 5


@pytest.mark.parametrize(
    "wrong",
    [{"n_components": 0}, {"scale": "log"}, {"orthogonal": 2}, {"max_features": 0.5}],
    ids=str,
)
def test_parameters_are_checked(wrong):
    with pytest.raises(ValueError, match=f"{next(iter(wrong))} must be"):
        PLSDA(**wrong).fit(*data("tall"))


def test_a_tuned_model_marks_unusual_rows():
    X, y = load_wine(return_X_y=True, as_frame=True)
    tuned = d.DiscriminantCV(PLSDA(), {"n_components": [3]}).fit(X, y)
    odd = X[:5].assign(ash=6.0)
    found = d.classify(tuned, odd)
    assert found["unusual"].all()
    assert_allclose(found["residual_distance"], PLSDA(3).fit(X, y).residual_distance(odd))
