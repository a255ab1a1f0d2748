"""The command line: one file per command.

A command's file imports only Typer at the top, and the rest when it runs, so `--help` is quick.
"""

import atexit
import gc
from typing import Annotated

import typer

import discrim
from discrim.cli.analyze import analyze
from discrim.cli.compare import compare
from discrim.cli.console import guarded
from discrim.cli.export import export
from discrim.cli.fit import fit
from discrim.cli.merge import merge
from discrim.cli.predict import predict

app = typer.Typer(
    name="discrim",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"discrim {discrim.__version__}")
        raise typer.Exit


_VERSION = typer.Option("--version", callback=_show_version, help="Show the version and exit.")


@app.callback()
def _about(version: Annotated[bool, _VERSION] = False) -> None:
    """Discriminant analysis of a table: CSV, Parquet, Excel, SPSS, Stata or SAS.

    Example: discrim analyze penguins.csv --target species
    """


for command in (analyze, compare, fit, predict, merge, export):
    app.command()(guarded(command))


def main() -> None:
    """Run the command line."""
    # Importing SciPy and scikit-learn makes many objects and no garbage: searching them, as they
    # come and again at exit, takes a tenth of a short run.
    gc.set_threshold(100_000, 20)
    atexit.register(gc.freeze)
    # On Windows, Typer would also turn a pattern of columns into the names of files.
    app(prog_name="discrim", windows_expand_args=False)
