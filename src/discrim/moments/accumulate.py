"""The one pass over the rows: float64 sums and products about a data row of each class."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from operator import iadd

import numpy as np
from scipy import sparse

from discrim.core.arrays import (
    as_float,
    is_sparse,
    like,
    namespace,
    on_host,
    squared_norms,
    take,
    to_host,
    zeros,
)
from discrim.core.blocks import block_size, over_blocks
from discrim.core.rows import Rows, class_counts, class_order, class_sums, class_sums_width
from discrim.core.types import Array, Kind

# Past this share of non-zeros, dense products of dense blocks are the faster.
_SPARSE = 0.05
# Rows per product: with fewer, adding up the p x p results costs as much as computing them.
_DEPTH = 4096
# With so many columns, even the squares are summed faster class by class.
_LONG = 2000


def origins(rows: Rows, counts: np.ndarray) -> Array:
    """Return one data row of each class, of shape (..., K, p); for sparse rows, a sparse one."""
    X = rows.X
    n, K = X.shape[-2], len(counts)
    chosen = np.where(counts > 0, -1, 0)
    stride = 1 + n // (64 * K)
    while True:  # a thin sample nearly always meets every class
        positions = np.arange(0, n, stride)
        codes = to_host(rows.codes[::stride])
        if rows.weights is not None:  # a row of next to no weight could lie anywhere
            heavy = to_host(rows.weights[::stride]) > counts[codes] / (2 * n)
            positions, codes = positions[heavy], codes[heavy]
        chosen[codes] = positions
        if stride == 1 or chosen.min() >= 0:
            break
        stride = max(1, stride // 32)
    origin = as_float(take(X, chosen, -2))
    if is_sparse(X):  # where most of a class is zero, zero is the data value to measure from
        filled = class_sums((X != 0) * 1.0, rows.codes, K, rows.weights)
        origin *= filled > counts[:, None] / 2
    if not counts.all():
        origin = namespace(origin).where(like(counts[:, None] > 0, origin), origin, 0.0)
    return origin


def deviations(X: Array, origin: Array, codes: Array) -> Array:
    """Return each row minus the origin of its class, in float64."""
    if is_sparse(X):
        return X.astype(float) - sparse.csr_array(origin)[codes]
    if not on_host(X):
        return as_float(X) - take(origin, codes, -2)
    gathered = origin.take(codes, axis=-2)
    return np.subtract(X, gathered, out=gathered)


def accumulate(rows: Rows, origin: Array, kind: Kind) -> tuple[Array, Array]:
    """Return the weighted sums of the deviations from `origin`, and of their products.

    The products have shape (..., 1, p, p) for `kind` "pooled", (..., K, p, p) for "class", and
    (..., K, p) for "diagonal".
    """
    X = rows.X
    *batch, K, p = origin.shape
    shape = {"pooled": (1, p, p), "class": (K, p, p), "diagonal": (K, p)}[kind]
    long_rows = kind == "diagonal" and type(X) is np.ndarray and p >= _LONG
    add = partial(_add_by_class if kind == "class" or long_rows else _add_together, kind=kind)
    stay_sparse = is_sparse(X) and kind != "class" and X.nnz < _SPARSE * X.shape[0] * p
    if stay_sparse:
        size = max(1, X.shape[0] * 2**20 // (X.nnz + 1))
        origin = sparse.csr_array(origin)
    elif long_rows:
        size = block_size(X, p // 8, least=8 * K)
    elif kind != "class":
        width = p if on_host(X) else max(p, class_sums_width(X, K))
        size = block_size(X, width, least=max(K, min(4 * p, _DEPTH) if kind == "pooled" else 1))
    elif on_host(X):  # blocks in which each class has rows enough for a product
        size = block_size(X, p // 8, least=K * min(4 * p, _DEPTH // 4))
    else:
        size = X.shape[-2]
    any_weightless = rows.weights is not None and not namespace(X).all(rows.weights > 0)

    def work(blocks: Iterator[slice]) -> tuple[Array, Array]:
        sums = zeros(origin.shape, X)
        products = zeros((*batch, *shape), X)
        for span in blocks:
            part = rows if size >= X.shape[-2] else rows.take(span)
            if any_weightless:
                part = _without_weightless(part)
            if is_sparse(X) and not stay_sparse and kind != "class":
                part = replace(part, X=part.X.toarray())
            add(part, origin, sums, products)
        return sums, products

    sums, products = zip(*over_blocks(work, X, size), strict=True)
    return reduce(iadd, sums), reduce(iadd, products)


def _without_weightless(rows: Rows) -> Rows:
    """Clear the rows of weight zero, which may hold anything."""
    if on_host(rows.X) or rows.weights is None:
        return rows.take(rows.weighted())
    # Dropping rows would force a GPU synchronisation, so zero them.
    xp = namespace(rows.X)
    zero = xp.zeros_like(rows.X[..., :1, :])
    return replace(rows, X=xp.where(rows.weights[:, None] > 0, rows.X, zero))


def _add_together(rows: Rows, origin: Array, sums: Array, products: Array, kind: Kind) -> None:
    D = deviations(rows.X, origin, rows.codes)
    sums += class_sums(D, rows.codes, sums.shape[-2], rows.weights)
    if kind == "diagonal":
        D *= D
        products += class_sums(D, rows.codes, sums.shape[-2], rows.weights)
        return
    if rows.weights is not None:
        D = D * namespace(D).sqrt(rows.weights)[:, None]
    products[..., 0, :, :] += (D.T @ D).toarray() if is_sparse(D) else D.mT @ D


def _add_by_class(rows: Rows, origin: Array, sums: Array, products: Array, kind: Kind) -> None:
    xp = namespace(origin)
    K, p = origin.shape[-2:]
    order = class_order(rows.codes, K)
    sizes = class_counts(rows.codes, K).astype(int)
    bounds = [0, *sizes.cumsum().tolist()]
    size = block_size(rows.X, p, least=min(4 * p, _DEPTH) if kind == "class" else 1)
    if rows.weights is None:
        roots = xp.ones(order.shape, dtype=xp.float64, device=origin.device)
    else:
        roots = xp.sqrt(take(rows.weights, order, -1))
    for k in sizes.nonzero()[0].tolist():
        for start in range(bounds[k], bounds[k + 1], size):
            span = slice(start, min(start + size, bounds[k + 1]))
            D = as_float(take(rows.X, order[span], -2))
            D -= origin[..., k : k + 1, :]
            if rows.weights is not None:
                D *= roots[span][:, None]
            sums[..., k, :] += roots[span] @ D
            if kind == "class":
                products[..., k, :, :] += D.mT @ D
            else:
                products[..., k, :] += squared_norms(D, axis=-2)
