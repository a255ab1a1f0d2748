"""`evaluate`: how well a model classifies rows that it has not seen."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator

from discrim.core.arrays import is_dask
from discrim.core.notes import warning_once
from discrim.core.progress import progress
from discrim.core.types import Data, Labels, Weights
from discrim.estimators.protocol import threads_of
from discrim.evaluation.batch import Batch, Tables
from discrim.evaluation.batch_result import BatchEvaluation
from discrim.evaluation.data import in_folds, read_rows
from discrim.evaluation.folds import CV
from discrim.evaluation.neighborhoods import Neighbors
from discrim.evaluation.result import Evaluation, as_objects
from discrim.evaluation.splitting import make_folds


def evaluate(
    model: BaseEstimator,
    X: Data,
    y: Labels,
    cv: CV = 5,
    groups: Labels | None = None,
    sample_weight: Weights = None,
    generalize: bool = False,
    pairwise: bool = False,
    neighbors: Neighbors = None,
    keep_models: bool = False,
) -> Evaluation:
    """Cross-validate a classifier.

    The result is that of refitting the model in every fold, though the Gaussian models get there
    in about the time of one fit. discrim's models keep the class proportions of the whole sample
    in every fold, as R's MASS does with its priors, unless they have a `half_life`.

    Parameters
    ----------
    model : classifier
        Any scikit-learn classifier or Pipeline. It is left as it is.
    X : array-like, data frame or sparse matrix of shape (n, p), or array of shape (n, p, ..., T)
        Each time point, or each frequency at each, is classified by models of its own, unless the
        model takes whole epochs, as a Pipeline that starts with CSP does. A Dask collection takes
        a model that has `fit_moments`, a number of folds, and none of the last four options.
    y : array-like of shape (n,)
        Class labels of any type.
    cv : int, "loo", splitter or list of (train, test) pairs, default=5
        A number gives stratified folds without shuffling, as in scikit-learn.
    groups : array-like of shape (n,), optional
        Rows that must be held out together, such as those of one subject. "loo" then holds out
        one group at a time.
    sample_weight : array-like of shape (n,), optional
        Frequencies, for fitting and for scoring. A row is held out with all its weight, unless
        the rows are the cells of a frequency table: "loo" or a number then holds out its cases.
    generalize : bool, default=False
        Test the models of each time point at all of them. Scores end in the axes (train, test).
    pairwise : bool, default=False
        Evaluate each pair of classes on its own rows, and in its own folds. Scores begin with the
        axes (K, K), and are NaN on the diagonal.
    neighbors : list of lists of columns, or sparse matrix of shape (N, p), optional
        A searchlight: evaluate on the columns of each of N neighbourhoods. Scores have an axis for
        them, after those of the pairs and before those of X.
    keep_models : bool, default=False
        Keep each fold's fitted model, for `Evaluation.models` and `selection_frequency`.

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

        if generalize or pairwise or neighbors is not None or keep_models:
            raise ValueError(
                "generalize, pairwise, neighbors and keep_models need X in memory, but it is a "
                "Dask collection. Compute X first."
            )
        return evaluate_partitions(model, X, y, cv, groups, sample_weight, in_memory=evaluate)
    rows = read_rows(model, X, y, sample_weight)
    cv = list(cv) if isinstance(cv, Iterator) else cv
    if pairwise:  # each pair deals the cases of a frequency table for itself
        folds = make_folds(cv, rows, groups)
    else:
        rows, folds = in_folds(model, rows, cv, groups)
    models: list | None = [] if keep_models else None
    with threads_of(model, rows.X), warning_once(), progress("Cross-validating", 1) as advance:
        batch = Batch(model, rows, folds, cv).with_options(generalize, pairwise, neighbors)
        if batch.has_options:
            return BatchEvaluation.run(batch, advance, keep_models)
        result = Tables(model, rows, folds).evaluate(advance, models)
    if models is None:
        return result
    by_fold = as_objects(models).reshape(*batch.shape, -1)
    return replace(result, _models=list(np.moveaxis(by_fold, -1, 0)))
