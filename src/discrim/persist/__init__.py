"""Model files: `save`, `load` and `to_onnx`."""

import os
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from discrim.core.errors import ModelFileError
from discrim.core.files import atomic_write, check_suffix
from discrim.persist.archive import read_archive, write_archive
from discrim.persist.records import can_hold

if TYPE_CHECKING:
    from onnx import ModelProto


def save(model: BaseEstimator, path: str | os.PathLike[str], keep_rows: bool = False) -> None:
    """Write a fitted model to a file: arrays and JSON, with no pickle.

    The file appears whole or not at all, and later releases can load it. Of a Gaussian model it
    holds the class moments and no row, and a warning tells where those alone give a row away.

    Parameters
    ----------
    model : estimator
        Any fitted model of this package, or a subclass of one, whose parameters are data rather
        than Python objects; or a Pipeline of such models.
    path : str or path
    keep_rows : bool, default=False
        Let the file hold training rows, without a warning. A model of more columns than rows is
        then stored as it is, which is much smaller for sparse rows.

    Examples
    --------
    >>> import tempfile
    >>> from discrim import LDA, load, save
    >>> model = LDA().fit([[0.0], [1.0], [4.0], [6.0]], ["a", "a", "b", "b"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/model.discrim")
    ...     load(f"{folder}/model.discrim").predict([[5.0]]).tolist()
    ['b']
    """
    if not can_hold(model):
        raise ModelFileError(
            "save takes a model of discrim that holds no other Python objects, then a path; "
            f"got {model!r}. For such a model, or a Pipeline, use pickle."
        )
    check_is_fitted(model)
    check_suffix(path, "model")
    write_archive(model, path, keep_rows)


def load(path: str | os.PathLike[str]) -> BaseEstimator:
    """Read a model that `save` or `discrim fit` wrote. No code in the file is run.

    A model that was fitted on a table has that table's columns in `schema_`, and takes as X any
    data frame or file with them, in any order.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator
        It predicts as the saved one did, to rounding. A Gaussian model can go on with
        `partial_fit`.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, of another kind, or from a newer release.

    Examples
    --------
    See `save`.
    """
    model = read_archive(path)
    if not can_hold(model) or not hasattr(model, "n_features_in_"):
        raise ModelFileError(f"{path} holds no fitted model.")
    return model


def to_onnx(
    model: BaseEstimator,
    path: str | os.PathLike[str] | None = None,
    *,
    dtype: DTypeLike = "float64",
    keep_rows: bool = False,
) -> "ModelProto":
    """Return a fitted classifier as an ONNX graph, which is served without discrim.

    It needs the extra `discrim[onnx]`. The graph takes the numeric columns as the matrix `X`, and
    any text columns as the matrix `text`; its metadata name both, and the classes. It gives
    `label`, then `probabilities` or else `scores`, and `answered`, which is false for a row with a
    missing or infinite cell or an unseen level.

    Parameters
    ----------
    model : estimator
        A fitted classifier of this package, or a Pipeline, whose other steps skl2onnx converts.
    path : str or path, optional
        A file to write the graph to. It appears whole or not at all.
    dtype : {"float64", "float32"}, default="float64"
        The type of `X` and of the probabilities. The graph still computes in float64 wherever
        float32 would lose the answer.
    keep_rows : bool, default=False
        As in `save`.

    Returns
    -------
    onnx.ModelProto

    Examples
    --------
    >>> from onnxruntime import InferenceSession
    >>> from discrim import LDA, to_onnx
    >>> model = LDA().fit([[0.0], [1.0], [4.0], [6.0]], ["a", "a", "b", "b"])
    >>> session = InferenceSession(to_onnx(model).SerializeToString())
    >>> session.run(["label"], {"X": [[5.0]]})[0].tolist()
    ['b']
    """
    from discrim.persist.export.document import document

    if not isinstance(model, BaseEstimator) or not hasattr(model, "predict"):
        raise ValueError(f"to_onnx takes a fitted classifier; got a {type(model).__name__}.")
    check_is_fitted(model)
    if not hasattr(model, "classes_"):
        raise ValueError(f"{type(model).__name__} does not classify.")
    if dtype not in ("float32", "float64", np.float32, np.float64, float):
        raise ValueError(f"dtype must be 'float64' or 'float32'; got {dtype!r}.")
    if path is not None:
        check_suffix(path, "graph")
    graph = document(model, np.dtype(dtype), keep_rows)
    if path is not None:
        with atomic_write(path) as file:
            file.write(graph.SerializeToString())
    return graph
