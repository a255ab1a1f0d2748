"""Deciding from a table's first rows which columns are numbers, categories, ids or of no use."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

import numpy as np
import polars as pl

from discrim.tables.cells import numbers, present
from discrim.tables.names import Header, TableError, fold
from discrim.tables.schema import LeftOut, Schema
from discrim.tables.source import Source

_Kind = Enum("_Kind", ["NUMBER", "TEXT"])  # What a column that is used holds.

_QUICK_CELLS = 100_000
# A column that counts 1, 2, 3, ... further than this numbers the rows, whatever its name.
_LONG_COUNT = 50
_ID_NAME = re.compile(r"(.* )?id|row ?(id|names?)|(row|case|sample) (no|number)|unnamed: 0")
_COUNTER_NAME = re.compile(
    r".*id|id .*|.*#|index|row|record|(.* )?(no|nr|num|number)|obs|case|"
    r"subject|participant|patient|sample|specimen"
)
_DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?[- ]\p{L}{3,9}\.?[- ]\d{2,4}"
    r"|\p{L}{3,9}\.? \d\d?, \d{4}|\d\d?:\d\d(:\d\d)?)([T ].*)?$"
)
_WITH_UNIT = r"^[<>~≤≥]?\s?[-+]?\p{Sc}?\s?\d([\d.,'\s]*\d)?(\s?(%|\p{Sc}|°?[\p{L}/²³]{1,6}))?$"


@dataclass(frozen=True)
class Roles:
    """What a user says about the columns. The names are those of `analyze`."""

    target: str
    features: Iterable[str] | None = None
    exclude: Iterable[str] | None = None
    id: str | None = None
    weights: str | None = None
    categorical: Iterable[str] | None = None
    missing: Iterable[str] | None = None


def infer_schema(source: Source, roles: Roles) -> Schema:
    """Give each column its role. The levels and classes are added as the rows are read."""
    header = source.header
    names = header.names
    named = {"target": roles.target, "id": roles.id, "weights": roles.weights}
    special = {role: header.find(str(name)) for role, name in named.items() if name is not None}
    chosen = _positions(header, roles.features)
    excluded = set(_positions(header, roles.exclude))
    categorical = _positions(header, roles.categorical)
    missing = tuple(_as_list(roles.missing))
    for role, i in special.items():
        if i in chosen or list(special.values()).count(i) > 1:
            raise TableError(f"Column {names[i]!r} is the {role}, so it can have no other role.")

    clean = _clean_numbers(source, missing)
    kinds: dict[int, _Kind | str] = {}
    for i in chosen or range(len(names)):
        if i in excluded:
            kinds[i] = LeftOut.EXCLUDED
        elif i in categorical and i not in special.values():
            kinds[i] = _Kind.TEXT
        elif i not in special.values():
            kinds[i] = _kind(source, i, clean.get(i), missing, bool(chosen))
    used = [i for i, kind in kinds.items() if isinstance(kind, _Kind)]
    left_out = {
        names[i]: str(kinds.get(i, LeftOut.NOT_CHOSEN))
        for i in sorted(set(range(len(names))) - {*used, *special.values()})
        if i not in header.unnamed or kinds.get(i, LeftOut.EMPTY) != LeftOut.EMPTY
    }
    if not used:
        why = "".join(f" {name!r} is left out: {why}." for name, why in [*left_out.items()][:5])
        raise TableError(f"{source.name} has no column to classify by.{why}")
    header.find_all([names[i] for i in used])  # Refuses two columns of one name.
    for i, kind in kinds.items():
        if kind == LeftOut.ID and len(header.matches(names[i])) == 1:
            special.setdefault("id", i)
    return Schema(
        columns=tuple(names[i] for i in used),
        levels={names[i]: () for i in used if kinds[i] == _Kind.TEXT},
        left_out=left_out,
        categorical=tuple(names[i] for i in categorical),
        missing=missing,
        target=names[special["target"]],
        id=names[special["id"]] if "id" in special else None,
        weights=names[special["weights"]] if "weights" in special else None,
    )


def _positions(header: Header, names: Iterable[str] | None) -> list[int]:
    """Find the columns that a user names. "a,b" is two columns, unless one is named so."""
    found = []
    for name in _as_list(names):
        for part in [name] if header.matches(name) else name.split(","):
            found += header.matches(part) or [header.find(part)]
    return list(dict.fromkeys(found))


def _as_list(names: Iterable[str] | None) -> list[str]:
    if names is None:
        return []
    return [names] if isinstance(names, str) else list(map(str, names))


def _clean_numbers(source: Source, missing: tuple[str, ...]) -> dict[int, np.ndarray]:
    """Find, all at once, the columns that begin with numbers and nothing else."""
    sample = source.sample
    plain = [i for i, t in enumerate(sample.dtypes[:-1]) if t.is_numeric() or t == pl.String]
    if not plain:
        return {}
    head = sample.head(max(100, _QUICK_CELLS // len(plain)))
    values = numbers(head[:, plain], source.decimal, missing)
    good = ~np.isinf(values).any(axis=0) & (2 * np.isnan(values).sum(axis=0) < len(values))
    return {i: values[:, j] for j, i in enumerate(plain) if good[j]}


def _kind(
    source: Source, position: int, clean: np.ndarray | None, missing: tuple[str, ...], chosen: bool
) -> _Kind | str:
    """Give a column's kind, or the reason to leave it out. A `chosen` one is never left out."""
    name = source.header.names[position]
    unnamed = position in source.header.unnamed
    if clean is not None:
        if not chosen and _is_numeric_id(name, unnamed, clean):
            return LeftOut.ID
        return LeftOut.DATES if not chosen and _is_serial_date(name, clean) else _Kind.NUMBER
    column = source.sample.to_series(position)
    dtype = column.dtype
    if dtype.is_nested() or dtype.is_temporal() or dtype in (pl.Binary, pl.Object):
        if not chosen:
            return LeftOut.DATES if dtype.is_temporal() else LeftOut.OTHER_TYPE.format(dtype=dtype)
        what = "dates or times" if dtype.is_temporal() else f"values of type {dtype}"
        raise TableError(f"{source.name}: column {name!r} holds {what}, not numbers or text.")
    values = present(column, missing)
    if values.is_empty():
        return _Kind.NUMBER if chosen else LeftOut.EMPTY
    distinct = values.unique()
    if not chosen and (unnamed or (_ID_NAME.fullmatch(fold(name)) and len(distinct) > 20)):
        return LeftOut.ID
    if _most(distinct.str.contains(_DATE)):
        return _Kind.TEXT if chosen else LeftOut.DATES
    has_levels = dtype in (pl.Categorical, pl.Enum)
    if not has_levels and _is_meant_as_numbers(values, distinct, source.decimal):
        return _Kind.NUMBER  # Reading it will then name the cell that is not a number.
    if not chosen and 2 * len(values) < len(column):
        return LeftOut.MOSTLY_EMPTY
    repeats = 2 * len(distinct) <= len(values) or len(distinct) <= 2
    return _Kind.TEXT if chosen or repeats else LeftOut.ID


def _most(flags: pl.Series | np.ndarray) -> bool:
    return bool(2 * flags.sum() > len(flags))


def _is_numeric_id(name: str, unnamed: bool, values: np.ndarray) -> bool:
    """Tell a row number or key from a measurement. In a sorted table it would leak the class."""
    if _ID_NAME.fullmatch(fold(name)):
        return not (values % 1 > 0).any()
    if unnamed or _COUNTER_NAME.fullmatch(fold(name)):
        steps = np.diff(values)
        return len(values) > 3 and bool((values % 1 == 0).all() and (steps > 0).all())
    return len(values) > _LONG_COUNT and bool((values == np.arange(1, len(values) + 1)).all())


def _is_serial_date(name: str, values: np.ndarray) -> bool:
    """Recognise dates that a spreadsheet wrote as days since 1900."""
    named = not {"date", "day", "datetime", "timestamp"}.isdisjoint(fold(name).split())
    return named and np.nanmin(values) > 10_000 and np.nanmax(values) < 60_000


def _is_meant_as_numbers(values: pl.Series, distinct: pl.Series, decimal: str) -> bool:
    """Tell numbers with stray words, units or thousands marks from categories."""
    if any(_most(np.isfinite(numbers(v.to_frame(), decimal))) for v in (distinct, values)):
        return True
    is_code = distinct.str.contains(r"^0\d")  # A measurement has no leading zero.
    amounts = distinct.filter(distinct.str.contains(_WITH_UNIT) & ~is_code)
    units = amounts.str.replace_all(r"[-+\d.,'\s]", "")
    measured = len(amounts) > 10 or amounts.str.contains(r"\d[.,]\d").sum() > 3
    return 2 * len(amounts) > len(distinct) and measured and _most(units == units.mode()[0])
