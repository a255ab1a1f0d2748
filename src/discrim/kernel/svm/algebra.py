"""The two long steps of Newton's method, shared among a job's threads."""

from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from discrim.core.blocks import spans
from discrim.kernel.svm.job import Job

BAND = 256  # columns of the Cholesky factor found at a time


def scatter(St: np.ndarray, job: Job) -> np.ndarray:
    """Return S'S, given S transposed."""
    m, n = St.shape
    if job.team.size == 1 or m * m * n < 2e7:
        return St @ St.T
    parts = [St[:, span] for span in spans(n, -(-n // job.team.size))]
    return np.sum(job.team.map(lambda part: part @ part.T, parts), axis=0)


def cholesky(A: np.ndarray, job: Job) -> None:
    """Overwrite the lower triangle of A with L, where LL' = A, or raise LinAlgError.

    SciPy's would hold the GIL throughout, and NumPy's would make two copies.
    """
    for band in spans(len(A), BAND):
        known = A[band, : band.start]
        A[band, band] = np.linalg.cholesky(A[band, band] - known @ known.T)
        below = np.array_split(A[band.stop :], max(job.team.size, (len(A) - band.stop) // BAND))
        job.team.map(partial(_fill_band, band, known, A[band, band]), below)


def _fill_band(band: slice, known: np.ndarray, corner: np.ndarray, rows: np.ndarray) -> None:
    if len(rows):
        rest = rows[:, band] - rows[:, : band.start] @ known.T
        rows[:, band] = solve_triangular(corner, rest.T, lower=True, check_finite=False).T
