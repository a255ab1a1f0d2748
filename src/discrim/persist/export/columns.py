"""The inputs of a graph: a table's numbers and text, and their coding into a model's features."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from discrim.estimators.base import fitted_names
from discrim.estimators.protocol import tuned
from discrim.persist.export.graph import Tensor, concat
from discrim.tables.missing_codes import _NINES
from discrim.tables.reading import BOOLEANS, lookup
from discrim.tables.schema import Schema


class Inputs(NamedTuple):
    """What the first step of a model is given."""

    matrix: Tensor
    by_name: dict[str, Tensor]  # each column apart, for a step that picks them by name
    dtype: np.dtype  # of the caller's numbers
    positions: tuple[Tensor, ...] = ()  # of each text among its encoder's levels; NaN for a new one


@dataclass(frozen=True)
class Columns:
    """The columns that a model reads."""

    numbers: list[str]
    text: list[str]
    features: list[str]
    schema: Schema | None = None
    apart: bool = False  # the first step picks columns by name
    levels: dict[str, Sequence[str]] = field(default_factory=dict)  # Any other gets no answer.

    @classmethod
    def of(cls, model: BaseEstimator) -> Self:
        """Find the schema of a model, of its first step, or of the model that a search chose."""
        if isinstance(model, FrozenEstimator):
            return cls.of(model.estimator)
        schema = vars(model).get("schema_")
        if schema:
            text = [name for name in schema.columns if len(schema.levels.get(name, ())) > 1]
            levels = {name: schema.levels[name] for name in text}
            return cls(schema.numeric, text, list(model.feature_names_in_), schema, levels=levels)
        if isinstance(model, Pipeline):
            return cls.of(next(step for _, step in model.steps if hasattr(step, "fit")))
        if tuned(model) is not model:
            return cls.of(tuned(model))
        features = list(fitted_names(model) or [f"x{j}" for j in range(model.n_features_in_)])
        apart = hasattr(model, "transformers_") and hasattr(model, "feature_names_in_")
        used = _not_dropped(model) if apart else features
        encoded = _encoded_text(model)
        text = [name for name in used if name in encoded]
        numbers = [name for name in used if name not in encoded]
        levels = {name: encoded[name] for name in text if encoded[name]}
        return cls(numbers, text, features, apart=apart, levels=levels)

    def read(self, X: Tensor | None, text: Tensor | None, dtype: np.dtype) -> Inputs:
        """Prepare the numbers and the text of some rows for the model."""
        if self.schema:
            return Inputs(self._coded(X, text, dtype), {}, dtype)
        if X and not self.apart:
            return Inputs(X, {}, dtype)
        blocks = [(X, self.numbers), (text, self.text)]
        each = {name: x.take([j]) for x, names in blocks if x for j, name in enumerate(names)}
        positions = []
        for name, levels in self.levels.items():
            positions.append(each[name].looked_up({level: k for k, level in enumerate(levels)}))
            # A new level would stop the whole batch in one encoder, and be a number in another.
            each[name] = each[name].like([levels[0]]).unless(positions[-1].is_number(), each[name])
        if not self.apart:
            return Inputs(concat(list(each.values())), {}, dtype, tuple(positions))
        unread = next(iter(each.values()))  # It stands in for the columns that the step drops.
        by_name = {name: each.get(name, unread) for name in self.features}
        return Inputs(X or unread, by_name, dtype, tuple(positions))

    def _coded(self, X: Tensor | None, text: Tensor | None, dtype: np.dtype) -> Tensor:
        """Return the features of a model that has a schema. A cell that it cannot use gives NaN."""
        schema = self.schema
        assert schema
        parts = [] if X is None else [_measurements(schema, X)]
        order: list[tuple[str, str | None]] = [(name, None) for name in self.numbers]
        for j, name in enumerate(self.text):
            assert text
            levels = schema.levels[name]
            found = text.take([j]).looked_up(_spellings(schema, name))
            parts.append(found.equals(np.arange(1, len(levels))).astype(dtype) + 0 * found)
            order += [(name, level) for level in levels[1:]]
        feature = dict(zip(schema.feature_names, schema.features, strict=True))
        place = {each: j for j, each in enumerate(order)}
        positions = [place[feature[name]] for name in self.features]
        table = concat([part.astype(float) for part in parts] if schema.log else parts)
        if positions == list(range(len(order))):
            return table
        return table.take(positions) + 0 * table.sum()


def _spellings(schema: Schema, column: str) -> dict[str, int]:
    """Give the level that each text stands for: itself, its pool, or the label of its code."""
    texts = [*schema.levels[column], *schema.pooled.get(column, ()), *BOOLEANS, "False", "True"]
    meaning = {text: text for text in texts} | schema.value_labels.get(column, {})
    # A column of whole numbers with a gap is printed as floats.
    meaning = {f"{text}.0": meaning[text] for text in meaning if text.isdigit()} | meaning
    levels = lookup(schema, column, list(meaning.values()))[:-1].tolist()
    return {text: level for text, level in zip(meaning, levels, strict=True) if level >= 0}


def _measurements(schema: Schema, X: Tensor) -> Tensor:
    """Turn the numbers that stand for a missing value into NaN, and take the logarithms."""
    names = schema.numeric
    marks = [_numbers_among(schema.given_marks(name)) for name in names]
    for code in sorted(set().union(*marks)):
        X = X.unless(X.equals([code if code in own else np.nan for own in marks]), np.nan)
    below, above = np.array([schema.nines.get(name, (np.inf, np.inf)) for name in names]).T
    if np.isfinite([below, above]).any():
        cents = (abs(X).astype(float) * 100 + 0.5).astype(np.int64)
        is_nines = cents.looked_up({round(100 * run): 1 for run in _NINES.tolist()}) >= 0
        X = X.unless(is_nines & ((-below >= X) | (above <= X)), np.nan)
    if schema.log:
        X = X.astype(float)
        is_logged = X.graph.constant(np.isin(names, schema.log), bool)
        X = X.unless(is_logged, X.log())
    return X


def _numbers_among(marks: list[str]) -> set[float]:
    numbers = set()
    for mark in marks:
        with suppress(ValueError):
            numbers.add(float(mark.replace(",", ".")))
    return numbers


def _not_dropped(step: ColumnTransformer) -> list[str]:
    kept = [name for name, inner, _ in step.transformers_ if inner != "drop"]
    positions = {j for name in kept for j in step._transformer_to_input_indices[name]}
    return step.feature_names_in_[sorted(positions)].tolist()


def _encoded_text(step: BaseEstimator) -> dict[str, Sequence[str]]:
    """Find the columns in which an encoder met text, and their levels if it takes no others."""
    if hasattr(step, "transformers_"):
        parts = [_encoded_text(inner) for _, inner, _ in step.transformers_]
        return {name: levels for part in parts for name, levels in part.items()}
    steps = [inner for _, inner in step.steps] if isinstance(step, Pipeline) else [step]
    encoder = next((each for each in steps if hasattr(each, "categories_")), None)
    if encoder is None:
        return {}
    is_strict = encoder is steps[0] and getattr(encoder, "handle_unknown", None) == "error"
    return {
        name: list(map(str, levels)) if is_strict else []
        for name, levels in zip(fitted_names(steps[0]) or (), encoder.categories_, strict=False)
        if isinstance(levels[0], str)
    }
