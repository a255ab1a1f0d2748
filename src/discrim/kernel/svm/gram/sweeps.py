"""Compiled passes over kernel values: a working set's block, the gradient, decision values.

Work is counted in the multiply-adds of the tile, of which a core does some 5e10 a second.
"""

import numpy as np

from discrim.kernel.svm.gram import tiles
from discrim.kernel.svm.gram.row_cache import Cache, subtract_cached
from discrim.kernel.svm.gram.simd import HEIGHT, LANES
from discrim.kernel.svm.gram.tiles import PRECOMPUTED, STRIP, Panels, Points
from discrim.kernel.svm.jit import compiled
from discrim.kernel.svm.primitives import allocate, release, scratch, smaller

READ_WORK = 12  # to add one cached kernel value to the gradient
FINISH_WORK = 20  # to finish one new kernel value and add it
WIDE = 128  # past this many columns, picking a value out of the cache beats computing it


@compiled
def fill_block(
    points: Points, index: np.ndarray, cache: Cache, working: np.ndarray, K: np.ndarray
) -> None:
    """Set K to the last len(K) rows of the working set's kernel matrix."""
    q, p = len(working), 0 if points.kind == PRECOMPUTED else points.X.shape[1]
    members, missing, count = scratch(q, np.intp), scratch(q, np.intp), 0
    for t in range(q):
        members[t] = index[working[t]]
    for t in range(len(K)):
        slot = cache.slot[working[q - len(K) + t]]
        if p > WIDE and slot >= 0:
            for c in range(q):
                K[t, c] = cache.values[slot, working[c]]
        else:
            missing[count], count = t, count + 1
    if count == 0:
        return
    panels = Panels(members, allocate((-(-q // LANES), p, LANES), K.dtype))
    tiles.fill_panels(points.X, panels)
    rows, strip = scratch(HEIGHT, np.intp), scratch((HEIGHT, STRIP), points.X.dtype)
    for start in range(0, q, STRIP):
        width = smaller(STRIP, q - start)
        for first in range(0, count, HEIGHT):
            for r in range(HEIGHT):
                rows[r] = members[q - len(K) + missing[smaller(first + r, count - 1)]]
            tiles.fill_strip(points, rows, panels, start, width, strip)
            for r in range(smaller(HEIGHT, count - first)):
                t = missing[first + r]
                for c in range(width):
                    K[t, np.uintp(start + c)] = strip[r, c]
    release(panels.packed)


@compiled
def sweep(
    points: Points,
    panels: Panels,
    values: np.ndarray,
    moved: np.ndarray,
    delta: np.ndarray,
    slots: np.ndarray,
    cached: int,
    g: np.ndarray,
    begin: int,
    end: int,
) -> None:
    """Subtract delta'K[moved] from g[begin:end], reading and filling the slots from `reserve`."""
    subtract_cached(values, slots[:cached], delta, g, begin, end)
    rows, strip = scratch(HEIGHT, np.intp), scratch((HEIGHT, STRIP), points.X.dtype)
    weights = scratch(HEIGHT, np.float64)
    for start in range(begin, end, STRIP):
        width = smaller(STRIP, end - start)
        for first in range(cached, len(moved), HEIGHT):
            height = smaller(HEIGHT, len(moved) - first)
            for r in range(HEIGHT):
                rows[r] = panels.rows[moved[first + smaller(r, height - 1)]]
                weights[r] = -delta[first + r] if r < height else 0.0
            tiles.fill_strip(points, rows, panels, start, width, strip)
            tiles.add_strip(weights, strip, width, g, start)
            for r in range(height):
                slot = slots[first + r]
                for c in range(width if slot >= 0 else 0):
                    values[slot, np.uintp(start + c)] = strip[r, c]


@compiled
def add_decision_values(
    vectors: Points,
    counts: np.ndarray,
    coefficients: np.ndarray,
    numbers: np.ndarray,
    panels: Panels,
    values: np.ndarray,
) -> None:
    """Add sum_i beta_i k(x_i, z) to values[pair, z], computing each kernel value once."""
    rows, strip = scratch(HEIGHT, np.intp), scratch((HEIGHT, STRIP), vectors.X.dtype)
    weights = scratch(HEIGHT, np.float64)
    for start in range(0, values.shape[1], STRIP):
        width, end = smaller(STRIP, values.shape[1] - start), 0
        for k in range(len(counts)):
            end += counts[k]
            for first in range(end - counts[k], end, HEIGHT):
                for r in range(HEIGHT):
                    rows[r] = smaller(first + r, end - 1)
                tiles.fill_strip(vectors, rows, panels, start, width, strip)
                for other in range(len(coefficients)):
                    pair, needed = numbers[k, other], False
                    for r in range(HEIGHT):
                        weights[r] = coefficients[other, first + r] if first + r < end else 0.0
                        needed |= weights[r] != 0
                    if needed:
                        tiles.add_strip(weights, strip, width, values[pair], start)
