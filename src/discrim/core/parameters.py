"""Checks of parameters, whose errors say what was wanted."""

from collections.abc import Collection, Mapping
from numbers import Integral, Real

import numpy as np

from discrim.core.arrays import to_host
from discrim.core.errors import listed


def check_number(
    name: str, value: object, low: float, high: float = np.inf, others: Collection[str | None] = ()
) -> None:
    """Refuse a parameter that is neither in [low, high] nor one of `others`.

    An integer `low` asks for a whole number.
    """
    kind = Integral if isinstance(low, int) else Real
    if (value is None or isinstance(value, str)) and value in others:
        return
    if isinstance(value, kind) and not isinstance(value, bool) and low <= float(value) <= high:
        return
    wanted = "a whole number" if kind is Integral else "a number"
    wanted += f" from {low:g} to {high:g}" if high < np.inf else f" of at least {low:g}"
    wanted += f", or {listed(others)}" if others else ""
    raise ValueError(f"{name} must be {wanted}; got {value!r}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse a parameter that is not one of `choices`."""
    if not (isinstance(value, str | int | None) or np.isscalar(value)) or value not in choices:
        raise ValueError(f"{name} must be one of {listed(choices)}; got {value!r}.")


def finite_numbers(name: str, given: object) -> np.ndarray:
    """Return a parameter, or the values of a mapping, as an array of finite numbers."""
    values = list(given.values()) if isinstance(given, Mapping) else given
    try:
        array = to_host(values).astype(float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold numbers; got {given!r}.") from None
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite; got {listed(array[~np.isfinite(array)])}.")
    return array
