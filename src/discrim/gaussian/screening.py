"""Which columns add nothing, and which separate the classes without varying within them.

Everything is judged on the correlation scale, so the units of a column never matter.
"""

from dataclasses import dataclass

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import (
    Array,
    as_float,
    largest,
    like,
    reciprocal,
    squared_norms,
    take,
    to_host,
)
from discrim.core.errors import name_columns
from discrim.core.linalg import add_diagonal, inverse_cholesky, outer_scaled
from discrim.core.notes import warn
from discrim.core.rows import Rows
from discrim.moments.moments import Moments
from discrim.moments.scatter import Thin, is_wide

# A matrix this near to the tolerance is looked at closely.
DOUBT = 10


@dataclass(eq=False)
class Columns:
    """What the pooled scatter says of each column. Arrays are on the host, of shape (..., p).

    Attributes
    ----------
    squares : ndarray
        The within-class sum of squares; exactly zero where it is rounding alone.
    reach : ndarray
        The farthest that a class mean lies from the grand mean.
    tolerance : ndarray
        The share of the column's variance that rounding can account for.
    keep : ndarray of bool
        False for a constant column, and for one that earlier columns determine.
    floor : ndarray
        The tiny variance given to a column that, alone or with others, separates the classes and
        does not vary within them; zero elsewhere.
    starved : ndarray of bool, of shape (...)
        The scatter is singular because the rows are too few, not because of the columns.
    """

    squares: np.ndarray
    reach: np.ndarray
    tolerance: np.ndarray
    keep: np.ndarray
    floor: np.ndarray
    starved: np.ndarray


def screen(moments: Moments) -> Columns:
    """Examine the columns one by one."""
    N, p = moments.counts.sum(), moments.n_features
    squares = to_host(moments.squares)
    size = to_host(largest(abs(moments.origin), -2))[..., 0, :]
    reach = to_host(largest(abs(moments.centred_means), -2))[..., 0, :]
    spread = np.sqrt(np.maximum(squares, 0) / N)
    magnitude = np.maximum(size, spread)
    small = (magnitude > 0) & (magnitude < tolerances.SMALLEST)
    if (odd := small | (reach > tolerances.LARGEST)).any():
        at = tuple(np.argwhere(odd)[0])
        column, fault = name_columns([at[-1]], moments.names), "small" if small[at] else "large"
        raise ValueError(f"The values in {column} are too {fault} to square. Rescale it.")

    varies = spread > tolerances.CONSTANT * size
    separates = ~varies & (reach > tolerances.CONSTANT * size)
    floor = np.zeros(squares.shape)
    if separates.any():
        gaps = np.diff(
            np.sort(to_host(moments.centred_means)[..., moments.counts > 0, :], -2), 1, -2
        )
        real = gaps > tolerances.CONSTANT * size[..., None, :]
        gap = np.minimum(gaps.min(axis=-2, where=real, initial=np.inf), 2 * reach)
        # Where nothing varies, as with one row a class, a chance near-tie must not decide all.
        gap = np.where(varies.any(axis=-1, keepdims=True), gap, reach)
        tiny = np.maximum(tolerances.SEPARATOR_GAP * gap, tolerances.SEPARATOR_RANGE * reach)
        floor = (separates * tiny) ** 2

    rounding = tolerances.ROUNDING_UNITS * moments.precision * magnitude
    share = np.minimum((rounding / np.where(varies, spread, np.inf)) ** 2, tolerances.ROUNDING_CAP)
    tolerance = tolerances.RANK * (1 + p / 100) + share
    starved = np.zeros(squares.shape[:-1], bool)
    return Columns(squares * varies, reach, tolerance, varies | separates, floor, starved)


def screen_together(moments: Moments, columns: Columns) -> Columns:
    """Complete the result of `screen` by examining the columns in combination."""
    live = np.arange(moments.n_features)
    if isinstance(moments.scatter, Thin):
        live = live[columns.keep.reshape(-1, len(live)).any(axis=0)]
        if is_wide(len(moments.scatter.codes), len(live)):
            columns.starved[...] = True
            return columns
        moments = moments.pooled().select(live)

    squares, tolerance = columns.squares[..., live], columns.tolerance[..., live]
    scale = like(reciprocal(np.sqrt(squares)), moments.origin)
    R = add_diagonal(outer_scaled(moments.within, scale), like(1.0 * (squares == 0), scale))
    doubtful = is_singular(inverse_cholesky(R), DOUBT * tolerance)
    if not doubtful.any():
        return columns

    v = max(moments.degrees_of_freedom(), 1)
    R, means = to_host(R), to_host(moments.centred_means * scale[..., None, :]) * np.sqrt(v)
    for at in map(tuple, np.argwhere(doubtful)):
        redundant, separating, starved = _in_combination(
            R[at], means[at][moments.counts > 0], tolerance[at], v + np.sum(squares[at] == 0)
        )
        tiny = max(tolerances.SEPARATOR_VARIANCE, tolerances.CLEAR * tolerance[at].max())
        columns.keep[at][live[redundant]] = False
        columns.floor[at][live[separating]] += tiny * squares[at][separating] / v
        columns.starved[at] = starved
    return columns


def warn_of_false_dependence(rows: Rows, columns: Columns) -> None:
    """Warn of columns that look redundant only because a few huge values drown all the others."""
    dependent = np.flatnonzero(~columns.keep & (columns.squares > 0))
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
            where = f"row {i}, {name_columns([int(j)], rows.names)}"
            warn(
                __name__,
                f"X holds {column[i]:.10g} at {where}, and such values in other columns. They are "
                "so far out that rounding loses all other rows. If they are a code for missing "
                "values, drop or impute those rows first.",
            )
            return


def is_singular(inverse_root: Array, tolerance: np.ndarray) -> np.ndarray:
    """Tell, from L^-1, whether a correlation matrix has a direction of rounding alone."""
    inflation = to_host(squared_norms(inverse_root, axis=-2))
    return ~((inflation * tolerance).sum(axis=-1) < 1)


def _in_combination(
    R: np.ndarray, means: np.ndarray, tolerance: np.ndarray, most: float
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return masks of the redundant and the separating columns, and whether rows are too few.

    R is a correlation matrix, `means` are in standard deviations, and `most` is the largest rank
    that the number of rows allows.
    """
    values, vectors = np.linalg.eigh(R)
    noise = tolerance @ vectors**2
    null, nothing = vectors[:, values < noise], np.zeros(len(R), bool)
    if null.size == 0:
        return nothing, nothing, False

    # Split the directions without variance by whether the means differ along them.
    _, gaps, turn = np.linalg.svd(np.linalg.qr(means @ null, mode="r"))
    blur = noise[values < noise].max() * (tolerances.CLEAR * len(means) + np.sum(means**2))
    separators = np.sum(gaps**2 > blur)
    idle = null @ turn[separators:].T

    # Repeated rows add no rank, so a lack of rows also shows as dependence that ties a column to
    # all others. The indicators of a category are tied to each other only.
    tied = np.abs(idle @ idle[np.any(means != 0, axis=0)].T) > tolerances.LOADING
    everywhere = idle.size > 0 and tied.all(axis=1).any()
    if (separators or len(means) == 1) and (len(R) - null.shape[1] >= most or everywhere):
        return nothing, nothing, True
    if idle.size == 0:
        return nothing, squared_norms(null) > tolerances.LOADING, False
    redundant, separating = _last_dependent(idle), nothing
    if separators:
        rest = ~redundant
        separating[rest] = _in_combination(
            R[np.ix_(rest, rest)], means[:, rest], tolerance[rest], np.inf
        )[1]
    return redundant, separating, False


def _last_dependent(relations: np.ndarray) -> np.ndarray:
    """Pick the last column that takes a real part in each linear relation."""
    chosen = np.zeros(len(relations), bool)
    for _ in range(relations.shape[1]):
        loadings = squared_norms(relations)
        j = np.flatnonzero(loadings > np.sqrt(tolerances.LOADING) * loadings.max())[-1]
        chosen[j] = True
        relations = relations - np.outer(relations @ relations[j], relations[j] / loadings[j])
    return chosen
