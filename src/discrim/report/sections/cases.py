"""Row by row: the group given, how surely, and how typical the row is."""

from dataclasses import replace

import numpy as np
import polars as pl

from discrim.report.exhibit import Column, Exhibit, Section
from discrim.report.outcome import Outcome
from discrim.report.study import Study
from discrim.report.wording import Style, count
from discrim.tables.table import Table

ATYPICAL = 0.01

_COLUMNS: dict[str, tuple[Style, str]] = {
    "row": ("text", "row"),
    "id": ("text", "id"),
    "group": ("text", "group"),
    "predicted": ("text", "predicted"),
    "posterior": ("ratio", "posterior"),
    "second": ("text", "second"),
    "second_posterior": ("ratio", "posterior"),
    "typicality": ("p", "typicality"),
}


def section(study: Study) -> Section:
    """List the rows that deserve a look, and the rows without a label."""
    table, exhibits = study.table, [_doubtful(study)]
    if len(rows := np.flatnonzero(table.complete & ~table.labelled)):
        frame = _new_cases(study, table, rows).drop("group")
        exhibits.append(_exhibit("unlabelled", "Rows without a label", frame))
    return Section("Cases", exhibits)


def every_row(study: Study) -> dict[str, pl.DataFrame]:
    """Give a row for each row of the table, and of the test table."""
    table = study.table
    parts = [_cases(table, np.flatnonzero(table.used), study.judged, study.own_typicality)]
    if len(others := np.flatnonzero(table.complete & ~table.used)):
        parts.append(_new_cases(study, table, others))
    frames = {"cases": _with_left_out(table, parts)}
    if test := study.test:
        part = _new_cases(study, test, np.flatnonzero(test.complete))
        frames["test_cases"] = _with_left_out(test, [part])
    return frames


def _doubtful(study: Study) -> Exhibit:
    outcome, typicality = study.judged, study.own_typicality
    wrong, atypical = outcome.predicted != outcome.truth, typicality < ATYPICAL
    rows = np.flatnonzero(wrong | atypical)
    belief = 1.0 * ~wrong[rows]
    if outcome.posterior is not None:
        belief = outcome.posterior[rows, outcome.truth[rows]]
    rows = rows[np.argsort(np.fmin(belief, typicality[rows]))]
    places = np.flatnonzero(study.table.used)[rows]
    frame = _cases(study.table, places, outcome.take(rows), typicality[rows])

    note = f"{count(wrong.sum(), 'row')} misclassified"
    note += " in cross-validation" * (outcome is study.validated)
    if np.isnan(typicality).all():
        note += "."
    else:
        note += (
            f", and {atypical.sum():,} with a typicality below {ATYPICAL}. Typicality is the "
            "chance that a member of the row's group lies farther from that group's mean."
        )
    exhibit = _exhibit("cases_to_look_at", "Cases to look at", frame)
    return replace(exhibit, note=note, chosen="the least plausible")


def _identity(table: Table, rows: np.ndarray) -> dict[str, pl.Series]:
    groups = pl.Series([None, *map(str, table.classes.tolist())], dtype=pl.String)
    ids = {} if table.ids is None else {"id": table.ids.gather(rows)}
    group = groups.gather(table.codes[rows] + 1)
    return {"row": pl.Series(table.rows[rows], dtype=pl.Int64), **ids, "group": group}


def _cases(table: Table, rows: np.ndarray, outcome: Outcome, typical: np.ndarray) -> pl.DataFrame:
    groups, each = pl.Series(outcome.groups), np.arange(len(rows))
    columns = _identity(table, rows) | {"predicted": groups.gather(outcome.predicted)}
    if outcome.posterior is not None:
        rest = outcome.posterior.copy()
        rest[each, outcome.predicted] = -1
        second = rest.argmax(axis=1)
        columns["posterior"] = pl.Series(outcome.posterior[each, outcome.predicted])
        columns["second"] = groups.gather(second)
        columns["second_posterior"] = pl.Series(rest[each, second])
    return pl.DataFrame(columns | {"typicality": pl.Series(typical, nan_to_null=True)})


def _new_cases(study: Study, table: Table, rows: np.ndarray) -> pl.DataFrame:
    """Classify rows not fitted on. One without a group has its typicality in that predicted."""
    outcome = study.classify(table, rows)
    known = (outcome.truth >= 0) & (outcome.truth < len(study.groups))
    codes = np.where(known, outcome.truth, outcome.predicted)
    return _cases(table, rows, outcome, study.typicality(study.narrowed(table.X[rows]), codes))


def _with_left_out(table: Table, parts: list[pl.DataFrame]) -> pl.DataFrame:
    rows = np.flatnonzero(~table.complete)
    reasons = pl.Series(table.reasons[rows].tolist(), dtype=pl.String)
    lost = pl.DataFrame(_identity(table, rows) | {"reason": reasons})
    frame = pl.concat([*parts, lost], how="diagonal")
    return frame if frame.height == parts[0].height else frame.sort("row")


def _exhibit(name: str, title: str, frame: pl.DataFrame) -> Exhibit:
    if frame.height and frame["typicality"].is_null().all():
        frame = frame.drop("typicality")
    columns = [Column(each.name, each, *_COLUMNS[each.name]) for each in frame]
    return Exhibit(name, title, columns, stubs=1 + ("id" in frame))
