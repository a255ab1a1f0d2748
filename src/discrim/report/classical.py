"""What a table says before any classifier is fitted: its rows, variables and classical tests."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sklearn.base import BaseEstimator, clone

from discrim.core.coding import names_at
from discrim.core.errors import listed
from discrim.core.labels import encode
from discrim.core.rows import Rows
from discrim.evaluation.frequencies import is_frequency_table
from discrim.moments.moments import Moments
from discrim.report.exhibit import distinct
from discrim.report.variables import Variables
from discrim.stats.box import BoxM
from discrim.stats.significance import FTest, UndefinedError
from discrim.stats.terms import columns_by_term, f_to_remove
from discrim.stats.textbook import Textbook
from discrim.tables.subjects import Subjects
from discrim.tables.table import Table

_FEW_COLUMNS = 50


@dataclass(frozen=True, eq=False)
class Classical:
    """Each part is computed once. Where the data do not define one, it is an `UndefinedError`."""

    table: Table
    selector: BaseEstimator | None  # a StepwiseSelector, not fitted

    @cached_property
    def rows(self) -> Rows:
        """The rows used, in the classes that have any."""
        X, _, weights = self.table.training()
        present, codes = encode(self.table.codes[self.table.used])
        schema = self.table.schema
        names = schema.coded_as(distinct(schema.feature_names))
        return Rows(X, codes, weights, classes=self.table.classes[present], names=names)

    @cached_property
    def has_gaps(self) -> bool:
        """Whether any of those rows lacks a variable."""
        return bool(self.table.tally.incomplete) and bool(np.isnan(self.rows.X).any())

    @cached_property
    def subjects(self) -> Subjects | None:
        """The subjects, if rows share any."""
        return Subjects.of(self.table)

    @cached_property
    def is_frequency_table(self) -> bool:
        """Whether the weights count separate cases, rather than belong to measured rows."""
        return is_frequency_table(self.rows)

    @cached_property
    def class_names(self) -> list[str]:
        """The labels of the classes, as text."""
        return [str(label) for label in self.rows.classes.tolist()]

    def called(self, k: int) -> str:
        """Name a class in a sentence, where a bare number would not read as one."""
        name = self.class_names[k]
        is_word = any(map(str.isalpha, name)) and name not in ("True", "False")
        return name if is_word else f"{self.table.schema.target} = {name}"

    @cached_property
    def class_order(self) -> tuple[str, ...]:
        """The same in the order to show, which is that of their value labels."""
        schema = self.table.schema
        return schema.in_order(str(schema.target), self.class_names)

    @cached_property
    def labels(self) -> np.ndarray:
        """The label of each row used."""
        return self.rows.classes[self.rows.codes]

    @cached_property
    def moments(self) -> Moments:
        """The moments of every variable, in the complete rows."""
        rows = self.rows
        return _moments(_where(rows, _complete(rows)) if self.has_gaps else rows)

    @cached_property
    def variables(self) -> Variables:
        """Each variable, in the rows that have it."""
        if self.has_gaps:
            return Variables.of_incomplete(self.rows)
        return Variables.of_complete(self.rows, self.moments)

    @property
    def univariate(self) -> FTest:
        """The analysis of variance of each variable."""
        return self.variables.test

    @cached_property
    def selection(self) -> BaseEstimator | None:
        """The fitted selector, or None."""
        return None if self.selector is None else self._selector().fit_moments(self.moments)

    def _selector(self) -> BaseEstimator:
        selector = clone(self.selector)
        if selector.terms is None:
            selector.terms = self.table.schema.terms
        return selector

    @cached_property
    def selected(self) -> np.ndarray:
        """The positions of the variables in the analysis."""
        everything = np.arange(self.rows.X.shape[1])
        return everything if self.selection is None else everything[self.selection.get_support()]

    @cached_property
    def names(self) -> Sequence[str]:
        """Their names."""
        names = names_at(self.rows.names, self.selected)
        assert names is not None
        return names

    def narrowed(self, X: np.ndarray) -> np.ndarray:
        """Keep the variables in the analysis."""
        return X if self.selector is None else X[:, self.selected]

    @cached_property
    def analysed(self) -> Rows:
        """The rows used, in the variables in the analysis."""
        return replace(self.rows, X=self.narrowed(self.rows.X), names=self.names)

    @cached_property
    def complete(self) -> np.ndarray:
        """Which of them have all those variables."""
        return _complete(self.analysed) if self.has_gaps else np.ones(len(self.rows.codes), bool)

    @cached_property
    def complete_rows(self) -> Rows:
        """Those rows, on which the classical analysis rests."""
        return _where(self.analysed, self.complete)

    @cached_property
    def complete_moments(self) -> Moments | UndefinedError:
        """Their moments, if each class has any."""
        if not self.complete.any():
            return UndefinedError("They need complete rows, and there is none.")
        absent = self.rows.classes[self.complete_rows.counts == 0]
        if len(absent):
            return UndefinedError(
                f"They need complete rows, and there is none in {listed(absent)}."
            )
        return self.moments if self.selector is None else _moments(self.complete_rows)

    @cached_property
    def textbook(self) -> Textbook | UndefinedError:
        """The classical analysis."""
        if isinstance(self.complete_moments, UndefinedError):
            return self.complete_moments
        try:
            return Textbook.of(self.complete_moments)
        except UndefinedError as reason:
            return self._of_complete_rows(reason)

    @cached_property
    def terms(self) -> dict[str, list[int]]:
        """The columns of the classical analysis by term. A factor's dummies are one."""
        assert isinstance(self.textbook, Textbook)
        assert self.rows.names
        features = self.table.schema.features
        kept = self.selected[self.textbook.kept]
        by_column = columns_by_term([features[j][0] for j in kept])
        names = (
            c if len(own) > 1 else self.rows.names[kept[own[0]]] for c, own in by_column.items()
        )
        return dict(zip(distinct(map(str, names)), by_column.values(), strict=True))

    @cached_property
    def f_to_remove(self) -> FTest[np.ndarray]:
        """The test of what each of those terms adds to the others."""
        assert isinstance(self.textbook, Textbook)
        return f_to_remove(self.textbook, list(self.terms.values()))

    @cached_property
    def box(self) -> BoxM | UndefinedError:
        """The test of equal covariances."""
        if isinstance(self.textbook, UndefinedError):
            return self.textbook
        try:
            return BoxM.of(self._by_class(self.textbook))
        except UndefinedError as reason:
            return self._of_complete_rows(reason)

    def _by_class(self, textbook: Textbook) -> Textbook:
        """Give each class its scatter after all, if so few columns are kept that it has a use."""
        moments, rows = textbook.moments, self.complete_rows
        if moments.kind == "class" or moments.counts.min() <= moments.n_features:
            return textbook
        kept = replace(rows, X=rows.X[:, textbook.kept], names=moments.names)
        return replace(textbook, model=replace(textbook.model, moments=Moments.of(kept, "class")))

    def _of_complete_rows(self, reason: UndefinedError) -> UndefinedError:
        if self.complete.all():
            return reason
        return UndefinedError(f"{reason} Only complete rows count here.")


def _complete(rows: Rows) -> np.ndarray:
    return ~np.isnan(rows.X).any(axis=1)


def _where(rows: Rows, which: np.ndarray) -> Rows:
    return rows if which.all() else rows.take(np.flatnonzero(which))


def _moments(rows: Rows) -> Moments:
    """Keep a scatter for each class, unless they are large and Box's M has no use for them."""
    p = rows.X.shape[1]
    return Moments.of(rows, "pooled" if p > max(rows.counts.min(), _FEW_COLUMNS) else "class")
