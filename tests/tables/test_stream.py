"""Streamed and merged fits equal one fit of all the rows, coded by pandas."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from discrim import LDA, QDA, NaiveBayes, summarize
from discrim.cli.fitting import fit_files, merge
from discrim.tables import reading
from discrim.tables.formats import arrow, delimited, open_table
from discrim.tables.infer import Roles, infer_schema
from discrim.tables.names import TableError
from discrim.tables.source import ReadOptions
from discrim.tables.stream import summarize_file


def shards(seed, sizes, p=2):
    """Frames that each lack some levels and classes, the first ones in sorted order included."""
    rng = np.random.default_rng(seed)

    def some(values, n):
        return rng.choice(rng.choice(values, rng.integers(1, len(values) + 1), replace=False), n)

    return [
        pd.DataFrame(1e6 + rng.normal(size=(n, p)), columns=[f"x{j}" for j in range(p)]).assign(
            site=some(["2", "10", "east", "west"], n),
            arm=some(["a", "b"], n),
            n=rng.integers(1, 4, n),
            y=some(["9", "10", "other"], n),
        )
        for n in sizes
    ]


def summary_of(frame, scatter, **roles):
    roles = Roles("y", weights="n", categorical=["site", "arm"], **roles)
    return summarize_file(frame, infer_schema(open_table(frame), roles), scatter)


@pytest.mark.parametrize("scatter", ["pooled", "class", "diagonal"])
@given(
    seed=st.integers(0, 999),
    sizes=st.lists(st.integers(1, 12), min_size=2, max_size=4),
    p=st.sampled_from([0, 2, 40]),
)
def test_summaries_add_up_to_the_moments_of_all_rows(scatter, seed, sizes, p):
    parts = shards(seed, sizes, p)
    first, *rest = (pickle.loads(pickle.dumps(summary_of(part, scatter))) for part in parts)
    total, whole = sum(rest, first), pd.concat(parts)
    if not total.schema.features:
        return
    X = pd.get_dummies(whole, columns=["site", "arm"], prefix_sep="=")[total.schema.feature_names]
    y = whole.y if "other" in set(whole.y) else whole.y.astype(int)
    expected, moments = summarize(X.astype(float), y, whole.n, scatter), total.moments
    assert len(X.columns) == p + whole.site.nunique() + whole.arm.nunique() - 2
    assert (moments.names, moments.classes.tolist()) == (expected.names, expected.classes.tolist())
    np.testing.assert_array_equal(moments.counts, expected.counts)
    np.testing.assert_allclose(moments.means, expected.means, rtol=1e-14, atol=1e-14)
    np.testing.assert_array_equal(moments.scatter.squares == 0, expected.scatter.squares == 0)
    np.testing.assert_allclose(moments.scatter.squares, expected.scatter.squares, atol=1e-12)
    if scatter != "diagonal":
        np.testing.assert_allclose(moments.class_scatter, expected.class_scatter, atol=1e-12)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 4000)
    monkeypatch.setattr(arrow, "BATCH_CELLS", 1)
    monkeypatch.setattr(reading, "BATCH_CELLS", 1)
    rng = np.random.default_rng(1)
    whole = pd.DataFrame({"x": rng.normal(size=900), "z": rng.normal(size=900)})
    whole["site"] = [*rng.choice(["north", "south"], 840), *rng.choice(["east", "south"], 60)]
    whole["y"] = [*"b" * 300, *rng.choice(["b", "c"], 500), *rng.choice(["a", "b", "c"], 100)]
    whole.loc[[5, 400], "x"] = np.nan
    paths = [tmp_path / name for name in ("1.csv", "2.parquet", "3.csv.gz")]
    whole[:300].to_csv(paths[0], index=False)
    whole[300:700].to_parquet(paths[1])
    whole[700:].iloc[:, ::-1].to_csv(paths[2], index=False, sep=";", decimal=",")
    whole = whole.dropna()
    return paths, whole.drop(columns="y"), whole.y


def fitted(model, paths, shard=False):
    return fit_files(model, paths, Roles("y"), ReadOptions(), shard)[0]


@pytest.mark.parametrize("make", [LDA, QDA, NaiveBayes, lambda: LDA(shrinkage="ledoit-wolf")])
def test_files_give_the_model_of_all_rows(files, make):
    paths, X, y = files
    with warnings.catch_warnings(action="ignore"):
        np.testing.assert_allclose(
            fitted(make(), paths).predict_proba(X), make().fit(X, y).predict_proba(X), atol=1e-10
        )


@pytest.mark.parametrize("make", [LDA, QDA, NaiveBayes])
def test_merged_shards_give_the_model_of_all_rows(files, make):
    paths, X, y = files
    with warnings.catch_warnings(action="ignore"):
        merged = merge((path.name, fitted(make(), [path], shard=True)) for path in paths)
        np.testing.assert_allclose(
            merged.predict_proba(X), make().fit(X, y).predict_proba(X), atol=1e-10
        )


def test_merge_names_a_mismatch(files):
    paths, X, y = files
    lda, narrow = fitted(LDA(), paths), LDA()
    fit_files(narrow, paths, Roles("y", exclude=["z"]), ReadOptions())
    for other, message in [
        (fitted(NaiveBayes(), paths), "One is LDA and the other NaiveBayes"),
        (fitted(LDA(shrinkage=0.2), paths), "differ in shrinkage"),
        (narrow, "Only one of them uses the columns 'z'"),
        (LDA().fit(X, y), "in Python"),
    ]:
        with pytest.raises(ValueError, match=f"Cannot merge b with a.*{message}"):
            merge([("a", lda), ("b", other)])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,z,site,y\n1,2,south,b\n1,lost,south,b\n", "row 3, column 'z'"),
        ("x,z,site,y\n1,2,South,b\n", "row 2: Column 'site' has both"),
        ("x,site,y\n1,south,b\n", "has no column 'z'"),
    ],
)
def test_a_bad_file_among_many_is_named(files, content, message):
    paths = [*files[0], files[0][0].with_name("4.csv")]
    paths[-1].write_text(content)
    with pytest.raises(TableError, match=rf"4\.csv.* {message}"):
        fitted(LDA(), paths)


def test_a_column_that_is_empty_only_at_first_is_not_dropped_unseen(tmp_path):
    (tmp_path / "1.csv").write_text("x,z,y\n1,,a\n2,,b\n")
    (tmp_path / "2.csv").write_text("x,z,y\n1,5,a\n2,6,b\n")
    with pytest.raises(TableError, match="column 'z' has values here"):
        fitted(LDA(), sorted(tmp_path.iterdir()))
