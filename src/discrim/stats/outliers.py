"""How typical a training row is of its class, judged as if the model had not seen it."""

import numpy as np
from scipy import special

from discrim.core.blocks import spans
from discrim.core.threads import parallel_map
from discrim.gaussian.model import Model

_BLOCK_ROWS = 2**15


def left_out_typicality(model: Model, X: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the typicality of each training row under textbook LDA or QDA refitted without it.

    A row pulls its class's mean and scatter towards itself. With d = x - m_k, its share of the
    scatter, n_k / (n_k - 1) d' W^-1 d, is Beta(p / 2, (v - p) / 2), and the tail of that is exactly
    the tail of the predictive F without the row. A class of one row gives NaN.
    """
    moments, gaussians = model.moments, model.gaussians
    n = np.where(moments.counts > 1, moments.counts, np.nan)
    p = int(gaussians.rank)
    if gaussians.shared:
        v = np.full(len(n), moments.degrees_of_freedom(1))
        divisor = np.full(len(n), moments.degrees_of_freedom(model.recipe.ddof))
    else:
        v = n - 1
        divisor = n - model.recipe.ddof
    distances = gaussians.map_distances(X, moments.names, lambda D: D)
    scale = n / (n - 1) / divisor

    def tail(rows: slice) -> np.ndarray:
        own = codes[rows]
        share = distances[rows][np.arange(len(own)), own] * scale[own]
        return special.betainc((v[own] - p) / 2, p / 2, np.maximum(1 - share, 0))

    return np.concatenate(parallel_map(tail, spans(len(X), _BLOCK_ROWS)))
