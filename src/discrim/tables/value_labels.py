"""The labels that SPSS, Stata and SAS give to a variable's codes."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

import polars as pl

from discrim.core.errors import listed
from discrim.core.notes import warn
from discrim.tables.cells import as_text, words
from discrim.tables.names import TableError
from discrim.tables.source import Source

_NON_ANSWER = re.compile(
    r"(?i)(\(.*\) ?)?(do ?n.?t know|do not know|refus(ed|al)( to answer)?|no (answer|response)"
    r"|not (applicable|ascertained|answered|asked|stated)|inap(plicable)?|missing|unknown"
    r"|prefer not to (say|answer)|dk|n/?a)($|\s*[/,;(.].*| or .*)"
)


def _is_off_the_scale(code: str, points: Iterable[str]) -> bool:
    """Tell a code from a point of the scale, such as "No response" below "Complete response"."""
    value, *others = pl.Series([code, *points]).cast(pl.Float64, strict=False).to_list()
    others = [point for point in others if point is not None]  # Stata also has codes such as .a
    return value is None or not others or not min(0, *others) <= value <= max(others)


def non_answers(
    source: Source, positions: Iterable[int], marks: Callable[[int], list[str]]
) -> dict[int, list[str]]:
    """Find the codes of some scales that are labelled "Don't know" or the like, and say so."""
    found = {}
    met = []
    for i in filter(source.declared.labels.__contains__, positions):
        labels = source.declared.labels[i]
        codes = [c for c in labels if _NON_ANSWER.fullmatch(labels[c]) and c not in marks(i)]
        codes = [code for code in codes if _is_off_the_scale(code, labels.keys() - set(codes))]
        if codes:
            found[i] = codes
            held, _ = words(as_text(source.sample.to_series(i)), ".", ())
            met += [(f"{source.header.names[i]}={c}", labels[c]) for c in codes if c in held]
    if met:
        warn(
            "non-answers",
            f"Taken as missing, having a label such as {met[0][1]!r}: "
            f"{listed(code for code, _ in met)}. If they are real, pass the column to --numeric.",
        )
    return found


def distinct_labels(source: Source, position: int) -> dict[str, str]:
    """Give a column's label for each code. Where two codes would read alike, the code is added."""
    labels = source.declared.labels[position]
    codes, _ = words(source.sample.to_series(position).cast(pl.String), ".", ())
    readings = Counter([*labels.values(), *(code for code in codes if code not in labels)])
    return {
        code: label if readings[label] == 1 else f"{label} ({code})"
        for code, label in labels.items()
    }


def for_plain_cells(source: Source, position: int, labels: dict[str, str]) -> dict[str, str]:
    """Give the labels to apply to a column without any, whose cells may be codes or labels.

    A cell such as "1" may be both. The other cells of the first rows must then show which it is.
    """
    known = set(labels.values())
    both = {code for code in labels.keys() & known if labels[code] != code}
    if not both:
        return labels
    cells = set(words(as_text(source.sample.to_series(position)), source.decimal, ())[0])
    has_codes = bool(cells & labels.keys() - known)
    has_labels = bool(cells & known - labels.keys())
    if has_codes == has_labels and cells & both:
        raise TableError(
            f"{source.name}: in column {source.header.names[position]!r}, "
            f"{listed(sorted(cells & both))} could be codes or value labels, which differ. Use a "
            "file that keeps the value labels."
        )
    return labels if has_codes else {code: labels[code] for code in labels.keys() - both}
