"""The report's figures, as SVG."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

from discrim import plot
from discrim.core.notes import DiscrimWarning
from discrim.core.rows import Rows
from discrim.plot.view import canonical_model
from discrim.report.study import Study
from discrim.report.wording import validation

# The reader's browser draws the text, so any script shows. The salt makes the page repeatable.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "discrim", "font.size": 9}
_WIDE, _HALF = (7.2, 4.6), (4.2, 3.8)
_LOADINGS, _ENOUGH = 15, 100_000


@dataclass(frozen=True)
class Picture:
    """A figure as a data URL, its caption, and whether it takes the page's whole width."""

    source: str
    caption: str
    wide: bool


def pictures(study: Study) -> list[Picture]:
    """Draw the scores, the loadings, the confusion matrix and, for two groups, the ROC curve."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.simplefilter("ignore", DiscrimWarning)
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return [_drawn(*each) for each in (*_scores(study), *_performance(study))]


Plan = tuple[Callable[..., Any], str, tuple[float, float]]


def _scores(study: Study) -> Iterator[Plan]:
    rows, p = _sample(study.analysed), len(study.names)
    which = "the rows used" if rows is study.analysed else f"a sample of {len(rows.codes):,} rows"
    draw: Callable[..., Any]
    if p > 1 and len(study.groups) == 2:
        draw, caption = plot.projection, f"The canonical scores of {which}."
    else:
        draw = plot.boundaries
        caption = f"The groups in {which}. The tint shows which is predicted in this view."
    if p > 2 and np.any(canonical_model(study.model, rows).shrinkage_):
        caption += " The axes are fitted to these few rows, so new rows will be less well parted."
    data = study.model, rows.X, rows.classes[rows.codes]
    yield partial(draw, *data, sample_weight=rows.weights), caption, _WIDE
    if p > 1:
        caption = "Loadings: how the variables correlate with the canonical scores."
        size = _WIDE[0], 1 + 0.22 * min(p, _LOADINGS)
        yield (
            partial(plot.loadings, *data, most=_LOADINGS, sample_weight=rows.weights),
            caption,
            size,
        )


def _sample(rows: Rows) -> Rows:
    """Draw enough rows that a figure of all would look the same, and lose no small group."""
    if len(rows.codes) <= 2 * _ENOUGH:
        return rows
    chances = np.maximum(_ENOUGH / len(rows.codes), _ENOUGH / 200 / np.bincount(rows.codes))
    drawn = np.random.default_rng(0).random(len(rows.codes)) < chances[rows.codes]
    return rows.take(np.flatnonzero(drawn))


def _performance(study: Study) -> Iterator[Plan]:
    outcome = study.judged
    how = validation(study.folds) if outcome is study.validated else "resubstitution"
    K, classes = len(study.groups), study.rows.classes
    true, predicted = np.nonzero(outcome.confusion)
    counts = outcome.confusion[true, predicted]
    yield (
        partial(plot.confusion, classes[true], classes[predicted], sample_weight=counts),
        f"The confusion matrix in {how}, shaded by the share of each row.",
        _HALF if K <= 10 else (_WIDE[0], _WIDE[0]),
    )
    if K == 2 and outcome.posterior is not None:
        roc = partial(plot.roc, study.labels, outcome.posterior, sample_weight=outcome.weights)
        yield roc, f"The ROC curve in {how}.", _HALF


def _drawn(draw: Callable[..., Any], caption: str, size: tuple[float, float]) -> Picture:
    figure, file = Figure(size, layout="constrained"), io.BytesIO()
    draw(ax=figure.subplots())
    figure.savefig(file, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
    return Picture(source, caption, size != _HALF)
