"""A small table that is sorted by class, as people keep theirs."""

import numpy as np
import pandas as pd

KINDS = np.repeat(["alder", "birch", "cedar"], 30)
MEASURES = ["x1", "x2", "x3"]


def trees(seed=0):
    """Give 90 rows, of which x1 tells the kinds apart."""
    values = np.random.default_rng(seed).normal(10, 1, (90, 3))
    values[:, 0] += np.repeat([0, 2, 4], 30)
    return pd.DataFrame(values.round(3), columns=MEASURES).assign(kind=KINDS)


def assert_trees(table, rows=slice(None)):
    """Check that a table was read to these rows of `trees()`, and to nothing else."""
    X, y, _ = table.training()
    np.testing.assert_array_equal(X, trees()[MEASURES].to_numpy()[rows])
    np.testing.assert_array_equal(y, KINDS[rows])
