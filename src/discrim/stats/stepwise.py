"""Stepwise selection of columns by Wilks' lambda, from the moments.

Lambda is det W / det T over the chosen columns. One more column multiplies it by w / t, the
column's residual sums of squares on the others within classes and in total, and

    F = (t / w - 1) (N - K - m) / (K - 1)        with m other columns chosen.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, fdtri

from discrim.core import tolerances
from discrim.core.arrays import like, reciprocal, squared_norms, to_host
from discrim.core.notes import warn
from discrim.gaussian.screening import screen
from discrim.moments.moments import Moments

# The limits of SPSS, which let in one column of noise in twenty.
F_ENTER, F_REMOVE = 3.84, 2.71
# They suit a table of few columns, or of many degrees of freedom for each.
_FEW_COLUMNS, _ROWS_PER_COLUMN = 20, 10
# For any other, this is the chance that a step lets in noise, over all the columns together.
_LEVEL = 0.1


def default_f_enter(moments: Moments) -> float:
    """Return SPSS's F to enter, or for a wide table the F that Bonferroni's bound asks."""
    p = np.count_nonzero(screen(moments.pooled()).keep)
    v = moments.degrees_of_freedom()
    if p <= _FEW_COLUMNS or v >= _ROWS_PER_COLUMN * p or v <= 0:
        return F_ENTER
    df1 = np.count_nonzero(moments.counts) - 1
    return max(F_ENTER, float(fdtri(df1, v, 1 - _LEVEL / p)))


class Step(NamedTuple):
    """One column entered or removed: its F test, and Wilks' lambda afterwards."""

    step: int
    action: str
    feature: int | str
    F: float
    df1: int
    df2: float
    p: float
    wilks: float


@dataclass(frozen=True)
class Stepwise:
    """The rules of the search, which `StepwiseSelector` documents."""

    direction: str
    f_enter: float
    f_remove: float
    tolerance: float
    max_features: int | None

    def run(self, moments: Moments) -> tuple[np.ndarray, list[Step]]:
        """Return the sorted positions of the chosen columns, and the steps that led there."""
        search = _Search(moments, self.tolerance)
        most = self.max_features or moments.n_features
        if self.direction == "backward":
            search.enter_all()
            while search.remove(np.inf if len(search.chosen) > most else self.f_remove):
                pass
        else:
            while len(search.chosen) < most and search.enter(self.f_enter):
                while self.direction == "both" and search.remove(self.f_remove):
                    pass
        if not search.chosen:
            if not search.enter(-np.inf):
                raise ValueError("No column can be selected: none varies, or rows are too few.")
            text = f"No column reaches f_enter={self.f_enter:g}."
            warn("no column enters", f"{text} The best one is kept, though it may be noise.")
        return np.sort(search.chosen), search.steps


class _Regression:
    """The regression of every column on the m chosen ones, in a matrix A of products.

    It holds G with G'G = A[chosen, chosen]^-1, and Q = G A[chosen, :]. A step then takes one row
    of A and m p operations, so wide data never need all of A.
    """

    def __init__(self, row: Callable[[int], np.ndarray], squares: np.ndarray) -> None:
        self.row = row
        self.residual = squares.copy()
        self.m = 0
        self._G = np.zeros((0, 0))
        self._Q = np.zeros((0, len(squares)))

    @property
    def inflation(self) -> np.ndarray:
        """One over each chosen column's residual on the other chosen ones."""
        return squared_norms(self._G[: self.m, : self.m], axis=-2)

    def coefficients(self, j: int) -> np.ndarray:
        return self._Q[: self.m, j] @ self._G[: self.m, : self.m]

    def add(self, j: int) -> None:
        m = self.m
        root = np.sqrt(self.residual[j])
        if m == len(self._G):
            self._G = np.pad(self._G, (0, m + 8))
            self._Q = np.pad(self._Q, ((0, m + 8), (0, 0)))
        self._G[:m, m] = 0
        self._G[m, : m + 1] = np.append(-self.coefficients(j), 1) / root
        self._Q[m] = (self.row(j) - self._Q[:m, j] @ self._Q[:m]) / root
        self.residual -= self._Q[m] ** 2
        self.m += 1

    def drop(self, i: int) -> None:
        """Reflect all of the i-th chosen column's part into the last row, and let that row go."""
        G, Q = self._G[: self.m, : self.m], self._Q[: self.m]
        mirror = G[:, i].copy()
        mirror[-1] += np.copysign(np.linalg.norm(mirror), mirror[-1])
        for rows in (G, Q):
            rows -= np.outer(mirror * (2 / (mirror @ mirror)), mirror @ rows)
        G[:, i:-1] = G[:, i + 1 :]
        self.residual += Q[-1] ** 2
        self.m -= 1


class _Search:
    """The chosen columns, with W and T on the scale of the within-class correlations."""

    def __init__(self, moments: Moments, tolerance: float) -> None:
        moments = moments.pooled()
        columns = screen(moments)
        self.names = moments.names
        self.v = moments.degrees_of_freedom()
        self.df1 = int(np.count_nonzero(moments.counts)) - 1
        scale = reciprocal(np.sqrt(columns.squares + columns.floor * max(self.v, 1)))
        means = to_host(moments.centred_means) * np.sqrt(moments.counts)[:, None] * scale
        varying = scale * (columns.squares > 0)

        def within(j: int) -> np.ndarray:
            unit = 1.0 * (np.arange(len(scale)) == j)
            row = moments.scatter.times(like(unit[None, None], moments.origin))
            return np.where(unit, 1.0, to_host(row).ravel() * varying * varying[j])

        self.W = _Regression(within, 1.0 * columns.keep)
        squares = columns.keep + squared_norms(means, axis=-2)
        self.T = _Regression(lambda j: within(j) + means[:, j] @ means, squares)
        self.least = np.maximum(tolerance, tolerances.CLEAR * columns.tolerance)
        self.chosen: list[int] = []
        self.steps: list[Step] = []
        self.wilks = 1.0

    def enter(self, threshold: float) -> bool:
        """Enter the column with the largest F, if that reaches the threshold."""
        df2 = self.v - len(self.chosen)
        eligible = (self.W.residual > self.least) & (df2 > 0)
        eligible[self.chosen] = False
        F = np.maximum(self.T.residual * reciprocal(self.W.residual) - 1, 0) * df2 / self.df1
        while eligible.any() and F[eligible].max() >= threshold:
            j = int(np.argmax(eligible & (F[eligible].max() * (1 - tolerances.TIE) <= F)))
            if self._tolerable(j):
                self._add(j)
                self._record("enter", j, F[j], df2)
                return True
            eligible[j] = False
        return False

    def enter_all(self) -> None:
        """Enter, in order, every column that passes the tolerance."""
        p = np.count_nonzero(self.W.residual)
        if p > self.v:
            raise ValueError(
                f"direction='backward' starts from all {p} columns, and the rows leave only "
                f"{self.v:g} degrees of freedom. Use 'forward' or 'both'."
            )
        for j in range(len(self.least)):
            if self.W.residual[j] > self.least[j] and self._tolerable(j):
                self._add(j)

    def remove(self, threshold: float) -> bool:
        """Remove the column with the smallest F, if that is under the threshold. One stays."""
        if len(self.chosen) < 2:
            return False
        df2 = self.v - len(self.chosen) + 1
        factors = self.W.inflation / self.T.inflation
        i = int(factors.argmin())
        F = max(factors[i] - 1, 0) * df2 / self.df1
        if not threshold * (1 - tolerances.TIE) > F:  # a tie could enter and leave for ever
            return False
        self.W.drop(i)
        self.T.drop(i)
        self.wilks *= factors[i]
        self._record("remove", self.chosen.pop(i), F, df2)
        return True

    def _tolerable(self, j: int) -> bool:
        """Tell whether the chosen columns would all still pass the tolerance beside column j."""
        inflation = self.W.inflation + self.W.coefficients(j) ** 2 / self.W.residual[j]
        return bool((inflation * self.least[self.chosen] < 1).all() and self.T.residual[j] > 0)

    def _add(self, j: int) -> None:
        self.wilks *= self.W.residual[j] / self.T.residual[j]
        self.W.add(j)
        self.T.add(j)
        self.chosen.append(j)

    def _record(self, action: str, j: int, F: float, df2: float) -> None:
        test = float(F), self.df1, df2, float(fdtrc(self.df1, df2, F))
        feature = self.names[j] if self.names else j
        self.steps.append(Step(len(self.steps) + 1, action, feature, *test, float(self.wilks)))
