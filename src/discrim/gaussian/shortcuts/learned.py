"""The default LDA in many tables and under many labellings, where it learns from held-out rows.

It makes the choices of `learning.choice`, with the same functions. But whatever ignores the labels
is found once for each table: the units of the target, and the spectrum of the total scatter. A fit
that is at all unusual is marked as unsafe, and left to the full fit.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import as_float, reciprocal, squared_norms
from discrim.core.blocks import spans
from discrim.core.notes import warn
from discrim.core.rows import Rows
from discrim.gaussian.caveats import shrinkage_note
from discrim.gaussian.estimate import examine
from discrim.gaussian.learning.choice import CLEARLY, diagonal_rival, is_scarce
from discrim.gaussian.learning.held_out import HeldOut, most_rows
from discrim.gaussian.learning.left_out import LeftOut
from discrim.gaussian.learning.sample import Sample
from discrim.gaussian.learning.temperature import calibration_of
from discrim.gaussian.recipe import Recipe, is_textbook
from discrim.gaussian.shortcuts.candidates import CELLS, choose
from discrim.gaussian.shortcuts.relabelling import between_rows, contrasts_of
from discrim.gaussian.shortcuts.stacked import Stacked, is_unusual
from discrim.gaussian.shortcuts.total_spectrum import TotalSpectrum
from discrim.moments.codes import FEWEST
from discrim.moments.moments import Moments
from discrim.moments.scatter import Diagonal, Spectrum

# With more classes, Woodbury's identity costs more than a decomposition for each labelling.
_MOST_CLASSES = 16
# A subtraction must leave this share, or the fit would keep too few digits.
_FIRM = 1e-5
# So must the least eigenvalue of the chosen covariance be this share of the largest.
_CONDITIONED = 1e-8


def can_learn(recipe: Recipe, counts: np.ndarray, columns: int) -> bool:
    """Tell whether a fit on these class counts is LDA that learns from holding out every row."""
    chooses = recipe.may_learn and recipe.method == "auto" and bool(recipe.calibrate)
    if recipe.kind != "pooled" or recipe.rank or not chooses:
        return False
    if is_textbook(counts, columns) or recipe.has_ample_rows(counts, columns):
        return False
    n, K = counts.sum(), len(counts)
    return bool(K <= _MOST_CLASSES and counts.min() > 1 and FEWEST <= n <= most_rows(K, columns))


class Rules(NamedTuple):
    """The calibrated scores of centred rows. Every array leads with (T, P)."""

    weights: np.ndarray  # (K-1, p): each later class less the first
    constant: np.ndarray  # (K-1,)
    shrinkage: np.ndarray
    unsafe: np.ndarray
    factor: np.ndarray  # (1, 1): of the calibration


@dataclass(frozen=True, eq=False)
class Unlabelled:
    """What the fits of T tables on the host share, whatever the labels."""

    whole: Moments  # of all the rows as one class
    centred: np.ndarray  # (T, n, p)
    units: np.ndarray  # (T, 1, p): of the variances
    scale: np.ndarray  # (T, 1, p): to the units of the target
    axes: Spectrum
    total: TotalSpectrum
    unusual: np.ndarray  # (T,)
    recipe: Recipe

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, rows: Rows, recipe: Recipe) -> Self | None:
        """Return None for rows that a fit refuses, as it can say why."""
        counts = rows.counts
        (n, p), K = rows.X.shape[-2:], len(counts)
        one_class = replace(rows, codes=np.zeros_like(rows.codes), classes=rows.classes[:1])
        try:
            whole = Moments.of(one_class, "pooled")
            sample = Sample.of(whole, examine(whole, recipe), lambda: one_class, shrinks=True)
        except ValueError:
            return None
        unusual = is_unusual(whole.means, whole.squares, counts)
        unusual |= sample.held.distinct[..., 0] < n
        if unusual.all():
            return None
        units = sample.units
        if recipe.target == "identity":  # any multiple will do, and this one suits single precision
            units = np.broadcast_to(units.mean(axis=-1, keepdims=True), units.shape)
        scale = reciprocal(np.sqrt(units))
        axes = whole.scatter.spectrum(scale)
        centred = _centred(rows.X, whole)
        values, Z = axes.values[:, 0], axes.along((centred * scale)[:, None])[:, 0]

        # The largest eigenvalue of W, by which a fit judges its rank, is at least T's K-th.
        rounding = squared_norms(Z, axis=-2) * (values == 0)
        unusual |= rounding.max(axis=-1) > tolerances.RANK * values[:, -min(K, p)]
        held, v = HeldOut.by_class(counts), float(n - recipe.ddof * K)
        total = TotalSpectrum(values, Z, contrasts_of(counts), held, v, p)
        return cls(whole, centred, sample.units, scale, axes, total, unusual, recipe)

    @np.errstate(all="ignore")  # a fit whose numbers go wrong is marked
    def rules(self, codes: np.ndarray) -> Rules:
        """Fit each table under P labellings, of shape (P, n), which have the same class counts."""
        total, held, C = self.total, self.total.held, self.total.contrasts
        (T, n, p), P = self.centred.shape, len(codes)
        order = codes.astype(np.int8).argsort(axis=-1, kind="stable")  # bytes sort quickest
        U = between_rows(total.rows, codes, C)
        between = between_rows(self.centred, codes, C)
        squares = self.whole.squares[:, None] - squared_norms(between, axis=-2)

        to_beat = np.full((T, P), np.inf)
        if self.recipe.target == "diagonal" and is_scarce(n, p):
            variances, rival, loss = self._diagonal(C @ between, squares, order)
            to_beat = loss + CLEARLY
        g, is_diagonal, unsafe = choose(total, U, order, to_beat)

        # Score the winner again, in double precision, and take its slopes back to the columns.
        scored = total.left_out(U, order, g[..., None])
        gaps = scored.gaps[:, :, 0]
        scores = np.where(held.member, 0, gaps) if held.one_rival else gaps
        evidence = LeftOut(scores, scored.trace[:, :, 0] / (2 * held.counts))
        solved = (scored.mixing @ scored.solved).reshape(T, 1, -1, U.shape[-1])
        UH = (self.axes.combine(solved)[:, 0] * self.scale).reshape(between.shape)
        unsafe |= ~is_diagonal & ~self._is_firm(g, scored.remainder[..., 0], scored.left[:, :, 0])
        if is_diagonal.any():
            evidence = LeftOut.joined([evidence.alone(), rival]).pick(1 * is_diagonal)
            UH = np.where(is_diagonal[..., None, None], between / variances, UH)

        # The means are CU, and a rule is linear about the midpoint of two of them.
        calibration = calibration_of(evidence, held)
        factor, offsets = calibration.factor, calibration.offsets[..., 0, :]
        weights = factor * ((C[1:] - C[0]) @ UH)
        midpoints = (C[1:] + C[0]) / 2 @ between
        constant = offsets[..., 1:] - offsets[..., :1] - np.vecdot(weights, midpoints)
        unsafe |= self.unusual[:, None] | ~np.isfinite(constant).all(axis=-1)
        unsafe |= (squares < _FIRM * self.whole.squares[:, None]).any(axis=-1)
        return Rules(weights, constant, np.where(is_diagonal, 1, g), unsafe, factor)

    def _is_firm(self, g: np.ndarray, remainder: np.ndarray, left: np.ndarray) -> np.ndarray:
        """Tell where the chosen covariance is far from singular, even without any one row."""
        values = self.total.values
        least = values[:, :1] + g * values.sum(axis=-1, keepdims=True) / self.total.columns
        well_conditioned = remainder * least > _CONDITIONED * values[:, -1:]
        return np.asarray(well_conditioned & (np.minimum(remainder, left.min(axis=-1)) > _FIRM))

    def _diagonal(
        self, means: np.ndarray, squares: np.ndarray, order: np.ndarray
    ) -> tuple[np.ndarray, LeftOut, np.ndarray]:
        """Return the variances of diagonal LDA, the evidence on it, and its loss."""
        held = self.total.held
        classes = np.arange(len(held.counts))
        variances = squares[..., None, :] / self.total.freedom

        def rival_of(some: slice) -> tuple[np.ndarray, ...]:
            centres, scatter = means[:, some], Diagonal(squares[:, some, None])
            moments = Moments(classes, held.counts, centres, 0 * centres, scatter)
            residuals = self.centred.take(order[some], axis=1)
            residuals -= centres.take(held.codes, axis=-2)
            sample = Sample(held, lambda rows: residuals[..., rows, :], self.units[:, None])
            least, rival, loss = diagonal_rival(moments, variances[:, some], sample)
            return np.maximum(variances[:, some], least), rival.scores[0], rival.bias[0], loss

        blocks = spans(len(order), max(1, CELLS // (4 * self.centred.size)))
        fields = zip(*map(rival_of, blocks), strict=True)
        floored, scores, bias, loss = (np.concatenate(field, axis=1) for field in fields)
        return floored, LeftOut(scores, bias).alone(), loss


def learned_stack(rows: Rows, recipe: Recipe) -> Stacked:
    """Fit tables of shape (B, n, p), whose rows have no weights, on their own labels."""
    (B, n, p), K = rows.X.shape, len(rows.classes)
    tables = Unlabelled.of(rows, recipe)
    if tables is None:
        return Stacked(np.zeros((B, K - 1, p)), np.zeros((B, K - 1)), np.ones(B, bool))
    weights, constant, g, unsafe, _ = (each[:, 0] for each in tables.rules(rows.codes[None]))
    if recipe.too_few_rows(n - K, p) and g[~unsafe].any():
        warn(*shrinkage_note(n, p, recipe, g[~unsafe]))
    return Stacked(weights, constant - np.vecdot(weights, tables.whole.means), unsafe)


@dataclass(frozen=True, eq=False)
class Relearned:
    """One fold, which serves a permutation test as `Relabelled` does."""

    train: Unlabelled
    test: np.ndarray  # (T, m, p), centred on the training rows

    @classmethod
    def of(cls, train: Rows, test: np.ndarray, recipe: Recipe) -> Self | None:
        """Return None if some table would need a refit under every labelling."""
        tables = Unlabelled.of(train, recipe)
        if tables is None or tables.unusual.any():
            return None
        return cls(tables, _centred(test, tables.whole))

    def log_densities(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores, (T, P, rows, K), and which of the P labellings need a refit."""
        return self.under(self.train.rules(codes))

    def under(self, rules: Rules) -> tuple[np.ndarray, np.ndarray]:
        """Return the same, given their rules."""
        weights, constant, _, unsafe, _ = rules
        weights[unsafe], constant[unsafe] = 0, 0
        T, P, J, p = weights.shape
        scores = np.zeros((T, P, J + 1, self.test.shape[-2]))
        scores[:, :, 1:] = (weights.reshape(T, -1, p) @ self.test.mT).reshape(T, P, J, -1)
        scores[:, :, 1:] += constant[..., None]
        return scores.mT, np.asarray(unsafe.any(axis=0))


def _centred(X: np.ndarray, whole: Moments) -> np.ndarray:
    centred = as_float(X) - whole.origin
    centred -= whole.offset
    return np.asarray(centred)
