"""Dense rows laid out for the tile, and strips of kernel values computed from them."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from discrim.core.arrays import dense
from discrim.core.blocks import block_size, spans
from discrim.core.types import Array
from discrim.kernel.functions import NAMES, Kernel
from discrim.kernel.svm.gram.simd import HEIGHT, LANES, exp2, gaussian_tile, product_tile
from discrim.kernel.svm.jit import compiled, compiled_sums, helper
from discrim.kernel.svm.primitives import smaller

LINEAR, RBF, POLY, SIGMOID, PRECOMPUTED = range(len(NAMES))
STRIP = 8 * LANES  # columns of kernel values computed at a time
DENSE_CELLS = 2**23  # sparse rows may always be written out up to this size


class Points(NamedTuple):
    """Rows as the tile reads them.

    A row of X is (x, o, 1), with x centred and scaled by gamma. A panel holds (z, 1, o), so the
    product x.z + o_x + o_z is the argument of the kernel: o is coef0 / 2, or -|x|^2 / 2 for the
    RBF kernel. For a precomputed kernel, X is the kernel matrix.
    """

    X: np.ndarray
    kind: int
    degree: int


class Panels(NamedTuple):
    """Some rows of `Points`, packed feature-major in panels of `LANES`, as the tile's columns."""

    rows: np.ndarray
    packed: np.ndarray


def embed(X: Array, kernel: Kernel, centre: np.ndarray, dtype: type) -> Points:
    """Lay out the rows of X as `Points` of float32 or float64."""
    kind = NAMES.index(kernel.name)
    scale, offset = (1.0, 0.0) if kind == LINEAR else (kernel.gamma, kernel.coef0 / 2)
    by_norm = kind == RBF and dtype is np.float32
    if kind == RBF:  # float64 takes differences, which do not cancel however narrow the kernel
        scale, offset = scale / math.log(2) * (2 if by_norm else 1), 0.0
    out: np.ndarray = np.empty((X.shape[0], X.shape[1] + 2), dtype)
    for span in spans(len(out), block_size(X, X.shape[1])):
        rows = dense(X[span])
        rows = np.require(rows, np.float32 if rows.dtype == np.float32 else float, ["C", "W"])
        _embed(rows, centre, math.sqrt(scale), by_norm, offset, out[span])
        out[span, -1] = 1.0 if by_norm or kind != RBF else 0.0
    return Points(out, kind, kernel.degree)


def worth_tiling(X: Array) -> bool:
    """Tell whether rows are dense, or sparse but quicker and small enough when written out."""
    if not sparse.issparse(X):
        return True
    n, p = X.shape
    return n * p <= max(DENSE_CELLS, 3 * X.nnz) and p <= 1000 + 100 * (X.nnz / n) ** 2 / p


@compiled_sums
def _embed(
    X: np.ndarray, centre: np.ndarray, scale: float, by_norm: bool, offset: float, out: np.ndarray
) -> None:
    n, p = X.shape
    for i in range(n):
        norm = 0.0
        for j in range(p):
            out[i, j] = (X[i, j] - centre[j]) * scale
            norm += np.float64(out[i, j]) * out[i, j]
        out[i, p] = -norm / 2 if by_norm else offset


def pack(points: Points, rows: np.ndarray) -> Panels:
    """Return some rows as panels."""
    p = 0 if points.kind == PRECOMPUTED else points.X.shape[1]
    panels = Panels(rows, np.empty((-(-len(rows) // LANES), p, LANES), points.X.dtype))
    fill_panels(points.X, panels)
    return panels


@compiled
def fill_panels(X: np.ndarray, panels: Panels) -> None:
    """Copy the rows into place; the last one fills out the last panel."""
    rows, packed = panels
    p = packed.shape[1]
    for i in range(len(packed) * LANES if p else 0):
        row, panel, lane = rows[smaller(i, len(rows) - 1)], i // LANES, i % LANES
        for j in range(p - 2):
            packed[panel, j, lane] = X[row, j]
        packed[panel, p - 2, lane], packed[panel, p - 1, lane] = X[row, p - 1], X[row, p - 2]


@helper
def tanh(x: float) -> float:
    """Return tanh x to within rounding of 1, in a form that vectorises."""
    e = exp2(abs(x) * (-2 / math.log(2)))
    return math.copysign((1 - e) / (1 + e), x)


@helper
def fill_strip(
    points: Points, rows: np.ndarray, panels: Panels, start: int, width: int, strip: np.ndarray
) -> None:
    """Set strip[r, c] = k(rows[r], packed row start + c), for `HEIGHT` rows and c < width."""
    height = len(rows)  # not the constant, for which LLVM would compile each loop six times
    if points.kind == PRECOMPUTED:
        for r in range(height):
            for c in range(width):
                strip[r, c] = points.X[rows[r], np.uintp(panels.rows[np.uintp(start + c)])]
        return
    degree = points.degree if points.kind == POLY else 1
    for column in range(0, width, LANES):
        panel = (start + column) // LANES
        if points.kind == RBF:
            gaussian_tile(points.X, rows, panels.packed, panel, strip, column, degree)
        else:
            product_tile(points.X, rows, panels.packed, panel, strip, column, degree)
    if points.kind == SIGMOID:
        for r in range(height):
            for c in range(width):
                strip[r, c] = tanh(strip[r, c])


@helper
def add_strip(
    weights: np.ndarray, strip: np.ndarray, width: int, out: np.ndarray, start: int
) -> None:
    """Add the weighted rows of a strip to out[start : start + width], in float64."""
    for c in range(width):
        total = 0.0
        for r in range(HEIGHT):
            total += weights[r] * strip[r, c]
        out[np.uintp(start + c)] += total  # unsigned: a test for negative indices is not vectorised
