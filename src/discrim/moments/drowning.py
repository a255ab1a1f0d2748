"""The refusal of huge values, such as a code for missing ones, that rounding would let decide all.

A row with 99999999 in two columns makes them equal but for a share of 1e-13 of their variance. The
sums of products cannot hold what all the other rows say of their difference, so nothing later can.
"""

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import as_float, reciprocal, take, to_host, total
from discrim.core.errors import name_columns
from discrim.core.linalg import outer_scaled
from discrim.core.rows import Rows
from discrim.core.types import Array, Names
from discrim.moments.scatter import Scatter

# Sums of squares under this hold no code, which spares small fits the search.
SUSPECT = 1e4
_GLANCE, _SAMPLE = 8, 1000  # rows


def require_undrowned_rows(rows: Rows, scatter: Scatter) -> None:
    """Refuse rows of which a few have swamped the scatter of the others, and name one."""
    if scatter.kind == "diagonal" or scatter.kept_as_rows:
        return
    spread = np.sqrt(np.abs(to_host(total(scatter.squares, -2))) / rows.counts.sum())
    live = None if rows.weights is None else to_host(rows.weighted())
    steps = np.abs(np.diff(_sample(rows.X, live, _GLANCE), axis=-2))
    suspect = (steps > 0) & (steps < tolerances.DROWNED * spread)
    if not suspect.any():
        return
    sample, matrices = (
        _sample(rows.X, live, _SAMPLE),
        to_host(scatter.as_pooled().as_dense().matrices),
    )
    for at in map(tuple, np.argwhere(suspect.any(axis=(-2, -1)))):
        centre = np.median(sample[at], axis=0)
        D = sample[at] - centre
        usual = np.abs(D) < tolerances.DROWNED**0.5 * spread[at]
        columns = np.flatnonzero((2 * usual.sum(axis=0) > len(D)) & (D * usual).any(axis=0))
        D = D[usual[:, columns].all(axis=1)][:, columns]
        if _is_lost(D.T @ D, matrices[at][0][np.ix_(columns, columns)]):
            values = to_host(as_float(take(rows.X, columns[:1], -1)))[at][:, 0]
            far = np.where(rows.frequencies > 0, np.abs(values - centre[columns[0]]), 0).argmax()
            raise _drowned(columns, rows.names, f", such as {values[far]:.10g},")


def require_undrowned_sum(part: Scatter, whole: Scatter, names: Names) -> None:
    """Refuse a sum in which the other part has swamped this one."""
    if whole.kind == "diagonal" or whole.kept_as_rows:
        return
    before, after = (to_host(total(each.squares, -2))[..., 0, :] for each in (part, whole))
    swamped = (before > 0) & (before < tolerances.DROWNED**2 * after)
    if not swamped.any():
        return
    for at in map(tuple, np.argwhere(swamped.any(axis=-1))):
        columns = np.flatnonzero(swamped[at])
        pair = (each.as_pooled().select(columns).as_dense().matrices for each in (part, whole))
        if _is_lost(*(to_host(matrices)[at][0] for matrices in pair)):
            raise _drowned(columns, names)


def _sample(X: Array, live: np.ndarray | None, count: int) -> np.ndarray:
    n = X.shape[-2] if live is None else len(live)
    positions = np.arange(0, n, 1 + n // count)
    return to_host(as_float(take(X, positions if live is None else live[positions], -2)))


def _is_lost(usual: np.ndarray, whole: np.ndarray) -> bool:
    """Tell whether the usual rows vary in more directions than the scatter of all can show."""
    return _rank(whole) < _rank(usual)


def _rank(scatter: np.ndarray) -> int:
    R = outer_scaled(scatter, reciprocal(np.sqrt(np.abs(scatter.diagonal()))))
    return int(np.count_nonzero(np.linalg.eigvalsh(R) > tolerances.LEGIBLE))


def _drowned(columns: np.ndarray, names: Names, example: str = "") -> ValueError:
    return ValueError(
        f"A few huge values in {name_columns(columns.tolist(), names)}{example} are so far out "
        "that rounding would lose all the other rows. If they are a code for missing values, drop "
        "or impute those rows first; on the command line, pass the code to --missing."
    )
