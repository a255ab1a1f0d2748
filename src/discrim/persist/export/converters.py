"""The converters with which skl2onnx takes our estimators, as classifiers or as transformers."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from onnx import helper
from skl2onnx import _parse, update_registered_converter, update_registered_parser
from skl2onnx.common import data_types
from skl2onnx.common._container import ModelComponentContainer as Container
from skl2onnx.common._topology import Operator, Scope, Variable
from sklearn.base import BaseEstimator, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline

from discrim.core.errors import listed
from discrim.estimators.base import Estimator
from discrim.persist.export.chain import answers, labels_of, steps_of, transformed
from discrim.persist.export.columns import Columns, Inputs
from discrim.persist.export.graph import ML_OPSET, OPSET, Graph, Tensor, concat
from discrim.persist.records import _subclasses

_ALIAS = "Discrim"
_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "output_class_labels": [False, True],
    "nocl": [False],
    "raw_scores": [False],
    "transform": [False, True],
}
_PARENTS: dict[type, Callable[[Any], list[BaseEstimator]]] = {
    Pipeline: lambda model: [step for _, step in model.steps[:-1]],
    FeatureUnion: lambda model: [step for _, step in model.transformer_list],
    ColumnTransformer: lambda model: [step for _, step, _ in model.transformers_],
}


def register() -> None:
    """Register every estimator that has been defined so far."""
    for cls in _subclasses(Estimator).values():
        update_registered_converter(cls, _ALIAS, _shapes, _convert, parser=_ours, options=_OPTIONS)
    for parent in _PARENTS:
        _mark_transformers_in(parent)


@cache
def _mark_transformers_in(parent: type) -> None:
    """Tell our steps when they transform. skl2onnx takes any classifier for a final step."""
    usual = _parse.sklearn_parsers_map[parent]

    def parse(scope: Scope, model: Any, inputs: list[Variable], custom_parsers: Any = None) -> Any:
        for step in _PARENTS[parent](model):
            while isinstance(step, Pipeline):
                step = step[-1]
            if isinstance(step, Estimator):
                scope.add_options(id(step), {"transform": True})
        return usual(scope, model, inputs, custom_parsers=custom_parsers)

    update_registered_parser(parent, parse)


def _ours(scope: Scope, model: Any, inputs: list[Variable], custom_parsers: Any = None) -> Any:
    """Declare an estimator's outputs, as skl2onnx does for those of scikit-learn."""
    model._require_fitted()
    if is_classifier(model) and not scope.get_options(model, {"transform": False})["transform"]:
        if not hasattr(model, "predict_proba"):
            return _parse._parse_sklearn_simple_model(scope, model, inputs, custom_parsers)
        outputs = _parse._parse_sklearn_classifier(scope, model, inputs, custom_parsers)
        declared = list(scope.operators.values())
        if declared[-1].type == "SklearnZipMap":
            declared[-2].feeds_zipmap = True
        return outputs
    operator = scope.declare_local_operator(_ALIAS, model)
    operator.inputs = inputs
    operator.outputs.append(scope.declare_local_variable("variable", _number_type(operator)()))
    return operator.outputs


def _number_type(operator: Operator) -> Any:
    is_double = any(isinstance(x.type, data_types.DoubleTensorType) for x in operator.inputs)
    return data_types.DoubleTensorType if is_double else data_types.FloatTensorType


def _labels(model: BaseEstimator) -> np.ndarray:
    """Follow skl2onnx, whose labels are text or integers."""
    labels = labels_of(model)
    is_whole = labels.dtype != object and (labels % 1 == 0).all()
    return labels.astype(np.int64) if is_whole else labels


def _shapes(operator: Operator) -> None:
    model, number = operator.raw_operator, _number_type(operator)
    if len(operator.outputs) == 1:
        operator.outputs[0].type = number([None, len(steps_of(model)[-1].get_feature_names_out())])
        return
    if hasattr(operator, "feeds_zipmap"):  # ZipMap takes no float64.
        number = data_types.FloatTensorType
    labels = _labels(model)
    kinds = {"O": data_types.StringTensorType, "i": data_types.Int64TensorType}
    operator.outputs[0].type = kinds.get(labels.dtype.kind, data_types.DoubleTensorType)([None])
    operator.outputs[1].type = number([None, len(labels)])


def _convert(scope: Scope, operator: Operator, container: Container) -> None:
    if container.target_opset < OPSET:
        raise ValueError(f"The estimators of discrim need a target_opset of {OPSET} or more.")
    model = operator.raw_operator
    graph = Graph(container.target_opset, iter(lambda: scope.get_unique_variable_name("t"), None))
    inputs = _inputs(graph, operator)
    dtype = data_types.guess_numpy_type(operator.outputs[-1].type)
    if len(operator.outputs) == 1:
        results = [transformed(model, inputs).astype(dtype)]
    else:
        found = answers(model, inputs, _labels(model), keep_rows=False)
        results = [found.labels, found.values.astype(dtype)]
    for result, output in zip(results, operator.outputs, strict=True):
        result.named(output.full_name)
    for node in graph.nodes:
        container.add_node(
            node.op_type,
            list(node.input),
            list(node.output),
            op_domain=node.domain,
            op_version=ML_OPSET if node.domain else graph.opset,
            name=scope.get_unique_operator_name(node.op_type),
            **{each.name: helper.get_attribute_value(each) for each in node.attribute},
        )


def _inputs(graph: Graph, operator: Operator) -> Inputs:
    """Take one matrix of features, or the columns of a data frame."""
    dtype = np.dtype(data_types.guess_numpy_type(_number_type(operator)()))
    tensors = []
    for variable in operator.inputs:
        is_text = isinstance(variable.type, data_types.StringTensorType)
        own = np.dtype(object if is_text else data_types.guess_numpy_type(variable.type))
        tensors.append(Tensor(graph, variable.full_name, own))
    given = {x.raw_name: tensor for x, tensor in zip(operator.inputs, tensors, strict=True)}
    columns = Columns.of(operator.raw_operator)
    if not given.keys() >= {*columns.numbers, *columns.text}:
        if columns.schema and columns.text:
            raise ValueError(
                f"{type(operator.raw_operator).__name__} codes the categories of "
                f"{listed(columns.text)}, so it must come first, and get the columns by name."
            )
        return Inputs(concat([x.astype(dtype) for x in tensors]), {}, dtype)
    numbers = [given[name].astype(dtype) for name in columns.numbers]
    text = [given[name].astype(object) for name in columns.text]
    return columns.read(concat(numbers) if numbers else None, concat(text) if text else None, dtype)
