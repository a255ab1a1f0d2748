"""A quick, rough linear SVM that tells which rows lie near the margin.

The hinge is rounded off over a band |r| < width / 2, where r = 1 - z.v is a row's shortfall from
the margin. The objective is then smooth, alpha = C clip(r / width + 1/2, 0, 1), and only rows in
the band add curvature. Newton's method follows the optimum as the band narrows.
"""

import numpy as np

from discrim.kernel.svm.algebra import scatter
from discrim.kernel.svm.jit import compiled_sums
from discrim.kernel.svm.job import Job
from discrim.kernel.svm.linear.normal_equations import factor, solve
from discrim.kernel.svm.primitives import larger, smaller

MAX_STEPS = 40


def rough_solution(
    Z: np.ndarray, C: np.ndarray, near: int, job: Job
) -> tuple[np.ndarray, np.ndarray]:
    """Return v and r, accurate enough to pick the `near` rows nearest the margin."""
    n, m = Z.shape
    ridge = np.append(np.ones(m - 1), 0.0)
    v, r, alpha = np.zeros(m), np.ones(n), 0.9 * C
    width, band, hessian = 2.5, np.arange(n), np.zeros((m, m))
    for _ in range(MAX_STEPS):
        job.checkpoint()
        stride = max(1, len(band) // (2 * near))
        rows = Z[band[::stride]]
        rows *= np.sqrt(C[band[::stride]] * (stride / width))[:, None]
        hessian = scatter(rows.T, job) + hessian / 20  # the old one covers what this sample misses
        step = alpha @ Z - ridge * v
        L = hessian.copy()
        factor(L)
        solve(L, step)
        rise = Z @ step
        length, moved = _line_search(r, rise, C, width, v[:-1] @ step[:-1], step[:-1] @ step[:-1])
        v += length * step
        distance = np.abs(r)
        sample = distance[:: max(1, near // 64)]
        k = len(sample) * near // n
        least = 2 * np.partition(sample, k)[k]
        if (least > 0.7 * width and moved < 0.1 * width) or not least > 1e-9:
            break
        width = max(0.4 * width, least)
        _set_alpha(r, C, width, alpha)
        band = (distance < width / 2).nonzero()[0]
    return v, r


@compiled_sums
def _set_alpha(r: np.ndarray, C: np.ndarray, width: float, alpha: np.ndarray) -> None:
    for i in range(len(r)):
        alpha[i] = C[i] * smaller(larger(r[i] / width + 0.5, 0.0), 1.0)


@compiled_sums
def _line_search(
    r: np.ndarray, rise: np.ndarray, C: np.ndarray, width: float, slope: float, curvature: float
) -> tuple[float, float]:
    """Move r to near the minimum along a step: (its length, the typical move within the band).

    `slope` and `curvature` are those of |w|^2 / 2. Newton's method, kept within a bracket.
    """
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(30):
        first, second = slope + length * curvature, curvature
        for i in range(len(r)):
            share = (r[i] - length * rise[i]) * (1 / width) + 0.5
            first -= C[i] * smaller(larger(share, 0.0), 1.0) * rise[i]
            second += C[i] * rise[i] ** 2 * (1 / width) * (abs(share - 0.5) < 0.5)
        low, high = (length, high) if first < 0 else (low, length)
        guess = length - first / second
        if not low < guess < high:
            guess = smaller((low + high) / 2, 4 * length)
        settled, length = abs(guess - length) < 0.1 * length, guess
        if settled:
            break
    square = count = 0.0
    for i in range(len(r)):
        r[i] -= length * rise[i]
        inside = abs(r[i]) < width / 2
        square, count = square + inside * rise[i] ** 2, count + inside
    return length, length * np.sqrt(square / larger(count, 1.0))
