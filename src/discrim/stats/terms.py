"""Terms: a column by itself, or all the dummies of a factor, which are tested together."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
from scipy.special import betaincinv

from discrim.stats.manova import wilks
from discrim.stats.significance import FTest
from discrim.stats.textbook import Textbook


def columns_by_term(terms: Sequence[Hashable]) -> dict[Hashable, list[int]]:
    """Give the positions of each term's columns, from the term of each column."""
    columns = defaultdict(list)
    for j, term in enumerate(terms):
        columns[term].append(j)
    return dict(columns)


def partial_test(partial_wilks: float, columns: int, q: int, v: float) -> FTest[float]:
    """Test what some columns add, by Rao's F. `v` is N - K less the number of other columns."""
    return wilks(np.array([max(1 / partial_wilks - 1, 0)]), columns, q, v)


def as_one_column(test: FTest[float], q: int, v: float) -> float:
    """Give the F at which a single column would have the same p-value as this test."""
    partial_wilks = betaincinv(v / 2, q / 2, test.p) if test.p > 1e-300 else test.value
    return float((1 / partial_wilks - 1) * v / q)


def f_to_remove(textbook: Textbook, terms: list[list[int]]) -> FTest[np.ndarray]:
    """Test what each term, given by its columns, adds to all the others."""
    single = textbook.partial()
    first = [columns[0] for columns in terms]
    value, F = single.value[first], single.F[first]
    df1, df2 = (np.full(len(terms), df, float) for df in (single.df1, single.df2))
    p, q, v = textbook.sizes
    for i, columns in enumerate(terms):
        if len(columns) > 1:
            m = len(columns)
            test = partial_test(textbook.partial_wilks(columns), m, q, v - (p - m))
            value[i], F[i], df1[i], df2[i] = test.value, test.F, test.df1, test.df2
    return FTest(value, F, df1, df2)
