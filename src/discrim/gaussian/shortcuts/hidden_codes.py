"""Codes for missing values that a far row hides in a table, but not in the fold that lacks it.

A shortcut that checks a wide table once, and not fold by fold, must look for these first.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from discrim.core.arrays import as_float
from discrim.core.rows import Rows
from discrim.gaussian.learning.held_out import Profile
from discrim.gaussian.learning.ties import may_be_one_value
from discrim.moments.codes import FAR, LEAST, STRAYS, require_no_shared_code
from discrim.moments.drowning import coded_alike
from discrim.moments.moments import Moments


@np.errstate(all="ignore")  # the fit refuses cells that are not finite
def shows_code(rows: Rows, trains: Iterable[np.ndarray], fewest: int) -> bool:
    """Tell whether a fit may refuse a code in any of some sets, of the `fewest` rows or more."""
    columns = _doubtful(rows.X, fewest)
    if not len(columns):
        return False
    narrow = replace(rows, X=rows.X[:, columns], names=None)
    try:
        for train in map(narrow.take, trains):
            moments = Moments.of(train, "pooled")  # it refuses a code that drowns the other rows
            variances = moments.variances[None]
            kurtosis = Profile.of(train, moments.grand_mean, variances).kurtosis
            require_no_shared_code(train, variances * len(train.codes), kurtosis)
    except ValueError:
        return True
    return False


def _doubtful(X: np.ndarray, fewest: int) -> np.ndarray:
    """Return the columns that share a large value in some row, and have most others close by."""
    large = np.flatnonzero((X.max(axis=0) > LEAST) | (X.min(axis=0) < -LEAST))
    if len(large) < 2:
        return large[:0]
    # But for the strays, half of a set's rows are usual, or else half hold the code.
    peaked = large[may_be_one_value(X[:, large], max(fewest - STRAYS - 2, 0), close=1 / FAR)]
    alike = [coded_alike(sizes > LEAST, sizes) for sizes in np.abs(as_float(X[:, peaked]))]
    return np.asarray(peaked[np.unique(np.concatenate(alike))])
