"""The data of an evaluation: rows, which may have time points."""

from collections.abc import Iterator
from contextlib import contextmanager

from sklearn.base import BaseEstimator, is_regressor

from discrim.core.arrays import is_sparse, like, namespace
from discrim.core.inputs import as_matrix, as_weights, require_finite, require_same_rows
from discrim.core.labels import encode
from discrim.core.rows import Rows, require_two_classes
from discrim.core.types import Data, Labels, Weights
from discrim.estimators.protocol import reads_numbers, takes_matrix
from discrim.evaluation.routes.learner import Learner


def read_rows(model: BaseEstimator, X: Data, y: Labels, sample_weight: Weights = None) -> Rows:
    """Validate the data. Time points become the batch axis "time".

    For another library's model a table stays as it is: a Pipeline may want its text.
    """
    if not (isinstance(model, BaseEstimator) and hasattr(model, "predict")) or is_regressor(model):
        raise TypeError(f"model must be a classifier, such as LDA(); got {model!r}.")
    names = None
    if takes_matrix(model) or Learner.of(model) or len(getattr(X, "shape", ())) > 2:
        X, names = as_matrix(X, batched=True)
    elif is_sparse(X):
        X = X.tocsr()
    elif not hasattr(X, "shape") and reads_numbers(model):
        X = as_matrix(X, batched=True).values
    shape = X.shape if hasattr(X, "shape") else (len(X),)
    if len(shape) > 3:
        raise ValueError(f"X has shape {shape}, but must be rows x features [x time points].")
    axes = ("time",) if len(shape) == 3 else ()
    if axes:
        X = namespace(X).moveaxis(X, 2, 0)
    classes, codes = encode(y)
    require_same_rows(shape, codes.shape[0])
    codes = like(codes, X)
    weights = as_weights(sample_weight, codes[:, None])
    rows = Rows(X, codes, weights, classes, names, axes).without_weightless_classes()
    require_two_classes(rows.classes)
    return rows


@contextmanager
def naming_cell(model: BaseEstimator, rows: Rows) -> Iterator[None]:
    """Name a missing value by its row in X, where a fit could only name its row in a fold."""
    try:
        yield
    except ValueError as error:
        if reads_numbers(model):
            try:
                X, names = as_matrix(rows.X, batched=True)
                require_finite(X, names or rows.names)
            except ValueError as cause:
                error.args = cause.args
        raise
