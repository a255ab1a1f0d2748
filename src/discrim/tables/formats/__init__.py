"""One reader per family of table formats, and the choice among them."""

import os
from collections.abc import Collection

from discrim.core.files import expand_home
from discrim.core.types import Data
from discrim.tables.fork import require_working_polars
from discrim.tables.formats.delimited import Delimited
from discrim.tables.formats.frames import Frame
from discrim.tables.formats.statistical import READERS, Statistical
from discrim.tables.formats.workbook import Workbook
from discrim.tables.names import TableError
from discrim.tables.source import ReadOptions, Source

_PARQUET = (".parquet", ".pq")
_FEATHER = (".feather", ".arrow", ".ipc")


def open_table(
    table: Data, expected: Collection[str] = (), options: ReadOptions | None = None
) -> Source:
    """Open a path or a data frame. The `expected` names help to find the header and the sheet."""
    require_working_polars()
    options = options or ReadOptions()
    if not isinstance(table, str | os.PathLike):
        return Frame(table, options)
    path = expand_home(table)
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    if not path.is_file() and not path.is_dir():
        raise TableError(f"{path} is not a regular file.")
    if path.is_file() and not path.stat().st_size:
        raise TableError(f"{path} is empty.")
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in _PARQUET + _FEATHER:
        # Only these formats wait for PyArrow to load.
        from discrim.tables.formats.arrow import Feather, Parquet, ParquetFolder

        if path.is_dir():
            return ParquetFolder(path, options)
        return Parquet(path, options) if suffix in _PARQUET else Feather(path, options)
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return Workbook(path, expected, options)
    if suffix in READERS:
        return Statistical(path, options)
    return Delimited(path, expected, options)
