"""Array rules: one code path for NumPy and for any other library of the array API.

The few operations that the standard lacks, or that NumPy does much faster its own way, are here.
"""

from collections.abc import Callable
from functools import cache
from types import ModuleType

import array_api_compat as compat
import numpy as np
from scipy import sparse

from discrim.core.types import Array, DType

# These compute where their arrays lie. JAX cannot update in place, so it counts as the host.
_DEVICE_LIBRARIES = ("torch", "cupy", "array_api_strict")


def on_host(x: Array) -> bool:
    """Tell whether NumPy is to compute with `x`, rather than a device library."""
    return type(x) is np.ndarray or not _is_device_type(x.__class__)


@cache
def _is_device_type(kind: type) -> bool:
    return any(base.__module__.partition(".")[0] in _DEVICE_LIBRARIES for base in kind.__mro__)


def is_sparse(x: Array) -> bool:
    """Tell whether `x` is a SciPy sparse array, quickly where it is not."""
    return type(x) is not np.ndarray and sparse.issparse(x)


def is_dask(X: object) -> bool:
    """Tell whether X is a Dask collection, without importing Dask."""
    return hasattr(type(X), "__dask_graph__")


def is_lazy(X: object) -> bool:
    """Tell whether X is a Dask collection, a Polars LazyFrame or an Arrow record-batch reader."""
    if type(X) is np.ndarray:
        return False
    return is_dask(X) or hasattr(type(X), "collect_batches") or hasattr(type(X), "read_next_batch")


def namespace(x: Array) -> ModuleType:
    """Return the array-API namespace of `x`."""
    return np if type(x) is np.ndarray or on_host(x) else compat.array_namespace(x)


def to_host(x: Array) -> np.ndarray:
    """Return `x` as a NumPy array, copying it from its device if need be."""
    if type(x) is np.ndarray or on_host(x):
        return np.asarray(x)
    if compat.is_torch_array(x):
        x = x.detach().cpu()
        return (x.float() if x.dtype == namespace(x).bfloat16 else x).numpy()  # NumPy lacks it
    return x.get() if compat.is_cupy_array(x) else np.from_dlpack(x)


def off_device(x: Array) -> Array:
    """Return a device's array as a NumPy array, and anything else as it is."""
    return x if on_host(x) else to_host(x)


def like(values: Array, example: Array, dtype: DType = None) -> Array:
    """Return `values` in the library and on the device of `example`."""
    if type(example) is np.ndarray or on_host(example):
        return np.asarray(values if type(values) is np.ndarray else to_host(values), dtype)
    xp = namespace(example)
    if namespace(values) is not xp:
        values = np.array(to_host(values))
    elif compat.is_torch_array(values):
        values = values.detach()
    return xp.asarray(values, dtype=dtype, device=compat.device(example))


def zeros(shape: tuple[int, ...], example: Array) -> Array:
    """Return float64 zeros on the device of `example`."""
    if type(example) is np.ndarray or on_host(example):
        return np.zeros(shape)
    xp = namespace(example)
    return xp.zeros(shape, dtype=xp.float64, device=compat.device(example))


def as_float(x: Array, dtype: DType = None) -> Array:
    """Return `x` dense and in `dtype`, float64 by default, without a needless copy."""
    if type(x) is np.ndarray or on_host(x):
        return dense(x).astype(dtype or np.float64, copy=False)
    xp = namespace(x)
    return xp.astype(x, dtype or xp.float64, copy=False)


def dense(x: Array) -> Array:
    """Return `x` with its zeros written out."""
    return x.toarray() if is_sparse(x) else x


def result_dtype(x: Array) -> DType:
    """Return float32 for float32 input, and float64 for any other."""
    xp = namespace(x)
    return xp.float32 if x.dtype == xp.float32 else xp.float64


def product_dtype(x: Array) -> DType:
    """Return the dtype for matrix products with `x`: float32 only where all its digits are kept."""
    if compat.is_torch_array(x):
        import torch

        backend = torch.backends.cuda if x.is_cuda else torch.backends.mkldnn
        coarse = getattr(getattr(backend, "matmul", None), "fp32_precision", "") in ("tf32", "bf16")
        if coarse or torch.is_autocast_enabled(x.device.type):
            return torch.float64
    return result_dtype(x)


def take(x: Array, indices: Array, axis: int) -> Array:
    """Gather along an axis, by indices that may be on the host."""
    if type(x) is np.ndarray and x.flags.c_contiguous:
        return x.take(indices, axis=axis)
    if is_sparse(x):
        return x[indices] if axis == -2 else x[:, indices]
    if not on_host(x):
        return namespace(x).take(x, like(indices, x), axis=axis)
    return x[(..., indices) + (slice(None),) * (-1 - axis)]  # `take` would copy all of x first


def take_or_zero(x: Array, indices: np.ndarray, axis: int) -> Array:
    """Gather along an axis, with zeros where an index is -1."""
    if -1 not in indices.tolist():
        return take(x, indices, axis)
    shape = list(x.shape)
    shape[axis] = 1
    if is_sparse(x):
        return sparse.hstack([x, sparse.csr_array(tuple(shape))], format="csr")[:, indices]
    padded = namespace(x).concat([x, zeros(tuple(shape), x)], axis=axis)
    return take(padded, indices if on_host(x) else indices % padded.shape[axis], axis)


def reciprocal(x: Array) -> Array:
    """Return 1/x where x is positive, and 0 elsewhere."""
    xp = namespace(x)
    return 1 / xp.where(x > 0, x, xp.inf)


def total(x: Array, axis: int | None = None) -> Array:
    """Sum everything, or along an axis that is kept. NumPy's own `sum` is slow on small input."""
    add: Callable[..., Array] = np.add.reduce if type(x) is np.ndarray else namespace(x).sum
    return add(x, axis=axis, keepdims=axis is not None)


def largest(x: Array, axis: int) -> Array:
    """Return the maximum along an axis that is kept."""
    maximum: Callable[..., Array] = np.maximum.reduce if type(x) is np.ndarray else namespace(x).max
    return maximum(x, axis=axis, keepdims=True)


def squared_norms(x: Array, axis: int = -1) -> Array:
    """Sum the squares along the last axis, or the one before it."""
    if is_sparse(x):
        return x.multiply(x).sum(axis=axis)
    if type(x) is np.ndarray or on_host(x):
        return np.einsum("...i,...i->..." if axis == -1 else "...ij,...ij->...j", x, x)
    return namespace(x).sum(x * x, axis=axis)


def argmax(scores: Array) -> Array:
    """Return the first position of the largest value along the last axis."""
    if on_host(scores) and scores.shape[-1] == 2:
        return (scores[..., 1] > scores[..., 0]).astype(np.intp)
    if on_host(scores) and scores.size > 1000 and scores.strides[-1] > scores.strides[-2]:
        classes = scores.shape[-1]
        countdown = np.arange(classes, 0, -1, dtype=np.min_scalar_type(classes))
        best = scores == scores.max(axis=-1, keepdims=True)
        return (classes - (best * countdown).max(axis=-1, initial=1)).astype(np.intp)
    return namespace(scores).argmax(scores, axis=-1)
