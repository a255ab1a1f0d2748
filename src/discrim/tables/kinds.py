"""Judging from a table's first rows whether a column is numbers, categories, an id or of no use."""

from collections.abc import Collection
from enum import Enum

import numpy as np
import polars as pl
from polars.selectors import numeric, string

from discrim.tables import identifiers
from discrim.tables.cells import (
    MISSING,
    as_text,
    columns_at,
    columns_where,
    numbers,
    present,
    words,
)
from discrim.tables.identifiers import Identifier, Numbering
from discrim.tables.names import Header, TableError, fold
from discrim.tables.repeats import repeats, strays
from discrim.tables.schema import LeftOut
from discrim.tables.source import Source

Use = Enum("Use", ["NUMBER", "TEXT"])  # What a column that is used holds.
Kind = Use | Identifier | str  # Text is the `LeftOut` reason.

_QUICK_CELLS, _QUICK_ROWS = 100_000, 500
# A mistyped label must not hide the subjects. These shares of the rows may have another class.
_SLIPS, _SLIPS_OF_SMALL_CLASSES = 0.02, 0.1
_EDGE = 500  # Farther from both ends of a table than this, numbers are measurements.
# Text is no factor past the most levels, nor past the first limit with so few rows for each.
_MANY_LEVELS, _MOST_LEVELS, _ROWS_PER_LEVEL = 30, 200, 5
_TEXT_TYPES = (pl.String, pl.Boolean, pl.Categorical, pl.Enum, pl.Null)
_DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?[- ]\p{L}{3,9}\.?[- ]\d{2,4}"
    r"|\p{L}{3,9}\.? \d\d?, \d{4}|\d\d?:\d\d(:\d\d)?)([T ].*)?$"
)
# A number with a unit, a currency, a bound, brackets or a sign behind it.
_DRESSED = (
    r"^[-+(\[<>~≤≥≈'=\p{Sc}\s]{0,4}\d([\d.,'\s]*\d)?"
    r"(\s?(%|\p{Sc}|°?[\p{L}/²³]{1,6}))?[-+)\]*]{0,3}$"
)
# A number with decimals and anything after it, as in "12.5 ± 0.3", or a currency's code before.
# A whole number must be plainer about it, since ids too hold those.
_ANNOTATED = (
    r"^(\p{L}{1,6}\.? |[^\p{L}\d]{0,3})\d+[.,·]\d+($|[^\d.,])"
    r"|^\d+ ?(±|\+/-|\(\d|/100?$)|^(USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|ca\.) \d"
)
# A whole number, a range of them, or an open end such as "4+".
_BAND = (
    r"(?i)^([<>≤≥]=?\s?)?\d+(\s?(-|\u{2013}|to)\s?\d+|\s?(\+|plus))?$"
    r"|^(\d+\s?(or |and )?)?(more|over|above|less|fewer)( than)?( \d+)?$"
)
_MOST_BANDS, _MOST_PLAIN_BANDS = 15, 10


class Kinds:
    """The kinds of a table's columns, given the marks of missing values of all and of some."""

    def __init__(self, source: Source, shared: Collection[str], own: dict[int, list[str]]) -> None:
        self.source = source
        self.shared = shared
        self.own = own
        self._values: dict[int, pl.Series] = {}
        sample = source.sample
        plain = columns_where(sample, numeric() | string())
        plain = [i for i in plain if i < sample.width - 1]  # The last holds the row numbers.
        head = sample.head(max(100, _QUICK_CELLS // max(1, len(plain))))
        # Most columns begin with numbers and nothing else, and are found all at once.
        self.heads = self._clean(head, [i for i in plain if i not in own], shared)
        for i in own.keys() & plain:
            self.heads |= self._clean(head, [i], self.marks(i))

    def of(self, position: int, chosen: bool = False) -> Kind:
        """Give a column's kind, or the reason to leave it out. A `chosen` one is never left out."""
        declared = self.source.declared
        if position in declared.unusable and not chosen:
            return declared.unusable[position]
        if position in declared.index and not chosen:
            return identifiers.by_name(self.source.header.names[position]) or Identifier.ROW
        has_levels = position in declared.categories or self._is_labelled(position)
        if position in self.heads and not has_levels:
            return Use.NUMBER if chosen else self._of_numbers(position)
        return self._of_others(position, has_levels, chosen)

    def numbering(self, position: int, kind: Kind, target: int) -> Numbering:
        """Tell whether a column's values are those of subjects: certainly, possibly or not."""
        name = self.source.header.names[position]
        found = Numbering.NONE
        if kind == Use.NUMBER and self._could_be_subjects(position, target):
            found = identifiers.numbering(name, self._all(position))
        elif kind in (Use.TEXT, LeftOut.MANY_LEVELS) and self._has_many_values(position):
            cells = self.values(position).drop_nulls().cast(pl.String)
            found = identifiers.numbering_of_codes(name, cells)
        if not found:
            return found
        column = self.values(position)
        classes = self.values(target)
        if not repeats(column, classes):
            return Numbering.NONE
        if found != Numbering.LIKELY:
            return found
        outside_largest = strays(pl.zeros(len(classes), eager=True), classes)
        allowed = min(_SLIPS * len(column), _SLIPS_OF_SMALL_CLASSES * outside_largest)
        if strays(column, classes) < allowed:
            return Numbering.CERTAIN
        together = identifiers.stand_together(column.rle_id()[-1], column.n_unique())
        return Numbering.POSSIBLE if together else Numbering.NONE

    def values(self, position: int) -> pl.Series:
        """Give a column's cells as they will be read: trimmed, and null where missing."""
        if position not in self._values:
            column = self.source.sample.to_series(position)
            if column.dtype.is_numeric() or column.dtype in _TEXT_TYPES:
                text = as_text(column).str.strip_chars()
                column = text.set(text.is_in([*MISSING, *self.marks(position)]), None)
            self._values[position] = column
        return self._values[position]

    def _has_many_values(self, position: int) -> bool:
        return self.source.sample.to_series(position).n_unique() >= identifiers.SHORT_COUNT

    def _could_be_subjects(self, position: int, target: int) -> bool:
        """Rule out most columns quickly: their first values are scattered over rows and classes."""
        head = self.heads.get(position)
        if head is None or (head % 1 > 0).any():
            return False
        values = pl.Series(head[:_QUICK_ROWS], nan_to_null=True)
        if identifiers.stand_together(values.rle_id()[-1], values.n_unique()):
            return True
        return strays(values, self.values(target)[: len(values)]) < _SLIPS * len(values)

    def marks_among_codes(self, position: int) -> list[str]:
        """List the usual marks of a missing value in a column that otherwise holds numbers."""
        column = self.source.sample.to_series(position)
        if column.dtype != pl.String:
            return []
        values, _ = words(column, self.source.decimal, ["", *self.marks(position)])
        found = [value for value in values if value in MISSING]
        if found and np.isinf(numbers(pl.DataFrame({"values": values}), ".")).any():
            return []
        return found

    def marks(self, position: int) -> list[str]:
        """Give the marks of a missing value that a user gave for a column."""
        return [*self.shared, *self.own.get(position, ())]

    def _all(self, position: int) -> np.ndarray:
        """Give a column's numbers in the whole sample, without the gaps."""
        column = self.source.sample.to_series(position).to_frame()
        values = numbers(column, self.source.decimal, self.marks(position))[:, 0]
        return values[np.isfinite(values)]

    def _clean(
        self, head: pl.DataFrame, positions: list[int], marks: Collection[str]
    ) -> dict[int, np.ndarray]:
        if not positions:
            return {}
        values = numbers(columns_at(head, positions), self.source.decimal, marks)
        good = ~np.isinf(values).any(axis=0) & (2 * np.isnan(values).sum(axis=0) < len(values))
        return {i: values[:, j] for j, i in enumerate(positions) if good[j]}

    def _is_labelled(self, position: int) -> bool:
        """Tell codes of categories from a scale, which is marked so or labels only some values."""
        declared = self.source.declared
        if position not in declared.labels or position in declared.scales:
            return False
        text = self.source.sample.to_series(position).cast(pl.String)
        codes, _ = words(text, ".", [*MISSING, *self.marks(position)])
        return declared.labels[position].keys() >= set(codes)

    def _of_numbers(self, position: int) -> Kind:
        source = self.source
        name = source.header.names[position]
        values = self.heads[position]
        if _is_serial_date(name, values):
            return LeftOut.DATES
        is_inner = _EDGE <= position < len(source.header.names) - _EDGE
        if is_inner or values[0] % 1 > 0 or (values % 1 > 0).any():
            return Use.NUMBER
        if source.header.unnamed.issuperset(range(position + 1)):
            return Identifier.ROW  # That is how pandas and R save their row names.
        # A few rows of a long table cannot show whether its numbers lie close.
        if 5 * len(values) < source.sample.height and identifiers.are_distinct(values):
            values = self._all(position)
        return identifiers.of_numbers(name, values[np.isfinite(values)]) or Use.NUMBER

    def _of_others(self, position: int, has_levels: bool, chosen: bool) -> Kind:
        source = self.source
        column = source.sample.to_series(position)
        dtype = column.dtype
        if not (dtype.is_numeric() or dtype in _TEXT_TYPES):
            is_date = dtype.is_temporal()
            reason = LeftOut.DATES if is_date else LeftOut.OTHER_TYPE.format(dtype=dtype)
            if not chosen:
                return reason
            what = source.declared.unusable.get(position, reason).removeprefix("it ")
            name = source.header.names[position]
            raise TableError(f"{source.name}: column {name!r} {what}, not numbers or text.")
        values = present(column, self.marks(position))
        if values.is_empty():
            return Use.NUMBER if chosen else LeftOut.EMPTY
        if dtype.is_float():
            values = values.str.strip_suffix(".0")
        distinct = values.unique()
        identifier = None if chosen else _text_identifier(source.header, position, distinct)
        if identifier:
            return identifier
        if _most(distinct.str.contains(_DATE)):
            return Use.TEXT if chosen else LeftOut.DATES
        has_levels = (
            has_levels or dtype in (pl.Categorical, pl.Enum) or _are_bands(values, distinct)
        )
        if not has_levels and _is_meant_as_numbers(values, distinct, source.decimal):
            return Use.NUMBER  # Reading it will then name the cell that is not a number.
        return Use.TEXT if chosen else _kind_of_text(len(column), len(values), len(distinct))


def _are_bands(values: pl.Series, distinct: pl.Series) -> bool:
    """Recognise categories such as 1, 2, 3, 4+. One odd cell among counts is a slip."""
    if len(distinct) > _MOST_BANDS or not distinct.str.contains(_BAND).all():
        return False
    plain = values.filter(values.str.contains(r"^\d+$"))
    return plain.n_unique() <= _MOST_PLAIN_BANDS and len(values) - len(plain) > 1


def _text_identifier(header: Header, position: int, distinct: pl.Series) -> Identifier | None:
    if _most(distinct.str.contains(_ANNOTATED)):  # An id has no decimals.
        return None
    if position in header.unnamed:
        return Identifier.ROW
    return identifiers.of_text(header.names[position], distinct)


def _kind_of_text(rows: int, values: int, levels: int) -> Kind:
    if 2 * values < rows:
        return LeftOut.MOSTLY_EMPTY
    if 2 * levels > values and levels > 2:
        return Identifier.ROW
    is_thin = levels > _MANY_LEVELS and values < _ROWS_PER_LEVEL * levels
    return LeftOut.MANY_LEVELS if is_thin or levels > _MOST_LEVELS else Use.TEXT


def _most(flags: pl.Series | np.ndarray) -> bool:
    return bool(2 * flags.sum() > len(flags))


def _is_serial_date(name: str, values: np.ndarray) -> bool:
    """Recognise dates that a spreadsheet wrote as days since 1900."""
    named = not {"date", "day", "datetime", "timestamp"}.isdisjoint(fold(name).split())
    return named and np.nanmin(values) > 10_000 and np.nanmax(values) < 60_000


def _is_meant_as_numbers(values: pl.Series, distinct: pl.Series, decimal: str) -> bool:
    """Tell numbers with stray words, units or thousands marks from categories."""
    if any(_most(np.isfinite(numbers(v.to_frame(), decimal))) for v in (distinct, values)):
        return True
    is_no_factor = len(distinct) > min(_MANY_LEVELS, max(3, len(values) / 2))
    if is_no_factor and _most(distinct.str.contains(_ANNOTATED)):
        return True
    is_code = distinct.str.contains(r"^0\d")  # A measurement has no leading zero.
    amounts = distinct.filter(distinct.str.contains(_DRESSED) & ~is_code)
    units = amounts.str.replace_all(r"[-+\d.,'\s()\[\]*]", "")
    measured = len(amounts) > 10 or amounts.str.contains(r"\d[.,]\d").sum() > 3
    return 2 * len(amounts) > len(distinct) and measured and _most(units == units.mode()[0])
