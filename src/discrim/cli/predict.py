"""`discrim predict`: classify the rows of files with a saved model."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import chain, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from discrim.cli import options as opt
from discrim.cli.console import check_output, matching, say

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

_INCOMPLETE_HELP = "Classify an incomplete row on the columns that it has (use), or not (drop)."
_OUTPUT_HELP = "A .csv, .tsv, .csv.gz, .parquet or .xlsx file. By default, CSV on standard output."
Output = Annotated[Path | None, Option("--output", "-o", metavar="OUT", help=_OUTPUT_HELP)]


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file from fit or merge.")],
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Tables of rows to classify.")],
    output: Output = None,
    id: opt.Id = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    decimal: opt.Decimal = None,
    transpose: opt.Transpose = False,
    incomplete: Annotated[str, Option(metavar="use|drop", help=_INCOMPLETE_HELP)] = "use",
) -> None:
    """Classify each row, on the columns that it has. One that cannot be stays, with the reason.

    Example: discrim predict penguins.discrim new.csv --id ring -o predictions.csv
    """
    output = None if output == Path("-") else output
    files = matching(files)
    check_output(output, "table", [model, *files])
    from discrim.core.inputs import check_choice
    from discrim.core.progress import progress
    from discrim.estimators.classify import UNUSUAL, answers, classifiable, open_for
    from discrim.persist import load
    from discrim.tables.reading import batches
    from discrim.tables.source import ReadOptions
    from discrim.tables.table import MOST_REASONS, OTHER_REASONS, Table, commonest
    from discrim.tables.write import write_table

    check_choice("--incomplete", incomplete, ("use", "drop"))
    options = ReadOptions(encoding, sheet, decimal, transpose)
    estimator = load(model)
    total = unusual = 0
    partial: Counter[str] = Counter()  # What the rows lack that are classified even so.
    reasons: Counter[str] = Counter()  # Why rows are not classified.
    first_at: dict[str, str] = {}  # The first row with each reason.
    has_id: dict[bool, str] = {}  # The first table with the id column, and without.

    def account_for(table: Table, which: "np.ndarray") -> None:
        nonlocal total, partial
        partial.update(table.reasons[which & ~table.complete].tolist())
        partial = commonest(partial, MOST_REASONS)
        total += len(table.rows)
        has_id.setdefault(table.ids is not None, table.name)
        if len(has_id) > 1:
            raise ValueError(f"{has_id[True]} has the id column, but {has_id[False]} has not.")
        for i in (~which).nonzero()[0]:
            known = table.reasons[i] in reasons or len(reasons) < 8
            reason = table.reasons[i] if known else OTHER_REASONS
            reasons[reason] += 1
            if reason not in first_at:
                first_at[reason] = f"{table.name}, row {table.rows[i]}"

    def tables() -> Iterator[tuple[Table, "np.ndarray"]]:
        for path in files:
            source, schema = open_for(estimator, path, id, options)
            for table in batches(source, schema, training=False, advance=advance):
                which = classifiable(estimator, table, incomplete)
                account_for(table, which)
                yield table, which
        if reasons.total() == total:  # Raised here, so that no output file is left.
            reason = reasons.most_common(1)[0][0]
            raise ValueError(f"No row can be classified. {first_at[reason]}: {reason}.")

    def counted(frame: "pl.DataFrame") -> "pl.DataFrame":
        nonlocal unusual
        if frame.columns[-1] == UNUSUAL:
            unusual += int(frame[UNUSUAL].sum())
        return frame

    with ThreadPoolExecutor(1) as pool, progress("Classifying", len(files)) as advance:
        jobs = (
            pool.submit(copy_context().run, answers, estimator, table, which)
            for table, which in tables()
        )
        # Taking jobs in pairs starts the next batch before this one is written.
        frames = (job.result() for job, _ in pairwise(chain(jobs, [None])) if job)
        write_table(map(counted, frames), output)
    say(f"Classified {total - reasons.total():,} of {total:,} rows.")
    if unusual:
        say(
            f"Marked {unusual:,} of those as {UNUSUAL}: they may belong to none of the classes. "
            "About 10% of sound new rows are so marked; more if the model was merged or streamed, "
            "and more of its training rows."
        )
    if partial:
        reason = max(partial, key=lambda why: (why != OTHER_REASONS, partial[why]))
        say(
            f"Classified {partial.total():,} of those on the columns that they have. "
            f"In {partial[reason]:,}, {reason}."
        )
    for reason, count in reasons.most_common():
        others = f" and {count - 1:,} more" if count > 1 else ""
        say(f"Not classified: {first_at[reason]}{others}: {reason}.")
