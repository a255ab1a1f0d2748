"""Coding the X of a call in Python: every column is used, and its values are taken as written."""

from dataclasses import replace

import numpy as np
import polars as pl

from discrim.core.arrays import dense, off_device
from discrim.core.coding import CodedNames
from discrim.core.errors import USE_INCOMPLETE, MissingCellError, listed
from discrim.core.frames import Typed
from discrim.core.inputs import Matrix, as_matrix, as_weights
from discrim.core.notes import warn
from discrim.core.types import Data, Weights
from discrim.tables.cells import are_measurements, mostly_numbers
from discrim.tables.formats.frames import Frame
from discrim.tables.names import TableError
from discrim.tables.parse import parse
from discrim.tables.parsed import Parsed
from discrim.tables.reading import lookup, tabulate, unusable
from discrim.tables.schema import Schema
from discrim.tables.source import ReadOptions, Source

_FIRST_ROWS = 1000  # These mostly settle what a column of text holds.
_FEW_LEVELS = 30  # So few are never taken for an id.


def schema_for(frame: Frame, types: list[Typed]) -> Schema:
    """Give the schema of a frame's last columns, which have these types, as yet without levels."""
    first = len(frame.header.names) - len(types)  # A pandas index may stand before them.
    columns = tuple(frame.header.names[first:])
    frame.header.find_all(columns)  # Refuses two columns of one name.
    levels: dict[str, tuple[str, ...]] = {}
    guessed = []
    for i, (name, typed) in enumerate(zip(columns, types, strict=True), first):
        cells = frame.data.to_series(i)
        if typed is Typed.OTHER:
            raise TableError(
                f"X is not numeric in column {name!r} (its type is {cells.dtype}), nor is that a "
                "type of categories. Encode or drop it."
            )
        if typed is Typed.TEXT and mostly_numbers(cells.head(_FIRST_ROWS)):
            if are_measurements(cells.head(_FIRST_ROWS)) or are_measurements(cells):
                continue
            guessed.append(name)
        if typed is not Typed.NUMBER:
            levels[name] = ()
    return replace(Schema.as_written(columns, levels), guessed=tuple(guessed))


def open_frame(X: Data) -> Frame:
    """Open a data frame, whose rows are numbered from 0 as those of an array are."""
    return Frame(X, ReadOptions(), name="X", first_row=0, known=True)


def as_frame(X: Data, columns: tuple[str, ...] | None = None) -> pl.DataFrame:
    """Give the columns of an array their names, by default x0, x1 and so on."""
    cells = np.array(X, dtype=object) if isinstance(X, list | tuple) else off_device(X)
    if not (type(cells) is np.ndarray and cells.ndim == 2 and cells.dtype.kind in "OUS"):
        cells = dense(as_matrix(cells).values)
    columns = columns or tuple(f"x{j}" for j in range(cells.shape[1]))
    if len(columns) != cells.shape[1]:
        raise ValueError(
            f"X has {cells.shape[1]} features, but the model is expecting {len(columns)} features "
            "as input."
        )
    return pl.DataFrame(list(map(_as_series, columns, cells.T)))


def _as_series(name: str, cells: np.ndarray) -> pl.Series:
    if cells.dtype.kind != "O":
        return pl.Series(name, cells.astype(str) if cells.dtype.kind == "S" else cells)
    values = [None if isinstance(cell, float) and np.isnan(cell) else cell for cell in cells]
    return pl.Series(name, values, strict=False)


def code_training(
    frame: Source, schema: Schema, weights: Weights, gaps: bool, sparse: bool
) -> Matrix:
    """Code rows to fit on. The names hold the schema, with the levels that these rows add.

    With `gaps`, a missing cell is NaN; without, it is an error. `sparse` is as in `tabulate`.
    """
    part = Parsed.join(list(parse(frame, _for_features(schema), training=False)))
    frequencies = as_weights(weights, part.numbers)
    used = np.ones(len(part.rows), bool) if frequencies is None else frequencies > 0
    for column, (values, codes) in part.words.items():
        seen = np.bincount(codes + 1, frequencies, len(values) + 1)[1:] > 0
        new = np.flatnonzero(seen & (lookup(schema, column, values)[:-1] < 0))
        if len(new):
            schema = schema.with_values(column, [values[i] for i in new])
    _require_distinct_features(schema)
    table = tabulate(part, schema, sparse and bool(part.complete.all()))
    bad = np.flatnonzero(used & unusable(table, gaps))
    if len(bad):
        fault = f"{frame.at(table.rows[bad[0]])}: {table.reasons[bad[0]]}."
        if np.isinf(part.numbers[bad[0]]).any():
            raise TableError(f"{fault} Correct it, or give the column a categorical type.")
        raise MissingCellError(f"{fault} Drop or impute such rows first. {USE_INCOMPLETE}")
    return Matrix(table.X if schema.features else np.zeros((len(used), 1)), schema.coded_names)


def _for_features(schema: Schema) -> Schema:
    return replace(schema, target=None, id=None, weights=None, groups=None, filter=None)


def _require_distinct_features(schema: Schema) -> None:
    names = pl.Series(schema.feature_names, dtype=pl.String)
    if repeated := names.filter(names.is_duplicated()).unique().to_list():
        raise TableError(f"Coded, X has two features named {listed(repeated)}. Rename a column.")


def warn_of_ids(schema: Schema, rows: int) -> None:
    """Name the categories that the command line would leave out as ids."""
    ids = [name for name, of in schema.levels.items() if len(of) > max(_FEW_LEVELS, rows / 2)]
    if ids:
        warn(
            "id columns",
            f"Most rows have a level of their own in {listed(ids)}, as in a column of ids. It is "
            "used as a category; drop it from X if it is not one.",
        )


def decoded(X: np.ndarray, names: CodedNames) -> pl.DataFrame:
    """Give the table that these features are the coding of."""
    schema = names.schema
    features = dict(zip(names, X.T, strict=True))
    columns: dict[str, np.ndarray] = {}
    for name, (column, level) in zip(schema.feature_names, schema.features, strict=True):
        if name not in features:
            continue
        if level is None:
            columns[column] = np.exp(features[name]) if column in schema.log else features[name]
        else:
            before = columns.get(column, schema.levels[column][0])
            columns[column] = np.where(features[name] > 0, level, before)
    for column, levels in schema.levels.items():
        if len(levels) == 1:
            columns[column] = np.full(len(X), levels[0])
    return pl.DataFrame({name: columns[name] for name in schema.columns if name in columns})
