"""One fold of a wide table under many labellings, for the models that learn from held-out rows.

The checks of the table ignore the labels. So do the units, and the points but for a common factor.
Once its rows are sorted by class, each labelling is one more table of a batch.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from discrim.core.blocks import spans
from discrim.core.memory import has_memory
from discrim.core.rows import Rows
from discrim.core.threads import checkpoint, parallel_map, thread_count
from discrim.gaussian.recipe import Recipe
from discrim.gaussian.shortcuts.span import FEWEST, Span, WideTable, suits_span
from discrim.moments.moments import Moments
from discrim.moments.scatter import WORKING_COPIES
from discrim.moments.thin import is_wide

_CELLS = 2**21  # of the tables in one batch


@dataclass(frozen=True, eq=False)
class Respanned:
    """One fold, which serves a permutation test as `Relabelled` does."""

    table: WideTable  # the training rows, and then the others
    train: Rows
    recipe: Recipe

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, train: Rows, test: np.ndarray, recipe: Recipe) -> Self | None:
        """Return None unless this is one wide table, and the model learns from held-out rows."""
        (T, n, p), m, K = train.X.shape, test.shape[-2], len(train.classes)
        suits = recipe.calibrate and suits_span(recipe, train.names) and is_wide(n + m, p)
        if not (suits and T == 1 and m <= n and train.counts.min() >= FEWEST):
            return None
        if not has_memory(8 * WORKING_COPIES * thread_count() * (n + m) * (p + K * (n + m))):
            return None
        X = np.concatenate([train.X[0], test[0]])
        # As one class, since a shuffle may give any two equal rows the same label.
        rows = Rows(X, np.zeros(n + m, np.intp), None, train.classes[:1])
        try:
            table = WideTable.of(rows, recipe, fewest=n)
            moments = Moments.of(rows.take(slice(n)), "diagonal")
            span = Span(table, np.arange(n), np.arange(0), moments)
            table = replace(table.referring_to(span, recipe), units=span.sample.units)
        except ValueError:
            return None
        return cls(table, Rows(X[:n], np.sort(train.codes), None, train.classes), recipe)

    def log_densities(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores, (1, P, rows, K), and which of the P labellings need a refit."""
        orders = codes.argsort(axis=-1, kind="stable")
        (n, p), K = self.table.rows.X.shape, len(self.train.classes)
        size = max(1, _CELLS // (n * (p + K * n)))
        batches = [orders[some] for some in spans(len(orders), size)]
        scores = np.concatenate(parallel_map(self._scores, batches))
        unsafe = ~np.isfinite(scores).all(axis=(1, 2))
        scores[unsafe] = 0
        return scores[None], unsafe

    @np.errstate(all="ignore")
    def _scores(self, orders: np.ndarray) -> np.ndarray:
        """Take the orders that sort the rows by class. If any is unusual, all scores are NaN."""
        checkpoint()
        train = self.train
        test = np.arange(len(train.codes), len(self.table.rows.codes))
        try:
            moments = Moments.of(replace(train, X=train.X.take(orders, axis=0)), "diagonal")
            return Span(self.table, orders, test, moments, train.codes).scores(self.recipe)
        except ValueError:
            return np.full((len(orders), len(test), len(train.classes)), np.nan)
