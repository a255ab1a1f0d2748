"""`discrim fit`: fit a model on files, and save it."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from discrim.cli import options as opt
from discrim.cli.console import check_output, matching, repeated, say, say_warning

_SCHEDULER_HELP = "A Dask scheduler whose workers read the files, one each."


@opt.with_table_options
def fit(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Tables of the same columns.")],
    target: opt.Target,
    output: opt.ModelOutput,
    model: opt.Model = "lda",
    priors: opt.Priors = None,
    param: opt.Params = None,
    standardize: opt.Standardize = True,
    robust: opt.Robust = False,
    incomplete: opt.Incomplete = "auto",
    stepwise: opt.Stepwise = False,
    f_enter: opt.Enter = None,
    f_remove: opt.Remove = None,
    shard: opt.Shard = False,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help=_SCHEDULER_HELP)] = None,
    pool: opt.Pool = True,
    **reading: Any,
) -> None:
    """Fit a model and save it. The Gaussian models stream files of any size.

    For example:

    discrim fit penguins.csv --target species -o penguins.discrim

    discrim fit logs/*.parquet --target fault --model qda -p shrinkage=0.1 -o fault.discrim
    """
    files = matching(files)
    check_output(output, "model", files)
    if again := repeated(files):
        say_warning(f"The file {again} is named more than once, so its rows count more than once.")
    from discrim.cli.fitting import fit_files, tell_what_was_used
    from discrim.estimators.protocol import set_aside
    from discrim.persist import save

    roles, options = opt.parse_reading(target, reading)
    unfitted = opt.build_model(model, priors, param, standardize, robust)
    selector = opt.build_selector(stepwise, f_enter, f_remove)
    estimator, tally = fit_files(
        unfitted, files, roles, options, shard, scheduler, pool, selector, incomplete
    )
    save(estimator, output)
    tell_what_was_used(estimator.schema_, tally)
    if tally.incomplete:
        say("To use incomplete rows, the table was read into memory. The model cannot be merged.")
    outliers = set_aside(estimator)
    if outliers is not None:
        say(f"Set aside {outliers.sum():,} of those rows as outliers; analyze --robust lists them.")
    say(f"Saved {estimator} to {output}.")
