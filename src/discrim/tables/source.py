"""A table before its columns have roles: a header, and raw rows in frames of bounded size."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from discrim.tables.names import Header, TableError, fold

ROW = "row"
HEADER_SEARCH_ROWS = 50
_BLANK = " \t\r\n\xa0`"


@dataclass(frozen=True)
class ReadOptions:
    """What a file cannot say about itself."""

    encoding: str | None = None  # That of a text file, if it is not UTF-8.
    sheet: str | None = None  # By default, the first that has the columns asked for.
    decimal: str | None = None  # By default, the mark that the first rows use.

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise TableError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise TableError(f"{self.encoding!r} is not a known text encoding.") from None


class Source(ABC):
    """An open table. Its frames have the columns "0", "1", ... and the row number, "row".

    Positions stand in for names because Polars reads some names as patterns.
    """

    header: Header
    decimal = "."
    skipped = 0  # Lines of text above the header.
    keep_empty = False  # Whether empty cells between other rows are a row, with no values.
    done = 0.0  # The share of the table that `frames` has given so far.

    @property
    def name(self) -> str:
        """What messages call the table."""
        return self.header.table

    @abstractmethod
    def frames(self, numeric: Collection[int] = ()) -> Iterator[pl.DataFrame]:
        """Give the rows in order. Columns in `numeric` come as numbers where that is quick."""

    @cached_property
    def sample(self) -> pl.DataFrame:
        """The first rows, from which the kind of each column is judged."""
        for frame in self.frames():
            if frame.height:
                return frame
        raise TableError(f"{self.name} has a header but no rows.")

    def at(self, row: int, column: str | None = None) -> str:
        """Name a place, for a message."""
        return f"{self.name}, row {row}" + (f", column {column!r}" if column else "")


def find_header(rows: Sequence[Sequence[str | None]], expected: Collection[str]) -> tuple[int, int]:
    """Find the header below any title: its index, and how many expected names it holds."""
    filled = [[cell for cell in row if cell and cell.strip()] for row in rows]
    widest = max(map(len, filled), default=0)
    wanted = set(map(fold, expected))
    best, most = 0, -1
    for i, cells in enumerate(filled):
        if cells and (2 * len(cells) > widest or len(cells) == len(wanted) > 1):
            found = len(wanted.intersection(map(fold, cells)))
            if found > most:
                best, most = i, found
            if 2 * found > len(wanted) or not wanted:
                break
    return best, most


def is_blank(frame: pl.DataFrame) -> pl.Series:
    """Tell which rows of a frame of text hold nothing, or only a Markdown code fence."""
    if not frame.to_series(0).str.strip_chars(_BLANK).fill_null("").eq("").any():
        return pl.repeat(False, frame.height, eager=True)
    filled = pl.any_horizontal(pl.exclude(ROW).str.strip_chars(_BLANK) != "")
    return ~frame.select(filled.fill_null(False)).to_series()


def is_trailing(blank: pl.Series) -> pl.Series:
    """Tell which blank rows have only blank rows after them."""
    return (~blank).cum_sum(reverse=True) == 0


def decimal_mark(table: str, text: pl.DataFrame, separator: str = "") -> str:
    """Tell the decimal mark from a frame of text. 1,234 could be either, so it has no say."""
    cells = pl.concat(text.head(1000).drop(ROW).get_columns()).str.strip_chars()

    def count(pattern: str) -> int:
        return int(cells.str.contains(f"^[-+]?{pattern}$").sum())

    if not cells.str.contains(",", literal=True).any() and separator != ";":
        return "."
    unsure = {mark: count(rf"[1-9]\d{{0,2}}[{mark}]\d{{3}}") for mark in ".,"}
    sure = {mark: count(rf"\d*[{mark}]\d+([eE][-+]?\d+)?") - unsure[mark] for mark in ".,"}
    if sure[","] or sure["."]:
        return "," if sure[","] > sure["."] else "."
    if separator == ";" and unsure["."] and any(map(_has_thousands, text.drop(ROW))):
        raise TableError(
            f"{table}: the point in numbers like 1.234 could mark decimals or thousands. "
            "Pass --decimal . or save the file without thousands marks."
        )
    return "," if separator == ";" and unsure[","] else "."


def _has_thousands(column: pl.Series) -> bool:
    return column.str.contains(r"^\d+\.\d{3}$").any() and column.str.contains(r"^\d{3}$").any()
