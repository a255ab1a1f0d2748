"""Features whose inner products are the kernel."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel

from discrim.kernel.features import FeatureMap
from discrim.kernel.functions import Kernel


@pytest.mark.parametrize("copies", [0, 5])
def test_eigenvectors_are_needed_only_where_landmarks_repeat(copies):
    X = np.random.default_rng(0).normal(size=(400, 10))
    X = np.vstack([X, X[:copies]])
    values = FeatureMap.against(X, np.arange(len(X)), Kernel("rbf", 0.1), np.zeros(10))
    with mock.patch.object(np.linalg, "eigh", wraps=np.linalg.eigh) as eigh:
        mapping = values.spanning(values.kernel_values(X))
    features = mapping.apply(X, lambda Z: Z, check=lambda: None)
    assert eigh.called == bool(copies)
    assert features.shape == (len(X), 400)
    assert_allclose(features @ features.T, rbf_kernel(X, gamma=0.1), atol=1e-10)
