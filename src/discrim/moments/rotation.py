"""Moments that hold a wide scatter without the rows that it came from."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.linalg import helmert

from discrim.core import tolerances
from discrim.core.arrays import dense, is_sparse, on_host, reciprocal, squared_norms
from discrim.core.errors import TooLargeError
from discrim.core.memory import require_memory
from discrim.core.types import Array
from discrim.moments.moments import Moments
from discrim.moments.scatter import WORKING_COPIES
from discrim.moments.thin import Residuals, Thin

# Rotation fills sparse rows in. They may grow to this many numbers, or by this factor.
_MOST_CELLS = 2**24
_MOST_GROWTH = 4
_REMEDY = (
    "Use fewer columns, or NaiveBayes, which needs the variances alone. If the file may hold the "
    "training rows, pass keep_rows=True to save."
)


def without_rows(moments: Moments) -> Moments:
    """Return equal moments, in which stand-ins take the place of the rows of a thin scatter.

    The stand-ins follow from the counts, the means, the scatter and the number of rows, so any
    other rows with those moments give the same ones.
    """
    if not isinstance(moments.scatter, Thin):
        return moments
    if not on_host(moments.origin):
        moments = moments.to_device(moments.counts)
    assert isinstance(moments.scatter, Thin)
    real = moments.scatter.residuals
    counts = moments.counts

    origin = moments.means  # after a merge, the old origin may be a row
    if is_sparse(real.rows):  # a zero origin keeps later batches sparse, where it costs no digits
        origin = origin * (counts[:, None] * origin**2 > moments.scatter.squares)
    offset = (moments.origin - origin) + moments.offset

    # A pooled scatter all goes to the largest class, so that no class's own part can be told.
    owners = np.full(len(real.codes), counts.argmax()) if moments.scatter.pooled else real.codes
    varies = ~moments.constant
    _require_room(real, int(np.bincount(owners, minlength=len(counts)) @ varies.sum(axis=1)))
    present = np.flatnonzero(counts)
    blocks = []
    for k in present:
        columns = np.flatnonzero(varies[k])
        root = _canonical(_contrasts(real, np.flatnonzero(owners == k), columns))
        size = len(root) + 1
        centred = helmert(size).T @ root * np.sqrt(size / counts[k])
        blocks.append(_placed(centred, columns, offset[k], is_sparse(real.rows)))

    rows = sparse.vstack(blocks, format="csr") if is_sparse(real.rows) else np.vstack(blocks)
    sizes = np.array([block.shape[0] for block in blocks])
    weights = (counts[present] / sizes).repeat(sizes)
    stand_ins = Residuals(rows, present.repeat(sizes), weights, real.classes)
    scatter = Thin(stand_ins, moments.scatter.pooled, rotated=True)
    return replace(moments, origin=origin, offset=offset, scatter=scatter)


def _contrasts(real: Residuals, which: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return a root of the scatter of some rows: a row for each, less one for each class."""
    codes = real.codes[which]
    roots = np.sqrt(real.weights[which])[:, None]
    Z = (dense(real.rows[which][:, columns]) - real.offset[:, columns][codes]) * roots
    member = (codes[:, None] == np.unique(codes)) * roots
    basis = np.linalg.qr(member, mode="complete").Q
    return basis[:, member.shape[1] :].T @ Z


def _canonical(root: np.ndarray) -> np.ndarray:
    """Rotate a root Z of W into one that depends on W alone.

    For a fixed G, let ZG = QR. Then R'R = G'WG and Q'Z = R^-T G'W, so knowing G undoes nothing.
    Principal axes would not do: where eigenvalues tie, their choice follows the rows.
    """
    scale = reciprocal(np.sqrt(squared_norms(root, -2)))
    G = np.random.default_rng(0).standard_normal(root.shape[::-1]) * scale[:, None]
    Q, R = np.linalg.qr(root @ G)
    rotated = (Q * np.copysign(1, R.diagonal())).T @ root
    rotated[squared_norms(rotated * scale) < tolerances.EPSILON] = 0  # past the rank of W
    return rotated


def _placed(values: np.ndarray, columns: np.ndarray, offset: np.ndarray, as_sparse: bool) -> Array:
    """Return rows that equal `offset`, plus the values in some columns."""
    if not as_sparse:
        rows = np.tile(offset, (len(values), 1))
        rows[:, columns] += values
        return rows
    spread = sparse.eye_array(len(offset), format="csr")[columns]
    offsets = sparse.csr_array(offset[None])[np.zeros(len(values), np.intp)]
    rows = sparse.csr_array(values) @ spread + offsets
    return rows.sorted_indices()


def _require_room(real: Residuals, cells: int) -> None:
    m, p = real.rows.shape
    what = f"Saving the scatter of {m:,} rows and {p:,} columns without the rows themselves"
    if is_sparse(real.rows) and cells > max(_MOST_CELLS, _MOST_GROWTH * real.rows.nnz):
        raise TooLargeError(f"{what} would take about {12 * cells / 1e9:,.1f} GB. {_REMEDY}")
    require_memory(8 * WORKING_COPIES * (cells + m * m), what, _REMEDY)
