"""SPSS, Stata and SAS files, with their value labels."""

from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

import polars as pl

from discrim.tables.cells import word
from discrim.tables.formats.frames import Frame
from discrim.tables.names import TableError
from discrim.tables.source import ReadOptions

READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


class Statistical(Frame):
    """A data set in which a coded variable reads as its labels. Rows are numbered from 1."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        try:
            import pyreadstat
        except ImportError:
            raise TableError(f"Reading {path} needs pyreadstat: pip install pyreadstat") from None
        suffix = path.suffix.lower()
        read = getattr(pyreadstat, READERS[suffix])
        extra = {"encoding": options.encoding} if options.encoding and suffix != ".por" else {}
        try:
            data, meta = read(str(path), output_format="polars", **extra)
            labels = meta.variable_value_labels
            catalog = path.with_suffix(".sas7bcat")  # SAS keeps its labels apart.
            if catalog.exists():
                formats = pyreadstat.read_sas7bcat(str(catalog), output_format="dict")[1]
                used = meta.variable_to_label.items()
                labels = {name: formats.value_labels.get(format, {}) for name, format in used}
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise TableError(f"{path} cannot be read: {error}.") from None
        super().__init__(data, options, str(path))
        self.labels = {data.get_column_index(name): labels[name] for name in labels}

    def frames(self, numeric: Collection[int] = ()) -> Iterator[pl.DataFrame]:  # noqa: D102
        (frame,) = super().frames()
        for i, labels in self.labels.items():
            if i not in numeric:
                column = frame.to_series(i)
                codes = column.drop_nulls().unique()
                text = [labels.get(code) or word(str(code), ".") for code in codes]
                column = column.replace_strict(codes, text, default=None, return_dtype=pl.String)
                frame.replace_column(i, column.cast(pl.Categorical))
        yield frame

    @cached_property
    def sample(self) -> pl.DataFrame:
        """All rows. A scale with labels on only some of its values stays numeric."""
        partly = [
            i
            for i, labels in self.labels.items()
            if not set(self.data.to_series(i).drop_nulls().unique()) <= set(labels)
        ]
        return next(self.frames(partly))
