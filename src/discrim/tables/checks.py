"""The refusal of a table that has been read, but that no model can be fitted on."""

import polars as pl

from discrim.core.errors import listed
from discrim.tables.names import TableError
from discrim.tables.reading import lookup
from discrim.tables.schema import Schema
from discrim.tables.table import Tally


def check_references(name: str, schema: Schema) -> None:
    """Refuse a reference level that no row has."""
    for column, level in schema.reference.items():
        if lookup(schema, column, [level])[0] < 0:
            raise TableError(
                f"{name}: column {column!r} has no level {level!r} to be its --reference. Its "
                f"levels are {listed(schema.levels[column])}."
            )


def check_classes(name: str, schema: Schema, tally: Tally) -> None:
    """Refuse rows that give nothing to tell apart, or whose target does not hold classes."""
    target = schema.target
    counts = tally.classes
    if not tally.used and tally.gaps.partial_weight:
        raise TableError(
            f"{name} has no row to fit on: each lacks a cell, most often of {tally.gaps.blame()}. "
            "Pass --incomplete use, or leave out such columns with --exclude."
        )
    if not tally.used:
        why = [f"in {n:,}, {reason}" for reason, n in tally.left_out.most_common(3)]
        if tally.unlabelled:
            why.append(f"{tally.unlabelled:,} have no {target!r}")
        raise TableError(f"{name} has no row to fit on. Of {tally.rows:,} rows: {'; '.join(why)}.")
    if not schema.features:
        raise TableError(f"{name} has no column to classify by: each has one value only.")
    check_references(name, schema)
    if target in schema.categorical or schema.weights:
        return
    single = sum(count == 1 for count in counts.values())
    numeric = pl.Series(list(counts)).cast(pl.Float64, strict=False).null_count() == 0
    if (numeric and len(counts) > 20 and 10 * single >= len(counts)) or single > 3 + tally.used / 2:
        raise TableError(
            f"{name}: the target {target!r} has {len(counts):,} different values in "
            f"{tally.used:,} rows, so it looks {'continuous' if numeric else 'like an id'}. "
            "Name a column of classes or, if these are classes, pass it to --categorical."
        )
