"""R2Y and Q2 under shuffled labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import as_float
from discrim.core.blocks import HOST_CELLS, spans
from discrim.core.rows import Rows
from discrim.core.shuffles import orders_within, shuffled, whole_groups
from discrim.core.threads import parallel_map
from discrim.moments.moments import Moments
from discrim.pls.components import Settings
from discrim.pls.gaps import filled
from discrim.pls.latent import Totals
from discrim.pls.relabelling import Refits
from discrim.pls.validation import Validation


@dataclass(frozen=True, eq=False)
class Shuffles:
    """The true labels, and then each shuffle of them."""

    agreement: np.ndarray  # the share of the rows that have their true label
    values: np.ndarray  # (1 + shuffles, 2): R2Y and Q2 with the model's number of components
    # The same with each labelling's own choice of that number. Only so is the test exact.
    chosen: np.ndarray

    @classmethod
    def of(
        cls,
        rows: Rows,
        settings: Settings,
        groups: np.ndarray | None,
        count: int,
        rng: np.random.Generator,
    ) -> Self:
        """Refit on `count` shuffles of the labels of rows without weights."""
        rows = Rows(as_float(rows.X), rows.codes, None, rows.classes)
        if np.isnan(rows.X).any():
            rows = filled(rows)
        totals = Totals.of(Moments.of(rows, "pooled"))
        validation = Validation.of(rows, totals, settings, groups, many=True)
        if validation is None:
            raise ValueError("The rows take too few distinct values for any to be held out.")
        refits = Refits.of(rows, rows.X[:1], totals, settings, validation)

        def dealt_for(codes: np.ndarray) -> Validation:
            """Return the folds of a fit on these labels."""
            if not validation.confines(codes[None])[0]:
                return validation
            return Validation.of(replace(rows, codes=codes), totals, settings, groups) or validation

        used = int(dealt_for(rows.codes).trial(rows.codes[None]).counts[0])

        def measure(codes: np.ndarray, folds: Validation) -> np.ndarray:
            trial = folds.trial(codes, least=used)
            r2y = refits.r2y(codes, max(used, trial.counts.max()))
            fixed, own = np.full(len(codes), used), trial.counts
            found = [_at(each, counts) for counts in (fixed, own) for each in (r2y, trial.q2)]
            return np.column_stack([(codes == rows.codes).mean(axis=1), *found])

        def measure_batch(codes: np.ndarray) -> np.ndarray:
            found = np.empty((len(codes), 5))
            confined = validation.confines(codes)
            if not confined.all():
                found[~confined] = measure(codes[~confined], validation)
            for i in np.flatnonzero(confined):
                found[i] = measure(codes[i, None], dealt_for(codes[i]))
            return found

        parts = []
        for labellings in _labellings(rows.codes, groups, count, rng):
            parts += parallel_map(measure_batch, refits.batches(labellings))
        table = np.concatenate(parts)
        return cls(table[:, 0], table[:, 1:3], table[:, 3:])

    @property
    def p_values(self) -> np.ndarray:
        """For R2Y and Q2, the share of the labellings, the true one included, that do as well."""
        return np.mean(self.chosen >= self.chosen[0] - tolerances.TIE, axis=0)


def _at(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return values[counts.clip(max=len(values)) - 1, np.arange(len(counts))]


def _labellings(
    codes: np.ndarray, groups: np.ndarray | None, count: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield the true labels, and then batches of shuffles.

    Labels move within each group. Where most rows are in groups of one class, those swap labels.
    """
    yield codes[None]
    cells = np.zeros_like(codes) if groups is None else np.unique(groups, return_inverse=True)[1]
    whole = whole_groups(codes, cells)
    for some in spans(count, 1 + HOST_CELLS // len(codes)):
        orders = orders_within(cells, some.stop - some.start, rng)
        yield np.array([shuffled(codes, order, cells, whole, rng) for order in orders])
