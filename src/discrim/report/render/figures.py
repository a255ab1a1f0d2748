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
from discrim.core.errors import DiscrimWarning
from discrim.plot.view import canonical_model
from discrim.report.outcome import named
from discrim.report.study import Study
from discrim.report.wording import validation

# The reader's browser draws the text, so any script shows. The salt makes the page repeatable.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "discrim", "font.size": 9}
_WIDE, _HALF = (7.2, 4.6), (4.2, 3.8)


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
    rows, two = study.analysed, len(study.groups) == 2
    lda, data = (
        canonical_model(study.model, rows),
        (named(rows.X, study.names), rows.classes[rows.codes]),
    )
    caveat = " The axes come from a shrunk covariance." * bool(np.any(lda.shrinkage_))
    draw: Callable[..., Any]
    if two and rows.X.shape[1] > 1:
        draw, caption = plot.projection, "The canonical scores of the rows used."
    elif rows.X.shape[1] == 1:
        draw, caption = plot.boundaries, "The rows used, and where each group is predicted."
    else:
        draw = plot.boundaries
        caption = "The rows used, with an ellipse for each group. The tint shows the group predicted in this plane."
    yield partial(draw, study.model, *data, sample_weight=rows.weights), caption + caveat, _WIDE
    yield (
        partial(plot.loadings, study.model, *data, sample_weight=rows.weights),
        "Loadings: how the variables correlate with the canonical scores.",
        (_WIDE[0], 1 + 0.22 * min(rows.X.shape[1], 15)),
    )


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
