"""`discrim predict`: classify the rows of files with a saved model."""

from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, pairwise
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from discrim.cli import options as opt
from discrim.cli.console import check_output, say

_READ_AHEAD_BYTES = 200e6

Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="OUT",
        help="A .csv, .tsv, .csv.gz, .parquet or .xlsx file. By default, CSV on standard output.",
    ),
]


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file from fit or merge.")],
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Tables of rows to classify.")],
    output: Output = None,
    id: opt.Id = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    decimal: opt.Decimal = None,
) -> None:
    """Classify each row. A row that cannot be classified stays, with the reason.

    Example: discrim predict penguins.discrim new.csv --id ring -o predictions.csv
    """
    check_output(output, model, *files)
    from discrim.core.progress import progress
    from discrim.estimators.classify import answers, open_for
    from discrim.persist import load, load_schema
    from discrim.tables.source import ReadOptions
    from discrim.tables.table import batches
    from discrim.tables.write import write_table

    options, schema, account = ReadOptions(encoding, sheet, decimal), load_schema(model), _Account()

    def tables() -> Iterator[Any]:
        for path in files:
            source, reading = open_for(schema or loading.result(), path, id, options)
            done = 0.0
            for table in batches(source, reading, training=False):
                account.add(table)
                advance(source.done - done)
                done = source.done
                yield table

    with ThreadPoolExecutor(1) as pool, progress("Classifying", len(files)) as advance:
        loading = pool.submit(load, model)
        # One batch is classified while the one before is written.
        jobs = (pool.submit(answers, loading.result(), t) for t in _while(loading, tables()))
        frames = (job.result() for job, _ in pairwise(chain(jobs, [None])) if job)
        write_table(frames, None if output == Path("-") else output)
    account.tell()


def _while(loading: Future[Any], tables: Iterator[Any]) -> Iterator[Any]:
    """Read ahead while the model loads: importing scikit-learn would leave a core idle."""
    early, size = deque[Any](), 0
    while not loading.done() and size < _READ_AHEAD_BYTES and (table := next(tables, None)):
        early.append(table)
        size += table.X.nbytes + 64 * len(table.X)
    while early:
        yield early.popleft()
    yield from tables


class _Account:
    """The rows that could not be classified: how many for each reason, and where the first is."""

    def __init__(self) -> None:
        self.rows, self.reasons, self.first_at = 0, Counter[str](), dict[str, str]()
        self.id: dict[bool, str] = {}

    def add(self, table: Any) -> None:
        self.id.setdefault(table.ids is not None, table.name)
        if len(self.id) > 1:
            raise ValueError(f"{self.id[True]} has the id column, but {self.id[False]} has not.")
        self.rows += len(table.rows)
        for i in (~table.complete).nonzero()[0]:
            known = table.reasons[i] in self.reasons or len(self.reasons) < 8
            reason = table.reasons[i] if known else "other reasons"
            self.reasons[reason] += 1
            if reason not in self.first_at:
                self.first_at[reason] = f"{table.name}, row {table.rows[i]}"

    def tell(self) -> None:
        say(f"Classified {self.rows - self.reasons.total():,} of {self.rows:,} rows.")
        for reason, count in self.reasons.most_common():
            others = f" and {count - 1:,} more" if count > 1 else ""
            say(f"Not classified: {self.first_at[reason]}{others}: {reason}.")
