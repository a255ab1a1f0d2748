"""A series of SVCs that differ in C alone, fitted to many subsets of the same rows at once."""

from copy import copy
from dataclasses import replace
from math import nan
from typing import NamedTuple, Self

import numpy as np

from discrim.core.rows import Rows, class_order
from discrim.core.threads import Team
from discrim.estimators.svc import SVC
from discrim.kernel.functions import Kernel
from discrim.kernel.svm.machine import pair_numbers
from discrim.kernel.svm.probability import FOLDS, fit_sigmoids, inner_folds, posteriors
from discrim.kernel.svm.shared import Problem, SharedMatrix, StandardizedMatrix, empty_start
from discrim.kernel.svm.smo.many import Start

_LOG_ODDS = 0.02  # a fit whose log odds may be further from a refit's is left to the refit


class Table:
    """Some rows, sorted by class so that a pair's values lie together, and their matrix."""

    def __init__(self, rows: Rows, kernel: str, dtype: type, team: Team) -> None:
        self.order = class_order(rows.codes, len(rows.classes))
        self.place = self.order.argsort()
        self.rows = rows.take(self.order)
        self.matrix = SharedMatrix(self.rows.X, kernel, dtype, team)

    def standardized(self, frequencies: np.ndarray) -> Self:
        """Return the table for fits that each standardise it anew, by a row of `frequencies`."""
        table = copy(self)
        table.matrix = StandardizedMatrix(self.matrix, frequencies[:, self.order])
        return table


class Said(NamedTuple):
    """What the models of J fits say of m rows each."""

    codes: np.ndarray  # (models, J, m)
    values: np.ndarray  # (models, J, m, ...): the probabilities, or else the decision values
    solved: np.ndarray  # (models, J): whether the other two hold


class Series:
    """Models that differ in C alone, with their `positions` in the order of rising C."""

    def __init__(self, models: dict[int, SVC], classes: np.ndarray) -> None:
        self.positions = sorted(models, key=lambda i: models[i].C)
        self.model = model = copy(models[self.positions[0]])
        with model._fitting(0, None) as draft:
            draft.classes_ = classes
        self.probabilistic = model._has_probabilities()
        kernel = Kernel(model.kernel, nan, int(model.degree), float(model.coef0))
        prices = np.array([models[i].C for i in self.positions], float)
        self.problem = Problem(kernel, len(classes), prices, float(model.tol))
        self.start: Start | None = None
        # Whether each refit can start from the solution at the last C.
        self.has_starts = len(prices) > 1 and model._takes_starts()

    def try_on(self, table: Table, codes: np.ndarray, keep: bool, same_table: bool) -> None:
        """Fit all the rows, and give up the values of C that fail there.

        With `keep`, later fits start from this solution, on this table or on others.
        """
        codes = codes[None, table.order]
        weights, gammas = self._settings(table, codes, table.rows.frequencies[None])
        prices = self.problem.prices
        gamma = gammas[0] if same_table else nan
        start = empty_start(len(prices), self.problem.classes, codes.shape[1], gamma)
        held = np.empty((1, 0), np.intp)
        _, reached = table.matrix.solve(self.problem, codes, weights, gammas, held, start)
        self.problem = replace(self.problem, prices=prices[: reached[0]])
        self.start = start._replace(is_known=True) if keep else None

    def predict(
        self, table: Table, codes: np.ndarray, frequencies: np.ndarray, held: np.ndarray
    ) -> Said:
        """Fit under each row of `codes` and `frequencies`, and predict that row of `held`."""
        codes, frequencies = codes[:, table.order], frequencies[:, table.order]
        weights, gammas = self._settings(table, codes, frequencies)
        fits = codes, weights, gammas, table.place[held]
        values, reached = table.matrix.solve(self.problem, *fits, self.start)
        pairs, prices, J, m = values.shape
        solved = np.arange(prices)[:, None] < reached
        if self.probabilistic:
            chances = np.ones((prices, J, m, self.problem.classes))
            for j in np.flatnonzero(reached):
                sigmoids = self._sigmoids(table, codes[j], frequencies[j], weights[j], gammas[j])
                solved[len(sigmoids) :, j] = False
                for c in np.flatnonzero(solved[:, j]):
                    chances[c, j] = posteriors(values[:, c, j].T, sigmoids[c], chances.shape[-1])
                    # Where the values hardly vary, a steep sigmoid magnifies what tol leaves open.
                    solved[c, j] = sigmoids[c][:, 0].max() * self.problem.tol < _LOG_ODDS
            return Said(chances.argmax(axis=-1), chances, solved)
        scores = self.model._votes(values.reshape(pairs, -1).T)
        return Said(
            self.model._choose(scores).reshape(prices, J, m),
            self.model._decision_values(scores).reshape(prices, J, m, -1),
            solved,
        )

    def _settings(
        self, table: Table, codes: np.ndarray, frequencies: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each fit's multipliers of C, and its gamma; NaN for a fit that lacks a class."""
        classes = table.rows.classes
        J, K = len(codes), len(classes)
        cells = codes + K * np.arange(J)[:, None]
        counts = np.bincount(cells.ravel(), frequencies.ravel(), J * K).reshape(J, K)
        factors = 1.0 * (counts > 0)
        if self.model.class_weight is not None:
            for j in np.flatnonzero(counts.all(axis=1)):
                train = frequencies[j] > 0
                labels = Rows(None, codes[j, train], frequencies[j, train], classes)
                factors[j] = self.model._class_factors(labels)
        usable = factors.all(axis=1)
        gammas = np.full(J, nan)
        if usable.any():
            gammas[usable] = self._gammas(table, frequencies[usable])
        return frequencies * factors.take(cells), gammas

    def _gammas(self, table: Table, frequencies: np.ndarray) -> np.ndarray | float:
        model = self.model
        if model.kernel == "linear" or model.gamma == "auto":
            return 1 / table.rows.X.shape[1]
        if model.gamma != "scale":
            return float(model.gamma)
        spreads = table.matrix.spreads(frequencies)
        if model._scale_needs_rows:
            for j in np.flatnonzero(spreads > 0):
                weighted = replace(table.rows, weights=frequencies[j])
                spreads[j] = model._scale(weighted.with_weight(), spreads[j])
        return 1 / spreads

    def _sigmoids(
        self,
        table: Table,
        codes: np.ndarray,
        frequencies: np.ndarray,
        weights: np.ndarray,
        gamma: float,
    ) -> list[np.ndarray]:
        """Return one fit's sigmoids at each C, as far as its inner folds can be solved."""
        train = np.flatnonzero(weights)
        fold = np.full(len(codes), FOLDS)
        fold[train] = inner_folds(table.rows.X[train], codes[train])
        if fold.min() < 0:
            return []
        numbers = pair_numbers(self.problem.classes)
        values = np.empty((len(self.problem.prices), len(codes), numbers.shape[1]))
        reached = len(values)
        for f in np.unique(fold[train]):
            inner, held = weights * (fold != f), np.flatnonzero(fold == f)
            if not np.bincount(codes, inner).all():
                return []
            inner *= weights.sum() / inner.sum()  # as in `held_out_values`
            fit = codes[None], inner[None], np.array([gamma]), held[None]
            found, solved = table.matrix.solve(self.problem, *fit)
            own = found[numbers[codes[held]], :, 0, np.arange(len(held))[:, None]]
            values[:, held] = np.moveaxis(own, -1, 0)
            reached = min(reached, solved[0])
        counts = np.bincount(codes, frequencies)
        return [
            fit_sigmoids(each[train], codes[train], weights[train], counts)
            for each in values[:reached]
        ]
