"""Family: SVMs of one kernel after the same scaler, whose fits are dealt to threads."""

from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cached_property, partial
from math import comb

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.preprocessing import StandardScaler

from discrim.core.arrays import is_sparse
from discrim.core.blocks import spans
from discrim.core.rows import Rows
from discrim.core.threads import Team, open_team, thread_count
from discrim.core.types import Advance
from discrim.estimators.protocol import scaled_by
from discrim.estimators.standardized import Standardized
from discrim.estimators.svc import SVC
from discrim.estimators.svc_series import Series, Table
from discrim.evaluation.folds import Folds
from discrim.evaluation.predictions import Predictions
from discrim.evaluation.proportions import in_proportion, lean_against
from discrim.kernel.svm.linear.primal import NARROW

_FEW_ROWS = 600  # with no more, a refit spends most of its time in Python
_ROWS_PER_FIT = 200  # with more, the matrix costs as much as one refit for every so many rows
_ROWS_PER_COLUMN = 150  # each column makes it worth sharing the matrix of so many more rows
_CORRECTED_ROWS = 1500  # with more, a refit is as quick as a correction to the whole matrix
_MANY_FOLDS = 10  # with so many, the fit on all the rows is a good start for each
_TASK_CELLS = 2**21  # of the matrix, summed over the fits that a thread takes at a time
_HARDLY_VARIES = 1e-5  # a column's range, as a share of its size
_ROUNDING = float(np.finfo(np.float32).eps)


class Family:
    """One run over the folds and the labellings. Without a scaler, one matrix serves them all."""

    def __init__(
        self,
        scaler: BaseEstimator | None,
        series: list[dict[int, SVC]],
        rows: Rows,
        folds: Folds,
        labellings: np.ndarray,
        advance: Advance,
    ) -> None:
        self.scaler, self.rows, self.folds = scaler, rows, folds
        self.labellings, self.advance = labellings, advance
        self.series = [Series(models, rows.classes) for models in series]
        self.svms = [svm for models in series for svm in models.values()]
        self.kernel = str(self.svms[0].kernel)
        self.trimmed = lean_against(folds, rows)
        self.is_warm = folds.count >= _MANY_FOLDS and len(labellings) == 1
        # Whether one model under one labelling has too few fits to repay a matrix.
        self.has_few_folds = len(rows.codes) > max(_FEW_ROWS, folds.count * _ROWS_PER_FIT)
        prices = max(map(len, series))
        # The decision values of one fold, for every pair of classes and every C.
        self.fold_cells = comb(len(rows.classes), 2) * prices * int(np.bincount(folds.fold).max())
        is_precise = self._needs_float64() and self._matrices(np.float64)
        self.dtype = np.float64 if is_precise else np.float32
        self.found: dict[int, tuple[Predictions, np.ndarray]] = {}

    def _needs_float64(self) -> bool:
        """Guess whether the rounding of float32 would show in many fits. Each is checked anyway."""
        n = len(self.rows.codes)
        if self.kernel != "rbf" and n <= _FEW_ROWS:  # its values are unbounded, and cost no more
            return True
        room = min(svm.tol / max(svm.C, 1) for svm in self.svms)
        return bool(room < _ROUNDING * n**0.5)

    def _matrices(self, dtype: type) -> int:
        """Count the matrices that `cache_size` holds, each with the values of a fold."""
        n = len(self.rows.codes)
        budget = min(svm.cache_size for svm in self.svms) * 2**20
        return int(budget / (np.dtype(dtype).itemsize * n * n + 8 * self.fold_cells))

    def pays(self) -> bool:
        """Tell whether the matrix fits in the budget, and saves more time than it takes."""
        (n, p), P = self.rows.X.shape, len(self.labellings)
        if self.scaler is not None and self.trimmed and P > 1:  # its rows depend on the labels
            return False
        is_one = self.scaler is None or (n <= _CORRECTED_ROWS and self._corrects_one_matrix)
        fits = len(self.svms) * P * (self.folds.count if is_one else 1)
        has_better = self.kernel == "linear" and p <= NARROW  # the interior-point method
        # Memory is read no faster than narrow rows are multiplied, and a refit skips settled rows.
        most = _ROWS_PER_COLUMN * p + (
            2000 if any(each.has_starts for each in self.series) else 4000
        )
        has_better |= n > most and self.has_few_folds
        saves = n <= _FEW_ROWS or (fits * _ROWS_PER_FIT >= n and not has_better)
        return saves and self._matrices(self.dtype) > 0

    def run(self) -> dict[int, tuple[Predictions, np.ndarray]]:
        """Return each model's predictions, and the folds in which they are known.

        If the matrix does not pay, none is known. Shuffles and series of several C are returned
        all the same, as they are quicker refitted by paths.
        """
        (P, n), count = self.labellings.shape, self.folds.count
        pays = self.pays()
        if not (pays or (P > 1 and self.has_few_folds)):
            self.series = [series for series in self.series if series.has_starts]
        shape = P, len(self.folds.rows)
        for series in self.series:
            for i in series.positions:
                evidence = np.zeros((*shape, len(self.rows.classes)))
                said = Predictions(np.zeros(shape, np.intp), evidence, series.probabilistic)
                self.found[i] = said, np.zeros((P, count), bool)
        if not pays:
            return self.found
        is_small = len(self.svms) * P * count * n * n < _TASK_CELLS
        with suppress(ValueError), nullcontext(Team()) if is_small else open_team() as team:
            self._solve(team)
        return self.found

    def _solve(self, team: Team) -> None:
        count, n = self.folds.count, len(self.rows.codes)
        if self.scaler is None:
            table = self._table(self.rows.frequencies, team)
            self._try_on(table, team)
            self._solve_folds(table, range(count), team)
            return
        left = list(range(count))
        if self.is_warm or self.kernel != "rbf":
            table = self._table(self.rows.frequencies, team)
            self._try_on(table, team)
            if self.series and self._corrects_one_matrix:
                parts = spans(count, max(1, _TASK_CELLS // (8 * sum(self.rows.X.shape))), team.size)
                team.map(partial(self._solve_standardized, table), parts)
                [(_, known)] = self.found.values()
                left = np.flatnonzero(~known[0]).tolist()
            del table  # before others are made
        if not (left and self.series):
            return
        # Threads take whole folds if there are enough, and each has room for a matrix.
        if len(left) >= 4 * team.size and self._matrices(self.dtype) >= team.size:
            parts = spans(len(left), max(1, _TASK_CELLS // (n * n)), team.size)
            team.map(lambda part: self._solve_scaled(replace(team, size=1), left[part]), parts)
        else:
            self._solve_scaled(team, left)

    @cached_property
    def _corrects_one_matrix(self) -> bool:
        """Tell whether a lone model's folds can correct the distances of all rows, standardised."""
        X, svm, scaler = self.rows.X, self.svms[0], self.scaler
        divides = getattr(scaler, "with_std", True)
        standardizes = type(scaler) in (Standardized, StandardScaler) and divides
        is_lone = len(self.svms) == 1 and self.is_warm and self.kernel == "rbf"
        reads_rows = svm._has_probabilities() or (svm._scale_needs_rows and svm.gamma == "scale")
        if not (standardizes and is_lone) or reads_rows or is_sparse(X):
            return False
        # A scaler may take a column that hardly varies for a constant, in some folds only.
        X = X[self.rows.frequencies > 0]
        low, high = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
        is_clear = (low == high) | ~np.isclose(low, high, rtol=_HARDLY_VARIES, atol=0)
        return bool(is_clear.all()) and self._matrices(self.dtype) > thread_count()

    def _solve_standardized(self, table: Table, part: slice) -> None:
        """Solve some folds, each on a correction of the table's matrix."""
        some = range(part.start, part.stop)
        frequencies = self._frequencies(some, self.labellings)
        self._predict(
            table.standardized(frequencies), self.series[0], slice(0, 1), some, frequencies
        )

    def _try_on(self, table: Table, team: Team) -> None:
        """Fit all the rows: for a start, or because SMO may crawl unless the kernel is the RBF."""
        if self.is_warm or self.kernel != "rbf":
            options = table, self.labellings[0], self.is_warm, self.scaler is None
            team.map(lambda series: series.try_on(*options), self.series)
            self.series = [series for series in self.series if len(series.problem.prices)]

    def _solve_scaled(self, team: Team, folds: list[int]) -> None:
        """Solve some folds, each on a matrix of its own."""
        for f in folds:
            lone = range(f, f + 1)
            frequencies = self._frequencies(lone, self.labellings[:1])[0]
            self._solve_folds(self._table(frequencies, team), lone, team, frequencies)

    def _table(self, frequencies: np.ndarray, team: Team) -> Table:
        """Return all the rows, in the units that the scaler learns from those with a frequency."""
        rows = self.rows
        if self.scaler is not None:
            weighted = rows if rows.weights is None else replace(rows, weights=frequencies)
            train = weighted.take(np.flatnonzero(frequencies))
            rows = replace(rows, X=scaled_by(self.scaler, train, rows.X))
        return Table(rows, self.kernel, self.dtype, team)

    def _frequencies(self, some: range, labellings: np.ndarray) -> np.ndarray:
        """Return the training weights of some folds under each labelling: (P x folds, n)."""
        folds, rows = self.folds, self.rows
        frequencies = np.zeros((len(some), len(rows.codes)))
        for own, f in zip(frequencies, some, strict=True):
            train, weights = folds.training(f, rows.weights)
            own[train] = 1 if weights is None else weights
            if folds.trains is not None and np.count_nonzero(own) < len(train):
                raise ValueError("A splitter has repeated a training row.")
        if not self.trimmed:
            return np.tile(frequencies, (len(labellings), 1))
        starts = folds.rows[[folds.places[f][0] for f in some]]
        kept = [in_proportion(replace(rows, codes=y), frequencies > 0, starts) for y in labellings]
        return np.vstack(frequencies * np.array(kept))

    def _solve_folds(
        self, table: Table, some: range, team: Team, frequencies: np.ndarray | None = None
    ) -> None:
        """Solve some folds under every labelling. A lone fold may come with its `frequencies`."""
        P, n = self.labellings.shape
        tasks = []
        for series in self.series:
            size = max(1, _TASK_CELLS // (n * n * len(series.problem.prices)))
            size = size if series.start is None else max(16, 2 * size)  # those fits are quicker
            size = min(size, 1 + _TASK_CELLS // self.fold_cells)
            for span in spans(P, max(1, size // len(some))):
                tasks += [(series, span, some[part]) for part in spans(len(some), size)]

        def solve(task: tuple[Series, slice, range]) -> None:
            series, span, folds = task
            labellings = self.labellings[span]
            if frequencies is None:
                weights = self._frequencies(folds, labellings)
            else:
                weights = np.tile(frequencies, (len(labellings), 1))
            self._predict(table, series, span, folds, weights)

        team.map(solve, tasks[::-1])  # grids mostly end with their slowest values

    def _predict(
        self, table: Table, series: Series, span: slice, some: range, frequencies: np.ndarray
    ) -> None:
        """Keep what a series predicts in some folds, under a span of the labellings."""
        P = span.stop - span.start
        places = self.folds.places[some.start : some.stop]
        sizes = np.array([len(place) for place in places])
        is_real = np.arange(sizes.max()) < sizes[:, None]  # the smaller folds are padded
        at = np.concatenate(places)
        held = np.zeros(is_real.shape, np.intp)
        held[is_real] = self.folds.rows[at]
        codes = self.labellings[span].repeat(len(some), axis=0)
        said = series.predict(table, codes, frequencies, np.tile(held, (P, 1)))
        make = Predictions.probable if series.probabilistic else Predictions.ranked
        for i, chosen, values, solved in zip(series.positions, *said, strict=False):
            found, known = self.found[i]
            evidence = make(chosen.ravel(), values.reshape(chosen.size, -1)).evidence
            found.codes[span, at] = chosen.reshape(P, *held.shape)[:, is_real]
            found.evidence[span, at] = evidence.reshape(P, *held.shape, -1)[:, is_real]
            known[span, some.start : some.stop] = solved.reshape(P, -1)
        self.advance(said.solved.sum() / self.folds.count)
