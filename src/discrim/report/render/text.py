"""The report for a terminal."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from discrim.core.text import GAP, printable, table_line
from discrim.report.document import Document
from discrim.report.render.layout import TextColumn, lay_out

Line = tuple[str, str]  # The text, and its Rich style.

_BLANK = ("", "")
_INDENT = "  "
_MOST_ROWS = 40
_NARROWEST_PAGE = 40
_WIDEST_PROSE = 100


def show(report: Document) -> None:
    """Print the report, in colour where the terminal has it."""
    console = Console()
    styled = lines(report, console.width)
    segments = (Segment(f"{line}\n", Style.parse(style)) for line, style in styled)
    console.print(Segments(segments), crop=False)


def lines(report: Document, width: int) -> Iterator[Line]:
    """Give the report line by line."""
    width = max(width, _NARROWEST_PAGE)
    yield from _paragraph(report.title, width, "bold", prefix="")
    for heading, sentences in (("Summary", report.summary), ("Cautions", report.cautions)):
        if sentences:
            yield from [*_heading(heading, width), _BLANK]
        for sentence in sentences:
            yield from _paragraph(sentence, width, "", prefix="- ")
    for section in report.sections:
        yield from _heading(section.title, width)
        for exhibit in section.shown:
            yield _BLANK
            yield from _paragraph(exhibit.title, width, "bold", prefix="")
            if exhibit.undefined:
                yield from _paragraph(f"Undefined. {exhibit.undefined}", width, "yellow")
                continue
            layout = lay_out(exhibit, width - len(_INDENT), _MOST_ROWS)
            for i, panel in enumerate(layout.panels):
                if i > 0:
                    yield _BLANK
                yield from _panel(panel, width - len(_INDENT))
            yield from _paragraph(layout.note, width, "dim")


def _heading(title: str, width: int) -> list[Line]:
    return [_BLANK, (f"== {title} ".ljust(min(width, _WIDEST_PROSE), "="), "bold cyan")]


def _paragraph(text: str, width: int, style: str, prefix: str = _INDENT) -> Iterator[Line]:
    for line in _wrap(printable(text), min(width, _WIDEST_PROSE) - len(prefix)):
        yield prefix + line, style
        prefix = " " * len(prefix)


def _wrap(text: str, width: int) -> list[str]:
    tied = re.sub(" ([<=]) ", "\0\\1\0", text)  # "p < 0.001" stays on one line,
    tied = re.sub(r"(F\([\d,.]+,) ", "\\1\0", tied)  # and so does "F(8, 672)".
    wrapped = textwrap.wrap(tied, max(width, 1), break_on_hyphens=False)
    return [line.replace("\0", " ") for line in wrapped]


def _panel(columns: list[TextColumn], width: int) -> Iterator[Line]:
    room = width - GAP * (len(columns) - 1)
    widths = [max(column.width, cell_len(column.heading)) for column in columns]
    if sum(widths) > room:  # The headings must wrap.
        widths = [column.width for column in columns]
    for j, column in enumerate(columns):
        if column.style == "prose":  # Sentences take what is left.
            wanted = max(map(cell_len, column.cells)) - widths[j]
            widths[j] += max(0, min(wanted, room - sum(widths)))
    numeric = [column.numeric for column in columns]

    def line(cells: Iterable[str], style: str = "") -> Line:
        return (_INDENT + table_line(cells, widths, numeric)).rstrip(), style

    # Headings are stacked from their last lines up, so that each ends just above the rule.
    headings = [_wrap(column.heading, widths[j])[::-1] for j, column in enumerate(columns)]
    yield from map(line, reversed(list(zip_longest(*headings, fillvalue=""))))
    yield line(["-" * width for width in widths], "dim")
    for row in zip(*(column.cells for column in columns), strict=True):
        wrapped = [
            _wrap(cell, widths[j]) if columns[j].style == "prose" else [cell]
            for j, cell in enumerate(row)
        ]
        yield from map(line, zip_longest(*wrapped, fillvalue=""))
