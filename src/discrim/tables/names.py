"""Finding in a table's header the columns that a user or a model asks for."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from discrim.core.errors import listed

ROW = "row"  # The column of row numbers in a frame of raw rows.


class TableError(ValueError):
    """A table that cannot be read as it is. The message names the place and the remedy."""


def unsupported(path: object, format: str) -> TableError:
    """Make the error for a file that is in no format of a table."""
    return TableError(
        f"{path}: the format {format} is unsupported. Save the table as CSV, Parquet, Feather, "
        "Excel, SPSS, Stata or SAS, under that format's suffix; only CSV may be compressed."
    )


@lru_cache(1 << 16)
def fold(text: str) -> str:
    """Reduce text to what its spellings share: no case, width, underscores or final period."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return re.sub(r"[\s_]+", " ", text).strip().rstrip(".")


def plain_name(position: int) -> str:
    """Name a column that has no name."""
    return f"column {position + 1}"


class _Positions:
    """Where each name stands. A list for each would keep the garbage collector busy."""

    def __init__(self, names: list[str]) -> None:
        self.last = dict(zip(names, range(len(names)), strict=True))
        self.earlier = defaultdict(list)
        for i, name in enumerate(names if len(self.last) < len(names) else ()):
            if i != self.last[name]:
                self.earlier[name].append(i)

    def of(self, name: str) -> list[int]:
        return [*self.earlier.get(name, ()), self.last[name]] if name in self.last else []


class Header:
    """The column names of one table, found exactly or else in another letter case."""

    def __init__(self, table: str, names: Sequence[object], is_made_up: bool = False) -> None:
        self.table = table
        self.is_made_up = is_made_up  # The table has no header, so each name is a `plain_name`.
        written = [unicodedata.normalize("NFC", str(name)).strip() for name in names]
        self.unnamed = {i for i, name in enumerate(written) if not name}
        self.names = [name or plain_name(i) for i, name in enumerate(written)]
        self._exact = _Positions(self.names)
        self._folded = _Positions(list(map(fold, self.names)))

    @property
    def listing(self) -> str:
        """A sentence that lists the columns."""
        start = "Its first row is data and no header, so its" if self.is_made_up else "Its"
        return f"{start} columns are {listed(self.names)}."

    def matches(self, name: str) -> list[int]:
        """Give the position of each column that the name could mean."""
        return self._exact.of(name) or self._folded.of(fold(name))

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
        near = difflib.get_close_matches(fold(name), self._folded.last, n=1)
        hint = self.listing
        if near and not self.is_made_up:
            hint = f"Did you mean {self.names[self._folded.of(near[0])[0]]!r}?"
        raise TableError(f"{self.table} has no column {name!r}. {hint}")

    def find_all(self, names: Sequence[str]) -> list[int]:
        """Give the positions of several columns, no two of them the same."""
        exact = [self._exact.last.get(name, -1) for name in dict.fromkeys(names)]
        if not (self._exact.earlier or -1 in exact):  # That is usual, and far quicker.
            return exact
        absent = [name for name in names if not self.matches(name)]
        if len(absent) > 1:
            raise TableError(f"{self.table} lacks the columns {listed(absent)}. {self.listing}")
        found: dict[int, str] = {}
        for name in names:
            other = found.setdefault(self.find(name), name)
            if other != name:
                raise TableError(f"{self.table} has one column for both {other!r} and {name!r}.")
        return list(found)
