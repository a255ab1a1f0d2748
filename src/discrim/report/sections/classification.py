"""How well rows are classified."""

import numpy as np

from discrim.evaluation import scores
from discrim.report.exhibit import Column, Exhibit, Section, matrix
from discrim.report.outcome import Outcome
from discrim.report.sections.data import rows
from discrim.report.study import Study
from discrim.report.wording import validation
from discrim.stats.significance import UndefinedError

# With more groups, a page shows the counts alone, and none for the training rows.
_FEW_GROUPS = 10


def section(study: Study) -> Section:
    """Score the held-out rows, the test table and the training rows, in that order."""
    outcomes, exhibits = {}, []
    note = "Chance is the share of the largest group. Resubstitution is optimistic."
    if isinstance(study.validated, UndefinedError):
        title = "Confusion matrix, cross-validated"
        exhibits.append(Exhibit("confusion_cross_validated", title, undefined=str(study.validated)))
    else:
        outcomes["cross-validated"] = study.validated
        repeated = ", with the selection repeated in each fold" * (study.selector is not None)
        note = f"By {validation(study.folds)}{repeated}. {note}"
    if study.tested and study.tested.count:
        outcomes["test"] = study.tested
    outcomes["resubstitution"] = study.resubstituted
    for sample, outcome in outcomes.items():
        exhibits += _confusion(sample, outcome)
    columns = [Column("sample", list(outcomes)), *scores_of(list(outcomes.values()))]
    first = [Exhibit("accuracy", f"Accuracy of {study.model_name}", columns, note)]
    if study.test:
        first.append(rows("test_rows", "Rows of the test table", study.test, "scored"))
    return Section("Classification", first + exhibits)


def scores_of(outcomes: list[Outcome]) -> list[Column]:
    """Give the scores of some outcomes, one in each row."""
    columns = [
        Column("count", [each.count for each in outcomes], "count"),
        Column("errors", [each.count - each.correct for each in outcomes], "count"),
        Column("accuracy", [each.accuracy for each in outcomes], "percent"),
        Column("chance", [each.chance for each in outcomes], "percent"),
    ]
    for score, style in ((scores.balanced_accuracy, "percent"), (scores.kappa, "ratio")):
        values = [float(score(each.confusion)) for each in outcomes]
        columns.append(Column(score.__name__, values, style))  # type: ignore[arg-type]
    areas = np.array([each.auc for each in outcomes])
    return columns if np.isnan(areas).all() else [*columns, Column("auc", areas, "ratio", "AUC")]


def _confusion(sample: str, outcome: Outcome) -> list[Exhibit]:
    counts, groups, key = outcome.confusion, outcome.groups, sample.replace("-", "_")
    totals, recall, few = counts.sum(axis=1), scores.recall(counts), len(groups) <= _FEW_GROUPS
    actual = Column("group", groups, heading="true \\ predicted")
    margins = [Column("total", totals, "count"), Column("sensitivity", recall, "percent")]
    return [
        Exhibit(
            f"confusion_{key}",
            f"Confusion matrix, {sample}",
            [actual, *matrix(groups, counts, "count"), *margins],
            priority=-np.nan_to_num(recall, nan=2),
            chosen="the least sensitive",
            square=True,
            shown=few or sample != "resubstitution",
        ),
        Exhibit(
            f"confusion_{key}_shares",
            f"Row percentages, {sample}",
            [actual, *matrix(groups, scores.ratio(counts, totals[:, None]), "percent")],
            shown=few,
        ),
    ]
