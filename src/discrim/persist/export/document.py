"""The ONNX model: a graph between named inputs and outputs, and a description of them."""

import json

import numpy as np
from onnx import ModelProto, helper
from sklearn.base import BaseEstimator

import discrim
from discrim.estimators.base import Estimator
from discrim.persist.export.chain import answers, labels_of, steps_of
from discrim.persist.export.columns import Columns
from discrim.persist.export.graph import IR_VERSION, ML, ML_OPSET, OPSET, Graph, Tensor


def document(model: BaseEstimator, dtype: np.dtype, keep_rows: bool) -> ModelProto:
    """Return the ONNX model of a fitted classifier."""
    if not all(isinstance(step, Estimator) for step in steps_of(model)):
        from discrim.persist.export.converters import register

        register()  # Another library's step may hold our estimators.
    columns, labels = Columns.of(model), labels_of(model)
    graph = Graph()
    X = Tensor(graph, "X", dtype) if columns.numbers else None
    text = Tensor(graph, "text", np.dtype(object)) if columns.text else None
    found = answers(model, columns.read(X, text, dtype), labels, keep_rows)

    blocks = [(X, columns.numbers), (text, columns.text)]
    inputs = [block.declared(["rows", len(names)]) for block, names in blocks if block]
    values = "probabilities" if hasattr(model, "predict_proba") else "scores"
    outputs = [
        found.labels.named("label").declared(["rows"]),
        found.values.astype(dtype).named(values).declared(["rows", len(labels)]),
        found.answered.named("answered").declared(["rows"]),
    ]
    result = helper.make_model(
        graph.finished(inputs, outputs),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid(ML, ML_OPSET)],
        producer_name="discrim",
        producer_version=discrim.__version__,
        doc_string=type(model).__name__,
    )
    about = {
        "columns": columns.numbers,
        "text_columns": columns.text,
        "levels": columns.levels,
        "classes": labels.tolist(),
    }
    helper.set_model_props(result, {key: json.dumps(value) for key, value in about.items()})
    return result
