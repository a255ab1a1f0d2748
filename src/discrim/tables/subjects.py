"""Subjects: the rows that share a person, an animal or a site, and are held out together."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from discrim.tables.cells import Words, renamed, words
from discrim.tables.names import TableError, fold
from discrim.tables.repeats import repeats
from discrim.tables.table import Table


@dataclass(frozen=True, eq=False)
class Subjects:
    """The subjects of the rows that a table uses."""

    column: str
    codes: np.ndarray  # Each row's subject, from 0 up.
    implied: bool  # No one asked for them, but an id repeats.

    @classmethod
    def of(cls, table: Table) -> Self | None:
        """Give the subjects, or None if the rows are independent as far as the table tells."""
        column = table.schema.groups
        if column is None or table.groups is None:
            return None
        implied = table.schema.groups_implied
        if implied and table.groups.n_unique() == len(table.groups):
            return None
        codes = subject_codes(table, table.used)
        assert codes is not None
        unnamed = codes < 0
        if unnamed.any() and not implied:
            raise TableError(
                f"{table.name}, row {table.rows[table.used][unnamed][0]}, column {column!r}: "
                "the subject is missing. With --groups, every row needs one."
            )
        subjects = cls(column, np.unique(codes, return_inverse=True)[1], implied)
        if implied:
            ids, classes = pl.Series(codes[~unnamed]), pl.Series(table.codes[table.used][~unnamed])
            return subjects if repeats(ids, classes) else None
        if subjects.count < 2:
            raise TableError(
                f"{table.name}: column {column!r} has one value only, so --groups would leave "
                "nothing to train on."
            )
        return subjects

    @property
    def count(self) -> int:
        """How many there are."""
        return int(self.codes.max()) + 1

    def folds(self, asked: int | str) -> int | str:
        """Give the `cv` to use. No more folds can be had than one for each subject."""
        return "loo" if isinstance(asked, str) or asked >= self.count else asked


def subject_codes(table: Table, which: np.ndarray) -> np.ndarray | None:
    """Give the subjects of some rows. A row without one gets a negative number of its own."""
    if table.groups is None:
        return None
    codes = _names(table)[1][which]
    return np.where(codes < 0, -1 - np.arange(len(codes)), codes)


def shared_subjects(training: Table, test: Table) -> int:
    """Count the subjects that are both fitted on and scored."""
    if training.groups is None or test.groups is None:
        return 0
    return len(_used_names(training) & _used_names(test))


def _used_names(table: Table) -> set[str]:
    names, codes = _names(table)
    return {names[code] for code in np.unique(codes[table.used]) if code >= 0}


def _names(table: Table) -> Words:
    """Read the subjects' names, of which "S1" and "s1" are one."""
    assert table.groups is not None
    marks = table.schema.marks(str(table.schema.groups))
    return renamed(words(table.groups, ".", marks), fold)
