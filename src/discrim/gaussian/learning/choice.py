"""The default's choices: the textbook where rows are many, and else what held-out rows favour."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from discrim.core.arrays import to_host
from discrim.core.types import Array
from discrim.gaussian.calibration import Calibration
from discrim.gaussian.categories.rare import pooled_distances, rare_dummies
from discrim.gaussian.covariance import Blend
from discrim.gaussian.estimate import Estimate, blend_of, estimate, examine, require_freedom
from discrim.gaussian.learning.held_out import HeldOut
from discrim.gaussian.learning.left_out import LeftOut, Spectral
from discrim.gaussian.learning.naive import diagonal
from discrim.gaussian.learning.sample import BatchError, Sample, Source
from discrim.gaussian.learning.shared import LARGE, Tridiagonal, by_whitening, is_one_matrix
from discrim.gaussian.learning.temperature import calibration_of, least_loss
from discrim.gaussian.recipe import HAND_SIZED, Recipe, is_textbook
from discrim.gaussian.screening import Columns
from discrim.moments.moments import Moments
from discrim.moments.thin import is_wide

# The candidates, as log10(g / (1-g)): none, then ever finer steps, and the target alone.
_LOG_ODDS = np.array([-10, -10, -8, -6, -5, -4, *np.arange(-3, 2, 0.5), 2])
CANDIDATES = np.array([0, *(1 / (1 + 10 ** -_LOG_ODDS[1:-1])), 1])
# A few rows can favour any value by chance, so each tenfold step away from p / N costs so much log
# loss. Drawn rows are Gaussian, and flatter a model that nearly interpolates the real ones.
_STEP, _STEP_IF_DRAWN = 2, 6
# As a candidate, diagonal LDA keeps each variance above this share of one row's worth.
_LEAST = 0.1
CLEARLY = 0.5  # the log loss by which it must win


def settle(moments: Moments, recipe: Recipe, source: Source = None) -> tuple[Recipe, Estimate]:
    """Make the choices that a recipe leaves open. Return the recipe with them, and its estimate."""
    counts = moments.counts
    if not recipe.learns(counts, moments.n_features):
        plain = estimate(moments, recipe)
        if not (recipe.may_learn and np.count_nonzero(_lacks_rows(plain, moments, source))):
            return recipe, plain
    moments = moments.pooled() if recipe.pooling == 1 else moments
    columns = examine(moments, recipe)
    p = columns.keep.sum(axis=-1)
    textbook = agreed(is_textbook(counts, p))
    enough = textbook or agreed(recipe.has_ample_rows(counts, p))
    chooses = recipe.method == "auto"
    start: Estimate | Columns = columns
    if enough or not chooses:
        plain = estimate(moments, recipe)
        singular = agreed(_lacks_rows(plain, moments, source))
        if enough and not singular and not recipe.always_calibrates:
            return (recipe if textbook else less_bias(recipe, plain, counts)), plain
        start = columns if chooses and singular else plain
    sample = Sample.of(moments, columns, source, shrinks=chooses)
    if agreed(sample.held.weights.any(axis=-1) & columns.squares.any(axis=-1)):
        recipe = learned(moments, recipe, start, sample)
    return recipe, estimate(moments, recipe)  # with no row to hold out, by the formula of "gcv"


def _lacks_rows(plain: Estimate, moments: Moments, source: Source) -> Array:
    """Tell where the counts mislead, as when a few rows have large weights or many copies."""
    columns = plain.columns
    lacks = columns.too_few_rows
    if source and np.count_nonzero(columns.floor):
        # Fewer distinct rows than columns both separate the classes and make columns redundant.
        p = np.sum(columns.keep | (columns.squares > 0), axis=-1)
        if np.any(p > columns.keep.sum(axis=-1) + 1):
            distinct = HeldOut.among(source().with_weight(), moments).distinct[..., 0]
            lacks = lacks | np.vectorize(is_wide)(distinct.round(), p)
    if not np.count_nonzero(lacks):
        return lacks
    return lacks & (columns.keep.sum(axis=-1) > HAND_SIZED)


def agreed(mask: Array) -> bool:
    """Return the answer that all the tables of a batch give."""
    if np.any(mask) != np.all(mask):
        raise BatchError("Only some of the tables have enough rows for their columns.")
    return bool(np.all(mask))


def less_bias(recipe: Recipe, given: Estimate, counts: np.ndarray) -> Recipe:
    """Take out p / n_k, which the noise of a class mean adds to the squared distances from it."""
    if not recipe.calibrate:
        return recipe
    p = given.columns.keep.sum(axis=-1)[..., None, None]
    calibration = Calibration(np.ones(p.shape), p / (2 * np.maximum(counts, 1)))
    return replace(recipe, chosen=given.shrinkage, calibration=calibration)


def learned(moments: Moments, recipe: Recipe, start: Estimate | Columns, sample: Sample) -> Recipe:
    """Calibrate an estimate or, given only its columns, the best of the candidates."""
    held = sample.held
    if isinstance(start, Columns):
        recipe = with_units(recipe, sample)
        spectral_at = partial(_decomposed, moments, recipe, start, sample=sample)
        recipe, evidence = best_candidate(moments, recipe, start, sample, spectral_at)
    elif recipe.diagonal:
        recipe, evidence = naive_evidence(moments, recipe, start.columns, sample)
    else:
        recipe = replace(with_units(recipe, sample), chosen=start.shrinkage, borrowed=start.pooling)
        evidence = _evidence_on(moments, recipe, start, sample)
    if not recipe.calibrate:
        return replace(recipe, units=None, least=None)
    return calibrated(recipe, evidence, held)


def _evidence_on(moments: Moments, recipe: Recipe, start: Estimate, sample: Sample) -> LeftOut:
    """Score the held-out rows under a given shrinkage."""
    is_final = recipe.target == "identity" and not start.columns.floor.any()  # units change nothing
    if is_final and _is_plain(moments, recipe):
        return by_whitening(moments, start, sample)
    spectral = spectral_of(moments, recipe, start.columns, start.pooling, sample)
    return spectral.left_out(start.shrinkage[..., None, :]).pick(0)


def calibrated(
    recipe: Recipe, evidence: LeftOut, held: HeldOut, beside: np.ndarray | float = 0.0
) -> Recipe:
    """Give a recipe the calibration that the evidence on its model asks for."""
    if recipe.rank:  # only so much of the noise lies in the dimensions that are kept
        share = min(recipe.rank / (len(held.counts) - 1), 1)
        evidence = LeftOut(evidence.scores, share * evidence.bias)
    return replace(recipe, calibration=calibration_of(evidence, held, beside=beside))


def naive_evidence(
    moments: Moments, recipe: Recipe, columns: Columns, sample: Sample
) -> tuple[Recipe, LeftOut]:
    """Give naive Bayes its least variances, and score the held-out rows under it."""
    least = sample.units / sample.held.size[..., None]  # one row's worth
    recipe = replace(recipe, chosen=np.ones(1), least=least)
    blend = blend_of(moments, recipe, columns, np.array([recipe.pooling]), np.ones(1))
    evidence = diagonal(moments, to_host(blend.ridge), least, sample, recipe.pooling < 1)
    return recipe, evidence.pick(0)


def with_units(recipe: Recipe, sample: Sample) -> Recipe:
    """Give the target units that ignore the labels, as leaving a row out requires."""
    return replace(recipe, units=sample.units if recipe.target == "diagonal" else np.ones(1))


def spectral_of(
    moments: Moments, recipe: Recipe, columns: Columns, pooling: np.ndarray, sample: Sample
) -> Spectral:
    """Decompose the covariances with this pooling."""
    spectral = Spectral(moments, *_ends(moments, recipe, columns, pooling), sample)
    rare = rare_dummies(moments, recipe)
    if rare.any():
        distances = pooled_distances(moments, rare, to_host(sample.residuals(slice(None))))
        spectral.pool(distances, moments.degrees_of_freedom())
    return spectral


def _decomposed(
    moments: Moments, recipe: Recipe, columns: Columns, pooling: np.ndarray, sample: Sample
) -> Spectral | Tridiagonal:
    """Do so only as far as the held-out rows need."""
    if moments.n_features >= LARGE and _is_plain(moments, recipe):
        return Tridiagonal(moments, *_ends(moments, recipe, columns, pooling), sample)
    return spectral_of(moments, recipe, columns, pooling, sample)


def _is_plain(moments: Moments, recipe: Recipe) -> bool:
    return is_one_matrix(moments) and not rare_dummies(moments, recipe).any()


def _ends(
    moments: Moments, recipe: Recipe, columns: Columns, pooling: np.ndarray
) -> tuple[Blend, np.ndarray]:
    """Return the covariances without shrinkage, and the diagonal of their target."""
    columns = replace(columns, floor=np.zeros(columns.floor.shape))
    plain = blend_of(moments, recipe, columns, pooling, np.zeros(1))
    target = blend_of(moments, recipe, columns, pooling, np.ones(1)).ridge
    return plain, to_host(target)[..., :1, :]


def best_candidate(
    moments: Moments,
    recipe: Recipe,
    columns: Columns,
    sample: Sample,
    spectral_at: Callable[[np.ndarray], Spectral | Tridiagonal],
) -> tuple[Recipe, LeftOut]:
    """Return the pooling and the shrinkage with the least held-out log loss, once calibrated."""
    p = columns.keep.sum(axis=-1, keepdims=True)
    penalty = np.moveaxis(penalties(sample.held.size, p, sample.drawn), -1, 0)
    poolings = _poolings(moments, recipe, columns.keep)
    found, losses = [], []
    for pooling in poolings:
        spectral = spectral_at(pooling)
        found.append(spectral.left_out(CANDIDATES[:, None]))
        losses.append(least_loss(sample.held.gaps(found[-1].scores), sample.held) + penalty)
        losses[-1][0] += np.where(spectral.invertible, 0, np.inf)
    best = np.concatenate(losses).argmin(axis=0)
    evidence = LeftOut.joined(found).pick(best)
    which, step = np.divmod(best[..., None], len(CANDIDATES))
    recipe = replace(recipe, chosen=CANDIDATES[step], borrowed=np.choose(which, poolings))
    scarce = is_scarce(sample.held.size, p)
    if recipe.target != "diagonal" or not scarce.any():
        return recipe, evidence
    to_beat = np.where(scarce[..., 0], np.concatenate(losses).min(axis=0) - CLEARLY, -np.inf)
    return _or_diagonal(moments, recipe, columns, sample, evidence, to_beat)


def is_scarce(rows: Array, columns: Array) -> Array:
    """Tell where rows are too few for the textbook estimate to be sound."""
    return rows < 3 * columns


def penalties(rows: np.ndarray, columns: Array, drawn: bool = False) -> np.ndarray:
    """Return what each candidate adds to its log loss: (..., 1) to (..., V)."""
    steps = np.abs(_LOG_ODDS - np.minimum(np.log10(columns / rows), 0))
    # Where the textbook estimate is sound, it is a near candidate.
    steps[..., :1] = np.where(is_scarce(rows, columns), steps[..., :1], 2)
    return steps * (_STEP_IF_DRAWN if drawn else _STEP)


def diagonal_rival(
    moments: Moments, variances: np.ndarray, sample: Sample, damped: bool = False
) -> tuple[np.ndarray, LeftOut, np.ndarray]:
    """Return diagonal LDA's least variances, the evidence on it, and its loss."""
    held = sample.held
    least = _LEAST * sample.units / held.size[..., None]
    rival = diagonal(moments, np.maximum(variances, least), least, sample, damped)
    return least, rival, least_loss(held.gaps(rival.scores), held)[0]


def _or_diagonal(
    moments: Moments,
    recipe: Recipe,
    columns: Columns,
    sample: Sample,
    evidence: LeftOut,
    to_beat: np.ndarray,
) -> tuple[Recipe, LeftOut]:
    """Take diagonal LDA instead, where its loss is less.

    The total variance of a column that separates the classes by far is mostly that separation. So
    a target that ignores the labels lets many columns of noise drown a few such markers.
    """
    variances = columns.squares[..., None, :] / require_freedom(moments, columns, recipe.ddof)
    least, rival, loss = diagonal_rival(moments, variances, sample, recipe.pooling < 1)
    wins = loss < to_beat
    if not wins.any():
        return recipe, evidence
    recipe = replace(
        recipe,
        chosen=np.where(wins[..., None], 1.0, np.asarray(recipe.chosen)),
        borrowed=np.where(wins[..., None], 1.0, np.asarray(recipe.borrowed)),
        units=None if wins.all() else recipe.units,
        least=wins[..., None, None] * least,
    )
    return recipe, LeftOut.joined([evidence.alone(), rival]).pick(1 * wins)


def _poolings(moments: Moments, recipe: Recipe, keep: np.ndarray) -> list[np.ndarray]:
    """Lend each class p rows' worth of the pooled covariance; or none, if all can do without."""
    p = keep.sum(axis=-1, keepdims=True)
    if recipe.pooling == 1:
        return [np.ones(p.shape)]
    v = np.maximum(moments.counts - 1, 0)
    p = np.maximum(p - (rare_dummies(moments, recipe) & keep).sum(axis=-1, keepdims=True), 1)
    borrowing = np.maximum(recipe.pooling, p / (v + p))
    able = agreed((v > p).all(axis=-1) & (borrowing > recipe.pooling).any(axis=-1))
    return [borrowing, np.full(borrowing.shape, recipe.pooling)] if able else [borrowing]
