"""The inner folds of PLS-DA: who is held out with whom, and what threads and shuffles see."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from discrim import PLSDA
from discrim.core.notes import collecting_notes
from discrim.core.rows import Rows
from discrim.moments.moments import Moments
from discrim.pls import shuffles
from discrim.pls.latent import Totals
from discrim.pls.validation import Validation

rng = np.random.default_rng


def validation_of(X, y, groups=None, many=False):
    rows = Rows.read(X, y)
    totals = Totals.of(Moments.of(rows, "pooled"))
    return Validation.of(rows, totals, PLSDA()._settings, groups, many)


def fold_of(*arguments, **options):
    return validation_of(*arguments, **options).folds.training.argmin(axis=0)


def test_a_rare_class_takes_its_whole_groups_to_other_folds():
    groups, common = np.arange(120) // 4, np.arange(120) % 2
    X = rng(0).normal(size=(120, 5))
    blind = fold_of(X, common, groups)
    for f in range(7):
        y = common.copy()
        y[np.flatnonzero(blind == f)[[0, 4]]] = 2  # one row in each of two groups of one fold
        fold = fold_of(X, y, groups)
        assert not np.ptp(fold.reshape(30, 4), axis=1).any()
        assert np.ptp(fold[y == 2])


def test_the_names_of_groups_break_no_tie():
    # The rows are ranked 1 to 9, and the roots of 1 and 9 have the mean of the root of 4.
    X = np.array([1.0, -2, -3, 4, 5, -6, -7, -8.0, 16])[:, None]
    y, groups = np.arange(9) % 2, np.array([0, 1, 1, 2, 3, 3, 4, 4, 0])
    assert_array_equal(fold_of(X, y, groups, many=True), fold_of(X, y, 4 - groups, many=True))


def test_a_class_of_one_row_costs_no_refit():
    groups, y = np.arange(40) // 2, np.r_[2, np.arange(39) % 2]
    X = rng(0).normal(size=(40, 5))
    assert not validation_of(X, y, groups, many=True).confines(y[None]).any()
    assert_array_equal(fold_of(X, y, groups), fold_of(X, y, groups, many=True))


@pytest.mark.parametrize("labels", [[0] * 5 + [1] * 6 + [2], [0, 1, 2, 3, 4, 5] * 2], ids=str)
def test_shuffles_that_confine_a_class_equal_refits(labels):
    groups = np.arange(36) // 3
    y = np.array(labels)[groups]
    X = rng(0).normal(size=(12, 50))[groups] + 0.3 * rng(1).normal(size=(36, 50))
    found = shuffles.Shuffles.of(Rows.read(X, y), PLSDA()._settings, groups, 7, rng(0))
    labellings = np.concatenate(list(shuffles._labellings(y, groups, 7, rng(0))))
    assert validation_of(X, y, groups, many=True).confines(labellings).any()
    with collecting_notes():
        refits = [PLSDA().fit(X, codes, groups=groups) for codes in labellings]
    expected = [[each.r2y_[-1], each.q2_[-1]] for each in refits]
    assert_allclose(found.chosen, expected, atol=1e-8)
    assert_allclose(found.values[0], expected[0], atol=1e-8)


def test_folds_that_threads_share_never_cache_a_passing_value():
    class Once(dict):
        def __setitem__(self, name, value):
            assert name not in self
            super().__setitem__(name, value)

    y = np.arange(20) % 2
    folds = validation_of(rng(0).normal(size=(20, 60)), y, many=True).folds
    object.__setattr__(folds, "__dict__", Once(vars(folds)))
    folds.fit(y[None], 2)
    assert vars(folds)["_rounding"].shape == (7, 1)
