"""Whether weights count separate cases, as in a frequency table, or belong to measured rows.

The cases of a table's cell are independent, and may be held out apart. A measured row is one
observation whatever its weight: a model that was trained on a part of it has seen all of it.
"""

from collections.abc import Iterator

import numpy as np

from discrim.core.arrays import is_sparse, on_host, to_host
from discrim.core.rows import Rows
from discrim.core.types import Data
from discrim.evaluation.folds import CV, Folds, as_stratified, warn_of_untrained
from discrim.evaluation.stratified import fold_shares

_SHARED = 0.1  # the least share of a table's rows whose values another class has too
_FILLED = 0.25  # or else the least share of the combinations of values that it lists
_REPEATED = 0.9  # the least share of the combinations that recur, once a column is left out
_MOST_DRAWN = 10**9  # NumPy draws without replacement from fewer cases only


def is_frequency_table(rows: Rows) -> bool:
    """Tell whether the rows are the cells of a cross-tabulation, with their counts as weights.

    The sign is that the columns take so few values that separate cases coincide.
    """
    if rows.weights is None or len(getattr(rows.X, "shape", ())) > 2:
        return False
    live = rows.frequencies > 0
    weights = rows.frequencies[live]
    if (weights % 1).any() or not (weights > 1).any():
        return False
    n = len(weights)
    heavy = weights > 1  # only these rows could be parted, so only they are evidence
    pattern = np.zeros(n, np.intp)  # the same for rows with the same values
    combinations = 1.0
    for column in _columns(rows.X):
        levels, codes = np.unique(column[live], return_inverse=True)
        pattern = np.unique(pattern * len(levels) + codes, return_inverse=True)[1]
        combinations *= len(levels) if 2 * len(levels) <= n else np.inf  # values must recur
        alike = np.bincount(pattern)[pattern[heavy]]
        repeats = np.mean(1 - 1 / alike)  # of m rows that are alike, m - 1 repeat the first
        if repeats < _SHARED and n < _FILLED * combinations:
            return False  # further columns could only part more rows
    cells = pattern * len(rows.classes) + to_host(rows.codes)[live]
    if len(np.unique(cells)) == n:  # a table lists each cell once
        return True
    return bool(np.mean(np.bincount(pattern) > 1) >= _REPEATED)


def _columns(X: Data) -> Iterator[np.ndarray]:
    if is_sparse(X):  # one random combination tells rows apart as well as all the columns
        yield X @ np.random.default_rng(0).random(X.shape[1])
    elif not on_host(X):
        yield from (to_host(X[:, j]) for j in range(X.shape[1]))
    else:
        table = np.asarray(X).reshape(len(X), -1)
        yield from (each.astype(str) if each.dtype == object else each for each in table.T)


def deal_cases(cv: CV, data: Rows) -> tuple[Folds, np.ndarray] | None:
    """Deal a frequency table's cases to a number of folds; None for other rows or another `cv`.

    The folds are of new rows, one for each cell and fold that share a case, with these counts.
    """
    number = as_stratified(cv)
    if number is None or not is_frequency_table(data):
        return None
    codes = to_host(data.codes)
    cases = data.frequencies.astype(int)
    K = len(data.classes)
    shares = fold_shares(data.counts.astype(int), np.arange(K), number.folds)
    rng = np.random.default_rng(number.seed or 0)  # the cases have no order to keep
    drawn = np.empty((len(codes), number.folds))
    for k in range(K):
        drawn[codes == k] = _draw_cases(cases[codes == k], shares[k], rng)
    warn_of_untrained(data.counts == 1, data.classes)
    listed = drawn > 0
    listed[cases == 0, 0] = True  # an empty cell is still predicted
    source, fold = np.nonzero(listed)
    folds = Folds(np.arange(len(fold)), fold, number.folds, number.name, source=source)
    return folds, drawn[listed]


def _draw_cases(counts: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Deal the cases of some cells at random into folds of given sizes: (cells, folds).

    Dealing each cell evenly would make every fold a copy of its training rows.
    """
    if counts.sum() >= _MOST_DRAWN:
        return rng.multinomial(counts, sizes / sizes.sum())
    drawn = np.empty((len(counts), len(sizes)), int)
    for f, size in enumerate(sizes):
        drawn[:, f] = rng.multivariate_hypergeometric(counts, size)
        counts = counts - drawn[:, f]
    return drawn
