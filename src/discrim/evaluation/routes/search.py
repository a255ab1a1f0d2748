"""The held-out predictions of many candidates, sharing all the work that they have in common."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field, replace
from typing import Any

import numpy as np

from discrim.core.arrays import Array, as_float, to_host
from discrim.core.blocks import block_size, map_blocks
from discrim.core.decision import Decision
from discrim.core.inputs import as_matrix, require_finite
from discrim.core.rows import Rows
from discrim.evaluation import scores
from discrim.evaluation.folds import Folds
from discrim.evaluation.guards import naming_fold
from discrim.evaluation.routes.choice import held_out
from discrim.evaluation.routes.learner import Learner, among, noted
from discrim.evaluation.routes.merging import on_rows, pieces, training_moments
from discrim.gaussian.centroids import Centroids
from discrim.gaussian.model import Model
from discrim.gaussian.shortcuts.paths import LEAST, rank_path, shrinkage_path, threshold_path
from discrim.moments.moments import Moments


@dataclass(eq=False)
class Search:
    """One run over a list of candidate models.

    Attributes
    ----------
    failures : dict
        The first error of each candidate that could not be fitted, by its position.
    """

    candidates: Sequence[Any]
    rows: Rows
    folds: Folds
    groups: np.ndarray | None
    scoring: str
    failures: dict[int, ValueError] = field(default_factory=dict)

    def outcomes(self, advance: Callable[[float], None]) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each candidate's position and what its score needs; `advance` counts candidates."""
        learners = {i: Learner.of(model) for i, model in enumerate(self.candidates)}
        shared = {i: learner for i, learner in learners.items() if learner is not None}
        given = self.rows
        if shared:  # X is still a data frame if the untuned model was one that is refitted
            X, names = as_matrix(given.X)
            self.rows = replace(given, X=X, names=names or given.names)
        if self.folds.single_rows or len(shared) < len(learners):
            for i, model in enumerate(self.candidates):
                with self._attempt([i]):
                    rows = self.rows if i in shared else given
                    found = held_out(model, rows, self.folds, self.groups, advance)
                    yield i, found.outcome(self.scoring)
            return
        kinds = {learner.kind for learner in shared.values()}
        kind, parts = kinds.pop() if len(kinds) == 1 else "class", defaultdict(list)
        counts, families = self.rows.counts, _families(shared)
        decisions = [shared[first].decision(self.rows.classes, counts) for first, *_ in families]
        places: list[np.ndarray] = []
        for f, training in enumerate(training_moments(self.rows, self.folds, kind)):
            places += (cut := pieces(self.rows, self.folds.places[f]))
            some = [self.folds.rows[place] for place in cut]
            for family, decision in zip(families, decisions, strict=True):
                members = {i: shared[i] for i in family if i not in self.failures}
                for i, outcome in self._fold(members, training, decision, some, f):
                    parts[i].append(outcome)
                advance(len(family) / self.folds.count)
        order = np.empty(len(self.folds.rows), np.intp)
        order[np.concatenate(places)] = np.arange(len(order))
        for i in shared.keys() - self.failures.keys():
            yield i, np.concatenate(parts.pop(i))[order]

    def _fold(
        self,
        members: dict[int, Learner],
        training: Moments,
        decision: Decision,
        some: list[np.ndarray],
        f: int,
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Predict one fold with candidates that differ in shrinkage, rank or threshold alone."""
        with self._attempt(list(members)), naming_fold(f):
            if len(members) > 1 and (form := _joint_form(list(members.values()), training)):
                rule = scores.outcome_rule(self.scoring, among(decision, training))
                width = len(training.classes) * (len(members) + training.n_features // 8)
                found = on_rows(lambda X: _apply(form, X, width, rule), self.rows.X, some)
                yield from zip(members, np.concatenate(found, axis=1), strict=True)
                return
        for i in [i for i in members if i not in self.failures]:
            with self._attempt([i]), naming_fold(f):
                parts = on_rows(members[i].rule(training, decision), self.rows.X, some)
                yield i, np.concatenate([part.outcome(self.scoring) for part in parts])

    @contextmanager
    def _attempt(self, positions: list[int]) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            self.failures.update(dict.fromkeys(positions, error))


def _families(learners: dict[int, Learner]) -> list[list[int]]:
    """Group the candidates that one factorisation serves."""
    families: dict[Any, list[int]] = defaultdict(list)
    for i, learner in learners.items():
        recipe, estimator = learner.recipe, learner.estimator
        rule = repr((np.array(estimator.priors).tolist(), np.array(estimator.costs).tolist()))
        if learner.threshold is not None and learner.stepwise is None:
            key: Any = "threshold", rule
        elif not learner.plain or recipe.diagonal:
            key = i
        elif learner.rank is not None:
            key = "rank", astuple(recipe), rule
        elif recipe.method is None and recipe.shrinkage >= LEAST:
            key = "shrinkage", astuple(replace(recipe, shrinkage=None)), rule
        else:
            key = i
        families[key].append(i)
    return list(families.values())


def _joint_form(family: list[Learner], training: Moments) -> Callable[[Array], Array] | None:
    """Return the map from rows (1, n, p) to log densities (candidates, n, K), if there is one."""
    recipe, ranks = family[0].recipe, [each.rank for each in family if each.rank is not None]
    if thresholds := [each.threshold for each in family if each.threshold is not None]:
        return threshold_path(Centroids.of(training), thresholds)
    if not ranks:
        values = np.array([each.recipe.shrinkage for each in family], float)
        return shrinkage_path(noted(Model(training, replace(recipe, shrinkage=0.5))), values)
    if max(ranks) > min(training.n_features, len(training.classes) - 1):
        return None  # each then fits, or fails, by itself
    return rank_path(noted(Model(training, recipe)).canonical, ranks)


def _apply(form: Callable, X: Array, width: int, rule: Callable[[Array], Array]) -> np.ndarray:
    def refuse(rows: Array) -> Array:
        require_finite(X, None)
        raise ValueError("A held-out row lies too far from the others to be scored.")

    X = as_float(X)[None, ...]
    return to_host(map_blocks(X, block_size(X, width, least=64), form, rule, refuse))
