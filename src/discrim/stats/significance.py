"""A statistic with its reference distribution, and the error for one that does not exist."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from scipy import special

Value = TypeVar("Value")  # a float for one test, or an array for several


class UndefinedError(ValueError):
    """These data do not define the statistic. The message says why."""


@dataclass(frozen=True, eq=False)
class FTest(Generic[Value]):
    """A statistic and its F ratio on (df1, df2); NaN where undefined."""

    value: Value
    F: Value
    df1: Value | float
    df2: Value | float

    @property
    def p(self) -> Value:
        """The upper tail probability."""
        return special.fdtrc(self.df1, self.df2, self.F)


@dataclass(frozen=True, eq=False)
class ChiSquareTest(Generic[Value]):
    """A statistic and its chi-square on df degrees of freedom."""

    value: Value
    chi2: Value
    df: Value | float

    @property
    def p(self) -> Value:
        """The upper tail probability."""
        return special.chdtrc(self.df, np.maximum(np.asarray(self.chi2), 0))
