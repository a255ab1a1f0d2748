"""PLSDA beside mixOmics, and ShrunkenCentroids beside pamr. tests/data/pls.R wrote the answers."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from discrim import PLSDA, ShrunkenCentroids

ROOT = Path(__file__).parents[2]
R = json.loads((ROOT / "tests/data/pls.json").read_text())
FILES = {
    "wine": "tests/data/wine.csv",
    "khan": "examples/khan_train.csv.gz",
    "new": "examples/khan_test.csv.gz",
}


@cache
def data(name):
    """The set of that name. With "_two", its second class stands against the others."""
    table = pl.read_csv(ROOT / FILES[name.removesuffix("_two")])
    X, y = table.drop("class").to_numpy(), table["class"].to_numpy()
    return X, y == np.unique(y)[1] if name.endswith("_two") else y


def assert_same_components(model, X, answers):
    shown = answers["columns"]
    signs = np.sign(np.vecdot(model.x_weights_[shown], answers["weights"], axis=0))
    assert_allclose(model.x_weights_[shown] * signs, answers["weights"], atol=1e-7)
    assert_allclose(model.x_loadings_[shown] * signs, answers["loadings"], atol=1e-7)
    assert_allclose(model.transform(X[:10]) * signs, answers["scores"], atol=1e-6)
    assert_allclose(model.vip_[shown], answers["vip"], rtol=1e-6)


@pytest.mark.parametrize("name", R["plsda"])
def test_components_and_vip_equal_plsda(name):
    X, y = data(name)
    assert_same_components(PLSDA(3).fit(X, y), X, R["plsda"][name])


@pytest.mark.parametrize("name", R["splsda"])
def test_max_features_is_keepx_of_splsda(name):
    (X, y), answers = data(name), R["splsda"][name]
    model = PLSDA(3, max_features=5).fit(X, y)
    assert [np.flatnonzero(w).tolist() for w in model.x_weights_.T] == answers["kept"]
    assert_same_components(model, X, answers)


@pytest.mark.parametrize("name", R["pamr"])
def test_shrunken_centroids_equal_pamr(name):
    answers = R["pamr"][name]
    model = ShrunkenCentroids(answers["threshold"]).fit(*data(name))
    kept = model.get_support(indices=True)
    assert kept.tolist() == answers["kept"]
    assert_allclose(model.centroids_.T[kept[:10]], answers["centroids"], rtol=1e-7)
    assert_allclose(model.predict_proba(data("new")[0][:10]), answers["posterior"], rtol=1e-6)
