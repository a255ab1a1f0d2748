"""How much the rows of a few subjects say about new subjects."""

import numpy as np
from scipy.special import ndtri, stdtrit


def effective_rows(correct: np.ndarray, weights: np.ndarray | None, subjects: np.ndarray) -> float:
    """Count the independent rows that would make an accuracy as precise as these subjects do.

    The variance is that between the subjects, each taken as one draw, and widened as Student's
    t widens a 95% interval. Where they do not vary, they count for themselves alone.

    Examples
    --------
    Four subjects, each wholly right or wholly wrong, are worth no more than four rows.

    >>> subjects = np.repeat([0, 1, 2, 3], 50)
    >>> effective_rows(subjects < 2, None, subjects)
    4.0
    """
    shares = np.ones(len(correct)) if weights is None else weights
    shares = shares / shares.sum()
    accuracy = np.average(correct, weights=shares)
    _, codes = np.unique(subjects, return_inverse=True)
    deviations = np.bincount(codes, shares * (correct - accuracy))
    count = len(deviations)
    variance = deviations @ deviations * count / max(count - 1, 1)
    if correct.all() or count == 1 or not variance:
        return float(count)
    variance *= (stdtrit(count - 1, 0.975) / ndtri(0.975)) ** 2  # So few estimate it roughly.
    return float(max(count, accuracy * (1 - accuracy) / variance))
