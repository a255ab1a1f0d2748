"""Moments: class counts, means and scatter, which merge exactly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from discrim.core import tolerances
from discrim.core.arrays import Array, like, namespace, take, to_host, total
from discrim.core.errors import listed, name_columns
from discrim.core.inputs import Names, require_finite, require_same_names
from discrim.core.labels import union
from discrim.core.memory import require_memory
from discrim.core.rows import Rows, require_two_classes
from discrim.moments.accumulate import deviations, origins
from discrim.moments.scatter import Diagonal, Scatter, Thin, is_wide, measure, spread_out, stacked


@dataclass(frozen=True, eq=False, repr=False)
class Moments:
    """All that the Gaussian models need to know of their rows.

    `summarize` makes them. They are immutable, and `a + b` holds the moments of the rows of both.

    Attributes
    ----------
    classes : ndarray of shape (K,)
        The sorted labels.
    counts : ndarray of shape (K,)
        The total weight of each class; zero for one that is declared but has no rows.
    origin, offset : array of shape (..., K, p)
        The class means are their sum. Kept apart, they lose no digits to a large offset.
    scatter : Diagonal, Dense or Thin
        The sums of squares and products about the class means.
    names : tuple of str, or None
        The column names.
    precision : float
        The machine epsilon of the input's dtype.
    """

    classes: np.ndarray
    counts: np.ndarray
    origin: Array
    offset: Array
    scatter: Scatter
    names: Names = None
    precision: float = tolerances.EPSILON

    @classmethod
    def of(cls, rows: Rows, kind: str) -> Self:
        """Summarise rows in one pass, with a scatter of the given kind."""
        xp, counts, (n, p) = namespace(rows.X), rows.counts, rows.X.shape[-2:]
        require_memory(
            8 * 12 * len(counts) * p,
            f"The means of {len(counts):,} classes in {p:,} columns",
            "Use fewer columns, and check that y holds class labels.",
        )
        if rows.weights is not None:
            n = int(xp.count_nonzero(rows.weights))
        with np.errstate(all="ignore"):
            origin = origins(rows, counts)
            if kind != "diagonal" and is_wide(n, p):
                scatter = _thin(rows, origin, kind == "pooled")
                offset = scatter.offset
            else:
                divisors = like(np.where(counts > 0, counts, 1.0)[:, None], origin)
                offset, scatter = measure(rows, origin, divisors, kind)
            if not xp.all(xp.isfinite(scatter.squares)):
                require_finite(rows.X, rows.names, rows.weights)
                raise _too_large(scatter, rows.names)
        moments = cls(rows.classes, counts, origin, offset, scatter, rows.names, _precision(rows.X))
        return moments._recentred()

    @property
    def kind(self) -> str:
        """The kind of scatter: "pooled", "class" or "diagonal"."""
        if isinstance(self.scatter, Diagonal):
            return "diagonal"
        return "pooled" if self.scatter.pooled else "class"

    @property
    def n_features(self) -> int:
        """The number of columns, p."""
        return self.origin.shape[-1]

    @property
    def means(self) -> Array:
        """The class means, of shape (..., K, p)."""
        return self.origin + self.offset

    @cached_property
    def grand_mean(self) -> Array:
        """The mean of all rows, of shape (..., 1, p)."""
        k = int(self.counts.argmax())
        base, shares = self.origin[..., k : k + 1, :], self.counts / self.counts.sum()
        return base + like(shares[None], base) @ ((self.origin - base) + self.offset)

    @cached_property
    def centred_means(self) -> Array:
        """The class means minus the grand mean; zero for a class without rows."""
        centred = (self.origin - self.grand_mean) + self.offset
        return (
            centred
            if self.counts.all()
            else centred * like(1.0 * (self.counts > 0), centred)[:, None]
        )

    @property
    def squares(self) -> Array:
        """The diagonal of the pooled within-class scatter, of shape (..., p)."""
        return total(self.scatter.squares, -2)[..., 0, :]

    @cached_property
    def constant(self) -> Array:
        """Where a column varies within a class by rounding alone, of shape (..., K, p)."""
        with np.errstate(over="ignore"):
            rounding = (tolerances.CONSTANT * self.origin) ** 2
            return self.scatter.squares <= like(self.counts[:, None], self.origin) * rounding

    @property
    def within(self) -> Array:
        """W, the pooled within-class sums of squares and products, of shape (..., p, p)."""
        return self.pooled().class_scatter[..., 0, :, :]

    @property
    def between(self) -> Array:
        """B, the between-class sums of squares and products, of shape (..., p, p)."""
        rows = self.centred_means * like(np.sqrt(self.counts)[:, None], self.origin)
        return rows.mT @ rows

    @property
    def class_scatter(self) -> Array:
        """Each class's scatter, of shape (..., K, p, p); (..., 1, p, p) if it is pooled."""
        if isinstance(self.scatter, Diagonal):
            raise ValueError("Moments with scatter='diagonal' hold no products of columns.")
        return (
            self.scatter.as_dense() if isinstance(self.scatter, Thin) else self.scatter
        ).matrices

    def degrees_of_freedom(self, ddof: float = 1) -> float:
        """Return N - ddof K, counting the classes that have rows."""
        return float(self.counts.sum() - ddof * np.count_nonzero(self.counts))

    def pooled(self) -> Self:
        """Return these moments with the scatter summed over the classes."""
        if isinstance(self.scatter, Diagonal) or self.scatter.pooled:
            return self
        return replace(self, scatter=self.scatter.as_pooled())

    def select(self, columns: Sequence[int | str] | np.ndarray) -> Self:
        """Return the moments of some columns, given by position, by name or as a mask."""
        positions = np.asarray(columns)
        if positions.dtype.kind in "UO":
            position = {name: j for j, name in enumerate(self.names or ())}
            if unknown := [name for name in positions.tolist() if name not in position]:
                raise ValueError(f"The moments have no column named {listed(unknown)}.")
            positions = np.array([position[name] for name in positions.tolist()])
        positions = np.arange(self.n_features)[positions]
        return replace(
            self,
            origin=take(self.origin, positions, -1),
            offset=take(self.offset, positions, -1),
            scatter=self.scatter.select(positions),
            names=self.names and tuple(self.names[j] for j in positions),
        )

    def widened(self, names: Sequence[str]) -> Self:
        """Return the moments of the columns `names`, where a new column is zero in every row.

        That is what the indicator of a category level is, in the rows before the level appears.
        """
        position = {name: j for j, name in enumerate(names)}
        positions, count = np.array([position[name] for name in self.names or ()]), len(names)
        return replace(
            self,
            origin=spread_out(self.origin, positions, count, -1),
            offset=spread_out(self.offset, positions, count, -1),
            scatter=self.scatter.widened(positions, count),
            names=tuple(names),
        )

    def with_classes(self, classes: np.ndarray) -> Self:
        """Return these moments over sorted `classes` that include their own."""
        if len(classes) == len(self.classes):
            return self
        positions, count = classes.searchsorted(self.classes), len(classes)
        return replace(
            self,
            classes=classes,
            counts=spread_out(self.counts, positions, count, -1),
            origin=spread_out(self.origin, positions, count, -2),
            offset=spread_out(self.offset, positions, count, -2),
            scatter=self.scatter.regrouped(positions, count),
        )

    @np.errstate(all="ignore")
    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        self._require_same_layout(other)
        xp, classes = namespace(self.origin), union(self.classes, other.classes)
        a, b = self.with_classes(classes), other.with_classes(classes)
        counts = a.counts + b.counts
        share = (b.counts / np.where(counts > 0, counts, 1.0))[:, None]
        origin = xp.where(like(a.counts[:, None] > 0, a.origin), a.origin, b.origin)
        shift = b.origin - origin
        gap = (shift + b.offset) - a.offset
        if isinstance(a.scatter, Thin) and isinstance(b.scatter, Thin):
            scatter: Scatter = stacked([a.scatter, b.scatter.shifted(shift)])
        else:  # W = W_a + W_b + n_a n_b / n (m_b - m_a)(m_b - m_a)'
            first: Any = a.scatter.as_dense() if isinstance(a.scatter, Thin) else a.scatter
            second = b.scatter.as_dense() if isinstance(b.scatter, Thin) else b.scatter
            scatter = first.plus(second, gap * like(np.sqrt(a.counts[:, None] * share), gap))
        offset, names = a.offset + like(share, gap) * gap, a.names or b.names
        if not xp.all(xp.isfinite(scatter.squares)):
            raise _too_large(scatter, names)
        precision = max(a.precision, b.precision)
        total = Moments(classes, counts, origin, offset, scatter, names, precision)
        return total if isinstance(scatter, Thin) else total._recentred()

    def __radd__(self, other: int) -> Self:
        return self if other == 0 else NotImplemented  # so that `sum` works

    def __repr__(self) -> str:
        return (
            f"Moments({self.counts.sum():.10g} rows, {self.n_features} columns, "
            f"{len(self.classes)} classes, scatter={self.kind!r})"
        )

    def _require_same_layout(self, other: "Moments") -> None:
        if (ours := namespace(self.origin)) is not (theirs := namespace(other.origin)):
            raise ValueError(
                f"Batches must use the same namespace; got {ours.__name__} and {theirs.__name__}."
            )
        if self.names and other.names:
            require_same_names(other.names, self.names)
        if (self.n_features, self.kind) != (other.n_features, other.kind):
            raise ValueError(f"Moments need the same columns and scatter: {self} and {other}.")

    def _recentred(self) -> Self:
        """Move the origins to the means, so that no training row is kept as it was."""
        scatter, origin = self.scatter, self.means
        if isinstance(scatter, Thin):
            if sparse.issparse(scatter.rows):
                return self
            scatter = scatter.shifted(self.origin - origin)
        offset = self.offset - (origin - self.origin)
        return replace(self, origin=origin, offset=offset, scatter=scatter)


def require_moments(moments: Any) -> None:
    """Refuse an argument of `fit_moments` that is not the moments of two classes or more."""
    if not isinstance(moments, Moments):
        raise TypeError(f"fit_moments needs the result of summarize; got {type(moments)}.")
    require_two_classes(moments.classes[moments.counts > 0])


def _too_large(scatter: Scatter, names: Names) -> ValueError:
    *_, j = np.argwhere(~np.isfinite(to_host(scatter.squares)))[0]
    return ValueError(
        f"The values in {name_columns([j], names)} are too large to square. Rescale it."
    )


def _thin(rows: Rows, origin: Array, pooled: bool) -> Any:
    if rows.weights is not None:
        rows = rows.take(rows.weighted())
    codes = np.array(to_host(rows.codes))
    weights = np.ones(len(codes)) if rows.weights is None else to_host(rows.weights)
    return Thin(deviations(rows.X, origin, rows.codes), codes, weights, len(rows.classes), pooled)


def _precision(X: Array) -> float:
    xp = namespace(X)
    if X.dtype != xp.float64 and xp.isdtype(X.dtype, "real floating"):
        return max(float(xp.finfo(X.dtype).eps), tolerances.EPSILON)
    return tolerances.EPSILON
