"""Checks of what callers pass: X, the weights and the parameters. Errors say what was wanted."""

from collections.abc import Collection, Mapping, Sequence
from numbers import Integral, Real
from typing import NamedTuple

import array_api_compat as compat
import numpy as np
from scipy import sparse

from discrim.core import tolerances
from discrim.core.arrays import as_float, is_lazy, like, namespace, on_host, to_host
from discrim.core.blocks import block, block_size, spans
from discrim.core.errors import USE_INCOMPLETE, MissingCellError, listed, name_columns
from discrim.core.types import Array, Data, Names, Weights


class Matrix(NamedTuple):
    """Real values and their column names. Every estimator takes one as X, at no cost."""

    values: Array
    names: Names


def as_matrix(X: Data, batched: bool = False) -> Matrix:
    """Return X as a real array or a CSR array, without a needless copy, and its column names.

    Values are not inspected here: see `require_finite`. With `batched`, X may have more axes.
    """
    X, names = (X, None) if type(X) is np.ndarray else _unwrap(X)
    if X.ndim != 2 and not (batched and X.ndim > 2):
        raise ValueError(
            f"Expected 2D array, got {X.ndim}D array instead: X has shape {tuple(X.shape)}. "
            f"Reshape your data with {_how_to_reshape(X)}"
        )
    if 0 in X.shape:
        what = "sample" if X.shape[0] == 0 else "feature"
        raise ValueError(
            f"X has 0 {what}(s) (shape={tuple(X.shape)}) while a minimum of 1 is required."
        )
    if on_host(X) and X.dtype.kind in "fiub":
        return Matrix(X, names)
    if "complex" in str(X.dtype):
        raise ValueError("Complex data not supported: X must hold real numbers.")
    return Matrix(_parse(X, names) if on_host(X) else X, names)


def as_blocks(X: Data) -> Matrix:
    """Return the same for a caller that reads by blocks, which spares a long frame its copy."""
    if hasattr(X, "columns"):
        from discrim.core.frame_blocks import in_blocks

        if found := in_blocks(X):
            return Matrix(*found)
    return as_matrix(X)


def _how_to_reshape(X: Array) -> str:
    if X.ndim > 2:
        return (
            "X.reshape(len(X), -1) for one model of everything, or take one time point with "
            "X[:, :, t]. `evaluate` and `permutation_test` fit a model at each time point."
        )
    if on_host(X) and X.dtype == object and X.ndim and len(X) and np.ndim(X[0]):
        return "np.stack(X), which makes each of its vectors a row."
    return "X.reshape(-1, 1) for one feature, or X.reshape(1, -1) for one row."


def _unwrap(X: Data) -> tuple[Array, Names]:
    if isinstance(X, Matrix):
        return X
    if sparse.issparse(X):
        return (_canonical(X.tocsr()) if X.ndim == 2 else X), None
    if is_lazy(X):
        raise TypeError(
            f"This needs all its rows in memory, but X is a lazy {type(X).__name__}. The Gaussian "
            "models' fit takes lazy rows; otherwise, compute or collect X first."
        )
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(X.astype(float), np.nan), None
    if not on_host(X):
        if not hasattr(type(X), "mT"):
            raise TypeError("CuPy arrays need CuPy 14 or later. Upgrade it, or pass X.get().")
        if "sparse" in str(getattr(X, "layout", "")):
            raise TypeError("X is a sparse tensor. Pass X.to_dense(), or a SciPy sparse matrix.")
        return (X.detach() if compat.is_torch_array(X) else X), None
    if hasattr(X, "columns"):
        from discrim.core.frames import frame_to_matrix

        return frame_to_matrix(X)
    try:
        return np.asarray(X), None
    except ValueError as error:
        raise ValueError("The rows of X differ in length.") from error


def _canonical(X: sparse.csr_array) -> sparse.csr_array:
    """Sort the entries in a copy. SciPy would do so in the caller's arrays, even read-only ones."""
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    X = sparse.csr_array(X)
    X.has_canonical_format = True
    return X


def _parse(X: np.ndarray, names: Names) -> np.ndarray:
    """Convert objects or text to numbers, or name the cell that is not one."""
    if X.dtype.name == "bfloat16":
        return X.astype(np.float32)
    if X.dtype.kind not in "OUS":
        raise ValueError(f"X has dtype {X.dtype}, but must hold real numbers.")
    try:
        return X.astype(float)
    except (TypeError, ValueError):
        for (*_, i, j), value in np.ndenumerate(X):
            try:
                np.array([value], dtype=object).astype(float)
            except (TypeError, ValueError) as error:
                where = f"row {i}, {name_columns([j], names)}"
                raise type(error)(f"X is not numeric at {where}: {error}") from None
        raise


def require_finite(
    X: Array, names: Names, weights: Array | None = None, nouns: Sequence[str] = ()
) -> None:
    """Name the first cell of X that is NaN or infinite, in a row that has weight.

    `nouns` say what an entry of each batch axis is called, such as "time point".
    """
    for rows in spans(X.shape[-2], block_size(X, X.shape[-1])):
        values = to_host(as_float(block(X, rows)))
        bad = ~np.isfinite(values)
        if weights is not None:
            bad &= to_host(weights[rows])[:, None] > 0
        if bad.any():
            *_, i, j = cell = np.argwhere(bad)[0]
            where = f"row {rows.start + i}, {name_columns([j], names)}"
            where += "".join(f", {noun} {cell[axis]}" for axis, noun in enumerate(nouns))
            advice = "Drop or impute such rows first."
            if not np.isnan(values[tuple(cell)]):
                raise ValueError(f"X contains infinity at {where}. {advice}")
            raise MissingCellError(
                f"X contains NaN (a missing value) at {where}. {advice} {USE_INCOMPLETE}"
            )


def require_same_rows(shape: Sequence[int], labels: int) -> None:
    """Refuse labels that are not one for each row of an X of this shape."""
    if shape[0] != labels:
        hint = " If X is transposed, put its samples on the first axis." if labels in shape else ""
        raise ValueError(
            f"X and y have inconsistent numbers of samples: X has {shape[0]} rows and y has "
            f"{labels} labels.{hint}"
        )


def require_same_names(names: Sequence[str], fitted: Sequence[str]) -> None:
    """Refuse columns that are not those of the fit, in the words that scikit-learn uses."""
    if tuple(names) == tuple(fitted):
        return
    lines = ["The feature names should match those that were passed during fit."]
    for title, odd in (
        ("Feature names unseen at fit time:", set(names) - set(fitted)),
        ("Feature names seen at fit time, yet now missing:", set(fitted) - set(names)),
    ):
        if odd:
            lines += [title, *(f"- {name}" for name in sorted(odd)[:5])]
        if len(odd) > 5:
            lines.append("- ...")
    if len(lines) == 1:
        lines += ["Feature names must be in the same order as they were in fit.", listed(fitted)]
    raise ValueError("\n".join(lines) + "\n")


def as_weights(sample_weight: Weights, X: Array) -> Array | None:
    """Return the rows' frequencies as float64 beside X."""
    if sample_weight is None:
        return None
    xp = namespace(X)
    n = X.shape[-2]
    try:
        weights = like(sample_weight, X, xp.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers: {error}") from None
    if weights.ndim == 0:
        weights = xp.broadcast_to(weights, (n,))
    if weights.shape != (n,):
        raise ValueError(f"sample_weight has shape {tuple(weights.shape)}, but X has {n} rows.")
    if not (xp.min(weights) >= 0 and xp.max(weights) <= tolerances.LARGEST):
        values = to_host(weights)
        i = np.flatnonzero(~((values >= 0) & (values <= tolerances.LARGEST)))[0]
        raise ValueError(
            f"sample_weight is {values[i]} at row {i}; weights must be finite and not negative, "
            f"and at most {tolerances.LARGEST:g}."
        )
    return weights


def check_number(
    name: str, value: object, low: float, high: float = np.inf, others: Collection[str | None] = ()
) -> None:
    """Refuse a parameter that is neither in [low, high] nor one of `others`.

    An integer `low` asks for a whole number.
    """
    kind = Integral if isinstance(low, int) else Real
    if (value is None or isinstance(value, str)) and value in others:
        return
    if isinstance(value, kind) and not isinstance(value, bool) and low <= float(value) <= high:
        return
    wanted = "a whole number" if kind is Integral else "a number"
    wanted += f" from {low:g} to {high:g}" if high < np.inf else f" of at least {low:g}"
    wanted += f", or {listed(others)}" if others else ""
    raise ValueError(f"{name} must be {wanted}; got {value!r}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse a parameter that is not one of `choices`."""
    if not (isinstance(value, str | int | None) or np.isscalar(value)) or value not in choices:
        raise ValueError(f"{name} must be one of {listed(choices)}; got {value!r}.")


def finite_numbers(name: str, given: object) -> np.ndarray:
    """Return a parameter, or the values of a mapping, as an array of finite numbers."""
    values = list(given.values()) if isinstance(given, Mapping) else given
    try:
        array = to_host(values).astype(float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold numbers; got {given!r}.") from None
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite; got {listed(array[~np.isfinite(array)])}.")
    return array
