"""The settings that make one Gaussian model LDA, QDA, RDA or naive Bayes."""

from dataclasses import dataclass

import numpy as np

from discrim.core.arrays import like, total
from discrim.core.types import Array, Kind

# With this few columns, the textbook estimate is trusted whenever it exists.
_HAND_SIZED = 3


@dataclass(frozen=True, eq=False)
class Recipe:
    """Sigma_k = (1-g) C_k + g T_k, where C_k = (1-pooling) S_k + pooling S."""

    pooling: float = 1.0
    diagonal: bool = False  # keep the variances alone, as naive Bayes does
    shrinkage: float | str | np.ndarray = "auto"  # g, one g a class, or a way to choose it
    target: str = "diagonal"  # T: "diagonal" or "identity"
    ddof: float = 1
    enough: float = 3  # the degrees of freedom per column with which "auto" does not shrink
    chosen: np.ndarray | None = None  # what that way chose for these moments
    rank: int | None = None  # the canonical dimensions in which rows are classified

    @property
    def kind(self) -> Kind:
        """The least scatter that this recipe needs."""
        if self.diagonal:
            return "diagonal"
        return "pooled" if self.pooling == 1 else "class"

    @property
    def method(self) -> str | None:
        """The way that shrinkage is chosen, or None if it is given."""
        return self.shrinkage if isinstance(self.shrinkage, str) else None

    def too_few_rows(self, freedom: Array, columns: Array) -> Array:
        """Tell where "auto" departs from the textbook, given the degrees of freedom."""
        applies = self.method == "auto" and self.enough > 0
        return applies & (columns > _HAND_SIZED) & (freedom < self.enough * columns)

    def target_of(self, variances: Array, used: np.ndarray) -> Array:
        """Return the diagonal of T, from the variances and a mask of the columns in use."""
        if self.target == "diagonal":
            return variances
        shares = used / np.maximum(used.sum(axis=-1, keepdims=True), 1)
        return like(1.0 * used, variances) * total(variances * like(shares, variances), -1)
