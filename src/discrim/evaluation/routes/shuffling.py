"""The scores of a model when the labels are shuffled."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import prod
from typing import Any, Self, cast

import numpy as np
from scipy.special import gammaln

from discrim.core.arrays import like, on_host, take, to_host
from discrim.core.blocks import spans
from discrim.core.decision import Decision
from discrim.core.rows import Rows
from discrim.core.shuffles import in_mixed_cell, orders_within, shuffled, whole_groups
from discrim.core.threads import parallel_map
from discrim.core.types import Advance, Data
from discrim.estimators.protocol import (
    has_inner_folds,
    plain_recipe,
    relabelling,
    sharing_matrix,
    whole_decision,
)
from discrim.evaluation.batch import Batch, Tables
from discrim.evaluation.data import each_table
from discrim.evaluation.folds import CV, Folds
from discrim.evaluation.predictions import at_every_time
from discrim.evaluation.routes.choice import BATCH_CELLS
from discrim.evaluation.routes.refit import scores_by_refitting
from discrim.evaluation.routes.sharing import by_sharing
from discrim.evaluation.scoring import Scorer, Scoring
from discrim.evaluation.splitting import make_folds

# The most shuffles in a row that may leave some fold a single class to train on.
_MOST_REDRAWN = 1000
# Whole groups swap inside the folds if that leaves so many labellings, and so few rows unmoved.
_LABELLINGS, _UNMOVED = 1e6, 0.1


@dataclass(frozen=True, eq=False)
class Shuffling:
    """A cross-validated score, as a function of the order of the labels."""

    batch: Batch
    scorer: Scorer
    scoring: Scoring  # the same, among all the classes
    cells: np.ndarray  # (n,): labels move only between rows of the same cell
    cv: CV  # for drawing each order's folds; None where the cells lie inside the same folds
    whole: np.ndarray | None  # which cells hold one class each, and swap labels with one another
    peers: np.ndarray | None = None  # or else a number for each cell: equal ones swap, row for row

    @classmethod
    def of(cls, batch: Batch, scorer: Scorer, scoring: Scoring) -> Self:
        """Find where the labels of a batch may move."""
        whole = whole_groups(to_host(batch.rows.codes), batch.folds.groups)
        cells, inside_folds = _cells(batch.rows, batch.folds, may_keep_folds=whole is None)
        return cls(batch, scorer, scoring, cells, None if inside_folds else batch.cv, whole)

    def keeping_folds(self) -> Self:
        """Swap only whole groups of one size and one fold, if that still shuffles enough.

        Each fold then keeps its rows and its class counts, so that formulas can serve.
        """
        folds, groups, whole = self.batch.folds, self.cells, self.whole
        if whole is None or folds.trains is not None or in_mixed_cell(folds.fold, groups).any():
            return self
        codes = to_host(self.batch.rows.codes)
        fold, label = np.empty((2, len(whole)), np.intp)
        fold[groups], label[groups] = folds.fold, codes
        alone = np.where(whole, -1, np.arange(len(whole)))
        peers = np.unique([fold, np.bincount(groups), alone], axis=1, return_inverse=True)[1]
        alike = np.bincount(peers * (label.max() + 1) + label)
        log_labellings = gammaln(1 + np.bincount(peers)).sum() - gammaln(1 + alike).sum()
        unmoved = whole[groups] & ~in_mixed_cell(codes, peers[groups])
        if log_labellings < np.log(_LABELLINGS) or unmoved.mean() > _UNMOVED:
            return self
        return replace(self, cv=None, whole=None, peers=peers)

    def null(self, count: int, rng: np.random.Generator, advance: Advance) -> np.ndarray:
        """Return the scores of so many shuffles, of shape (count, ...)."""
        parts = [self.scores(orders, rng, advance) for orders in self.orders(count, rng)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def orders(self, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield batches of shuffles. Under each, row `order[i]` takes the label of row i."""
        for span in spans(count, max(1, 8 * BATCH_CELLS // len(self.cells))):
            yield orders_within(self.cells, span.stop - span.start, rng, self.peers)

    def scores(self, orders: np.ndarray, rng: np.random.Generator, advance: Advance) -> np.ndarray:
        """Return the score under each order, of shape (P, ...); `advance` counts the orders."""
        batch = self.batch
        if self.cv is not None:
            batches = (self.relabelled(order, rng) for order in orders)
            return np.array([self.score_of(each, advance) for each in batches])

        def work(tables: Tables, advance: Advance) -> np.ndarray:
            found = self._of_orders(tables, orders, _scaled(advance, 1 / len(orders)))
            return np.moveaxis(found, 0, -1)

        found = batch.map(
            work, _scaled(advance, len(orders)), threads=False, singly=self.scoring.needs_models
        )
        return np.moveaxis(batch.assemble(found), -1, 0)

    def score_of(self, batch: Batch, advance: Advance) -> np.ndarray:
        """Cross-validate."""
        by_model = self.scoring.needs_models
        return batch.assemble(
            batch.map(self._score, advance, threads=not by_model, singly=by_model)
        )

    def relabelled(self, order: np.ndarray, rng: np.random.Generator) -> Batch:
        """Return the batch with shuffled labels, and their folds.

        A shuffle that leaves some fold one class to train on is drawn again. The true labels
        passed the same check, so the test stays exact.
        """
        batch = self.batch
        for _ in range(_MOST_REDRAWN):
            codes = shuffled(to_host(batch.rows.codes), order, self.cells, self.whole, rng)
            rows = replace(batch.rows, codes=like(codes, batch.rows.codes))
            if self.cv is None:  # every fold has kept its class counts
                return replace(batch, rows=rows)
            folds = make_folds(self.cv, rows, batch.folds.groups)
            if _can_train(folds, codes, len(rows.classes)):
                return replace(batch, rows=rows, folds=folds)
            order = next(self.orders(1, rng))[0]
        raise ValueError(
            f"{_MOST_REDRAWN:,} shuffles in a row left some fold a single class to train on. Use "
            "folds with more training rows, or a stratified splitter."
        )

    def _score(self, tables: Tables, advance: Advance) -> np.ndarray:
        """Return the score of each table, of shape (tables, [test times])."""
        model, rows, folds = tables.model, tables.rows, tables.folds
        if self.scoring.needs_models:
            scorer = self.scoring.function
            found = scores_by_refitting(scorer, model, rows, folds, advance, tables.across)
            found = found.mean(axis=0)
        else:
            found = np.asarray(tables.evaluate(advance).score(self.scorer))
        return found if rows.axes else found[None]

    def _of_orders(self, tables: Tables, orders: np.ndarray, advance: Advance) -> np.ndarray:
        """Return the same under each order, within fixed folds; `advance` counts the orders."""
        if sharing_matrix(tables.model) and tables.across is None and not self.scoring.needs_models:
            return self._by_sharing(tables, orders, advance)
        relabel = None if self.scoring.needs_models else relabelling(tables.model)
        if relabel is None or not _is_dense(tables.rows.X):
            return self._by_refitting(tables, orders, advance)
        rows = tables.rows.off_device()
        across = None if tables.across is None else to_host(tables.across)
        X = rows.X if rows.axes else rows.X[None]
        T, n, p = X.shape
        parts = []
        tests = 8 if across is None else max(8, len(across) // 4)
        for span in spans(T, max(1, BATCH_CELLS // (tests * n * p))):
            some = replace(rows, X=np.ascontiguousarray(X[span]), axes=("table",))
            part = replace(tables, rows=some, across=across)
            parts.append(self._by_formula(relabel, part, orders, _scaled(advance, len(some.X) / T)))
        return np.concatenate(parts, axis=1)

    def _by_refitting(self, tables: Tables, orders: np.ndarray, advance: Advance) -> np.ndarray:
        """Cross-validate under each order."""
        rows = tables.rows
        in_batches = rows.axes and tables.across is None and not self.scoring.needs_models
        if not (in_batches and on_host(rows.X) and plain_recipe(tables.model)):
            codes = (like(to_host(rows.codes)[order.argsort()], rows.codes) for order in orders)
            relabelled = (replace(tables, rows=replace(rows, codes=each)) for each in codes)
            return np.array([self._score(each, advance) for each in relabelled])
        # Move the rows in place of the labels: each order is then one more table.
        T, n, p = rows.X.shape
        parts = []
        for span in spans(len(orders), max(1, 4 * BATCH_CELLS // rows.X.size)):
            X = take(rows.X, orders[span].ravel(), -2).reshape(-1, n, p)
            found = self._score(replace(tables, rows=replace(rows, X=X)), lambda done: None)
            parts.append(found.reshape(T, -1).T)
            advance(len(parts[-1]))
        return np.concatenate(parts)

    def _by_sharing(self, tables: Tables, orders: np.ndarray, advance: Advance) -> np.ndarray:
        """Solve an SVM under all the orders on one matrix for each table, if that pays."""
        rows, folds = tables.rows, tables.folds
        T = rows.X.shape[0] if rows.axes else 1
        advance = _scaled(advance, 1 / T)
        labels = to_host(rows.codes)[orders.argsort()]
        found = np.empty((len(orders), T))
        size = max(1, 8 * BATCH_CELLS // (labels.shape[1] * len(rows.classes)))
        for t, table in enumerate(each_table(rows) if rows.axes else [rows]):
            for span in spans(len(orders), size):
                if shared := by_sharing([tables.model], table, folds, advance, labels[span]):
                    found[span, t] = self.scoring.overall(labels[span], shared[0], None, folds)
                else:
                    one = replace(tables, rows=table)
                    found[span, t] = self._by_refitting(one, orders[span], advance)[:, 0]
        return found

    def _by_formula(
        self, relabel: Callable[..., Any], tables: Tables, orders: np.ndarray, advance: Advance
    ) -> np.ndarray:
        """Factor each fold once for all the orders, if the model can."""
        rows, folds, across = tables.rows, tables.folds, tables.across
        (T, n, p), K = rows.X.shape, len(rows.classes)
        times = () if across is None else (len(across),)
        takes_groups = has_inner_folds(tables.model)

        def prepare(f: int) -> tuple[Any, np.ndarray]:
            train, held = folds.train(f), folds.places[f]
            test = take(rows.X, held, -2) if across is None else at_every_time(across, held, (T,))
            groups = () if folds.groups is None or not takes_groups else (folds.groups[train],)
            return relabel(rows.take(train), test, *groups), train

        fits = parallel_map(prepare, range(folds.count))
        if any(fit is None for fit, _ in fits):
            return self._by_refitting(tables, orders, advance)
        decision = cast(Decision, whole_decision(tables.model, rows.classes, rows.counts))
        finish = self.scoring.finish(decision)
        by_fold = np.concatenate(folds.places)
        sorted_folds = replace(folds, rows=by_fold, fold=folds.fold[by_fold])
        labels = np.empty_like(orders)
        np.put_along_axis(labels, orders, rows.codes, -1)

        def work(span: slice) -> np.ndarray:
            P = span.stop - span.start
            results = [fit.log_densities(labels[span][:, train]) for fit, train in fits]
            densities = (each.reshape(T, P, *times, -1, K) for each, _ in results)
            finished = np.concatenate([finish(each) for each in densities], axis=2 + len(times))
            said = self.scoring.predictions(finished, decision)
            truth = labels[span][:, by_fold]
            truth = truth[:, None] if times else truth
            found = self.scoring.overall(truth, said, None, sorted_folds).swapaxes(0, 1)
            unsafe = np.any([mask for _, mask in results], axis=0)
            if unsafe.any():
                found[unsafe] = self._by_refitting(tables, orders[span][unsafe], lambda done: None)
            advance(P)
            return found

        cells = 4 * BATCH_CELLS if times else BATCH_CELLS  # the many test rows are read less often
        width = min(p, max(n, p // 8))  # wide fits work mostly in the space of the rows
        size = max(1, cells // (2 * T * K * (n * prod(times) + width + K)))
        batches = spans(len(orders), size, multiple=2 if len(orders) > size else 1)
        return np.concatenate(parallel_map(work, batches))


def _is_dense(X: Data) -> bool:
    """Tell a dense array of numbers from a table that a Pipeline gets as it was passed."""
    return not on_host(X) or (type(X) is np.ndarray and X.dtype.kind in "biuf")


def _cells(rows: Rows, folds: Folds, may_keep_folds: bool) -> tuple[np.ndarray, bool]:
    """Return the cells to shuffle within, and whether they lie inside the folds."""
    free = np.zeros(rows.codes.shape[0], np.intp) if folds.groups is None else folds.groups
    if not may_keep_folds or folds.trains is not None or folds.single_rows:
        return free, False
    inside = np.unique(free * folds.count + folds.fold, return_inverse=True)[1]
    codes = to_host(rows.codes)
    as_free = in_mixed_cell(codes, inside).sum() == in_mixed_cell(codes, free).sum()
    return (inside, True) if as_free else (free, False)


def _can_train(folds: Folds, codes: np.ndarray, classes: int) -> bool:
    """Tell whether every fold has two classes or more to train on."""
    if folds.trains is not None:
        return all(np.ptp(codes[train]) for train in folds.trains)
    held = folds.tabulate(codes, classes, None)
    return bool(np.count_nonzero(held < held.sum(axis=0), axis=1).min() > 1)


def _scaled(advance: Advance, factor: float) -> Advance:
    return lambda done: advance(done * factor)
