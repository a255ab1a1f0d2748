"""An exhibit: one table of the report, with what a reader needs to understand it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from discrim.report.wording import Style
from discrim.stats.significance import FTest


@dataclass(frozen=True, eq=False)
class Column:
    """A column's name in data, its values, how they are written, and its heading for readers."""

    name: str
    values: Any
    style: Style = "text"
    heading: str | None = None

    @cached_property
    def series(self) -> pl.Series:
        """The values, with null for NaN."""
        values = self.values
        if isinstance(values, np.ndarray) and values.dtype == object:
            values = values.tolist()
        series = pl.Series(values, strict=False)
        series = series.fill_nan(None) if series.dtype.is_float() else series
        if self.style == "count" and series.dtype.is_float() and (series % 1 == 0).all():
            return series.cast(pl.Int64, strict=False)
        return series


@dataclass(frozen=True, eq=False)
class Exhibit:
    """A table, or the reason why there is none.

    Attributes
    ----------
    name, title, note : str
        Its key in `Report.tables`, its caption, and how to read it.
    columns : sequence of Column
    undefined : str or None
        Why these data do not define it.
    stubs : int
        The leading columns that name a row. They are repeated when a wide table is split.
    priority : ndarray or None
        A number for each row. Where there is no room for all, those with the largest are shown.
    chosen : str
        What to call the rows that are then shown.
    square : bool
        The first columns of values answer to the rows, and are shown with them.
    shown : bool
        False for a table that is given as data alone.
    """

    name: str
    title: str
    columns: Sequence[Column] = ()
    note: str = ""
    undefined: str | None = None
    stubs: int = 1
    priority: np.ndarray | None = None
    chosen: str = "the first"
    square: bool = False
    shown: bool = True

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The whole table, at full precision."""
        names = distinct(column.name for column in self.columns)
        return pl.DataFrame([c.series.alias(n) for c, n in zip(self.columns, names, strict=True)])


@dataclass(frozen=True, eq=False)
class Section:
    """Tables under one heading."""

    title: str
    exhibits: list[Exhibit]

    @property
    def shown(self) -> list[Exhibit]:
        """What a reader sees. Neighbours that are undefined for one reason give it once."""
        shown: list[Exhibit] = []
        for each in (each for each in self.exhibits if each.shown):
            if shown and each.undefined and each.undefined == shown[-1].undefined:
                shown[-1] = replace(shown[-1], title=f"{shown[-1].title}; {each.title}")
            else:
                shown.append(each)
        return shown


def matrix(names: Iterable[Any], values: np.ndarray, style: Style) -> list[Column]:
    """Give a column for each column of a matrix."""
    return [Column(str(name), values[:, j], style, str(name)) for j, name in enumerate(names)]


def f_columns(test: FTest) -> list[Column]:
    """Give the columns F, df1, df2 and p."""
    F, df1, df2, p = map(
        np.array, np.broadcast_arrays(np.ravel(test.F), test.df1, test.df2, test.p)
    )
    return [
        Column("F", F, "statistic"),
        Column("df1", df1, "count"),
        Column("df2", df2, "count"),
        Column("p", p, "p"),
    ]


def distinct(names: Iterable[str]) -> list[str]:
    """Add underscores to a name that is taken, as when a group is called "total"."""
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)
