"""Missing values, value labels and bands, and the options that choose and change columns."""

import base64
import re

import numpy as np
import pandas as pd
import pytest
from reading import read_table
from trees import KINDS, MEASURES, assert_trees, trees

import discrim
from discrim.core.notes import collecting_notes
from discrim.tables.names import TableError
from discrim.tables.reading import read_like
from discrim.tables.schema import Schema

OTHERS = np.delete(np.arange(90), [3, 40])
RANDOM = np.random.default_rng(0)


def with_cells(column, value, rows=(3, 40)):
    frame = trees().astype(object) if isinstance(value, str) else trees()
    frame.loc[list(rows), column] = value
    return frame


def read_with_notes(frame, **roles):
    with collecting_notes() as notes:
        table = read_table(frame, "kind", **roles)
    return table, " ".join(note.text for note in notes.values())


@pytest.mark.parametrize("column", ["x3", "kind"])
@pytest.mark.parametrize("mark", ["?", "#NULL!"])
def test_marks(column, mark):
    assert_trees(read_table(with_cells(column, mark), "kind"), OTHERS)


def test_an_empty_target_is_not_blamed_on_a_factor():
    with pytest.raises(TableError, match="Of 90 rows: 90 have no 'kind'"):
        read_table(trees().assign(kind="", s=["f", "m"] * 45), "kind")


def test_a_saved_level_is_never_a_mark():
    schema = Schema(("c",), levels={"c": ("?", "a")})
    assert read_like({"c": ["?", "a", "NA"]}, schema).complete.tolist() == [True, True, False]


def test_categorical_keeps_na():
    frame = trees().assign(kind=np.repeat(["EU", "NA", "SA"], 30), code=["1", "2", "NA"] * 30)
    table, said = read_with_notes(frame, categorical="kind,code")
    assert table.schema.classes == ("EU", "NA", "SA")
    assert table.schema.levels == {"code": ("1", "2", "NA")}
    assert "keeps 'code=NA' as written" in said
    table, said = read_with_notes(frame, categorical="kind,code", missing="NA")
    assert (table.schema.classes, table.tally.used, said) == (("EU", "SA"), 40, "")


def test_a_nan_among_floats_is_no_category():
    columns = trees().to_dict("list") | {"code": [1.0, 2.0, np.nan] * 30}
    assert read_table(columns, "kind", categorical="code").schema.levels == {"code": ("1", "2")}


def test_a_saved_model_keeps_the_nines_of_numeric(tmp_path):
    frame = with_cells("x1", 999)
    discrim.save(discrim.analyze(frame, "kind", numeric="x1").model, tmp_path / "m")
    frame.loc[5, "x2"] = 999
    reasons = discrim.classify(discrim.load(tmp_path / "m"), frame)["reason"]
    assert reasons.is_not_null().arg_true().to_list() == [5]


@pytest.mark.parametrize("missing", ["x2=0", {"x2": 0}, {"X2": [0, "none"]}, "x2:x3=0"])
def test_a_mark_of_one_column(missing):
    frame = with_cells("x2", 0)
    frame.loc[7, "x1"] = 0
    table = read_table(frame, "kind", missing=missing)
    assert np.flatnonzero(~table.used).tolist() == [3, 40]
    assert read_like(frame, table.schema).reasons[40] == "x2 is missing"
    assert frame.x2[3] == 0


def test_a_mark_for_no_column_is_refused():
    with pytest.raises(TableError, match="no column 'x22'"):
        read_table(trees(), "kind", missing="x22=0")
    assert_trees(read_table(with_cells("x1", "<=LOD"), "kind", missing="<=LOD"), OTHERS)


@pytest.mark.parametrize("code", [-99, -999, 99, 999, 9999, 999.9])
@pytest.mark.parametrize("rows", [[5], range(0, 90, 6), range(5, 75)])
def test_far_nines_are_missing(code, rows):
    frame = with_cells("x1", code, rows)
    table, said = read_with_notes(frame)
    assert_trees(table, np.delete(np.arange(90), list(rows)))
    assert f"'x1={code}'" in said
    assert read_table(frame, "kind", numeric="x1").used.all()


@pytest.mark.parametrize(
    "values",
    [
        np.r_[999, RANDOM.integers(300, 900, 89)],
        np.r_[99, RANDOM.integers(18, 60, 89)],
        np.tile([95, 96, 99], 30),
        np.r_[-99, RANDOM.integers(-60, 800, 89)],
        np.full(90, 999),
        np.tile([9.99, 19.99, 99.99], 30),
        np.tile([9, 29, 99], 30),
    ],
)
def test_real_nines_stay(values):
    assert read_table(trees().assign(v=values), "kind").used.all()


def test_a_real_99_among_pixels_stays():
    pixels = RANDOM.integers(0, 256, (90, 64))
    pixels[:, 0] = np.r_[99, np.arange(89) % 2]
    assert read_table(pd.DataFrame(pixels).assign(kind=KINDS), "kind").used.all()


def test_a_real_99_among_counts_without_zeros_stays():
    counts = RANDOM.integers(1, 2000, (90, 64))
    counts[:, 0] = np.r_[99, RANDOM.integers(5, 30, 89)]
    assert read_table(pd.DataFrame(counts).assign(kind=KINDS), "kind").used.all()


@pytest.mark.parametrize(
    ("decimals", "least", "rows"), [(2, 0, [3]), (0, 1, [3]), (0, 0, [3, 40]), (0, 1, [3, 40])]
)
def test_nines_of_a_small_column_are_missing_among_many_large_ones(decimals, least, rows):
    frame = pd.DataFrame(RANDOM.normal(900, 100, (90, 60)).round(decimals))
    frame = frame.assign(item=least + np.arange(90) % 5, kind=KINDS)
    frame.loc[rows, "item"] = 999
    assert np.flatnonzero(~read_table(frame, "kind").used).tolist() == rows


def test_a_model_finds_nines_that_it_never_saw(tmp_path):
    discrim.save(discrim.analyze(trees(), "kind").model, tmp_path / "m")
    new = with_cells("x2", -999.9).astype({"x2": "float32"})
    reasons = discrim.classify(discrim.load(tmp_path / "m"), new)["reason"]
    assert reasons.drop_nulls().to_list() == ["x2 is -999.9, which is taken as missing"] * 2


def test_another_far_value_that_repeats_gets_a_caution():
    table, said = read_with_notes(with_cells("x2", -77))
    assert table.used.all()
    assert "--missing 'x2=-77'" in said
    assert read_with_notes(with_cells("x2", -77, [3]))[1] == ""
    assert read_with_notes(trees().assign(dose=[0, 5, 100] * 30))[1] == ""


@pytest.mark.parametrize("last", ["4+", ">3", "4 or more", "4-6"])
def test_bands_are_categories(last):
    schema = read_table(trees().assign(c=["1", "2", "3", "2", last] * 18), "kind").schema
    assert schema.levels == {"c": ("1", "2", "3", last)}


@pytest.fixture
def labelled(tmp_path):
    pyreadstat = pytest.importorskip("pyreadstat")

    def write(frame, labels, **more):
        path = tmp_path / "t.sav"
        pyreadstat.write_sav(frame, str(path), variable_value_labels=labels, **more)
        return path

    return write


CODED = trees().assign(q=[1, 2, 3, 4, 5] * 18)


def test_value_labels_are_no_marks_and_are_not_merged(labelled):
    path = labelled(CODED, {"q": {1: "N/A", 2: "other", 3: "other", 4: "AA", 5: "Aa"}})
    table = read_table(path, "kind")
    assert table.schema.levels == {"q": ("N/A", "other (2)", "other (3)", "AA", "Aa")}
    assert table.X[:5, 3:].tolist() == np.eye(5)[:, 1:].tolist()
    for mark in "q=1", "q=N/A":
        assert read_table(path, "kind", missing=mark).tally.used == 72


def test_a_schema_without_codes_reads_labels_as_written(labelled):
    path = labelled(CODED, {"q": {1: "N/A", 2: "other", 3: "other", 4: "a", 5: "a"}})
    table = read_like(path, Schema(("q",), levels={"q": ("a", "other")}, missing=("4",)))
    assert table.complete[:5].tolist() == [False, True, True, True, True]
    assert table.X[1:5, 0].tolist() == [1, 1, 0, 0]


def test_a_labelled_scale_stays_numeric(labelled):
    labels = {"q": dict(enumerate("vwxyz", 1))}
    assert read_table(labelled(CODED, labels), "kind", numeric="q").X[:, 3].tolist() == [*CODED.q]
    path = labelled(CODED, labels, variable_measure={"q": "scale"})
    assert read_table(path, "kind").X[:, 3].tolist() == [*CODED.q]


@pytest.mark.parametrize("names", ["vwxyz", "01234"])
def test_a_model_of_a_labelled_file_takes_codes_and_labels(labelled, tmp_path, names):
    labels = dict(enumerate(names, 1))
    path = labelled(CODED, {"q": labels})
    discrim.save(discrim.analyze(path, "kind").model, tmp_path / "m")
    model = discrim.load(tmp_path / "m")
    wanted = discrim.classify(model, path)
    assert wanted["predicted"].null_count() == 0
    assert discrim.classify(model, CODED).equals(wanted)
    assert discrim.classify(model, CODED.assign(q=CODED.q.map(labels))).equals(wanted)


def test_labels_and_their_order_reach_the_report(labelled):
    order = ["cedar", "alder", "birch"]
    frame = trees()[5:].assign(kind=lambda t: t.kind.map(order.index))
    path = labelled(frame, {"kind": dict(enumerate(order))}, column_labels={"x1": "Girth"})
    report = discrim.analyze(path, "kind")
    plain = discrim.analyze(trees()[5:], "kind")
    assert report["groups"].select("group", "count").rows() == [
        *zip(order, [30, 25, 30], strict=True)
    ]
    assert report["means"].equals(
        plain["means"].select("variable", *order, "all", "minimum", "maximum")
    )
    name = "confusion_cross_validated"
    assert report[name].equals(
        plain[name].select("group", *order, "total", "sensitivity")[[2, 0, 1]]
    )
    assert dict(report["columns"].select("column", "label").rows())["x1"] == "Girth"
    assert 'x1 "Girth"' in " ".join(report.summary)


@pytest.mark.parametrize("order", [["cedar", "alder", "birch"], ["birch", "alder"]])
def test_figures_follow_the_order_of_value_labels(labelled, order):
    frame = trees()[np.isin(KINDS, order)].assign(kind=lambda t: t.kind.map(order.index))
    report = discrim.analyze(labelled(frame, {"kind": dict(enumerate(order))}), "kind")
    figures = re.findall(r"svg\+xml;base64,([^\"]+)", report.to_html())
    scores, _, confusion, *_ = (base64.b64decode(figure).decode() for figure in figures)
    assert re.findall(">(alder|birch|cedar)<", scores) == order
    assert re.findall(">(alder|birch|cedar)<", confusion) == order * 2
    counts = report["confusion_cross_validated"].select(order).to_numpy()
    assert re.findall(r">(\d+)</text>", confusion) == [str(int(n)) for n in counts.flat]


@pytest.mark.parametrize(
    ("roles", "columns"),
    [
        ({"features": "x2:y1"}, ["x2", "x3", "y1"]),
        ({"features": "y*,x1"}, ["y1", "y:2", "x1"]),
        ({"features": "x3:y:2"}, ["x3", "y1", "y:2"]),
        ({"features": "y:2"}, ["y:2"]),
        ({"exclude": "X?"}, ["y1", "y:2"]),
        ({"features": "*", "exclude": "y1:y:2"}, MEASURES),
    ],
)
def test_ranges_and_patterns_skip_the_target_and_ids(roles, columns):
    frame = trees().assign(id=range(90), y1=trees(1).x2, **{"y:2": trees(2).x2})
    assert list(read_table(frame, "kind", **roles).schema.columns) == columns


def test_a_reference_level():
    frame = trees().assign(site=["east", "north", "west"] * 30)
    table = read_table(frame, "kind", reference="site=North")
    assert table.schema.feature_names[3:] == ["site=east", "site=west"]
    assert table.X[:3, 3:].tolist() == [[1, 0], [0, 0], [0, 1]]


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"features": "x1:x44"}, "no column 'x44'"),
        ({"exclude": "z*"}, "no column like 'z"),
        ({"reference": "site=south"}, "no level 'south'"),
        ({"reference": "x1=3"}, "'x1' is not used as categories"),
        ({"reference": "north"}, "takes COL=LEVEL"),
        ({"log": "site"}, "'site' is not used as numbers"),
        ({"log": "x*"}, "row 4, column 'x2': 0 has no logarithm"),
        ({"numeric": "x1", "categorical": "x1"}, "cannot be"),
    ],
)
def test_wrong_choices_are_named(roles, message):
    with pytest.raises(TableError, match=message):
        read_table(with_cells("x2", 0).assign(site=["east", "north"] * 45), "kind", **roles)


@pytest.mark.parametrize("top", [249, 399])
def test_nines_that_repeat_among_prices_get_a_caution(top):
    prices = np.r_[[999] * 10, np.resize(np.arange(19, top + 1, 10), 80)]
    assert "--missing 'price=999'" in read_with_notes(trees().assign(price=prices))[1]


def test_a_dash_gets_a_caution_unless_it_is_a_sign():
    assert "--missing=-" in read_with_notes(trees().assign(kind=["A", "B", "-"] * 30))[1]
    assert read_with_notes(trees().assign(test=["+", "-"] * 45))[1] == ""


@pytest.mark.parametrize("cell", [-np.inf, "inf"])
def test_infinity_gets_its_own_advice_which_works(cell):
    frame = trees().astype({"x2": type(cell)})
    frame.loc[3, "x2"] = cell
    with pytest.raises(TableError, match=f"row 4.*division by zero.*--missing 'x2={cell}'"):
        read_table(frame, "kind")
    assert read_table(frame, "kind", missing=f"x2={cell}").used.sum() == 89


def test_infinity_as_a_mark_does_not_hide_words():
    frame = trees().astype({"x2": str})
    frame.loc[3, "x2"] = "oops"
    with pytest.raises(TableError, match="'oops'"):
        read_table(frame, "kind", missing="inf")
