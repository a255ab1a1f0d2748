"""The gaps of short and long rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from discrim.pls.gaps import _LONG_ROW, Filler


@pytest.mark.parametrize("p", [20, _LONG_ROW + 1])
def test_a_gap_gets_its_conditional_mean_and_variance(p):
    rng = np.random.default_rng(0)
    factors, linear, X = (rng.normal(size=(rows, p)) for rows in (3, 2, 4))
    X[rng.random(X.shape) < np.c_[[0.2, 0.4, 0.8, 1]]] = np.nan
    filled, variances = Filler(np.zeros(p), np.ones(p), factors, noise=0.5)(X, linear)
    C = factors.T @ factors + 0.5 * np.eye(p)
    for row, found, variance in zip(X, filled, variances, strict=True):
        gaps = np.isnan(row)
        slopes = np.linalg.solve(C[~gaps][:, ~gaps], C[~gaps][:, gaps])
        left = C[gaps][:, gaps] - C[gaps][:, ~gaps] @ slopes
        assert_allclose(found[gaps], row[~gaps] @ slopes, atol=1e-10)
        assert_allclose(variance, np.trace(linear[:, gaps] @ left @ linear[:, gaps].T))
