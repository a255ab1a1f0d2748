"""Another library's step in a graph of ours. skl2onnx converts it, and its nodes are copied in."""

import numpy as np
from onnx import checker, compose, helper
from sklearn.base import BaseEstimator, is_classifier

from discrim.persist.export.graph import ML, ML_OPSET, Tensor


def spliced(
    step: BaseEstimator, inputs: dict[str, Tensor], dtype: np.dtype, classifies: bool
) -> list[Tensor]:
    """Return the outputs of a step, given one matrix, or else each of its columns by name."""
    from skl2onnx import convert_sklearn  # It is slow to load, and our own models do without it.
    from skl2onnx._parse import _parse_sklearn_simple_model
    from skl2onnx.common import data_types

    name = type(step).__name__
    if is_classifier(step) and not classifies:
        raise ValueError(f"skl2onnx cannot convert {name} as a transformer. Use that of discrim.")
    inputs = {key: x if x.dtype == object else x.astype(dtype) for key, x in inputs.items()}
    graph = next(iter(inputs.values())).graph
    shape = [None, 1 if len(inputs) > 1 else step.n_features_in_]
    kinds = {
        "object": data_types.StringTensorType,
        "float32": data_types.FloatTensorType,
        "float64": data_types.DoubleTensorType,
    }
    types = [(column, kinds[x.dtype.name](shape)) for column, x in inputs.items()]
    parsers = {type(step): _parse_sklearn_simple_model} if classifies else None  # so, no ZipMap
    opsets = {"": graph.opset, ML: ML_OPSET}
    try:
        part = convert_sklearn(step, name, types, target_opset=opsets, custom_parsers=parsers)
        part.opset_import.remove(next(each for each in part.opset_import if not each.domain))
        part.opset_import.append(helper.make_opsetid("", graph.opset))
        checker.check_model(part, full_check=True)
    except Exception as error:  # Its converters and the checker raise a dozen types.
        hint = "" if dtype == np.float32 else " dtype='float32' may help."
        cause = str(error).partition("\n")[0]
        raise ValueError(f"skl2onnx cannot convert the step {name}.{hint} {cause}") from error

    inner = compose.add_prefix_graph(part.graph, f"{next(graph.names)}_")
    for given, declared in zip(inputs.values(), inner.input, strict=True):
        given.named(declared.name)
    for array in inner.initializer:
        graph.nodes.append(helper.make_node("Constant", [], [array.name], value=array))
    graph.nodes.extend(inner.node)
    graph.require_room(inner.ByteSize())
    graph.sizes.append(inner.ByteSize())
    dtypes = [helper.tensor_dtype_to_np_dtype(y.type.tensor_type.elem_type) for y in inner.output]
    return [Tensor(graph, y.name, np.dtype(t)) for y, t in zip(inner.output, dtypes, strict=True)]
