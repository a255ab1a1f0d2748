"""`discrim analyze`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import discrim
from discrim.cli import options
from discrim.cli.console import refuse_overwrite, say


def _option(panel: str, text: str, name: str, metavar: str | None = None) -> Any:
    return Option(name, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


Stepwise = Annotated[bool, _option("Model", "Select the variables by Wilks' lambda.", "--stepwise")]
Enter = Annotated[float | None, _option("Model", "F to enter; 3.84 by default.", "--f-enter", "F")]
Remove = Annotated[
    float | None, _option("Model", "F to remove; 2.71 by default.", "--f-remove", "F")
]
Cv = Annotated[
    str | None,
    _option("Model", "A number of folds, or loo: the default where it is quick.", "--cv", "FOLDS"),
]
Test = Annotated[Path | None, _option("Model", "Further rows to score.", "--test", "FILE")]
Json = Annotated[bool, _option("Output", "Print JSON, at full precision, not text.", "--json")]
Html = Annotated[
    Path | None, _option("Output", "Also write one page, with figures.", "--html", "FILE")
]
Cases = Annotated[
    Path | None, _option("Output", "Also write a table of every row's result.", "--cases", "FILE")
]


def analyze(
    file: options.File,
    target: options.Target,
    features: options.Features = None,
    exclude: options.Exclude = None,
    id: options.Id = None,
    weights: options.Weights = None,
    categorical: options.Categorical = None,
    model: options.Model = "lda",
    priors: options.Priors = None,
    param: options.Params = None,
    standardize: options.Standardize = True,
    stepwise: Stepwise = False,
    f_enter: Enter = None,
    f_remove: Remove = None,
    cv: Cv = None,
    test: Test = None,
    json: Json = False,
    html: Html = None,
    cases: Cases = None,
    missing: options.Missing = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
) -> None:
    """Report whether the groups differ, on which variables, and how well they are told apart.

    Example: discrim analyze penguins.csv --target species --html report.html

    Example: discrim analyze survey.sav --target vote --stepwise --priors equal
    """
    from discrim.report.render.json import write as write_json
    from discrim.tables.write import write_table

    for output in (html, cases):
        refuse_overwrite(output, file, test)
    if html and cases and html.resolve() == cases.resolve():
        raise ValueError("--html and --cases name the same file.")
    limits: dict[str, Any] = {"f_enter": f_enter, "f_remove": f_remove}
    limits = {name: value for name, value in limits.items() if value is not None}
    report = discrim.analyze(
        file,
        target,
        features=features,
        exclude=exclude,
        id=id,
        weights=weights,
        model=options.build_model(model, priors, param, standardize),
        stepwise=discrim.StepwiseSelector(**limits) if stepwise or limits else False,
        cv=None if cv is None else options.parse_cv(cv),
        test=test,
        categorical=categorical,
        missing=missing,
        encoding=encoding,
        sheet=sheet,
        decimal=decimal,
    )
    if cases:
        write_table([report["cases"]], cases)
    if html:
        report.to_html(html)
    if json:
        write_json(report, sys.stdout.buffer)
    else:
        _print(report)
    for output in filter(None, (html, cases)):
        say(f"Wrote {output}.")


def _print(report: Any) -> None:
    from rich.console import Console
    from rich.segment import Segment, Segments
    from rich.style import Style

    from discrim.report.render.text import lines

    console = Console()
    styled = (
        Segment(f"{line}\n", Style.parse(style)) for line, style in lines(report, console.width)
    )
    console.print(Segments(styled), crop=False)
