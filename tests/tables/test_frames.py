"""Data frames with text as the X of an estimator, against dummies that pandas makes."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

import discrim as d
from discrim.tables.formats.frames import Frame
from discrim.tables.source import ReadOptions

rng = np.random.default_rng(0)
y = np.arange(120) % 2
X = pd.DataFrame(
    {
        "site": np.array(["north", "south", "west"])[
            (np.arange(120) // 2 + y * (rng.random(120) < 0.2)) % 3
        ],
        "x": rng.normal(size=120) + y,
        "side": np.where(rng.random(120) < 0.4 + y / 5, "left", "right"),
    }
)
NAMES = ["site=south", "site=west", "x", "side=right"]
DUMMIES = pd.get_dummies(X, prefix_sep="=", dtype=float)[NAMES]
FORMS = {
    "text": X,
    "categories": X.astype({"site": pd.CategoricalDtype(["west", "unused", "north", "south"])}),
    "objects": X.astype(object).set_axis([f"row {i}" for i in range(120)]),
    "arrow": X.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas(X),
    "enum": pl.from_pandas(X).cast({"site": pl.Enum(["west", "unused", "north", "south"])}),
    "table": pl.from_pandas(X).cast({"side": pl.Categorical}).to_arrow(),
}
MODELS = [
    *(d.LDA(), d.FisherDiscriminant(), d.LeastSquaresClassifier(), d.ShrunkenCentroids(0.1)),
    *(d.SVC(), d.KernelDiscriminant(), d.Standardized(d.SVC()), d.NaiveBayes(categorical=None)),
    d.DiscriminantCV(d.LDA()),
    d.DiscriminantCV(d.Standardized(d.SVC()), {"model__C": [1, 9]}, scoring="f1"),
    make_pipeline(d.StepwiseSelector(), d.LDA()),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_every_model_takes_text(model, tmp_path):
    expected = clone(model).fit(DUMMIES, y).decision_function(DUMMIES)
    d.save(clone(model).fit(X, y), tmp_path / "m")
    assert_allclose(d.load(tmp_path / "m").decision_function(X.iloc[:, ::-1]), expected)
    assert_array_equal(d.evaluate(model, X, y, 3).predicted, cross_val_predict(model, X, y, cv=3))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_frame(form):
    model = d.LDA().fit(FORMS[form], y)
    assert list(model.feature_names_in_) == NAMES
    assert_allclose(model.transform(FORMS[form]), d.LDA().fit(DUMMIES, y).transform(DUMMIES))
    assert list(model.get_feature_names_out(list(X))) == ["lda0"]


def test_nothing_is_dropped_or_taken_for_missing():
    rows = pd.DataFrame(
        {
            "id": np.arange(120),
            "dose": np.where(np.arange(120) % 40, rng.random(120), -999),
            "region": [*["NA", "?", "null", "na"] * 29, "NA", "na", "#REF!", "Total"],
            "name": [f"n{i}" for i in range(120)],
        }
    )
    with pytest.warns(d.DiscrimWarning, match="level of their own in 'name'"):
        model = d.NaiveBayes(calibrate=False).fit(rows, y)
    assert model.schema_.columns == tuple(rows)
    assert set(model.schema_.levels["region"]) == set(rows.region)
    assert_allclose(model.means_[:, :2], rows[["id", "dose"]].groupby(y).mean())
    assert len(model.predict(rows)) == 120


def test_measurements_that_are_written_as_text_stay_numbers():
    written = X.assign(x=X.x.astype(str))
    assert_allclose(d.LDA().fit(written, y).coef_, d.LDA().fit(DUMMIES, y).coef_)
    written.loc[7, "x"] = "1.2 cm"
    with pytest.raises(ValueError, match=r"row 7: x is '1.2 cm', not a finite number"):
        d.LDA(incomplete="use").fit(written, y)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (X.assign(site=X.site.where(X.index != 5)), "row 5: site is missing"),
        (X.assign(x=X.x.where(X.index != 6)), "row 6: x is missing"),
        (X.assign(day=pd.Timestamp("2020-01-01")), "column 'day'"),
        (X.assign(**{"site=west": 1.0}), "two features named 'site=west'"),
        (X.set_axis(["site", "x", "x"], axis=1), "both named 'x'"),
        (X[["site"]].assign(site="one"), "no column to classify by"),
    ],
)
def test_a_bad_frame_is_named_and_changes_nothing(rows, message):
    model = d.LDA().fit(X, y)
    before = model.predict_proba(X)
    for call in (model.fit, lambda *data: d.evaluate(model, *data)):
        with pytest.raises(ValueError, match=message):
            call(rows, y)
    assert_array_equal(model.predict_proba(X), before)


def test_an_unseen_level_counts_as_missing():
    new = X[:5].assign(site="east")
    with pytest.raises(ValueError, match=r"'east', a level not seen.*incomplete='use'"):
        d.LDA().fit(X, y).predict(new)
    with pytest.warns(d.DiscrimWarning, match="site=east"):
        found = d.LDA(incomplete="use").fit(X, y).predict_proba(new)
    others = DUMMIES[["x", "side=right"]]
    assert_allclose(found, d.LDA().fit(others, y).predict_proba(others[:5]))


def test_shards_whose_dummies_agree_but_whose_references_differ():
    rows = X.assign(site=np.where(X.site == "west", "west", ["north"] * 60 + ["south"] * 60))
    total = d.summarize(rows[:60], y[:60]) + d.summarize(rows[60:], y[60:])
    dummies = pd.get_dummies(rows, prefix_sep="=", dtype=float)[NAMES]
    assert_allclose(total.within, d.summarize(dummies, y).within, atol=1e-10)


@pytest.mark.parametrize("lone", ["a", "z"])  # "a" has no dummy
def test_a_file_that_would_give_a_row_away_is_refused(lone, tmp_path):
    rows = X.assign(site=[lone, *X.site[1:]])
    with pytest.raises(ValueError, match="alone has some level of 'site'"):
        d.save(d.LDA().fit(rows, y), tmp_path / "m")
    assert not list(tmp_path.iterdir())
    d.save(d.LDA().fit(rows, y), tmp_path / "m", keep_rows=True)
    d.save(d.NaiveBayes().fit(rows, y), tmp_path / "m")


def test_skops_keeps_the_categories():
    skops = pytest.importorskip("skops.io")
    model = d.NaiveBayes().fit(X, y)
    stored = skops.dumps(model)
    loaded = skops.loads(stored, trusted=skops.get_untrusted_types(data=stored))
    assert_allclose(loaded.predict_proba(X), model.predict_proba(X))


def test_numbers_import_no_table_reader():
    code = """
import sys, discrim, pandas
X, y = pandas.DataFrame({"x": [0, 1, 2, 4, 6, 7]}), [0, 0, 0, 1, 1, 1]
discrim.NaiveBayes().fit(X, y).predict(X), discrim.evaluate(discrim.QDA(), X, y, 3)
assert not [name for name in sys.modules if name.startswith(("polars", "discrim.tables"))]
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", code], check=True)


def test_a_wide_frame_of_mixed_types_reads_as_its_columns_do_one_by_one():
    rng = np.random.default_rng(0)
    types = ["float64", "float32", "int64", "uint8", "bool", "Float64", "str", "category"]
    cells = rng.integers(0, 9, (12, 160))
    wide = pd.DataFrame({f"c{j}": pd.Series(cells[:, j]).astype(types[j % 8]) for j in range(160)})
    wide.loc[3, ["c0", "c1", "c5"]] = np.nan
    found = Frame(wide, ReadOptions()).data
    for j, name in enumerate(wide):
        alone = Frame(wide[[name]], ReadOptions()).data.to_series()
        assert found.to_series(j).dtype == alone.dtype
        assert found.to_series(j).to_list() == alone.to_list()
    assert found.null_count().sum_horizontal().item() == 3


@pytest.mark.parametrize("columns", [3, 160])
def test_a_frame_of_long_doubles_reads_as_floats(columns):
    cells = np.random.default_rng(0).normal(size=(12, columns))
    found = Frame(pd.DataFrame(cells.astype(np.longdouble)), ReadOptions()).data
    np.testing.assert_array_equal(found[:, :columns].to_numpy(), cells)
