"""The held-out predictions of many candidates, sharing all the work that they have in common."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, clone

from discrim.core.arrays import as_float, to_host
from discrim.core.blocks import block_size, map_blocks
from discrim.core.decision import Decision
from discrim.core.inputs import as_matrix, require_finite
from discrim.core.rows import Rows
from discrim.core.types import Advance, Array, Finish
from discrim.estimators.protocol import stand_in, whole_decision
from discrim.evaluation.folds import Folds, naming_fold
from discrim.evaluation.predictions import Predictions
from discrim.evaluation.routes.choice import held_out
from discrim.evaluation.routes.in_step import in_step
from discrim.evaluation.routes.learner import Learner
from discrim.evaluation.routes.merging import on_rows, pieces, training_moments
from discrim.evaluation.routes.refit import scores_by_refitting
from discrim.evaluation.routes.sharing import by_sharing
from discrim.evaluation.routes.spanning import by_spanning
from discrim.evaluation.scoring import Scoring
from discrim.gaussian.learning.sample import Source
from discrim.gaussian.shortcuts.paths import PathScores
from discrim.moments.moments import Moments

# A candidate's position in the grid, and as much of its predictions as the score needs.
Predicted: TypeAlias = tuple[int, Predictions]


@dataclass(eq=False)
class Search:
    """One run over a grid. `failures` gets the first error of each candidate, by its position."""

    model: BaseEstimator
    grid: list[dict[str, Any]]
    rows: Rows
    folds: Folds
    scoring: Scoring
    failures: dict[int, ValueError] = field(default_factory=dict)

    def candidate(self, i: int) -> BaseEstimator:
        """Return the model with one combination of parameters."""
        return clone(self.model).set_params(**clone(self.grid[i], safe=False))

    @cached_property
    def candidates(self) -> list[BaseEstimator]:
        """Each of them, or one that scores the same."""
        models = list(map(self.candidate, range(len(self.grid))))
        if self.scoring.needs_evidence:
            return models
        return [stand_in(model, self.rows.counts) for model in models]

    def run(self, advance: Advance) -> Iterator[Predicted]:
        """Yield each candidate that can be fitted; `advance` counts the candidates."""
        learners = [Learner.of(model, self.rows.X, self.folds.groups) for model in self.candidates]
        shared = [learner for learner in learners if learner]
        rows = self.rows
        if shared:  # X is still as it was passed, if the untuned model is one that is refitted
            X, names = as_matrix(rows.X)
            rows = replace(rows, X=X, names=names or rows.names)
        if len(shared) == len(learners):
            spanned = by_spanning(shared, rows, self.folds, lambda f: advance(f * len(shared)))
            if spanned:
                yield from enumerate(map(self.scoring.needed, spanned))
                return
        if len(shared) == len(learners) and not self.folds.single_rows:
            on_device = all(learner.classifier.on_device for learner in shared)
            yield from self._by_merging(shared, rows if on_device else rows.off_device(), advance)
            return
        stepped = in_step(self.candidates, self.grid, self.rows, self.folds, advance)
        begun = by_sharing(self.candidates, self.rows, self.folds, advance)
        for i, model in enumerate(self.candidates):
            with self._attempt([i]):
                if i in begun:
                    found = begun.pop(i).at(0)
                elif i in stepped:
                    found = stepped.pop(i)
                else:
                    found = held_out(model, rows if learners[i] else self.rows, self.folds, advance)
                yield i, self.scoring.needed(found)

    def run_scorer(self, advance: Advance) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each such candidate's score in each fold, by a scorer that needs the models."""
        scorer = self.scoring.function
        for i, model in enumerate(self.candidates):
            with self._attempt([i]):
                yield i, scores_by_refitting(scorer, model, self.rows, self.folds, advance)

    def _by_merging(
        self, learners: list[Learner], rows: Rows, advance: Advance
    ) -> Iterator[Predicted]:
        folds = self.folds
        kinds = {learner.kind for learner in learners}
        kind = kinds.pop() if len(kinds) == 1 else "class"
        families = self._families(learners)
        decisions = [
            whole_decision(self.candidates[i], rows.classes, rows.counts) for i, *_ in families
        ]
        parts = defaultdict(list)
        places: list[np.ndarray] = []
        for f, training in enumerate(training_moments(rows, folds, kind)):
            cut = pieces(rows, folds.places[f])
            places += cut
            on_fold = partial(on_rows, X=rows.X, some=[folds.rows[place] for place in cut])
            source = cache(partial(folds.training_rows, f, rows))
            for family, decision in zip(families, decisions, strict=True):
                members = {i: learners[i] for i in family if i not in self.failures}
                for i, predicted in self._fold(members, training, source, decision, on_fold, f):
                    parts[i].append(predicted)
                advance(len(family) / folds.count)
        order = np.empty(len(folds.rows), np.intp)
        order[np.concatenate(places)] = np.arange(len(order))
        for i in parts.keys() - self.failures.keys():
            yield i, Predictions.stacked(parts.pop(i)).take(order)

    def _families(self, learners: list[Learner]) -> list[list[int]]:
        """Put together the candidates that differ only in the parameter of their path."""
        families = defaultdict(list)
        for i, (learner, values) in enumerate(zip(learners, self.grid, strict=True)):
            path = None if learner.selector else learner.classifier._path_parameter()
            # Values may be arrays, so they are compared by identity, which the grid preserves.
            others = tuple((name, id(value)) for name, value in values.items() if name != path)
            families[(path, others) if path in values else i].append(i)
        return list(families.values())

    def _fold(
        self,
        members: dict[int, Learner],
        training: Moments,
        source: Source,
        decision: Decision | None,
        on_fold: Callable[..., list[Any]],
        f: int,
    ) -> Iterator[Predicted]:
        """Predict one fold with a family: along its path if there is one, or else one by one."""
        if len(members) > 1 and decision and training.counts.all():
            classifiers = [learner.classifier for learner in members.values()]
            values = [getattr(each, each._path_parameter()) for each in classifiers]
            with self._attempt(list(members)), naming_fold(f):
                if path := classifiers[0]._path(training, values, source):
                    finish = self.scoring.finish(decision)
                    width = len(training.classes) * (len(members) + training.n_features // 8)
                    found = on_fold(partial(_along, path, width, finish))
                    said = self.scoring.predictions(np.concatenate(found, axis=1), decision)
                    yield from ((i, said.at(j)) for j, i in enumerate(members))
                    return
        for i in [i for i in members if i not in self.failures]:
            with self._attempt([i]), naming_fold(f):
                parts = on_fold(members[i].rule(training, decision, source))
                yield i, Predictions.stacked([self.scoring.needed(part) for part in parts])

    @contextmanager
    def _attempt(self, positions: list[int]) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            self.failures.update(dict.fromkeys(positions, error))


def _along(path: PathScores, width: int, finish: Finish, X: Array) -> np.ndarray:
    def refuse(rows: Array) -> Array:
        require_finite(X, None)
        raise ValueError("A held-out row lies too far from the others to be scored.")

    X = as_float(X)[None, ...]
    return to_host(map_blocks(X, block_size(X, width, least=64), path, finish, refuse))
