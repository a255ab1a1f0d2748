"""The report in files, read back by other libraries and programs than those that wrote them."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from html import unescape
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest
from datasets import blobs, locate
from PIL import Image
from typer.testing import CliRunner

import discrim
from discrim import DiscrimWarning, analyze
from discrim.cli import app
from discrim.report.exhibit import Column, Exhibit, Section

PENGUINS = locate("penguins.csv")
W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
ODD = ["=1+1", "{=A1}", "<r>a&b</r>", "[$\\input{x}] #%_^~--<<", "*Łódź α≥", "\x1b\uffff"]  # noqa: RUF001
SHOWN = [*ODD[:-1], "\\x1b\\uffff"]
METHODS = "We did 100% of it."


def table(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(group=y)


def run(*arguments):
    return CliRunner().invoke(app, ["analyze", *map(str, arguments)])


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def penguins():
    return replace(analyze(PENGUINS, "class", seed=7), methods=METHODS)


@pytest.fixture(scope="module")
def odd():
    X, y = blobs(counts=[20] * len(ODD), p=len(ODD))
    report = analyze(pd.DataFrame(X, columns=ODD).assign(**{"a%b": np.array(ODD)[y]}), "a%b")
    # A table that is too long for a page, and too wide.
    columns = [Column(f"c{j}", np.arange(55) - j / 8, "measure") for j in range(16)]
    long = Section("Long", [Exhibit("long", "Long", columns), Exhibit("last", "Last", columns[:2])])
    return replace(report, sections=[*report.sections, long])


@pytest.fixture(scope="module")
def saved(penguins, tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    for suffix in ("html", "docx", "tex", "xlsx", "json"):
        penguins.save(folder / f"report.{suffix}")
    return folder


def word_body(path):
    with zipfile.ZipFile(path) as archive:
        return ElementTree.fromstring(archive.read("word/document.xml"))[0]


def words(element):
    return "".join(each.text or "" for each in element.iter(f"{W}t"))


def word_tables(body):
    """Each table's rows, by the caption above it."""
    return {
        words(body[i - 1]): [[words(c) for c in row.iter(f"{W}tc")] for row in each.iter(f"{W}tr")]
        for i, each in enumerate(body)
        if each.tag == f"{W}tbl"
    }


def read(path):
    """All the words of a form."""
    if path.suffix == ".docx":
        return "\n".join(map(words, word_body(path)))
    if path.suffix == ".xlsx":
        rows = openpyxl.load_workbook(path)["Summary"].values
        return "\n".join(": ".join(filter(None, row)) for row in rows)
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".tex":
        return re.sub(r"\\allowbreak{}|\\kern0pt |\\(?=%)", "", text)
    return unescape(re.sub("<nav>.*?</nav>|<[^>]*>", "", text, flags=re.DOTALL))


@pytest.mark.parametrize("suffix", ["html", "docx", "tex", "xlsx", "json"])
def test_each_form_has_the_methods_and_the_record(saved, suffix):
    text = read(saved / f"report.{suffix}")
    assert hashlib.sha256(PENGUINS.read_bytes()).hexdigest() in text
    for expected in (METHODS, "seed=7", discrim.__version__):
        assert expected in text


@pytest.mark.parametrize("suffix", ["html", "docx", "tex"])
def test_the_figures_follow_the_first_section(penguins, saved, suffix):
    first, second = (section.shown[0].title for section in penguins.sections[:2])
    text = read(saved / f"report.{suffix}")
    for mark in ("Summary", "Cautions", first, "Figures", "Calibration in", second, METHODS):
        assert mark in text
        text = text.split(mark, 1)[1]


def test_word_has_real_tables_figures_and_captions(penguins, saved):
    body = word_body(saved / "report.docx")
    tables = word_tables(body)
    numbers = [int(found[1]) for key in tables if (found := re.match(r"Table (\d+)\. ", key))]
    assert numbers == list(range(1, len(numbers) + 1))
    (centroids,) = (rows for key, rows in tables.items() if key.endswith("Group centroids"))
    values = [[float(c.replace("\N{MINUS SIGN}", "-")) for c in row[1:]] for row in centroids[1:]]
    assert np.allclose(values, penguins["centroids"][:, 1:].to_numpy(), atol=5e-4)
    fields = [each.get(f"{W}instr").split()[1] for each in body.iter(f"{W}fldSimple")]
    assert (fields.count("Table"), fields.count("Figure")) == (len(numbers), 4)
    assert len(list(body.iter(f"{W}drawing"))) == 4
    assert len(list(body.iter(f"{W}tblHeader"))) == len(tables)
    with zipfile.ZipFile(saved / "report.docx") as archive:
        styles = ElementTree.fromstring(archive.read("word/styles.xml"))
    used = {e.get(f"{W}val") for tag in ("pStyle", "tblStyle") for e in body.iter(f"{W}{tag}")}
    assert used <= {each.get(f"{W}styleId") for each in styles}


def test_a_workbook_has_every_table_with_numbers_as_numbers(penguins, saved):
    book = openpyxl.load_workbook(saved / "report.xlsx")
    links = {c.value: c.hyperlink.location for c in book["Summary"]["A"] if c.hyperlink}
    assert links.keys() == penguins.tables.keys()
    for name, frame in penguins.tables.items():
        header, *rows = book[links[name].split("'")[1]].values
        assert list(header) == frame.columns
        assert rows == [pytest.approx(row) for row in frame.rows()]


def test_a_workbook_keeps_infinity_and_long_ids_as_text(tmp_path):
    X, y = blobs(counts=(20, 20), p=1)
    frame = table(np.column_stack([X, y]), y).assign(tag=10**17 + np.arange(40))
    analyze(frame, "group", id="tag").save(tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert "inf" in list(book["equality_of_means"].values)[2]
    assert book["cases"]["B3"].value == "100000000000000001"


def test_a_table_too_large_for_a_sheet_is_named(penguins, tmp_path, monkeypatch):
    monkeypatch.setattr("discrim.tables.write._SHEET_ROWS", 344)
    with pytest.warns(DiscrimWarning, match="cases is too large"):
        penguins.save(tmp_path / "a.xlsx")
    assert "cases" not in openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert "cases is too large" in read(tmp_path / "a.xlsx")


def test_users_text_stays_text_in_word_and_excel(odd, tmp_path):
    odd.save(tmp_path / "a.docx")
    tables = word_tables(word_body(tmp_path / "a.docx"))
    (groups,) = (rows for key, rows in tables.items() if key.endswith(". Groups"))
    assert {row[0] for row in groups[1:]} == set(SHOWN)
    odd.save(tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert {c.data_type for sheet in book for row in sheet for c in row} == {"n", "s"}
    assert set(ODD[:-1]) < {cell.value for cell in book["groups"]["A"]}
    assert set(ODD[:-1]) < {cell.value for cell in book["means"][1]}


def test_tex_escapes_text_and_has_its_figures(odd, tmp_path):
    odd.save(path := tmp_path / "50% #1.tex")
    source = path.read_text(encoding="utf-8")
    assert "\\input" not in source
    assert r"{[}\$\textbackslash{}input\{x\}{]} \#\%\_" in source
    files = re.findall(r"\\includegraphics\[.*?\]{([\w.-]+)}", source)
    assert len(files) == 4
    assert all((tmp_path / name).read_bytes().startswith(b"%PDF") for name in files)


@pytest.mark.parametrize("engine", ["pdflatex", "xelatex"])
def test_tex_compiles(odd, tmp_path, engine):
    if not (shutil.which(engine) and shutil.which("pdftotext")):
        pytest.skip(f"{engine} or pdftotext is not installed")
    with pytest.warns(DiscrimWarning, match="code points for '漢'"):
        replace(odd, methods="漢").save(tmp_path / "a.tex")
    command = [engine, "-interaction=nonstopmode", "-halt-on-error", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stdout[-1000:]
    assert not re.search(b"Overfull|Missing character", (tmp_path / "a.log").read_bytes())
    text = subprocess.check_output(["pdftotext", tmp_path / "a.pdf", "-"], encoding="utf-8")
    for label in (*ODD[:3], "[$\\input{x}]", "--<<"):
        assert label in text
    assert "漢" in text or "[U+6F22]" in text
    long, last = (int(re.search(rf"Table (\d+)\. {name}", text)[1]) for name in ("Long", "Last"))
    assert last == long + 1
    assert f"Table {long}, continued" in text


def test_figures_are_svg_and_png_of_300_dpi(tmp_path):
    frame = table(*blobs(counts=(40, 30)))
    test = pd.concat([frame[::2], frame[:1].assign(group=9)])  # One label is new.
    analyze(frame, "group", test=test).save_figures(tmp_path / "new")
    for name in ("scores", "loadings", "confusion", "roc", "calibration"):
        drawing = ElementTree.parse(tmp_path / "new" / f"{name}.svg").getroot()
        inches = float(drawing.get("width").removesuffix("pt")) / 72
        with Image.open(tmp_path / "new" / f"{name}.png") as image:
            assert image.info["dpi"] == pytest.approx((300, 300), abs=0.1)
            assert image.width == pytest.approx(300 * inches, abs=1)
    roc = (tmp_path / "new" / "roc.svg").read_text(encoding="utf-8")
    assert "1, test (AUC" in roc
    assert "Operating point" in roc


def test_a_character_that_no_font_has_is_named(tmp_path):
    X, y = blobs(counts=(10, 10), p=1)
    report = analyze(table(X, np.array(["a", "\U00018b00"])[y]), "group")
    with pytest.warns(DiscrimWarning, match="No font was found"):
        report.save_figures(tmp_path)


def test_a_failed_save_changes_no_file(penguins, tmp_path):
    for name in ("a.tex", "a-scores.pdf"):
        (tmp_path / name).write_text("old")
    (tmp_path / "a-calibration.pdf").mkdir()
    before = contents(tmp_path)
    with pytest.raises(IsADirectoryError, match="a-calibration"):
        penguins.save(tmp_path / "a.tex")
    with pytest.raises(ValueError, match=r"name a \.html, \.docx"):
        penguins.save(tmp_path / "a.pdf")
    assert contents(tmp_path) == before


def test_save_spares_the_workbook_that_was_analysed(tmp_path):
    table(*blobs()).to_excel(path := tmp_path / "data.xlsx", index=False)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="holds the table that was analysed"):
        analyze(path, "group").save(path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o report.pdf", "name a .html, .docx, .tex, .xlsx or .json file"),
        ("-o report", "name a .html"),
        ("-o data.xlsx", "would overwrite the input"),
        ("-o a.xlsx --cases a.xlsx", "the same file"),
        ("--figures data.xlsx", "not a folder"),
        ("--figures absent/figures", "does not exist"),
    ],
)
def test_a_bad_output_is_refused_before_the_table_is_read(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.xlsx").write_text("no workbook")
    result = run("data.xlsx", "-t", "class", *options.split())
    assert (result.exit_code, len(contents(tmp_path))) == (1, 1)
    assert message in result.stderr


def test_the_command_writes_all_its_forms_or_none(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = [str(PENGUINS), "-t", "class", "-o", "a b.JSON", "-o", "a.xlsx", "--figures", "f"]
    monkeypatch.setattr(sys, "argv", ["/bin/discrim", "analyze", *options])
    with monkeypatch.context() as broken:
        broken.setattr("discrim.report.render.xlsx.write", lambda *_: open("absent"))  # noqa: PTH123, SIM115
        assert (run(*options).exit_code, contents(tmp_path)) == (1, {})
    assert run(*options).exit_code == 0
    record = json.loads((tmp_path / "a b.JSON").read_text())["record"]
    assert record["command"].endswith("-t class -o 'a b.JSON' -o a.xlsx --figures f")
    assert len(contents(tmp_path)) == 3 + 8


def test_the_record_of_a_data_frame_holds_no_rows_and_tells_any_change():
    frame = table(*blobs())
    record = analyze(frame, "group", exclude=["x1"], model=discrim.QDA(ddof=0)).record
    options = "'group', exclude=['x1'], model=QDA(ddof=0)"
    assert record.command == f"discrim.analyze(<DataFrame>, {options})"
    changed = frame.copy()
    changed.loc[40, "x0"] += 1e-9
    frames = frame, frame.copy(), changed, frame.assign(group=np.roll(frame["group"], 1))
    sums = [analyze(each, "group").record.inputs[0].sha256 for each in frames]
    assert sums[0] == sums[1]
    assert len(set(sums)) == 3


def test_the_terminal_shows_the_essentials_and_counts_the_rest(penguins):
    short, full = penguins.to_text(80), penguins.to_text(80, full=True)
    assert len(short.splitlines()) <= 100
    titles = {each.name: each.title for section in penguins.sections for each in section.shown}
    assert all(title in " ".join(full.split()) for title in titles.values())
    shown = {name for name, title in titles.items() if title in short.splitlines()}
    essential = {"accuracy", "confusion_cross_validated", "unique_contributions", "scoring_rule"}
    assert shown == essential & titles.keys()
    rest = " ".join(short.split("Not shown:")[1].split())
    assert sum(map(int, re.findall(r"\((\d+) ", rest))) == len(titles) - len(shown)
    assert (METHODS in short, METHODS in full, "Seed: 7" in short) == (False, True, True)


def test_the_text_report_imports_no_library_of_another_form():
    code = "import discrim, sys; str(discrim.analyze(sys.argv[1], 'class')); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, PENGUINS], text=True).split()
    assert not {"docx", "lxml", "xlsxwriter", "jinja2", "matplotlib"} & set(modules)


@pytest.mark.parametrize("labels", [(0, 1), (False, True), (0.5, 2.5)])
def test_the_test_rows_get_their_curve_whatever_the_type_of_the_labels(labels, tmp_path):
    X, y = blobs(counts=[40, 40], p=2)
    report = analyze(table(X, np.array(labels)[y]), "group", holdout=0.3)
    auc = report["two_groups"].filter(sample="test", measure="auc")["value"].item()
    report.save_figures(tmp_path)
    assert f"{labels[1]}, test (AUC {auc:.3f})" in (tmp_path / "roc.svg").read_text("utf-8")
