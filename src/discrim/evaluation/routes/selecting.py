"""Cross-validation of a choice among a wide table's columns, which are left where they are."""

from discrim.core.rows import Rows
from discrim.core.types import Advance, Array
from discrim.evaluation.folds import Folds
from discrim.evaluation.predictions import Predictions
from discrim.evaluation.routes.learner import Learner
from discrim.evaluation.routes.merging import from_moments
from discrim.evaluation.routes.wide import diagonal_moments, is_plainly_wide
from discrim.moments.in_place import InPlace
from discrim.moments.moments import Moments


def selects_in_place(learner: Learner, rows: Rows, folds: Folds) -> bool:
    """Tell whether the folds choose a few of many columns, and so need no copy of the others."""
    selects = learner.selector is not None and folds.trains is None
    return selects and is_plainly_wide(rows, folds, fewest=1)


def by_selecting(
    learner: Learner, rows: Rows, folds: Folds, advance: Advance, across: Array | None = None
) -> Predictions:
    """Predict every fold, with one copy of the table for them all."""
    table = Moments.of(rows, learner.kind).scatter.real_rows()
    assert table is not None
    trainings = (
        InPlace.within(diagonal, table, folds.train(f), pooled=learner.kind == "pooled")
        for f, diagonal in enumerate(diagonal_moments(rows, folds))
    )
    return from_moments(trainings, learner, rows, folds, advance, across)
