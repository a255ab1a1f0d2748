"""Text files of separated values, plain or compressed, read in chunks of whole rows."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import polars as pl

from discrim.tables.cells import decimal_mark, is_blank, is_trailing
from discrim.tables.formats.compressed import DAMAGE, UNPACKERS
from discrim.tables.formats.spaced import cells, with_tabs
from discrim.tables.formats.top import TOP_ROWS, likely_header, read_top
from discrim.tables.names import ROW, TableError, unsupported
from discrim.tables.source import ReadOptions, Source

CHUNK_BYTES = 12 << 20
_LONGEST_CELL = 1 << 20
_PREVIEW_BYTES = 1 << 17
_NUMBER, _TEXT = pl.Float64(), pl.String()  # Polars would make one anew for every column.
_records = partial(csv.reader, skipinitialspace=True)
# How the files of other formats begin, for those whose name does not tell.
_OTHER_FORMATS = {
    # A column may be named [[a]] or <table no>, but a separator then follows at once.
    "JSON": rb'\s*(\[\s*)?\{\s*"|\s*\[\s*\[(?![^\[\]\n]*\]\][,;|\t ]+\S)',
    "XML or HTML": rb"(?i)\s*<(\?xml|!doctype|html|table)(?![^>\n]*>[,;|\t]+[^\s<])",
    "ARFF": rb"(?i)(%.*\n|\s*\n)*+@relation\s",
    "tar": rb"(?s).{257}ustar[\0 ]",
    # No text holds both NULs and other control bytes, except UTF-16.
    "of this binary file": rb"(?s)(?!\xff\xfe|\xfe\xff)(?=.{0,999}\0).{0,999}[\x01-\x08]",
}


class Delimited(Source):
    """A text file. Rows are numbered as a spreadsheet shows them, so the header is usually 1."""

    def __init__(self, path: Path, expected: Collection[str], options: ReadOptions) -> None:
        self.path = path
        self.encoding = options.encoding or "utf-8"
        with self._errors():
            start = next(self._chunks(), b"")
            for format, beginning in _OTHER_FORMATS.items():
                if re.match(beginning, start):
                    raise unsupported(path, format)
            top = list(islice(io.BytesIO(start), TOP_ROWS))
            top = top[:8] if sum(map(len, top[:8])) > _PREVIEW_BYTES else top
            layout = _best_layout(top, () if options.transpose else expected)
        if not any(cell.strip() for row in layout.rows for cell in row):
            raise TableError(f"{path} is empty, or is not a table.")
        self.separator = layout.separator
        self.is_spaced = layout.is_spaced
        self.header, above, self.skipped = read_top(
            str(path), layout.rows, expected, options.transpose
        )
        self.keys = [str(i) for i in range(len(self.header.names))]
        self.first_row = above + 1
        reader = _records(layout.lines, delimiter=self.separator)
        list(islice(reader, above))
        self.header_bytes = sum(map(len, top[: reader.line_num]))
        self.decimal = options.decimal or "."
        if not options.decimal and (self.separator != "," or b'"' in start):
            with self._errors():
                preview = _chunk(io.BytesIO(start[self.header_bytes :]), _PREVIEW_BYTES)
                text = self._parse(preview, self.first_row, ())
            self.decimal = decimal_mark(self.name, text, self.separator)

    def frames(self, numeric: Collection[int] = ()) -> Iterator[pl.DataFrame]:  # noqa: D102
        row = self.first_row
        skip = self.header_bytes
        with self._errors():
            for chunk in self._chunks():
                chunk = chunk[skip:]
                skip = 0
                frame = self._parse(chunk, row, numeric)
                row += frame.height
                is_typed = bool(numeric) and frame.to_series(min(numeric)).dtype == _NUMBER
                yield frame if is_typed else self._without_gaps(frame, chunk)

    def _without_gaps(self, frame: pl.DataFrame, chunk: bytes) -> pl.DataFrame:
        gaps = is_blank(frame)
        lines = chunk.splitlines() if self.keep_empty and gaps.any() else []
        if lines and len(lines) == frame.height:
            no_cells = pl.Series([len(self.keys) > 1 and not line.strip() for line in lines])
            gaps = no_cells | (is_trailing(gaps) & (self.done == 1))
        return frame.filter(~gaps)

    def _chunks(self) -> Iterator[bytes]:
        """Give the file as pieces of UTF-8 that end where a row ends."""
        size = self.path.stat().st_size
        with self.path.open("rb") as raw:
            unpack = UNPACKERS.get(self.path.suffix.lower())
            file: Any = unpack(raw) if unpack else raw
            if codecs.lookup(self.encoding).name != "utf-8":
                file = io.TextIOWrapper(file, self.encoding)
            with file:
                while chunk := _chunk(file, CHUNK_BYTES):
                    self.done = raw.tell() / size
                    yield chunk.removeprefix(codecs.BOM_UTF8)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise TableError(
                f"{self.path} is not {self.encoding.upper()} text ({error}). Its format may be "
                "unsupported: save it as UTF-8 CSV. If it is text, name its encoding, as in "
                "--encoding cp1252 or --encoding utf-16."
            ) from None
        except (*DAMAGE, OSError) as error:
            if getattr(error, "errno", None):  # The system's fault, and not the file's.
                raise
            raise TableError(f"{self.path} is damaged: {error}.") from None

    def _parse(self, chunk: bytes, row: int, numeric: Collection[int]) -> pl.DataFrame:
        """Parse with the quickest of three readers that can take the chunk."""
        if self.is_spaced:
            chunk = with_tabs(chunk, len(self.keys), lambda line: self.at(row + line))
        frame = None
        # Polars would keep the quotes of a cell that starts with a space.
        if b'"' not in chunk or f'{self.separator} "'.encode() not in chunk:
            with suppress(pl.exceptions.PolarsError, OSError):
                frame = self._typed(chunk, numeric) if numeric else None
            if frame is None:  # Under a header, a short first row is no obstacle.
                with suppress(pl.exceptions.PolarsError):
                    frame = self._polars(f"{self.separator.join(self.keys)}\n".encode() + chunk, ())
        if frame is None:
            frame = self._lenient(chunk.decode(), row)
        return frame.with_columns(pl.int_range(row, row + pl.len()).alias(ROW))

    def _typed(self, data: bytes, numeric: Collection[int]) -> pl.DataFrame | None:
        if self.decimal == "," and b"." in data:  # Polars would read 1.234 as a decimal, too.
            return None
        frame = self._polars(data, numeric)
        # Only the text can tell a blank line, which is no row, from a row of NA.
        empty = pl.all_horizontal(pl.col(pl.Float64).is_null())
        if frame.to_series(min(numeric)).has_nulls() and frame.select(empty.any()).item():
            return None
        return frame

    def _polars(self, data: bytes, numeric: Collection[int]) -> pl.DataFrame:
        floats = {str(i) for i in numeric}
        return pl.read_csv(
            data,
            has_header=not numeric,
            separator=self.separator,
            schema={key: _NUMBER if key in floats else _TEXT for key in self.keys},
            null_values=dict.fromkeys(floats, "NA") if floats and b"N" in data else None,
            decimal_comma=self.decimal == ",",
        )

    def _lenient(self, chunk: str, row: int) -> pl.DataFrame:
        """Read rows with trailing separators or loose quotes, and name a row that is broken."""
        width = len(self.keys)
        rows: list[list[str]] = []
        reader = _records(io.StringIO(chunk + "\nend"), delimiter=self.separator)
        try:
            for values in reader:
                if any(cell.strip() for cell in values[width:]):
                    raise TableError(
                        f"{self.at(row + len(rows))} has {len(values)} values, but the header has "
                        f"{width}. A value with {self.separator!r} in it needs quotes."
                    )
                rows.append(values[:width] + [""] * (width - len(values)))
            closed = rows.pop()[0] == "end"  # An open quote swallows this last line.
        except csv.Error:
            closed = False
        if not closed:
            raise TableError(f"{self.at(row + len(rows))}: a quotation mark is never closed.")
        if chunk.endswith("\n"):
            rows.pop()
        return pl.DataFrame(rows, schema=dict.fromkeys(self.keys, pl.String), orient="row")


def _chunk(file: IO[Any], size: int) -> bytes:
    """Read about `size` bytes, up to a line end that is not inside quotes."""

    def read(size: int) -> bytes:
        if size and isinstance(file, io.BufferedReader) and file.seekable():
            # Find the end first, to spare a copy.
            start = file.tell()
            file.seek(start + size)
            size += len(file.readline())
            file.seek(start)
            return file.read(size)
        data = file.read(size) + file.readline()
        return data.encode() if isinstance(data, str) else data

    parts = [read(size)]
    extra = 0
    quotes = parts[0].count(b'"') if b'"' in parts[0] else 0
    while quotes % 2 and extra < _LONGEST_CELL and (line := read(0)):
        parts.append(line)
        quotes += line.count(b'"')
        extra += len(line)
    chunk = b"".join(parts)
    return chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in chunk else chunk


class _Layout(NamedTuple):
    """The first lines split at a separator, and how well that suits them."""

    separator: str
    is_spaced: bool  # Tabs stand in for the file's spaces.
    lines: list[str]
    rows: list[list[str]]
    found: int  # The expected names in the header.
    width: int
    regular: int  # The rows as wide as the header, or as R's row names make them.

    @property
    def is_regular(self) -> bool:
        return 2 * self.regular > sum(map(bool, self.rows))


def _best_layout(top: list[bytes], expected: Collection[str]) -> _Layout:
    lines = [line.decode() for line in top]
    layouts = [_layout(lines, separator, expected) for separator in ",;\t|"]
    best = max(layouts, key=lambda each: (each.found, each.width > 1, each.regular, each.width))
    if best.width > 1 and best.found == len(expected) and best.is_regular:
        return best
    # Names and values may hold spaces, so these separate only where nothing else does.
    tabbed = [b"\t".join(cells(line)).decode() + "\n" for line in top]
    spaced = _layout(tabbed, "\t", expected)._replace(is_spaced=True)
    merits = [(each.found, each.width > 1, each.is_regular) for each in (spaced, best)]
    return spaced if merits[0] > merits[1] and (spaced.is_regular or best.width == 1) else best


def _layout(lines: list[str], separator: str, expected: Collection[str]) -> _Layout:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # With the wrong separator, a wide line is one oversized cell.
        rows.extend(_records(lines, delimiter=separator))
    index, found = likely_header(rows, expected)
    width = len(rows[index]) if rows else 0
    widths = Counter(map(len, rows))
    regular = max(widths[width], widths[width + 1])
    return _Layout(separator, False, lines, rows, found, width, regular)
