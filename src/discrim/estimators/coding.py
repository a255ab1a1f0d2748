"""Data frames with text or categorical columns, as the X of any estimator."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from discrim.core.arrays import is_lazy
from discrim.core.errors import listed, only_complete_rows
from discrim.core.inputs import Matrix
from discrim.core.types import Data, Weights

if TYPE_CHECKING:
    from discrim.tables.schema import Schema


@dataclass(frozen=True)
class Coder:
    """How a model wants its categories coded. Numbers alone pass through, and import nothing."""

    listed: Sequence[Any] = ()  # further columns of categories: names, positions or a mask
    booleans: bool = False  # a column of them is reason enough to code a frame
    gaps: bool = False  # a missing cell becomes NaN, rather than an error
    sparse: bool = False  # the model only counts levels, so their dummies need not be written out
    obstacle: str | None = None  # what rules out gaps, whatever `incomplete` says

    def __call__(self, X: Data, weights: Weights = None, partial: bool = False) -> Data:
        """Return training rows as a `Matrix` with coded names, or as they are without categories.

        With `partial`, more rows are to come.
        """
        if isinstance(X, Matrix) or is_lazy(X):
            return X
        is_frame = hasattr(X, "columns")
        if not (is_frame or self.listed):
            return X
        from discrim.core.frames import Typed, types_of

        types = types_of(X) if is_frame else []
        wanted = {Typed.TEXT, Typed.CATEGORY, *([Typed.BOOLEAN] if self.booleans else [])}
        if wanted.isdisjoint(types) and not self.listed:
            return X
        from discrim.tables import coding

        table = X if is_frame else coding.as_frame(X)
        types = types or types_of(table)
        for j in listed_positions(self.listed, [str(name) for name in _labels(table)]):
            types[j] = Typed.CATEGORY
        frame = coding.open_frame(table)
        schema = coding.schema_for(frame, types)
        if not schema.levels:
            return X
        with only_complete_rows(self.obstacle) if self.obstacle else nullcontext():
            coded = coding.code_training(frame, schema, weights, self.gaps, self.sparse)
        if not partial:
            _require_features(coded)
        return coded

    def more(self, X: Data, schema: "Schema", weights: Weights) -> Data:
        """Code further training rows, which may bring new levels, unless they are coded already."""
        from discrim.tables import coding
        from discrim.tables.reading import is_table, open_like

        if not is_table(X, schema.feature_names):
            return X
        frame = coding.open_frame(X) if hasattr(X, "columns") else open_like(X, schema, None)
        return coding.code_training(frame, schema, weights, self.gaps, self.sparse)


def _labels(table: Data) -> Sequence[object]:
    return getattr(table, "column_names", None) or table.columns  # Arrow's columns are the data


def _require_features(coded: Matrix) -> None:
    from discrim.tables.coding import warn_of_ids

    schema = coded.names.schema  # type: ignore[union-attr]
    if not schema.features:
        raise ValueError("X has no column to classify by: each has one value only.")
    warn_of_ids(schema, coded.values.shape[0])


def as_listed(given: Any) -> tuple[Any, ...]:
    """Return the entries of a parameter that must be names, positions or a mask."""
    is_list = np.ndim(np.array(given, dtype=object)) == 1
    kinds = {_kind_of(each) for each in given} if is_list else {None}
    if None in kinds or len(kinds) > 1:
        raise ValueError(
            "categorical must be 'from_dtype', None, or a list of column names, of positions or "
            f"of booleans; got {given!r}."
        )
    return tuple(given)


def _kind_of(entry: object) -> str | None:
    if isinstance(entry, bool | np.bool):
        return "mask"
    if isinstance(entry, str):
        return "name"
    return "position" if isinstance(entry, Integral) else None


def listed_positions(given: Sequence[Any], columns: Sequence[str]) -> list[int]:
    """Return the positions of the columns that such a parameter lists."""
    entries = list(given)
    p = len(columns)
    kind = _kind_of(entries[0]) if entries else None
    if kind == "mask":
        if len(entries) != p:
            raise ValueError(f"categorical is a mask of {len(entries)} columns, but X has {p}.")
        return np.flatnonzero(entries).tolist()
    if kind == "name":
        if unknown := [name for name in entries if name not in columns]:
            raise ValueError(
                f"categorical names {listed(unknown)}, but the columns are {listed(columns)}."
            )
        return [columns.index(name) for name in entries]
    if outside := [j for j in entries if not -p <= j < p]:
        raise ValueError(f"categorical holds the position {outside[0]}, but X has {p} columns.")
    return [int(j) for j in entries]
