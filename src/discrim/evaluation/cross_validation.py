"""`evaluate`: how well a model classifies rows that it has not seen."""

from sklearn.base import BaseEstimator

from discrim.core.arrays import is_dask
from discrim.core.notes import warning_once
from discrim.core.progress import progress
from discrim.core.types import Data, Labels, Weights
from discrim.evaluation.data import read_rows
from discrim.evaluation.folds import CV, make_folds
from discrim.evaluation.result import Evaluation
from discrim.evaluation.routes.choice import held_out


def evaluate(
    model: BaseEstimator,
    X: Data,
    y: Labels,
    cv: CV = 5,
    groups: Labels | None = None,
    sample_weight: Weights = None,
) -> Evaluation:
    """Cross-validate a classifier.

    The result is that of refitting the model in every fold, though the Gaussian models get there
    in about the time of one fit. Proportional priors of discrim's models are taken from the whole
    sample and held fixed, as in R's MASS.

    Parameters
    ----------
    model : classifier
        Any scikit-learn classifier or Pipeline. It is left as it is.
    X : array-like, data frame or sparse matrix of shape (n, p), or array of shape (n, p, T)
        With T time points, each is classified by models of its own. A Dask collection
        takes a model that has `fit_moments`, and a number of folds.
    y : array-like of shape (n,)
        Class labels of any type.
    cv : int, "loo", splitter or list of (train, test) pairs, default=5
        A number gives stratified folds without shuffling, as in scikit-learn.
    groups : array-like of shape (n,), optional
        Rows that must be held out together, such as those of one subject. "loo" then holds out
        one group at a time.
    sample_weight : array-like of shape (n,), optional
        Frequencies, for fitting and for scoring. "loo" holds out one case of a row that stands
        for several; other folds hold out whole rows.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from discrim import QDA, evaluate
    >>> X, y = load_iris(return_X_y=True)
    >>> evaluate(QDA(), X, y, cv="loo").confusion
    array([[50,  0,  0],
           [ 0, 47,  3],
           [ 0,  1, 49]])
    """
    if is_dask(X):
        from discrim.evaluation.routes.distributed import evaluate_partitions

        return evaluate_partitions(model, X, y, cv, groups, sample_weight)
    rows = read_rows(model, X, y, sample_weight)
    folds = make_folds(cv, rows, groups)
    with warning_once(), progress("Cross-validating", 1) as advance:
        return Evaluation.of(rows, folds, held_out(model, rows, folds, advance))
