"""Data frames as matrices."""

from collections import Counter
from typing import Any

import narwhals as nw
import numpy as np

from discrim.core.errors import listed, name_columns


def frame_to_matrix(frame: Any) -> tuple[np.ndarray, tuple[str, ...] | None]:
    """Return the values of a data frame, with NaN where one is missing, and its column names."""
    if not nw.dependencies.is_pandas_dataframe(frame):
        frame = nw.from_native(frame, eager_only=True)
    labels = list(frame.columns)
    names = tuple(map(str, labels)) if any(isinstance(label, str) for label in labels) else None
    if names and len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"X has several columns named {listed(repeated)}.")
    if isinstance(frame, nw.DataFrame):
        return _from_narwhals(frame), names
    values = frame.to_numpy() if all(map(_is_plain, frame.dtypes)) else None
    if values is None or values.dtype == object:
        values = np.empty(frame.shape, order="F")
        for j, (_, column) in enumerate(frame.items()):
            try:
                if column.dtype.kind in "mMc":
                    raise TypeError(f"its type is {column.dtype}")
                values[:, j] = column.to_numpy(dtype=float, na_value=np.nan)
            except (TypeError, ValueError) as error:
                raise _not_numeric(j, names, str(error)) from None
    return values, names


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiu"


def _from_narwhals(frame: nw.DataFrame[Any]) -> np.ndarray:
    dtypes = frame.schema.dtypes()
    for j, dtype in enumerate(dtypes):
        if not (dtype.is_numeric() or dtype == nw.Boolean):
            raise _not_numeric(j, tuple(frame.columns), f"its type is {dtype}")
    if not all(dtype.is_float() for dtype in dtypes):
        frame = frame.select(nw.all().cast(nw.Float64))
    return frame.to_numpy()


def _not_numeric(j: int, names: tuple[str, ...] | None, reason: str) -> ValueError:
    return ValueError(
        f"X is not numeric in {name_columns([j], names)} ({reason}). Encode or drop it, "
        "or use discrim.analyze, which codes text columns itself."
    )
