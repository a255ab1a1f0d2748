"""Data frames in memory."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import narwhals.dependencies as nw
import numpy as np
import polars as pl

from discrim.core.types import Data
from discrim.tables.identifiers import by_name
from discrim.tables.names import ROW, Header
from discrim.tables.source import ReadOptions, Source

_MANY_COLUMNS = 100  # Fewer are as soon converted one by one.


class Frame(Source):
    """A data frame in memory.

    Once the kinds of its columns are `known`, text may take the categorical type, which is faster.
    """

    def __init__(
        self,
        table: Data,
        options: ReadOptions,
        name: str = "The table",
        first_row: int = 1,
        known: bool = False,
    ) -> None:
        self.first_row = first_row
        is_pandas = nw.is_pandas_dataframe(table)
        names, self.data = _from_pandas(table, known) if is_pandas else _from_columns(table)
        self.header = Header(name, names)
        self.decimal = options.decimal or "."

    def frames(self, numeric: Collection[int] = ()) -> Iterator[pl.DataFrame]:  # noqa: D102
        yield numbered(self.data, self.first_row)


def numbered(frame: pl.DataFrame, first: int) -> pl.DataFrame:
    """Name the columns by position, and add the row numbers."""
    frame = frame.clone()
    frame.columns = [str(i) for i in range(frame.width)]
    return frame.with_columns(pl.int_range(first, first + pl.len()).alias(ROW))


def _from_columns(table: Data) -> tuple[list[object], pl.DataFrame]:
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    if not isinstance(table, dict) and not hasattr(table, "__arrow_c_stream__"):
        raise TypeError(f"Expected a path or a data frame, not {type(table).__name__}.")
    frame = table if isinstance(table, pl.DataFrame) else pl.DataFrame(table, strict=False)
    return list(frame.columns), frame


def _is_id(name: object) -> bool:
    return isinstance(name, str) and by_name(name) is not None


def _from_pandas(table: Data, known: bool) -> tuple[list[object], pl.DataFrame]:
    index = table.index
    if index.inferred_type == "string" and index.is_unique and index.name not in table.columns:
        table = table.reset_index()  # Row names, which can then serve as ids.
    elif ids := [name for name in index.names if _is_id(name) and name not in table.columns]:
        table = table.reset_index(ids)  # They may name subjects.
    blocks = _number_blocks(table) if table.shape[1] > max(len(table), _MANY_COLUMNS) else []
    taken = {name for block in blocks for name in block.columns}
    order = [str(i) for i in range(table.shape[1])]
    columns = {}
    for name in (name for name in order if name not in taken):
        column = table.iloc[:, int(name)]
        if known and column.dtype.kind == "O":
            column = _as_enum(column)
        elif column.dtype.name == "category":
            column = column.astype("string").astype("category")
        elif column.dtype.kind == "O":  # Objects may mix numbers and words; text holds both.
            column = column.astype("string")
        elif column.dtype == np.longdouble:  # Polars has no such type.
            column = column.astype(float)
        columns[name] = column.sparse.to_dense() if hasattr(column, "sparse") else column
    frame = pl.DataFrame(columns, nan_to_null=True)
    if blocks:
        frame = pl.concat([*blocks, frame] if columns else blocks, how="horizontal")[order]
    return list(table.columns), frame


def _number_blocks(table: Data) -> list[pl.DataFrame]:
    """Convert all the columns of each NumPy type of number at once, and name them by position."""
    positions = defaultdict(list)
    for i, dtype in enumerate(table.dtypes):
        if isinstance(dtype, np.dtype) and dtype.kind in "iuf" and dtype.itemsize <= 8:
            positions[dtype].append(i)
    return [_block(table.iloc[:, at].to_numpy(), at) for at in positions.values() if len(table)]


def _block(values: np.ndarray, positions: list[int]) -> pl.DataFrame:
    rows = pl.Series(values.ravel(), nan_to_null=True).reshape(values.shape)
    return rows.arr.to_struct(list(map(str, positions))).struct.unnest()


def _as_enum(column: Data) -> Data:
    """Write each distinct value of a pandas column as text once, and not each cell."""
    try:
        codes, values = column.factorize()
    except TypeError:  # Cells such as lists have no hash.
        return column.astype("string")
    text = pl.Series([*map(str, values), None], dtype=pl.String)
    return text.cast(pl.Enum(text.drop_nulls().unique())).gather(codes)  # -1 is the None
