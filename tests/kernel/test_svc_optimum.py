"""Every route through the solver ends at the optimum, as judged from the fitted attributes."""

from itertools import combinations

import numpy as np
import pytest
from datasets import blobs, table
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning

from discrim import SVC
from discrim.kernel.svm.gram.class_blocks import ClassBlocks
from discrim.kernel.svm.gram.matrix import SparseGram
from discrim.kernel.svm.linear import primal
from discrim.kernel.svm.smo import decomposition
from discrim.kernel.svm.smo.newton import rescue

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def kernel_matrix(model, A, B, gamma):
    if model.kernel == "rbf":
        return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    if model.kernel == "linear":
        return A @ B.T
    argument = gamma * A @ B.T + model.coef0
    return argument**model.degree if model.kernel == "poly" else np.tanh(argument)


def pairs(model, X, y, gamma):
    """For each pair of classes: its rows, their signs, beta, K beta and the intercept."""
    sign = -1 if len(model.classes_) == 2 else 1
    coefficients = sparse.csr_array(model.dual_coef_).toarray()
    for number, (a, b) in enumerate(combinations(range(len(model.classes_)), 2)):
        beta = np.zeros(len(y))
        for own, row in ((a, b - 1), (b, a)):
            mine = y[model.support_] == model.classes_[own]
            beta[model.support_[mine]] = sign * coefficients[row, mine]
        rows, used = np.flatnonzero(np.isin(y, model.classes_[[a, b]])), np.flatnonzero(beta)
        pull = kernel_matrix(model, X[rows], X[used], gamma) @ beta[used]
        signs = np.where(y[rows] == model.classes_[a], 1, -1)
        yield rows, signs, beta[rows], pull, sign * model.intercept_[number]


def dual_objective(model, X, y, gamma):
    return sum(s @ beta - beta @ pull / 2 for _, s, beta, pull, _ in pairs(model, X, y, gamma))


def assert_optimal(model, X, y, weights=None, duality_gap=1e-3):
    """The KKT conditions hold to `tol`, and the primal objective is next to the dual."""
    bounds = model.C * (np.ones(len(y)) if weights is None else weights)
    for rows, signs, beta, pull, b in pairs(model, X, y, model.gamma_):
        alpha, C, shortfall = signs * beta, bounds[rows], 1 - signs * (pull + b)
        assert alpha.min() >= 0
        assert (alpha <= C).all()
        assert abs(beta.sum()) < 1e-10 * alpha.sum()
        assert shortfall[alpha < C].max(initial=0) < 1.25 * model.tol
        assert shortfall[alpha > 0].min() > -1.25 * model.tol
        primal = beta @ pull / 2 + C @ np.maximum(shortfall, 0)
        assert -1e-9 < 1 - (alpha.sum() - beta @ pull / 2) / primal < duality_gap


def spy(monkeypatch, owner, name):
    """Record the calls of a function, to be sure that a test takes the route it means to."""
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(args) or function(*args))
    return calls


@pytest.mark.parametrize("counts", [(40, 30), (500, 300), (300, 200, 100, 1)])
@pytest.mark.parametrize(
    "params",
    [
        {"kernel": "rbf"},
        {"kernel": "rbf", "C": 30.0},
        {"kernel": "linear"},
        {"kernel": "poly", "degree": 2, "coef0": 1.0},
        {"kernel": "poly", "C": 0.1},
    ],
    ids=str,
)
def test_optimum_is_as_good_as_libsvm(counts, params):
    X, y = blobs(counts, p=5, separation=0.7)
    model = SVC(gamma=0.15, **params).fit(X, y)
    assert_optimal(model, X, y, duality_gap=(1 + model.C) * model.tol)
    peer = svm.SVC(gamma=0.15, **params).fit(X, y)
    assert dual_objective(model, X, y, 0.15) > (1 - 1e-5) * dual_objective(peer, X, y, 0.15)


@pytest.mark.parametrize("seed", range(25))
def test_random_problems(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, rng.choice([10, 100, 400]), size=rng.integers(2, 5), endpoint=True)
    X, y = blobs(counts, p=rng.choice([1, 2, 7, 33, 140]), seed=seed, separation=rng.random())
    X = X.round() if seed % 3 == 0 else X  # ties and repeated rows
    weights = np.exp(rng.normal(size=len(y)))
    kernel, C = rng.choice(["rbf", "linear", "poly"]), 10 ** rng.uniform(-2, 1)
    model = SVC(C=C, kernel=str(kernel), coef0=0.5).fit(X, y, sample_weight=weights)
    assert_optimal(model, X, y, weights, duality_gap=1.0)


@pytest.mark.parametrize(
    "params", [{}, {"C": 1e5}, {"kernel": "linear"}, {"kernel": "poly"}], ids=str
)
def test_many_classes_small_and_large(params):
    X, y = blobs((1, 2, 300, *range(5, 40, 3)), p=4, separation=0.8)
    assert_optimal(SVC(**params).fit(X, y), X, y, duality_gap=1.0)


def test_interior_point_converges_on_many_tiny_problems():
    for seed in range(300):
        X, y = blobs((5 + seed % 9, 4 + seed % 7), p=10, seed=seed, separation=0.3)
        assert_optimal(SVC(kernel="linear").fit(X, y), X, y, duality_gap=1e-6)


def test_sigmoid_kernel_reaches_a_stationary_point():
    X, y = blobs((200, 200), p=5)
    assert_optimal(SVC(kernel="sigmoid", gamma=0.02, coef0=-0.3).fit(X, y), X, y)


@pytest.mark.parametrize("cache_size", [0, 0.1, 200])
def test_shrinking_and_any_cache_size(cache_size, monkeypatch):
    shrunk = spy(monkeypatch, decomposition, "_descend_on")
    X, y = blobs((1500, 1500), p=4, separation=0.5)
    assert_optimal(SVC(C=20, cache_size=cache_size).fit(X, y), X, y)
    assert shrunk


def test_wide_rows_shared_among_threads():
    X, y = blobs((900, 800), p=400, separation=0.1)
    assert_optimal(SVC(cache_size=2).fit(X, y), X, y)


@pytest.mark.parametrize("counts", [(300, 250), (230, 50, 200), (41, 37, 50, 45, 33, 47, 140, 1)])
def test_whole_matrices_when_every_row_is_a_support_vector(counts, monkeypatch):
    filled = spy(monkeypatch, ClassBlocks, "fill_cache")
    X, y = blobs(counts, p=500, separation=0.02)
    assert_optimal(SVC().fit(X, y), X, y, duality_gap=5e-3)
    assert filled


@pytest.mark.parametrize(
    ("params", "scale"),
    [({"tol": 1e-8}, 1), ({"C": 1e4}, 1), ({"gamma": 1.0}, [1e7, 1])],
    ids=["tight", "large C", "narrow kernel"],
)
def test_float64_takes_over_where_float32_would_show(params, scale):
    X, y = blobs((200, 200), p=2, separation=0.5)
    X[:, 0] = X[:, 0].round()
    X *= scale
    model = SVC(**params).fit(X, y)
    assert_optimal(model, X, y)
    expected = kernel_matrix(model, X, model.support_vectors_, model.gamma_) @ model.dual_coef_[0]
    assert model.decision_function(X) == pytest.approx(expected + model.intercept_, abs=1e-6)


@pytest.mark.parametrize("cache_size", [1, 200])
def test_wide_sparse_rows(cache_size):
    X = sparse.random_array((600, 3000), density=0.01, format="csr", rng=np.random.default_rng(0))
    y = np.arange(600) % 3
    for kernel in ("rbf", "linear", "poly", "sigmoid"):
        model = SVC(kernel=kernel, cache_size=cache_size).fit(X, y)
        assert_optimal(model, X.toarray(), y, duality_gap=0.02)


def words(counts, p=3000):
    """Rows like word counts: a few columns are mostly filled, and most are rare."""
    rng, y = np.random.default_rng(0), np.repeat(range(len(counts)), counts)
    rows = np.arange(len(y)).repeat(30)
    columns = (p ** rng.random(len(rows)) + y[rows] * (rng.random(len(rows)) < 0.3)) % p
    X = sparse.csr_array((np.full(len(rows), 0.2), (rows, columns.astype(int))), (len(y), p))
    return X, y


@pytest.mark.parametrize("cache_size", [0, 0.3, 200])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
def test_two_classes_of_words(kernel, cache_size, monkeypatch):
    computed = spy(monkeypatch, SparseGram, "rows")
    X, y = words((350, 250))
    model = SVC(kernel=kernel, gamma=0.1, coef0=0.2, cache_size=cache_size).fit(X[50:], y[50:])
    assert computed[0][0].dtype is np.float32
    assert_optimal(model, X[50:].toarray(), y[50:], duality_gap=0.02)
    # The first rows have words that the model has never seen.
    K = kernel_matrix(model, X.toarray(), model.support_vectors_.toarray(), 0.1)
    expected = K @ model.dual_coef_[0] + model.intercept_
    assert model.decision_function(X) == pytest.approx(expected, abs=1e-10)
    assert model.decision_function(X[:7].toarray()) == pytest.approx(expected[:7], abs=1e-10)


@pytest.mark.parametrize("counts", [(200, 200), (150, 150, 150)])
def test_sparse_rows_take_float64_where_float32_would_show(counts):
    X, y = words(counts)
    far = 1e6 + 100.0 * (np.arange(len(y)) % 7)
    X = sparse.hstack([X, far[:, None]], format="csr")
    model = SVC(gamma=0.5, decision_function_shape="ovo").fit(X, y)
    assert_optimal(model, X.toarray(), y, duality_gap=0.02)
    rows, _, _, pull, b = next(pairs(model, X.toarray(), y, 0.5))
    values = model.decision_function(X[rows])
    assert (-values if len(counts) == 2 else values[:, 0]) == pytest.approx(pull + b, abs=1e-8)


def noisy(n, p, classes=2):
    """Rows whose class follows a curved rule, except for a fifth of them."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    y = np.digitize(X[:, 0] * X[:, -1] + X[:, 1], np.linspace(-1, 1, classes + 1)[1:-1])
    return X, np.where(rng.random(n) < 0.2, rng.integers(classes, size=n), y)


@pytest.mark.parametrize(
    ("shape", "params", "method"),
    [
        ((5000, 2), {"C": 1e4}, "interior_point"),
        ((1500, 2), {"C": 1e6}, "pivot"),
        ((1500, 5), {"C": 1e5, "kernel": "poly"}, "interior_point"),
        ((1500, 3, 3), {"C": 1e6, "kernel": "poly", "coef0": 1.0}, "interior_point"),
        ((700, 4), {"C": 1e6}, "pivot"),
        ((150, 2), {"C": 1e6}, "pivot"),
        ((500, 3), {"C": 1e5, "shrinking": False}, "pivot"),
    ],
    ids=str,
)
def test_a_large_c_on_noisy_rows(shape, params, method, monkeypatch):
    solved = spy(monkeypatch, rescue, method)
    X, y = noisy(*shape)
    weights = np.exp(np.random.default_rng(1).normal(size=len(y)) / 2)
    model = SVC(**params).fit(X, y, sample_weight=weights)
    assert_optimal(model, X, y, weights, duality_gap=0.01)
    assert solved


@pytest.mark.parametrize("seed", range(3))
def test_a_large_c_with_a_nearly_flat_kernel(seed):
    """Few rows are free, and they leave the active set as soon as they join it."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3000, 2))
    waves = np.sin(2 * X[:, 0]) + np.sin(2 * X[:, 1] + X[:, 0]) * np.cos(X[:, 0])
    y = waves + rng.normal(size=len(X)) / 2 > 0
    assert_optimal(SVC(C=2.0**15, gamma=2.0**-9, max_iter=60 * len(X)).fit(X, y), X, y)


def test_a_large_c_with_repeated_rows_and_a_small_matrix(monkeypatch):
    monkeypatch.setattr(rescue, "LEAST_BYTES", 8 * 100**2)
    sets = spy(monkeypatch, rescue, "empty_set")
    X, y = noisy(500, 3)
    X, y = np.r_[X, X[:200]], np.r_[y, y[:100], 1 - y[100:200]]
    model = SVC(C=1e5, cache_size=0).fit(X, y)
    assert_optimal(model, X, y)
    assert np.count_nonzero(np.abs(model.dual_coef_) < 1e5) > 100
    assert {call[0] for call in sets} == {100}


def test_a_large_c_where_no_boundary_is_worth_drawing(monkeypatch):
    """The optimum has w = 0 and most rows on the margin, some of them with k(x, x) = 0."""
    solved = spy(monkeypatch, decomposition, "rescue")
    X, y = noisy(1000, 2)
    X, y = X.round(), y * (np.arange(1000) % 4 == 0)
    assert_optimal(SVC(C=1e4, kernel="poly", gamma=2.0).fit(X, y), X, y)
    assert solved


def test_a_thin_factor_is_not_used_where_few_rows_are_unsettled(monkeypatch):
    solved = spy(monkeypatch, rescue, "interior_point")
    pivots = spy(monkeypatch, rescue, "pivot")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    y = X[:, 0] * X[:, 2] + X[:, 1] + rng.normal(size=len(X)) / 2 > 0
    assert_optimal(SVC(C=1e3).fit(X, y), X, y, duality_gap=0.01)
    assert pivots
    assert not solved


def test_newtons_method_soon_leaves_a_kernel_that_is_not_positive(monkeypatch):
    pivots = spy(monkeypatch, rescue, "pivot")
    X, y = noisy(600, 4)
    model = SVC(C=1e6, kernel="sigmoid", gamma=1e-3).fit(X, y)
    assert model.fit_status_ == 0
    assert 0 < len(pivots) < 200


@pytest.mark.parametrize("given", ["precomputed", "function"])
def test_a_large_c_with_the_users_kernel(given, monkeypatch):
    X, y = noisy(500, 2)
    built_in = SVC(C=1e6, gamma=0.5).fit(X, y)

    def kernel(A, B):
        return kernel_matrix(built_in, A, B, 0.5)

    solved = spy(monkeypatch, rescue, "pivot")
    data = kernel(X, X) if given == "precomputed" else X
    model = SVC(C=1e6, kernel=given if given == "precomputed" else kernel).fit(data, y)
    assert solved
    assert dual_objective_of(model, kernel(X, X)) == pytest.approx(
        dual_objective(built_in, X, y, 0.5), rel=1e-6
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_c_with_a_matrix_that_was_rounded_to_float32(dtype):
    X, y = noisy(800, 2)
    K = kernel_matrix(SVC(), X, X, 0.5).astype(np.float32).astype(dtype)
    model = SVC(C=1e6, kernel="precomputed", max_iter=50_000).fit(K, y)
    beta, signs = np.zeros(len(y)), 2 * y - 1
    beta[model.support_] = model.dual_coef_[0]
    shortfall = 1 - signs * (K @ beta + model.intercept_)
    assert shortfall[np.abs(beta) < 1e6].max() < model.tol
    assert shortfall[beta != 0].min() > -model.tol
    assert model.n_iter_ < 20_000


def test_a_tol_beyond_float64_soon_gives_the_best_that_can_be_had():
    X, y = noisy(800, 2)
    with pytest.warns(ConvergenceWarning):
        model = SVC(C=1e5, tol=1e-12).fit(X, y)
    assert model.n_iter_ < 100_000
    assert_optimal(model.set_params(tol=1e-7), X, y)


def test_huge_kernel_values_are_soon_given_up():
    X, y = noisy(600, 12)
    with pytest.warns(ConvergenceWarning):
        assert SVC(kernel="poly").fit(X + 1000, y).n_iter_ < 100_000


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_sparse_rows_of_mingled_classes_are_laid_out_as_by_libsvm(kernel):
    X = np.random.default_rng(0).normal(size=(90, 3))
    y = X.argmax(axis=1)
    X = kernel_matrix(SVC(), X, X, 0.5) if kernel == "precomputed" else X
    params = {"kernel": kernel, "gamma": 0.5, "tol": 1e-8}
    model, peer = SVC(**params).fit(sparse.csr_array(X), y), svm.SVC(**params).fit(X, y)
    np.testing.assert_array_equal(model.support_, peer.support_)
    np.testing.assert_allclose(model.dual_coef_, peer.dual_coef_, atol=1e-4)
    np.testing.assert_allclose(model.decision_function(X), peer.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("cache_size", [200, 0.1])
def test_a_large_c_on_wide_sparse_rows(cache_size, monkeypatch):
    pivots = spy(monkeypatch, rescue, "pivot")
    X, y = noisy(600, 3)
    rare = sparse.random(600, 2000, density=0.001, random_state=0) / 1000
    X = sparse.hstack([X, rare], format="csr")
    assert_optimal(SVC(C=1e5, cache_size=cache_size).fit(X, y), X.toarray(), y)
    assert pivots


def dual_objective_of(model, K):
    beta = model.dual_coef_[0]
    return np.abs(beta).sum() - beta @ K[np.ix_(model.support_, model.support_)] @ beta / 2


def test_letter_recognition():
    X, y = table("letter_train.csv.gz")
    X, y = X.to_numpy(float)[:1500], y[:1500]
    model, peer = SVC(gamma=0.02).fit(X, y), svm.SVC(gamma=0.02).fit(X, y)
    assert dual_objective(model, X, y, 0.02) > (1 - 1e-5) * dual_objective(peer, X, y, 0.02)


def linear_cases():
    rng = np.random.default_rng(0)
    yield "breast cancer", *load_breast_cancer(return_X_y=True)
    X, y = blobs((3000, 3000), p=8, separation=0.4)
    yield "units", X * np.logspace(-2, 4, 8), y
    yield "repeated columns", np.c_[X, X, 0 * y] * 100, y
    yield "rare class", X, (np.arange(6000) < 20) * 1
    yield "few distinct rows", (X[:, :3] > 0) * 1.0, y
    yield "heavy tails", np.exp(2 * X), y
    yield "rare indicators", np.c_[X, rng.random((6000, 20)) < 5e-4], y
    yield "separable", X + 4 * y[:, None], y
    for name, counts in (("many columns", (400, 400)), ("more columns than rows", (40, 40))):
        X, y = blobs(counts, p=100, separation=0.1)
        yield name, X * np.r_[1e4, 1e3, np.ones(98)], y


@pytest.mark.parametrize(("X", "y"), [pytest.param(X, y, id=name) for name, X, y in linear_cases()])
def test_linear_kernel_is_solved_whatever_the_columns(X, y):
    model = SVC(kernel="linear").fit(X, y)
    w, beta = model.coef_[0], model.dual_coef_[0]
    primal = w @ w / 2 + np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0).sum()
    w_dual = beta @ (model.support_vectors_ - X.mean(axis=0))
    assert np.abs(beta).max() <= 1
    assert abs(beta.sum()) < 1e-10
    assert np.abs(beta).sum() - w_dual @ w_dual / 2 == pytest.approx(primal, rel=1e-6)
    assert np.abs((X - X.mean(axis=0)) @ (w - w_dual)).max() < 1e-2


def test_linear_kernel_recovers_from_a_useless_screen(monkeypatch):
    X, y = blobs((2500, 2500), p=10, separation=0.4)
    expected = SVC(kernel="linear").fit(X, y).coef_

    def guess(Z, *_):
        v = np.random.default_rng(0).normal(size=Z.shape[1])
        return v, 1 - Z @ v

    monkeypatch.setattr(primal, "rough_solution", guess)
    assert SVC(kernel="linear").fit(X, y).coef_ == pytest.approx(expected, abs=1e-5)
