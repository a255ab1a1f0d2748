"""CSV and TSV files, plain or gzipped, read in chunks of whole rows."""

import csv
import gzip
import io
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

import polars as pl

from discrim.io.names import Header, TableError
from discrim.io.source import (
    HEADER_SEARCH_ROWS,
    ROW,
    ReadOptions,
    Source,
    decimal_mark,
    find_header,
    without_blank_rows,
)

CHUNK_CHARS = 12 << 20
_LONGEST_CELL = 1 << 20


class Delimited(Source):
    """A text file. Rows are numbered as a spreadsheet shows them, so the header is usually 1."""

    def __init__(self, path: Path, expected: Collection[str], options: ReadOptions) -> None:
        self.path, self.encoding = path, options.encoding or "utf-8"
        with self._open() as (file, _):
            lines = file.readlines(1 << 16)[:HEADER_SEARCH_ROWS]
            lines += islice(file, max(0, 6 - len(lines)))
        layouts = {separator: _layout(lines, separator, expected) for separator in ",;\t|"}
        self.separator = max(layouts, key=lambda separator: layouts[separator][0])
        _, self.header_index, rows = layouts[self.separator]
        if not any(cell.strip() for row in rows for cell in row):
            raise TableError(f"{path} is empty.")
        self.header = Header(str(path), rows[self.header_index])
        self.skipped = sum(any(row) for row in rows[: self.header_index])
        self.keys = [str(i) for i in range(len(self.header.names))]
        self.decimal = options.decimal or "."
        if not options.decimal:
            with self._open() as (file, _):
                self._skip_header(file)
                text = self._parse(_chunk(file, 1 << 17), self.header_index + 2, ())
            self.decimal = decimal_mark(self.name, text, self.separator)

    def frames(self, numeric: Collection[int] = ()) -> Iterator[pl.DataFrame]:  # noqa: D102
        row, size = self.header_index + 2, self.path.stat().st_size
        with self._open() as (file, raw):
            self._skip_header(file)
            while chunk := _chunk(file, CHUNK_CHARS):
                frame = self._parse(chunk, row, numeric)
                row += frame.height
                self.done = raw.tell() / size
                yield frame if pl.Float64 in frame.dtypes else without_blank_rows(frame)

    @contextmanager
    def _open(self) -> Iterator[tuple[IO[str], IO[bytes]]]:
        with self.path.open("rb") as raw:
            data: Any = gzip.GzipFile(fileobj=raw) if self.path.suffix.lower() == ".gz" else raw
            encoding = "utf-8-sig" if self.encoding.lower() in ("utf-8", "utf8") else self.encoding
            try:
                file = io.TextIOWrapper(data, encoding)
            except LookupError:
                raise TableError(f"{self.encoding!r} is not a known encoding.") from None
            try:
                with file:
                    yield file, raw
            except UnicodeError as error:
                raise TableError(
                    f"{self.path} is not {self.encoding.upper()} text ({error}). Save it as UTF-8, "
                    "or name its encoding, as in --encoding cp1252 or --encoding utf-16."
                ) from None
            except (EOFError, gzip.BadGzipFile, zlib.error, csv.Error) as error:
                raise TableError(f"{self.path} is damaged: {error}.") from None

    def _skip_header(self, file: IO[str]) -> None:
        list(islice(_records(file, self.separator), self.header_index + 1))

    def _parse(self, chunk: str, row: int, numeric: Collection[int]) -> pl.DataFrame:
        """Parse with the quickest of three readers that can take the chunk."""
        frame = None
        if '"' not in chunk or f'{self.separator} "' not in chunk:  # Polars keeps such quotes.
            data = f"{self.separator.join(self.keys)}\n{chunk}".encode()
            with suppress(pl.exceptions.PolarsError):
                frame = self._typed(data, numeric) if numeric else None
            with suppress(pl.exceptions.PolarsError):
                frame = self._polars(data, ()) if frame is None else frame
        if frame is None:
            frame = self._lenient(chunk, row)
        return frame.with_columns(pl.int_range(row, row + pl.len()).alias(ROW))

    def _typed(self, data: bytes, numeric: Collection[int]) -> pl.DataFrame | None:
        if self.decimal == "," and b"." in data:  # Polars would read 1.234 as a decimal, too.
            return None
        frame = self._polars(data, numeric)
        # Only the text can tell a blank line, which is no row, from a row of NA.
        if frame.to_series(min(numeric)).has_nulls():
            empty = pl.all_horizontal(pl.col(pl.Float64).is_null())
            if frame.select(empty.any()).item():
                return None
        return frame

    def _polars(self, data: bytes, numeric: Collection[int]) -> pl.DataFrame:
        floats = {str(i) for i in numeric}
        return pl.read_csv(
            data,
            separator=self.separator,
            schema={key: pl.Float64 if key in floats else pl.String for key in self.keys},
            null_values=dict.fromkeys(floats, "NA") if floats and b"N" in data else None,
            decimal_comma=self.decimal == ",",
        )

    def _lenient(self, chunk: str, row: int) -> pl.DataFrame:
        """Read rows with trailing separators or loose quotes, and name a row that is broken."""
        width, rows = len(self.keys), list[list[str]]()
        reader = _records(io.StringIO(chunk + "\nend"), self.separator)
        try:
            for cells in reader:
                if any(cell.strip() for cell in cells[width:]):
                    raise TableError(
                        f"{self.at(row + len(rows))} has {len(cells)} values, but the header has "
                        f"{width}. A value with {self.separator!r} in it needs quotes."
                    )
                rows.append(cells[:width] + [""] * (width - len(cells)))
            closed = rows.pop()[0] == "end"  # An open quote swallows this last line.
        except csv.Error:
            closed = False
        if not closed:
            raise TableError(f"{self.at(row + len(rows))}: a quotation mark is never closed.")
        if chunk.endswith("\n"):
            rows.pop()
        return pl.DataFrame(rows, schema=dict.fromkeys(self.keys, pl.String), orient="row")


def _records(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _chunk(file: IO[str], size: int) -> str:
    """Read about `size` characters, up to a line end that is not inside quotes."""
    parts = [file.read(size), file.readline()]
    quotes = sum(part.count('"') for part in parts if '"' in part)
    extra = 0
    while quotes % 2 and extra < _LONGEST_CELL and (line := file.readline()):
        parts.append(line)
        quotes, extra = quotes + line.count('"'), extra + len(line)
    return "".join(parts)


def _layout(
    lines: list[str], separator: str, expected: Collection[str]
) -> tuple[tuple[int, ...], int, list[list[str]]]:
    """Split the first lines at a separator: how well it suits, the header's index, the rows."""
    rows: list[list[str]] = []
    with suppress(csv.Error):  # With the wrong separator, a wide line is one oversized cell.
        rows.extend(_records(lines, separator))
    index, found = find_header(rows, expected)
    width = len(rows[index]) if rows else 0
    return (found, width > 1, sum(len(row) == width for row in rows), width), index, rows
