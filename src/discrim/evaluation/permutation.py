"""`permutation_test`: whether a cross-validated score could have come about by chance."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from discrim.core import tolerances
from discrim.core.inputs import check_number
from discrim.core.memory import require_memory
from discrim.core.notes import warning_once
from discrim.core.progress import progress
from discrim.core.types import Data, Labels
from discrim.estimators.protocol import stand_in, threads_of
from discrim.evaluation import wording
from discrim.evaluation.batch import Batch
from discrim.evaluation.data import read_rows
from discrim.evaluation.folds import CV
from discrim.evaluation.neighborhoods import Neighborhoods, Neighbors
from discrim.evaluation.result import Score, plain
from discrim.evaluation.routes.pair_shuffling import PairShuffling
from discrim.evaluation.routes.shuffling import Shuffling
from discrim.evaluation.scores import mean_where_defined
from discrim.evaluation.scoring import LOSSES, Scorer, Scoring, cost_for, needs_models
from discrim.evaluation.splitting import make_folds
from discrim.stats.cluster_mass import Clusters, cluster_test, lattice, line, z_scale

# Of a test with more shuffled scores, or more shuffles, `print` does not wait for the clusters.
_MOST_CLUSTERED = 2**24
_MOST_SHUFFLES_CLUSTERED = 2000


@dataclass(frozen=True, eq=False, repr=False)
class PermutationTest:
    """A score beside those of shuffled labels. `permutation_test` makes it.

    It unpacks as `score, null, p_value`, like the result of scikit-learn's function.

    Attributes
    ----------
    score : float, or ndarray with batch axes such as (T,)
        The score of the true labels, as `evaluate` gives it.
    null : ndarray of shape (n_permutations, ...)
        The scores of the shuffled labels.
    scoring : str
        The name of the score. Of "log_loss", "brier" and "cost", less is better.
    axes : tuple of str
        The name of each axis of the score, as in `Evaluation`.
    """

    score: Score
    null: np.ndarray
    scoring: str = "accuracy"
    axes: tuple[str, ...] = ()
    _classes: np.ndarray | None = field(default=None, kw_only=True)
    _neighborhoods: Neighborhoods | None = field(default=None, kw_only=True)

    @property
    def p_value(self) -> Score:
        """The share of the labellings, the true one included, that score at least as well."""
        return _share(self._merit(self.score), self._merit(self.null))

    @property
    def corrected_p_value(self) -> Score:
        """The p-value against each shuffle's best entry, which allows for testing them all.

        Pairs of classes differ in their levels of chance, so with `pairwise` the entries are
        compared by their z-values among the labellings.

        With `generalize`, a small value shows an effect at the training time or the test time, and
        not at both: even a model of noise picks up a strong signal at another time.
        """
        score, null = self._merit(self.score), self._merit(self.null)
        if "class" in self.axes:
            centre, scale = z_scale(score, null)
            score = (score - centre) * scale
            null = null - centre
            null *= scale
        batch_axes = tuple(range(1, null.ndim))
        return _share(score, np.fmax.reduce(null, axis=batch_axes, keepdims=True))

    @cached_property
    def cluster_p_value(self) -> np.ndarray:
        """For each entry, the p-value of its cluster in `clusters()`; 1 outside them all."""
        found = self.clusters()
        return np.append(found.p_value, 1.0)[found.labels]

    def clusters(self, threshold: float = 0.05) -> Clusters:
        """Find the connected stretches of good scores, and test the mass of each.

        This finds weak effects that last, where `corrected_p_value` finds strong ones. What it
        rejects is that there is no effect anywhere, so it does not show where one begins or ends.
        With `generalize`, a real effect makes the models of neighbouring times alike, which those
        of shuffles are not. A significant cluster may then lie wholly at test times of pure noise.

        Entries are connected along time and the other axes of X, and where one neighbourhood
        holds the centre of another; if they are not one for each column, where they overlap.
        A cluster stays within one pair of classes.

        Parameters
        ----------
        threshold : float, default=0.05
            The uncorrected p-value at which an entry joins a cluster.

        Returns
        -------
        labels : ndarray of the shape of `score`
            The number of each entry's cluster, heaviest first, or -1.
        mass, p_value : ndarray of shape (clusters,)
            The sum of each cluster's z-values, and its corrected p-value.
        """
        check_number("threshold", threshold, 0.0, 0.5)
        if not self.axes:
            raise ValueError("Clusters need time points or neighbors, but this test has one score.")
        shape = self.score.shape
        score, null = self._merit(self.score), self._merit(self.null)
        if "class" in self.axes:  # each pair stands twice
            pairs = np.triu_indices(shape[0], 1)
            score, null = score[pairs], null[:, *pairs]
        axes = [axis for axis in self.axes if axis != "other class"]
        links = lattice([self._links(*each) for each in zip(axes, score.shape, strict=True)])
        found = cluster_test(score.ravel(), null.reshape(len(null), -1), links, threshold)
        labels = found.labels.reshape(score.shape)
        if "class" in self.axes:
            each, labels = labels, np.full(shape, -1)
            labels[pairs] = labels[pairs[::-1]] = each
        return found._replace(labels=labels)

    def _links(self, axis: str, size: int) -> sparse.csr_array:
        if axis == "neighborhood" and self._neighborhoods is not None:
            return self._neighborhoods.adjacency()
        return sparse.csr_array((size, size), dtype=bool) if axis == "class" else line(size)

    def _merit(self, score: Score) -> Score:
        """Turn a loss round, so that more is better."""
        return -score if self.scoring in LOSSES else score

    def __iter__(self) -> Iterator[Score]:
        return iter((self.score, self.null, self.p_value))

    def __repr__(self) -> str:
        head = f"Permutation test with {len(self.null):,} shuffles: {self.scoring}"
        if not self.axes:
            chance = f"{self.null.mean():.3f} by chance"
            return f"{head} {self.score:.3f} against {chance}, p = {self.p_value:.3g}"
        peak = wording.highest(self._merit(self.score))
        alike = self.null[:, peak[0], peak[1]] if "class" in self.axes else self.null
        chance = f"{mean_where_defined(alike.ravel()):.3f} by chance"
        verb = "is least" if self.scoring in LOSSES else "peaks"
        place = wording.place(self.axes, peak, self._classes)
        p = self.corrected_p_value
        copies = 2 if "class" in self.axes else 1
        count = wording.some_of(np.sum(p <= 0.05) // copies, self.axes, p.shape)
        lines = [
            f"{head} {verb} at {place}, {self.score[peak]:.3f} against {chance}",
            f"Corrected p = {p[peak]:.3g} there, and p <= 0.05 at {count}",
        ]
        if self.axes[-1] != "other class":
            lines.append(self._about_clusters())
        return "\n".join(lines)

    def _about_clusters(self) -> str:
        if self.null.size > _MOST_CLUSTERED or len(self.null) > _MOST_SHUFFLES_CLUSTERED:
            return "For weak effects that last, see clusters()"
        p = self.clusters().p_value
        if not len(p):
            return "There is no cluster"
        count = f"{np.sum(p <= 0.05):,} of {len(p):,}"
        return f"Cluster p = {p[0]:.3g} for the heaviest cluster, and p <= 0.05 for {count}"


def _share(score: Score, null: np.ndarray) -> Score:
    """Return the share of the labellings, the true one included, that reach a score."""
    worse = (null < score - tolerances.TIE).sum(axis=0)
    return plain(np.asarray(1 + len(null) - worse) / (1 + len(null)))


def permutation_test(
    model: BaseEstimator,
    X: Data,
    y: Labels,
    cv: CV = 5,
    n_permutations: int = 1000,
    groups: Labels | None = None,
    random_state: int | np.random.Generator | np.random.RandomState | None = None,
    scoring: Scorer = "accuracy",
    generalize: bool = False,
    pairwise: bool = False,
    neighbors: Neighbors = None,
) -> PermutationTest:
    """Test whether a model classifies better than it does with shuffled labels.

    Labels are shuffled within each fold, so that the folds stay stratified. Where folds overlap,
    or one holds a single class, all labels are shuffled and the folds are drawn again.

    Parameters
    ----------
    model : classifier
    X : array-like, data frame or sparse matrix of shape (n, p), or array of shape (n, p, ..., T)
        Every entry of the batch, such as a time point, gets the same shuffles.
    y : array-like of shape (n,)
    cv : int, "loo", splitter or list of (train, test) pairs, default=5
        As in `evaluate`.
    n_permutations : int, default=1000
    groups : array-like of shape (n,), optional
        Groups are held out whole, and labels are shuffled within each. Where the label is
        constant within groups, as a patient's diagnosis is, whole groups swap labels instead:
        inside the folds, where these hold enough groups of equal size.
        If those differ in size, that moves the level of chance, so score by "balanced_accuracy".
    random_state : int, Generator or RandomState, optional
        The seed of the shuffles.
    scoring : str or scorer, default="accuracy"
        "accuracy", "balanced_accuracy", "kappa" or "auc"; the losses "log_loss", "brier" and
        "cost"; the name of a scorer of scikit-learn; or a function of (model, X, y) that is high
        for a good model.
    generalize, pairwise, neighbors
        As in `evaluate`. With `pairwise`, each pair's labels are shuffled among its own rows.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from discrim import LDA, permutation_test
    >>> X, y = load_iris(return_X_y=True)
    >>> test = permutation_test(LDA(), X, y, n_permutations=999, random_state=0)
    >>> test.score, test.p_value
    (0.98, 0.001)
    """
    check_number("n_permutations", n_permutations, 1)
    if isinstance(random_state, np.random.RandomState):
        random_state = np.random.default_rng(random_state.randint(2**31, size=4))
    rng = np.random.default_rng(random_state)
    rows = read_rows(model, X, y, as_passed=needs_models(scoring))
    rule = Scoring.of(scoring, rows.classes, cost_for(model, rows.classes, rows.counts))
    cv = list(cv) if isinstance(cv, Iterator) else cv
    shuffling_labels = progress("Shuffling labels", 1 + n_permutations)
    with threads_of(model, rows.X), warning_once(), shuffling_labels as advance:
        folds = make_folds(cv, rows, groups)
        batch = Batch(model, rows, folds, cv).with_options(generalize, pairwise, neighbors)
        require_memory(
            3 * 8 * n_permutations * prod(batch.shape),
            f"{n_permutations:,} shuffles with scores of shape {batch.shape}",
            "Use fewer permutations, time points or neighbourhoods.",
        )
        shuffling = Shuffling.of(batch, scoring, rule)
        score = shuffling.score_of(batch, advance)
        if not (pairwise or rule.needs_evidence):
            batch = replace(batch, model=stand_in(model, rows.counts))
            shuffling = replace(shuffling, batch=batch)
        shuffles = PairShuffling.of(shuffling) if pairwise else shuffling.keeping_folds()
        null = shuffles.null(n_permutations, rng, advance)
    return PermutationTest(
        plain(score),
        null,
        rule.name,
        batch.axes,
        _classes=rows.classes,
        _neighborhoods=batch.neighborhoods,
    )
