"""Moments of tables of any size, when levels and classes may first appear in the last row."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from pathlib import Path

import numpy as np

from discrim.core.rows import Rows
from discrim.core.types import Advance, Kind
from discrim.moments.gather import add_up
from discrim.moments.moments import Moments
from discrim.tables.giveaways import Sample
from discrim.tables.reading import batches, open_like
from discrim.tables.schema import Schema, typed
from discrim.tables.source import ReadOptions
from discrim.tables.table import Tally


@dataclass(frozen=True)
class Summary:
    """The moments of some rows, with the schema that coded them. `a + b` summarises both."""

    schema: Schema
    moments: Moments | None = None  # None while there is no row to fit on.
    tally: Tally = Tally()  # noqa: RUF009  It is frozen.
    sample: Sample | None = None  # Some of the rows, where they came from a table.

    def __add__(self, other: "Summary") -> "Summary":
        schema = self.schema | other.schema
        parts = [recode(s.moments, s.schema, schema) for s in (self, other) if s.moments]
        moments = add_up(parts) if parts else None
        samples = [each.sample for each in (self, other) if each.sample]
        sample = reduce(add, samples) if samples else None
        return Summary(schema, moments, self.tally + other.tally, sample)


def summarize_file(
    path: Path,
    schema: Schema,
    scatter: Kind,
    options: ReadOptions | None = None,
    advance: Advance = lambda share: None,
) -> Summary:
    """Summarise one file in flat memory. `advance` is told each share of it that is done."""
    source = open_like(path, schema, options, training=True)
    total = Summary(schema)
    for table in batches(source, schema, training=True, advance=advance):
        moments = None
        if table.used.any():
            X, _, weights = table.training()
            X = X if table.schema.features else np.zeros((len(X), 1))  # Only the counts matter.
            names = table.schema.coded_names or ("",)
            rows = Rows(X, table.codes[table.used], weights, typed(table.schema.classes), names)
            moments = Moments.of(rows, scatter)
        total += Summary(table.schema, moments, table.tally, Sample.of(table))
    return total


def recode(moments: Moments, old: Schema, new: Schema) -> Moments:
    """Give the moments that the same rows have under a schema with more levels and classes."""
    if old.classes != new.classes:
        position = {label: k for k, label in enumerate(new.classes)}
        moments = replace(moments, classes=np.array([position[label] for label in old.classes]))
        moments = moments.with_classes(np.arange(len(new.classes)))
        moments = replace(moments, classes=typed(new.classes))
    return moments.recoded(old, new)
