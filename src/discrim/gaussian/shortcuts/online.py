"""One new row and one prediction at a time, as an online interface asks for them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from discrim.core import tolerances
from discrim.core.arrays import as_float, on_host
from discrim.core.coding import CodedNames
from discrim.core.linalg import outer_scaled
from discrim.core.rows import Rows
from discrim.core.threads import threads_for
from discrim.core.types import Caching
from discrim.gaussian.forms import Polynomial
from discrim.gaussian.recipe import Recipe
from discrim.gaussian.shortcuts.stacked import can_stack, is_unusual, shrinkage_of, solve_shrunk
from discrim.moments.moments import Moments
from discrim.moments.scatter import Dense


def of_one_row(row: Rows, others: Moments, recipe: Recipe) -> Moments | None:
    """Return the moments of one row in the form of `others`; None unless that is plain to do."""
    if row.X.shape[0] > 1 or not (on_host(row.X) and _is_plain(others)):
        return None
    if recipe.learns(others.counts, others.n_features):  # it looks at its rows more closely
        return None
    X = as_float(row.X)
    counts = (others.classes == row.classes[0]) * row.frequencies
    if not (counts.any() and np.isfinite(X).all()):
        return None
    origin = X * (counts > 0)[:, None]
    nothing = Dense(np.zeros_like(others.class_scatter), others.scatter.pooled)
    precision = np.finfo(row.X.dtype).eps if row.X.dtype.kind == "f" else 0
    precision = max(float(precision), tolerances.EPSILON)
    return Moments(others.classes, counts, origin, 0 * origin, nothing, row.names, precision)


def _is_plain(moments: Moments) -> bool:
    is_dense = moments.kind != "diagonal" and not moments.scatter.kept_as_rows
    return is_dense and on_host(moments.origin) and not isinstance(moments.names, CodedNames)


@dataclass(frozen=True, eq=False)
class Online(Caching):
    """A model that the next row will replace, and so is worth one solve and no factor."""

    moments: Moments
    recipe: Recipe

    @cached_property
    @np.errstate(all="ignore")
    def discriminants(self) -> Polynomial | None:
        """LDA's linear functions, or None if they need the full fit."""
        moments, recipe, counts = self.moments, self.recipe, self.moments.counts
        p = moments.n_features
        is_open = recipe.chosen is None and not recipe.first_format and len(counts) > 1
        if not (is_open and _is_plain(moments) and can_stack(recipe, counts, p)):
            return None
        squares = moments.squares
        if is_unusual(moments.means, squares, counts):
            return None
        scale = recipe.target_of(squares, np.ones(p, bool)) ** -0.5
        W = outer_scaled(moments.within, scale)[None]
        g = shrinkage_of(W, counts, p, recipe)[:, None, None]
        means = moments.centred_means
        with threads_for(p, p):
            solved, unsafe = solve_shrunk(W, (means * scale)[None], g)
        weights = moments.degrees_of_freedom(recipe.ddof) * solved[0] * scale
        constant = -np.vecdot(weights, means)[None] / 2
        spread = np.sqrt(squares / counts.sum()) + np.abs(means).max(axis=0)
        form = Polynomial(moments.grand_mean, spread[None], weights, constant)
        return form if form.is_accurate() and not unsafe[0] else None
