"""K-fold cross-validation of Dask collections, on the very folds of the same rows in memory.

One pass counts the labels, one summarises each fold, and one classifies. Only counts and moments
reach the client.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from numbers import Integral
from operator import add
from typing import Any, ClassVar

import dask.array as da
import numpy as np
from dask import delayed

from discrim.core.arrays import class_order
from discrim.core.errors import prefixing_errors
from discrim.core.inputs import require_finite
from discrim.core.labels import union
from discrim.core.notes import warning_once
from discrim.core.partitions import aligned, block_sizes, compute, constant, joined, tree_sum
from discrim.core.rows import Rows, require_two_classes
from discrim.core.streams import read_piece, require_columns
from discrim.evaluation import scores
from discrim.evaluation.folds import Folds, fold_shares
from discrim.evaluation.guards import naming_fold
from discrim.evaluation.result import Evaluation, plain
from discrim.evaluation.routes.learner import Learner
from discrim.evaluation.routes.merging import complements
from discrim.moments.accumulate import Kind
from discrim.moments.gather import of_rows, plus
from discrim.moments.moments import Moments


def evaluate_partitions(
    model: Any, X: Any, y: Any, cv: Any, groups: Any, weights: Any
) -> Evaluation:
    """Cross-validate a model that follows from moments."""
    learner = Learner.of(model)
    if learner is None or groups is not None or not (isinstance(cv, Integral) and int(cv) >= 2):
        raise ValueError(
            "On Dask collections, evaluate takes a Gaussian model that fits from moments, a number "
            "of folds as cv, and no groups. For anything else, call compute() on the data first."
        )
    count, pieces = (
        int(cv),
        [(x, *o.values()) for x, o in aligned(X, {"y": y, "sample_weight": weights})],
    )
    require_columns(X, y, weights)
    census = compute(
        [
            delayed(_census)(i, x if _is_named(t, w) else None, t, w)
            for i, (x, t, w) in enumerate(pieces)
        ]
    )
    classes, bounds, passed = _plan(census, count)
    dealt = [
        delayed(_deal)(i, *piece, classes, bounds - before[:, None])
        for i, (piece, before) in enumerate(zip(pieces, passed, strict=True))
    ]
    parts = tree_sum([delayed(_summarise)(each, count, learner.kind) for each in dealt], _plus_each)
    parts = [part.with_classes(classes) for part in parts]
    decision, training = (
        learner.decision(classes, reduce(add, parts).counts),
        [*complements(parts)],
    )
    rules = []
    with warning_once():
        for f, moments in enumerate(training):
            with naming_fold(f):
                rules.append(learner.rule(moments, decision))
    shared = constant(rules)
    held = [delayed(_classify)(each, shared, len(classes)) for each in dealt]
    counts = tree_sum([delayed(_count)(each, count, len(classes)) for each in held], add)
    folds = Folds(np.zeros(0, int), np.zeros(0, int), count, f"{count}-fold cross-validation")
    unused: Any = None
    return LazyEvaluation(classes, unused, unused, None, folds, counts, held, block_sizes(X))


@dataclass(frozen=True, eq=False, repr=False)
class LazyEvaluation(Evaluation):
    """An `Evaluation` whose arrays of one entry per row are lazy Dask arrays."""

    _counts: np.ndarray
    _held: list[Any]
    _sizes: tuple[float, ...]
    _printed: ClassVar = tuple(scores.FROM_CONFUSION)  # the AUC would take another pass

    def _lazy(self, name: str, example: np.ndarray) -> Any:
        return joined([piece[name] for piece in self._held], self._sizes, example)

    def _labels(self, name: str) -> Any:
        tasks = [delayed(np.take)(self.classes, piece[name]) for piece in self._held]
        return joined(tasks, self._sizes, self.classes)

    @property
    def rows(self) -> Any:
        """The row of X that each prediction is for."""
        sizes = compute([delayed(len)(piece["fold"]) for piece in self._held])
        return da.arange(sum(sizes), chunks=(tuple(sizes),))

    @property
    def fold(self) -> Any:
        """The fold in which each prediction was made."""
        return self._lazy("fold", np.zeros(0, np.intp))

    @property
    def truth(self) -> Any:
        """The true labels."""
        return self._labels("truth")

    @cached_property
    def predicted(self) -> Any:
        """The predicted labels."""
        return self._labels("predicted")

    @property
    def posterior(self) -> Any:
        """The posteriors."""
        return self._lazy("posterior", np.zeros((0, len(self.classes))))

    @cached_property
    def confusion(self) -> np.ndarray:
        """The count or weight of the rows by true class and predicted class."""
        return self._counts.sum(axis=0)

    @cached_property
    def auc(self) -> Any:
        """The area under the ROC curve, ranked on one worker, which must hold the posteriors."""
        return plain(compute(delayed(_auc)(self._held, None)))

    def by_fold(self, scoring: str = "accuracy") -> np.ndarray:
        """Return a score in each fold."""
        scores.check_scoring(scoring)
        if scoring in scores.FROM_CONFUSION:
            return scores.FROM_CONFUSION[scoring](self._counts)
        return np.array(compute([delayed(_auc)(self._held, f) for f in range(self._folds.count)]))

    @property
    def _timed(self) -> bool:
        return False


def _is_named(*arguments: Any) -> bool:
    return any(isinstance(argument, str) for argument in arguments)


def _census(i: int, table: Any, y: Any, weights: Any) -> tuple[np.ndarray, ...] | None:
    """Return the labels of a partition's rows that have weight, their counts and first rows."""
    y, weights = (table[each] if isinstance(each, str) else each for each in (y, weights))
    with prefixing_errors(f"In partition {i}"):
        rows = read_piece(np.empty((len(y), 1)), y, weights)
    if rows is None:
        return None
    seen, first, counts = np.unique(
        rows.codes[rows.weighted()], return_index=True, return_counts=True
    )
    return (rows.classes[seen], counts, first) if len(seen) else None


def _plan(census: list[Any], count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the classes, the rank in its class at which each fold ends, and the ranks passed."""
    if not any(census):
        raise ValueError("X has no rows, or sample_weight is zero for all of them.")
    classes = reduce(union, (each[0] for each in census if each))
    require_two_classes(classes)
    sizes, arrival = np.zeros((len(census), len(classes)), int), []
    for i, each in enumerate(census):
        if each:
            codes = classes.searchsorted(each[0])
            sizes[i, codes] = each[1]
            arrival += codes[each[2].argsort()].tolist()
    shares = fold_shares(sizes.sum(axis=0), np.array(list(dict.fromkeys(arrival))), count)
    return classes, shares.cumsum(axis=1), sizes.cumsum(axis=0) - sizes


def _deal(i: int, X: Any, y: Any, weights: Any, classes: np.ndarray, ends: np.ndarray) -> Any:
    """Return a partition's rows, coded by all the classes, and each row's fold."""
    with prefixing_errors(f"In partition {i}"):
        if (rows := read_piece(X, y, weights)) is None:
            return None
        require_finite(rows.X, rows.names)
    codes = classes.searchsorted(rows.classes).clip(max=len(classes) - 1)[rows.codes]
    rows, live = Rows(rows.X, codes, rows.weights, classes, rows.names), rows.weighted()
    sizes, fold = np.bincount(codes[live], minlength=len(classes)), np.zeros(len(codes), np.intp)
    shares = np.diff(ends.clip(0, sizes[:, None]), prepend=0)
    runs = np.tile(np.arange(ends.shape[1]), len(classes)).repeat(shares.ravel())
    fold[live[class_order(codes[live], len(classes))]] = runs
    return rows, fold


def _summarise(dealt: Any, count: int, kind: Kind) -> list[Moments | None]:
    members: list[Any] = [np.flatnonzero(dealt[1] == f) if dealt else [] for f in range(count)]
    return [of_rows(dealt[0].take(each), kind) if len(each) else None for each in members]


def _plus_each(a: list[Moments | None], b: list[Moments | None]) -> list[Moments | None]:
    return [*map(plus, a, b)]


def _classify(dealt: Any, rules: list[Any], K: int) -> dict[str, np.ndarray]:
    nothing: Any = None, np.zeros(0, np.intp)
    rows, fold = dealt or nothing
    predicted, posterior = np.zeros(len(fold), np.intp), np.zeros((len(fold), K))
    for f in np.unique(fold):
        predictions = rules[f](rows.take(np.flatnonzero(fold == f)).X)
        predicted[fold == f], posterior[fold == f] = predictions.codes, predictions.evidence
    weights = np.ones(len(fold), int) if rows is None or rows.weights is None else rows.weights
    truth = fold if rows is None else rows.codes
    return {
        "fold": fold,
        "truth": truth,
        "weights": weights,
        "predicted": predicted,
        "posterior": posterior,
    }


def _count(held: dict[str, np.ndarray], count: int, K: int) -> np.ndarray:
    cells = (held["fold"] * K + held["truth"]) * K + held["predicted"]
    weights = held["weights"] if held["weights"].dtype == float else None
    return np.bincount(cells, weights, count * K * K).reshape(count, K, K)


def _auc(held: list[dict[str, np.ndarray]], fold: int | None) -> np.ndarray:
    truth, posterior, weights = (
        np.concatenate([each[name][... if fold is None else each["fold"] == fold] for each in held])
        for name in ("truth", "posterior", "weights")
    )
    return scores.auc(truth, posterior, weights)
