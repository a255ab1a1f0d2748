"""Notes on each departure from the textbook that the user did not ask for."""

from collections.abc import Iterator

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import as_float, take, to_host
from discrim.core.errors import name_classes, name_columns
from discrim.core.notes import Note
from discrim.core.rows import Rows
from discrim.gaussian.recipe import Recipe
from discrim.gaussian.screening import Columns
from discrim.moments.moments import Moments


def notes_on(
    moments: Moments, recipe: Recipe, columns: Columns, shrinkage: np.ndarray, pooling: np.ndarray
) -> Iterator[Note]:
    """Say what the columns and the lack of rows made the estimate do."""
    if np.count_nonzero(columns.floor):
        yield Note(
            "separating columns",
            f"The classes differ along {columns_in(moments, columns.floor > 0)} with no variance "
            "within them, so that direction all but decides the class. Check that it is not a "
            "leaked label.",
        )
    if np.count_nonzero(columns.keep) == 1 and np.count_nonzero(columns.squares) > 2:
        yield Note(
            "huge values",
            f"To rounding, {columns_in(moments, columns.keep)} determines all others, so it alone "
            "is used. Check for a row that holds a huge code for missing values, such as "
            "999999999.",
        )
    p = columns.keep.sum(-1).max()
    few = recipe.too_few_rows(moments.degrees_of_freedom(), p) or columns.too_few_rows.any()
    if recipe.adapts and np.count_nonzero(shrinkage) and few:
        yield Note(
            "shrinkage",
            f"{moments.counts.sum():.10g} rows are few for {p} columns, "
            f"so the covariance was shrunk towards its {recipe.target} target by "
            f"{shrinkage.max():.3g}. Pass shrinkage=0 for the textbook estimate, or a number of "
            "your own.",
        )
    borrowing = (pooling > recipe.pooling) & (moments.counts > 0)
    if recipe.borrowed is not None:  # held-out rows may favour it even for a large class
        borrowing &= recipe.too_few_rows(moments.counts - 1, p)
    if np.count_nonzero(borrowing):
        yield Note(
            "borrowing",
            f"The covariance of {classes_in(moments, borrowing)} has too few rows or is singular, "
            "so it borrows from the pooled covariance. Pass shrinkage=0 for the textbook estimate.",
        )


def notes_on_cells(rows: Rows, columns: Columns) -> Iterator[Note]:
    """Name a huge value that makes columns look redundant, by drowning all their other values."""
    dependent = (~columns.keep & (columns.squares > 0)).nonzero()[0]
    if len(dependent) == 0:
        return
    live = to_host(rows.weighted())
    sample = take(take(rows.X, live[:: 1 + len(live) // 1000], -2), dependent, -1)
    spreads = np.sqrt(columns.squares[dependent] / rows.counts.sum())
    for j, values, spread in zip(dependent, to_host(as_float(sample)).T, spreads, strict=True):
        distinct = np.unique(values)
        centre = np.median(distinct)
        if 0 < np.median(np.abs(distinct - centre)) < tolerances.DROWNED * spread:
            column = to_host(as_float(take(rows.X, np.array([j]), -1)))[:, 0]
            i = live[np.abs(column[live] - centre).argmax()]
            yield Note(
                "huge values",
                f"X holds {column[i]:.10g} at row {i}, {name_columns([int(j)], rows.names)}, and "
                "such values in other columns. They are so far out that rounding loses all other "
                "rows. If they are a code for missing values, drop or impute those rows first.",
            )
            return


def columns_in(moments: Moments, mask: np.ndarray) -> str:
    """Name the columns that a mask of shape (..., p) marks."""
    return name_columns(np.unique(np.nonzero(mask)[-1]), moments.names)


def classes_in(moments: Moments, mask: np.ndarray) -> str:
    """Name the classes that a mask of shape (..., K) marks."""
    return name_classes(moments.classes[np.unique(np.nonzero(mask)[-1])])
