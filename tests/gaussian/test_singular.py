"""Data on which the textbook estimate is undefined, or poor."""

import numpy as np
import pandas as pd
import pytest
from datasets import blobs
from numpy.testing import assert_allclose

from discrim import LDA, QDA, RDA, DiscrimWarning, NaiveBayes

pytestmark = pytest.mark.filterwarnings("error::discrim.DiscrimWarning")
FULL = [LDA, QDA, RDA]
EXTRAS = {
    "zero": lambda X: 0 * X[:, 0],
    "constant": lambda X: 0 * X[:, 0] + 0.1,
    "constant but for rounding": lambda X: (X[:, 0] % 1 + 3) - X[:, 0] % 1,
    "copy": lambda X: X[:, 1],
    "combination": lambda X: 3 * X[:, 0] - 0.01 * X[:, 2] + 5,
}


def frame(X, **more):
    return pd.DataFrame(X).add_prefix("x").assign(**more)


@pytest.mark.parametrize("dtype", [float, np.float32])
@pytest.mark.parametrize("extra", EXTRAS)
@pytest.mark.parametrize("model", FULL)
def test_a_column_that_adds_nothing_is_listed_and_changes_nothing(model, extra, dtype):
    X, y = blobs()
    full = frame(X, extra=EXTRAS[extra](X)).astype(dtype)
    fitted, X = model().fit(full, y), X.astype(dtype)
    assert fitted.ignored_features_.tolist() == ["extra"]
    assert_allclose(fitted.predict_proba(full), model().fit(X, y).predict_proba(X), atol=1e-5)
    with pytest.raises(ValueError, match="column 'extra'"):
        model(shrinkage=0).fit(full, y)


@pytest.mark.parametrize("model", [*FULL, NaiveBayes])
def test_a_wide_table_of_constants_is_as_without_them(model):
    X, y = blobs()
    full = np.c_[np.ones((len(y), 200)), X]
    assert_allclose(model().fit(full, y).predict_proba(full), model().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("model", FULL)
def test_nearly_collinear_columns_keep_their_information(model):
    X, y = blobs()
    Z = np.c_[X[:, 0], X[:, 0] + 1e-5 * X[:, 1], X[:, 2]]
    assert_allclose(
        model().fit(Z, y).predict_proba(Z), model().fit(X, y).predict_proba(X), atol=1e-3
    )


@pytest.mark.parametrize(
    ("model", "slope"), [*((m, s) for m in FULL for s in (0, 1)), (NaiveBayes, 0)]
)
def test_a_leaked_label_decides_and_is_named(model, slope):
    X, y = blobs((60, 60, 60), separation=0)
    table = frame(X, leak=y + slope * X[:, 0], copy=X[:, 1])
    with pytest.warns(DiscrimWarning, match="'leak'.*leaked"):
        fitted = model().fit(table[:120], y[:120])
    assert fitted.score(table[120:], y[120:]) == 1


def test_a_column_that_marks_one_class_leaves_the_others_to_the_rest():
    X, y = blobs()
    with pytest.warns(DiscrimWarning):
        marked = LDA().fit(np.c_[X, y == 2], y).predict_log_proba(np.c_[X, 0 * y])
    plain = LDA().fit(X, y).predict_log_proba(X)
    assert_allclose(marked[:, 0] - marked[:, 1], plain[:, 0] - plain[:, 1], atol=1e-6)


def test_few_rows_are_shrunk_with_one_warning_that_gives_the_value():
    X, y = blobs(p=30)
    with pytest.warns(DiscrimWarning, match="pass a number as shrinkage") as caught:
        model = LDA().fit(X, y)
    model.predict(X)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert f"{model.shrinkage_:.3g}" in str(caught[0].message)
    assert LDA().fit(*blobs(p=20)).shrinkage_ == LDA().fit(*blobs((3, 3), p=3)).shrinkage_ == 0


@pytest.mark.parametrize("trouble", ["few rows", "one row", "constant", "dependent"])
def test_a_weak_class_borrows_from_the_pooled_covariance(trouble):
    n = {"few rows": 6, "one row": 1}.get(trouble, 40)
    X, y = blobs((50, 50, n), p=5)
    if n == 40:
        X[y == 2, 1] = 4 if trouble == "constant" else X[y == 2, 0]
    labels = np.array(["a", "b", "rare"])[y]
    with pytest.warns(DiscrimWarning, match="class 'rare'"):
        model = QDA().fit(X, labels)
    W = [np.cov(X[y == k].T, ddof=0) * np.sum(y == k) for k in range(3)]
    assert_allclose(model.covariance_[2], (W[2] + 5 * sum(W) / (len(y) - 3)) / (n - 1 + 5))
    assert_allclose(model.covariance_[0], W[0] / 49)
    if trouble != "few rows":
        with pytest.raises(ValueError, match="class 'rare'"):
            QDA(shrinkage=0).fit(X, labels)


def test_naive_bayes_takes_the_pooled_variance_where_a_class_has_none():
    X, y = blobs()
    X[y == 1, 0] = 0.1
    pooled = (29 * X[y == 0, 0].var(ddof=1) + 16 * X[y == 2, 0].var(ddof=1)) / 66
    assert NaiveBayes().fit(X, y).var_[1, 0] == pytest.approx(pooled)


@pytest.mark.parametrize("model", [*FULL, NaiveBayes])
def test_rows_whose_squares_overflow_get_the_posteriors_of_their_direction(model):
    X, y = blobs()
    fitted = model().fit(X, y)
    assert_allclose(fitted.predict_proba(X * 1e250), fitted.predict_proba(X * 1e20))
    assert_allclose(fitted.predict_proba((X * 1e30).astype("f")), fitted.predict_proba(X * 1e20))


@pytest.mark.parametrize("model", [*FULL, NaiveBayes])
def test_columns_that_tell_nothing_give_the_priors(model):
    fitted = model().fit(np.ones((8, 2)), [0, 0, 1, 1, 1, 1, 1, 1])
    assert_allclose(fitted.predict_proba([[1, 5]]), [[0.25, 0.75]])


def test_collinear_means_still_give_every_component():
    E = blobs((10,))[0]
    X, y = np.vstack([np.r_[E, -E] + k for k in range(3)]), np.repeat([0, 1, 2], 20)
    Z = LDA(n_components=2).fit_transform(X, y)
    assert_allclose(LDA().fit(Z, y).covariance_, np.eye(2), atol=1e-10)


@pytest.mark.parametrize("model", [LDA, QDA, NaiveBayes])
def test_thousands_of_classes(model):
    y = np.arange(24_000) // 8
    centres = 50.0 * np.c_[np.arange(3000) // 60, np.arange(3000) % 60]
    X = centres[y] + np.random.default_rng(0).normal(size=(len(y), 2))
    assert (model().fit(X, y).predict(centres[::7]) == np.arange(3000)[::7]).all()


@pytest.mark.parametrize("model", [LDA, QDA, NaiveBayes])
def test_declared_classes_have_no_posterior_until_they_have_rows(model):
    X, y = blobs()
    fitted = model().partial_fit(X[y != 1], y[y != 1], classes=[0, 1, 2])
    expected = model().fit(X[y != 1], y[y != 1]).predict_proba(X)
    assert_allclose(fitted.predict_proba(X), np.insert(expected, 1, 0, axis=1))
    assert not fitted.typicality(X)[:, 1].any()
