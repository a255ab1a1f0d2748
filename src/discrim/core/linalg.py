"""Linear algebra over leading batch axes, in any array-API library."""

import numpy as np
from scipy.linalg import lapack

from discrim.core import tolerances
from discrim.core.arrays import namespace, on_host, zeros
from discrim.core.blocks import spans
from discrim.core.threads import parallel_map
from discrim.core.types import Array

_SMALL = 16  # columns; LAPACK inverts a larger matrix faster than NumPy's own loops
_LARGE = 48  # columns; a smaller matrix is not worth a thread
_PANEL = 64  # the most columns that LAPACK reflects at once
_STRIP = 128  # columns of a triangle in one product


def diagonal(matrices: Array) -> Array:
    """Return the diagonals of a stack of matrices."""
    if type(matrices) is np.ndarray:
        return matrices.diagonal(0, -2, -1)
    return namespace(matrices).linalg.diagonal(matrices)


def add_diagonal(matrices: Array, values: Array) -> Array:
    """Return `matrices + diag(values)`."""
    xp = namespace(matrices)
    identity = xp.eye(matrices.shape[-1], dtype=xp.bool, device=matrices.device)
    return xp.where(identity, (diagonal(matrices) + values)[..., None], matrices)


def outer_scaled(matrices: Array, scale: Array) -> Array:
    """Return `diag(scale) @ matrices @ diag(scale)`."""
    scaled = matrices * scale[..., :, None]
    scaled *= scale[..., None, :]
    return scaled


def eigen(matrices: Array) -> tuple[Array, Array]:
    """Decompose symmetric matrices. An eigenvalue that is rounding alone becomes zero."""
    xp = namespace(matrices)
    values, vectors = _eigh(matrices)
    return xp.where(values > tolerances.RANK * values[..., -1:], values, 0.0), vectors


def _eigh(matrices: Array) -> tuple[Array, Array]:
    """Give each thread whole matrices, since LAPACK gains little from sharing one."""
    p = matrices.shape[-1]
    if not on_host(matrices) or p < _LARGE or matrices.size <= p * p:
        return namespace(matrices).linalg.eigh(matrices)
    parts = parallel_map(np.linalg.eigh, matrices.reshape(-1, p, p))
    values, vectors = map(np.stack, zip(*parts, strict=True))
    return values.reshape(matrices.shape[:-1]), vectors.reshape(matrices.shape)


def tridiagonalize(
    matrix: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find orthonormal axes on which a symmetric matrix is tridiagonal. It is overwritten.

    Return the diagonal, the entries beside it, and the coordinates of the rows on those axes.
    """
    room = _PANEL * (len(matrix) + len(rows) + 2 * _PANEL)
    reflectors, diagonal, beside, factors, _ = lapack.dsytrd(matrix.T, 1, room, overwrite_a=True)
    rows = np.array(rows, order="F")
    # The reflections leave the first axis as it is.
    rest = lapack.dormqr("R", "N", reflectors[1:, :-1], factors, rows[:, 1:], room, True)[0]
    rows[:, 1:] = rest
    return diagonal, beside, rows


def times_lower(X: Array, lower: Array) -> Array:
    """Return XL' for lower triangles L, and skip most of the zeros of large ones."""
    p = lower.shape[-1]
    if p < 3 * _STRIP or not on_host(lower):
        return X @ lower.mT
    strips = [X[..., : some.stop] @ lower[..., some, : some.stop].mT for some in spans(p, _STRIP)]
    return np.concatenate(strips, axis=-1)


def inverse_cholesky(matrices: Array) -> Array:
    """Return L^-1 where LL' is the matrix, and NaN for one that is not positive definite."""
    xp = namespace(matrices)
    try:
        return _invert_lower(xp.linalg.cholesky(matrices))
    except getattr(xp.linalg, "LinAlgError", np.linalg.LinAlgError):  # torch has one of its own
        if matrices.ndim == 2:
            return matrices * xp.nan
        return xp.stack([inverse_cholesky(matrix) for matrix in xp.unstack(matrices)])


def invert_blocks(A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the inverses and log determinants of positive definite matrices, of shape (m, m, n).

    Many small ones are eliminated together, in place, as LAPACK's calls would cost more than that.
    """
    m, _, n = A.shape
    if m > _SMALL or n < m:
        inverses, logdet = zip(*map(_invert_block, np.ascontiguousarray(A.T)), strict=True)
        return np.array(inverses).T, np.array(logdet)
    pivots = np.empty((m, n))
    for j in range(m):
        pivots[j] = A[j, j]
        A[j, j] = 1
        row = A[j] / pivots[j]
        column = A[:, j].copy()
        A[:, j] = 0
        A -= column[:, None] * row
        A[j] = row
    return A, np.log(pivots).sum(axis=0)


def _invert_block(A: np.ndarray) -> tuple[np.ndarray, float]:
    lower, failed = lapack.dpotrf(A.T, lower=True)
    if failed:  # rounding has made it indefinite
        return np.linalg.pinv(A, hermitian=True), np.linalg.slogdet(A)[1]
    root = lapack.dtrtri(lower, lower=True)[0]
    return root.T @ root, 2 * np.log(lower.diagonal()).sum()


def _invert_lower(lower: Array) -> Array:
    """Invert by halves, so that the work is matrix products and skips the zero triangle."""
    p = lower.shape[-1]
    if p <= (24 if on_host(lower) else 1024):
        return namespace(lower).linalg.inv(lower)
    h = p // 2
    first = _invert_lower(lower[..., :h, :h])
    last = _invert_lower(lower[..., h:, h:])
    inverse = zeros(lower.shape, lower)
    inverse[..., :h, :h] = first
    inverse[..., h:, h:] = last
    inverse[..., h:, :h] = -(last @ (lower[..., h:, :h] @ first))
    return inverse
