"""The finished report."""

import io
import os
import shutil
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from discrim.core.errors import listed
from discrim.core.files import atomic_write, check_suffix
from discrim.report.exhibit import Exhibit, Section
from discrim.report.render import json, text
from discrim.report.sections.cases import every_row
from discrim.report.study import Study


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What `analyze` found. Print it, show it in a notebook, or take a table: `report["manova"]`.

    Attributes
    ----------
    title : str
    summary : list of str
        The findings, in a few sentences.
    cautions : list of str
        Whatever casts doubt on them.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from discrim import analyze
    >>> report = analyze(load_iris(as_frame=True).frame, "target")
    >>> report["canonical_functions"]["eigenvalue"].round(3).to_list()
    [32.192, 0.285]
    """

    title: str
    summary: list[str]
    cautions: list[str]
    sections: list[Section]
    study: Study

    @cached_property
    def model(self) -> Any:
        """The model, fitted on all the rows used.

        Unless a stepwise selection dropped variables, it takes tables like the one analysed.
        """
        model, schema = copy(self.study.model), self.study.table.schema
        if list(getattr(model, "feature_names_in_", ())) == list(schema.feature_names):
            model.schema_ = schema
        return model

    @cached_property
    def tables(self) -> dict[str, pl.DataFrame]:
        """Each table that is defined, whole and at full precision, as a Polars data frame."""
        frames = {each.name: each.frame for each in self._exhibits() if not each.undefined}
        return frames | every_row(self.study)

    @property
    def undefined(self) -> dict[str, str]:
        """The reason for each table that these data do not define."""
        return {each.name: each.undefined for each in self._exhibits() if each.undefined}

    def __getitem__(self, name: str) -> pl.DataFrame:
        for each in self._exhibits():
            if each.name == name and each.undefined:
                raise KeyError(f"The table {name} is undefined. {each.undefined}")
            if each.name == name:
                return each.frame
        if name not in self.tables:
            raise KeyError(f"There is no table {name!r}. There are {listed(self.tables, 99)}.")
        return self.tables[name]

    def to_text(self, width: int | None = None) -> str:
        """Return the report as plain text, by default as wide as the terminal."""
        lines = text.lines(self, width or shutil.get_terminal_size().columns)
        return "\n".join(line for line, _ in lines)

    def to_json(self) -> str:
        """Return the summary and every table as JSON. What is undefined or infinite is null."""
        file = io.BytesIO()
        json.write(self, file)
        return file.getvalue().decode()

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return one self-contained page with the figures, and write it to `path` if given."""
        from discrim.report.render import html

        page = html.page(self)
        if path is not None:
            check_suffix(path, "page")
            with atomic_write(path) as file:
                file.write(page.encode())
        return page

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        from discrim.report.render import html

        return html.fragment(self)

    def _exhibits(self) -> Iterator[Exhibit]:
        return (exhibit for section in self.sections for exhibit in section.exhibits)
