"""Polars LazyFrames and Arrow readers give the model of the same rows in memory."""

import numpy as np
import polars as pl
import pytest
from datasets import blobs
from numpy.testing import assert_allclose

from discrim import LDA, QDA, SVC, LeastSquaresClassifier, NaiveBayes
from discrim.core import streams

X, y = blobs((3000, 2000, 500))
X, y = X[y.argsort()] + 1e7, np.array(["a", "b", "late"])[np.sort(y)]
WEIGHTS = np.arange(len(y)) % 3 * (np.arange(len(y)) > 1500)
FEATURES = pl.DataFrame(X, schema=["u", "v", "w"])
TABLE = FEATURES.with_columns(label=y, count=WEIGHTS)
SOURCES = {"lazy": pl.DataFrame.lazy, "arrow": lambda table: table.to_arrow().to_reader(700)}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(streams, "_BATCH_CELLS", 1)


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
@pytest.mark.parametrize("model", [LDA, QDA, NaiveBayes, LeastSquaresClassifier])
def test_a_stream_equals_the_table(model, source):
    streamed = model().fit(source(TABLE), "label", sample_weight="count")
    expected = model().fit(FEATURES, y, WEIGHTS)
    assert streamed.feature_names_in_.tolist() == ["u", "v", "w"]
    scores = streamed.decision_function(source(TABLE))
    assert_allclose(scores, expected.decision_function(FEATURES), atol=1e-7)
    assert (streamed.predict(source(TABLE)) == expected.predict(FEATURES)).all()


def test_bad_streams_are_named():
    spoilt = TABLE.with_columns(v=pl.when(pl.int_range(pl.len()) != 1402).then("v"))
    with pytest.raises(ValueError, match=r"starts at row 1400.*row 2, column 'v'"):
        LDA().fit(SOURCES["arrow"](spoilt), "label")
    with pytest.raises(ValueError, match=r"y must name.*'Label'"):
        LDA().fit(TABLE.lazy(), "Label")
    with pytest.raises(ValueError, match="no rows"):
        LDA().fit(TABLE.clear().lazy(), "label")
    with pytest.raises(TypeError, match="in memory"):
        SVC().fit(TABLE.lazy(), "label")


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
@pytest.mark.parametrize("dtype", [pl.Array(pl.Float64, 2), pl.List(pl.Float64)])
def test_a_column_of_vectors_is_a_feature_for_each_entry(source, dtype):
    table = TABLE.select(pl.concat_list("u", "v").cast(dtype).alias("e"), "w", "label")
    model, expected = LDA().fit(source(table), "label"), LDA().fit(X, y).predict_proba(X)
    assert list(model.feature_names_in_) == ["e[0]", "e[1]", "w"]
    for rows in (source(table), table.drop("label"), table.drop("label").to_arrow()):
        assert_allclose(model.predict_proba(rows), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        (None, "no vector at row 1, column 'e'"),
        ([1.0], "column 'e' differ in length: 1, 2"),
        ([1.0, None], r"NaN .* row 1, column 'e\[1\]'"),
    ],
)
def test_a_bad_vector_is_named(odd, message):
    with pytest.raises(ValueError, match=message):
        LDA().fit(pl.DataFrame({"e": [[0.0, 1.0], odd, [2.0, 5.0]]}), [0, 1, 1])
