"""Text whose values are separated or aligned by spaces, which is read by way of tabs."""

import re
from collections.abc import Callable

from discrim.tables.names import TableError

_CELL = re.compile(rb'(?:"[^"]*")+(?!\S)|\S+')


def cells(line: bytes) -> list[bytes]:
    """Split a line at runs of spaces outside quotes. NumPy writes "# " before a header."""
    line = line.removeprefix(b"# ")
    return _CELL.findall(line) if b'"' in line else line.split()


def with_tabs(chunk: bytes, width: int, place: Callable[[int], str]) -> bytes:
    """Separate each row's `width` values by tabs. `place` names a line, given its index."""
    is_plain = not any(odd in chunk for odd in (b'"', b"\t", b"  ", b"\n ", b" \n"))
    if is_plain and chunk.count(b" ") == chunk.count(b"\n") * (width - 1):
        return chunk.replace(b" ", b"\t")
    lines = []
    for i, line in enumerate(chunk.split(b"\n")):
        values = cells(line)
        if 0 < len(values) < width == line.count(b" ") + 1 and b'"' not in line:
            values = line.split(b" ")  # Single spaces, around an empty value.
        if values and len(values) != width:
            raise TableError(
                f"{place(i)} has {len(values)} values, but the table has {width} columns. Where "
                "spaces separate the values, one with a space in it needs quotes, and a missing "
                "one needs a mark such as NA."
            )
        lines.append(b"\t".join(values))
    return b"\n".join(lines)
