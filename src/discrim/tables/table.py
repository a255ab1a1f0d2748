"""A table as the numbers that a model takes, and the tally of what became of its rows."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from discrim.tables.gaps import Gaps
from discrim.tables.parsed import Cases
from discrim.tables.schema import Schema

OTHER_REASONS = "other reasons"
MOST_REASONS = 1_000  # Each pattern of gaps is a reason, so a stream must stop counting them.


@dataclass(frozen=True)
class Tally:
    """What became of the rows. Tallies of batches and files add up."""

    rows: int = 0
    used: int = 0  # Rows that a model is fitted on.
    unlabelled: int = 0  # Rows that only lack a label for that.
    left_out: Counter[str] = field(default_factory=Counter)  # The other rows, by reason.
    classes: Counter[str] = field(default_factory=Counter)  # The rows used, by label.
    levels: Counter[tuple[str, str]] = field(default_factory=Counter)  # And by column and level.
    incomplete: int = 0  # Of the rows used.
    gaps: Gaps = field(default_factory=Gaps)

    def __add__(self, other: "Tally") -> "Tally":
        total = Tally(*(getattr(self, name) + getattr(other, name) for name in vars(self)))
        return replace(total, left_out=commonest(total.left_out, MOST_REASONS))


def commonest(reasons: Counter[str], most: int) -> Counter[str]:
    """Keep at most so many reasons, the last of which then stands for all the others."""
    if len(reasons) <= most:
        return reasons
    named = [pair for pair in reasons.most_common(most) if pair[0] != OTHER_REASONS]
    kept = Counter(dict(named[: most - 1]))
    kept[OTHER_REASONS] = reasons.total() - kept.total()
    return kept


@dataclass(frozen=True)
class Table(Cases):
    """Every row of a table, in order, as numbers."""

    schema: Schema
    X: np.ndarray  # The schema's features. A row has NaN for what it lacks.
    classes: np.ndarray  # The schema's labels, in order, then any that only this table has.
    codes: np.ndarray  # Each row's index into `classes`, or -1 without a label.
    missing: np.ndarray | None  # The missing cells of the schema's columns, if there are any.
    uses_incomplete: bool = False  # Whether the `partial` rows are fitted on, or scored.
    first_gaps: Gaps | None = None  # Those before any column was left out for its gaps.

    @cached_property
    def partial(self) -> np.ndarray:
        """Whether each row is sound, and has some of the features but not every cell."""
        partial = self.sound & ~self.complete
        partial[partial] = ~np.isnan(self.X[partial]).all(axis=1)
        return partial

    @property
    def usable(self) -> np.ndarray:
        """Whether each row has the cells that it needs."""
        return self.complete | self.partial if self.uses_incomplete else self.complete

    @property
    def labelled(self) -> np.ndarray:
        """Whether each row has a label."""
        return self.codes >= 0

    @property
    def used(self) -> np.ndarray:
        """Whether each row is usable, has a label and has a weight above zero."""
        used = self.usable & self.labelled
        return used if self.weights is None else used & (self.weights > 0)

    def where(self, which: np.ndarray) -> "Table":
        """Give the table of the rows marked."""
        rows = np.flatnonzero(which)
        names = [
            "rows",
            "weights",
            "ids",
            "groups",
            "complete",
            "sound",
            "reasons",
            "X",
            "codes",
            "missing",
        ]
        parts = {name: getattr(self, name) for name in names}
        return replace(
            self, **{name: each[rows] for name, each in parts.items() if each is not None}
        )

    def training(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Give X, y and the weights of the rows that are `used`."""
        used = slice(None) if self.used.all() else self.used
        weights = None if self.weights is None else self.weights[used]
        return self.X[used], self.classes[self.codes[used]], weights

    @cached_property
    def tally(self) -> Tally:
        """The counts of rows used and left out."""
        used = self.used
        usable = self.usable
        left_out = Counter(self.reasons[~usable].tolist())
        weightless = usable & self.labelled & ~used
        left_out["the weight is zero or missing"] = int(weightless.sum())
        return Tally(
            rows=len(used),
            used=int(used.sum()),
            unlabelled=int((usable & ~self.labelled).sum()),
            left_out=+left_out,  # The plus drops counts of zero.
            classes=self._by_label(used),
            levels=self._level_counts(used),
            incomplete=int((used & ~self.complete).sum()),
            gaps=self._gaps(),
        )

    @cached_property
    def _labels(self) -> list[str]:
        return list(map(str, self.classes.tolist()))

    def _by_label(self, which: np.ndarray, weights: np.ndarray | None = None) -> Counter[str]:
        own = None if weights is None else weights[which]
        counts = np.bincount(self.codes[which], own, len(self.classes)).tolist()
        return +Counter(dict(zip(self._labels, counts, strict=True)))

    def _gaps(self) -> Gaps:
        counted = self.sound
        if self.weights is not None:  # A row without a label needs no weight.
            counted = counted & ((self.weights > 0) | ~self.labelled)
        rows = counted & self.labelled
        if self.missing is None:
            return Gaps(self._by_label(rows), weight=self._by_label(rows, self.weights))
        lacking = self.missing.any(axis=1)
        has_cell = ~self.missing.all(axis=1)
        labels = [None, *self._labels]
        cells: Counter[tuple[str, str | None]] = Counter()
        for j in np.flatnonzero(self.missing.any(axis=0)):
            counts = np.bincount(self.codes[self.missing[:, j] & counted] + 1)
            for k in np.flatnonzero(counts):
                cells[self.schema.columns[j], labels[k]] = int(counts[k])
        return Gaps(
            rows=self._by_label(rows),
            incomplete=self._by_label(rows & lacking),
            weight=self._by_label(rows & has_cell, self.weights),
            partial_weight=self._by_label(rows & has_cell & lacking, self.weights),
            cells=cells,
        )

    def _level_counts(self, used: np.ndarray) -> Counter[tuple[str, str]]:
        counts: Counter[tuple[str, str]] = Counter()
        for j, name in enumerate(self.schema.columns):
            if self.schema.levels.get(name):
                present = used if self.missing is None else used & ~self.missing[:, j]
                counts[name, self.schema.levels[name][0]] = int(present.sum())
        for j, (name, level) in enumerate(self.schema.features if counts else []):
            if level is not None:
                counts[name, level] = int(np.count_nonzero((self.X[:, j] > 0) & used))
                counts[name, self.schema.levels[name][0]] -= counts[name, level]
        return +counts
