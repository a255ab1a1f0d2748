"""The scores of a model when the labels are shuffled."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from sklearn.base import BaseEstimator

from discrim.core.arrays import is_sparse, like, take, to_host
from discrim.core.blocks import spans
from discrim.core.decision import Decision
from discrim.core.rows import Rows
from discrim.core.threads import parallel_map
from discrim.core.types import Advance
from discrim.estimators.protocol import whole_decision
from discrim.evaluation.folds import CV, Folds
from discrim.evaluation.routes.choice import BATCH_CELLS, held_out
from discrim.evaluation.routes.learner import Learner
from discrim.evaluation.routes.refit import scores_by_refitting
from discrim.evaluation.scoring import Scoring
from discrim.evaluation.splitting import make_folds
from discrim.gaussian.recipe import Recipe
from discrim.gaussian.shortcuts.relabelling import Relabelled


@dataclass(frozen=True, eq=False)
class Shuffling:
    """A cross-validated score, as a function of the order of the labels."""

    model: BaseEstimator
    rows: Rows
    folds: Folds
    scoring: Scoring
    cells: np.ndarray  # (n,): labels move only between rows of the same cell
    cv: CV  # for drawing each order's folds; None where the cells lie inside the same folds

    def orders(self, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield batches of shuffles. Under each, row `order[i]` takes the label of row i."""
        n = len(self.cells)
        by_cell = self.cells.argsort(kind="stable")
        for span in spans(count, max(1, 8 * BATCH_CELLS // n)):
            orders = np.empty((span.stop - span.start, n), np.intp)
            orders[:, by_cell] = (self.cells + rng.random(orders.shape) / 2).argsort(axis=-1)
            yield orders

    def scores(self, orders: np.ndarray, advance: Advance) -> np.ndarray:
        """Return the score under each order, of shape (P, [T]); `advance` counts the orders."""
        learner = Learner.of(self.model)
        recipe = learner.recipe if learner and not self.scoring.needs_models else None
        if self.cv is not None or recipe is None or is_sparse(self.rows.X):
            codes = to_host(self.rows.codes)
            shuffled = (self._relabelled(codes[order.argsort()]) for order in orders)
            return np.array([self.score_of(*each, advance) for each in shuffled])
        rows = self.rows.off_device()
        X = rows.X if rows.axes else rows.X[None]
        T, n, p = X.shape
        parts = []
        for span in spans(T, max(1, BATCH_CELLS // (8 * n * p))):
            tables = replace(rows, X=np.ascontiguousarray(X[span]), axes=("time",))
            advance_share = _scaled(advance, len(tables.X) / T)
            parts.append(self._by_formula(recipe, tables, orders, advance_share))
        found = np.concatenate(parts, axis=1)
        return found if rows.axes else found[:, 0]

    def scores_by_group(
        self, whole: np.ndarray, orders: np.ndarray, rng: np.random.Generator, advance: Advance
    ) -> np.ndarray:
        """Return the same, where the cells `whole` hold one class each and also swap labels."""
        codes = to_host(self.rows.codes)
        labels = np.empty(len(whole), codes.dtype)
        labels[self.cells] = codes
        found: list[np.ndarray] = []
        while len(found) < len(orders):
            labels[whole] = rng.permutation(labels[whole])
            within = codes[orders[len(found)].argsort()]
            shuffled = np.where(whole[self.cells], labels[self.cells], within)
            rows, folds = self._relabelled(shuffled)
            # A splitter may leave a fold one class to train on. The true labels did not.
            if all(np.ptp(shuffled[folds.train(f)]) for f in range(folds.count)):
                found.append(self.score_of(rows, folds, advance))
        return np.array(found)

    def _relabelled(self, codes: np.ndarray) -> tuple[Rows, Folds]:
        """Return the rows with other labels, and their folds."""
        rows = replace(self.rows, codes=like(codes, self.rows.codes))
        return rows, self.folds if self.cv is None else make_folds(self.cv, rows, self.folds.groups)

    def score_of(self, rows: Rows, folds: Folds, advance: Advance) -> np.ndarray:
        """Cross-validate."""
        scoring = self.scoring
        if scoring.needs_models:
            each = scores_by_refitting(scoring.function, self.model, rows, folds, advance)
            return each.mean(axis=0)
        said = scoring.needed(held_out(self.model, rows, folds, advance))
        return scoring.overall(to_host(rows.codes)[folds.rows], said, None, folds)

    def _in_batches(self, rows: Rows, orders: np.ndarray, advance: Advance) -> np.ndarray:
        """Move the rows in place of the labels: each order is then one more time point."""
        T, n, p = rows.X.shape
        parts = []
        for span in spans(len(orders), max(1, 4 * BATCH_CELLS // rows.X.size)):
            X = take(rows.X, orders[span].ravel(), -2).reshape(-1, n, p)
            found = self.score_of(replace(rows, X=X), self.folds, lambda done: None)
            parts.append(found.reshape(T, -1).T)
            advance(len(parts[-1]))
        return np.concatenate(parts)

    def _by_formula(
        self, recipe: Recipe, rows: Rows, orders: np.ndarray, advance: Advance
    ) -> np.ndarray:
        """Factor each fold once for all the orders, if the model is LDA with a fixed shrinkage."""
        (T, n, p), K = rows.X.shape, len(rows.classes)
        fits = []
        for f, test in enumerate(self.folds.places):
            train = self.folds.train(f)
            fit = Relabelled.of(rows.take(train), take(rows.X, test, -2), recipe)
            if fit is None:
                return self._in_batches(rows, orders, advance)
            fits.append((fit, train))
        decision = cast(Decision, whole_decision(self.model, rows.classes, rows.counts))
        finish = self.scoring.finish(decision)
        by_fold = np.concatenate(self.folds.places)
        sorted_folds = replace(self.folds, rows=by_fold, fold=self.folds.fold[by_fold])
        labels = np.empty_like(orders)
        np.put_along_axis(labels, orders, rows.codes, -1)

        def work(span: slice) -> np.ndarray:
            results = [fit.log_densities(labels[span][:, train]) for fit, train in fits]
            finished = np.concatenate([finish(densities) for densities, _ in results], axis=2)
            said = self.scoring.predictions(finished, decision)
            found = self.scoring.overall(labels[span][:, by_fold], said, None, sorted_folds).T
            unsafe = np.any([mask for _, mask in results], axis=0)
            if unsafe.any():
                found[unsafe] = self._in_batches(rows, orders[span][unsafe], lambda done: None)
            advance(len(found))
            return found

        size = max(1, BATCH_CELLS // (2 * T * K * (n + p + K)))
        return np.concatenate(parallel_map(work, spans(len(orders), size)))


def _scaled(advance: Advance, factor: float) -> Advance:
    return lambda done: advance(done * factor)
