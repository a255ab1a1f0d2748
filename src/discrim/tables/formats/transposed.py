"""Tables whose samples are in columns."""

from collections.abc import Collection

import polars as pl

from discrim.tables.cells import as_text
from discrim.tables.formats.frames import Frame
from discrim.tables.formats.top import are_labels
from discrim.tables.names import ROW, Header, TableError, fold
from discrim.tables.source import Source


class Transposed(Frame):
    """A table turned about, in memory. Each row is numbered as the column that it was."""

    first_row = 2

    def __init__(self, source: Source) -> None:
        name = f"{source.name} (transposed)"
        header = source.header
        top = ["" if i in header.unnamed else cell for i, cell in enumerate(header.names)]
        body = pl.concat(source.frames()).drop(ROW)
        if body.width < 2 or not body.height:
            raise TableError(f"{name} has no rows, or no column to classify by.")
        try:
            body = pl.DataFrame([as_text(column) for column in body])
        except pl.exceptions.PolarsError:
            raise TableError(f"{name}: only numbers and text can be transposed.") from None
        self.header = Header(name, [top[0], *body.to_series(0).fill_null("")])
        self.data = body[:, 1:].transpose().insert_column(0, pl.Series("top", top[1:]))
        self.skipped = source.skipped
        self.decimal = source.decimal


def refuse_samples_in_columns(source: Source, expected: Collection[str]) -> None:
    """Refuse a table whose first column, rather than its header, holds the expected names."""
    header = source.header
    if not expected or (all(map(header.matches, expected)) and not are_labels(header.names)):
        return
    column = source.sample.to_series(0)
    if column.dtype != pl.String or column.is_duplicated().sum() > len(column) / 2:
        return
    names = {fold(header.names[0]), *map(fold, column.drop_nulls())}
    names = {name for name in names if not name.isdecimal()}  # Those count the rows.
    if 2 * len(names.intersection(map(fold, expected))) > len(expected):
        raise TableError(
            f"{source.name} seems to have its samples in columns, and the names of its variables "
            "in the first column. If so, pass --transpose."
        )
