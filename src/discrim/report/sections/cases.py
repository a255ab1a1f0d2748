"""Row by row: the group given, how surely, and how typical the row is."""

from dataclasses import replace

import numpy as np
import polars as pl

from discrim.io.table import Table
from discrim.report.exhibit import Column, Exhibit, Section
from discrim.report.outcome import Outcome
from discrim.report.study import Study
from discrim.report.wording import Style, count
from discrim.stats.significance import UndefinedError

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
    "left_out": ("prose", "left out"),
}


def section(study: Study) -> Section:
    """List the rows that deserve a look and the rows without a label. All rows come as data."""
    table, honest = study.table, not isinstance(study.validated, UndefinedError)
    outcome = study.validated if isinstance(study.validated, Outcome) else study.resubstituted
    parts = [_cases(table, table.used, outcome, study.own_typicality)]
    exhibits = [_doubtful(parts[0], outcome, study.own_typicality, honest)]
    if (others := table.complete & ~table.used).any():
        parts.append(_new_cases(study, table, others, study.classify(table, others)))
        unlabelled = parts[-1].filter(pl.col("group").is_null()).drop("group")
        if unlabelled.height:
            exhibits.append(_exhibit("unlabelled", "Rows without a label", unlabelled))
    exhibits.append(_every_row("cases", table, parts))
    if study.test and study.tested:
        part = _new_cases(study, study.test, study.test.complete, study.tested)
        exhibits.append(_every_row("test_cases", study.test, [part]))
    return Section("Cases", exhibits)


def _cases(
    table: Table, which: np.ndarray, outcome: Outcome, typicality: np.ndarray
) -> pl.DataFrame:
    groups, rows = pl.Series([*outcome.groups, None]), np.arange(len(outcome.predicted))
    columns = _identity(table, which) | {"predicted": groups.gather(outcome.predicted)}
    if outcome.posterior is not None:
        rest = outcome.posterior.copy()
        rest[rows, outcome.predicted] = -1
        second = rest.argmax(axis=1)
        columns["posterior"] = pl.Series(outcome.posterior[rows, outcome.predicted])
        columns["second"] = groups.gather(second)
        columns["second_posterior"] = pl.Series(rest[rows, second])
    return pl.DataFrame(columns | {"typicality": pl.Series(typicality, nan_to_null=True)})


def _identity(table: Table, which: np.ndarray) -> dict[str, pl.Series]:
    groups = pl.Series([None, *map(str, table.classes.tolist())], dtype=pl.String)
    ids = {} if table.ids is None else {"id": table.ids.filter(which)}
    group = groups.gather(table.codes[which] + 1)
    return {"row": pl.Series(table.rows[which], dtype=pl.Int64), **ids, "group": group}


def _new_cases(study: Study, table: Table, which: np.ndarray, outcome: Outcome) -> pl.DataFrame:
    known = (outcome.truth >= 0) & (outcome.truth < len(study.groups))
    codes = np.where(known, outcome.truth, outcome.predicted)
    return _cases(table, which, outcome, study.typicality(study.narrowed(table.X[which]), codes))


def _every_row(name: str, table: Table, parts: list[pl.DataFrame]) -> Exhibit:
    reasons = pl.Series(table.reasons[~table.complete].tolist(), dtype=pl.String)
    lost = pl.DataFrame(_identity(table, ~table.complete) | {"left_out": reasons})
    frame = pl.concat([*parts, lost], how="diagonal")
    frame = frame if frame.height == parts[0].height else frame.sort("row")
    return replace(_exhibit(name, "Every row", frame), shown=False)


def _doubtful(
    frame: pl.DataFrame, outcome: Outcome, typicality: np.ndarray, honest: bool
) -> Exhibit:
    wrong, atypical = outcome.predicted != outcome.truth, typicality < ATYPICAL
    rows = np.flatnonzero(wrong | atypical)
    belief = 1.0 * ~wrong[rows]
    if outcome.posterior is not None:
        belief = outcome.posterior[rows, outcome.truth[rows]]
    rows = rows[np.argsort(np.fmin(belief, typicality[rows]), kind="stable")]
    note = f"{count(wrong.sum(), 'row')} misclassified" + " in cross-validation" * honest
    if np.isnan(typicality).all():
        frame, note = frame.drop("typicality"), note + "."
    else:
        note += (
            f", and {atypical.sum():,} with a typicality below {ATYPICAL}. Typicality is the "
            "chance that a member of the row's group lies farther from that group's mean."
        )
    exhibit = _exhibit("cases_to_look_at", "Cases to look at", frame[rows])
    return replace(exhibit, note=note, chosen="the least plausible")


def _exhibit(name: str, title: str, frame: pl.DataFrame) -> Exhibit:
    columns = [Column(each.name, each, *_COLUMNS[each.name]) for each in frame]
    return Exhibit(name, title, columns, stubs=1 + ("id" in frame))
