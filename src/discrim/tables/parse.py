"""From raw frames to numbers and words, with each bad cell named."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import polars.selectors as cs

from discrim.tables.cells import (
    SPREADSHEET_ERROR,
    Words,
    as_text,
    columns_at,
    columns_where,
    numbers,
    present,
    renamed,
    truth_values,
    words,
)
from discrim.tables.missing_codes import Nines, warn_of_far_values, written
from discrim.tables.names import ROW, TableError, fold
from discrim.tables.parsed import Parsed
from discrim.tables.reasons import Reasons
from discrim.tables.schema import LeftOut, Schema
from discrim.tables.source import Source
from discrim.tables.spss import FILTER, filter_values
from discrim.tables.value_labels import distinct_labels, for_plain_cells

_TOTALS = {"total", "totals", "grand total", "sum"}


def parse(source: Source, schema: Schema, *, training: bool) -> Iterator[Parsed]:
    """Parse a table frame by frame.

    In training a bad cell is an error, since leaving its row out would change the model unseen.
    Otherwise it is the reason why that one row is not classified, unless the file is at fault.
    """
    reader = _Reader(source, schema, training)
    for frame in _read_ahead(source.frames(reader.numeric + reader.weights)):
        if frame.height:
            yield reader.parse(frame)
            reader.at_start = False
    if reader.at_start:
        raise TableError(f"{source.name} has a header but no rows.")


def _read_ahead(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Read the next frame on another thread while this one is in use."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, frames, None)
        while (frame := coming.result()) is not None:
            coming = pool.submit(next, frames, None)
            yield frame


class _Reader:
    """A schema bound to the column positions of one table."""

    def __init__(self, source: Source, schema: Schema, training: bool) -> None:
        self.source = source
        self.schema = schema
        self.training = training
        self.at_start = True
        header = source.header

        def optional(name: str | None, needed: bool) -> list[int]:
            return [header.find(name)] if name and (needed or header.matches(name)) else []

        # A text column that had one value in training has no feature, so new rows may lack it.
        constant = [name for name, had in schema.levels.items() if len(had) < 2 and not training]
        needed = [name for name in schema.columns if name not in constant or header.matches(name)]
        position = dict(zip(needed, header.find_all(needed), strict=True))
        # With no id or label beside the features, only its position ties an answer to its row.
        others = set(range(len(header.names))) - header.unnamed - set(position.values())
        source.keep_empty = not training and not others
        self.names = schema.numeric
        self.numeric = [position[name] for name in self.names]
        self.marked = [j for j, name in enumerate(self.names) if name in schema.own_missing]
        logs = set(schema.log)
        self.logs = [j for j, name in enumerate(self.names) if name in logs]
        self.nines = Nines(self.names, schema.nines, set(schema.verbatim))
        self.text = {name: position[name] for name in schema.levels if name in position}
        self.text |= {str(schema.target): i for i in optional(schema.target, training)}
        self.weights = optional(schema.weights, needed=training)
        # New rows, which have no target, are all classified. Not every SPSS file has a filter.
        is_needed = training and fold(str(schema.filter)) != fold(FILTER)
        self.filter = optional(schema.filter, is_needed) if schema.target else []
        self.id = optional(schema.id, needed=False)
        self.groups = optional(schema.groups, needed=False)
        empty = [name for name, why in schema.left_out.items() if training and why == LeftOut.EMPTY]
        self.empty = [i for name in empty for i in header.matches(name)]
        note = f"{source.name}: the text above the header was skipped."
        self.notes = (note,) if source.skipped else ()

    def parse(self, frame: pl.DataFrame) -> Parsed:
        self._refuse_totals(frame)
        self._refuse_late_values(frame)
        schema = self.schema
        rows = frame.get_column(ROW).to_numpy()
        reasons = Reasons(len(rows))
        X = self._measurements(frame, rows, reasons)
        text = {}
        for name, i in self.text.items():
            values, codes = text[name] = self._words(frame, i, name)
            if name != schema.target:
                reasons.missing(codes < 0, name)
            is_checked = self.training and name not in schema.value_labels
            for k, value in enumerate(values if is_checked else []):
                if SPREADSHEET_ERROR.fullmatch(value):
                    place = self.source.at(rows[np.argmax(codes == k)], name)
                    raise TableError(f"{place}: {value} is a spreadsheet error. Fix or empty it.")
        if self.source.hides_merges and schema.target:
            self._refuse_merged_cells(frame)
        ids = {i: self._ids(frame, i) for i in {*self.id, *self.groups}}
        return Parsed(
            name=self.source.name,
            notes=self.notes,
            rows=rows,
            numbers=X,
            words=text,
            nines=self.nines.limits,
            verdicts=frozenset(self.nines.verdicts),
            ids=ids[self.id[0]] if self.id else None,
            groups=ids[self.groups[0]] if self.groups else None,
            weights=self._weights(frame, rows) if self.weights else None,
            complete=reasons.complete,
            sound=reasons.sound,
            reasons=reasons.worded(),
        )

    def _measurements(self, frame: pl.DataFrame, rows: np.ndarray, reasons: Reasons) -> np.ndarray:
        """Read the numeric columns, and note the rows in which one cannot be used."""
        names = self.names
        X = self._numbers(frame, self.numeric, self.schema.missing)
        for j in self.marked:
            X = np.require(X, requirements="W")
            X[:, [j]] = self._numbers(frame, [self.numeric[j]], self.schema.given_marks(names[j]))
        if not self.training:
            X = self._with_booleans(X, frame)
        if self.filter:
            unselected = self._unselected(frame, rows)
            reasons.fault(
                np.flatnonzero(unselected), f"{self.schema.filter} does not select the row"
            )
            X = np.where(unselected[:, None], np.nan, X)  # Their cells then have no say.
        low, high = X.min(axis=0), X.max(axis=0)
        suspect = np.flatnonzero(~np.isfinite(low) | ~np.isfinite(high)).tolist()
        for j in suspect:
            bad = np.flatnonzero(np.isinf(X[:, j]))
            if len(bad):
                cells = frame.to_series(self.numeric[j]).gather(bad)
                if self.training or self._is_misformatted(X, j, bad):
                    raise self._not_a_number(rows[bad[0]], names[j], cells[0], len(bad))
                reasons.fault(
                    bad, [f"{names[j]} is {str(c)!r}, not a finite number" for c in cells]
                )
        if self.training:
            self.nines.learn(X, low, high)
        for j in suspect:
            reasons.missing(np.isnan(X[:, j]), names[j])
        for j, code, which in list(self.nines.find(X, low, high)):
            X = np.require(X, requirements="W")
            X[which, j] = np.nan
            reasons.gap(which, f"{names[j]} is {written(code)}, which is taken as missing")
        if self.training and self.at_start:
            warn_of_far_values(X, names)
        return self._with_logarithms(X, rows, reasons)

    def _with_booleans(self, X: np.ndarray, frame: pl.DataFrame) -> np.ndarray:
        """Read True and False as in a typed file, since a model may have taken them as numbers."""
        for j in np.flatnonzero(np.isinf(X).any(axis=0)).tolist():
            cells, marks = frame.to_series(self.numeric[j]), self.schema.given_marks(self.names[j])
            values = truth_values(cells, self.source.decimal, marks)
            if values is not None:
                X = np.require(X, requirements="W")
                X[:, j] = values
        return X

    def _unselected(self, frame: pl.DataFrame, rows: np.ndarray) -> np.ndarray:
        """Tell which rows the filter leaves out. As in SPSS, it is 0 or missing in those."""
        name = str(self.schema.filter)
        cells = frame.to_series(self.filter[0])
        values = filter_values(cells, self.source.decimal, self.schema.given_marks(name))
        bad = np.flatnonzero(np.isinf(values))
        if len(bad):
            cell = frame.item(int(bad[0]), self.filter[0])
            place = self.source.at(rows[bad[0]], name)
            raise TableError(f"{place}: a filter must be 1 or 0, or True or False, not {cell!r}.")
        return np.isnan(values) | (values == 0)

    def _with_logarithms(self, X: np.ndarray, rows: np.ndarray, reasons: Reasons) -> np.ndarray:
        for j in self.logs:
            X = np.require(X, requirements="W")
            name = self.names[j]
            bad = X[:, j] <= 0
            if self.training and bad.any():
                raise TableError(
                    f"{self.source.at(rows[bad][0], name)}: {X[bad, j][0]:g} has no logarithm. "
                    "Take the column out of --log, or pass the value to --missing."
                )
            reasons.fault(np.flatnonzero(bad), f"{name} is not above zero, so it has no logarithm")
            X[:, j] = np.log(np.where(bad, np.inf, X[:, j]))  # As in any cell that is at fault.
        return X

    def _words(self, frame: pl.DataFrame, position: int, name: str) -> Words:
        """Read a column as text, with value labels in place of their codes."""
        source = self.source
        marks = self.schema.marks(name)
        text = frame.to_series(position)
        if not (text.dtype == pl.Enum or text.dtype.is_integer()):
            text = self._text(frame, position)
        saved = self.schema.value_labels.get(name)
        labels = source.declared.labels.get(position)
        if saved:
            read = words(text, source.decimal, marks)
            if labels:
                labels = distinct_labels(source, position)
            else:
                labels = for_plain_cells(source, position, saved)
        elif labels:  # The schema knows nothing of the codes, so only the labels can be marks.
            read = words(text, source.decimal, ())
        else:
            return words(text, source.decimal, marks)
        return renamed(read, lambda code: labels.get(code, code), marks)

    def _is_misformatted(self, X: np.ndarray, j: int, bad: np.ndarray) -> bool:
        """Tell a fault of the whole file from a slip: most of a column, or a row of units."""
        units = np.isinf(X[0]).sum() > 1 and not np.isfinite(X[0]).any()
        return self.at_start and bool(units or len(bad) > max(2, np.isfinite(X[:, j]).sum()))

    def _numbers(
        self, frame: pl.DataFrame, positions: list[int], marks: Collection[str]
    ) -> np.ndarray:
        if not positions:
            return np.empty((frame.height, 0))
        cells = columns_at(frame, positions)
        others = columns_where(cells, ~(cs.numeric() | cs.string() | cs.boolean()))
        odd = [self._text(frame, positions[j]) for j in others]
        cells = cells.with_columns(odd) if odd else cells
        return numbers(cells, self.source.decimal, marks)

    def _text(self, frame: pl.DataFrame, position: int) -> pl.Series:
        column = frame.to_series(position)
        try:
            return as_text(column)
        except pl.exceptions.PolarsError:
            name = self.source.header.names[position]
            raise TableError(
                f"{self.source.name}: column {name!r} holds {column.dtype}, not numbers or text."
            ) from None

    def _ids(self, frame: pl.DataFrame, position: int) -> pl.Series:
        column = frame.to_series(position)
        if column.dtype.is_float() and (column % 1 == 0).all():  # SPSS has no integers.
            ids = column.cast(pl.Int64, strict=False).cast(pl.String)
        else:
            ids = self._text(frame, position).str.strip_chars()
        if position in self.source.declared.labels:
            return ids.replace(distinct_labels(self.source, position))
        return ids

    def _weights(self, frame: pl.DataFrame, rows: np.ndarray) -> np.ndarray:
        marks = self.schema.given_marks(str(self.schema.weights))
        weights = np.nan_to_num(self._numbers(frame, self.weights, marks)[:, 0], posinf=-1.0)
        bad = np.flatnonzero(weights < 0)
        if self.training and len(bad):
            cell = frame.item(int(bad[0]), self.weights[0])
            place = self.source.at(rows[bad[0]], self.schema.weights)
            raise TableError(f"{place}: a weight must be a number from 0 up, not {cell!r}.")
        return np.maximum(weights, 0.0)

    def _not_a_number(self, row: int, column: str, cell: object, count: int) -> TableError:
        if str(cell).strip().lower().lstrip("+-") in ("inf", "infinity"):
            return TableError(
                f"{self.source.at(row, column)}: {str(cell)!r} is not a finite number. A division "
                "by zero or the logarithm of zero gives it. Fix the cell, or take it as missing "
                f"with --missing {f'{column}={cell}'!r}."
            )
        others = f", nor are {count - 1:,} more below it" if count > 1 else ""
        comma = " with a decimal comma" if self.source.decimal == "," else ""
        return TableError(
            f"{self.source.at(row, column)}: {str(cell)!r} is not a finite number{comma}{others}. "
            "Numbers take no units or thousands marks, and units take no row of their own. "
            "Fix the cell, or see --missing, --decimal, --categorical and --exclude."
        )

    def _refuse_totals(self, frame: pl.DataFrame) -> None:
        # Outside a training file, a column that is taken as written may have such a level.
        written = [self.text.get(name) for name in self.schema.categorical if not self.training]
        for i, cell in enumerate(frame.row(-1) if frame.height > 2 else ()):
            is_total = isinstance(cell, str) and fold(cell).rstrip(":") in _TOTALS
            if is_total and i not in written and (frame.to_series(i) == cell).sum() == 1:
                place = self.source.at(frame.item(-1, ROW))
                raise TableError(f"{place} looks like a row of totals ({cell!r}). Delete it.")

    def _refuse_merged_cells(self, frame: pl.DataFrame) -> None:
        """Stop where a class, or most subjects, stand above empty cells as merged ones do."""
        target = self.text.get(str(self.schema.target))
        for i in [*self.groups, *([] if target is None else [target])]:
            value = pl.col(str(i))
            above_gap = value.is_null().shift(-1, fill_value=False).alias("gap")
            above_two = value.is_null().shift(-2, fill_value=False).alias("long")
            cells = frame.select(value, ROW, above_gap, above_two).drop_nulls()
            is_merged = pl.col("gap").mean() > 0.5
            if i == target:  # One class alone may be merged, but single gaps are unlabelled rows.
                is_merged |= (pl.col("gap") & pl.col("long")).mean().over(value) > 0.5
            merged = cells.filter(pl.col("gap") & is_merged)
            if merged.height:
                place = self.source.at(merged[ROW][0], self.source.header.names[i])
                raise TableError(
                    f"{place} looks merged with the empty cells below it, which cannot be seen in "
                    "this format. Save the workbook as .xlsx, or fill those cells: with NA if "
                    "their value is unknown."
                )

    def _refuse_late_values(self, frame: pl.DataFrame) -> None:
        for i in self.empty:
            name = self.source.header.names[i]
            if len(present(frame.to_series(i), self.schema.given_marks(name))):
                raise TableError(
                    f"{self.source.name}: column {name!r} has values here "
                    "but none in the first rows. Name it in --features or in --exclude."
                )
