"""A statistic with its reference distribution, and the error for one that does not exist."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special


class UndefinedError(ValueError):
    """These data do not define the statistic. The message says why."""


@dataclass(frozen=True, eq=False)
class FTest:
    """A statistic and its F ratio on (df1, df2): numbers or arrays, and NaN where undefined."""

    value: Any
    F: Any
    df1: Any
    df2: Any

    @property
    def p(self) -> Any:
        """The upper tail probability."""
        return special.fdtrc(self.df1, self.df2, self.F)


@dataclass(frozen=True, eq=False)
class ChiSquareTest:
    """A statistic and its chi-square on df: numbers or arrays."""

    value: Any
    chi2: Any
    df: Any

    @property
    def p(self) -> Any:
        """The upper tail probability."""
        return special.chdtrc(self.df, np.maximum(self.chi2, 0))
