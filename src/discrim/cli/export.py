"""`discrim export`: write a saved model as an ONNX graph."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from discrim.cli.console import check_output, say

_DTYPE_HELP = "The type of the numbers that the graph takes and gives."
_KEEP_HELP = "Let the graph give training rows away, without a warning."


def export(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file from fit or merge.")],
    output: Annotated[Path, Option("--output", "-o", metavar="OUT", help="The .onnx file.")],
    dtype: Annotated[str, Option(metavar="float64|float32", help=_DTYPE_HELP)] = "float64",
    keep_rows: Annotated[bool, Option("--keep-rows", help=_KEEP_HELP)] = False,
) -> None:
    """Write a model as an ONNX graph, which onnxruntime serves without discrim.

    Example: discrim export penguins.discrim -o penguins.onnx
    """
    check_output(output, "graph", [model])
    import json

    from discrim.core.errors import listed
    from discrim.persist import load, to_onnx

    estimator = load(model)
    try:
        graph = to_onnx(estimator, output, dtype=dtype, keep_rows=keep_rows)
    except ImportError as error:
        raise ValueError(str(error)) from None
    about = {entry.key: json.loads(entry.value) for entry in graph.metadata_props}
    say(f"Exported {estimator} to {output}.")
    for name, key in (("X", "columns"), ("text", "text_columns")):
        if about[key]:
            say(f"Its input {name} takes the columns {listed(about[key])}.")
