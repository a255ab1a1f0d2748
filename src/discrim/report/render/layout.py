"""Fitting an exhibit to a page: which rows and columns are shown, and where it is split."""

from dataclasses import dataclass

import numpy as np
from rich.cells import cell_len, set_cell_size

from discrim.core.text import printable
from discrim.report.exhibit import Column, Exhibit
from discrim.report.wording import Style, written

GAP = 2
_LONGEST_LABEL = 60
_PROSE = 16  # Sentences wrap, in no less room than this.


@dataclass(frozen=True)
class Strip:
    """A column as text."""

    heading: str
    cells: list[str]
    style: Style

    @property
    def numeric(self) -> bool:
        """Whether it is aligned on the right."""
        return self.style not in ("text", "prose")

    @property
    def width(self) -> int:
        """The room that it needs, if the heading wraps between words."""
        width = max(map(cell_len, [*self.cells, *self.heading.split(), " "]))
        return min(width, _PROSE) if self.style == "prose" else width


@dataclass(frozen=True)
class Layout:
    """An exhibit as panels, one below another, and the note that follows them."""

    panels: list[list[Strip]]
    note: str


def lay_out(exhibit: Exhibit, width: int, most: int) -> Layout:
    """Split a table into panels of `width` characters. Past `most` rows or columns, show fewer."""
    rows, cuts = np.arange(len(exhibit.columns[0].series)), []
    some = most // 2
    if len(rows) > most:
        cuts.append(f"{some} of {len(rows):,} rows ({exhibit.chosen})")
        if exhibit.priority is not None:
            rows = np.argsort(-exhibit.priority, kind="stable")
        rows = rows[:some]
    stubs, columns = exhibit.columns[: exhibit.stubs], exhibit.columns[exhibit.stubs :]
    if exhibit.square:
        columns = [*(columns[j] for j in rows.tolist()), *columns[len(stubs[0].series) :]]
    elif len(columns) > most + 2:
        cuts.append(f"the first {some} of {len(columns):,} columns")
        columns = columns[:some]
    note = f"Shown: {' and '.join(cuts)}; the JSON report has all. " if cuts else ""

    longest = min(_LONGEST_LABEL, width // 2)
    names = [_strip(column, rows, longest) for column in stubs]
    panels, room = [], 0
    for strip in (_strip(column, rows, longest) for column in columns):
        if strip.width + GAP > room:
            panels.append([*names])
            room = width + GAP - sum(name.width + GAP for name in names)
        panels[-1].append(strip)
        room -= strip.width + GAP
    return Layout(panels * bool(len(rows)), printable(note + exhibit.note).strip())


def label(text: str, longest: int = _LONGEST_LABEL) -> str:
    """Put a user's text on one line. A long one loses its middle, as names differ at the ends."""
    text = printable(text).replace("\n", " ")
    if cell_len(text) <= longest:
        return text
    end = set_cell_size(text[::-1], longest // 3).rstrip()[::-1]
    return set_cell_size(text, longest - cell_len(end) - 3).rstrip() + "..." + end


def _strip(column: Column, rows: np.ndarray, longest: int) -> Strip:
    cells = [written(value, column.style) for value in column.series.gather(rows)]
    heading = label(column.heading or column.name.replace("_", " "), longest)
    if column.style == "text":
        return Strip(heading, [label(cell, longest) for cell in cells], column.style)
    if column.style == "prose":
        return Strip(heading, [label(cell, 10 * longest) for cell in cells], column.style)
    tails = [len(cell) - cell.find(".") if "." in cell else 0 for cell in cells]
    reach = max(tails, default=0)  # The decimal points line up.
    cells = [cell + " " * (reach - tail) for cell, tail in zip(cells, tails, strict=True)]
    return Strip(heading, cells, column.style)
