"""The roles of columns, the account of rows, and new rows read through a saved schema."""

import inspect
import pkgutil
import re
from graphlib import TopologicalSorter
from importlib import import_module

import numpy as np
import pandas as pd
import polars as pl
import pytest
from datasets import DATA
from reading import read_table

from discrim import tables
from discrim.tables.names import TableError
from discrim.tables.reading import read_like
from discrim.tables.schema import MAX_LEVELS

PENGUINS = pd.read_csv(DATA / "penguins.csv")
TWO = ["a", "b"] * 15


def test_rows_are_accounted_for():
    frame = {
        "x": [1, None, 3, 4, 5, 6, 7, 8],
        "site": ["n", "n", "s", None, "s", "n", "e", "w"],
        "n": [2, 1, 1, 1, 0, 1, 1, 0],
        "class": ["a", "a", "b", "b", "b", None, None, "c"],
    }
    table = read_table(frame, "class", weights="n", categorical="site")
    assert table.schema.levels == {"site": ("n", "s")}
    assert table.schema.classes == ("a", "b")
    assert [part.tolist() for part in table.training()] == [[[1, 0], [3, 1]], ["a", "b"], [2, 1]]
    tally = table.tally
    assert (tally.rows, tally.used, tally.unlabelled) == (8, 2, 1)
    assert tally.left_out == {
        "x is missing": 1,
        "site is missing": 1,
        "the weight is zero or missing": 1,
        "site is 'e', a level not seen in training": 1,
        "site is 'w', a level not seen in training": 1,
    }


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("specimen", [f"N{i}" for i in range(30)], "id"),
        ("Sample_ID", np.random.default_rng(0).permutation(30), "id"),
        ("PassengerId", range(30), "id"),
        ("seen", pd.date_range("2020", periods=30), "dates"),
        ("seen", ["31 Jan 2024", "1 Feb 2024"] * 15, "dates"),
        ("comment", ["torn"] * 3 + [None] * 27, "mostly empty"),
        ("nothing", [np.nan] * 30, "no values"),
        ("vector", [[1.0]] * 30, "type"),
    ],
)
def test_columns_of_no_use_are_left_out(name, values, reason):
    frame = pl.DataFrame({"x": np.arange(30.0), name: list(values), "class": TWO})
    schema = read_table(frame, "class").schema
    assert schema.columns == ("x",)
    assert reason in schema.left_out[name]


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (["10mg", "5mg", "20mg"], ["c=20mg", "c=5mg"]),
        (["18-25", "26-35", "65+"], ["c=26-35", "c=65+"]),
        ([True, False, True], ["c=True"]),
        (["None", "Mild", "Na"], ["c=Na", "c=None"]),
    ],
)
def test_categories(values, names):
    assert read_table({"c": values * 10, "class": TWO}, "class").schema.feature_names == names


def test_numbers_among_many_words_are_not_categories():
    values = ["<LOD"] * 20 + [str(0.1 * i) for i in range(10)]
    with pytest.raises(TableError, match="row 1, column 'c': '<LOD'"):
        read_table({"c": values, "class": TWO}, "class")
    assert read_table({"c": values, "class": TWO}, "class", missing="<LOD").tally.used == 10


def test_a_numeric_mark_of_missing_values():
    table = read_table({"x": [1, -999, 2, 3], "y": [0, 1, 1, -999]}, "y", missing=["-999"])
    assert table.used.tolist() == [True, False, True, False]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([10, 2, 2, 10], [2, 10]),
        (["1.0", "1", " 2", "2.000e+00"], [1, 2]),
        (["01", "1", "01", "1"], ["01", "1"]),
        ([0.5, 1.0, 0.5, 1.0], ["0.5", "1"]),
        ([True, False, True, False], [False, True]),
        (["e\u0301", "\xe9", "b", "b"], ["b", "\xe9"]),
    ],
)
def test_labels(labels, classes):
    found = read_table({"x": [1, 2, 3, 5], "y": labels}, "y").classes.tolist()
    assert [(label, type(label)) for label in found] == [(c, type(c)) for c in classes]


def test_categorical_takes_values_as_written():
    frame = {"gene": ["AA", "Aa", "aa"] * 10, "code": [10, 2, 1] * 10, "class": ["a", "A"] * 15}
    table = read_table(frame, "class", categorical="gene,code,class")
    assert table.schema.feature_names == ["gene=Aa", "gene=aa", "code=2", "code=10"]
    assert table.X[:3].tolist() == [[0, 0, 0, 1], [1, 0, 1, 0], [0, 1, 0, 0]]
    assert table.classes[table.codes][:2].tolist() == ["a", "A"]


@pytest.mark.parametrize("target", ["bill_length_mm", "body_mass_g", "flipper_length_mm"])
def test_a_continuous_target_is_refused(target):
    with pytest.raises(TableError, match="continuous"):
        read_table(PENGUINS, target)


def test_features_and_exclude():
    schema = read_table(PENGUINS, "CLASS", features=["Year,sex", "island"], exclude="island").schema
    assert (schema.target, schema.columns) == ("class", ("year", "sex"))
    with pytest.raises(TableError, match="is the target"):
        read_table(PENGUINS, "class", features=["class", "year"])
    with pytest.raises(TableError, match="Did you mean 'year'"):
        read_table(PENGUINS, "class", exclude=["yaer"])


def test_names_that_polars_reads_as_patterns():
    frame = pd.DataFrame({"*": [1, 2], "^x.*$": [3, 4], "row": [6, 5], "y": ["a", "b"]})
    assert read_table(frame, "y").X.tolist() == [[1, 3, 6], [2, 4, 5]]


def test_a_negative_weight_is_named():
    with pytest.raises(TableError, match="row 2, column 'n': a weight"):
        read_table({"x": [1, 2], "n": [1, -1], "y": ["a", "b"]}, "y", weights="n")


def test_too_many_levels():
    levels = [f"s{i}" for i in range(MAX_LEVELS + 1)] * 2
    with pytest.raises(TableError, match=f"'site' has over {MAX_LEVELS:,} levels"):
        read_table({"site": levels, "y": ["a", "b"] * (MAX_LEVELS + 1)}, "y", features="site")
    several = dict.fromkeys("abcdef", levels[:MAX_LEVELS] * 2)
    with pytest.raises(TableError, match="over 10,000 dummies"):
        read_table({**several, "y": ["a", "b"] * MAX_LEVELS}, "y", features=[*several])


def test_new_rows_are_matched_by_name_and_keep_their_place():
    schema = read_table(PENGUINS, "class", features=["island", "year"]).schema
    new = {
        "extra": [0] * 5,
        "YEAR": ["2007", "2008", "soon", None, "2009"],
        "island": ["dream", "Atlantis", "Dream", "Dream", "Biscoe"],
        "class": ["Gentoo", None, None, None, "Emperor"],
    }
    table = read_like(new, schema)
    assert table.X[table.complete].tolist() == [[1, 0, 2007], [0, 0, 2009]]
    assert table.classes[table.codes][table.labelled].tolist() == ["Gentoo", "Emperor"]
    assert table.reasons.tolist() == [
        None,
        "island is 'Atlantis', a level not seen in training",
        "year is 'soon', not a finite number",
        "year is missing",
        None,
    ]
    with pytest.raises(TableError, match="no column 'island'"):
        read_like({"year": [2007]}, schema)


def test_a_fault_of_the_whole_file_stops_prediction():
    schema = read_table({"a": [1, 2], "b": [3, 5], "y": ["u", "v"]}, "y").schema
    with pytest.raises(TableError, match="row 1, column 'a': 'mm'"):
        read_like({"a": ["mm", "1"], "b": ["g", "2"]}, schema)
    with pytest.raises(TableError, match="row 2, column 'b': '3 g'"):
        read_like({"a": [1] * 4, "b": ["2", "3 g", "4 g", "5 g"]}, schema)


def test_a_text_column_of_one_value_need_not_be_in_new_rows():
    schema = read_table({"site": ["n", "n"], "x": [1, 2], "y": ["u", "v"]}, "y").schema
    assert read_like({"x": [7]}, schema).X.tolist() == [[7]]
    assert read_like({"x": [7, 8], "site": ["n", "s"]}, schema).complete.tolist() == [True, False]


@pytest.mark.parametrize(
    ("name", "values", "is_id"),
    [
        ("Bird no.", range(101, 221, 2), True),
        ("Plant #", range(101, 161), True),
        ("bird", range(1, 61), True),
        ("Leaf number", [3, 5, 4] * 20, False),
        ("dose", range(5, 305, 5), False),
    ],
)
def test_a_running_number_cannot_leak_the_class_of_a_sorted_table(name, values, is_id):
    frame = {name: list(values), "x": np.sin(np.arange(60)), "class": sorted(TWO * 2)}
    assert (name not in read_table(frame, "class").schema.columns) == is_id


def test_reasons_are_stored_as_plain_text():
    columns = {"x": [1.0, 2, 4, 6], "y": list("aabb"), "none": [None] * 4, "lists": [[1]] * 4}
    left_out = read_table({**columns, "z": [1, 3, 2, 5]}, "y", exclude="z").schema.left_out
    assert left_out == {
        "none": "it has no values",
        "lists": "it holds values of type List(Int64)",
        "z": "it was excluded",
    }
    assert {type(reason) for reason in left_out.values()} == {str}


def test_the_modules_import_one_another_without_a_circle():
    def imports(module):
        return re.findall(r"from (discrim\.tables\S*) import", inspect.getsource(module))

    found = pkgutil.walk_packages(tables.__path__, "discrim.tables.")
    TopologicalSorter({m.name: imports(import_module(m.name)) for m in found}).prepare()
