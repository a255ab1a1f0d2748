"""The equations of a Newton step on v = (w, b): (R + Z'DZ) dv = r, R = diag(1, ..., 1, 0)."""

import numpy as np

from discrim.kernel.svm.jit import compiled_sums


@compiled_sums
def factor(A: np.ndarray) -> None:
    """Overwrite the lower triangle of A with L, where LL' = R + A.

    Near the optimum A's rounding can swamp a pivot. LAPACK would fail there; an infinite pivot
    leaves that variable out of the step instead (Wright, 1999).
    """
    for i in range(len(A)):
        A[i, i] += i < len(A) - 1
        for j in range(i + 1):
            known = 0.0
            for k in range(j):
                known += A[i, k] * A[j, k]
            rest = A[i, j] - known
            if j < i:
                A[i, j] = rest / A[j, j]
            else:
                A[i, i] = np.sqrt(rest) if rest > 1e-15 * A[i, i] else np.inf


@compiled_sums
def solve(L: np.ndarray, x: np.ndarray) -> None:
    """Overwrite x with the solution of LL'x = x."""
    for i in range(len(x)):
        known = 0.0
        for k in range(i):
            known += L[i, k] * x[k]
        x[i] = (x[i] - known) / L[i, i]
    for i in range(len(x) - 1, -1, -1):
        x_i = x[i] = x[i] / L[i, i]
        for k in range(i):
            x[k] -= L[i, k] * x_i
