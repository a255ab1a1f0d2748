"""What any classifier decides at the points of a view."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
from scipy import ndimage

from discrim.core.arrays import like, to_host
from discrim.core.blocks import spans
from discrim.estimators.gaussian import GaussianClassifier
from discrim.plot.view import View, quietly

_CELLS = 2**22
_COARSE, _REFINEMENTS = 129, 2


def call(model: Any, method: str, X: Any, original: Any) -> np.ndarray:
    """Call a model's method on a matrix, given in the form of the `original` X or of the fit."""
    if isinstance(model, GaussianClassifier) and isinstance(X, np.ndarray):
        X = like(X, model.means_)
    if (names := getattr(model, "feature_names_in_", None)) is not None:
        backend: Any = (
            nw.get_native_namespace(original) if hasattr(original, "columns") else "polars"
        )
        X = nw.from_numpy(X, list(names), backend=backend).to_native()
    with quietly():
        return to_host(getattr(model, method)(X))


@dataclass(frozen=True, eq=False)
class Rule:
    """A classifier seen in a view.

    Attributes
    ----------
    model : classifier
    view : View
    original : array-like or data frame
        The X that the caller gave.
    """

    model: Any
    view: View
    original: Any

    def __call__(self, method: str, Z: np.ndarray) -> np.ndarray:
        """Return a method of the model at points of the view."""
        blocks = spans(len(Z), max(1, _CELLS // (len(self.view.centre) + len(self.model.classes_))))
        return np.concatenate(
            [call(self.model, method, self.view.lift(Z[b]), self.original) for b in blocks]
        )

    def chooser(self) -> Callable[[np.ndarray], np.ndarray]:
        """Return the function from points to positions in `classes_`.

        A Gaussian model can say what it would decide knowing only the coordinates drawn. Any other
        is asked about the average row with those coordinates.
        """
        model = self.model
        reduced = (getattr(model, "rank", None) or np.inf) <= len(self.view.names)
        if self.view.complete or reduced or not isinstance(model, GaussianClassifier):
            classes = to_host(model.classes_)
            order = classes.argsort()
            return lambda Z: order[classes.searchsorted(self("predict", Z), sorter=order)]
        means, covariances = self.view.gaussians(model)
        precisions, logdets = np.linalg.inv(covariances), np.linalg.slogdet(covariances)[1]

        def choose(Z: np.ndarray) -> np.ndarray:
            D = Z - means[:, None]
            distances = np.einsum("kni,kni->nk", D @ precisions, D)
            return model._fitted.decision.choose(-(distances + logdets) / 2)

        size = max(1, _CELLS // len(means))
        return lambda Z: np.concatenate([choose(Z[b]) for b in spans(len(Z), size)])

    def regions(self, limits: np.ndarray) -> np.ndarray:
        """Return the class code at each point of a fine grid over `limits`, of shape (2, 2).

        The grid is refined only along the boundaries, so a slow model is asked about few points.
        """
        choose = self.chooser()
        codes = choose(grid(limits, _COARSE).reshape(-1, 2)).reshape(_COARSE, _COARSE)
        for _ in range(_REFINEMENTS):
            codes = codes.repeat(2, axis=0).repeat(2, axis=1)[:-1, :-1]
            near = ndimage.maximum_filter(codes, 5) != ndimage.minimum_filter(codes, 5)
            if near.any():
                codes[near] = choose(grid(limits, len(codes))[near])
        return codes


def grid(limits: np.ndarray, size: int) -> np.ndarray:
    """Return the points of a square grid, of shape (size, size, 2), with x along its rows."""
    return np.stack(np.meshgrid(*(np.linspace(a, b, size) for a, b in limits)), axis=-1)
