"""Another library's step in a graph of ours. skl2onnx converts it, and its nodes are copied in."""

from contextlib import suppress

import numpy as np
from onnx import GraphProto, checker, compose, helper
from sklearn.base import BaseEstimator, is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer

from discrim.core.notes import warn
from discrim.persist.export.graph import ML, ML_OPSET, Tensor, concat


def transformed(step: BaseEstimator, inputs: dict[str, Tensor], dtype: np.dtype) -> Tensor:
    """Return a step's `transform`. A selector or a simple imputer keeps the digits of X."""
    X = next(iter(inputs.values()))
    if type(step).transform is SelectorMixin.transform:
        return X.take(step.get_support(indices=True))
    if type(step) is SimpleImputer and X.dtype != object and step.missing_values is np.nan:
        return _imputed(step, X)
    if is_classifier(step):
        name = type(step).__name__
        raise ValueError(f"skl2onnx cannot convert {name} as a transformer. Use that of discrim.")
    return _spliced(step, inputs, dtype)[0]


def classified(step: BaseEstimator, X: Tensor, dtype: np.dtype) -> list[Tensor]:
    """Return a classifier's labels and probabilities."""
    if not hasattr(step, "predict_proba"):  # Its scores would vary in sign, scale and shape.
        raise ValueError(
            f"Another library's classifier needs predict_proba, which {type(step).__name__} "
            "lacks. Use one of discrim, or skl2onnx.to_onnx after `import discrim.onnx`."
        )
    return _spliced(step, {"X": X}, dtype)[:2]


def _imputed(step: SimpleImputer, X: Tensor) -> Tensor:
    fill = step.statistics_.astype(float)
    is_there = X.is_number()
    filled = X.like(fill).unless(is_there, X)
    if np.isnan(fill).any():  # The imputer drops a column that had no value.
        filled = filled.take(np.flatnonzero(~np.isnan(fill)))
    if not step.add_indicator:
        return filled
    return concat([filled, (1 - is_there.astype(X.dtype)).take(step.indicator_.features_)])


def _spliced(step: BaseEstimator, inputs: dict[str, Tensor], dtype: np.dtype) -> list[Tensor]:
    """Return the outputs of a step, given one matrix, or else each of its columns by name."""
    graph = next(iter(inputs.values())).graph
    part = compose.add_prefix_graph(_most_precise(step, inputs, dtype), f"{next(graph.names)}_")
    graph.reserve(part.ByteSize())
    dtypes = {
        end.name: helper.tensor_dtype_to_np_dtype(end.type.tensor_type.elem_type)
        for end in (*part.input, *part.output)
    }
    for given, end in zip(inputs.values(), part.input, strict=True):
        given.astype(dtypes[end.name]).named(end.name)
    for array in part.initializer:
        graph.nodes.append(helper.make_node("Constant", [], [array.name], value=array))
    graph.nodes.extend(part.node)
    return [Tensor(graph, end.name, dtypes[end.name]) for end in part.output]


def _most_precise(step: BaseEstimator, inputs: dict[str, Tensor], dtype: np.dtype) -> GraphProto:
    if dtype == np.float32:
        return _converted(step, inputs, in_float64=False)
    with suppress(ValueError):
        part = _converted(step, inputs, in_float64=True)
        if all(node.op_type != "Imputer" for node in part.node):  # No runtime has it in float64.
            return part
    part = _converted(step, inputs, in_float64=False)
    name = type(step).__name__
    warn(f"float32 {name}", f"skl2onnx converts the step {name} only in float32, with 7 digits.")
    return part


def _converted(step: BaseEstimator, inputs: dict[str, Tensor], in_float64: bool) -> GraphProto:
    from skl2onnx import convert_sklearn  # It is slow to load, and our own models do without it.
    from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, StringTensorType

    name = type(step).__name__
    if any(key.endswith("add_indicator") and value for key, value in step.get_params().items()):
        raise ValueError(f"skl2onnx would leave the columns of add_indicator out of {name}.")
    number = DoubleTensorType if in_float64 else FloatTensorType
    shape = [None, 1 if len(inputs) > 1 else step.n_features_in_]
    types = [
        (column, StringTensorType(shape) if x.dtype == object else number(shape))
        for column, x in inputs.items()
    ]
    opsets = {"": next(iter(inputs.values())).graph.opset, ML: ML_OPSET}
    options = {id(step): {"zipmap": False}} if is_classifier(step) else None
    try:
        part = convert_sklearn(step, name, types, target_opset=opsets, options=options)
        for declared in part.opset_import:  # It gives the least version that would do.
            declared.version = opsets.get(declared.domain, declared.version)
        checker.check_model(part, full_check=True)
    except Exception as error:  # Its converters and the checker raise a dozen types.
        cause = str(error).partition("\n")[0]
        raise ValueError(f"skl2onnx cannot convert the step {name}. {cause}") from error
    return part.graph
