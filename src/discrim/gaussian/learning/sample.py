"""The rows behind some moments: the real ones, or else draws that stand in for them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Self, TypeAlias

import numpy as np

from discrim.core.arrays import as_float, like, reciprocal, take, to_host, total
from discrim.core.blocks import block
from discrim.core.rows import Rows
from discrim.core.types import Array
from discrim.gaussian.draws import drawn_residuals, root_of
from discrim.gaussian.learning.held_out import HeldOut, Profile, most_rows
from discrim.gaussian.learning.ties import mostly_one_value
from discrim.gaussian.screening import Columns
from discrim.moments.accumulate import deviations
from discrim.moments.codes import require_no_shared_code
from discrim.moments.moments import Moments

# Gives the training rows. It is called only if they are needed, as it may have to copy them.
Source: TypeAlias = Callable[[], Rows] | None
# Some of the held-out rows: a run of them, or their positions.
Some: TypeAlias = slice | np.ndarray
Residuals: TypeAlias = Callable[[Some], Array]

_NORMAL = 3.0  # kurtosis


class BatchError(ValueError):
    """The tables of a batch must be fitted one by one."""


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows to hold out, and the unit of each column.

    A unit is the total variance times the kurtosis. It ignores the labels, so it favours no column
    that fits them by chance, and it is large for a column whose variance rests on a few rows.

    Units are saved, and a wide table's fourth moments would be enough equations to solve for its
    rows. So there only a column of rare values, which its mean betrays anyway, has its own.
    """

    held: HeldOut
    residuals: Residuals  # some of them less their class means, written out only then
    units: np.ndarray  # (..., 1, p)
    drawn: bool = False
    in_scatter: bool = False  # a thin scatter is made of these very rows

    @classmethod
    def of(cls, moments: Moments, columns: Columns, source: Source, shrinks: bool = False) -> Self:
        """Take the rows from the scatter if it has them, else from `source`, else draw them."""
        variances = (moments.variances * columns.keep)[..., None, :]
        kept = kept_rows(moments)
        rows = kept or (source().with_weight() if source else None)
        if rows is None:
            if shrinks:
                moments.require_no_code()
            return cls(*_drawn(moments, columns), variances, drawn=True)
        profile = Profile.of(rows, moments.grand_mean, variances)
        if shrinks:
            squares = variances * moments.counts.sum()
            require_no_shared_code(replace(rows, names=moments.names), squares, profile.kurtosis)
        held = replace(HeldOut.of(rows, profile), flagged=columns.floor.any(axis=-1, keepdims=True))
        residuals = residuals_of(held.pick(rows.X), held, moments)
        kurtosis = profile.kurtosis
        wide = (held.distinct <= moments.n_features)[..., None]
        if wide.any():
            kurtosis = np.where(wide & ~mostly_one_value(rows, variances), _NORMAL, kurtosis)
        return cls(held, residuals, variances * kurtosis, in_scatter=kept is not None)


def wide_units(moments: Moments, columns: Columns, tied: Rows, at: np.ndarray) -> np.ndarray:
    """Return a wide table's units from the only columns that may hold rare values, and where."""
    variances = (moments.variances * columns.keep)[None]
    kurtosis = np.full(variances.shape, _NORMAL)
    if len(at):
        own = Profile.of(tied, moments.grand_mean[:, at], variances[:, at]).kurtosis
        kurtosis[:, at] = np.where(mostly_one_value(tied, variances[:, at]), own, _NORMAL)
    return np.asarray(variances * kurtosis)


def residuals_of(X: Array, held: HeldOut, moments: Moments) -> Residuals:
    """Subtract the class means from the held-out rows X."""

    def residuals(some: Some) -> Array:
        rows = block(X, some) if isinstance(some, slice) else take(X, some, -2)
        rows, codes = like(as_float(rows), moments.origin), held.codes[some]
        # In turn, as the sum of the two has lost digits if the origin is large.
        Z = deviations(rows, moments.origin, codes)
        Z -= take(moments.offset, codes, -2)
        return Z

    return residuals


def kept_rows(moments: Moments) -> Rows | None:
    """Return the training rows, if the scatter is kept as those."""
    rows = moments.scatter.real_rows()
    if rows is None:
        return None
    return replace(rows, X=deviations(rows.X, -moments.origin, rows.codes))


def _drawn(moments: Moments, columns: Columns) -> tuple[HeldOut, Residuals]:
    """Draw rows that a Gaussian sample with these very moments might have held."""
    if moments.origin.ndim > 2:
        raise BatchError("Rows are drawn for one table at a time.")
    counts, pooled = moments.counts, moments.scatter.pooled
    eligible = counts * (counts > 1)
    n = min(most_rows(len(counts), moments.n_features) // 2, int(10 * eligible.sum()))
    each = eligible.sum() / max(n, 1)  # the rows that a draw stands for
    codes = eligible.cumsum().searchsorted((np.arange(n) + 0.5) * each)

    def residuals(some: Some) -> Array:
        rng = np.random.default_rng(np.arange(n)[some][:1].sum())  # seeded by the first row
        Z = np.empty((len(codes[some]), moments.n_features))
        for k in [0] if pooled else np.unique(codes[some]).tolist():
            own = (codes[some] == k) | pooled
            Z[own] = _draw_class(moments, columns, k, own.sum(), rng)
        return like(Z * np.sqrt(1 - 1 / counts[codes[some], None]), moments.origin)

    weights = np.full(n, min(1, each))
    held = HeldOut(
        np.arange(n), codes, weights, np.ones(n), counts, counts, total(counts, -1), False
    )
    held = replace(held, flagged=columns.floor.any(axis=-1, keepdims=True))
    if moments.kind == "diagonal":  # its columns may be very many
        return held, residuals
    every = cache(lambda: residuals(slice(None)))
    return held, lambda some: every()[some, :]


def _draw_class(
    moments: Moments, columns: Columns, k: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    scatter = moments.scatter
    v = moments.degrees_of_freedom() if scatter.pooled else moments.counts[k] - 1
    if moments.kind == "diagonal":  # each column is a sample of its own
        normal = rng.standard_normal((count, moments.n_features))
        rest = rng.gamma(max(v - 1, 0) / 2, 2, normal.shape)
        return normal * np.sqrt(to_host(scatter.squares)[k].clip(0) / (normal**2 + rest))
    root = root_of(scatter.part(slice(k, k + 1)), columns)
    # An axis has either sign. Fixing one makes equal moments give equal draws.
    mean = to_host(moments.centred_means)[moments.counts.argmax()]
    signs = np.where(root @ (mean * reciprocal(columns.squares)) < 0, -1, 1)
    return drawn_residuals(root * signs[:, None], v, count, rng)
