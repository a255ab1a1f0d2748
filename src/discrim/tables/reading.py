"""Reading a table through a schema, at once or in batches, into the numbers that a model takes."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, replace
from functools import partial
from typing import Protocol, TypeVar

import numpy as np
import polars as pl
from narwhals.dependencies import is_pandas_dataframe

from discrim.core.errors import listed
from discrim.core.inputs import Matrix
from discrim.core.notes import warn
from discrim.core.types import Advance, Data
from discrim.tables.cells import MISSING, as_text, words
from discrim.tables.dummies import dense_features, sparse_features
from discrim.tables.formats import open_table
from discrim.tables.formats.frames import Frame
from discrim.tables.missing_codes import overturned, warn_of_dashes, warn_of_nines
from discrim.tables.names import Header, TableError, plain_name
from discrim.tables.parse import parse
from discrim.tables.parsed import Cases, Parsed
from discrim.tables.reasons import add_reason
from discrim.tables.schema import Schema, typed
from discrim.tables.source import ReadOptions, Source
from discrim.tables.table import Table

BATCH_CELLS = 1 << 22
BOOLEANS = {"false": "False", "0": "False", "true": "True", "1": "True"}


class _HasSchema(Protocol):
    @property
    def schema(self) -> Schema: ...


Read = TypeVar("Read", bound=_HasSchema)


def with_one_verdict(read: Callable[[Schema], Read], schema: Schema) -> Read:
    """Read training rows, and again if later rows show that earlier nines were misjudged."""
    result = read(schema)
    if overturned(result.schema.verdicts, result.schema.nines):
        result = read(replace(schema, nines=result.schema.nines))
    warn_of_nines(result.schema.verdicts)
    warn_of_dashes(
        {str(schema.target): result.schema.classes, **result.schema.levels}, schema.verbatim
    )
    return result


def open_like(
    table: Data, schema: Schema, options: ReadOptions | None, training: bool = False
) -> Source:
    """Open further rows. Without a header, only their width can show which columns they have."""
    expected = [str(schema.target), *schema.columns] if training else schema.columns
    source = open_table(table, expected, options)
    if not source.header.is_made_up:
        return source
    roles = {schema.target, schema.id, schema.weights, schema.filter} - {None}
    known = {*schema.columns, *schema.left_out, *roles}
    names = [plain_name(j) for j in range(len(known))]
    width = len(source.header.names)
    if known != set(names) or width == len(names):
        return source
    needs = f"{source.name} has no header and {width} columns. It needs the {len(names)} of the"
    if training:
        raise TableError(f"{needs} first file.")
    if width != len(names) - 1 or _may_hold_the_target(source, schema, names):
        raise TableError(f"{needs} training table, or all of those but the target.")
    names.remove(str(schema.target))
    source.header = Header(source.name, names, is_made_up=True)
    return source


def _may_hold_the_target(source: Source, schema: Schema, names: list[str]) -> bool:
    """Tell whether a table that is one column short could lack an unused one instead."""
    position = names.index(str(schema.target))
    if set(names[position + 1 :]) <= set(schema.columns):
        return False
    labels, _ = words(as_text(source.sample.to_series(position)), source.decimal, MISSING)
    return bool(labels) and set(labels) <= set(schema.classes)


def read_sources(sources: Iterable[Source], schema: Schema, incomplete: bool = False) -> Table:
    """Read tables into one to fit a model on, and learn their levels and classes.

    The fit is to use the `incomplete` rows too, or not.
    """
    parts = []
    for source in sources:
        for part in parse(source, schema, training=True):
            schema = part.extend_schema(schema, incomplete)
            parts.append(part)
    return replace(tabulate(Parsed.join(parts), schema), uses_incomplete=incomplete)


def read_like(table: Data, schema: Schema, options: ReadOptions | None = None) -> Table:
    """Read new rows through a model's schema. The target, id and weights may be absent."""
    return read_new(open_like(table, schema, options), schema)


def read_new(source: Source, schema: Schema) -> Table:
    """Do the same with a table that is open."""
    return tabulate(Parsed.join(list(parse(source, schema, training=False))), schema)


def is_table(X: Data, features: list[str]) -> bool:
    """Tell a file or a data frame from an array, and from a frame of these very features."""
    if isinstance(X, str | os.PathLike | dict):
        return True
    return hasattr(X, "columns") and list(X.columns) != features


def features_of(
    table: Data,
    schema: Schema,
    names: list[str],
    gaps: bool = False,
    unseen: bool = False,
    sparse: bool = False,
) -> Data:
    """Turn a table like the one that a model was fitted on into a frame of the features `names`.

    Anything else, such as an array or a frame of the features themselves, comes back as it is.
    NaN stands for a missing cell if `gaps` are allowed, and for a new level if `unseen` ones are.
    If `sparse`, the features are a `Matrix`.
    """
    if not is_table(table, names):
        return table
    schema = replace(schema, filter=None)
    if is_pandas_dataframe(table):
        source: Source = Frame(table, ReadOptions(), known=True)
    else:
        source = open_like(table, schema, None)
    part = Parsed.join(list(parse(source, schema, training=False)))
    sparse = sparse and names == schema.feature_names
    read = tabulate(part, schema, sparse)
    bad = np.flatnonzero(unusable(part if unseen else read, gaps))
    if len(bad):
        raise TableError(
            f"{read.name}, row {read.rows[bad[0]]}: {read.reasons[bad[0]]}. Drop such rows "
            f"({len(bad):,} in all), or use discrim.classify, which keeps them with the reason. "
            "LDA, QDA, RDA and NaiveBayes skip a missing or unseen value with incomplete='use'."
        )
    if not read.complete.all():
        _warn_of_unseen(part, schema)
    if not schema.features:  # Only the counts matter so far.
        return Matrix(np.zeros((len(read.rows), 1)), schema.coded_names)
    if sparse:
        return Matrix(read.X, tuple(names))
    frame = pl.DataFrame(read.X, schema=schema.feature_names, orient="row")
    return frame if frame.columns == names else frame[:, [*map(frame.get_column_index, names)]]


def unusable(cases: Cases, gaps: bool) -> np.ndarray:
    """Mark the rows that a model cannot take. With `gaps`, a cell must be worse than missing."""
    return ~cases.sound if gaps else ~cases.complete


def _warn_of_unseen(part: Parsed, schema: Schema) -> None:
    new = [
        f"{name}={values[i]}"
        for name, (values, _) in part.words.items()
        if name in schema.levels
        for i in np.flatnonzero(lookup(schema, name, values)[:-1] < 0)
    ]
    if new:
        text = f"No training row has {listed(new)}, so those cells are skipped as missing."
        warn("unseen levels", text)


def batches(
    source: Source, schema: Schema, *, training: bool, advance: Advance = lambda share: None
) -> Iterator[Table]:
    """Read a table in pieces of bounded size. In training, each has the levels seen so far."""
    done = 0.0
    for part in parse(source, schema, training=training):
        schema = part.extend_schema(schema) if training else schema
        width = len(schema.features) + (0 if training else len(schema.classes))
        for piece in part.split(max(256, BATCH_CELLS // max(1, width))):
            yield tabulate(piece, schema)
        advance(source.done - done)
        done = source.done


def tabulate(part: Parsed, schema: Schema, sparse: bool = False) -> Table:
    """Dummy-code the text columns and number the classes. With `sparse`, X is then a CSR array."""
    complete = part.complete.copy()
    reasons = part.reasons.copy()
    found = {}
    for name in schema.columns:
        if name not in part.words or not schema.levels[name]:  # No row is fitted on so far.
            continue
        values, codes = part.words[name]
        index = lookup(schema, name, values)
        found[name] = index[codes]
        if (index[:-1] < 0).any():
            unseen = np.flatnonzero(part.sound & (found[name] < 0) & (codes >= 0))
            why = [f"{name} is {value!r}, a level not seen in training" for value in values]
            add_reason(reasons, unseen, np.array(why, dtype=object)[codes[unseen]])
            complete[unseen] = False
    X = part.numbers
    if schema.levels:
        X = (sparse_features if sparse and schema.features else dense_features)(part, schema, found)
    classes, codes = _number_classes(part, schema)
    cases = {each.name: getattr(part, each.name) for each in fields(Cases)}
    cases |= {"complete": complete, "reasons": reasons}
    missing = None if part.complete.all() else part.missing(schema)
    return Table(**cases, schema=schema, X=X, classes=classes, codes=codes, missing=missing)


def lookup(schema: Schema, column: str, values: list[str]) -> np.ndarray:
    """Give each value's index among the known ones, or -1. A last -1 serves the missing code."""
    spell = partial(schema.spelling, column)
    index = {spell(value): i for i, value in enumerate(schema.values(column))}
    for lone, level in schema.pooled.get(column, {}).items():
        index.setdefault(spell(lone), index[spell(level)])
    if column in schema.levels and set(schema.levels[column]) <= {"False", "True"}:
        values = [BOOLEANS.get(value.lower(), value) for value in values]
    return np.array([*(index.get(spell(value), -1) for value in values), -1])


def _number_classes(part: Parsed, schema: Schema) -> tuple[np.ndarray, np.ndarray]:
    classes = typed(schema.classes)
    if schema.target not in part.words:
        return classes, np.full(len(part.rows), -1)
    values, codes = part.words[schema.target]
    index = lookup(schema, schema.target, values)
    new = np.flatnonzero(index[:-1] < 0)
    if len(new):
        index[new] = len(classes) + np.arange(len(new))
        others = typed(values[i] for i in new)
        dtype = classes.dtype if others.dtype == classes.dtype else object
        classes = np.concatenate([classes.astype(dtype), others.astype(dtype)])
    return classes, index[codes]
