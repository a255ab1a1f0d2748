"""The report for a terminal."""

import re
import textwrap
from collections.abc import Iterator
from itertools import zip_longest
from typing import TYPE_CHECKING

from rich.cells import cell_len

from discrim.core.text import printable
from discrim.report.render.layout import GAP, Strip, lay_out

if TYPE_CHECKING:
    from discrim.report.report import Report

Line = tuple[str, str]  # The text, and its Rich style.

_MOST = 40
_INDENT = "  "
_NARROWEST, _PROSE = 40, 100


def lines(report: "Report", width: int) -> Iterator[Line]:
    """Give the report line by line."""
    width = max(width, _NARROWEST)
    yield from _paragraph(report.title, width, "bold", "")
    for heading, sentences in (("Summary", report.summary), ("Cautions", report.cautions)):
        if sentences:
            yield from _heading(heading, width)
            yield "", ""
        for sentence in sentences:
            yield from _paragraph(sentence, width, "", "- ")
    for section in report.sections:
        yield from _heading(section.title, width)
        for exhibit in section.shown:
            yield "", ""
            yield from _paragraph(exhibit.title, width, "bold", "")
            if exhibit.undefined:
                yield from _paragraph(f"Undefined. {exhibit.undefined}", width, "yellow")
                continue
            layout = lay_out(exhibit, width - len(_INDENT), _MOST)
            for i, panel in enumerate(layout.panels):
                yield from [("", "")] * (i > 0)
                yield from _panel(panel, width - len(_INDENT))
            yield from _paragraph(layout.note, width, "dim")


def _heading(title: str, width: int) -> list[Line]:
    return [("", ""), (f"== {title} ".ljust(min(width, _PROSE), "="), "bold cyan")]


def _paragraph(text: str, width: int, style: str, first: str = _INDENT) -> list[Line]:
    rest, room = " " * len(first), min(width, _PROSE) - len(first)
    wrapped = _wrap(printable(text), room)
    return [((rest if i else first) + line, style) for i, line in enumerate(wrapped)]


def _wrap(text: str, width: int) -> list[str]:
    tied = re.sub(" ([<=]) ", "\0\\1\0", text)  # "p < 0.001" stays on one line,
    tied = re.sub(r"(F\([\d,.]+,) ", "\\1\0", tied)  # and so does "F(8, 672)".
    wrapped = textwrap.wrap(tied, max(width, 1), break_on_hyphens=False)
    return [line.replace("\0", " ") for line in wrapped]


def _panel(strips: list[Strip], width: int) -> Iterator[Line]:
    room = width - GAP * (len(strips) - 1)
    widths = [max(strip.width, cell_len(strip.heading)) for strip in strips]
    if sum(widths) > room:
        widths = [strip.width for strip in strips]
    for j, strip in enumerate(strips):
        if strip.style == "prose":  # Sentences take what is left.
            widths[j] += max(
                0, min(room - sum(widths), max(map(cell_len, strip.cells)) - widths[j])
            )

    def joined(cells: tuple[str, ...]) -> str:
        padded = []
        for cell, strip, room in zip(cells, strips, widths, strict=True):
            padding = " " * (room - cell_len(cell))
            padded.append(padding + cell if strip.numeric else cell + padding)
        return (_INDENT + (" " * GAP).join(padded)).rstrip()

    headings = [_wrap(s.heading, room)[::-1] for s, room in zip(strips, widths, strict=True)]
    for cells in reversed(list(zip_longest(*headings, fillvalue=""))):
        yield joined(cells), ""
    yield joined(tuple("-" * room for room in widths)), "dim"
    for row in zip(*(strip.cells for strip in strips), strict=True):
        wrapped = [
            _wrap(cell, room) if strip.style == "prose" else [cell]
            for cell, strip, room in zip(row, strips, widths, strict=True)
        ]
        yield from ((joined(cells), "") for cells in zip_longest(*wrapped, fillvalue=""))
