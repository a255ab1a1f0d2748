"""A model's answers for the rows of a table: one row out for each row in."""

from dataclasses import replace

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator

from discrim.core.arrays import to_host
from discrim.core.inputs import check_choice
from discrim.core.notes import warn
from discrim.core.types import Data
from discrim.estimators.base import Projection, fitted_names
from discrim.estimators.gaps import for_rows, taking_gaps
from discrim.estimators.protocol import as_fitted, layers
from discrim.tables.formats import open_table
from discrim.tables.names import TableError
from discrim.tables.reading import batches, open_like
from discrim.tables.schema import Schema
from discrim.tables.source import ReadOptions, Source
from discrim.tables.table import Table

_DISTANCES = ("score_distance", "residual_distance")  # of a PLS-DA
UNUSUAL = "unusual"  # the column that marks the rows beyond the limit of either


def classify(
    model: BaseEstimator,
    table: Data,
    *,
    id: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    transpose: bool = False,
    incomplete: str = "use",
) -> pl.DataFrame:
    """Classify each row of a table, as `discrim predict` does.

    Parameters
    ----------
    model : estimator
        A fitted model.
    table : path, or pandas or Polars data frame
        Its columns are matched to the model's by name.
    id : str, optional
        A column to copy to the result. By default, the id column of the model's schema.
    encoding, sheet, decimal : str, optional
        As on the command line.
    transpose : bool, default=False
        Whether the samples are in columns.
    incomplete : {"use", "drop"}, default="use"
        Whether a row with missing cells or unseen levels is classified on its other columns, or
        not at all. A Gaussian model can do that whatever its own parameter says.

    Returns
    -------
    polars.DataFrame
        The id, `predicted`, `p_<class>` and `typicality` where the model has them, and `reason`,
        which says what a row lacks, or why else it could not be classified. Then the squared
        distances `d2_<class>`, and the canonical scores `score_1`, `score_2`, if it has those.
        A PLS-DA adds its two distances, and `unusual`, which is true if either is beyond its limit.

    Examples
    --------
    >>> import polars as pl
    >>> from discrim import LDA, classify
    >>> model = LDA().fit(pl.DataFrame({"x": [0, 1, 4, 6]}), ["a", "a", "b", "b"])
    >>> classify(model, pl.DataFrame({"x": [5, None]})).select("predicted", "reason").rows()
    [('b', None), (None, 'x is missing')]
    """
    check_choice("incomplete", incomplete, ("use", "drop"))
    options = ReadOptions(encoding, sheet, decimal, transpose)
    source, schema = open_for(model, table, id, options)
    parts = batches(source, schema, training=False)
    return pl.concat(answers(model, part, classifiable(model, part, incomplete)) for part in parts)


def classifiable(model: BaseEstimator, table: Table, incomplete: str = "use") -> np.ndarray:
    """Mark the rows that a fitted model can classify."""
    if incomplete == "drop" or not table.partial.any() or taking_gaps(model) is None:
        return table.complete
    return table.complete | table.partial


def schema_of(model: BaseEstimator) -> Schema | None:
    """Give the schema that reads a table for a model, or None if its columns have no names."""
    if not hasattr(model, "predict"):
        raise ValueError(f"{type(model).__name__} does not classify.")
    classes = tuple(map(str, to_host(model.classes_).tolist()))
    if hasattr(model, "schema_"):
        return replace(model.schema_, classes=classes)  # partial_fit may have added some.
    names = fitted_names(model)
    return None if names is None else Schema(names, classes=classes)


def open_for(
    model: BaseEstimator, table: Data, id: str | None, options: ReadOptions
) -> tuple[Source, Schema]:
    """Open a table whose rows a model is to classify, and give the schema to read it with."""
    schema = schema_of(model)
    source = open_like(table, schema, options) if schema else open_table(table, (), options)
    names = source.header.names
    id_column = id and names[source.header.find(id)]
    if schema is None:
        schema = Schema(tuple(name for name in names if name != id_column))
        if len(schema.columns) != model.n_features_in_:
            raise TableError(
                f"The model was fitted without column names, so {source.name} must have its "
                f"{model.n_features_in_} columns in order, but has {len(schema.columns)}."
            )
        text = "The model was fitted without column names, so the columns are taken in order."
        warn("no names", text)
    return source, replace(schema, id=id or schema.id, target=None, weights=None, groups=None)


def answers(model: BaseEstimator, table: Table, which: np.ndarray) -> pl.DataFrame:
    """Classify some rows of one batch."""
    classes = to_host(model.classes_)
    if len(classes) < 2:
        raise ValueError("The model knows one class only. Merge it with the other shards first.")
    names = [f"p_{label}" for label in classes.tolist()] if hasattr(model, "predict_proba") else []
    if hasattr(model, "typicality"):
        names.append("typicality")
    codes = np.zeros(len(which), np.intp)
    values = np.full((len(which), len(names)), np.nan, order="F")
    more: dict[str, np.ndarray] = {}
    # Apart from the others, complete rows keep their quick route, and the same digits.
    for rows in (table.complete, which & ~table.complete):
        if not rows.any():
            continue
        X = table.X if rows.all() else table.X[rows]
        ready = model if rows is table.complete else for_rows(model, X)
        X = as_fitted(model, X, tuple(table.schema.feature_names))
        labels = ready.predict(X)
        codes[rows] = classes.searchsorted(labels)
        if hasattr(ready, "predict_proba"):
            values[rows, : len(classes)] = ready.predict_proba(X)
        if hasattr(ready, "typicality"):
            values[rows, -1] = ready.typicality(X, labels)
        for name, column in measures(ready, X).items():
            more.setdefault(name, np.full(len(which), np.nan))[rows] = column
    if not more:  # A batch without a row to classify has the same columns as the others.
        more = {name: np.full(len(which), np.nan) for name in _measure_names(model)}
    predicted = pl.Series("predicted", classes.tolist()).gather(codes)
    predicted.scatter(np.flatnonzero(~which), None)
    incomplete = np.flatnonzero(~table.complete)
    reason = pl.repeat(None, len(which), dtype=pl.String, eager=True).alias("reason")
    reason.scatter(incomplete, pl.Series(table.reasons[incomplete].tolist(), dtype=pl.String))
    numbers = (pl.Series(name, values[:, j], nan_to_null=True) for j, name in enumerate(names))
    columns = [predicted, *numbers, reason]
    columns += [pl.Series(name, column, nan_to_null=True) for name, column in more.items()]
    if "residual_distance" in more:
        final = layers(model)[-1]
        far, off = (pl.Series(more[name], nan_to_null=True) for name in _DISTANCES)
        columns.append(((far > final.score_limit_) | (off > final.residual_limit_)).alias(UNUSUAL))
    if table.ids is not None:
        name = str(table.schema.id)
        taken = name in [column.name for column in columns]
        columns.insert(0, table.ids.alias(f"id_{name}" if taken else name))
    return pl.DataFrame(columns)


def measures(model: BaseEstimator, X: Data) -> dict[str, np.ndarray]:
    """Give the rows' squared distances and canonical scores, by column name."""
    names = _measure_names(model)
    parts = [to_host(model.mahalanobis(X))] if hasattr(model, "mahalanobis") else []
    if "score_1" in names:
        parts.append(np.asarray(model.transform(X)))
    parts += [getattr(model, name)(X)[:, None] for name in _DISTANCES if name in names]
    return dict(zip(names, (column for part in parts for column in part.T), strict=True))


def _measure_names(model: BaseEstimator) -> list[str]:
    labels = to_host(model.classes_).tolist() if hasattr(model, "mahalanobis") else []
    final = layers(model)[-1]
    scores = final._n_scores if hasattr(model, "transform") and isinstance(final, Projection) else 0
    names = [*(f"d2_{label}" for label in labels), *(f"score_{j + 1}" for j in range(scores))]
    return names + [name for name in _DISTANCES if hasattr(model, name)]
