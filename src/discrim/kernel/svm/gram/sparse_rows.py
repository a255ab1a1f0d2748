"""Kernel values of wide sparse rows.

An entry in a rare column meets only the rows that share it. Well-filled columns, such as common
words, are written out and multiplied by BLAS.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from discrim.core.arrays import as_float
from discrim.core.types import Array
from discrim.kernel.functions import NAMES, Kernel
from discrim.kernel.svm.gram.simd import exp2
from discrim.kernel.svm.gram.tiles import POLY, RBF, SIGMOID, tanh
from discrim.kernel.svm.jit import compiled
from discrim.kernel.svm.primitives import smaller

Compressed = tuple[np.ndarray, np.ndarray, np.ndarray]


def against(kernel: Kernel, B: Array) -> Callable[[Array], np.ndarray]:
    """Do as `Kernel.against` does, several times faster where B is sparse."""
    if callable(kernel.name) or not sparse.issparse(B):
        return kernel.against(B)
    columns = _compressed(B.tocsc())
    common = np.flatnonzero(np.diff(columns[0]) > B.shape[0] / 8)
    place = np.full(B.shape[1], -1)
    place[common] = np.arange(len(common))
    filled, norms = _split(_compressed(B), place, len(common))
    filled = np.ascontiguousarray(filled.T)
    kind = NAMES.index(kernel.name)

    def values(A: Array) -> np.ndarray:
        rows = _compressed(A if sparse.issparse(A) else sparse.csr_array(as_float(A)))
        written, own_norms = _split(rows, place, len(common))
        K = written @ filled
        _add_rare(K, rows, columns, place)
        _finish(K, own_norms, norms, kind, kernel.gamma, kernel.degree, kernel.coef0)
        return K

    return values


def _compressed(A: Array) -> Compressed:
    """Return the arrays of a CSR or CSC matrix, always in the same types, so as to compile once."""
    return A.indptr.astype(np.intp), A.indices.astype(np.uint32), A.data.astype(float)


def _split(rows: Compressed, place: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns that have a place, written out, and the rows' squared norms."""
    n = len(rows[0]) - 1
    written, norms = np.zeros((n, width)), np.zeros(n)
    _write_out(rows, place, written, norms)
    return written, norms


@compiled
def _write_out(rows: Compressed, place: np.ndarray, written: np.ndarray, norms: np.ndarray) -> None:
    starts, columns, x = rows
    for i in range(len(norms)):
        for entry in range(starts[i], starts[i + 1]):
            norms[i] += x[entry] ** 2
            if place[columns[entry]] >= 0:
                written[i, place[columns[entry]]] = x[entry]


@compiled
def _add_rare(K: np.ndarray, rows: Compressed, columns: Compressed, place: np.ndarray) -> None:
    (row_starts, row_columns, x), (column_starts, column_rows, z) = rows, columns
    for i in range(len(K)):
        for entry in range(row_starts[i], row_starts[i + 1]):
            j, value = row_columns[entry], x[entry]
            if place[j] < 0:
                for other in range(np.uintp(column_starts[j]), np.uintp(column_starts[j + 1])):
                    K[i, column_rows[other]] += value * z[other]


@compiled
def _finish(
    K: np.ndarray,
    own_norms: np.ndarray,
    norms: np.ndarray,
    kind: int,
    gamma: float,
    degree: int,
    coef0: float,
) -> None:
    """Turn products into kernel values."""
    rate = gamma / math.log(2)
    for i in range(len(K)):
        norm = own_norms[i]
        if kind == RBF:
            for c in range(len(norms)):
                K[i, c] = exp2(smaller(rate * (2 * K[i, c] - norm - norms[c]), 0.0))
        elif kind == POLY:
            for c in range(len(norms)):
                K[i, c] = (gamma * K[i, c] + coef0) ** degree
        elif kind == SIGMOID:
            for c in range(len(norms)):
                K[i, c] = tanh(gamma * K[i, c] + coef0)
