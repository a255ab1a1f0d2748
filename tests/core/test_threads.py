"""Small jobs run without BLAS's threads, and keep our own."""

import numpy as np
import pytest
from datasets import blobs
from sklearn.dummy import DummyClassifier
from threadpoolctl import threadpool_limits

from discrim import (
    LDA,
    QDA,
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


@pytest.fixture(autouse=True)
def two_threads():
    if not blas_threads():
        pytest.skip("this BLAS gives no count of its threads")
    with threadpool_limits(2):
        yield
        assert blas_threads() == {2}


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

    evaluate(Spy(), X, y)
    assert counts == {2}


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
    with threadpool_limits(1):
        assert threads.thread_count() == 1
