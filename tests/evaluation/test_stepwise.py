"""Stepwise selection against R, and against determinants."""

import numpy as np
import pandas as pd
import pytest
from datasets import REFERENCES, blobs, reference
from scipy import sparse, stats
from sklearn.utils.estimator_checks import parametrize_with_checks

from discrim import DiscrimWarning, StepwiseSelector, summarize

pytestmark = pytest.mark.filterwarnings("ignore::discrim.DiscrimWarning")


def wilks(X, y, columns):
    X = X[:, columns]
    within = np.vstack([X[y == k] - X[y == k].mean(axis=0) for k in np.unique(y)])
    total = X - X.mean(axis=0)
    return np.linalg.det(within.T @ within) / np.linalg.det(total.T @ total)


def by_determinants(X, y, direction, most=99):
    """The textbook procedure: (action, column, F, lambda) for each step."""
    (n, p), K, steps = X.shape, len(set(y)), []
    chosen = list(range(p)) if direction == "backward" else []

    def F(j):
        others = [i for i in chosen if i != j]
        gain = wilks(X, y, others) / wilks(X, y, [*others, j]) - 1
        return gain * (n - K - len(others)) / (K - 1)

    while True:
        if direction != "forward" and len(chosen) > 1 and F(j := min(chosen, key=F)) < 2.71:
            step = "remove", j, F(j)
            chosen.remove(j)
        elif direction != "backward" and len(chosen) < min(p, most):
            if F(j := max(set(range(p)) - set(chosen), key=F)) < 3.84:
                return steps
            step = "enter", j, F(j)
            chosen.append(j)
        else:
            return steps
        steps.append((*step, wilks(X, y, chosen)))


def assert_steps(selector, expected):
    assert [(s.action, s.feature) for s in selector.steps_] == [step[:2] for step in expected]
    found = [(s.F, s.wilks) for s in selector.steps_]
    np.testing.assert_allclose(found, [step[2:] for step in expected], rtol=1e-7)


@pytest.mark.parametrize("name", REFERENCES)
def test_forward_steps_equal_r(name):
    answers, X, y, *_ = reference(name)
    frame, expected = pd.DataFrame(X, columns=answers["features"]), answers["stats"]["stepwise"]
    steps = pd.DataFrame(StepwiseSelector("forward", f_enter=0).fit(frame, y).steps_)
    assert steps.feature.tolist() == expected["order"]
    for ours, theirs in {"wilks": "wilks", "F": "F_to_enter", "df2": "df2", "p": "p"}.items():
        np.testing.assert_allclose(steps[ours], expected[theirs], rtol=1e-8, atol=1e-300)


@pytest.mark.parametrize("direction", ["forward", "both", "backward"])
@pytest.mark.parametrize("seed", range(3))
def test_steps_equal_those_by_determinants(direction, seed):
    X, y = blobs((60, 50, 40), p=8, seed=seed, separation=0.3)
    X[:, 0] = X[:, 1:].sum(axis=1) + X[:, 0]
    assert_steps(StepwiseSelector(direction).fit(X, y), by_determinants(X, y, direction))


def test_a_column_that_later_ones_explain_is_removed():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    X = rng.normal(size=(400, 5))
    X[:, 1:4] += 1.5 * y[:, None]
    X[:, 0] += X[:, 1:4].sum(axis=1)
    selector = StepwiseSelector().fit(X, y)
    assert ("remove", 0) in [(step.action, step.feature) for step in selector.steps_]
    assert_steps(selector, by_determinants(X, y, "both"))
    np.testing.assert_array_equal(selector.transform(X), X[:, 1:4])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_wide_data(form):
    X, y = blobs((12, 13), p=60, separation=0.3)
    selector = StepwiseSelector(f_enter=3.84, max_features=5).fit(form(X), y)
    assert_steps(selector, by_determinants(X, y, "both", most=5))
    assert StepwiseSelector(f_enter=3.84).fit(form(X), y).support_.sum() <= 23
    with pytest.raises(ValueError, match="all 60 columns"):
        StepwiseSelector("backward").fit(form(X), y)


@pytest.mark.parametrize("direction", ["both", "backward"])
def test_units_copies_and_constants_change_nothing(direction):
    X, y = blobs(p=5)
    messy = np.column_stack([X * [1e-9, 1, 1e9, 1, 1] + [0, 1e6, 0, 0, 0], X[:, 3], 0 * y + 7])
    clean, found = (StepwiseSelector(direction).fit(A, y).get_support(True) for A in (X, messy))
    np.testing.assert_array_equal(found, clean)


def test_tolerance_keeps_out_a_near_copy():
    X, y = blobs(p=2)
    X[:, 1] = X[:, 0] + 0.01 * X[:, 1]
    assert StepwiseSelector("forward", f_enter=0).fit(X, y).support_.sum() == 1
    assert StepwiseSelector("forward", f_enter=0, tolerance=0).fit(X, y).support_.all()


def test_a_column_that_varies_between_classes_alone_enters_first():
    X, y = blobs()
    assert StepwiseSelector().fit(np.column_stack([X, y]), y).steps_[0].feature == 3


def test_one_column_stays_when_none_is_good_enough():
    X, y = blobs()
    with pytest.warns(DiscrimWarning, match="No column reaches"):
        assert StepwiseSelector(f_enter=1e9).fit(X, y).support_.sum() == 1
    assert StepwiseSelector("backward", f_remove=1e9).fit(X, y).support_.sum() == 1
    assert StepwiseSelector("backward", max_features=2).fit(X, y).support_.sum() == 2


def test_moments_of_shards_give_the_same_table():
    X, y = blobs(p=5)
    merged = summarize(X[:30], y[:30]) + summarize(X[30:], y[30:])
    assert_steps(StepwiseSelector().fit_moments(merged), by_determinants(X, y, "both"))
    assert repr(StepwiseSelector().fit(X, y).steps_).split()[:3] == ["step", "action", "feature"]


@pytest.mark.parametrize(("n", "p", "K"), [(120, 2000, 2), (90, 150, 3)])
def test_the_default_keeps_noise_out_of_a_wide_model(n, p, K):
    y, kept = np.arange(n) % K, []
    for seed in range(5):
        X = np.random.default_rng(seed).normal(size=(n, p))
        X[:, :3] += 1.5 * y[:, None]
        selector = StepwiseSelector().fit(X, y)
        kept.append([selector.support_[:3].sum(), selector.support_[3:].sum()])
    real, noise = np.mean(kept, axis=0)
    assert real > 2
    assert noise < 1
    assert selector.f_enter_ == pytest.approx(stats.f.isf(0.1 / p, K - 1, n - K))


@pytest.mark.parametrize(
    ("n", "p", "given", "limits"),
    [
        (30, 20, {}, (3.84, 2.71)),
        (600, 50, {}, (3.84, 2.71)),
        (30, 200, {"f_enter": 3.84}, (3.84, 2.71)),
        (30, 200, {"f_enter": 5, "f_remove": 1}, (5, 1)),
    ],
)
def test_narrow_tables_and_given_limits_are_left_alone(n, p, given, limits):
    selector = StepwiseSelector(**given).fit(*blobs((n // 2, n // 2), p))
    assert (selector.f_enter_, selector.f_remove_) == limits


def test_rules_that_could_cycle_are_refused():
    with pytest.raises(ValueError, match="exceeds f_enter"):
        StepwiseSelector(f_enter=1).fit(*blobs())


@parametrize_with_checks([StepwiseSelector()])
def test_estimator_checks(estimator, check):
    check(estimator)
