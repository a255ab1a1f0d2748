"""Linear and quadratic functions of a row, laid out so that a block takes a few matrix products.

Each maps (..., n, p) to (..., n, q). `for_dtype` returns the cheapest arrangement of the same
function whose rounding error is still negligible.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import as_float, is_sparse, namespace, on_host, reciprocal, squared_norms
from discrim.core.blocks import FEW_CLASSES, block_size, spans
from discrim.core.types import Array, Caching, DType


def _allowed(dtype: DType, example: Array) -> float:
    """Return how large the terms of a sum may be for its rounding in `dtype` to be negligible."""
    info = namespace(example).finfo(dtype)
    return tolerances.SCORE_ERROR[info.bits // 8] / float(info.eps)


def _product(X: Array, weights: Array) -> Array:
    """Return X weights'; with few outputs, stored so that later loops run along the rows."""
    if is_sparse(X) or weights.shape[-2] > FEW_CLASSES:
        return X @ weights.mT
    if X.shape[-1] == 1:
        return (weights * X.mT).mT
    if type(X) is np.ndarray and X.size > 2**15 and X.ndim == weights.ndim == 2:
        q, p = weights.shape
        if X.flags.c_contiguous and 1 < q <= min(p // 10, 7):
            return _by_tiles(X, weights)
    return (weights @ X.mT).mT


def _by_tiles(X: np.ndarray, weights: np.ndarray, height: int = 32) -> np.ndarray:
    """Multiply a few rows at a time, while they are in the cache, by each vector of weights.

    A matrix product would first copy X, which for so few outputs costs more than the arithmetic.
    """
    n, p = X.shape
    q = len(weights)
    whole = n - n % height
    values = np.empty((q, n), np.result_type(X, weights))
    tiles = X[:whole].reshape(-1, 1, height, p) @ weights[:, :, None]
    values[:, :whole] = tiles.swapaxes(0, 1).reshape(q, whole)
    values[:, whole:] = weights @ X[whole:].T
    return values.T


def after_ones(X: Array, centre: Array) -> Array:
    """Return each row x as the column (1, x - centre), so that one product maps and shifts it."""
    *batch, n, p = X.shape
    D = namespace(X).empty((*batch, p + 1, n), dtype=X.dtype, device=X.device)
    D[..., 0, :] = 1
    D[..., 1:, :] = (X - centre).mT
    return D


def _squared_lengths(maps: Array, columns: Array) -> Array:
    """Return |A_k x|^2 for maps (..., K, h, w) and columns (..., w, n), in one matrix product."""
    xp = namespace(maps)
    *batch, K, height, width = maps.shape
    if columns.shape[-1] == 1:
        return squared_norms(maps @ columns[..., None, :, :], axis=-2)
    Z = xp.reshape(maps, (*batch, K * height, width)) @ columns
    return squared_norms(xp.reshape(Z, (*Z.shape[:-2], K, height, -1)), axis=-2)


class _Arranged(Caching):
    """A form that remembers its arrangement for each dtype."""

    def for_dtype(self, dtype: DType) -> Self:
        """Return the same function, to be computed in `dtype` where that costs no accuracy."""
        if dtype not in self._copies:
            with np.errstate(all="ignore"):  # an overflow shows in the scores, which are retaken
                self._copies[dtype] = self._arrange(dtype)
        return self._copies[dtype]

    def _arrange(self, dtype: DType) -> Self:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Polynomial(_Arranged):
    """f(x) = d^2 square' + d linear' + constant, where d = x - centre."""

    centre: Array | None  # (..., 1, p), or None for zero
    spread: Array  # (..., 1, p): how far from the centre rows usually lie
    linear: Array  # (..., q, p)
    constant: Array  # (..., 1, q)
    square: Array | None = None  # (..., q, p), or None for zero

    def __call__(self, X: Array) -> Array:
        """Evaluate on a block of rows."""
        if is_sparse(X) and self.centre is None:
            D = X.astype(self.linear.dtype, copy=False)
        else:
            D = as_float(X, self.linear.dtype)
            D = D if self.centre is None else D - self.centre
        values = _product(D, self.linear)
        if self.square is not None:
            values += _product(D * D, self.square)
        values += self.constant
        return values

    def block_size(self, X: Array) -> int:
        """Return the rows per block."""
        q, p = self.linear.shape[-2:]
        if is_sparse(X) and self.centre is None:
            return block_size(X, q + X.nnz // X.shape[0], least=64)
        streams = self.centre is None and self.square is None and X.dtype == self.linear.dtype
        return block_size(X, q + (p // 4 if streams else p), least=min(q, 256))

    def magnitude(self) -> float:
        """Return the usual size of the terms that are summed; rounding is in proportion to it."""
        xp = namespace(self.linear)
        if self.square is None:
            return float(xp.sqrt(xp.max(squared_norms(self.linear * self.spread))))
        # The terms cancel only near the peak of a quadratic, so that is where to measure them.
        at_peak = squared_norms(self.linear * reciprocal(xp.sqrt(xp.abs(self.square))))
        return float(xp.max(at_peak)) + self.linear.shape[-1] / 2

    def is_accurate(self) -> bool:
        """Tell whether float64 holds the sum of the terms to enough digits."""
        return self.magnitude() * tolerances.EPSILON < tolerances.EXPANSION_ERROR

    def difference(self, cls: type["Polynomial"]) -> "Polynomial":
        """Return the second of two linear functions minus the first, as a `cls`."""
        linear = self.linear[..., 1:, :] - self.linear[..., :1, :]
        constant = self.constant[..., 1:] - self.constant[..., :1]
        return cls(self.centre, self.spread, linear, constant)

    def about(self, centre: Array | None) -> Self:
        """Return the same function, expanded about another centre."""
        assert self.centre is not None
        shift = -self.centre if centre is None else centre - self.centre
        constant = self.constant + shift @ self.linear.mT
        linear = self.linear
        if self.square is not None:
            constant = constant + (shift * shift) @ self.square.mT
            linear = linear + 2 * self.square * shift
        spread = self.spread + namespace(shift).abs(shift)
        return replace(self, centre=centre, spread=spread, linear=linear, constant=constant)

    def _arrange(self, dtype: DType) -> Self:
        allowed = _allowed(dtype, self.linear)
        form = self.about(None)  # without the centring, if the terms stay small enough
        if not form.magnitude() < allowed:
            centred = self.about(as_float(as_float(self.centre, dtype)))
            if not centred.magnitude() < allowed:  # float64 then, and centred only if that helps
                return form if form.magnitude() < 4 * centred.magnitude() else centred
            form = centred
        parts = {name: getattr(form, name) for name in ("centre", "linear", "constant", "square")}
        return replace(form, **{k: as_float(x, dtype) for k, x in parts.items() if x is not None})


class Contrast(Polynomial):
    """Two linear functions up to a constant per row: zero, and their difference. Half the work."""

    def __call__(self, X: Array) -> Array:
        """Evaluate on a block of rows."""
        second = super().__call__(X).mT
        xp = namespace(second)
        return xp.concat([xp.zeros_like(second), second], axis=-2).mT

    def block_size(self, X: Array) -> int:
        """Return the rows per block."""
        return min(super().block_size(X), block_size(X, 8))


@dataclass(frozen=True, eq=False)
class Triangular(_Arranged):
    """f_k(x) = constant_k - |A_k (1, x - centre)|^2, for lower triangular maps A_k."""

    centre: Array  # (..., 1, p)
    spread: Array  # (..., 1, p)
    panels: list[Array]  # strips of the A_k, cut off where the zeros begin: (..., K, h, w)
    constant: Array  # (..., 1, K)
    size: float  # the usual size of the terms that are summed

    @classmethod
    def of(cls, centre: Array, spread: Array, means: Array, lower: Array, constant: Array) -> Self:
        """Arrange -|lower_k (x - centre - means_k)|^2 / 2 + constant_k."""
        xp = namespace(lower)
        p = lower.shape[-1]
        lower = lower * 0.5**0.5
        shift = -(lower @ means[..., None])
        strips = spans(p, max(26, min(p // 6, 128))) if on_host(lower) else [slice(0, p)]
        panels = [xp.concat([shift[..., s, :], lower[..., s, : s.stop]], axis=-1) for s in strips]
        size = xp.max(xp.sum(squared_norms(lower * spread[..., None, :]), axis=-1)) ** 0.5
        return cls(centre, spread, panels, constant, float(size))

    def __call__(self, X: Array) -> Array:
        """Evaluate on a block of rows."""
        xp = namespace(self.centre)
        n = X.shape[-2]
        D = after_ones(as_float(X, self.constant.dtype), self.centre)
        values = self.constant.mT
        for panel in self.panels:
            K, height, width = panel.shape[-3:]
            step = block_size(X, n * height)
            columns = D[..., :width, :]
            if step >= K:
                values = values - _squared_lengths(panel, columns)
            else:
                parts = [_squared_lengths(panel[..., s, :, :], columns) for s in spans(K, step)]
                values = values - xp.concat(parts, axis=-2)
        return values.mT

    def block_size(self, X: Array) -> int:
        """Return the rows per block."""
        K, height = self.panels[0].shape[-3:-1]
        return block_size(X, min(K, 16) * height + K, least=min(16 * X.shape[-1], 512))

    def _arrange(self, dtype: DType) -> Self:
        if dtype == self.constant.dtype or not self.size < _allowed(dtype, self.centre):
            return replace(self)  # a copy, or the cache would keep this form alive in a cycle
        centre = as_float(self.centre, dtype)
        shift = as_float(centre) - self.centre
        panels = []
        for panel in self.panels:
            moved = namespace(panel).asarray(panel, copy=True)
            moved[..., :1] += panel[..., 1:] @ shift[..., None, :, : panel.shape[-1] - 1].mT
            panels.append(as_float(moved, dtype))
        return replace(self, centre=centre, panels=panels, constant=as_float(self.constant, dtype))
