"""Prediction on rows that come in pieces."""

from collections.abc import Callable
from copy import copy
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from discrim.core.arrays import is_dask, is_stream
from discrim.core.streams import batches, features, naming

Method = TypeVar("Method", bound=Callable[..., Any])


def piecewise(method: Method) -> Method:
    """Let a method take a Dask collection, for a lazy Dask array, or a stream, for an array."""

    @wraps(method)
    def wrapper(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if type(X) is np.ndarray or not (is_dask(X) or is_stream(X)):
            return method(self, X, *args, **kwargs)
        if any(extra is not None for extra in (*args, *kwargs.values())):
            raise TypeError(f"On rows that come in pieces, {method.__name__} takes X alone.")
        self._require_fitted()
        unnamed = copy(self)
        for name in ("feature_names_in_", "schema_"):
            vars(unnamed).pop(name, None)
        nothing = method(unnamed, np.zeros((1, self.n_features_in_), _dtype(X)))[:0]
        if is_dask(X):
            return _lazily(self, method.__name__, X, nothing)
        parts, seen = [nothing], 0
        for batch in batches(X):
            piece = f"the batch that starts at row {seen}"
            parts.append(_on_piece(self, method.__name__, batch, nothing, piece))
            seen += len(batch)
        return np.concatenate(parts)

    return cast(Method, wrapper)


def _dtype(X: Any) -> Any:
    return np.float32 if getattr(X, "dtype", None) == np.float32 else np.float64


def _on_piece(model: Any, method: str, X: Any, nothing: np.ndarray, piece: str) -> np.ndarray:
    if X.shape[0] == 0:
        return nothing
    with naming(piece):
        result = getattr(model, method)(features(X, getattr(model, "feature_names_in_", None)))
    return np.asarray(result, dtype=nothing.dtype)


def _lazily(model: Any, method: str, X: Any, nothing: np.ndarray) -> Any:
    from dask import delayed

    from discrim.core.partitions import block_sizes, constant, joined, row_blocks

    frozen = constant(copy(model))  # a later refit must not change what was asked for now
    blocks = enumerate(row_blocks(X, shared=False))
    tasks = [delayed(_on_piece)(frozen, method, x, nothing, f"partition {i}") for i, x in blocks]
    return joined(tasks, block_sizes(X), nothing)
