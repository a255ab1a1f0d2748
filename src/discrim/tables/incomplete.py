"""Whether a fit leaves out its incomplete rows, or uses them: the option --incomplete."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from discrim.core.inputs import check_choice
from discrim.core.notes import Note, listening, warn
from discrim.core.types import Data
from discrim.tables.checks import check_classes
from discrim.tables.formats import open_table
from discrim.tables.gaps import Gaps
from discrim.tables.infer import infer_schema
from discrim.tables.names import TableError
from discrim.tables.reading import read_sources, with_one_verdict
from discrim.tables.roles import Roles, pick
from discrim.tables.schema import LeftOut, Schema
from discrim.tables.source import ReadOptions, Source
from discrim.tables.stream import Summary
from discrim.tables.table import Table, Tally

MODES = ("auto", "drop", "use")
_MOST_CLASSES = 5  # Of those that lack a column altogether, so many are named.

Read = TypeVar("Read", bound=Table | Summary)


@dataclass(frozen=True)
class Policy:
    """What was asked for the incomplete rows, and what the fit allows."""

    mode: str = "drop"
    obstacle: str | None = None  # Why the fit cannot use them, as a clause.
    selects: bool = False  # Stepwise selection needs complete rows, whatever the classifier does.
    most_cells: float = float("inf")  # "auto" reads no larger table into memory.
    keeps_columns: bool = False  # Shards must agree in their columns.

    def __post_init__(self) -> None:
        check_choice("incomplete", self.mode, MODES)
        if self.mode == "use" and self.obstacle:
            raise ValueError(f"--incomplete use is not possible: {self.obstacle}.")

    def obstacle_for(self, schema: Schema, tally: Tally) -> str | None:
        """Give the obstacle, or else that of a table's size."""
        cells = tally.rows * max(len(schema.features), len(schema.columns))
        if self.obstacle or self.mode == "use" or cells <= self.most_cells:
            return self.obstacle
        return "a table this large is streamed, unless --incomplete use asks to hold it in memory"


def read_table(
    table: Data, roles: Roles, options: ReadOptions | None = None, policy: Policy | None = None
) -> Table:
    """Read a table to fit a model on, and to score it on."""
    source = open_table(table, [str(roles.target)], options)
    schema = infer_schema(source, roles, scored=True)
    read = partial(read_sources, [source])
    whole, gaps = read_by_policy(read, read, schema, policy or Policy(), named(source, roles))
    check_classes(whole.name, whole.schema, whole.tally)
    return replace(whole, first_gaps=gaps)


def named(source: Source, roles: Roles) -> set[str]:
    """Give the columns that a user named outright as features. These are always used."""
    chosen = pick(source.header, roles.features)
    return {source.header.names[i] for i, outright in chosen.items() if outright}


def read_by_policy(
    read: Callable[[Schema], Read],
    read_whole: Callable[[Schema, bool], Table],
    schema: Schema,
    policy: Policy,
    kept: Collection[str],
) -> tuple[Read | Table, Gaps]:
    """Read the complete rows, and only if that loses too much, read again in another way.

    The gaps returned are those of the first reading, before any column is left out for them.
    """
    notes: dict[str, Note] = {}  # A later reading's note replaces that of an earlier one.
    try:
        with listening(lambda note: notes.update({note.topic: note})):
            return _read_by_policy(read, read_whole, schema, policy, kept)
    finally:
        for note in notes.values():
            warn(*note)


def _read_by_policy(
    read: Callable[[Schema], Read],
    read_whole: Callable[[Schema, bool], Table],
    schema: Schema,
    policy: Policy,
    kept: Collection[str],
) -> tuple[Read | Table, Gaps]:
    result: Read | Table = with_one_verdict(read, schema)
    tally = result.tally
    first = tally.gaps
    obstacle = policy.obstacle_for(result.schema, tally)
    useless = first.mostly_empty() if obstacle or policy.selects else first.all_but_empty()
    empty = set(useless).difference(kept) if policy.mode == "auto" else set()
    if empty and len(empty) < len(schema.columns) and not policy.keeps_columns:
        schema = schema.without(empty, LeftOut.MOSTLY_MISSING)
        result = with_one_verdict(read, schema)
        tally = result.tally
    wanted = {"auto": tally.gaps.are_costly, "use": tally.gaps.partial_weight, "drop": False}
    if wanted[policy.mode] and not obstacle:
        result = with_one_verdict(lambda schema: read_whole(schema, True), schema)
        tally = result.tally
        _warn_of_lacked_columns(tally.gaps)
    elif wanted[policy.mode]:
        _tell_of_obstacle(tally, str(obstacle))
    for sentence in tally.gaps.lost_classes(tally.classes):
        warn(sentence, f"The group {sentence}")
    return result, first


def _tell_of_obstacle(tally: Tally, obstacle: str) -> None:
    gaps = tally.gaps
    text = (
        f"{gaps.incomplete.total():,} of {gaps.rows.total():,} rows are incomplete and are left "
        f"out, since {obstacle}. The emptiest columns are {gaps.blame()}"
    )
    if not tally.used:
        raise TableError(f"There is no row to fit on: {text}. See --exclude and --features.")
    warn("incomplete rows", f"{text}.")


def _warn_of_lacked_columns(gaps: Gaps) -> None:
    lacked = list(gaps.lacked_columns())
    if lacked:
        more = f"; and {len(lacked) - _MOST_CLASSES:,} more" * (len(lacked) > _MOST_CLASSES)
        warn(
            "lacked columns",
            "A column says nothing for or against a group that has no value of it: "
            f"{'; '.join(lacked[:_MOST_CLASSES])}{more}.",
        )


def require_complete_rows(table: Table) -> None:
    """Refuse stepwise selection where a class has too few complete rows to take part in it."""
    gaps = table.tally.gaps
    few = [
        label
        for label in table.tally.classes
        if gaps.incomplete[label] and gaps.rows[label] - gaps.incomplete[label] < 2
    ]
    if few:
        raise TableError(
            f"{table.name}: stepwise selection uses complete rows, and the group {few[0]!r} has "
            f"fewer than two, for lack of {gaps.blame(few[:1])}. Leave out such columns with "
            "--exclude, or use all the columns without --stepwise."
        )


def how_used(tally: Tally) -> list[str]:
    """Give the sentence on the incomplete rows that are fitted on, if there are any."""
    if not tally.incomplete:
        return []
    return [
        f"{tally.incomplete:,} of the rows used {'are' if tally.incomplete > 1 else 'is'} "
        f"incomplete, for lack of {tally.gaps.blame()}. The classifier uses the cells that they "
        "have; --incomplete drop leaves such rows out."
    ]
