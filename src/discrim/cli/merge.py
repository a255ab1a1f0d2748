"""`discrim merge`: combine models that were fitted on separate shards."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from discrim.cli import options as opt
from discrim.cli.console import check_output, matching, repeated, say


def merge(
    models: Annotated[list[Path], Argument(metavar="MODEL...", help="Gaussian models from fit.")],
    output: opt.ModelOutput,
    shard: opt.Shard = False,
    pool: opt.Pool = True,
) -> None:
    """Combine models of separate shards into the model of all their rows.

    Example: discrim merge north.discrim south.discrim -o all.discrim
    """
    check_output(output, "model")  # It may be an input: that is how a running total is kept.
    models = matching(models)
    if again := repeated(models):
        raise ValueError(f"The file {again} is named twice, so its rows would count twice.")
    from discrim.cli import fitting
    from discrim.persist import load, save

    merged = fitting.merge(((str(path), load(path)) for path in models), shard, pool)
    save(merged, output)
    say(f"Saved {merged} of {merged.moments_.counts.sum():,.10g} rows to {output}.")
