"""Small jobs run without BLAS's threads, and keep our own."""

import os
import sys
from contextlib import suppress
from itertools import count

import numpy as np
import pytest
from datasets import blobs
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KernelDensity
from threadpoolctl import threadpool_limits

from discrim import (
    LDA,
    QDA,
    BayesClassifier,
    DiscriminantCV,
    KernelDiscriminant,
    evaluate,
    permutation_test,
    summarize,
)
from discrim.core import threads

pytestmark = pytest.mark.filterwarnings("ignore::discrim.DiscrimWarning")
X, y = blobs((50, 50), p=40)


def blas_threads():
    return {library.num_threads for library in threads._blas().lib_controllers}


def are_free():
    """Tell whether BLAS has its two threads, and the next job can take them."""
    before = blas_threads()
    with threads.open_team() as team:
        return (before, team.size, blas_threads()) == ({2}, 2, {1})


@pytest.fixture(autouse=True)
def two_threads():
    if not blas_threads():
        pytest.skip("this BLAS gives no count of its threads")
    with threadpool_limits(2):
        yield
        assert are_free()


@pytest.fixture
def seen(monkeypatch):
    """BLAS's thread counts at every factorisation."""
    counts = set()

    def spying(function):
        def spy(*args, **kwargs):
            counts.update(blas_threads())
            return function(*args, **kwargs)

        return spy

    for name in "cholesky", "eigh", "solve":
        monkeypatch.setattr(np.linalg, name, spying(getattr(np.linalg, name)))
    return counts


JOBS = {
    "fit": lambda: QDA().fit(X, y),
    "kernel": lambda: KernelDiscriminant().fit(X[:, :2], y),
    "moments": lambda: LDA().fit_moments(summarize(X, y)),
    "partial_fit": lambda: LDA().partial_fit(X, y).predict(X),
    "online": lambda: LDA(shrinkage=0.1).partial_fit(X, y).predict(X),
    "evaluate": lambda: evaluate(LDA(), X, y),
    "tuning": lambda: DiscriminantCV(LDA(), {"shrinkage": [0.1, 0.5]}).fit(X, y),
    "permutations": lambda: permutation_test(LDA(), X, y, n_permutations=3),
}


@pytest.mark.parametrize("job", JOBS)
def test_a_small_job_factors_on_one_thread(job, seen):
    JOBS[job]()
    assert seen == {1}


def test_a_kernel_matrix_counts_as_large_however_few_the_columns():
    rows = np.empty((2000, 10))
    with LDA()._threads_for(rows):
        assert blas_threads() == {1}
    with KernelDiscriminant()._threads_for(rows):
        assert blas_threads() == {2}


def test_another_library_s_model_keeps_its_threads():
    counts = set()

    class Spy(DummyClassifier):
        def fit(self, X, y):
            counts.update(blas_threads())
            return super().fit(X, y)

    class Density(KernelDensity):
        def fit(self, X):
            counts.update(blas_threads())
            return super().fit(X)

    class Subclass(QDA):
        def _fit(self, rows):
            counts.update(blas_threads())
            super()._fit(rows)

    for model in Spy(), BayesClassifier(Density()), Subclass():
        counts.clear()
        evaluate(model, X, y)
        model.fit(X, y)
        assert counts == {2}


@pytest.mark.parametrize("shape", [(700, 660), (400, 2000)])
def test_small_weights_do_not_make_a_job_small(shape, seen):
    n, p = shape
    rows, labels = blobs((n // 2, n // 2), p=p)
    LDA(shrinkage=0.1, calibrate=False).fit(rows, labels, np.full(n, 0.05))
    assert seen == {2}


def test_a_small_job_has_one_team_at_a_time():
    def size(_=None):
        with threads.threads_for(100, 100), threads.open_team() as team:
            return team.size

    with threads.threads_for(100, 100):
        assert (size(), threads.thread_count()) == (2, 2)
        assert threads.parallel_map(size, range(4)) == [1] * 4
        assert (size(), blas_threads()) == (2, {1})


def test_a_failed_job_gives_the_threads_back():
    with pytest.raises(ValueError, match="NaN"):
        evaluate(LDA(), np.where(X.max() == X, np.nan, X), y)
    assert are_free()


def test_ctrl_c_at_any_call_gives_the_threads_back():
    def is_interrupted_at(step):
        steps = count()

        def interrupt(frame, event, _):
            if event in ("call", "c_return") and next(steps) == step:  # where signals are handled
                raise KeyboardInterrupt

        with suppress(KeyboardInterrupt):
            sys.setprofile(interrupt)
            with threads.threads_for(100, 100):
                pass
            sys.setprofile(None)
            return False
        return True

    step = 0
    while is_interrupted_at(step):
        assert are_free(), step
        step += 1
    assert step > 10


@pytest.mark.skipif(sys.platform != "linux", reason="a fork is safe on Linux only")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_job_has_its_threads():
    with threads.own_threads():
        child = os.fork()
        if not child:
            try:
                os._exit(0 if are_free() else 1)
            finally:
                os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
