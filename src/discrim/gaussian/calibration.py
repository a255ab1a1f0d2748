"""Calibration: a factor on the log densities, and an offset for each class."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from discrim.core.arrays import like
from discrim.core.types import Array, DType
from discrim.gaussian.densities import Form
from discrim.gaussian.forms import Contrast, Polynomial


@dataclass(frozen=True, eq=False)
class Calibration:
    """score_k = factor x log f_k + offset_k. Bayes' rule then takes the scores as log densities."""

    factor: np.ndarray  # (..., 1, 1): one over the temperature
    offsets: np.ndarray  # (..., 1, K)

    def __call__(self, scores: Array) -> Array:
        """Calibrate log densities of shape (..., n, K)."""
        factor = like(self.factor, scores, scores.dtype)
        return scores * factor + like(self.offsets, scores, scores.dtype)

    def pick(self, i: int) -> Self:
        """Return one of a batch."""
        return type(self)(self.factor[i], self.offsets[i])

    def after(self, form: Form) -> Form:
        """Return the form whose values are the calibrated ones."""
        return self.within(form) if isinstance(form, Polynomial) else _Calibrated(form, self)

    def within(self, form: Polynomial) -> Polynomial:
        """Take the calibration into a polynomial's coefficients, where it costs nothing."""
        factor = like(self.factor, form.linear)
        offsets = np.diff(self.offsets) if isinstance(form, Contrast) else self.offsets
        constant = form.constant * factor + like(offsets, factor)
        square = None if form.square is None else form.square * factor
        return replace(form, linear=form.linear * factor, constant=constant, square=square)


@dataclass(frozen=True, eq=False)
class _Calibrated:
    form: Form
    calibration: Calibration

    @property
    def centre(self) -> Array:
        return self.form.centre

    @property
    def spread(self) -> Array:
        return self.form.spread

    def __call__(self, X: Array) -> Array:
        return self.calibration(self.form(X))

    def block_size(self, X: Array) -> int:
        return self.form.block_size(X)

    def for_dtype(self, dtype: DType) -> Self:
        return replace(self, form=self.form.for_dtype(dtype))
