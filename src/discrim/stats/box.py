"""Box's M: the test that the classes share one covariance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from discrim.core.errors import name_classes, name_columns
from discrim.gaussian.covariance import DenseCovariance, is_singular
from discrim.stats.significance import ChiSquareTest, FTest, UndefinedError
from discrim.stats.textbook import Textbook


@dataclass(frozen=True, eq=False)
class BoxM:
    """M = v log|S| - sum of v_k log|S_k|, with Box's two approximations to its distribution."""

    log_determinants: np.ndarray
    pooled_log_determinant: float
    chi_square: ChiSquareTest[float]
    f: FTest[float]

    @classmethod
    def of(cls, textbook: Textbook) -> Self:
        """Test moments with scatter="class". Raise UndefinedError if a class is singular."""
        p, q, v = textbook.sizes
        vk = textbook.moments.counts - 1
        each = _log_determinants(textbook)
        pooled = textbook.model.gaussians.logdet.item()
        M = max(float(vk @ (pooled - each)), 0.0)
        c1 = (np.sum(1 / vk) - 1 / v) * (2 * p**2 + 3 * p - 1) / (6 * (p + 1) * q)
        c2 = (np.sum(1 / vk**2) - 1 / v**2) * (p - 1) * (p + 2) / (6 * q)
        df1 = q * p * (p + 1) / 2
        df2 = (df1 + 2) / abs(c2 - c1**2)
        if c2 > c1**2:
            F = M * (1 - c1 - df1 / df2) / df1
        else:
            room = df2 / (1 - c1 + 2 / df2) - M
            F = df2 * M / (df1 * room) if room > 0 else np.inf
        return cls(each, pooled, ChiSquareTest(M, M * (1 - c1), df1), FTest(M, F, df1, df2))


def _log_determinants(textbook: Textbook) -> np.ndarray:
    moments = textbook.moments
    p, classes = moments.n_features, moments.classes
    small = classes[moments.counts <= p]
    if len(small):
        verb = "lacks" if len(small) == 1 else "lack"
        raise UndefinedError(
            f"Every group needs more than {p:,} rows, which {name_classes(small)} {verb}."
        )
    if moments.kind != "class":
        raise ValueError("Box's M needs moments with scatter='class'.")
    constant = moments.scatter.squares <= 0
    if constant.any():
        j = constant.any(axis=0).argmax()
        raise UndefinedError(
            f"There is no variance in {name_columns([j], moments.names)} within "
            f"{name_classes(classes[constant[:, j]])}."
        )
    matrices = moments.class_scatter / (moments.counts - 1)[:, None, None]
    covariance = DenseCovariance.of(matrices, np.ones(p))
    singular = is_singular(covariance.inverse_root, textbook.model.estimate.columns.tolerance)
    if singular.any():
        raise UndefinedError(f"The covariance of {name_classes(classes[singular])} is singular.")
    return covariance.logdet
