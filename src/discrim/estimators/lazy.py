"""Prediction on rows that come in pieces."""

from collections.abc import Callable
from copy import copy
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np

from discrim.core.arrays import Array, is_dask, is_lazy
from discrim.core.inputs import Data
from discrim.core.notes import collecting_notes
from discrim.core.streams import fitted_columns, map_pieces

Method = TypeVar("Method", bound=Callable[..., Any])


def piecewise(method: Method) -> Method:
    """Let a method take a Dask collection, for a lazy Dask array, or a stream, for an array."""

    @wraps(method)
    def wrapper(self: Any, X: Data, *args: object, **kwargs: object) -> Array:
        if not is_lazy(X):
            return method(self, X, *args, **kwargs)
        if any(extra is not None for extra in (*args, *kwargs.values())):
            raise TypeError(f"On rows that come in pieces, {method.__name__} takes X alone.")
        self._require_fitted()
        dtype = np.float32 if getattr(X, "dtype", None) == np.float32 else np.float64
        with collecting_notes():
            empty = method(self, np.zeros((1, self.n_features_in_), dtype))[:0]
        # With a copy of the model, a later refit does not change what Dask has yet to compute.
        parts = map_pieces(partial(_on_piece, copy(self), method.__name__, empty), X)
        if not is_dask(X):
            return np.concatenate([empty, *parts])
        from discrim.core.partitions import block_sizes, joined

        return joined(list(parts), block_sizes(X), empty)

    return cast(Method, wrapper)


def _on_piece(model: object, method: str, empty: np.ndarray, X: Data) -> np.ndarray:
    if X.shape[0] == 0:
        return empty
    X = fitted_columns(X, getattr(model, "feature_names_in_", None))
    return np.asarray(getattr(model, method)(X), dtype=empty.dtype)
