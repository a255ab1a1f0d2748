"""The SVM's folds, grids and shuffles on one shared matrix, against refits and against libsvm."""

import tracemalloc
from contextlib import contextmanager
from functools import partial
from threading import Barrier
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from threadpoolctl import threadpool_limits

import discrim.sklearn
from discrim import SVC, DiscriminantCV, Standardized, evaluate, permutation_test
from discrim.core.notes import DiscrimWarning, warn
from discrim.estimators.remembering import remembering
from discrim.evaluation import cross_validation, permutation, tuning
from discrim.evaluation.routes import refit, sharing
from discrim.evaluation.routes import search as searching
from discrim.evaluation.routes.family import Family
from discrim.evaluation.routes.sharing import by_sharing
from discrim.kernel.svm import binary, shared
from tests.work import counting, refitted

TOL = 1e-7


def data(n=45, p=4, K=3, seed=0):
    """Unequal classes, in columns of unequal units."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % (K + 1) % K)
    X = rng.normal(size=(n, p)) + rng.normal(size=(K, p))[y] * 1.5 / p**0.5
    return X * np.linspace(0.5, 2, p) + 3, y


def both_ways(job, refits=0):
    """Return what a job gives on the shared matrix, and by refitting."""
    with counting() as work:
        fast = job()
    assert work["refits"] == refits
    with counting() as work, mock.patch.object(Family, "pays", return_value=False):
        slow = job()
    assert work["refits"] > refits
    return fast, slow


def assert_as_refitted(model, X, y, refits=0, atol=1e-4, **options):
    fast, slow = both_ways(partial(evaluate, model, X, y, **options), refits)
    assert fast.predictions.probabilistic == slow.predictions.probabilistic
    np.testing.assert_allclose(fast.predictions.evidence, slow.predictions.evidence, atol=atol)
    clear = np.ptp(np.sort(slow.predictions.evidence)[..., -2:], axis=-1) > 2 * atol
    assert (fast.predictions.codes == slow.predictions.codes)[clear].all()


MODELS = {
    "default": SVC(tol=TOL),
    "fixed gamma": SVC(C=10, gamma=0.1, tol=TOL),
    "small C": SVC(C=1e-3, gamma="auto", tol=TOL),
    "balanced": SVC(class_weight="balanced", tol=TOL),
    "balanced, small C": SVC(C=0.01, class_weight="balanced", tol=TOL),
    "class weights": SVC(class_weight={0: 0.3, 1: 2}, tol=TOL),
    "linear": SVC(C=0.03, kernel="linear", tol=TOL),
    "poly": SVC(C=0.02, kernel="poly", degree=2, coef0=1, tol=TOL),
    "standardized": Standardized(SVC(tol=TOL)),
    "pipeline": make_pipeline(StandardScaler(), SVC(C=3, tol=TOL)),
    "scikit-learn's": discrim.sklearn.SVC(class_weight="balanced", tol=TOL),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("cv", "K", "weighted"), [(4, 3, True), ("loo", 2, True), ("loo", 3, False)]
)
def test_folds_equal_refits(name, cv, K, weighted):
    X, y = data(32, K=K)
    weights = np.random.default_rng(1).choice([0, 0.5, 1, 2.5], 32) if weighted else None
    assert_as_refitted(MODELS[name], X, y, cv=cv, sample_weight=weights)


@pytest.mark.parametrize(
    "options",
    [
        {"cv": "loo", "groups": np.arange(45) // 4},
        {"cv": ShuffleSplit(12, test_size=0.2, random_state=0)},
        {"cv": [(np.arange(30), np.arange(45)[::-1])]},
    ],
)
def test_other_folds_equal_refits(options):
    assert_as_refitted(SVC(tol=TOL), *data(), **options)


@pytest.mark.parametrize("cv", [3, "loo"])
def test_a_frequency_table_holds_out_cases(cv):
    X = np.tile([[0.0, 0], [0, 1], [1, 0], [1, 1]], (2, 1))
    weights = np.array([9, 4, 3, 1, 2, 5, 7, 12])
    assert_as_refitted(SVC(tol=TOL), X, np.arange(8) // 4, cv=cv, sample_weight=weights)


@pytest.mark.parametrize(
    "form",
    [
        lambda X: sparse.csr_array(X * (X > 3)),
        lambda X: pd.DataFrame(X).rename(columns=str).assign(kind=list("abc") * 15),
        lambda X: X.astype(np.float32),
        lambda X: X > 3,
        lambda X: X + 1e8,
        lambda X: np.stack([X, X[:, ::-1] ** 2], axis=-1),
    ],
)
@pytest.mark.parametrize(
    ("name", "cv"), [("default", 3), ("standardized", 3), ("standardized", 10)]
)
def test_every_form_of_x(form, name, cv):
    X, y = data()
    assert_as_refitted(MODELS[name], form(X), y, cv=cv)


@pytest.mark.parametrize("K", [2, 3])
@pytest.mark.parametrize("cv", [3, 10])
def test_large_pairs_at_the_default_tolerance_agree_with_libsvm(K, cv):
    X, y = data(1100, 8, K)
    settings, folds = {"C": 3.0, "gamma": 0.05}, KFold(cv)
    with counting() as work, mock.patch("discrim.evaluation.routes.family._ROWS_PER_FIT", 1000):
        found = evaluate(SVC(**settings), X, y, folds).predictions.evidence
    expected = cross_val_predict(svm.SVC(**settings), X, y, cv=folds, method="decision_function")
    assert not work
    errors = np.abs(found[:, 1] - expected if K == 2 else found - expected)
    assert np.quantile(errors, 0.995) < 3e-3  # a vote may turn on a value near zero


@pytest.mark.parametrize("K", [2, 3])
def test_probabilities_equal_refits(K):
    X, y = data(K=K)
    model = SVC(probability=True, class_weight={0: 0.5}, tol=TOL)
    assert_as_refitted(model, X, y, cv=3, sample_weight=1.0 + np.arange(45) % 3 / 2)
    search = DiscriminantCV(model, {"C": [5, 0.5]}, cv=3, scoring="log_loss")
    fast, slow = both_ways(lambda: search.fit(X, y).cv_results_["mean_test_score"])
    np.testing.assert_allclose(fast, slow, atol=1e-5)


def test_probabilities_from_values_that_hardly_vary_are_refitted():
    X, y = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) % 3 == 0
    model = SVC(kernel="linear", probability=True)  # its w is zero, to within tol
    fast, slow = (evaluate(each, X, y, cv=3).posterior for each in (model, refitted(model)))
    np.testing.assert_allclose(fast, slow, atol=5e-3)


@pytest.mark.parametrize("K", [2, 4])
def test_tuning_agrees_with_libsvm(K):
    X, y = data(90, K=K)
    grid = [
        {"C": [10, 0.1, 1, 1], "gamma": [0.03, 0.3], "class_weight": [None, {0: 3}]},
        {"kernel": ["linear"], "C": [0.01, 0.03]},
    ]
    with counting() as work:
        ours = DiscriminantCV(SVC(tol=TOL), grid, cv=3).fit(X, y).cv_results_
    theirs = GridSearchCV(svm.SVC(tol=TOL, break_ties=True), grid, cv=3).fit(X, y).cv_results_
    assert not work
    for f in range(3):
        np.testing.assert_allclose(ours[f"split{f}_test_score"], theirs[f"split{f}_test_score"])


@pytest.mark.parametrize(
    ("model", "grid", "cv"),
    [
        (SVC(tol=TOL), {"C": [0.3, 3], "gamma": ["scale", 0.02]}, "loo"),
        (Standardized(SVC(tol=TOL)), {"model__C": [0.3, 3], "model__gamma": [0.1, 1]}, 3),
        (
            make_pipeline(StandardScaler(), SVC(tol=TOL)),
            {"standardscaler": [MinMaxScaler(), MinMaxScaler((0, 5))], "svc__gamma": [0.1, 1]},
            3,
        ),
    ],
)
def test_tuning_equals_refits(model, grid, cv):
    search = DiscriminantCV(model, grid, cv, scoring="auc")
    fast, slow = both_ways(lambda: search.fit(*data(30)).cv_results_["mean_test_score"])
    np.testing.assert_allclose(fast, slow)


@pytest.mark.parametrize(
    ("name", "K", "options"),
    [
        ("linear", 2, {}),
        ("balanced", 3, {"scoring": "auc"}),
        ("standardized", 3, {"scoring": "f1_macro"}),
        ("default", 2, {"cv": "loo"}),
        ("default", 2, {"groups": np.arange(24) // 6}),
        ("default", 2, {"neighbors": [[0, 1], [2, 3, 4]]}),
        ("default", 3, {"pairwise": True}),
    ],
)
def test_shuffles_equal_refits(name, K, options):
    X, y = data(24, 80, K)
    test = partial(permutation_test, MODELS[name], X, y, n_permutations=4, random_state=0)
    fast, slow = both_ways(partial(test, **{"cv": 3, **options}))
    np.testing.assert_allclose(fast.null, slow.null)


@pytest.mark.parametrize("name", ["fixed gamma", "standardized"])
def test_shuffles_in_folds_that_lean_equal_refits(name):
    X, _ = data(40)
    y = np.tile(np.repeat([0, 1, 0, 1], [8, 2, 2, 8]), 2)
    test = partial(permutation_test, MODELS[name], X, y, "loo", 5, np.arange(40) // 10, 0, "auc")
    fast, slow = both_ways(test)
    np.testing.assert_allclose(fast.null, slow.null)


@pytest.mark.parametrize("n", [31, 47, 301])
def test_with_every_row_at_its_bound_the_intercept_is_in_the_middle_of_its_range(n):
    X, y = data(n, K=2)
    model = SVC(C=1e-3, class_weight="balanced").fit(X, y)
    f = model.decision_function(X)  # no row may pass its margin, and both have the same room
    assert len(model.support_) == n
    assert f[y == 1].max() == pytest.approx(-f[y == 0].min(), abs=1e-6)


def test_one_large_c_in_a_small_grid_needs_no_refits():
    search = DiscriminantCV(SVC(gamma=1e-4), {"C": [0.1, 1, 2**15]}, cv=3)
    fast, slow = both_ways(lambda: search.fit(*data()).cv_results_["mean_test_score"])
    np.testing.assert_allclose(fast, slow)


def test_one_matrix_serves_a_grid_and_all_shuffles():
    X, y = data()
    with mock.patch.object(shared, "against", wraps=shared.against) as products:
        DiscriminantCV(SVC()).fit(X, y)
        assert products.call_count == 1
        permutation_test(SVC(), X, y, n_permutations=50)
        assert products.call_count == 3  # and one for the true labels


def test_a_fold_that_lacks_a_class_is_refitted():
    X, y = data(30, K=2)
    y[:2] = 2
    folds = [(np.arange(10, 30), np.arange(10)), (np.arange(20), np.arange(20, 30))]
    with pytest.warns(UserWarning, match="no training rows"), np.errstate(invalid="ignore"):
        assert_as_refitted(SVC(tol=TOL), X, y, refits=1, cv=folds)


def test_a_row_that_holds_nearly_all_the_variance_does_not_spoil_gamma():
    X, y = data(30, K=2)
    X[7] *= 1e5
    assert_as_refitted(SVC(), X, y, refits=1, atol=5e-3, cv=3)


@pytest.mark.parametrize(
    "model",
    [
        SVC(kernel="sigmoid"),
        SVC(kernel="poly", coef0=-1),
        SVC(max_iter=10**6),
        SVC(cache_size=0.005),
        SVC(class_weight={0: 0}),
    ],
    ids=repr,
)
def test_what_cannot_share_is_refitted(model):
    with counting() as work:
        evaluate(model, *data(), cv=3)
    assert work["refits"] == 3


def test_repeated_training_rows_are_refitted():
    with counting() as work:
        evaluate(SVC(), *data(), cv=[(np.arange(60) % 35, np.arange(35, 45))])
    assert work["refits"] == 1


def test_a_fit_that_stalls_still_warns():
    X, y = np.random.default_rng(0).normal(100, 1, size=(50, 3)), np.arange(50) % 2
    with pytest.warns(ConvergenceWarning):
        evaluate(SVC(kernel="poly"), X, y, cv=[(np.arange(40), np.arange(40, 50))])


def test_bad_candidates_and_cells_fail_as_in_a_refit():
    X, y = data()
    grid = [{"C": [1.0, -1.0]}, {"class_weight": ["odd"]}]
    with pytest.warns(UserWarning, match="2 of 3 candidates"):
        assert DiscriminantCV(SVC(), grid).fit(X, y).best_params_ == {"C": 1.0}
    X[20, 1] = np.nan
    with pytest.raises(ValueError, match="row 20"):
        evaluate(SVC(), X, y)


def test_refits_on_threads_divide_the_cache_and_keep_their_order(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")  # where BLAS gives no count
    X, y = data()
    both, caches = Barrier(2, timeout=10), []

    def fit(model, X, y, *rest):
        caches.append(model.cache_size)
        both.wait()
        warn("size", f"{len(y)} rows")
        return model.fit(X, y)

    folds = [(np.arange(size), np.arange(40, 45)) for size in (30, 33, 36, 39)]
    with (
        threadpool_limits(2),
        mock.patch.object(Family, "_solve"),
        mock.patch.object(refit, "fit_model", fit),
        pytest.warns(DiscrimWarning, match="30 rows"),
    ):
        evaluate(SVC(cache_size=50), X, y, folds)
    assert caches == [25] * 4


def test_refits_take_turns_where_their_copies_of_x_would_not_fit(monkeypatch):
    monkeypatch.setattr(sharing, "thread_count", lambda: 2)
    monkeypatch.setattr(sharing, "has_memory", lambda size: False)
    with (
        mock.patch.object(Family, "_solve"),
        mock.patch.object(refit, "fit_model", wraps=refit.fit_model) as fits,
    ):
        evaluate(SVC(cache_size=50), *data(), cv=4)
    assert [call.args[0].cache_size for call in fits.call_args_list] == [50] * 4


def test_the_matrix_keeps_within_the_cache():
    X, y = data(1500, K=2)
    search = DiscriminantCV(SVC(cache_size=10), {"C": [0.1, 1], "gamma": [0.1, 1]}, cv=3)
    clone(search).fit(X, y)
    tracemalloc.start()
    with counting() as work:
        search.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not work
    assert peak < (10 + 4) * 2**20  # with each thread's block of products and working space


@contextmanager
def watching(module, advance):
    @contextmanager
    def progress(description, total):
        yield lambda done: advance(done / total)

    with mock.patch.object(module, "progress", progress):
        yield


@pytest.mark.parametrize(
    ("module", "job"),
    [
        (cross_validation, partial(evaluate, SVC(), cv="loo")),
        (tuning, DiscriminantCV(SVC(), {"kernel": ["rbf", "sigmoid"], "C": [1, 1e5]}).fit),
        (permutation, partial(permutation_test, SVC(), n_permutations=20)),
    ],
)
def test_progress_adds_up_and_ctrl_c_stops_the_work(module, job):
    steps = []
    with watching(module, steps.append):
        job(*data(200))
    assert len(steps) > 1
    assert sum(steps) == pytest.approx(1)
    interrupt = mock.Mock(side_effect=KeyboardInterrupt)
    with watching(module, interrupt), pytest.raises(KeyboardInterrupt):
        job(*data(200))


def awkward(K):
    """Noisy rows with weights, of which some are repeated, in the same class or in another."""
    X, y = data(520, 3, K)
    X, y = np.r_[X, X[:120]], np.r_[y, y[:60], (y[60:120] + 1) % K]
    return X - 3, y, np.random.default_rng(1).choice([0, 0.5, 1, 3], len(y))


def path_values(model, X, y, weights, prices):
    """Return what the route gives for each C, on two folds."""
    folds = [
        (np.arange(len(y))[np.arange(len(y)) % 5 != f], np.arange(f, len(y), 5)) for f in (0, 1)
    ]
    found = {}

    def keep(*args):
        found.update(by_sharing(*args))
        return dict(found)

    with mock.patch.object(searching, "by_sharing", keep):
        DiscriminantCV(model, {"C": prices}, folds).fit(X, y, sample_weight=weights)
    for i, C in enumerate(prices):
        alone = refitted(clone(model).set_params(C=C))
        expected = evaluate(alone, X, y, folds, sample_weight=weights).predictions.evidence
        yield found[i].evidence[0], expected


@pytest.mark.parametrize("pays", [True, False])
@pytest.mark.parametrize(
    ("K", "params"),
    [(2, {}), (3, {"class_weight": "balanced"}), (2, {"kernel": "poly", "coef0": 1.0})],
)
def test_a_path_to_a_large_c_equals_fits_from_the_start(K, params, pays):
    prices = [2.0**15, 1e-3, 0.5, 8, 8, 500]
    with (
        mock.patch.object(Family, "pays", return_value=pays),
        mock.patch.object(binary, "stretch", wraps=binary.stretch) as starts,
    ):
        for found, expected in path_values(SVC(tol=1e-6, **params), *awkward(K), prices):
            np.testing.assert_allclose(found, expected, atol=1e-3)
    assert pays or starts.call_count == 2 * 5 * (1 if K == 2 else 3)


def test_probabilities_along_a_path_do_not_magnify_what_tol_leaves_open():
    X, y = data(400, K=2)
    model = SVC(gamma=1e-5, probability=True)
    for found, expected in path_values(model, X, y, None, [0.1, 0.3, 1]):
        np.testing.assert_allclose(found, expected, atol=0.02)


def test_a_fit_starts_only_from_a_fit_of_the_same_problem():
    X, y = data(400, K=2)
    changes = [(X, y, 0.1), (X, 1 - y, 0.1), (X[::-1], 1 - y, 0.1), (X[::-1], 1 - y, 0.2)]
    with remembering(), mock.patch.object(binary, "stretch", wraps=binary.stretch) as starts:
        for C, (rows, labels, gamma) in enumerate(changes, 1):
            SVC(C=C, gamma=gamma).fit(rows, labels)
        assert not starts.called
        SVC(C=10, gamma=gamma).fit(rows, labels)
        assert starts.called


@pytest.mark.parametrize(("p", "shares"), [(2, False), (40, True)])
def test_many_narrow_rows_are_refitted_though_their_matrix_would_fit(p, shares):
    X, y = data(4400, p, K=2)
    with counting() as work:
        permutation_test(SVC(), X, y, cv=3, n_permutations=8, random_state=0)
    assert work["refits"] == 3 + (0 if shares else 3 * 8)


def odd_columns(X):
    """Add a constant, a column that only one row has, and one with an outlier."""
    rows = np.arange(len(X))
    return np.c_[X, np.full(len(X), 0.1), rows == 3, X[:, 0] * np.where(rows == 5, 60, 1)]


@pytest.mark.parametrize(
    "model",
    [
        Standardized(SVC(tol=TOL)),
        Standardized(SVC(C=5, gamma=0.3, class_weight="balanced", tol=TOL)),
        make_pipeline(StandardScaler(with_mean=False), SVC(gamma="auto", tol=TOL)),
        Standardized(SVC()),
    ],
    ids=repr,
)
@pytest.mark.parametrize("weighted", [False, True])
def test_standardised_folds_correct_one_matrix(model, weighted):
    X, y = data(60)
    weights = 0.5 + np.arange(60) % 3 / 4 if weighted else None
    atol = 1e-4 if "tol" in repr(model) else 5e-3
    with mock.patch.object(shared, "against", wraps=shared.against) as products:
        assert_as_refitted(model, odd_columns(X), y, atol=atol, cv="loo", sample_weight=weights)
    assert products.call_count == 3  # the folds without rows 3 and 5 have their own


@pytest.mark.parametrize(
    ("model", "shift"),
    [
        (Standardized(SVC(tol=TOL)), 1e9),
        (Standardized(SVC(probability=True, tol=TOL)), 0),
        (Standardized(discrim.sklearn.SVC(tol=TOL)), 0),
        (make_pipeline(StandardScaler(with_std=False), SVC(tol=TOL)), 0),
        (make_pipeline(MinMaxScaler(), SVC(tol=TOL)), 0),
    ],
    ids=repr,
)
def test_other_scaled_folds_have_their_own_matrices(model, shift):
    X, y = data(40, K=2)
    with mock.patch.object(shared, "against", wraps=shared.against) as products:
        assert_as_refitted(model, X + shift, y, cv=10)
    assert products.call_count == 11
