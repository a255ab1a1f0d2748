"""The linear models read a long data frame a block at a time."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from discrim import LDA, FisherDiscriminant, LeastSquaresClassifier
from discrim.core import blocks
from discrim.core.frame_blocks import in_blocks
from discrim.sklearn import LinearDiscriminantAnalysis

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
N = 30_001
y = np.arange(N) % 2
X = np.random.default_rng(0).integers(0, 50, (N, 4)) + 5.0 * y[:, None]
METHODS = [
    "predict",
    "decision_function",
    "predict_proba",
    "transform",
    "mahalanobis",
    "score_samples",
]
each_library = pytest.mark.parametrize("library", ["pandas", "Polars"])


def frame_of(X, library, dtypes=None):
    dtypes = dtypes or [float] * X.shape[1]
    columns = {f"x{j}": X[:, j].astype(dtype) for j, dtype in enumerate(dtypes)}
    if library == "pandas":
        return pd.DataFrame(columns, index=np.arange(len(X))[::-1] / 2, copy=False)
    frame = pl.DataFrame(columns, nan_to_null=True)
    return pl.concat([frame[:777], frame[777:]], rechunk=False)


@each_library
@pytest.mark.parametrize("dtypes", [None, ["f4"] * 4, ["i8", "u8", "f4", "u1"], ["i2"] * 4])
@pytest.mark.parametrize("cells", [2**14, 2**22])
def test_a_frame_scores_as_its_array(library, dtypes, cells, monkeypatch):
    monkeypatch.setattr(blocks, "HOST_CELLS", cells)
    frame = frame_of(X, library, dtypes)
    assert in_blocks(frame)
    array = X.astype("f4") if dtypes == ["f4"] * 4 else X
    for kind in LDA, FisherDiscriminant, LeastSquaresClassifier, LinearDiscriminantAnalysis:
        model = kind().fit(frame[:500] if library == "Polars" else frame.iloc[:500], y[:500])
        for method in filter(lambda name: hasattr(model, name), METHODS):
            found, expected = getattr(model, method)(frame), getattr(model, method)(array)
            assert found.dtype == expected.dtype
            assert_allclose(found, expected, atol=1e-4 if array.itemsize == 4 else 1e-10)


@each_library
def test_a_missing_cell_is_named_or_used(library):
    gappy = X.copy()
    gappy[29_000, 2] = np.nan
    whole, frame = frame_of(X, library), frame_of(gappy, library)
    with pytest.raises(ValueError, match=r"NaN .* at row 29000, column 'x2'"):
        LDA().fit(whole, y).predict(frame)
    model = LDA(incomplete="use").fit(whole, y)
    assert_allclose(model.predict_proba(frame), model.predict_proba(gappy))
    with pytest.raises(ValueError, match="same order"):
        model.predict(whole[["x1", "x0", "x2", "x3"]])


@each_library
def test_a_frame_is_never_copied_whole(library, monkeypatch):
    monkeypatch.setattr(blocks, "HOST_CELLS", 2**14)
    wider = np.tile(X, 8) + np.random.default_rng(1).normal(size=(N, 32))
    frame = frame_of(wider, library)
    model = LDA().fit(frame, y)
    heights = []
    to_numpy = pl.DataFrame.to_numpy  # tracemalloc does not see what Polars allocates
    monkeypatch.setattr(
        pl.DataFrame, "to_numpy", lambda f, **k: heights.append(len(f)) or to_numpy(f, **k)
    )
    with threadpool_limits(2):
        tracemalloc.start()
        predicted = model.predict(frame)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < wider.nbytes / 2
    assert max(heights, default=0) < N / 4
    assert_array_equal(predicted, model.predict(wider))


def test_a_frame_of_one_array_needs_no_blocks():
    assert in_blocks(pd.DataFrame(X)) is None
