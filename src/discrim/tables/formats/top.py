"""The top of a text file or sheet: any title, the header if there is one, and the first data."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from discrim.tables.cells import MISSING
from discrim.tables.names import Header, fold, plain_name

TOP_ROWS = 50
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_LONG_AXIS = 10

Grid = Sequence[Sequence[str]]


class Top(NamedTuple):
    """How a table begins."""

    header: Header
    start: int  # The index of the first row of data.
    skipped: int  # Lines of text above the table.


def likely_header(rows: Grid, expected: Collection[str]) -> tuple[int, int]:
    """Find the row below any title with most of the expected names: its index, and how many."""
    filled = [list(filter(str.strip, row)) for row in rows]
    widest = max(map(len, filled), default=0)
    wanted = set(map(fold, expected))
    best, most = 0, -1
    for i, cells in enumerate(filled):
        if cells and (2 * len(cells) > widest or len(cells) == len(wanted) > 1):
            found = len(wanted.intersection(map(fold, cells)))
            if found > most:
                best, most = i, found
            if 2 * found > len(wanted) or not wanted:
                break
    return best, most


def read_top(table: str, rows: Grid, expected: Collection[str], transposed: bool) -> Top:
    """Find the header. In a table that is yet to be `transposed`, the first row serves as one."""
    first, _ = likely_header(rows, ())
    index = first if transposed else likely_header(rows, expected)[0]
    others = [*rows[first:index], *rows[index + 1 :]]
    if index > first and (are_labels(rows[index]) or _is_like_data(rows[index], others)):
        index = first  # The expected name is a cell of the data.
    below = [row for row in rows[index + 1 :] if any(map(str.strip, row))]
    names = list(rows[index])
    skipped = sum(any(row) for row in rows[:index])
    if _lacks_first_name(names, below):
        return Top(Header(table, ["", *names]), index + 1, skipped)
    if transposed or index != first or _is_header(names, below, expected):
        return Top(Header(table, names), index + 1, skipped)
    while index and _is_like_data(rows[index - 1], below):  # A row of many gaps is no title.
        index -= 1
        skipped -= 1
    header = Header(table, [plain_name(j) for j in range(len(names))], is_made_up=True)
    return Top(header, index, skipped)


def are_labels(row: Sequence[str]) -> bool:
    """Tell whether a row repeats itself as the samples' labels do, and no header would."""
    filled = [cell for cell in row if cell.strip()]
    return 2 * len(set(filled)) < len(filled)


def has_numbers(rows: Grid) -> bool:
    """Tell whether any cell is a number."""
    return any(_is_number(cell) for row in rows for cell in row)


def _lacks_first_name(names: list[str], below: Grid) -> bool:
    """Recognise R's header, which has no cell above the row names."""
    if not below or any(len(row) != len(names) + 1 for row in below):
        return False
    row_names = [row[0] for row in below]
    are_distinct = len(set(row_names)) == len(row_names)
    are_measured = all(re.fullmatch(r"-?\d*[.,]\d+", name) for name in row_names)
    return are_distinct and not are_measured and any(row[-1].strip() for row in below)


def _is_header(row: Sequence[str], below: Grid, expected: Collection[str]) -> bool:
    """Tell whether a table's first row is its header, though names too can be numbers."""
    wanted = set(map(fold, expected))
    named = [j for j, cell in enumerate(row) if fold(cell) in wanted]
    if len(named) == len(wanted) > 1 or any(_is_name(row, below, j) for j in named):
        return True
    by_position = (j for j, cell in enumerate(row) if cell.strip() and plain_name(j) in wanted)
    if next(by_position, None) is not None:
        return _words_above_numbers(row, below) > sum(map(_is_number, row))
    if _is_axis(row) and not (below and _is_axis(below[0])):
        return True
    return not _is_like_data(row, below)


def _is_name(row: Sequence[str], below: Grid, position: int) -> bool:
    """Tell whether a cell is not one of its column's values. Any number could be a measurement."""
    cell = row[position].strip()
    values = _column(below, position)
    return cell not in values and (_repeat(values) or not _is_number(cell) or len(row) == 1)


def _repeat(values: list[str]) -> bool:
    return 2 * len(set(values)) <= len(values)


def _is_like_data(row: Sequence[str], others: Grid) -> bool:
    """Tell whether more of a row's cells resemble those of the other rows than differ from them."""
    if _words_above_numbers(row, others):
        return False
    votes = 0
    for j, cell in enumerate(row):
        values = _column(others, j)
        if _is_number(cell) or cell.strip() in values:
            votes += 1
        elif cell.strip() not in MISSING and _repeat(values):
            votes -= 1
    return votes > 0


def _words_above_numbers(row: Sequence[str], others: Grid) -> int:
    """Count a row's words in columns that otherwise hold numbers."""
    words = (j for j, cell in enumerate(row) if not (cell.strip() in MISSING or _is_number(cell)))
    columns = (_column(others, j) for j in words)
    return sum(2 * sum(map(_is_number, values)) > len(values) for values in columns)


def _is_axis(row: Sequence[str]) -> bool:
    """Recognise names such as 0, 1, 2, or years, or wavelengths."""
    values = [float(cell.replace(",", ".")) for cell in row if _is_number(cell)]
    steps = np.diff(values)
    if len(values) < 3 or not ((steps > 0).all() or (steps < 0).all()):
        return values == [0, 1] and len(row) == 2
    return len(values) >= _LONG_AXIS or bool(np.allclose(steps, steps[0]))


def _column(rows: Grid, position: int) -> list[str]:
    cells = (row[position].strip() for row in rows if position < len(row))
    return [cell for cell in cells if cell not in MISSING]


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))
