"""`discrim predict`: classify the rows of files with a saved model."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from discrim.cli import options as opt
from discrim.cli.console import check_output, say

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
    import polars as pl

    from discrim.core.progress import progress
    from discrim.io.classify import answers, open_for
    from discrim.io.models import load
    from discrim.io.source import ReadOptions
    from discrim.io.table import batches
    from discrim.io.write import write_table

    estimator, options = load(model), ReadOptions(encoding, sheet, decimal)
    reasons, first_at, rows = Counter[str](), dict[str, str](), 0

    def frames(advance: Any) -> Iterator[pl.DataFrame]:
        nonlocal rows
        columns = None
        for path in files:
            source, schema = open_for(estimator, path, id, options)
            done = 0.0
            for table in batches(source, schema, training=False):
                frame = answers(estimator, table)
                if frame.columns != (columns := columns or frame.columns):
                    raise ValueError(f"Only one of {files[0]} and {path} has {schema.id!r}.")
                rows += frame.height
                for i in (~table.complete).nonzero()[0]:
                    known = table.reasons[i] in reasons or len(reasons) < 8
                    reason = table.reasons[i] if known else "other reasons"
                    reasons[reason] += 1
                    if reason not in first_at:
                        first_at[reason] = source.at(table.rows[i])
                advance(source.done - done)
                done = source.done
                yield frame

    with progress("Classifying", len(files)) as advance:
        write_table(frames(advance), None if output == Path("-") else output)
    say(f"Classified {rows - reasons.total():,} of {rows:,} rows.")
    for reason, count in reasons.most_common():
        others = f" and {count - 1:,} more" if count > 1 else ""
        say(f"Not classified: {first_at[reason]}{others}: {reason}.")
