"""Model files: `save` and `load`."""

import os

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from discrim.core.errors import ModelFileError
from discrim.core.files import check_suffix
from discrim.persist.archive import read_archive, write_archive
from discrim.persist.records import can_hold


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
