"""Bayes' rule over fitted and known densities."""

import pickle

import numpy as np
import pandas as pd
import pytest
from datasets import blobs, reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from discrim import QDA, BayesClassifier, DiscrimWarning

known = BayesClassifier.from_distributions


@parametrize_with_checks([BayesClassifier(KernelDensity())])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    check_dataframe_column_names_consistency("BayesClassifier", BayesClassifier(KernelDensity()))


def test_one_gaussian_a_class_is_qda():
    _, X, y, _, _ = reference("iris")
    decision = {"priors": [0.2, 0.3, 0.5], "costs": {("versicolor", "virginica"): 20}}
    ours = BayesClassifier(GaussianMixture(reg_covar=0), **decision).fit(X, y)
    qda = QDA(ddof=0, **decision).fit(X, y)
    assert_allclose(ours.predict_log_proba(X), qda.predict_log_proba(X), atol=1e-8)
    assert_array_equal(ours.predict(X), qda.predict(X))
    assert (ours.predict(X) != ours.with_decision(costs=None).predict(X)).any()


def test_kernel_densities_equal_their_sums():
    X, y = blobs()
    kernels = np.exp(-((X[:, None] - X) ** 2).sum(axis=2) / 2) / (2 * np.pi) ** 1.5
    joint = kernels @ np.eye(3)[y] / len(y)
    model = BayesClassifier(KernelDensity()).fit(X, y)
    assert_allclose(model.predict_proba(X), joint / joint.sum(axis=1, keepdims=True), atol=1e-9)
    assert_allclose(model.score_samples(X), np.log(joint.sum(axis=1)))
    assert_allclose(model.predict_proba(sparse.csr_array(X)), model.predict_proba(X))
    assert model.predict_proba(X.astype("f")).dtype == np.float32


X1 = np.array([[0.0], [1], [2], [5]])
X2 = np.array([[0.0, 3], [1, 2], [3, 0]])
SHARES = np.array([[0.2, 0.8], [0.6, 0.4]])
LOG_ODDS = {
    "normal": (stats.norm(-1), stats.norm(1), X1, 2 * X1[:, 0]),
    "poisson": (stats.poisson(2), stats.poisson(6), X1, X1[:, 0] * np.log(3) - 4),
    "columns": (stats.norm([0, 0]), stats.norm([1, 2]), X2, X2 @ [1, 2] - 2.5),
    "multivariate": (*map(stats.multivariate_normal, ([0, 0], [1, 2])), X2, X2 @ [1, 2] - 2.5),
    "one-dimensional": (stats.multivariate_normal(-1), stats.norm(1), X1, 2 * X1[:, 0]),
    "multinomial": (
        stats.multinomial(3, [0.5, 0.5]),
        stats.multinomial(3, [0.25, 0.75]),
        X2,
        X2 @ np.log([0.5, 1.5]),
    ),
    "dirichlet": (*map(stats.dirichlet, ([1, 1], [2, 1])), SHARES, np.log(2 * SHARES[:, 0])),
    "kde": (
        stats.gaussian_kde([-1, 1], 0.5**0.5),
        stats.norm(),
        X1,
        0.5 - np.log(np.cosh(X1[:, 0])),
    ),
}
if hasattr(stats, "Binomial"):
    LOG_ODDS["Normal"] = stats.Normal(mu=-1), stats.Normal(mu=1), X1, 2 * X1[:, 0]
    LOG_ODDS["Binomial"] = (
        stats.Binomial(n=5, p=0.25),
        stats.Binomial(n=5, p=0.75),
        X1,
        (2 * X1[:, 0] - 5) * np.log(3),
    )


@pytest.mark.parametrize("case", LOG_ODDS)
def test_known_distributions_give_the_log_odds_of_the_algebra(case):
    a, b, X, log_odds = LOG_ODDS[case]
    model = known({"b": b, "a": a}, priors={"a": 0.8, "b": 0.2})
    assert_allclose(model.decision_function(X), log_odds - np.log(4), atol=1e-12)
    assert_allclose(model.predict_proba(X[:1])[:, 1], expit(log_odds[:1] - np.log(4)))


def test_fitting_known_distributions_estimates_only_the_priors():
    laws = {label: stats.norm(mean) for label, mean in zip("abc", (0, 1, 2), strict=True)}
    model = clone(BayesClassifier(laws)).fit(X1, list("aaab"), [1, 1, 1, 3])
    assert_array_equal(model.priors_, [0.5, 0.5, 0])
    restored = pickle.loads(pickle.dumps(model.with_decision(priors="equal")))
    assert_allclose(restored.predict_proba(X1), softmax(-((X1 - [0, 1, 2]) ** 2) / 2, axis=1))


def test_a_mapping_may_mix_estimators_and_distributions():
    model = BayesClassifier({0: GaussianMixture(reg_covar=0), 1: stats.norm(1)})
    model.fit([[-2], [0], [7], [9]], [0, 0, 1, 1])
    assert_allclose(model.decision_function(X1), 2 * X1[:, 0], atol=1e-12)


def test_rows_impossible_under_every_class_get_the_priors_and_a_warning():
    model = known({"a": stats.uniform(0, 1), "b": stats.uniform(0, 2)}, [0.25, 0.75])
    X = [[0.5], [1.5], [9]]
    with pytest.warns(DiscrimWarning, match=r"every class at row\(s\) 2,"):
        assert_allclose(model.predict_proba(X), [[0.4, 0.6], [0, 1], [0.25, 0.75]])
    assert_allclose(np.exp(model.score_samples(X)), [0.625, 0.375, 0])
    with pytest.warns(DiscrimWarning, match=r"row\(s\) 1, 2,"):
        assert model.with_decision([1, 0]).predict(X).tolist() == ["a"] * 3


def test_an_infinite_density_wins():
    model = known({"a": stats.gamma(0.5), "b": stats.expon()})
    assert_array_equal(model.predict_proba([[0]]), [[1, 0]])


@pytest.mark.parametrize(
    "density", [KernelDensity(bandwidth="scott"), GaussianMixture(init_params="random")]
)
@pytest.mark.parametrize("seed", range(4))
def test_weights_are_repeats(density, seed):
    X, y = blobs(seed=seed)
    w = np.random.default_rng(seed).integers(0, 4, len(y))
    repeated = BayesClassifier(density).fit(X.repeat(w, axis=0), y.repeat(w))
    weighted = BayesClassifier(density).fit(np.where(w[:, None], X, np.nan), y, w)
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-9)


def test_fractional_weights_reach_a_density_that_takes_them():
    X, y = blobs()
    w, model = np.arange(len(y)) % 3 + 1, BayesClassifier(KernelDensity())
    assert_allclose(*(model.fit(X, y, v).predict_proba(X) for v in (w, w / 7)), atol=1e-9)
    with pytest.raises(ValueError, match=r"class 0 .* weights must be whole"):
        BayesClassifier(GaussianMixture()).fit(X, y, w / 7)


@pytest.mark.parametrize(
    ("density", "message"),
    [
        ("kde", "must be an estimator"),
        (KernelDensity, "must be an estimator"),
        (stats.norm(), "one distribution"),
        ({"a": stats.norm()}, "no entry for class 'b'"),
        ({"a": stats.norm(), "b": stats.poisson(1)}, "class 'b' is discrete"),
        ({"a": stats.norm(), "b": stats.poisson}, "class 'b' is not a distribution"),
        ({"a": stats.norm(), "b": stats.norm(0, -1)}, "class 'b' is not a distribution"),
        ({"a": stats.norm(), "b": stats.multivariate_normal([0, 0])}, "class 'b' has 2 dim"),
        (GaussianMixture(2), "class 'b' could not be fitted to its 1 sample"),
    ],
)
def test_a_bad_density_is_named_and_leaves_the_model_as_it_was(density, message):
    model = BayesClassifier(KernelDensity()).fit(X1, [0, 0, 1, 1])
    before = model.predict_proba(X1)
    with pytest.raises(ValueError, match=message):
        model.set_params(density=density).fit(X1, list("aaab"))
    assert_array_equal(model.predict_proba(X1), before)


def test_bad_rows_get_the_errors_of_the_core():
    X, y = blobs()
    frame, model = pd.DataFrame(X, columns=list("abc")), BayesClassifier(KernelDensity())
    holed = frame.assign(b=frame.b.where(frame.index != 4))
    with pytest.raises(ValueError, match=r"NaN .* row 4, column 'b'"):
        model.fit(holed, y)
    with pytest.raises(ValueError, match=r"NaN .* row 4, column 'b'"):
        model.fit(frame, y).predict(holed)
    with pytest.raises(ValueError, match="class 'a' needs rows"):
        known({"a": KernelDensity(), "b": stats.norm()})
