"""Excel and OpenDocument workbooks."""

import re
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from discrim.core.errors import listed
from discrim.tables.cells import decimal_mark, is_blank, is_trailing
from discrim.tables.formats.frames import numbered
from discrim.tables.names import HEADER_SEARCH_ROWS, Header, TableError, find_header
from discrim.tables.source import ReadOptions, Source

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?", "Num": "#NUM!", "Ref": "#REF!"}


class Workbook(Source):
    """One sheet, as text. Rows are numbered as the spreadsheet shows them."""

    def __init__(self, path: Path, expected: Collection[str], options: ReadOptions) -> None:
        import fastexcel

        best = None
        best_score = (-1, 0)  # How many of the expected names a sheet has, then how many columns.
        try:
            book = fastexcel.read_excel(path.read_bytes())
            if options.sheet not in (None, *book.sheet_names):
                raise TableError(
                    f"{path} has no sheet {options.sheet!r}. It has {listed(book.sheet_names)}."
                )
            for sheet in [options.sheet] if options.sheet else book.sheet_names:
                grid = _grid(book, sheet)
                index, found = find_header(grid.head(HEADER_SEARCH_ROWS).rows(), expected)
                if found >= 0 and (found, grid.width) > best_score:
                    best = (index, sheet, grid)
                    best_score = (found, grid.width)
                if found == len(expected) and grid.width > 1:
                    break
        except fastexcel.FastExcelError as error:
            cause = str(error).splitlines()[0]
            raise TableError(f"{path} cannot be read as a workbook: {cause}") from None
        if best is None:
            raise TableError(f"{path} is empty.")
        index, sheet, grid = best
        name = f"{path}, sheet {sheet!r}" if len(book.sheet_names) > 1 else str(path)
        self.header = Header(name, [cell or "" for cell in grid.row(index)])
        self.skipped = sum(any(row) for row in grid.head(index).rows())
        self.data = numbered(grid.slice(index + 1), index + 2)
        self.decimal = options.decimal or decimal_mark(name, self.data)

    def frames(self, numeric: Collection[int] = ()) -> Iterator[pl.DataFrame]:  # noqa: D102
        blank = is_blank(self.data)
        yield self.data.filter(~(is_trailing(blank) if self.keep_empty else blank))


def _grid(book: "ExcelReader", sheet: str) -> pl.DataFrame:
    """Read each cell of a sheet as text, with every digit of its numbers and with its errors."""
    load = partial(book.load_sheet, sheet, header_row=None, skip_rows=0)
    cells = load(dtypes="string")
    if not cells.width:
        return pl.DataFrame()
    batch, errors = cells.to_arrow_with_errors()
    columns = []
    for text, exact in zip(pl.DataFrame(batch), load(dtypes="float").to_polars(), strict=True):
        rounded = text.cast(pl.Float64, strict=False) != exact  # The text has only 9 decimals.
        columns.append(exact.cast(pl.String).zip_with(rounded.fill_null(False), text))
    for error in errors.errors if errors else []:
        row, column = error.offset_position
        kind = re.search(r"Error\((\w+)\)", error.detail)
        columns[column][row] = _ERRORS.get(kind[1] if kind else "", "#VALUE!")
    return pl.DataFrame(columns)
