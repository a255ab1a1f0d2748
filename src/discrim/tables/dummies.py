"""The features of a table: its numbers, and a dummy for each level but the first.

`found` holds each row's level in each text column. It is -1 for a missing or unseen one, which
makes the dummies NaN.
"""

import numpy as np
from scipy.sparse import csr_array

from discrim.core.memory import require_memory
from discrim.tables.parsed import Parsed
from discrim.tables.schema import Schema


def dense_features(part: Parsed, schema: Schema, found: dict[str, np.ndarray]) -> np.ndarray:
    """Write out every feature."""
    n, features = len(part.rows), schema.features
    require_memory(
        8 * n * len(features),
        f"{part.name}, with its text columns coded into {len(features):,} features,",
        "Leave out columns of many levels (--exclude), or stream it with discrim fit.",
    )
    X = np.zeros((n, len(features)), order="F")
    X[:, [level is None for _, level in features]] = part.numbers
    for name, start in _starts(schema).items():
        if name in found:
            levels = found[name]
            dummies = X[:, start : start + len(schema.levels[name]) - 1]
            rows = np.flatnonzero(levels > 0)
            dummies[rows, levels[rows] - 1] = 1.0
            dummies[levels < 0] = np.nan
    return X


def sparse_features(part: Parsed, schema: Schema, found: dict[str, np.ndarray]) -> csr_array:
    """Keep one entry for each cell, so that only the first dummy of a missing one is NaN."""
    n, starts = len(part.rows), _starts(schema)
    p = len(schema.features)
    # First each cell's place in a list of entries, as narrow integers are the faster to transpose.
    entries: list[tuple[float, int]] = []
    places = np.empty((len(starts), n), np.min_scalar_type(p + 2 * len(starts)))
    for j, (name, start) in enumerate(starts.items()):
        places[j] = found[name] + (len(entries) + 1) if name in found else len(entries)
        entries.append((np.nan, start))
        if name in found:
            others = range(start, start + len(schema.levels[name]) - 1)
            entries += [(0.0, start), *((1.0, column) for column in others)]
    cells = places.T.ravel().astype(np.intp)
    index = np.int32 if len(cells) < 2**31 else np.int64
    values = np.array([value for value, _ in entries]).take(cells)
    columns = np.array([column for _, column in entries], index).take(cells)
    values.reshape(n, -1)[:, [name not in found for name in starts]] = part.numbers
    ends = np.arange(n + 1, dtype=index) * len(starts)
    X = csr_array((values, columns, ends), shape=(n, p))
    X.has_canonical_format = True
    return X


def _starts(schema: Schema) -> dict[str, int]:
    """Give the position of the first feature of each column that has any."""
    starts: dict[str, int] = {}
    for j, (name, _) in enumerate(schema.features):
        starts.setdefault(name, j)
    return starts
