"""The scores of a model when the labels are shuffled."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from discrim.core.arrays import like, take, to_host
from discrim.core.blocks import spans
from discrim.core.rows import Rows
from discrim.core.threads import parallel_map
from discrim.evaluation import scores
from discrim.evaluation.folds import Folds, make_folds
from discrim.evaluation.routes.choice import BATCH_CELLS, held_out, is_timed
from discrim.evaluation.routes.learner import Learner
from discrim.gaussian.shortcuts.relabelling import Relabelled

Advance = Callable[[float], None]


@dataclass(frozen=True, eq=False)
class Shuffling:
    """A cross-validated score, as a function of the order of the labels.

    Attributes
    ----------
    cells : ndarray of shape (n,)
        Labels move only between rows of the same cell.
    cv : object or None
        None where the cells lie inside the folds, which then serve every order. Otherwise the
        folds are drawn again for each order, as they were for the true one.
    """

    model: Any
    rows: Rows
    folds: Folds
    groups: np.ndarray | None
    scoring: str
    cells: np.ndarray
    cv: Any

    def orders(self, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield batches of shuffles. Under each, row `order[i]` takes the label of row i."""
        n, by_cell = len(self.cells), self.cells.argsort(kind="stable")
        for span in spans(count, max(1, 8 * BATCH_CELLS // n)):
            orders = np.empty((span.stop - span.start, n), np.intp)
            orders[:, by_cell] = (self.cells + rng.random(orders.shape) / 2).argsort(axis=-1)
            yield orders

    def scores(self, orders: np.ndarray, advance: Advance) -> np.ndarray:
        """Return the score under each order, of shape (P, [T]); `advance` counts the orders."""
        learner, X = Learner.of(self.model), self.rows.X
        if self.cv is not None or learner is None or not learner.plain or sparse.issparse(X):
            return np.array([self.score(order, advance) for order in orders])
        X = to_host(X) if is_timed(self.rows) else to_host(X)[None]
        (T, n, p), parts = X.shape, []
        for span in spans(T, max(1, BATCH_CELLS // (8 * n * p))):
            rows = replace(
                self.rows, X=np.ascontiguousarray(X[span]), codes=to_host(self.rows.codes)
            )

            def share(done: float, tables: int = span.stop - span.start) -> None:
                advance(done * tables / T)

            parts.append(self._by_formula(learner, rows, orders, share))
        found = np.concatenate(parts, axis=1)
        return found if is_timed(self.rows) else found[:, 0]

    def score(self, order: np.ndarray, advance: Advance) -> np.ndarray:
        """Return the score under one order, by any route."""
        codes = to_host(self.rows.codes)[order.argsort()]
        rows = replace(self.rows, codes=like(codes, self.rows.codes))
        folds = self.folds if self.cv is None else make_folds(self.cv, rows, self.groups)
        return self.score_of(rows, folds, advance)

    def score_of(self, rows: Rows, folds: Folds, advance: Advance) -> np.ndarray:
        """Cross-validate."""
        outcome = held_out(self.model, rows, folds, self.groups, advance).outcome(self.scoring)
        truth = to_host(rows.codes)[folds.rows]
        return scores.score(self.scoring, truth, outcome, len(rows.classes), None)

    def _in_batches(self, rows: Rows, orders: np.ndarray, advance: Advance) -> np.ndarray:
        """Move the rows in place of the labels: each order is then one more time point."""
        (T, n, p), parts = rows.X.shape, []
        for span in spans(len(orders), max(1, 4 * BATCH_CELLS // rows.X.size)):
            X = take(rows.X, orders[span].ravel(), -2).reshape(-1, n, p)
            found = self.score_of(replace(rows, X=X), self.folds, lambda done: None)
            parts.append(found.reshape(T, -1).T)
            advance(len(parts[-1]))
        return np.concatenate(parts)

    def _by_formula(
        self, learner: Learner, rows: Rows, orders: np.ndarray, advance: Advance
    ) -> np.ndarray:
        """Factor each fold once for all the orders, if the model is LDA with a fixed shrinkage."""
        (T, n, p), K, fits = rows.X.shape, len(rows.classes), []
        for f, test in enumerate(self.folds.places):
            train = self.folds.train(f)
            fit = Relabelled.of(rows.take(train), take(rows.X, test, -2), learner.recipe)
            if fit is None or learner.rank is not None:
                return self._in_batches(rows, orders, advance)
            fits.append((fit, train))
        rule = scores.outcome_rule(self.scoring, learner.decision(rows.classes, rows.counts))
        labels, by_fold = np.empty_like(orders), np.concatenate(self.folds.places)
        np.put_along_axis(labels, orders, rows.codes, -1)

        def work(span: slice) -> np.ndarray:
            results = [fit.log_densities(labels[span][:, train]) for fit, train in fits]
            outcome = np.concatenate([rule(densities) for densities, _ in results], axis=2)
            found = scores.score(self.scoring, labels[span][:, by_fold], outcome, K, None).T
            if (doubtful := np.any([mask for _, mask in results], axis=0)).any():
                found[doubtful] = self._in_batches(rows, orders[span][doubtful], lambda done: None)
            advance(len(found))
            return found

        size = max(1, BATCH_CELLS // (2 * T * K * (n + p + K)))
        return np.concatenate(parallel_map(work, spans(len(orders), size)))
