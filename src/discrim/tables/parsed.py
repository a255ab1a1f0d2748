"""Rows as numbers and words, before their text is coded."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from discrim.tables.cells import (
    Words,
)
from discrim.tables.missing_codes import Limits, Verdict
from discrim.tables.names import TableError
from discrim.tables.schema import Schema, SpellingError

_ROW_FIELDS = ("rows", "numbers", "weights", "ids", "groups", "complete", "sound", "reasons")


@dataclass(frozen=True)
class Cases:
    """What is known of the rows of a table, apart from their features and labels."""

    name: str  # What messages call the table.
    notes: tuple[str, ...]  # What else to tell, such as a title that was skipped.
    rows: np.ndarray  # The row numbers, as a spreadsheet shows them.
    weights: np.ndarray | None
    ids: pl.Series | None
    groups: pl.Series | None  # Each row's subject.
    complete: np.ndarray  # Whether each row is sound, and has every cell.
    sound: np.ndarray  # Whether the filter selects it, and none of its cells is worse than missing.
    reasons: np.ndarray  # Why it is not complete, or None.


@dataclass(frozen=True)
class Parsed(Cases):
    """A `Table` whose text columns are not coded yet, since later rows may bring more levels."""

    numbers: np.ndarray
    words: dict[str, Words]
    nines: Limits  # Those of the schema, moved outward by the rows so far.
    verdicts: frozenset[Verdict]

    def missing(self, schema: Schema) -> np.ndarray:
        """Mark the missing cells of each of the schema's columns."""
        numeric = np.array([name not in schema.levels for name in schema.columns])
        missing = np.zeros((len(self.rows), len(numeric)), bool, order="F")
        missing[:, numeric] = np.isnan(self.numbers)
        for j, name in enumerate(schema.columns):
            if name in self.words:
                missing[:, j] = self.words[name][1] < 0
        return missing

    def extend_schema(self, schema: Schema, incomplete: bool = False) -> Schema:
        """Add to a schema the levels and classes of the rows that a model can be fitted on."""
        schema = replace(schema, nines=self.nines).with_verdicts(self.verdicts)
        assert schema.target is not None
        usable = self.sound & ~self.missing(schema).all(axis=1) if incomplete else self.complete
        used = usable & (self.words[schema.target][1] >= 0)
        if self.weights is not None:
            used &= self.weights > 0
        for column, (values, codes) in self.words.items():
            counts = np.bincount(codes[used] + 1, minlength=len(values) + 1)[1:]
            seen = {values[i]: i for i in np.flatnonzero(counts)}
            new = seen.keys() - schema.values(column)
            if not new:
                continue
            is_label = column == schema.target and column not in schema.categorical
            if is_label and (pl.Series(values).cast(pl.Float64, strict=False) % 1 > 0).sum() > 20:
                raise TableError(
                    f"{self.name}: the target {column!r} is continuous ({', '.join(values[:3])}, "
                    "...). Name a column of classes or, if these are classes, pass it to "
                    "--categorical."
                )
            try:
                schema = schema.with_values(column, new)
            except SpellingError as error:
                rarer = min((seen[s] for s in error.args[1:] if s in new), key=counts.__getitem__)
                row = self.rows[np.argmax(codes == rarer)]
                raise TableError(f"{self.name}, row {row}: {error}") from None
            except TableError as error:
                raise TableError(f"{self.name}: {error}") from None
        return schema

    def split(self, size: int) -> Iterator["Parsed"]:
        """Cut into pieces of at most `size` rows."""
        present_fields = [name for name in _ROW_FIELDS if getattr(self, name) is not None]
        for start in range(0, len(self.rows), size):
            part = slice(start, start + size)
            cut = {name: getattr(self, name)[part] for name in present_fields}
            text = {name: (values, codes[part]) for name, (values, codes) in self.words.items()}
            yield replace(self, words=text, **cut)

    @staticmethod
    def join(parts: list["Parsed"]) -> "Parsed":
        """Put pieces together."""
        first = parts[0]
        if len(parts) == 1:
            return first
        joined: dict[str, Any] = dict.fromkeys(_ROW_FIELDS)  # None, unless all have it
        for name in joined:
            pieces = [getattr(part, name) for part in parts]
            if all(piece is not None for piece in pieces):
                is_text = isinstance(pieces[0], pl.Series)
                joined[name] = pl.concat(pieces) if is_text else np.concatenate(pieces)
        text = {name: _join_words([part.words[name] for part in parts]) for name in first.words}
        notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
        return replace(first, words=text, notes=notes, **joined)


def _join_words(pieces: list[Words]) -> Words:
    index: dict[str, int] = {}
    joined = [
        np.array([*(index.setdefault(value, len(index)) for value in values), -1])[codes]
        for values, codes in pieces
    ]
    return list(index), np.concatenate(joined)
