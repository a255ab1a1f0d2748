"""`discrim fit`: fit a model on files, and save it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from discrim.cli import options as opt
from discrim.cli.console import check_output, repeated, say, say_warning

if TYPE_CHECKING:
    from discrim.tables.schema import Schema
    from discrim.tables.table import Tally


@opt.with_table_options
def fit(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Tables of the same columns.")],
    target: opt.Target,
    output: opt.ModelOutput,
    model: opt.Model = "lda",
    priors: opt.Priors = None,
    param: opt.Params = None,
    standardize: opt.Standardize = True,
    shard: opt.Shard = False,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="A Dask scheduler whose workers read the files, one each."),
    ] = None,
    **reading: Any,
) -> None:
    """Fit a model and save it. The Gaussian models stream files of any size.

    For example:

    discrim fit penguins.csv --target species -o penguins.discrim

    discrim fit logs/*.parquet --target fault --model qda -p shrinkage=0.1 -o fault.discrim
    """
    check_output(output, "model", files)
    if again := repeated(files):
        say_warning(f"The file {again} is named more than once, so its rows count more than once.")
    from discrim.cli.fitting import fit_files
    from discrim.persist import save
    from discrim.tables.infer import Roles
    from discrim.tables.source import ReadOptions

    options = ReadOptions(reading.pop("encoding"), reading.pop("sheet"), reading.pop("decimal"))
    unfitted = opt.build_model(model, priors, param, standardize)
    roles = Roles(target, **reading)
    estimator, tally = fit_files(unfitted, files, roles, options, shard, scheduler)
    save(estimator, output)
    tell_what_was_used(estimator.schema_, tally)
    say(f"Saved {estimator} to {output}.")


def tell_what_was_used(schema: "Schema", tally: "Tally") -> None:
    """Account for the rows and the columns."""
    from discrim.core.errors import listed, name_columns
    from discrim.tables.schema import LeftOut

    say(
        f"Used {tally.used:,} of {tally.rows:,} rows: {len(schema.classes):,} classes, "
        f"{len(schema.features):,} features."
    )
    reasons = tally.left_out.most_common()
    if len(reasons) > 8:
        reasons[7:] = [("other reasons", sum(count for _, count in reasons[7:]))]
    for reason, count in [*reasons, (f"{schema.target} is missing", tally.unlabelled)]:
        if count:
            say(f"Left out {count:,} {'rows' if count > 1 else 'row'}: {reason}.")
    if schema.levels:
        say(f"Coded as categories: {listed(schema.levels)}.")
    for reason in dict.fromkeys(schema.left_out.values()):
        names = [name for name, why in schema.left_out.items() if why == reason]
        why = LeftOut.said_of_several(reason) if len(names) > 1 else reason
        say(f"Left out {name_columns(range(len(names)), names)}: {why}.")
