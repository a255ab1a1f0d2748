"""Users' text, made safe to show."""

import re

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey rather than show."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def aligned(table: list[list[str]]) -> str:
    """Lay out rows of text: the first column to the left, and the others to the right."""
    table = [[printable(cell) for cell in row] for row in table]
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return "\n".join(
        "  ".join([head.ljust(first), *map(str.rjust, cells, widths)]) for head, *cells in table
    )
