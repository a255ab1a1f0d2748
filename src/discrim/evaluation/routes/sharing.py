"""The SVM in many folds, at many C and gamma or under many labellings, on one shared matrix.

A fit that does not come out as a refit would, for whatever cause, is left to a refit. That also
raises its errors and gives its warnings.
"""

from collections import defaultdict
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import comb
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator

from discrim.core.arrays import on_host
from discrim.core.blocks import spans
from discrim.core.inputs import as_matrix
from discrim.core.rows import Rows
from discrim.core.threads import Team, open_team
from discrim.core.types import Advance
from discrim.estimators.protocol import scaled_by, sharing_matrix
from discrim.evaluation.folds import Folds
from discrim.evaluation.predictions import Predictions
from discrim.evaluation.proportions import in_proportion, lean_against
from discrim.evaluation.routes.refit import refit_some

if TYPE_CHECKING:
    from discrim.estimators.svc_series import Series, Table

_FEW_ROWS = 600  # with no more, a fit spends most of its time in Python
_ROWS_PER_FIT = 200  # with more, the matrix costs as much as one refit for every so many rows
_NARROW = 64  # with no more columns, the linear kernel has a solver that is quicker than SMO
_MANY_FOLDS = 20  # with so many, the fit on all the rows is a good start for each
_TASK_CELLS = 2**21  # of the matrix, summed over the fits that a thread takes at a time


@dataclass(frozen=True, eq=False)
class Begun:
    """One model's predictions under P labellings, and the folds in which they are known."""

    model: BaseEstimator
    rows: Rows
    folds: Folds
    labellings: np.ndarray  # (P, n)
    said: Predictions  # (P, m)
    solved: np.ndarray  # (P, folds)

    def completed(self, advance: Advance) -> Predictions:
        """Refit the other folds."""
        for i in np.flatnonzero(~self.solved.all(axis=1)).tolist():
            rows = replace(self.rows, codes=self.labellings[i])
            left = np.flatnonzero(~self.solved[i]).tolist()
            refit_some(self.model, rows, self.folds, left, self.said.at(i), advance)
        return self.said


def by_sharing(
    models: list[BaseEstimator],
    rows: Rows,
    folds: Folds,
    advance: Advance,
    labellings: np.ndarray | None = None,
) -> dict[int, Begun]:
    """Begin the predictions of the models that gain by it, and return them by their positions.

    `advance` counts the cross-validations: one for each model and each row of `labellings`.
    """
    families: dict[tuple, dict[int, tuple]] = defaultdict(dict)
    for i, model in enumerate(models):
        with suppress(ValueError):
            if on_host(rows.codes) and (steps := sharing_matrix(model)):
                scaler, svm = steps
                families[_settings(scaler, "model"), svm.kernel][i] = steps
    begun: dict[int, Begun] = {}
    for members in families.values():
        codes = (rows.codes[None] if labellings is None else labellings).astype(np.intp)
        scaler = next(iter(members.values()))[0]
        svms = {i: svm for i, (_, svm) in members.items()}
        family = _Family(scaler, svms, rows, folds, codes, advance)
        if family.pays():
            found = family.run()
            begun |= {i: Begun(models[i], rows, folds, codes, *found[i]) for i in found}
    return begun


def _settings(model: BaseEstimator | None, ignored: str) -> tuple:
    """Return what tells a model from others, but for one parameter.

    Values may be unhashable. Those are compared by identity, which at worst shares less.
    """
    values = getattr(model, "__dict__", {}).items()
    plain = (str, int, float, type(None))
    return type(model), *(
        value
        if isinstance(value, plain)
        else repr(value)
        if isinstance(value, dict | tuple)
        else id(value)
        for name, value in values
        if name != ignored
    )


@dataclass(eq=False)
class _Family:
    """SVMs of one kernel after the same scaler. Without one, all folds have the same matrix."""

    scaler: BaseEstimator | None
    svms: dict[int, Any]
    given: Rows
    folds: Folds
    labellings: np.ndarray
    advance: Advance

    @cached_property
    def rows(self) -> Rows:
        return replace(self.given, X=as_matrix(self.given.X).values)

    @cached_property
    def kernel(self) -> str:
        return next(iter(self.svms.values())).kernel

    @cached_property
    def matrices(self) -> int:
        """How many matrices fit in `cache_size`, beside the values of a fold for every pair."""
        n, K = len(self.given.codes), len(self.given.classes)
        values = comb(K, 2) * len(self.svms) * max(map(len, self.folds.places))
        return int(
            min(svm.cache_size for svm in self.svms.values()) * 2**20 / (4 * n * n + 8 * values)
        )

    @cached_property
    def trimmed(self) -> bool:
        return lean_against(self.folds, self.given)

    def pays(self) -> bool:
        """Tell whether the matrix fits in the budget, and saves more time than it takes."""
        try:
            n, p = self.rows.X.shape
        except (ValueError, TypeError):  # a Pipeline's X is as it was passed
            return False
        if not self.matrices or not all(map(len, self.folds.places)):
            return False
        fits = (
            len(self.svms) * len(self.labellings) * (self.folds.count if self.scaler is None else 1)
        )
        has_better = self.kernel == "linear" and p <= _NARROW
        return n <= _FEW_ROWS or (fits * _ROWS_PER_FIT >= n and not has_better)

    def run(self) -> dict[int, tuple[Predictions, np.ndarray]]:
        """Return each model's predictions, and the folds in which they are known."""
        from discrim.estimators.svc_series import Series

        (P, n), folds, classes = self.labellings.shape, self.folds, self.rows.classes
        alike = defaultdict(list)
        for i in sorted(self.svms, key=lambda i: self.svms[i].C):
            alike[_settings(self.svms[i], "C")].append(i)
        self.series = {
            Series([self.svms[i] for i in each], classes): each for each in alike.values()
        }
        self.found = {}
        for series, members in self.series.items():
            for i in members:
                shape = P, len(folds.rows)
                said = Predictions(
                    np.zeros(shape, np.intp), np.zeros((*shape, len(classes))), series.probabilistic
                )
                self.found[i] = said, np.zeros((P, folds.count), bool)
        is_small = len(self.svms) * P * folds.count * n * n < _TASK_CELLS
        with suppress(ValueError), nullcontext(Team()) if is_small else open_team() as team:
            self._solve(team)
        return self.found

    def _solve(self, team: Team) -> None:
        count, is_fixed = self.folds.count, self.scaler is None
        is_warm = count >= _MANY_FOLDS and len(self.labellings) == 1
        # SMO may crawl on the other kernels, which is better found out once than in every fold.
        is_tried = is_warm or self.kernel != "rbf"
        table = self._table(self.rows.frequencies, team) if is_fixed or is_tried else None
        if is_tried:
            codes = self.labellings[0]
            team.map(lambda each: each.try_on(table, codes, is_warm, is_fixed), list(self.series))
        if not any(len(series.problem.prices) for series in self.series):
            return
        if is_fixed:
            self._solve_folds(table, range(count), team)
            return
        del table

        def solve_fold(team: Team, f: int) -> None:
            frequencies = self._frequencies(range(f, f + 1), self.labellings[:1])[0]
            self._solve_folds(self._table(frequencies, team), range(f, f + 1), team)

        if self.trimmed and len(self.labellings) > 1:  # the scaler's rows depend on the labels
            return
        if count >= 4 * team.size and self.matrices >= team.size:
            team.map(partial(solve_fold, replace(team, size=1)), range(count))
        else:
            for f in range(count):
                solve_fold(team, f)

    def _table(self, frequencies: np.ndarray, team: Team) -> "Table":
        """Return all the rows, scaled as the rows of some frequency would have them."""
        from discrim.estimators.svc_series import Table

        rows = self.rows
        if self.scaler is not None:
            weighted = rows if rows.weights is None else replace(rows, weights=frequencies)
            train = weighted.take(np.flatnonzero(frequencies))
            rows = replace(rows, X=scaled_by(self.scaler, train, rows.X))
        return Table(rows, self.kernel, team)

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
        relabelled = (replace(rows, codes=codes) for codes in labellings)
        return np.vstack(
            [frequencies * in_proportion(each, frequencies > 0, starts) for each in relabelled]
        )

    def _solve_folds(self, table: "Table", some: range, team: Team) -> None:
        P, n = self.labellings.shape
        tasks = []
        for series in self.series:
            if prices := len(series.problem.prices):
                size = max(1, _TASK_CELLS // (n * n * prices))
                size = size if series.start is None else max(16, 2 * size)
                tasks += [
                    (series, labellings, some[span])
                    for labellings in spans(P, max(1, size // len(some)))
                    for span in spans(len(some), size)
                ]
        team.map(lambda task: self._solve_task(table, *task), tasks[::-1])

    def _solve_task(self, table: "Table", series: "Series", span: slice, some: range) -> None:
        """Solve some folds under some labellings, and keep what they predict."""
        labellings = self.labellings[span]
        P = len(labellings)
        places = self.folds.places[some.start : some.stop]
        sizes = np.array([len(place) for place in places])
        at = np.concatenate(places)
        is_real = np.arange(sizes.max()) < sizes[:, None]  # the smaller folds are padded
        held = np.zeros(is_real.shape, np.intp)
        held[is_real] = self.folds.rows[at]
        codes = labellings.repeat(len(some), axis=0)
        said = series.predict(
            table, codes, self._frequencies(some, labellings), np.tile(held, (P, 1))
        )
        for i, chosen, values, solved in zip(self.series[series], *said, strict=False):
            found, known = self.found[i]
            values = values.reshape(chosen.size, -1)
            make = Predictions.probable if series.probabilistic else Predictions.ranked
            evidence = make(chosen.ravel(), values).evidence
            found.codes[span, at] = chosen.reshape(P, *held.shape)[:, is_real]
            found.evidence[span, at] = evidence.reshape(P, *held.shape, -1)[:, is_real]
            known[span, some.start : some.stop] = solved.reshape(P, -1)
        self.advance(said.solved.sum() / self.folds.count)
