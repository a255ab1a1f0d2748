"""The labels that SPSS, Stata and SAS give to a variable's codes."""

from collections import Counter

import polars as pl

from discrim.tables.cells import words
from discrim.tables.source import Source


def distinct_labels(source: Source, position: int) -> dict[str, str]:
    """Give a column's label for each code. Where two codes would read alike, the code is added."""
    labels = source.declared.labels[position]
    codes, _ = words(source.sample.to_series(position).cast(pl.String), ".", ())
    readings = Counter([*labels.values(), *(code for code in codes if code not in labels)])
    return {
        code: label if readings[label] == 1 else f"{label} ({code})"
        for code, label in labels.items()
    }


def for_plain_cells(values: list[str], labels: dict[str, str]) -> dict[str, str]:
    """Give the labels to apply to a file without any, whose cells may be codes or labels.

    A cell such as "1" may be both. It is a code if all the cells are codes, and not all labels.
    """
    known = set(labels.values())
    if labels.keys() >= set(values) and not known >= set(values):
        return labels
    return {code: label for code, label in labels.items() if code not in known}
