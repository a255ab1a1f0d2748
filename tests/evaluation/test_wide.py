"""The folds of wide tables, solved within the span of the rows or in place, equal real refits."""

import warnings
from contextlib import contextmanager, nullcontext
from threading import Event
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, StratifiedKFold, StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits
from work import counting, refitted

from discrim import (
    LDA,
    PLSDA,
    QDA,
    RDA,
    DiscriminantCV,
    NaiveBayes,
    ShrunkenCentroids,
    StepwiseSelector,
    evaluate,
    permutation_test,
)
from discrim.core.notes import warn
from discrim.core.rows import Rows
from discrim.core.threads import thread_count
from discrim.evaluation import cross_validation
from discrim.evaluation.routes import threaded
from discrim.evaluation.routes.threaded import map_folds
from discrim.gaussian.learning import held_out, naive
from discrim.gaussian.shortcuts import points, respanning
from discrim.moments.in_place import InPlace

pytestmark = pytest.mark.filterwarnings("ignore::discrim.DiscrimWarning")

FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)
LEARNING = [LDA(), QDA(), RDA(), NaiveBayes()]
OTHERS = [
    NaiveBayes(pooled=True),
    LDA(shrinkage=0.3, priors="equal"),
    LDA(target="identity", costs=[[0, 1, 1], [5, 0, 1], [1, 1, 0]]),
    RDA(0.2, shrinkage=0.01, calibrate=True, ddof=0),
]


def table(kind="normal", n=27, p=120, K=3):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(n) % K)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 2)) @ rng.normal(size=(2, p)) / 2
    X[:, :20] += rng.normal(size=(K, 20))[y] / 2
    if kind == "counts":  # mostly zero, and some columns constant in a fold or throughout
        X = rng.poisson(rng.gamma(0.3, 1, p) * np.exp(X / 2))
    elif kind == "marker":  # diagonal LDA wins
        X[:, 0] += 10 * y
    elif kind == "offset":
        X = X * rng.lognormal(size=p) + 1e5
    return X, y


@contextmanager
def on_two_threads():
    """Yield a spy that is called whenever folds are dealt to threads."""
    spy = mock.patch.object(threaded, "parallel_map", wraps=threaded.parallel_map)
    with threadpool_limits(2), spy as team:
        yield team


def assert_as_refitted(model, X, y, cv, work):
    with counting() as counted, warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        found = evaluate(model, X, y, cv)
    with warnings.catch_warnings(record=True) as expected_notes:
        warnings.simplefilter("always")
        expected = evaluate(refitted(model), X, y, cv)
    assert counted == work
    np.testing.assert_allclose(found.posterior, expected.posterior, rtol=0, atol=1e-8)
    np.testing.assert_array_equal(found.predicted, expected.predicted)
    assert [str(note.message) for note in notes] == [str(note.message) for note in expected_notes]


@pytest.mark.parametrize("kind", ["normal", "counts", "marker", "offset"])
@pytest.mark.parametrize("model", LEARNING + OTHERS, ids=repr)
def test_folds_within_the_span(model, kind):
    assert_as_refitted(model, *table(kind), FOLDS, {"spans": 3})


@pytest.mark.parametrize("model", LEARNING, ids=repr)
def test_leave_one_out_within_the_span(model):
    assert_as_refitted(model, *table(n=12, K=2), "loo", {"spans": 12})


def assert_shuffles_as_refitted(model, X, y, work):
    options = {"cv": FOLDS, "n_permutations": 6, "scoring": "log_loss", "random_state": 0}
    with counting() as counted:
        found = permutation_test(model, X, y, **options)
    expected = permutation_test(refitted(model), X, y, **options)
    assert counted == work
    np.testing.assert_allclose(found.null, expected.null, rtol=1e-8)


@pytest.mark.parametrize("kind", ["normal", "counts", "offset"])
@pytest.mark.parametrize("model", LEARNING[1:] + OTHERS[::3], ids=repr)
def test_shuffles_within_the_span(model, kind):
    assert_shuffles_as_refitted(model, *table(kind), {"spans": 3, "respanned": 3})


def test_the_shuffles_of_a_fold_share_one_product_of_its_rows():
    with mock.patch.object(points.Points, "of", wraps=points.Points.of) as afresh:
        permutation_test(QDA(), *table(), FOLDS, n_permutations=6)
    assert afresh.call_count == 3 + 3  # under the true labels, and under all the shuffles


def test_shuffles_that_hold_out_only_some_of_their_rows(monkeypatch):
    monkeypatch.setattr(held_out, "_MOST_ROWS", 12)
    monkeypatch.setattr(held_out, "_FEWEST_ROWS", 12)
    assert_shuffles_as_refitted(QDA(), *table(), {"spans": 3, "respanned": 3})


@pytest.mark.parametrize("model", [QDA(), NaiveBayes()], ids=repr)
def test_a_batch_of_labellings_that_differ_in_their_choices(model, monkeypatch):
    X, y = table("marker", n=33)
    X[:, 1] = y
    X[:2, 1] = y[1::-1]  # only the last labelling leaves it no variance within the classes
    labellings = np.array([y, y, y, X[:, 1]], int)[:, :27]
    labellings[1:3] = np.random.default_rng(0).permuted(labellings[[0, 0]], axis=1)
    train = Rows(X[None, :27], y[:27], None, np.arange(3))
    monkeypatch.setattr(respanning, "_CELLS", 3 * 33 * (120 + 3 * 33))
    scores, unsafe = model._relabelled(train, X[None, 27:]).log_densities(labellings)
    assert unsafe.tolist() == [False, False, True, True]
    fits = [clone(model).fit(X[:27], labels) for labels in labellings[:2]]
    for found, fit in zip(scores[0], fits, strict=False):
        posterior = softmax(found + np.log(fit.priors_), axis=1)
        np.testing.assert_allclose(posterior, fit.predict_proba(X[27:]), atol=1e-8)


@pytest.mark.parametrize("model", LEARNING, ids=repr)
def test_folds_that_are_no_partition(model):
    cv = StratifiedShuffleSplit(4, train_size=15, test_size=6, random_state=0)
    assert_as_refitted(model, *table(), cv, {"spans": 4})


@pytest.mark.parametrize("K", [3, 7])
@pytest.mark.parametrize("pooled", [False, True])
def test_long_rows_are_held_out_as_short_ones_are(K, pooled, monkeypatch):
    X, y = table(n=28, p=1200, K=K)
    found = NaiveBayes(pooled).fit(X, y).temperature_
    monkeypatch.setattr(naive, "_LONG", np.inf)
    assert found == pytest.approx(NaiveBayes(pooled).fit(X, y).temperature_, rel=1e-9)


def test_a_fold_that_holds_out_only_some_of_its_rows():
    X, y = table(n=330, p=2000, K=3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(held_out, "_MOST_ROWS", 100)
        assert_as_refitted(LDA(), X, y, FOLDS, {"spans": 3})


@pytest.mark.parametrize(("n", "p", "step"), [(36, 1000, "spans"), (330, 100, "merged")])
def test_folds_on_threads_equal_refits(n, p, step):
    with on_two_threads() as team:
        assert_as_refitted(LDA(), *table(n=n, p=p), FOLDS, {step: 3})
    team.assert_called_once()


@pytest.mark.parametrize("model", [ShrunkenCentroids(), PLSDA()], ids=repr)
def test_refits_on_threads_equal_those_in_turn(model, monkeypatch):
    X, y = table()
    expected = evaluate(model, X, y, FOLDS, keep_models=True)
    monkeypatch.setattr(threaded, "_MANY_CELLS", X.size)
    with on_two_threads() as team:
        found = evaluate(model, X, y, FOLDS, keep_models=True)
        evaluate(refitted(model), X, y, FOLDS)  # a user's own fit may not be safe there
    team.assert_called_once()
    np.testing.assert_allclose(found.posterior, expected.posterior, rtol=0, atol=1e-8)
    for ours, theirs in zip(found.models, expected.models, strict=True):
        np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-8)


@pytest.mark.parametrize(
    ("model", "share", "step"),
    [(LDA(), 0.9, "spans"), (LDA(), 0.2, "merged"), (LDA(shrinkage=0.3), 0.9, "merged")],
)
def test_the_span_is_kept_for_folds_that_it_makes_cheaper(model, share, step):
    cv = StratifiedShuffleSplit(2, train_size=share, random_state=0)
    assert_as_refitted(model, *table(n=200, p=250), cv, {step: 2})


def test_equal_rows_need_the_full_fit():
    X, y = table()
    assert_as_refitted(LDA(), np.vstack([X, X[:9]]), np.r_[y, y[:9]], FOLDS, {"merged": 3})


def test_so_do_rows_whose_products_are_mostly_rounding():
    X, y = table()
    X[:, 0] *= 1e5
    with counting() as work:
        evaluate(LDA(target="identity"), X, y, FOLDS)
    assert work["merged"] == 3


def test_naive_bayes_still_counts_the_levels_of_a_category():
    X, y = table()
    frame = pd.DataFrame(X).add_prefix("x").assign(flag=X[:, 0] > 0)
    with counting() as work:
        evaluate(NaiveBayes(), frame, y, FOLDS)
    assert not work["spans"]


@pytest.mark.parametrize(("value", "words"), [(np.nan, "NaN"), (99999999, "99999999")])
def test_bad_cells_are_still_refused(value, words):
    X, y = table()
    X[4, :3] = value
    with pytest.raises(ValueError, match=words):
        evaluate(LDA(), X, y, FOLDS)


@pytest.mark.parametrize("cv", [FOLDS, "loo"], ids=["folds", "loo"])
@pytest.mark.parametrize(
    ("steps", "code"),
    [([LDA()], 5000), ([LDA(shrinkage=0.2)], 99999999), ([StepwiseSelector(), LDA()], 99999999)],
)
def test_so_is_a_code_that_stands_out_in_some_folds_alone(steps, code, cv):
    X, y = table()
    X[4, :2], X[7, :2] = code, [0.8 * code, 0.82 * code]
    make_pipeline(*steps).fit(X, y)  # row 7 hides it
    for last in refitted(steps[-1]), steps[-1]:
        with pytest.raises(ValueError, match="huge values in columns 0, 1"):
            evaluate(make_pipeline(*steps[:-1], last), X, y, cv)


def test_large_counts_that_are_equal_by_chance_keep_the_span():
    X, y = table()
    X[4:10, :2] = np.random.default_rng(0).integers(500, 5000, (6, 2))
    X[4, :2] = 1200
    assert_as_refitted(LDA(), X, y, FOLDS, {"spans": 3})


def test_progress_sums_to_one_where_the_span_gives_up_midway():
    X, y = table()
    X[:, 0] = y
    X[20, 0] += 0.3  # without this row, the column has no variance within the classes
    steps = []
    shown = mock.patch.object(cross_validation, "progress", return_value=nullcontext(steps.append))
    with shown, counting() as work:
        evaluate(LDA(), X, y, "loo")
    assert work == {"spans": 21, "merged": 27}
    assert sum(steps) == pytest.approx(1)
    assert np.cumsum(steps).max() == pytest.approx(1)


def test_a_whole_grid_takes_one_span_in_each_fold():
    X, y = table()
    grid = {"pooling": [1, 0.5, 0], "shrinkage": ["auto", 1, 0.1, 1e-4], "calibrate": [True]}
    with counting() as work:
        found = DiscriminantCV(RDA(priors="equal"), grid, FOLDS, "log_loss").fit(X, y)
    expected = GridSearchCV(RDA(priors="equal"), grid, cv=FOLDS, scoring="neg_log_loss").fit(X, y)
    assert work == {"spans": 3}
    scores = [search.cv_results_["mean_test_score"] for search in (found, expected)]
    np.testing.assert_allclose(scores[0], -scores[1], rtol=1e-7)


@pytest.mark.parametrize("kind", ["normal", "counts", "offset"])
@pytest.mark.parametrize(("model", "cv"), [(LDA(), "loo"), (QDA(), FOLDS), (NaiveBayes(), FOLDS)])
def test_stepwise_selection_in_place(model, cv, kind, monkeypatch):
    X, y = table(kind, n=21)
    selector = StepwiseSelector(f_enter=5, f_remove=4, max_features=3)
    expected = evaluate(make_pipeline(selector, refitted(model)), X, y, cv)
    products = []
    times = InPlace.times
    monkeypatch.setattr(InPlace, "times", lambda *given: products.append(1) or times(*given))
    found = evaluate(make_pipeline(selector, model), X, y, cv)
    assert products
    np.testing.assert_allclose(found.posterior, expected.posterior, rtol=0, atol=1e-8)


@pytest.mark.parametrize("failing", [False, True])
def test_folds_on_threads_give_the_notes_and_the_error_of_folds_in_turn(failing):
    overtaken = Event()

    def work(f, task):
        if f == 1:  # so that a later fold ends sooner
            assert overtaken.wait(60)
        warn("topic", f"Fold {f}")
        if f == 2:
            overtaken.set()
        if failing and f > 0:
            raise ValueError(f"Fold {f}")
        return task

    with threadpool_limits(2):
        if thread_count() < 2:
            pytest.skip("This BLAS takes no thread count.")
    outcome = pytest.raises(ValueError, match="Fold 1") if failing else nullcontext()
    with threadpool_limits(2), pytest.warns(UserWarning, match="Fold") as notes, outcome:
        assert map_folds(work, iter("abcd"), 4, size=1) == list("abcd")
    given = 2 if failing else 4
    assert [str(note.message) for note in notes] == [f"Fold {f}" for f in range(given)]
