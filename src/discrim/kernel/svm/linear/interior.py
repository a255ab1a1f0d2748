"""The linear SVM by Mehrotra's interior-point method, whose speed ignores the columns' units.

With rows z = y (x, 1) and v = (w, b), the optimum satisfies

    (w, 0) = Z'alpha,    Z v - 1 + xi = s,    alpha s = 0,    u xi = 0,    u = C - alpha,

with alpha, u, the slack xi and the surplus s not negative. Each iteration relaxes the two products
to mu times the row's weight, and takes a Newton step through p + 1 normal equations.
"""

import numpy as np

from discrim.kernel.svm.algebra import scatter
from discrim.kernel.svm.jit import compiled_sums
from discrim.kernel.svm.job import Job
from discrim.kernel.svm.linear.normal_equations import factor, solve
from discrim.kernel.svm.primitives import larger, scratch, smaller

MAX_ITERATIONS = 200
DUALITY_GAP = 1e-10  # relative to the objective


def interior_point(
    Z: np.ndarray, C: np.ndarray, weights: np.ndarray, v: np.ndarray, mu: float, job: Job
) -> tuple[np.ndarray, np.ndarray, int, float]:
    """Return (v, alpha, iterations, relative duality gap), starting from v and mu.

    alpha comes near its bounds but is never on them.
    """
    Zt = np.ascontiguousarray(Z.T)
    v = v.copy()
    state, root = np.empty((4, len(C))), np.empty(len(C))
    _start(1 - Z @ v, C, mu * weights, state, root)
    scaled, room = Zt * root, np.empty((9, len(C)))
    gap, iterations, careful = np.inf, 0, False
    while gap > DUALITY_GAP and iterations < min(MAX_ITERATIONS, job.max_steps or MAX_ITERATIONS):
        job.checkpoint(gap)
        L = scatter(scaled, job)
        factor(L)
        last_gap = gap
        gap = _step(Zt, weights, L, v, state, scaled, careful, room)
        # Mehrotra's long steps can cycle, so a step that gains little is followed by a shorter one.
        careful = iterations > 10 and gap > 0.9 * last_gap
        iterations += 1
    return v, state[0], iterations, gap


@compiled_sums
def _start(
    r: np.ndarray, C: np.ndarray, products: np.ndarray, state: np.ndarray, root: np.ndarray
) -> None:
    """Set (alpha, u, s, xi) from xi - s = r and the given products, and `root` to D^1/2."""
    for i in range(len(r)):
        t, half = products[i] / C[i], abs(r[i]) / 2
        least = t + t * t / (np.sqrt(t * t + half * half) + half)
        s, xi = least + larger(-r[i], 0.0), least + larger(r[i], 0.0)
        state[0, i], state[1, i] = products[i] / s, products[i] / xi
        state[2, i], state[3, i] = s, xi
        root[i] = np.sqrt(products[i] / (s * s + xi * xi))


@compiled_sums
def _step(
    Zt: np.ndarray,
    weights: np.ndarray,
    L: np.ndarray,
    v: np.ndarray,
    state: np.ndarray,
    scaled: np.ndarray,
    careful: bool,
    room: np.ndarray,
) -> float:
    """Advance v and (alpha, u, s, xi), given L; leave the next (D^1/2 Z)' in `scaled`."""
    m, n = Zt.shape
    alpha, u, s, xi = state[0], state[1], state[2], state[3]

    margin, d, h, pull = room[0], room[1], room[2], room[3]
    d_alpha, d_s, d_xi, d_v = room[4], room[5], room[6], scratch(m, np.float64)
    aim_s, aim_xi = room[7], room[8]  # what s and xi would be if alpha stood still
    _product(Zt, v, margin)
    gap = total = length = 0.0
    for i in range(n):
        d[i] = alpha[i] * u[i] / (s[i] * u[i] + xi[i] * alpha[i])
        aim_s[i] = aim_xi[i] = 0.0
        gap += alpha[i] * s[i] + u[i] * xi[i]
        total += 2 * weights[i]

    for predicting in (True, False):
        for i in range(n):
            h[i] = 1 - margin[i] + aim_s[i] - aim_xi[i]
            pull[i] = alpha[i] + d[i] * h[i]
        for j in range(m):
            right = -v[j] if j < m - 1 else 0.0
            for i in range(n):
                right += Zt[j, i] * pull[i]
            d_v[j] = right
        solve(L, d_v)
        _product(Zt, d_v, pull)
        steepest = 1e-3  # the largest relative fall of a variable that must stay positive
        for i in range(n):
            d_alpha[i] = d[i] * (h[i] - pull[i])
            d_s[i] = aim_s[i] - s[i] - s[i] * d_alpha[i] / alpha[i]
            d_xi[i] = aim_xi[i] - xi[i] + xi[i] * d_alpha[i] / u[i]
            pull[i] = larger(
                larger(-d_alpha[i] / alpha[i], d_alpha[i] / u[i]),
                larger(-d_s[i] / s[i], -d_xi[i] / xi[i]),
            )
        for i in range(n):
            steepest = larger(steepest, pull[i])
        length = smaller(1.0, (0.9 if careful else 0.995) / steepest)
        if predicting:
            reached = 0.0
            for i in range(n):
                reached += (alpha[i] + length * d_alpha[i]) * (s[i] + length * d_s[i])
                reached += (u[i] - length * d_alpha[i]) * (xi[i] + length * d_xi[i])
            mu = gap / total * larger((reached / gap) ** 3, 0.3 * careful)
            trust = 0.0 if careful else 1.0
            for i in range(n):
                aim_s[i] = (mu * weights[i] - trust * d_alpha[i] * d_s[i]) / alpha[i]
                aim_xi[i] = (mu * weights[i] + trust * d_alpha[i] * d_xi[i]) / u[i]

    gap = objective = 0.0
    for i in range(n):
        alpha[i], u[i] = alpha[i] + length * d_alpha[i], u[i] - length * d_alpha[i]
        s[i], xi[i] = s[i] + length * d_s[i], xi[i] + length * d_xi[i]
        gap += alpha[i] * s[i] + u[i] * xi[i]
        objective += alpha[i]
        d[i] = np.sqrt(alpha[i] * u[i] / (s[i] * u[i] + xi[i] * alpha[i]))
    for j in range(m):
        v[j] += length * d_v[j]
        for i in range(n):
            scaled[j, i] = Zt[j, i] * d[i]
    return gap / objective


@compiled_sums
def _product(Zt: np.ndarray, v: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = 0.0
    for j in range(len(v)):
        v_j = v[j]
        for i in range(len(out)):
            out[i] += Zt[j, i] * v_j
