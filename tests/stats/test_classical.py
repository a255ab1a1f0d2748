"""The classical statistics, against R, the SAS and SPSS manuals, and brute force."""

import numpy as np
import pytest
from datasets import REFERENCES, blobs, reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from discrim import LDA, QDA, summarize
from discrim.stats.box import BoxM
from discrim.stats.manova import manova
from discrim.stats.outliers import left_out_typicality
from discrim.stats.significance import UndefinedError
from discrim.stats.textbook import Textbook
from discrim.stats.univariate import equality_of_means, pooled_correlations


def textbook(X, y, weights=None):
    return Textbook.of(summarize(X, y, weights, scatter="class"))


def residuals(X, y):
    return X - np.array([X[y == k].mean(axis=0) for k in range(y.max() + 1)])[y]


def wilks(X, y):
    within, total = residuals(X, y), X - X.mean(axis=0)
    return np.linalg.det(within.T @ within) / np.linalg.det(total.T @ total)


def figures(analysis):
    """Everything that does not depend on the units."""
    tests = [*manova(analysis).values(), analysis.partial(), analysis.distances()]
    parts = [part for test in [*tests, BoxM.of(analysis).f] for part in (test.value, test.F)]
    parts += [analysis.structure, analysis.standardized, analysis.centroids, analysis.tolerances]
    return np.concatenate([np.ravel(part) for part in parts])


@pytest.mark.parametrize("name", REFERENCES)
def test_constants_without_the_prior_equal_r(name):
    answers, X, y, *_ = reference(name)
    expected = answers["stats"]["classification_functions"]["constants_no_prior"]
    assert_allclose(textbook(X, y).classification_functions()[1], expected, rtol=1e-8)


def test_iris_equals_the_sas_and_spss_manuals():
    _, X, y, *_ = reference("iris")
    iris = textbook(X, y)
    tests, box, bartlett = manova(iris), BoxM.of(iris), iris.bartlett()
    printed = [  # The figures, and their decimals.
        (
            [t.value for t in tests.values()],
            [0.02343863, 1.19189883, *[32.47732024] * 2, 32.1919292],
            8,
        ),
        ([t.F for t in tests.values()], [199.15, 53.47, 580.53, 582.20, 1166.96], 2),
        ([t.df1 for t in tests.values()], [8, 8, 8, 8, 4], 1),
        ([t.df2 for t in tests.values()], [288, 290, 286, 203.4, 145], 1),
        ([*iris.eigenvalues, *iris.correlations], [32.192, 0.285, 0.985, 0.471], 3),
        ([*bartlett.value, *bartlett.chi2, *bartlett.df], [0.023, 0.778, 546.115, 36.53, 8, 3], 3),
        ([box.f.value, box.f.F, box.f.df1, box.f.df2], [146.663, 7.045, 20, 77566.751], 3),
        (box.chi_square.chi2, 140.943, 3),
        ([*iris.raw[:, 0], iris.constants[0]], [-0.829, -1.534, 2.201, 2.810, -2.105], 3),
        (iris.standardized[:, 0], [-0.427, -0.521, 0.947, 0.575], 3),
        (iris.structure[:, 0], [0.223, -0.119, 0.706, 0.633], 3),
        (iris.centroids[:, 0], [-7.608, 1.825, 5.783], 3),
        (iris.classification_functions()[1], [-85.20986, -71.754, -103.26971], 5),
        (iris.classification_functions()[1] - np.log(3), [-86.308, -72.853, -104.368], 3),
        (iris.distances().value, [89.86419, 179.38471, 17.20107], 5),
        (equality_of_means(iris.moments).F, [119.26, 49.16, 1180.16, 960.01], 2),
    ]
    for ours, theirs, decimals in printed:
        assert_allclose(np.round(ours, decimals), theirs, rtol=1e-12)


@given(st.integers(0, 1000), st.integers(2, 5))
def test_each_column_against_brute_force(seed, p):
    X, y = blobs(p=p, seed=seed)
    analysis, R = textbook(X, y), np.corrcoef(residuals(X, y).T)
    partial = np.array([wilks(X, y) / wilks(np.delete(X, j, 1), y) for j in range(p)])
    assert_allclose(pooled_correlations(analysis.moments), R, atol=1e-12)
    assert_allclose(analysis.tolerances, 1 / np.diag(np.linalg.inv(R)))
    assert_allclose(analysis.partial().value, partial)
    assert_allclose(analysis.partial().F, (1 / partial - 1) * (len(y) - 3 - p + 1) / 2, atol=1e-9)


def test_one_column_gives_the_analysis_of_variance_by_every_test():
    X, y = blobs(p=1)
    F, p = stats.f_oneway(*(X[y == k, 0] for k in range(3)))
    for test in [*manova(textbook(X, y)).values(), textbook(X, y).partial()]:
        assert_allclose(np.ravel([test.F, test.p]), [F, p])


def test_two_classes_give_hotellings_test_by_every_test():
    X, y = blobs(counts=(9, 14), p=3)
    analysis, ratio = textbook(X, y), wilks(X, y)
    F = (1 / ratio - 1) * (23 - 3 - 1) / 3
    for test in [*manova(analysis).values(), analysis.distances()]:
        assert_allclose(np.ravel([test.F, test.p]), [F, stats.f.sf(F, 3, 19)])


def test_distances_of_equal_means_are_significant_at_the_nominal_rate():
    rng, y = np.random.default_rng(0), np.repeat([0, 1, 2], [4, 6, 9])
    p = [textbook(rng.normal(size=(19, 3)), y).distances().p[0] for _ in range(300)]
    assert stats.kstest(p, "uniform").pvalue > 0.01


@given(st.integers(0, 1000))
def test_units_offsets_and_idle_columns_change_nothing(seed):
    X, y = blobs(p=3, seed=seed)
    moved = X * [1e-9, 1, 1e12] + [0, 1e6, 0]
    padded = np.column_stack([moved, np.full(len(y), 7.0), X[:, 0] - X[:, 2]])
    assert textbook(padded, y).kept.tolist() == [True, True, True, False, False]
    assert_allclose(figures(textbook(padded, y)), figures(textbook(X, y)), rtol=1e-6, atol=1e-7)


@given(st.integers(0, 1000))
def test_weights_are_repeats(seed):
    X, y = blobs(seed=seed)
    weights = np.random.default_rng(seed).integers(0, 4, len(y))
    repeated = textbook(X.repeat(weights, 0), y.repeat(weights))
    assert_allclose(figures(textbook(X, y, weights)), figures(repeated), atol=1e-9)


@pytest.mark.parametrize("model", [LDA(), QDA(), LDA(ddof=0), QDA(ddof=0)], ids=repr)
def test_left_out_typicality_equals_refitting(model):
    X, y = blobs(counts=(14, 9, 11), p=2)
    X[0] += 6
    expected = []
    for i, k in enumerate(y):
        rest, labels = np.delete(X, i, 0), np.delete(y, i)
        Z, n = residuals(rest, labels), np.sum(labels == k)
        Z, v = (Z, len(Z) - 3) if isinstance(model, LDA) else (Z[labels == k], n - 1)
        d = X[i] - rest[labels == k].mean(axis=0)
        F = d @ np.linalg.solve(Z.T @ Z, d) * n / (n + 1) * (v - 1) / 2
        expected.append(stats.f.sf(F, 2, v - 1))
    assert_allclose(left_out_typicality(model.fit(X, y)._model, X, y), expected, rtol=1e-8)


def test_a_singular_scatter_is_undefined_with_the_reason():
    X, y = blobs(p=3)
    for p in (10, 40):
        with pytest.raises(UndefinedError, match=f"12 rows in 3 groups are too few for {p} "):
            textbook(*blobs(counts=(4, 4, 4), p=p))
    with pytest.raises(UndefinedError, match="differ along column 3 with no variance"):
        textbook(np.column_stack([X, y]), y)
    with pytest.raises(UndefinedError, match="no column varies"):
        textbook(np.ones((len(y), 2)), y)


def test_box_names_the_singular_class():
    X, y = blobs(p=3)
    with pytest.raises(UndefinedError, match="more than 3 rows, which class 1 lacks"):
        BoxM.of(textbook(*blobs(counts=(20, 3, 20))))
    X[y == 2, 1] = X[y == 2, 0] / 3
    with pytest.raises(UndefinedError, match="covariance of class 2 is singular"):
        BoxM.of(textbook(X, y))
    X[y == 0, 2] = 0.1
    with pytest.raises(UndefinedError, match="no variance in column 2 within class 0"):
        BoxM.of(textbook(X, y))


def test_columns_without_variance_within_classes():
    X, y = blobs(p=1)
    test = equality_of_means(summarize(np.column_stack([X, y / 10, np.full(len(y), 0.1)]), y))
    assert_allclose([test.F[1:], test.p[1:]], [[np.inf, np.nan], [0, np.nan]])
