"""Wide rows that arrive one at a time."""

import pickle
import tracemalloc
from copy import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose

from discrim import LDA, QDA
from discrim.core.arrays import to_host

pytestmark = pytest.mark.filterwarnings("ignore::discrim.DiscrimWarning")
y = np.arange(60) % 3
X = np.random.default_rng(0).normal(size=(60, 400)) + y[:, None] + 1e5


def row_by_row(model, rows, put=np.asarray):
    for i in rows:
        model.partial_fit(put(X[i : i + 1]), put(y[i : i + 1]))
    return model


@pytest.mark.parametrize("half_life", [None, 25])
@pytest.mark.parametrize("kind", [LDA, QDA])
def test_models_that_share_their_first_rows_each_equal_one_fit(kind, half_life):
    first = row_by_row(kind(shrinkage=0.3, half_life=half_life), range(41))
    twins = copy(first), copy(first), pickle.loads(pickle.dumps(first)), first
    endings = range(41, 50), range(50, 60), range(45, 55), []
    for twin, ending in zip(twins, endings, strict=True):
        row_by_row(twin, ending)
    for twin, ending in zip(twins, endings, strict=True):
        rows = [*range(41), *ending]
        whole = kind(shrinkage=0.3, half_life=half_life).fit(X[rows], y[rows])
        assert_allclose(twin.moments_.squares, whole.moments_.squares, rtol=1e-9)
        assert_allclose(twin.mahalanobis(X), whole.mahalanobis(X), rtol=1e-8)


def test_on_a_device(put):
    model = row_by_row(LDA(shrinkage=0.3), range(20), put)
    expected = LDA(shrinkage=0.3).fit(X[:20], y[:20]).mahalanobis(X)
    assert_allclose(to_host(model.mahalanobis(put(X))), expected, rtol=1e-8)


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_a_pickle_holds_no_later_row_and_no_spare_room(library):
    put = pytest.importorskip(library).asarray
    model = row_by_row(LDA(shrinkage=0.3), range(42), put)
    earlier = model.moments_
    row_by_row(model, [42], put)
    later = to_host(model.moments_.scatter.residuals.rows)[42]
    pickled = pickle.dumps(earlier.scatter)
    assert later.tobytes() not in pickled
    assert len(pickled) < X[:43].nbytes


@pytest.mark.parametrize("half_life", [None, 100])
def test_a_new_row_seldom_copies_the_earlier_ones(half_life):
    rows = np.random.default_rng(0).normal(size=(340, 2000))
    model = LDA(half_life=half_life).partial_fit(rows[:300], np.arange(300) % 2)
    copies = 0
    for i in range(300, 340):
        tracemalloc.start()
        model.partial_fit(rows[i : i + 1], [i % 2])
        copies += tracemalloc.get_traced_memory()[1] > rows.nbytes / 2
        tracemalloc.stop()
    assert copies == 1
