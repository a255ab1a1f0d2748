"""Rows that a Gaussian sample with a given scatter might have held.

Given its scatter W = R'R, a Gaussian sample of v rows is QR for a uniformly random frame Q. So
z = uR, with u on the unit sphere in v dimensions, is a fair draw of one row, and W - zz' is the
scatter of the others.
"""

import numpy as np

from discrim.core.arrays import reciprocal, squared_norms
from discrim.gaussian.screening import Columns
from discrim.moments.scatter import Scatter


def root_of(scatter: Scatter, columns: Columns) -> np.ndarray:
    """Return independent rows R, such that R'R is the one matrix of a scatter."""
    lengths = np.sqrt(columns.squares * columns.keep)
    # On the host, since each library gives the eigenvectors other signs, and so other draws.
    spectrum = scatter.to_device(lengths).spectrum(reciprocal(lengths)[None])
    values = spectrum.values[0]
    return spectrum.combine(np.diag(np.sqrt(values))[None, values > 0])[0] * lengths


def drawn_residuals(root: np.ndarray, v: float, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `count` independent draws of z."""
    u = rng.standard_normal((count, len(root)))
    rest = rng.gamma(max(v - len(root), 0) / 2, 2, count)
    return (u / np.sqrt(squared_norms(u) + rest)[:, None]) @ root
