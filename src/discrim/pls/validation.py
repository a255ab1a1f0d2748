"""The cross-validation inside a fit: Q2, the number of components, and held-out predictions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import reciprocal
from discrim.core.rows import Rows
from discrim.gaussian.calibration import Calibration
from discrim.pls.choice import Curve, fewest_good, may_improve
from discrim.pls.components import STAGES, Components, Settings, distinct_indicators
from discrim.pls.dealing import are_several, deal, in_one_cell
from discrim.pls.folds import Centred, FoldFits, Folds
from discrim.pls.latent import Totals, beyond_rounding
from discrim.pls.rule import Rule


class Trial(NamedTuple):
    """Each number of components, tried under P labellings."""

    fits: FoldFits
    q2: np.ndarray  # (A, P)
    errors: np.ndarray  # (A, P): its standard error
    counts: np.ndarray  # (P,): the number in use

    def updated(self, some: np.ndarray, later: "Trial") -> "Trial":
        """Take some labellings from a trial of more components. Of those, the others get zeros."""
        if some.all():
            return later

        def joined(old: np.ndarray, new: np.ndarray) -> np.ndarray:
            folds = (slice(None),) if old.ndim > 2 else ()
            both = np.zeros((max(len(old), len(new)), *old.shape[1:]))
            both[: len(old)] = old
            both[: len(new), *folds, some] = new
            return both

        old, new = self.fits, later.fits
        components = Components(*map(joined, old.components, new.components))
        sums, scores = joined(old.sums, new.sums), joined(old.scores, new.scores)
        counts = self.counts.copy()
        counts[some] = later.counts
        fits = FoldFits(components, sums, old.counts, scores)
        return Trial(fits, joined(self.q2, later.q2), joined(self.errors, later.errors), counts)


@dataclass(frozen=True, eq=False)
class Validation:
    """The inner folds of some rows. Methods take P labellings of them, as `codes` (P, n)."""

    folds: Folds
    evidence: np.ndarray  # (n,)
    grouped: bool  # whether whole groups are held out

    @classmethod
    def of(
        cls,
        rows: Rows,
        totals: Totals,
        settings: Settings,
        groups: np.ndarray | None = None,
        many: bool = False,
    ) -> Self | None:
        """Take rows that all have weight. Return None if none can be held out."""
        dealt = deal(rows, totals, groups, blind=many)
        if dealt is None:
            return None
        folds = Folds.of(Centred.of(rows, totals), dealt.held, settings, many)
        return cls(folds, dealt.evidence, are_several(groups))

    def confines(self, codes: np.ndarray) -> np.ndarray:
        """Mark the labellings that leave a class in one fold, and so would be dealt otherwise."""
        if not self.grouped:
            return np.zeros(len(codes), bool)
        fold, K = self.folds.training.argmin(axis=0), codes.max() + 1
        # A class of one row stays where it is.
        sizes = [np.bincount(each, minlength=K)[in_one_cell(each, fold, K)] for each in codes]
        return np.array([(each > 1).any() for each in sizes])

    def trial(self, codes: np.ndarray, least: int = 1) -> Trial:
        """Try the number of components that is given, or else at `least` so many and choose."""
        given = self.folds.settings.count
        if given:
            fits = self.folds.fit(codes, given)
            return Trial(fits, *self._q2(fits, codes), np.full(len(codes), given))
        return self._choose(codes, least, STAGES)

    def _choose(self, codes: np.ndarray, least: int, stages: tuple[int, ...]) -> Trial:
        """Try the first stage, and the later ones for the labellings that need them."""
        most = stages[0]
        fits = self.folds.fit(codes, most)
        q2, accuracy = self._q2(fits, codes), self._accuracy(fits, codes)
        trial = Trial(fits, *q2, fewest_good(q2, accuracy))
        if len(fits.sums) < most or len(stages) == 1:
            return trial
        undecided = may_improve(q2, accuracy)
        again = undecided | (least > most)
        if not again.any():
            return trial
        longer = trial.updated(again, self._choose(codes[again], least, stages[1:]))
        return longer._replace(counts=np.where(undecided, longer.counts, trial.counts))

    def _q2(self, fits: FoldFits, codes: np.ndarray) -> Curve:
        """Return 1 - PRESS / TSS of the standardised indicators."""
        member = self._indicators(fits, codes)
        weights = self.folds.held_weights[:, None, None]
        counts = np.sum(member * weights, axis=(0, -1))
        shares = counts / weights.sum()
        units = reciprocal(counts * (1 - shares))

        def squares(errors: np.ndarray) -> np.ndarray:
            return np.vecdot(np.vecdot(errors * weights, errors), units)

        press = [squares(member - predicted) for predicted in self._predicted(fits)]
        return Curve.of(np.array(press), squares(member - shares[..., None]))

    def _accuracy(self, fits: FoldFits, codes: np.ndarray) -> Curve:
        """Return the share of the rows whose own indicator is predicted highest."""
        member = self._indicators(fits, codes)
        weights = self.folds.held_weights[:, None]

        def missed(predicted: np.ndarray) -> np.ndarray:
            if predicted.shape[2] == 1:
                lead = np.where(member, predicted - 0.5, 0.5 - predicted)[:, :, 0]
                return np.vecdot(lead < -tolerances.TIE, weights)
            own = (predicted * member).sum(axis=2)
            return np.vecdot(own < predicted.max(axis=2) - tolerances.TIE, weights)

        losses = [missed(predicted) for predicted in self._predicted(fits)]
        return Curve.of(np.array(losses), weights.sum(axis=-1))

    def _indicators(self, fits: FoldFits, codes: np.ndarray) -> np.ndarray:
        """Return those of the held-out rows, (F, P, J, m)."""
        classes = np.arange(fits.counts.shape[-1])[distinct_indicators(fits.counts)]
        return codes[:, self.folds.positions].swapaxes(0, 1)[:, :, None] == classes[:, None]

    def _predicted(self, fits: FoldFits) -> Iterator[np.ndarray]:
        """Yield what one component, two and so on predict of them."""
        classes = distinct_indicators(fits.counts)
        predicted = (fits.counts[..., classes] / self.folds.sizes[..., None])[..., None]
        for scores, sums in zip(fits.scores, fits.sums, strict=True):
            predicted = predicted + sums[..., classes, None] * scores[:, :, None]
            yield predicted

    def predictions(self, trial: Trial) -> np.ndarray:
        """Return the held-out, centred predictions of all indicators but the first: (P, J, n)."""
        counts = self.folds.rows.totals.moments.counts
        shift = trial.fits.counts / self.folds.sizes[..., None] - counts / counts.sum()
        return self.by_row(predictions(trial.fits, trial.counts) + shift[..., 1:, None])

    def rule(self, trial: Trial, codes: np.ndarray) -> tuple[Rule, Calibration]:
        """Return the Gaussians that suit the held-out rows, and their calibration."""
        _, weights, totals = self.folds.rows
        predicted = self.predictions(trial)
        rule = Rule.held_out(predicted, codes, weights, totals.moments.counts)
        return rule, rule.calibration(predicted, codes, self.evidence)

    def distances(self, trial: Trial) -> np.ndarray:
        """Return each row's two distances when it is held out, (n, 2), under one labelling."""
        folds, count = self.folds, trial.counts[0]
        T, P = trial.fits.scores[:count, :, 0], trial.fits.components.loadings[:count]
        within = (T * T).sum(axis=0) * (folds.sizes - 1)
        overlap = P[:, :, 0].swapaxes(0, 1)
        twice_z_less_fit = 2 * folds.project(P)[:, :, 0] - np.einsum(
            "fab,bfm->afm", overlap @ overlap.mT, T
        )
        lengths = folds.held_lengths()
        beyond = beyond_rounding(lengths - (T * twice_z_less_fit).sum(axis=0), lengths)
        return np.sqrt(self.by_row(np.stack([within, beyond], axis=1)).clip(0)).T

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Put values of the held-out rows, (F, ..., m), in the order of the rows: (..., n)."""
        return np.moveaxis(values, 0, -2).reshape(*values.shape[1:-1], -1)[..., self._places]

    @cached_property
    def _places(self) -> np.ndarray:
        return self.folds.positions.ravel().argsort()[-len(self.evidence) :]


def predictions(fits: FoldFits, counts: np.ndarray) -> np.ndarray:
    """Return what the first `counts` (P,) components add to the indicators: (F, P, K - 1, m)."""
    used = np.arange(len(fits.sums))[:, None, None] < counts
    return np.einsum("afpk,afpm->fpkm", fits.sums[..., 1:] * used[..., None], fits.scores)
