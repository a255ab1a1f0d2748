"""Kernel values of wide sparse rows.

An entry in a rare column meets only the rows that share it. Common columns, such as those of
frequent words, are written out and multiplied by the tile.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from discrim.core.arrays import as_float
from discrim.core.types import Array
from discrim.kernel.functions import NAMES, Kernel, RowFunction
from discrim.kernel.svm.gram.simd import HEIGHT, LANES, exp2, product_tile
from discrim.kernel.svm.gram.space import Space
from discrim.kernel.svm.gram.tiles import LINEAR, POLY, RBF, SIGMOID, STRIP, Points, pack, tanh
from discrim.kernel.svm.jit import compiled
from discrim.kernel.svm.primitives import smaller

COMMON = 1 / 10  # the share of rows past which a column is quicker written out


class Compressed(NamedTuple):
    """Line i, a row or a column, has the entries from starts[i] up to starts[i + 1]."""

    starts: np.ndarray
    positions: np.ndarray
    values: np.ndarray


class Split(NamedTuple):
    """Rows, centred and scaled as `Points` are: their common columns, and their rare ones."""

    common: Points
    rare: Compressed
    norms: np.ndarray  # squared


class SparseSpace(Space):
    """The rows of X, split at the columns that are common among them."""

    def __init__(self, X: Array, kernel: Kernel, centre: np.ndarray) -> None:
        super().__init__(X, kernel, centre)
        counts = np.bincount(X.indices, minlength=X.shape[1])
        is_common = (counts > COMMON * X.shape[0]) | (centre != 0)
        self.common = np.flatnonzero(is_common)
        used = np.append(self.common, np.flatnonzero(~is_common & (counts > 0)))
        self.n_rare = len(used) - len(self.common)
        self.place = np.full(X.shape[1], -1, np.int32)  # of each column among those used
        self.place[used] = np.arange(len(used))
        self._splits: dict[type, Split] = {}

    def own(self, dtype: type) -> Split:
        """Return the rows of X, laid out in float32 or float64."""
        with self._lock:
            if dtype not in self._splits:
                self._splits[dtype] = self.split(self.X, dtype)
            return self._splits[dtype]

    def split(self, A: Array, dtype: type) -> Split:
        """Lay out any rows as those of X are."""
        A = A if sparse.issparse(A) else sparse.csr_array(as_float(A))
        kind, n = NAMES.index(self.kernel.name), A.shape[0]
        scale = {LINEAR: 1.0, RBF: 2 * self.kernel.gamma / math.log(2)}.get(kind, self.kernel.gamma)
        rows = Compressed(  # always in the same types, so as to compile once
            A.indptr.astype(np.intp),
            A.indices.astype(np.uint32),
            np.require(A.data, float, ["C", "W"]),
        )
        common = Points(np.empty((n, len(self.common) + 2), dtype), kind, self.kernel.degree)
        split = Split(common, _room(n, A.nnz, dtype), np.empty(n))
        _split(rows, self.place, self.centre[self.common], math.sqrt(scale), split)
        offset = 0.0 if kind == LINEAR else self.kernel.coef0 / 2
        with np.errstate(over="ignore"):
            common.X[:, -2] = -split.norms / 2 if kind == RBF else offset
        common.X[:, -1] = 1
        return split

    def against_all(self) -> RowFunction:
        """Return the function from any rows to their kernel values with those of X, in float64."""
        columns = Columns(self, np.float64, np.arange(self.X.shape[0]))

        def values(A: Array) -> np.ndarray:
            n = A.shape[0]
            return columns.values(self.split(A, np.float64), np.arange(n))[:n, : columns.n]

        return values

    def _norms(self, dtype: type) -> np.ndarray:
        return self.own(dtype).norms


class Columns:
    """Some rows of a `SparseSpace`, ready to be the columns of a kernel matrix."""

    def __init__(self, space: SparseSpace, dtype: type, index: np.ndarray) -> None:
        common, rare, _ = space.own(dtype)
        self.n = len(index)
        self.packed = pack(common, index).packed
        entries = int((rare.starts[index + 1] - rare.starts[index]).sum())
        self.rare = _room(space.n_rare + 1, entries, dtype)
        _transpose(rare, index, self.rare)

    def values(self, rows: Split, which: np.ndarray) -> np.ndarray:
        """Return k(rows[which], these rows), with spare rows and columns that fill out the tile."""
        which = which.take(np.arange(len(which) + -len(which) % HEIGHT), mode="clip")
        K = np.empty((len(which), len(self.packed) * LANES), self.packed.dtype)
        _fill(rows, which, self.packed, self.rare, K)
        return K


def against(kernel: Kernel, B: Array) -> RowFunction:
    """Do as `Kernel.against` does, several times faster where B is sparse."""
    if callable(kernel.name) or not sparse.issparse(B):
        return kernel.against(B)
    return SparseSpace(B, kernel, np.zeros(B.shape[1])).against_all()


def _room(lines: int, entries: int, dtype: type) -> Compressed:
    starts = np.zeros(lines + 1, np.intp)
    return Compressed(starts, np.empty(entries, np.uint32), np.empty(entries, dtype))


@compiled
def _split(
    rows: Compressed, place: np.ndarray, centre: np.ndarray, scale: float, split: Split
) -> None:
    """Fill `split`. An entry in a column that has no place adds only to its row's norm."""
    common, rare, count = split.common.X, split.rare, 0
    for i in range(len(common)):
        norm = 0.0
        for j in range(len(centre)):
            common[i, j] = -centre[j] * scale
        for entry in range(rows.starts[i], rows.starts[i + 1]):
            j, x = place[rows.positions[entry]], rows.values[entry]
            if 0 <= j < len(centre):
                common[i, j] = (x - centre[j]) * scale
                continue
            norm += (x * scale) * (x * scale)
            if j >= 0:
                rare.positions[count], rare.values[count] = j - len(centre), x * scale
                count += 1
        for j in range(len(centre)):
            norm += np.float64(common[i, j]) * common[i, j]
        split.norms[i], rare.starts[i + 1] = norm, count


@compiled
def _transpose(rows: Compressed, index: np.ndarray, columns: Compressed) -> None:
    """Sort the entries of rows[index] by column, by counting; `columns` has a spare line."""
    starts = columns.starts
    for row in index:
        for entry in range(np.uintp(rows.starts[row]), np.uintp(rows.starts[row + 1])):
            starts[rows.positions[entry] + 2] += 1
    total = 0
    for j in range(len(starts)):
        total = starts[j] = total + starts[j]
    for i in range(len(index)):
        for entry in range(np.uintp(rows.starts[index[i]]), np.uintp(rows.starts[index[i] + 1])):
            j = rows.positions[entry] + 1  # holds the next free entry, and at last the column's end
            columns.positions[starts[j]], columns.values[starts[j]] = i, rows.values[entry]
            starts[j] += 1


@compiled
def _fill(
    rows: Split, which: np.ndarray, packed: np.ndarray, columns: Compressed, K: np.ndarray
) -> None:
    """Multiply the common columns, add the rare ones, and turn the sums into kernel values."""
    (X, kind, degree), rare, _ = rows
    width = len(packed) * LANES
    for start in range(0, width, STRIP):
        for r in range(0, len(which), HEIGHT):
            some, out = which[r:], K[r:]
            for c in range(start, smaller(start + STRIP, width), LANES):
                product_tile(X, some, packed, c // LANES, out, c, 1)
    starts, positions, values = columns
    for r in range(len(which)):
        row = K[r]
        for entry in range(rare.starts[which[r]], rare.starts[which[r] + 1]):
            j, x = rare.positions[entry], rare.values[entry]
            for other in range(np.uintp(starts[j]), np.uintp(starts[j + 1])):
                row[positions[other]] += x * values[other]
        if kind == RBF:
            for c in range(width):
                row[c] = exp2(smaller(row[c], np.float32(0)))
        elif kind == SIGMOID:
            for c in range(width):
                row[c] = tanh(row[c])
        elif kind == POLY:
            for c in range(width):
                row[c] = row[c] ** degree
