"""Deciding from a table's first rows which columns are numbers, categories, ids or of no use."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

import numpy as np
import polars as pl

from discrim.core.notes import warn
from discrim.tables import identifiers
from discrim.tables.cells import numbers, present
from discrim.tables.identifiers import Identifier
from discrim.tables.names import Header, TableError, fold
from discrim.tables.schema import LeftOut, Schema
from discrim.tables.source import Source

_Use = Enum("_Use", ["NUMBER", "TEXT"])  # What a column that is used holds.
_Kind = _Use | Identifier | str  # Text is the `LeftOut` reason.

_QUICK_CELLS = 100_000
# Text is no factor past the most levels, nor past the first limit with so few rows for each.
_MANY_LEVELS, _MOST_LEVELS, _ROWS_PER_LEVEL = 30, 200, 5
_TEXT_TYPES = (pl.String, pl.Boolean, pl.Categorical, pl.Enum, pl.Null)
_DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?[- ]\p{L}{3,9}\.?[- ]\d{2,4}"
    r"|\p{L}{3,9}\.? \d\d?, \d{4}|\d\d?:\d\d(:\d\d)?)([T ].*)?$"
)
# A number with a unit, a currency, a bound, brackets or a sign behind it.
_DRESSED = (
    r"^[(\[<>~≤≥≈'=]{0,2}\s?[-+]?\p{Sc}?\s?\d([\d.,'\s]*\d)?"
    r"(\s?(%|\p{Sc}|°?[\p{L}/²³]{1,6}))?[-+)\]*]{0,3}$"
)
# A number with decimals and anything after it, as in "12.5 ± 0.3", or a currency's code before.
_ANNOTATED = r"^(\p{Lu}{3} |[^\p{L}\d]{0,3})\d+[.,]\d+($|[^\d.,])"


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
    groups: str | None = None


def infer_schema(source: Source, roles: Roles) -> Schema:
    """Give each column its role. The levels and classes are added as the rows are read."""
    header = source.header
    names = header.names
    chosen = _positions(header, roles.features)
    excluded = set(_positions(header, roles.exclude))
    categorical = _positions(header, roles.categorical)
    missing = tuple(_as_list(roles.missing))
    special = _special_columns(source, roles, chosen, excluded)

    clean = _clean_numbers(source, missing)
    kinds: dict[int, _Kind] = {}
    for i in chosen or range(len(names)):
        if i in excluded:
            kinds[i] = LeftOut.EXCLUDED
        elif i in categorical and i not in special.values():
            kinds[i] = _Use.TEXT
        elif i not in special.values():
            kinds[i] = _kind(source, i, clean.get(i), missing, bool(chosen))
    used = [i for i, kind in kinds.items() if isinstance(kind, _Use)]
    # A subject's id still ties its rows together where other columns are chosen.
    for i in set(range(len(names))) - {*kinds, *excluded, *special.values()}:
        kind = identifiers.by_name(names[i]) and _kind(source, i, clean.get(i), missing, False)
        kinds[i] = kind if isinstance(kind, Identifier) else LeftOut.NOT_CHOSEN
    ids = {i: kind for i, kind in sorted(kinds.items()) if isinstance(kind, Identifier)}
    left_out = _reasons(header, kinds, special, bool(chosen))
    if not used:
        why = "".join(f" {name!r} is left out: {why}." for name, why in [*left_out.items()][:5])
        raise TableError(f"{source.name} has no column to classify by.{why} See --features.")
    header.find_all([names[i] for i in used])  # Refuses two columns of one name.
    ids = {i: kind for i, kind in ids.items() if len(header.matches(names[i])) == 1}
    if "groups" not in special:
        special |= _implied_groups(source, ids, special.get("id"))
    if ids and not chosen:
        special.setdefault("id", min(ids))
    column_of = {role: names[i] for role, i in special.items()}
    return Schema(
        columns=tuple(names[i] for i in used),
        levels={names[i]: () for i in used if kinds[i] == _Use.TEXT},
        left_out=left_out,
        categorical=tuple(names[i] for i in categorical),
        missing=missing,
        target=column_of["target"],
        id=column_of.get("id"),
        weights=column_of.get("weights"),
        groups=column_of.get("groups"),
    )


def _special_columns(
    source: Source, roles: Roles, chosen: list[int], excluded: set[int]
) -> dict[str, int]:
    """Find the target, and the id, weights and groups where the user or the file names them."""
    header = source.header
    named = {role: getattr(roles, role) for role in ("target", "id", "weights", "groups")}
    special = {role: header.find(str(name)) for role, name in named.items() if name is not None}
    for role, i in special.items():
        sharing = {other for other, j in special.items() if j == i}
        if i in chosen or (len(sharing) > 1 and sharing != {"id", "groups"}):
            name = header.names[i]
            raise TableError(f"Column {name!r} is the {role}, so it can have no other role.")
    weights = source.declared.weights
    if weights is None or weights in (*chosen, *excluded, *special.values()):
        return special
    if special.setdefault("weights", weights) == weights:
        name = header.names[weights]
        text = f"{source.name} is weighted by {name!r}, so the rows are too."
        warn("declared weights", f"{text} Pass that column to --exclude to count each row once.")
    return special


def _reasons(
    header: Header, kinds: dict[int, _Kind], special: dict[str, int], chosen: bool
) -> dict[str, str]:
    """Say why each column is left out."""
    reasons = {}
    for i, kind in sorted(kinds.items()):
        if isinstance(kind, Identifier):
            kind = LeftOut.NOT_CHOSEN if chosen else LeftOut.ID
        is_padding = i in header.unnamed and kind in (LeftOut.EMPTY, LeftOut.NOT_CHOSEN)
        if isinstance(kind, str) and not is_padding:
            reasons[header.names[i]] = str(kind)
    if "groups" in special:
        reasons[header.names[special["groups"]]] = str(LeftOut.SUBJECTS)
    return reasons


def _implied_groups(source: Source, ids: dict[int, Identifier], id: int | None) -> dict[str, int]:
    """Choose the id whose rows belong together: one that repeats, and a subject before a site."""
    ranks = {i: int(kind) for i, kind in ids.items() if kind != Identifier.ROW}
    if id is not None:
        ranks[id] = 0

    def preference(i: int) -> tuple[bool, int, int]:
        values = source.sample.to_series(i).drop_nulls()
        distinct = values.n_unique()
        return distinct == len(values), ranks[i], distinct

    return {"groups": min(ranks, key=preference)} if ranks else {}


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
) -> _Kind:
    """Give a column's kind, or the reason to leave it out. A `chosen` one is never left out."""
    declared = source.declared
    name = source.header.names[position]
    if position in declared.unusable and not chosen:
        return declared.unusable[position]
    if position in declared.index and not chosen:
        return identifiers.by_name(name) or Identifier.ROW
    if clean is not None and position not in declared.categories:
        return _Use.NUMBER if chosen else _kind_of_numbers(source, position, clean, missing)
    column = source.sample.to_series(position)
    dtype = column.dtype
    if not (dtype.is_numeric() or dtype in _TEXT_TYPES):
        if not chosen:
            return LeftOut.DATES if dtype.is_temporal() else LeftOut.OTHER_TYPE.format(dtype=dtype)
        what = "dates or times" if dtype.is_temporal() else f"values of type {dtype}"
        raise TableError(f"{source.name}: column {name!r} holds {what}, not numbers or text.")
    values = present(column, missing)
    if values.is_empty():
        return _Use.NUMBER if chosen else LeftOut.EMPTY
    has_levels = dtype in (pl.Categorical, pl.Enum) or position in declared.categories
    distinct = values.unique()
    identifier = None if chosen else _text_identifier(source.header, position, distinct)
    if identifier:
        return identifier
    if _most(distinct.str.contains(_DATE)):
        return _Use.TEXT if chosen else LeftOut.DATES
    if not has_levels and _is_meant_as_numbers(values, distinct, source.decimal):
        return _Use.NUMBER  # Reading it will then name the cell that is not a number.
    if chosen:
        return _Use.TEXT
    return _kind_of_text(len(column), len(values), len(distinct))


def _kind_of_numbers(
    source: Source, position: int, head: np.ndarray, missing: tuple[str, ...]
) -> _Kind:
    header = source.header
    name = header.names[position]
    if _is_serial_date(name, head):
        return LeftOut.DATES
    if head[0] % 1 > 0 or (head % 1 > 0).any():
        return _Use.NUMBER
    if position in header.unnamed and header.unnamed.issuperset(range(position)):
        return Identifier.ROW  # That is how pandas and R save their row names.
    if len(head) < source.sample.height and 2 * len(np.unique(head)) > len(head):
        head = numbers(source.sample[:, [position]], source.decimal, missing)[:, 0]
    return identifiers.of_numbers(name, head[np.isfinite(head)]) or _Use.NUMBER


def _text_identifier(header: Header, position: int, distinct: pl.Series) -> Identifier | None:
    if _most(distinct.str.contains(_ANNOTATED)):  # An id has no decimals.
        return None
    if position in header.unnamed:
        return Identifier.ROW
    return identifiers.of_text(header.names[position], distinct)


def _kind_of_text(rows: int, values: int, levels: int) -> _Kind:
    if 2 * values < rows:
        return LeftOut.MOSTLY_EMPTY
    if 2 * levels > values and levels > 2:
        return Identifier.ROW
    is_thin = levels > _MANY_LEVELS and values < _ROWS_PER_LEVEL * levels
    return LeftOut.MANY_LEVELS if is_thin or levels > _MOST_LEVELS else _Use.TEXT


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
    if len(distinct) > _MANY_LEVELS and _most(distinct.str.contains(_ANNOTATED)):
        return True
    is_code = distinct.str.contains(r"^0\d")  # A measurement has no leading zero.
    amounts = distinct.filter(distinct.str.contains(_DRESSED) & ~is_code)
    units = amounts.str.replace_all(r"[-+\d.,'\s()\[\]*]", "")
    measured = len(amounts) > 10 or amounts.str.contains(r"\d[.,]\d").sum() > 3
    return 2 * len(amounts) > len(distinct) and measured and _most(units == units.mode()[0])
