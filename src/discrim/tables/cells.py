"""What the text of a cell means: a number, a word, or nothing."""

import re
import unicodedata
from collections.abc import Callable, Collection

import numpy as np
import polars as pl
from polars.selectors import Selector, by_dtype, string

from discrim.tables.names import ROW, TableError

Words = tuple[list[str], np.ndarray]

_MARKS = ". ? NA N/A n/a N/a #N/A <NA> NaN nan NULL null #NULL!"
_MOST_CODES = 20  # More whole numbers than this, written as text, are measurements.
MISSING = ("", *_MARKS.split())
_BLANK = " \t\r\n\xa0`"
_FULL_WIDTH = {chr(ord(c) + 0xFEE0): c for c in "0123456789.+-"}
_TYPESET = {"\N{MINUS SIGN}": "-", **_FULL_WIDTH}
SPREADSHEET_ERROR = re.compile(r"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|SPILL!|CALC!|ERROR!|#+)")


def as_text(column: pl.Series) -> pl.Series:
    """Write a column of any type as text."""
    if column.dtype == pl.Boolean:
        return column.cast(pl.String).str.to_titlecase()
    if column.dtype.is_float():  # NaN is a gap, and not the word "NaN".
        column = column.fill_nan(None)
    return column.cast(pl.String)


def present(column: pl.Series, missing: Collection[str] = ()) -> pl.Series:
    """Give the trimmed text of the cells that hold a value."""
    text = as_text(column).str.strip_chars()
    return text.filter(~text.is_in([*MISSING, *missing]))


def mostly_numbers(text: pl.Series) -> bool:
    """Tell whether most of the distinct values of some text are numbers."""
    return len(_distinct_numbers(text)) > 0


def are_measurements(text: pl.Series) -> bool:
    """Tell whether text is mostly numbers, and not such as serve for codes."""
    values = _distinct_numbers(text)
    return len(values) > _MOST_CODES or bool((values % 1).any())


def _distinct_numbers(text: pl.Series) -> np.ndarray:
    """Give the numbers among the distinct values, or none unless they are the greater part."""
    distinct = present(text.unique())
    values = numbers(distinct.to_frame(), ".")[:, 0]
    values = values[np.isfinite(values)]
    return values if 2 * len(values) > len(distinct) else values[:0]


def columns_where(frame: pl.DataFrame, types: Selector) -> list[int]:
    """Give the positions of the columns of some types, without making an object for each."""
    # Polars is slow to select many columns, so it is asked for those unlike a typical one.
    is_usual = frame.width > 0 and frame.to_series(frame.width // 2).to_frame().select(types).width
    unlike = set(frame.select(~types if is_usual else types).columns)
    if not unlike:
        return list(range(frame.width)) if is_usual else []
    return [j for j, name in enumerate(frame.columns) if (name in unlike) != bool(is_usual)]


def columns_at(frame: pl.DataFrame, positions: list[int]) -> pl.DataFrame:
    """Give some columns. By their names, many are found far sooner than by their positions."""
    names = frame.columns
    return frame[[names[j] for j in positions]]


def numbers(cells: pl.DataFrame, decimal: str, missing: Collection[str] = ()) -> np.ndarray:
    """Read columns as floats: NaN for a missing value, infinity for anything but a number."""
    text = columns_where(cells, string())
    if not text:
        others = columns_where(cells, ~by_dtype(pl.Float64))
        values = (cells.cast(pl.Float64) if others else cells).to_numpy()
    else:
        values = np.empty(cells.shape, order="F")
        stacked = _stacked(columns_at(cells, text))
        values[:, text] = _parse(stacked, decimal, missing).reshape(len(text), cells.height).T
        if rest := columns_where(cells, ~string()):
            values[:, rest] = numbers(columns_at(cells, rest), decimal)
    if missing:  # Infinity also stands for a word, so `_parse` has seen to it in text.
        marks = _numeric_marks(missing, decimal)
        is_mark = np.isin(values, marks)
        is_mark[:, text] &= np.isfinite(values[:, text])
        values = np.where(is_mark, np.nan, values)
    return values


def _stacked(text: pl.DataFrame) -> pl.Series:
    """Put columns of text one below the other."""
    return text.unpivot().to_series(1).rechunk()


def truth_values(column: pl.Series, decimal: str, missing: Collection[str]) -> np.ndarray | None:
    """Read True and False as 1 and 0, or give None if the column holds any other value."""
    text = as_text(column).str.strip_chars().str.to_lowercase().replace({"true": "1", "false": "0"})
    values = numbers(text.to_frame(), decimal, missing)[:, 0]
    return values if np.isin(values[~np.isnan(values)], (0, 1)).all() else None


def _numeric_marks(missing: Collection[str], decimal: str) -> pl.Series:
    marks = pl.Series(list(missing)).str.replace(decimal, ".", literal=True)
    return marks.cast(pl.Float64, strict=False)


def _parse(text: pl.Series, decimal: str, missing: Collection[str]) -> np.ndarray:
    digits = text = text.str.strip_chars()
    if decimal == ",":  # A point is then a thousands mark or a slip, and must not parse.
        digits = text.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    parsed = digits.cast(pl.Float64, strict=False)
    values = parsed.to_numpy(writable=True)
    if missing:
        values[np.isin(values, _numeric_marks(missing, decimal))] = np.nan
    odd = (parsed.is_null() & text.is_not_null()).arg_true()
    if len(odd):
        signed = digits.gather(odd).str.replace_many(_TYPESET)
        marks = [mark.lower() for mark in (*MISSING, *missing)]
        absent = text.gather(odd).str.to_lowercase().is_in(marks)
        values[odd] = np.where(absent, np.nan, signed.cast(float, strict=False).fill_null(np.inf))
    return values


def word(text: str, decimal: str) -> str:
    """Give the one spelling of a label or level."""
    text = unicodedata.normalize("NFC", text).strip().strip("\0")
    if re.fullmatch(rf"[-+]?[0-9]+[{decimal}][0-9]+([eE][-+]?[0-9]+)?", text):
        text = text.replace(",", ".")
        if float(text).is_integer() and abs(float(text)) < 2**53:  # 1.0 is the class 1.
            text = str(int(float(text)))
    return text


def words(column: pl.Series, decimal: str, marks: Collection[str]) -> Words:
    """Read a column as its distinct words and each row's index into them, -1 for the `marks`."""
    written = column.drop_nulls().unique(maintain_order=True)
    values, codes = _indexed([word(text, decimal) for text in as_text(written)], marks)
    if not values:
        return [], np.full(len(column), -1)
    if isinstance(column.dtype, pl.Enum):  # Its own codes spare a search for each cell.
        known = np.full(len(column.dtype.categories) + 1, -1)
        known[written.to_physical()] = codes
        return values, known[column.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()]
    return values, column.replace_strict(written, codes, default=-1).to_numpy()


def renamed(read: Words, rename: Callable[[str], str], marks: Collection[str] = ()) -> Words:
    """Give words other names. Those that get the same become one."""
    values, codes = _indexed([rename(value) for value in read[0]], marks)
    return values, np.array([*codes, -1])[read[1]]


def _indexed(values: list[str], marks: Collection[str]) -> tuple[list[str], list[int]]:
    index: dict[str, int] = {}
    codes = [-1 if value in marks else index.setdefault(value, len(index)) for value in values]
    return list(index), codes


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
    cells = _stacked(text.head(1000).drop(ROW)).str.strip_chars()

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
