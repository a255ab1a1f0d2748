"""The compiled kernel values against NumPy's, at sizes on either side of every tile's edge."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import pairwise_kernels

from discrim.kernel.functions import Kernel
from discrim.kernel.svm.gram.matrix import TiledGram
from discrim.kernel.svm.gram.space import Space
from discrim.kernel.svm.job import Job


@pytest.mark.parametrize("name", ["linear", "rbf", "poly", "sigmoid"])
@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 3e-6), (np.float64, 1e-13)])
def test_kernel_values(name, dtype, error):
    rng = np.random.default_rng(0)
    for n, p, degree in [(1, 1, 3), (5, 2, 0), (16, 7, 1), (17, 30, 2), (129, 200, 5), (263, 3, 3)]:
        X, params = rng.normal(size=(n, p)), {"gamma": 1 / p, "degree": degree, "coef0": -0.4}
        kernel, index = Kernel(name, **params), rng.permutation(n)
        expected = (
            pairwise_kernels(X[index], metric=name, filter_params=True, **params)
            if degree or name != "poly"
            else np.ones((n, n))
        )
        tolerance = error * np.abs(expected).max()
        assert_allclose(kernel.against(X[index])(X[index]), expected, atol=tolerance, rtol=0)
        gram = TiledGram(Space(X, kernel, np.zeros(p)), dtype, index, Job(cache_bytes=20_000))
        assert_allclose(gram.block(np.arange(n)), expected, atol=tolerance, rtol=0)
        for _ in range(70):  # until rows are stored, read back and evicted
            moved = rng.permutation(n)[:25]
            delta, g = rng.normal(size=len(moved)), np.zeros(n)
            change = delta @ expected[moved]
            gram.subtract(moved, delta, g)
            assert_allclose(-g, change, atol=10 * tolerance, rtol=0)


def test_the_exponential_keeps_its_digits_far_out():
    X = np.linspace(0, 25, 200)[:, None]
    gram = TiledGram(Space(X, Kernel("rbf"), np.zeros(1)), np.float64, np.arange(200), Job())
    assert_allclose(gram.block(np.arange(200))[0], np.exp(-(X[:, 0] ** 2)), rtol=1e-12)
