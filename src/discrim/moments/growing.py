"""Rows that arrive a few at a time, kept without copying the earlier ones for each."""

import numpy as np
from scipy import sparse

from discrim.core.arrays import dense, is_sparse, namespace, on_host
from discrim.core.types import Array


def appended(rows: Array, more: Array, store: np.ndarray | None) -> tuple[Array, np.ndarray | None]:
    """Return `rows` followed by `more`, and the longer array that begins with them, if any.

    `store` is such an array for `rows`. Its spare room is used, so nobody else may write there.
    Tensors get none, since a pickle of a part of one holds the whole.
    """
    if is_sparse(rows) and is_sparse(more):
        return sparse.vstack([rows, more], format="csr"), None
    rows, more = dense(rows), dense(more)
    *batch, m, p = rows.shape
    end = m + more.shape[-2]
    if store is None or store.shape[-2] < end:
        room = m + m // 4  # growth by a share keeps all the copying linear in the rows
        if room <= end or not on_host(rows):
            return namespace(rows).concat([rows, more], axis=-2), None
        store = np.empty((*batch, room, p), rows.dtype)
        store[..., :m, :] = rows
    store[..., m:end, :] = more
    return store[..., :end, :], store
