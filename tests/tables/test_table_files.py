"""A file as people really save it gives the clean file's numbers, or a message with the cause."""

import datetime
import gzip
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from datasets import DATA
from reading import read_table

from discrim.tables.formats import delimited
from discrim.tables.names import TableError
from discrim.tables.reading import read_like
from discrim.tables.source import ReadOptions

PENGUINS = pd.read_csv(DATA / "penguins.csv")
CLEAN = PENGUINS.to_csv(index=False)
HEADER, *LINES = CLEAN.splitlines()


def assert_penguins(table):
    complete = PENGUINS.dropna()
    expected = pd.get_dummies(complete.drop(columns="class"), drop_first=True, prefix_sep="=")
    expected = expected.rename(columns=str.lower)[[n.lower() for n in table.schema.feature_names]]
    X, y, _ = table.training()
    assert X.shape == (333, 8)
    assert table.tally.rows == 344
    np.testing.assert_array_equal(X, expected.to_numpy(float))
    np.testing.assert_array_equal(y, complete["class"])


def lines(*rows):
    return "\n".join(rows) + "\n"


def edit(row, old, new):
    """The clean file with one change in the row that a spreadsheet would number so."""
    rows = [HEADER, *LINES]
    assert old in rows[row - 1]
    rows[row - 1] = rows[row - 1].replace(old, new, 1)
    return lines(*rows)


@pytest.fixture(params=[1 << 20, 6000], ids=["one chunk", "many chunks"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", request.param)

    def read(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, options.pop("target", "class"), **options)

    return read


SAME = {
    "clean": CLEAN,
    "semicolons": PENGUINS.to_csv(index=False, sep=";"),
    "tabs": PENGUINS.to_csv(index=False, sep="\t"),
    "decimal commas": PENGUINS.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": PENGUINS.to_csv(index=False, decimal=","),
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": lines("", HEADER, "", *LINES[:9], "  ", ",,,,,,,", *LINES[9:], "", ",,,"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators below the header": lines(HEADER, *(line + "," for line in LINES)),
    "spaces": CLEAN.replace(",", " , "),
    "all quoted": PENGUINS.to_csv(index=False, quoting=1),
    "space before quotes": PENGUINS.to_csv(index=False, quoting=1).replace(",", ", "),
    "header in capitals": lines(HEADER.upper(), *LINES),
    "NA": PENGUINS.to_csv(index=False, na_rep="NA"),
    "n/a": PENGUINS.to_csv(index=False, na_rep="n/a"),
    "title": lines("Penguins, 2007 to 2009", "", HEADER, *LINES),
    "separator hint": "sep=;\n" + PENGUINS.to_csv(index=False, sep=";"),
    "pandas index": PENGUINS.to_csv(),
    "row counter": PENGUINS.to_csv(index_label="No"),
    "notes with line breaks": PENGUINS.assign(note=[f'a,\n"{i}"' for i in range(344)]).to_csv(),
    "code fence": lines("```csv", HEADER, *LINES, "```"),
    "full-width digits": edit(2, "39.1", "\uff13\uff19\uff0e\uff11"),
    "loose quote": lines(HEADER + ",note", LINES[0] + ',5" long', *LINES[1:]),
    "dates": PENGUINS.assign(seen="31/01/2024", date=45322).to_csv(index=False),
}


@pytest.mark.parametrize("variant", SAME)
def test_same_result(read, variant):
    assert_penguins(read(SAME[variant]))


REFUSED = {
    "stray word": (edit(300, ",2", ",about 2"), "row 300, column 'body_mass_g': 'about"),
    "formula error": (edit(3, "39.5", "#DIV/0!"), "row 3, column 'bill_length_mm': '#DIV/0!'"),
    "formula error in text": (edit(3, "female", "#REF!"), "row 3, column 'sex': #REF!"),
    "infinity": (edit(3, "39.5", "inf"), "row 3, column 'bill_length_mm'"),
    "units": (lines(HEADER, ",mm,mm,mm,g,,,", *LINES), "row 2, column 'bill_length_mm': 'mm'"),
    "units in cells": (re.sub(r"(\d{4})\.0", r"\1 g", CLEAN), "row 2, column 'body_mass_g'"),
    "thousands": (re.sub(r"(\d)(\d{3})\.0", r'"\1,\2"', CLEAN), "'3,750' is not"),
    "thousands points": (
        re.sub(r"(\d)(\d{3}),0", r"\1.\2", SAME["decimal commas"]),
        "'3.750' is not a finite number with a decimal comma",
    ),
    "label in another case": (edit(40, "Adelie", "adelie"), "row 40: Column 'class' has both"),
    "level with a period": (edit(330, "Dream", "Dream."), "row 330: Column 'island' has both"),
    "totals": (CLEAN + "Total,1,2,3,4,,,\n", "row 346 looks like a row of totals"),
    "extra value": (edit(200, ",", ",9,"), "row 200 has 9 values, but the header has 8"),
    "open quote": (edit(200, "Biscoe", '"Biscoe'), "row 200: a quotation mark is never closed"),
    "two columns of one name": (edit(1, "year", "sex"), "columns 6 and 7 are both named 'sex'"),
    "misspelt target": (edit(1, "class", "clas"), "Did you mean 'clas'?"),
    "empty": ("", "is empty"),
    "blank": ("\n \n", "is empty"),
    "header only": (HEADER, "has a header but no rows"),
    "not UTF-8": (edit(300, "Dream", "Rêve").encode("cp1252"), "--encoding"),
}


@pytest.mark.parametrize("variant", REFUSED)
def test_message_names_the_cause(read, variant):
    content, message = REFUSED[variant]
    with pytest.raises(TableError, match=r"t\.csv.*" + re.escape(message)):
        read(content)


def test_row_numbers_count_the_title_and_blank_rows(read):
    table = read(lines("Title", "", HEADER, LINES[0], "", *LINES[1:]))
    assert table.rows[[0, 1, -1]].tolist() == [4, 6, 348]
    assert "above the header" in table.notes[0]


def test_a_row_of_na_is_a_row(read):
    table = read(CLEAN + ",".join(["NA"] * 8) + "\n\n")
    assert (table.tally.rows, table.complete[-1]) == (345, False)


def test_encoding_and_gzip(read):
    assert_penguins(read(CLEAN.encode("utf-16"), options=ReadOptions(encoding="utf-16")))
    assert_penguins(read(gzip.compress(CLEAN.encode()), "t.CSV.GZ"))
    with pytest.raises(TableError, match="is damaged"):
        read(gzip.compress(CLEAN.encode())[:-200], "t.csv.gz")


def test_a_point_that_could_mark_thousands_is_not_guessed(read):
    content = lines("x;class", "950;a", "1.200;a", "1.300;b", "1.450;b")
    with pytest.raises(TableError, match="decimals or thousands"):
        read(content)
    assert read(content, options=ReadOptions(decimal=".")).X[1, 0] == 1.2


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.sav", "t.dta"])
def test_a_foreign_file_is_refused(read, name):
    with pytest.raises(TableError, match="cannot be read"):
        read(CLEAN, name)


def test_frames_and_typed_files(tmp_path):
    frame = pl.from_pandas(PENGUINS)
    frame.write_parquet(tmp_path / "t.parquet")
    frame.write_excel(tmp_path / "t.xlsx")
    categories = PENGUINS.astype({"island": "category", "sex": object, "year": "Int64"})
    for table in [frame, frame.lazy(), frame.to_arrow(), PENGUINS, categories, *tmp_path.iterdir()]:
        assert_penguins(read_table(table, "class"))


def workbook(path, cells):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        book.add_worksheet("Notes").write_row(0, 0, ["Collected by hand", "in 2020"])
        sheet = book.add_worksheet("Data")
        sheet.write(0, 0, "A title")
        for i, row in enumerate([["x", "seen", "class"], *cells], start=2):
            sheet.write_row(i, 1, row)
            if row[0] == "=1/0":
                sheet.write_formula(i, 1, "=1/0", None, "#DIV/0!")
    return path


def test_a_workbook_keeps_every_digit_and_its_row_numbers(tmp_path):
    x, day = [1 / 3, 1.25e-12, 7e22, -2.0], datetime.date(2020, 1, 31)
    cells = [[value, day, label] for value, label in zip(x, [1, 1, 2, "2"], strict=True)]
    table = read_table(workbook(tmp_path / "t.xlsx", cells), "class")
    assert table.X[:, 0].tolist() == x
    assert (table.classes[table.codes].tolist(), table.rows.tolist()) == (
        [1, 1, 2, 2],
        [4, 5, 6, 7],
    )
    assert table.schema.left_out == {"seen": "it holds dates or times"}


def test_a_workbook_error_cell_is_named(tmp_path):
    path = workbook(tmp_path / "t.xlsx", [[x, None, "a"] for x in (1, 2, "=1/0", 3)])
    with pytest.raises(TableError, match="sheet 'Data', row 6, column 'x': '#DIV/0!'"):
        read_table(path, "class")
    with pytest.raises(TableError, match="no sheet 'data2'"):
        read_table(path, "class", options=ReadOptions(sheet="data2"))


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels(tmp_path, suffix):
    pyreadstat = pytest.importorskip("pyreadstat")
    frame = pd.DataFrame({"pain": [1, 2, 5, 3], "sex": [1, 2, 2, 1], "arm": [1, 1, 2, 3]})
    labels = {"pain": {1: "none", 5: "worst"}, "sex": {1: "m", 2: "f"}, "arm": {1: "a", 2: "b"}}
    path = tmp_path / f"t.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(frame, str(path), variable_value_labels=labels)
    table = read_table(path, "arm")
    assert table.schema.feature_names == ["pain", "sex=f"]
    assert table.X.tolist() == [[1, 0], [2, 1], [5, 1], [3, 0]]
    assert table.classes[table.codes].tolist() == ["a", "a", "b", "3"]


def test_new_rows_of_features_alone_keep_their_empty_rows(tmp_path):
    features = list(PENGUINS.columns[1:5])
    schema = read_table(PENGUINS, "class", features=features).schema
    X = PENGUINS[features]
    header, *rows = X.to_csv(index=False).splitlines()
    (tmp_path / "t.csv").write_text(lines(header, rows[0], "", *rows[1:], ",,,", ""))
    X.to_excel(tmp_path / "t.xlsx", index=False)
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read_like(path, schema).X, X)


def test_a_categorical_type_of_numbers_is_coded():
    frame = pd.DataFrame({"c": pd.Categorical([1, 2, 10] * 2), "y": [*"aaabbb"]}, index=[*"pqrstu"])
    table = read_table(frame, "y")
    assert (table.schema.feature_names, table.ids[0]) == (["c=2", "c=10"], "p")
