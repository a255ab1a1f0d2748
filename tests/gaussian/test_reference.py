"""The numbers of R, of scikit-learn where the definitions agree, and of 50-digit arithmetic."""

import mpmath as mp
import numpy as np
import pytest
from datasets import REFERENCES, blobs, reference, table
from numpy.testing import assert_allclose
from sklearn.covariance import ledoit_wolf_shrinkage, oas
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import confusion_matrix
from sklearn.naive_bayes import GaussianNB

from discrim import LDA, QDA, RDA, NaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
MODELS = {
    "lda": LDA(),
    "lda_equal_priors": LDA(priors="equal"),
    "qda": QDA(),
    "qda_equal_priors": QDA(priors="equal"),
    "naive_bayes": NaiveBayes(),
}


@pytest.mark.parametrize("key", MODELS)
@pytest.mark.parametrize("name", REFERENCES)
def test_posteriors_equal_r(name, key):
    answers, X, y, T, t = reference(name)
    expected, model = answers[key]["result"]["eval"], MODELS[key].fit(X, y)
    assert_allclose(model.predict_proba(T[:200]), expected["posterior"], rtol=0, atol=1e-8)
    assert confusion_matrix(t, model.predict(T)).tolist() == expected["confusion"]


@pytest.mark.parametrize("name", REFERENCES)
def test_canonical_axes_equal_r(name):
    answers, X, y, T, _ = reference(name)
    model, expected = LDA().fit(X, y), answers["lda"]["result"]
    signs = np.sign(np.sum(model.scalings_ * expected["scaling"], axis=0))
    assert_allclose(model.scalings_ * signs, expected["scaling"], atol=1e-8)
    assert_allclose(model.transform(T[:200]) * signs, expected["scores"], atol=1e-8)
    assert_allclose(model.eigenvalues_, answers["stats"]["canonical"]["eigenvalues"])
    assert_allclose(model.explained_variance_ratio_, answers["stats"]["canonical"]["proportion"])
    assert_allclose(model.covariance_, answers["stats"]["pooled_covariance"])


@pytest.mark.parametrize(("model", "errors"), [(LDA(), 1247), (QDA(), 500)], ids=repr)
def test_errors_on_letter_equal_r(model, errors):
    T, t = table("letter_test.csv")
    assert np.sum(model.fit(*table("letter_train.csv.gz")).predict(T) != t) == errors


def test_dividing_by_n_gives_scikit_learn_s_numbers():
    X, y = blobs(p=5)
    for ours, theirs in [
        (LDA(ddof=0), LinearDiscriminantAnalysis("lsqr")),
        (LDA(ddof=0, shrinkage=0.3, target="identity"), LinearDiscriminantAnalysis("lsqr", 0.3)),
        (NaiveBayes(ddof=0), GaussianNB(var_smoothing=0)),
    ]:
        assert_allclose(ours.fit(X, y).predict_proba(X), theirs.fit(X, y).predict_proba(X))
    ours, theirs = LDA(ddof=0).fit(X, y), LinearDiscriminantAnalysis("lsqr").fit(X, y)
    assert_allclose(np.diff(ours.coef_, axis=0), np.diff(theirs.coef_, axis=0))
    assert_allclose(X @ ours.coef_.T + ours.intercept_, ours.decision_function(X))


@pytest.mark.parametrize("p", [8, 100])
@pytest.mark.parametrize("target", ["identity", "diagonal"])
def test_oas_and_ledoit_wolf_equal_scikit_learn_s(target, p):
    X, y = blobs(p=p)
    X = (X + X[:, :1]) * np.arange(1, p + 1)

    def expected(rows):
        R = (X - np.array([X[y == k].mean(0) for k in range(3)])[y])[rows]
        R = R / R.std(0) if target == "diagonal" else R
        return oas(R, assume_centered=True)[1], ledoit_wolf_shrinkage(R, assume_centered=True)

    for i, method in enumerate(["oas", "ledoit-wolf"]):
        options = {"shrinkage": method, "target": target, "ddof": 0}
        assert_allclose(LDA(**options).fit(X, y).shrinkage_, expected(y >= 0)[i])
        assert_allclose(
            QDA(**options).fit(X, y).shrinkage_, [expected(y == k)[i] for k in range(3)]
        )


def precise_log_posteriors(X, y, T, pooling, g, diagonal):
    with mp.workdps(50):
        groups = [mp.matrix(X[y == k].tolist()) for k in range(3)]
        means = [mp.ones(1, G.rows) * G / G.rows for G in groups]
        residuals = [G - mp.ones(G.rows, 1) * m for G, m in zip(groups, means, strict=True)]
        pooled = sum((R.T * R for R in residuals), mp.zeros(X.shape[1])) / (len(y) - 3)
        scores = []
        for R, m in zip(residuals, means, strict=True):
            S = (1 - pooling) * R.T * R / (R.rows - 1) + pooling * pooled
            D = mp.diag([S[j, j] for j in range(S.rows)])
            S = D if diagonal else (1 - g) * S + g * D
            constant, H = mp.log(R.rows) - mp.log(mp.det(S)) / 2, S**-1
            gaps = (mp.matrix([row]) - m for row in T.tolist())
            scores.append([constant - (d * H * d.T)[0] / 2 for d in gaps])
        rows = list(zip(*scores, strict=True))
        return [[float(s - mp.log(mp.fsum(map(mp.exp, row)))) for s in row] for row in rows]


@pytest.mark.parametrize(
    ("model", "recipe"),
    [
        (LDA(), (1, 0, False)),
        (QDA(), (0, 0, False)),
        (RDA(pooling=0.25, shrinkage=0.125), (0.25, 0.125, False)),
        (NaiveBayes(), (0, 0, True)),
        (NaiveBayes(pooled=True), (1, 0, True)),
    ],
    ids=repr,
)
@pytest.mark.parametrize("case", ["near", "far", "one class far off"])
def test_log_posteriors_keep_their_digits(model, recipe, case):
    X, y = blobs()
    if case == "one class far off":
        X = X + 1e8 * (y == 2)[:, None]
    T = X[:8] * (500 if case == "far" else 1)
    expected = precise_log_posteriors(X, y, T, *recipe)
    assert_allclose(model.fit(X, y).predict_log_proba(T), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("load", [load_digits, load_breast_cancer, load_wine])
@pytest.mark.parametrize("rows_per_column", [0.7, 1.1, 2.5])
def test_the_default_is_about_as_good_as_the_better_of_plain_and_shrunk(load, rows_per_column):
    X, y = load(return_X_y=True)
    n = max(int(rows_per_column * X.shape[1]), 14)  # with fewer, chance proportions outweigh it
    scores = []
    models = LDA(), LinearDiscriminantAnalysis(), LinearDiscriminantAnalysis("lsqr", "auto")
    for seed in range(10):
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [n])
        scores.append([m.fit(X[train], y[train]).score(X[test], y[test]) for m in models])
    ours, *theirs = np.mean(scores, axis=0)
    assert ours > max(theirs) - 0.03


@pytest.mark.parametrize("shrinkage", ["auto", "cv"])
def test_chosen_shrinkage_keeps_a_contrast_of_near_duplicates(shrinkage):
    rng, y = np.random.default_rng(0), np.arange(2000) % 2
    X = rng.normal(size=(2000, 30))
    X[:, 1] = X[:, 0] + 0.02 * (rng.normal(size=2000) + 4 * y)
    assert LDA(shrinkage=shrinkage).fit(X[:75], y[:75]).score(X[75:], y[75:]) > 0.88
