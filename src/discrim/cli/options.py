"""The options that several commands share, and their parsing."""

import ast
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from discrim.estimators.registry import MODELS, make_model


def _option(panel: str, metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


File = Annotated[
    Path, Argument(metavar="FILE", help="A CSV, TSV, Parquet, Excel, SPSS, Stata or SAS file.")
]

Target = Annotated[str, _option("Columns", "COL", "The column of class labels.", "--target", "-t")]
Features = Annotated[
    list[str] | None, _option("Columns", "COLS", "Use only these columns: a,b,c.", "--features")
]
Exclude = Annotated[
    list[str] | None, _option("Columns", "COLS", "Leave these columns out.", "--exclude")
]
Id = Annotated[str | None, _option("Columns", "COL", "The column that names each row.", "--id")]
Weights = Annotated[
    str | None, _option("Columns", "COL", "The column of frequency weights.", "--weights")
]
Categorical = Annotated[
    list[str] | None,
    _option("Columns", "COLS", "Take these as categories, exactly as written.", "--categorical"),
]

Missing = Annotated[
    list[str] | None,
    _option("Reading", "MARK", "A further mark of a missing value, such as -999.", "--missing"),
]
Encoding = Annotated[
    str | None, _option("Reading", "NAME", "The text encoding, if not UTF-8.", "--encoding")
]
Sheet = Annotated[str | None, _option("Reading", "NAME", "The sheet of a workbook.", "--sheet")]
Decimal = Annotated[
    str | None, _option("Reading", ".|,", "The decimal mark, where it is ambiguous.", "--decimal")
]

Model = Annotated[
    str, _option("Model", "NAME", f"{', '.join(MODELS)}. The default is lda.", "--model", "-m")
]
Priors = Annotated[
    str | None,
    _option("Model", "PRIORS", "proportional (the default), equal, or a=0.2,b=0.8.", "--priors"),
]
Params = Annotated[
    list[str] | None,
    _option("Model", "KEY=VALUE", "A model parameter, such as shrinkage=0.1.", "--param", "-p"),
]
Standardize = Annotated[
    bool,
    Option(help="Give kernel and svc columns of variance 1.", rich_help_panel="Model"),
]
Shard = Annotated[
    bool, Option("--shard", help="Only summarise, for a later merge. One class is then enough.")
]
ModelOutput = Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")]
Cv = Annotated[str, _option("Model", "FOLDS", "The number of folds, or loo.", "--cv")]


def parse_priors(text: str | None) -> Any:
    """Turn --priors into the `priors` parameter."""
    from discrim.tables.schema import typed

    if text is None or text.lower() in ("proportional", "equal"):
        return "equal" if text and text.lower() == "equal" else None
    pairs = [item.rpartition("=") for item in text.split(",")]
    try:
        values = [float(value) for _, _, value in pairs]
    except ValueError:
        raise ValueError(
            f"--priors must be proportional, equal, or like a=0.2,b=0.8; got {text!r}."
        ) from None
    if not any(sign for _, sign, _ in pairs):
        return values
    return dict(zip(typed(label.strip() for label, _, _ in pairs).tolist(), values, strict=True))


def parse_cv(text: str) -> int | str:
    """Turn --cv into the `cv` parameter."""
    if text.lower() != "loo" and not (text.isdecimal() and int(text) > 1):
        raise ValueError(f"--cv must be a number of folds from 2 up, or loo; got {text!r}.")
    return int(text) if text.isdecimal() else "loo"


def build_model(
    name: str, priors: str | None = None, params: list[str] | None = None, standardize: bool = True
) -> Any:
    """Build the model of --model, --priors and --param."""
    values = {} if priors is None else {"priors": parse_priors(priors)}
    for param in params or []:
        key, sign, text = param.partition("=")
        if not sign:
            raise ValueError(f"--param takes KEY=VALUE, such as shrinkage=0.1; got {param!r}.")
        try:
            values[key.strip()] = ast.literal_eval(text.title() if text.isalpha() else text)
        except (ValueError, SyntaxError):
            values[key.strip()] = text.strip()
    return make_model(name, standardize, **values)
