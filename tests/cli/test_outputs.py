"""No command replaces its input, misnames a format, or counts a file twice unannounced."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from datasets import DATA
from typer.testing import CliRunner

import discrim
from discrim.cli import app

# Each output of each command, with a suffix that suits it. Any work would fail on the input.
OUTPUTS = {
    "fit absent.csv -t class --output=": ".discrim",
    "merge absent --output=": ".discrim",
    "predict absent p.csv --output=": ".csv",
    "analyze absent.csv -t class --html=": ".html",
    "analyze absent.csv -t class --cases=": ".csv",
}
FIT, MERGE, PREDICT, HTML, CASES = OUTPUTS


def run(line, status=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def refusal(line):
    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = contents()
    message = run(line, 1).stderr
    assert contents() == before
    return message


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copy(DATA / "penguins.csv", "p.csv")
    Path("sub").mkdir()
    run("fit p.csv -t class -o m")


@pytest.fixture(params=["same", "home", "relative", "absolute", "symlink", "hard link"])
def alias(request):
    def other_name(name):
        if request.param == "symlink":
            Path("sub", name).symlink_to(Path(name).resolve())
        if request.param == "hard link":
            Path("sub", name).hardlink_to(name)
        folders = {"same": ".", "home": "~", "relative": "sub/..", "absolute": Path.cwd()}
        return f"{folders.get(request.param, 'sub')}/{name}"

    return other_name


def test_no_output_replaces_an_input(alias):
    table, model = alias("p.csv"), alias("m")
    for line in (
        f"fit p.csv -t class --output={table}",
        f"fit absent.csv {table} -t class -o p.csv",
        f"predict m p.csv --output={table}",
        f"predict m p.csv --output={model}",
        f"analyze p.csv -t class --html={table}",
        f"analyze {table} -t class --cases=p.csv",
        f"analyze absent.csv -t class --test={table} --cases=p.csv",
    ):
        assert "would overwrite the input" in refusal(line)


def test_two_outputs_are_two_files(alias):
    assert "the same file" in refusal(f"{HTML}m --cases={alias('m')}")
    assert "the same file" in refusal(f"{HTML}new --cases=~/sub/../new")


@pytest.mark.parametrize(("command", "suffix"), OUTPUTS.items())
def test_an_output_is_checked_before_any_work(command, suffix, monkeypatch):
    assert "it is a folder" in refusal(f"{command}~/sub")
    assert "nowhere does not exist" in refusal(f"{command}~/nowhere/out{suffix}")
    # Permissions do not bind the superuser, as whom tests may run.
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK or "sub" not in path.parts)
    assert "sub is read-only" in refusal(f"{command}sub/out{suffix}")


@pytest.mark.parametrize(
    ("commands", "suffixes"),
    [
        ((FIT, MERGE), ".csv .CSV .xlsx .parquet .html .json .pkl .discrim.gz"),
        ((HTML,), ".pdf .docx .csv .discrim .html.gz"),
        ((PREDICT, CASES), ".json .xls .html .discrim .parquet.gz .csv.xz .feather .zip .sav"),
    ],
)
def test_a_suffix_of_another_format_is_refused(commands, suffixes):
    for command in commands:
        for suffix in suffixes.split():
            assert f"name a {OUTPUTS[command]}" in refusal(f"{command}out{suffix}")


def test_python_refuses_such_suffixes_too():
    report = discrim.analyze("p.csv", "class")
    with pytest.raises(ValueError, match=r"name a \.discrim file"):
        discrim.save(report.model, "p.csv")
    with pytest.raises(ValueError, match=r"name a \.html file"):
        report.to_html("p.csv")
    assert Path("p.csv").read_bytes() == (DATA / "penguins.csv").read_bytes()


def test_neutral_names_and_streams_are_written():
    for name in ("~/model.v2", "model.bin", "model.zip", os.devnull):
        run(f"fit ~/p.csv -t class --output={name}")
    expected = run("predict ~/model.v2 ~/p.csv -o -").stdout
    for name in ("out.txt", "out", "~draft.csv"):
        run(f"predict m p.csv -o {name}")
        assert Path(name).read_text() == expected
    run("predict m p.csv -o out.gz")
    run(f"analyze p.csv -t class --html {os.devnull} --cases {os.devnull}")

    os.mkfifo("pipe")
    with ThreadPoolExecutor(1) as pool:
        piped = pool.submit(Path("pipe").read_text)
        run("predict m p.csv -o pipe")
    assert piped.result() == expected

    command = [sys.executable, "-c", "from discrim.cli import main; main()"]
    command += ["predict", "m", "p.csv", "-o", "/dev/stdout"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == expected


def test_merge_refuses_a_file_named_twice(alias):
    assert "named twice" in refusal(f"merge m {alias('m')} -o all")


def test_merge_keeps_a_running_total():
    shutil.copy("m", "total")
    assert "of 666 rows" in run("merge total m --output=~/total").stderr


def test_fit_warns_of_a_file_named_twice(alias):
    said = run(f"fit p.csv {alias('p.csv')} p.csv -t class -o m").stderr
    assert said.count("named more than once") == 1
    assert "Used 999 of" in said


def test_wildcards_that_no_shell_expanded_name_the_files():
    for name in ("a", "b", "[a]"):
        shutil.copy(DATA / "iris.csv", f"part{name}.csv")
    target = Path("parta.csv").read_text().partition("\n")[0].split(",")[-1].strip('"')
    run(f"fit part?.csv -t {target} -o two.discrim")
    run(f"fit part[a].csv part[ab].csv -t {target} -o three.discrim")
    run("merge t*.discrim -o five.discrim")
    assert discrim.load("five.discrim").class_counts_.sum() == 5 * 150
    assert len(run("predict two.discrim ~/part?.csv").stdout.splitlines()) == 1 + 2 * 150
    assert "overwrite the input" in refusal("predict two.discrim part?.csv -o partb.csv")
    assert "none*.csv" in refusal("predict two.discrim none*.csv")
