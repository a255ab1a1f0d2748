"""What an .xlsx file says of a sheet, but the library that reads its cells does not pass on."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

_CHUNK_BYTES = 1 << 22
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_ERROR = re.compile(rb'c r="([A-Z]+\d+)"[^>]* t="e"(?:(?!c>).)*?v>(#[^<]*)<', re.DOTALL)


def merged_cells(path: Path, sheet: str) -> Iterator[tuple[int, range]]:
    """Give the first column and the rows of each merged range, counted from 0."""
    from xlsxwriter.utility import xl_cell_to_rowcol

    for letters, first, last in _search(path, sheet, b"mergeCell ", _MERGED):
        row, column = xl_cell_to_rowcol((letters + first).decode())
        yield column, range(row, int(last))


def error_cells(path: Path, sheet: str) -> Iterator[tuple[str, str]]:
    """Give the address and the text of each cell that holds an error."""
    for address, text in _search(path, sheet, b' t="e"', _ERROR):
        yield address.decode(), text.decode()


def is_hidden(path: Path, sheet: str) -> bool:
    """Tell whether a sheet is hidden, without reading its cells."""
    with zipfile.ZipFile(path) as archive:
        return _entry(archive, sheet).get("state", "visible") != "visible"


def is_xlsx(path: Path) -> bool:
    """Tell whether the other functions here can read a workbook."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "xl/workbook.xml" in archive.namelist()


def _search(path: Path, sheet: str, sign: bytes, pattern: re.Pattern[bytes]) -> Iterator[tuple]:
    """Search a sheet's XML piece by piece, which is many times quicker than parsing it."""
    with zipfile.ZipFile(path) as archive, archive.open(_member(archive, sheet)) as xml:
        text = b""
        while chunk := xml.read(_CHUNK_BYTES):
            whole_rows, _, text = (text + chunk).rpartition(b"row>")
            if sign in whole_rows:
                yield from pattern.findall(whole_rows)
        yield from pattern.findall(text)


def _entry(archive: zipfile.ZipFile, sheet: str) -> dict[str, str]:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    return next(each.attrib for each in sheets if each.get("name") == sheet)


def _member(archive: zipfile.ZipFile, sheet: str) -> str:
    key = next(value for name, value in _entry(archive, sheet).items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    return target[1:] if target.startswith("/") else f"xl/{target}"
