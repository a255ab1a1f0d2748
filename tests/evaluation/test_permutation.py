"""Each score of a null distribution is that of refitting with the shuffled labels."""

from typing import ClassVar

import numpy as np
import pytest
from datasets import blobs
from scipy import sparse, stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GroupKFold, KFold, StratifiedShuffleSplit, TimeSeriesSplit
from work import counting, refitted

from discrim import LDA, QDA, NaiveBayes, evaluate, permutation_test

pytestmark = pytest.mark.filterwarnings("ignore::discrim.DiscrimWarning")


def assert_equals_refitting(model, X, y, count=8, **options):
    with counting() as shortcut:
        fast = permutation_test(model, X, y, 3, count, random_state=1, **options)
    with counting() as long_way:
        slow = permutation_test(refitted(model), X, y, 3, count, random_state=1, **options)
    assert not shortcut["refits"]
    assert long_way == {"refits": 3 * (1 + count)}
    np.testing.assert_allclose(fast.null, slow.null, atol=1e-12)
    np.testing.assert_allclose(fast.score, slow.score, atol=1e-12)
    assert np.ptp(fast.null) > 0


MODELS = [
    LDA(),
    LDA(shrinkage=0.3),
    LDA(shrinkage=1, priors="equal", ddof=0),
    LDA(shrinkage=0.6, target="identity", costs={(0, 1): 3}),
    LDA(shrinkage="oas", rank=1),
    QDA(),
    NaiveBayes(),
]


@pytest.mark.parametrize(("counts", "p"), [((30, 21), 5), ((20, 15, 16), 4), ((15, 12, 9), 50)])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_null_equals_refitting(model, counts, p):
    X, y = blobs(counts, p, separation=0.2)
    scoring = "auc" if model.costs is None else "kappa"
    assert_equals_refitting(model, X * np.logspace(-1, 1, p) + 1e4, y, scoring=scoring)


@pytest.mark.parametrize("model", MODELS[:2], ids=repr)
def test_constant_and_redundant_columns(model):
    X, y = blobs(separation=0.2)
    assert_equals_refitting(model, np.column_stack([X, X[:, 0] + X[:, 1], 0 * y + 3]), y)
    assert_equals_refitting(model, sparse.csr_array(X), y)


@pytest.mark.parametrize("model", MODELS[:2], ids=repr)
def test_shuffles_that_happen_to_separate_the_classes(model):
    X, y = np.random.default_rng(0).normal(size=(12, 2)), np.arange(12) % 2
    X[:, 0] = np.arange(12) // 2 % 2
    assert_equals_refitting(model, X, y, count=60)


@pytest.mark.parametrize("model", [LDA(shrinkage=0.2), QDA(), refitted(LDA())], ids=repr)
def test_every_time_point_gets_the_same_shuffles(model):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    X = rng.normal(size=(40, 3, 4))
    X[:, :, 2] += 2 * y[:, None]
    test = permutation_test(model, X, y, 3, 19, random_state=3)
    for t in range(4):
        one = permutation_test(model, X[:, :, t], y, 3, 19, random_state=3)
        np.testing.assert_allclose(test.null[:, t], one.null)
        assert test.p_value[t] == one.p_value == one.corrected_p_value
    beaten = test.null.max(axis=1)[:, None] >= test.score
    np.testing.assert_allclose(test.corrected_p_value, (1 + beaten.sum(axis=0)) / 20)
    assert (test.corrected_p_value <= 0.05).tolist() == [False, False, True, False]
    np.testing.assert_allclose(test.score, evaluate(model, X, y, 3).accuracy)
    assert "1 of 4 time points" in repr(test)


def test_p_values_of_noise_are_uniform():
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [22, 18])
    X = rng.normal(size=(40, 4, 400))  # each time point is a data set of its own
    p = permutation_test(LDA(), X, y, n_permutations=199, random_state=0, scoring="auc").p_value
    assert stats.kstest(p, "uniform").pvalue > 0.01
    assert np.mean(permutation_test(LDA(), X, y, 5, 199, random_state=0).p_value <= 0.05) < 0.07


class Spy(ClassifierMixin, BaseEstimator):
    """Records each fit's rows and labels."""

    seen: ClassVar[list] = []

    def fit(self, X, y):
        self.seen.append((X[:, 0].astype(int), y))
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.zeros(len(X), int)


def fits(y, cv, **options):
    Spy.seen = []
    permutation_test(Spy(), np.arange(len(y))[:, None], y, cv, 5, random_state=0, **options)
    return Spy.seen


def test_labels_are_shuffled_within_groups():
    groups = np.arange(48) // 8
    y = (np.arange(48) % 8 <= groups).astype(int)
    seen = fits(y, 3, groups=groups)
    assert all(
        (np.bincount(groups[r], given) == np.bincount(groups[r], y[r])).all() for r, given in seen
    )
    assert all((given != y[rows]).any() for rows, given in seen[3:])


@pytest.mark.parametrize("cv", [4, StratifiedShuffleSplit(4, test_size=6, random_state=0)])
def test_folds_stay_stratified(cv):
    y = np.repeat([0, 1], 12)
    seen = fits(y, cv)
    assert {given.sum() for _, given in seen} == {9}
    assert all((given != y[rows]).any() for rows, given in seen[4:])


def test_leave_one_out_shuffles_all_rows():
    X, y = blobs((15, 15), separation=2)
    score, null, p = permutation_test(LDA(), X, y, "loo", 49, random_state=0)
    assert (score, p) == (evaluate(LDA(), X, y, "loo").accuracy, 0.02)
    assert 0.4 < null.mean() < 0.6


def test_seeds():
    X, y = blobs()
    seeds = 0, 0, 1, np.random.RandomState(0)
    a, b, c, d = (permutation_test(LDA(), X, y, 5, 20, random_state=s).null for s in seeds)
    assert (a == b).all()
    assert (a != c).any()
    assert d.shape == (20,)


@pytest.mark.parametrize("cv", [3, "loo", GroupKFold(3)], ids=repr)
def test_groups_of_one_class_swap_labels_whole(cv):
    groups = np.repeat(np.arange(10), np.arange(2, 12))
    Spy.seen = []
    permutation_test(Spy(), np.arange(65)[:, None], groups % 2, cv, 5, groups, random_state=0)
    for rows, given in Spy.seen:
        assert len(set(zip(groups[rows], given, strict=True))) == len(set(groups[rows]))
    assert sum((given != groups[rows] % 2).any() for rows, given in Spy.seen) > len(Spy.seen) / 2


def test_no_shuffle_of_few_groups_leaves_a_fold_one_class_to_train_on():
    groups = np.arange(16) // 4
    halves = [(groups < 2, groups >= 2), (groups >= 2, groups < 2)]
    X = np.random.default_rng(0).normal(size=(16, 2))
    assert permutation_test(LDA(), X, groups % 2, halves, 20, groups, 0).null.shape == (20,)


def test_differences_between_subjects_are_not_taken_for_an_effect():
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(14), 6)
    X = rng.normal(size=(14, 3, 200))[subject] + 0.3 * rng.normal(size=(84, 3, 200))
    X[:, :, 0] += 6 * (subject % 2)[:, None]  # each time point is a data set of its own
    p = permutation_test(LDA(), X, subject % 2, 4, 59, subject, random_state=0).p_value
    assert p[0] <= 0.05
    assert np.mean(p[1:] <= 0.05) < 0.09
    assert 0.4 < p[1:].mean() < 0.65


def test_one_mixed_subject_does_not_stop_the_others_from_swapping():
    subject = np.repeat(np.arange(14), 6)
    y = subject % 2
    y[0] = 1
    X = np.random.default_rng(0).normal(size=(84, 2)) + 5 * (subject % 2)[:, None]
    assert permutation_test(LDA(), X, y, 4, 39, subject, random_state=0).p_value <= 0.05


@pytest.mark.parametrize("cv", [KFold(5), TimeSeriesSplit(5)], ids=repr)
def test_no_shuffle_of_a_rare_class_leaves_a_fold_without_it(cv):
    y = np.isin(np.arange(30), [0, 20]).astype(int)
    Spy.seen = []
    test = permutation_test(Spy(), np.arange(30)[:, None], y, cv, 40, random_state=0)
    assert test.null.shape == (40,)
    assert all(given.any() for _, given in Spy.seen)
    assert len({row for rows, given in Spy.seen for row in rows[given == 1]}) > 15


def test_folds_that_hardly_any_shuffle_can_train_are_refused():
    y = np.arange(60) % 2
    pairs = [([i, i + 1], [i - 2, i - 1]) for i in range(0, 58, 2)]
    with pytest.raises(ValueError, match="Use folds with more training rows"):
        permutation_test(Spy(), np.arange(60)[:, None], y, pairs, 5, random_state=0)
