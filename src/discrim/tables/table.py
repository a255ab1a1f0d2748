"""Reading a table through a schema, at once or in batches, into the numbers that a model takes."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from discrim.core.inputs import Data
from discrim.core.memory import require_memory
from discrim.core.progress import Advance
from discrim.tables.formats import open_table
from discrim.tables.infer import Roles, infer_schema
from discrim.tables.names import TableError, fold
from discrim.tables.parse import Parsed, parse
from discrim.tables.schema import Schema, typed
from discrim.tables.source import ReadOptions, Source

BATCH_CELLS = 1 << 22


@dataclass(frozen=True)
class Tally:
    """What became of the rows. Tallies of batches and files add up.

    Attributes
    ----------
    rows, used : int
        All rows, and those that a model is fitted on.
    unlabelled : int
        Complete rows without a label, which can be classified.
    left_out : Counter
        The other rows, by reason.
    classes : Counter
        The rows used, by the text of their label.
    """

    rows: int = 0
    used: int = 0
    unlabelled: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    classes: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(getattr(self, name) + getattr(other, name) for name in vars(self)))


@dataclass(frozen=True)
class Table:
    """Every row of a table, in order, as numbers.

    Attributes
    ----------
    name : str
        What messages call the table.
    schema : Schema
        The columns used, coded and left out. `schema.feature_names` names the columns of X.
    X : ndarray of shape (n, p)
        The features. Only rows that are `complete` have meaning.
    classes : ndarray
        The labels: the schema's, in order, then any that only this table has.
    codes : ndarray of shape (n,)
        Each row's index into `classes`, or -1 without a label.
    weights, ids : ndarray, polars.Series or None
        The weight and the id of each row, where the table has them.
    rows : ndarray of shape (n,)
        The row numbers, as a spreadsheet shows them.
    complete : ndarray of shape (n,)
        Whether the row can be classified.
    reasons : ndarray of shape (n,)
        Why not, or None.
    notes : tuple of str
        What else a reader should know, such as a title that was skipped.
    """

    name: str
    schema: Schema
    X: np.ndarray
    classes: np.ndarray
    codes: np.ndarray
    weights: np.ndarray | None
    ids: pl.Series | None
    rows: np.ndarray
    complete: np.ndarray
    reasons: np.ndarray
    notes: tuple[str, ...] = ()

    @property
    def labelled(self) -> np.ndarray:
        """Whether each row has a label."""
        return self.codes >= 0

    @property
    def y(self) -> np.ndarray:
        """Each row's label. Only rows that are `labelled` have meaning."""
        return self.classes[self.codes]

    @property
    def used(self) -> np.ndarray:
        """Whether each row is complete, has a label and has a weight above zero."""
        used = self.complete & self.labelled
        return used if self.weights is None else used & (self.weights > 0)

    def training(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Give X, y and the weights of the rows that are `used`."""
        used = slice(None) if self.used.all() else self.used
        weights = None if self.weights is None else self.weights[used]
        return self.X[used], self.classes[self.codes[used]], weights

    def features(self) -> pl.DataFrame:
        """Give X with its column names, or name the first row that is not complete."""
        if len(bad := np.flatnonzero(~self.complete)):
            raise TableError(
                f"{self.name}, row {self.rows[bad[0]]}: {self.reasons[bad[0]]}. Drop such rows "
                f"({len(bad):,} in all), or use discrim.classify, which keeps them with the reason."
            )
        return pl.DataFrame(self.X, schema=self.schema.feature_names, orient="row")

    @property
    def tally(self) -> Tally:
        """The counts of rows used and left out."""
        used = self.used
        left_out = Counter(self.reasons[~self.complete])
        left_out["the weight is zero or missing"] = int(
            (self.complete & self.labelled)[~used].sum()
        )
        counts = np.bincount(self.codes[used], minlength=len(self.classes)).tolist()
        classes = Counter(dict(zip(map(str, self.classes.tolist()), counts, strict=True)))
        unlabelled = int((self.complete & ~self.labelled).sum())
        return Tally(len(used), int(used.sum()), unlabelled, +left_out, +classes)


def read_table(
    table: Any,
    target: str,
    *,
    features: Iterable[str] | None = None,
    exclude: Iterable[str] | None = None,
    id: str | None = None,
    weights: str | None = None,
    categorical: Iterable[str] | None = None,
    missing: Iterable[str] | None = None,
    options: ReadOptions | None = None,
) -> Table:
    """Read a table to fit a model on.

    Parameters
    ----------
    table : path, or pandas or Polars data frame
        A CSV, TSV, Parquet, Excel, SPSS, Stata or SAS file, or a table in memory.
    target : str
        The column of class labels.
    features, exclude : list of str, optional
        The only columns to use, or columns not to use.
    id, weights : str, optional
        The columns of row names and of frequency weights.
    categorical : list of str, optional
        Columns whose values are categories, exactly as written, even if they look like numbers.
    missing : list of str, optional
        Further marks of a missing value, such as "?" or "-999".
    options : ReadOptions, optional
        The encoding, the sheet and the decimal mark.

    Examples
    --------
    >>> table = read_table({"x": [1, 2, 4, None], "kind": ["a", "a", "b", "b"]}, "kind")
    >>> table.tally.left_out
    Counter({'x is missing': 1})
    """
    source = open_table(table, [str(target)], options)
    roles = Roles(target, features, exclude, id, weights, categorical, missing)
    return read_sources([source], infer_schema(source, roles))


def read_sources(sources: Iterable[Source], schema: Schema) -> Table:
    """Read tables into one to fit a model on, and learn their levels and classes."""
    parts = []
    for source in sources:
        for part in parse(source, schema, training=True):
            schema = part.teach(schema)
            parts.append(part)
    whole = tabulate(Parsed.join(parts), schema)
    check_classes(whole.name, schema, whole.tally)
    return whole


def read_like(table: Any, schema: Schema, options: ReadOptions | None = None) -> Table:
    """Read new rows through a model's schema. The target, id and weights may be absent."""
    source = open_table(table, schema.columns, options)
    return tabulate(Parsed.join(list(parse(source, schema, training=False))), schema)


def features_of(table: Data, schema: Schema) -> Data:
    """Turn a table like the one that a model was fitted on into a data frame of its features.

    Anything else, such as an array or a frame of the features themselves, comes back as it is.
    """
    if not isinstance(table, str | os.PathLike | dict):
        columns = getattr(table, "columns", None)
        if columns is None or list(columns) == schema.feature_names:
            return table
    return read_like(table, schema).features()


def batches(
    source: Source, schema: Schema, *, training: bool, advance: Advance = lambda share: None
) -> Iterator[Table]:
    """Read a table in pieces of bounded size. In training, each has the levels seen so far."""
    done = 0.0
    for part in parse(source, schema, training=training):
        schema = part.teach(schema) if training else schema
        width = len(schema.features) + (0 if training else len(schema.classes))
        for piece in part.split(max(256, BATCH_CELLS // max(1, width))):
            yield tabulate(piece, schema)
        advance(source.done - done)
        done = source.done


def tabulate(part: Parsed, schema: Schema) -> Table:
    """Dummy-code the text columns and number the classes."""
    complete, reasons = part.complete.copy(), part.reasons.copy()
    X = part.numbers
    if schema.levels:
        features = schema.features
        require_memory(
            8 * len(complete) * len(features),
            f"{part.name}, with its text columns coded into {len(features):,} features,",
            "Leave out columns of many levels (--exclude), or stream it with discrim fit.",
        )
        X = np.zeros((len(complete), len(features)), order="F")
        X[:, [level is None for _, level in features]] = part.numbers
        start = 0
        for name in schema.columns:
            if name not in schema.levels:
                start += 1
            if name not in part.words:
                continue
            values, codes = part.words[name]
            levels = _lookup(schema, name, values)[codes]
            unseen = complete & (levels < 0)
            why = [f"{name} is {value!r}, a level not seen in training" for value in values]
            reasons[unseen] = np.array(why, dtype=object)[codes[unseen]]
            complete &= ~unseen
            X[levels > 0, start + levels[levels > 0] - 1] = 1.0
            start += max(0, len(schema.levels[name]) - 1)
    classes, codes = _number_classes(part, schema, complete)
    weights, ids, rows = part.weights, part.ids, part.rows
    return Table(
        part.name, schema, X, classes, codes, weights, ids, rows, complete, reasons, part.notes
    )


def _lookup(schema: Schema, column: str, values: list[str]) -> np.ndarray:
    """Give each value's index among the known ones, or -1. A last -1 serves the missing code."""
    spell = str if column in schema.categorical else fold
    index = {spell(value): i for i, value in enumerate(schema.values(column))}
    return np.array([*(index.get(spell(value), -1) for value in values), -1])


def _number_classes(
    part: Parsed, schema: Schema, complete: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    classes = typed(schema.classes)
    if schema.target not in part.words:
        return classes, np.full(len(complete), -1)
    values, codes = part.words[schema.target]
    index = _lookup(schema, schema.target, values)
    if len(new := np.flatnonzero(index[:-1] < 0)):
        index[new] = len(classes) + np.arange(len(new))
        others = typed(values[i] for i in new)
        dtype = classes.dtype if others.dtype == classes.dtype else object
        classes = np.concatenate([classes.astype(dtype), others.astype(dtype)])
    return classes, index[codes]


def check_classes(name: str, schema: Schema, tally: Tally) -> None:
    """Refuse rows that give nothing to tell apart, or whose target does not hold classes."""
    target, counts = schema.target, tally.classes
    if not tally.used:
        why = [f"in {n:,}, {reason}" for reason, n in tally.left_out.most_common(3)]
        why += [f"{tally.unlabelled:,} have no {target!r}"] if tally.unlabelled else []
        raise TableError(f"{name} has no row to fit on. Of {tally.rows:,} rows: {'; '.join(why)}.")
    if not schema.features:
        raise TableError(f"{name} has no column to classify by: each has one value only.")
    if target in schema.categorical or schema.weights:
        return
    single = sum(count == 1 for count in counts.values())
    numeric = pl.Series(list(counts)).cast(pl.Float64, strict=False).null_count() == 0
    if (numeric and len(counts) > 20 and 10 * single >= len(counts)) or single > 3 + tally.used / 2:
        raise TableError(
            f"{name}: the target {target!r} has {len(counts):,} different values in "
            f"{tally.used:,} rows, so it looks {'continuous' if numeric else 'like an id'}. "
            "Name a column of classes or, if these are classes, pass it to --categorical."
        )
