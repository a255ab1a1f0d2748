"""Finding a table's header, and in it the columns that a user or a model asks for."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache

from discrim.core.errors import listed

ROW = "row"  # The column of row numbers in a frame of raw rows.
HEADER_SEARCH_ROWS = 50


class TableError(ValueError):
    """A table that cannot be read as it is. The message names the place and the remedy."""


@lru_cache(1 << 16)
def fold(text: str) -> str:
    """Reduce text to what its spellings share: no case, width, underscores or final period."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return re.sub(r"[\s_]+", " ", text).strip().rstrip(".")


class Header:
    """The column names of one table, found exactly or else in another letter case."""

    def __init__(self, table: str, names: Sequence[object]) -> None:
        self.table = table
        written = [unicodedata.normalize("NFC", str(name)).strip() for name in names]
        self.unnamed = {i for i, name in enumerate(written) if not name}
        self.names = [name or f"column {i + 1}" for i, name in enumerate(written)]
        self._exact = defaultdict(list)
        self._folded = defaultdict(list)
        for i, name in enumerate(self.names):
            self._exact[name].append(i)
            self._folded[fold(name)].append(i)

    def matches(self, name: str) -> list[int]:
        """Give the position of each column that the name could mean."""
        return self._exact.get(name) or self._folded.get(fold(name), [])

    def find(self, name: str) -> int:
        """Give the position of the one column with this name."""
        found = self.matches(name)
        if len(found) == 1:
            return found[0]
        if found:
            raise TableError(
                f"{self.table}: columns {found[0] + 1} and {found[1] + 1} are both named "
                f"{name!r}. Rename one of them."
            )
        near = difflib.get_close_matches(fold(name), self._folded, n=1)
        hint = f"Its columns are {listed(self.names)}."
        if near:
            hint = f"Did you mean {self.names[self._folded[near[0]][0]]!r}?"
        raise TableError(f"{self.table} has no column {name!r}. {hint}")

    def find_all(self, names: Sequence[str]) -> list[int]:
        """Give the positions of several columns, no two of them the same."""
        absent = [name for name in names if not self.matches(name)]
        if len(absent) > 1:
            raise TableError(
                f"{self.table} lacks the columns {listed(absent)}. It has {listed(self.names)}."
            )
        found: dict[int, str] = {}
        for name in names:
            other = found.setdefault(self.find(name), name)
            if other != name:
                raise TableError(f"{self.table} has one column for both {other!r} and {name!r}.")
        return list(found)


def find_header(rows: Sequence[Sequence[str | None]], expected: Collection[str]) -> tuple[int, int]:
    """Find the header below any title: its index, and how many expected names it holds."""
    filled = [[cell for cell in row if cell and cell.strip()] for row in rows]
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
