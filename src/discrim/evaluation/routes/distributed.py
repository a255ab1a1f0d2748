"""K-fold cross-validation of Dask collections, on the very folds of the same rows in memory.

One pass counts the labels, one summarises each fold, and one classifies. Only counts and moments
reach the client, but for a small table with counts as weights, which may be a frequency table.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from numbers import Integral
from operator import add
from typing import ClassVar, NamedTuple

import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed
from sklearn.base import BaseEstimator

from discrim.core.arrays import dense
from discrim.core.errors import prefixing_errors
from discrim.core.inputs import Matrix, require_finite
from discrim.core.labels import positions_in, union
from discrim.core.notes import warning_once
from discrim.core.partitions import aligned_blocks, block_sizes, compute, constant, joined, tree_sum
from discrim.core.rows import Rows, class_order, require_two_classes
from discrim.core.streams import map_pieces, read_piece, require_columns
from discrim.core.types import Array, Data, Kind, Labels, Weights
from discrim.estimators.protocol import whole_decision
from discrim.evaluation import scores
from discrim.evaluation.folds import CV, Folds, Stratified, naming_fold
from discrim.evaluation.frequencies import is_frequency_table
from discrim.evaluation.predictions import Predictions
from discrim.evaluation.result import Evaluation, Score
from discrim.evaluation.routes.learner import Learner, Rule
from discrim.evaluation.scoring import FromConfusion, OfConfusion, Scorer, cost_for
from discrim.evaluation.stratified import cut_classes, fold_shares
from discrim.moments.gather import add_up, all_but_each, of_rows, plus
from discrim.moments.moments import Moments

# The most numbers that are gathered to see whether they are a frequency table.
_LARGEST_TABLE = 10**7


class _Census(NamedTuple):
    """The labels of a partition's rows that have weight, as they first appear, and their counts."""

    labels: np.ndarray
    counts: np.ndarray
    whole: bool  # the weights are whole numbers
    repeated: bool  # and some exceed one


def evaluate_partitions(
    model: BaseEstimator,
    X: Data,
    y: Labels,
    cv: CV,
    groups: object,
    weights: Weights,
    in_memory: Callable[..., Evaluation],
) -> Evaluation:
    """Cross-validate a model that follows from moments. A frequency table goes to `in_memory`."""
    learner = Learner.of(model)
    if learner is None or groups is not None or not (isinstance(cv, Integral) and int(cv) >= 2):
        raise ValueError(
            "On Dask collections, evaluate takes a Gaussian model that fits from moments, a number "
            "of folds as cv, and no groups. For anything else, call compute() on the data first."
        )
    require_columns(X, y, weights)
    count = int(cv)
    census = _take_census(X, y, weights)
    pieces = list(map_pieces(_read, X, y=y, sample_weight=weights))
    table = compute(delayed(_as_table)(pieces)) if _may_be_table(census, X.shape[1]) else None
    if table is not None:
        labels = table.classes[table.codes]
        return in_memory(model, Matrix(table.X, table.names), labels, cv, None, table.weights)
    classes, ends = _plan(census, count)
    split = [delayed(_split)(rows, classes, own) for rows, own in zip(pieces, ends, strict=True)]
    parts = tree_sum([delayed(_fold_moments)(each, learner.kind) for each in split], _plus_each)
    parts = [part.with_classes(classes) for part in parts]
    sizes = add_up(parts).counts
    decision = whole_decision(model, classes, sizes)
    cost = cost_for(model, classes, sizes)
    rules = []
    with warning_once():
        for f, training in enumerate(all_but_each(parts, add_up)):
            with naming_fold(f):
                rules.append(learner.rule(training, decision))
    shared = constant(rules)
    held = [delayed(_classify)(each, shared, learner.probabilistic, cost) for each in split]
    counts = tree_sum([delayed(_confusion_by_fold)(each) for each in held], add)
    # The rows stay in their partitions, so the result's own arrays are empty.
    empty = np.zeros(0, int)
    folds = Folds(empty, empty, count, Stratified(count).name)
    nothing = Predictions(empty, np.zeros((0, len(classes))), learner.probabilistic)
    lengths = block_sizes(X)
    return LazyEvaluation(classes, empty, nothing, None, folds, counts, held, lengths, _cost=cost)


@dataclass(frozen=True, eq=False, repr=False)
class LazyEvaluation(Evaluation):
    """The delayed `Evaluation` of each partition. Arrays of one entry per row are Dask arrays."""

    _counts: np.ndarray  # the confusion matrix of each fold
    _parts: list[Delayed]
    _sizes: tuple[float, ...]
    _printed: ClassVar = tuple(scores.FROM_CONFUSION)  # the AUC would take another pass

    def _in_memory(self) -> Evaluation:
        return compute(delayed(_on_one_worker)(self._parts))

    def _lazy(self, name: str, example: np.ndarray) -> da.Array:
        return joined([getattr(part, name) for part in self._parts], self._sizes, example)

    @property
    def rows(self) -> Array:
        sizes = compute([part.fold.size for part in self._parts])
        return da.arange(sum(sizes), chunks=(tuple(sizes),))

    @property
    def fold(self) -> Array:
        return self._lazy("fold", self._folds.fold)

    @property
    def truth(self) -> Array:
        return self._lazy("truth", self.classes)

    @cached_property
    def predicted(self) -> Array:
        return self._lazy("predicted", self.classes)

    @cached_property
    def posterior(self) -> Array | None:
        if not self.predictions.probabilistic:
            return None
        return self._lazy("posterior", self.predictions.evidence)

    @cached_property
    def confusion(self) -> np.ndarray:
        return self._counts.sum(axis=0)

    def score(self, scoring: Scorer = "accuracy") -> Score:
        rule = self._scoring(scoring)
        if isinstance(rule, FromConfusion):
            return float(rule.function(self.confusion))
        return compute(delayed(_on_one_worker)(self._parts).score(scoring))

    def by_fold(self, scoring: Scorer = "accuracy") -> np.ndarray:
        rule = self._scoring(scoring)
        if isinstance(rule, FromConfusion):
            return rule.function(self._counts)
        return compute(delayed(_on_one_worker)(self._parts).by_fold(scoring))


def _on_one_worker(parts: list[Evaluation]) -> Evaluation:
    """Join the partitions, as the AUC must rank all the rows of a fold together."""
    first = parts[0]
    fold = np.concatenate([part.fold for part in parts])
    truth = np.concatenate([part.true_codes for part in parts])
    each = [np.ones(len(part.fold)) if part.weights is None else part.weights for part in parts]
    weights = None if all(part.weights is None for part in parts) else np.concatenate(each)
    predictions = Predictions.stacked([part.predictions for part in parts])
    folds = replace(first._folds, rows=np.arange(len(fold)), fold=fold)
    return Evaluation(first.classes, truth, predictions, weights, folds, _cost=first._cost)


def _take_census(X: Data, y: Labels, weights: Weights) -> list[_Census | None]:
    by_name = isinstance(y, str) or isinstance(weights, str)  # or else X need not be read
    blocks = aligned_blocks(X, {"y": y, "sample_weight": weights})
    tasks = []
    for i, (table, beside) in enumerate(blocks):
        tasks.append(delayed(_census)(i, table if by_name else None, **beside))
    return compute(tasks)


def _census(i: int, table: Data, y: Data, sample_weight: Data) -> _Census | None:
    y, weights = (table[each] if isinstance(each, str) else each for each in (y, sample_weight))
    with prefixing_errors(f"In partition {i}"):
        rows = read_piece(np.empty((len(y), 1)), y, weights)
    if rows is None or not rows.counts.any():
        return None
    codes = rows.codes[rows.weighted()]
    seen, first, counts = np.unique(codes, return_index=True, return_counts=True)
    arrival = first.argsort()
    whole = not (rows.frequencies % 1).any()
    return _Census(rows.classes[seen[arrival]], counts[arrival], whole, rows.frequencies.max() > 1)


def _may_be_table(census: list[_Census | None], columns: int) -> bool:
    found = [each for each in census if each]
    counted = all(each.whole for each in found) and any(each.repeated for each in found)
    return counted and sum(each.counts.sum() for each in found) * columns <= _LARGEST_TABLE


def _as_table(pieces: list[Rows | None]) -> Rows | None:
    """Join the partitions, and return them if they are a frequency table."""
    found = [rows for rows in pieces if rows]
    X = np.concatenate([dense(rows.X) for rows in found])
    labels = np.concatenate([rows.classes[rows.codes] for rows in found])
    weights = np.concatenate([rows.frequencies for rows in found])
    table = Rows.read(Matrix(X, found[0].names), labels, weights)
    return table if is_frequency_table(table) else None


def _plan(census: list[_Census | None], count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes, and for each partition and class the rank at which each fold ends."""
    if not any(census):
        raise ValueError("X has no rows, or sample_weight is zero for all of them.")
    classes = reduce(union, (np.sort(each.labels) for each in census if each))
    require_two_classes(classes)
    sizes = np.zeros((len(census), len(classes)), int)
    arrival = []
    for i, each in enumerate(census):
        if each:
            codes = positions_in(classes, each.labels)
            sizes[i, codes] = each.counts
            arrival += codes.tolist()
    shares = fold_shares(sizes.sum(axis=0), np.array(list(dict.fromkeys(arrival))), count)
    passed = sizes.cumsum(axis=0) - sizes
    return classes, (shares.cumsum(axis=1) - passed[:, :, None]).clip(0, sizes[:, :, None])


def _read(X: Data, y: Data, sample_weight: Data) -> Rows | None:
    rows = read_piece(X, y, sample_weight)
    if rows is not None:
        require_finite(rows.X, rows.names)
    return rows


def _split(rows: Rows | None, classes: np.ndarray, ends: np.ndarray) -> tuple[Rows, Folds]:
    """Return a partition's rows, coded by all the classes, and its part of the folds."""
    rows = rows or Rows(np.zeros((0, 1)), np.zeros(0, np.intp), None, classes)
    codes = positions_in(classes, rows.classes).clip(0)[rows.codes]  # -1 only without weight
    live = rows.weighted()
    fold = np.zeros(len(codes), np.intp)
    fold[live] = cut_classes(class_order(codes[live], len(classes)), np.diff(ends, prepend=0))
    folds = Folds(np.arange(len(fold)), fold, ends.shape[1], "")
    return replace(rows, codes=codes, classes=classes), folds


def _fold_moments(split: tuple[Rows, Folds], kind: Kind) -> list[Moments | None]:
    rows, folds = split
    return [of_rows(rows.take(place), kind) if len(place) else None for place in folds.places]


def _plus_each(a: list[Moments | None], b: list[Moments | None]) -> list[Moments | None]:
    return [*map(plus, a, b)]


def _classify(
    split: tuple[Rows, Folds], rules: list[Rule], probabilistic: bool, cost: OfConfusion
) -> Evaluation:
    rows, folds = split
    n, K = len(folds.rows), len(rows.classes)
    whole = Predictions(np.zeros(n, np.intp), np.zeros((n, K)), probabilistic)
    for rule, place in zip(rules, folds.places, strict=True):
        if len(place):
            part = rule(rows.take(place).X)
            whole.codes[place], whole.evidence[place] = part.codes, part.evidence
    return Evaluation.of(rows, folds, whole, cost)


def _confusion_by_fold(part: Evaluation) -> np.ndarray:
    K, folds = len(part.classes), part._folds
    cells = (folds.fold.astype(np.intp) * K + part.true_codes) * K + part.predictions.codes
    return np.bincount(cells, part.weights, folds.count * K * K).reshape(-1, K, K)
