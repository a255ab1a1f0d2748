"""The report's first sentences: what was found, and what casts doubt on it."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from discrim.evaluation import scores
from discrim.report.outcome import Outcome
from discrim.report.sections.cases import ATYPICAL
from discrim.report.sections.data import strength
from discrim.report.study import SIGNIFICANT, Study
from discrim.report.wording import cited, count, joined, percent, validation, written
from discrim.stats.manova import manova
from discrim.stats.textbook import Textbook

_NAMED = 3
_LOW_TOLERANCE = 0.01
_MANY_LEFT_OUT = 0.05
_OVERFIT = 0.1
_ASKED_FOR = ("it was excluded", "it is not among the features")


def findings(study: Study) -> list[str]:
    """Say whether the groups differ, how well they are told apart, and by which variables."""
    return [_used(study), _difference(study), *_accuracy(study), *_variables(study)]


def cautions(study: Study) -> list[str]:
    """Say what a reader should know before relying on the findings."""
    return [*_about_data(study), *_about_tests(study), *_about_accuracy(study)]


def _used(study: Study) -> str:
    table, variables = study.table, count(study.moments.n_features, "variable")
    rows, used = len(table.rows), len(study.rows.codes)
    unlabelled = int((table.complete & ~table.labelled).sum())
    text = f"The analysis used {f'{used:,} of' if used < rows else 'all'} {rows:,} rows"
    text += (
        f" and {variables}" if study.selector is None else f" and {len(study.names)} of {variables}"
    )
    if lost := rows - used - unlabelled:
        text += f"; {lost:,} {'was' if lost == 1 else 'were'} left out"
    if unlabelled:
        text += (
            f"; {unlabelled:,} without a label {'was' if unlabelled == 1 else 'were'} classified"
        )
    return text + "."


def _difference(study: Study) -> str:
    if not isinstance(study.textbook, Textbook):
        return f"The multivariate tests are undefined. {study.textbook}"
    test = manova(study.textbook)["wilks"]
    groups = f"{len(study.groups):,} groups of {study.table.schema.target}"
    evidence = f"Wilks' lambda = {written(test.value, 'measure')}, {cited(test)}"
    if study.selector is not None:
        return f"On the variables selected, the {groups} give {evidence}, which is optimistic."
    if test.p < SIGNIFICANT:
        return f"The {groups} differ: {evidence}."
    return f"The data do not show that the {groups} differ: {evidence}."


def _accuracy(study: Study) -> Iterator[str]:
    if isinstance(held := study.validated, Outcome):
        yield (
            f"In {validation(study.folds)}, {study.model_name} classified {_score(held)}. "
            f"Always naming the largest group would get {percent(held.chance)}."
        )
    if study.tested and study.tested.count:
        yield f"In the test table, it classified {_score(study.tested)}."


def _score(outcome: Outcome) -> str:
    correct, total = written(outcome.correct, "count"), written(outcome.count, "count")
    return f"{percent(outcome.accuracy)} correctly ({correct} of {total})"


def _variables(study: Study) -> Iterator[str]:
    F, names = strength(study), study.rows.names or ()
    if study.selector is not None:
        yield f"Stepwise selection kept {joined(study.names, 8)}."
    # With many variables, some would pass an unadjusted test by chance.
    clear = study.univariate.p < SIGNIFICANT / len(F)
    if best := [j for j in np.argsort(-F)[:_NAMED] if clear[j]]:
        strongest = joined(
            [f"{names[j]} (F = {written(study.univariate.F[j], 'statistic')})" for j in best]
        )
        yield f"Taken one at a time, the groups differ most in {strongest}."
    elif len(F) > 1:
        yield "No variable alone differs clearly, once the number of variables is allowed for."
    if isinstance(textbook := study.textbook, Textbook) and textbook.kept.sum() > 1:
        test, names = textbook.partial(), textbook.moments.names or ()
        clear = test.p < SIGNIFICANT / len(F)
        if best := [j for j in np.argsort(-test.F)[:_NAMED] if clear[j]]:
            most = joined([names[j] for j in best])
            yield f"Given the other variables, {most} add{'s' * (len(best) == 1)} the most."


def _about_data(study: Study) -> Iterator[str]:
    table, groups, counts = study.table, study.groups, study.moments.counts
    if (lost := (~table.complete).mean()) > _MANY_LEFT_OUT:
        reason, n = table.tally.left_out.most_common(1)[0]
        yield (
            f"{percent(lost)} of the rows were left out, which may bias the results. "
            f"In {n:,} of them, {reason}."
        )
    if ignored := [
        f"{c} ({why})" for c, why in table.schema.left_out.items() if why not in _ASKED_FOR
    ]:
        yield f"Not used: {joined(ignored)}."
    if lone := [*_lone_levels(study)]:
        yield f"One row only has {joined(lone)}: check the spelling."
    if absent := sorted(set(table.schema.classes) - set(groups)):
        yield f"No row of {joined(absent)} could be used, so no row is classified as such."
    if (small := np.flatnonzero(counts < 5)).size:
        yield f"There are fewer than 5 rows in {joined([groups[k] for k in small])}."
    if study.rows.weights is not None and (study.rows.weights % 1).any():
        yield (
            "The weights are not whole numbers, but are taken as frequencies: the tests assume "
            f"{written(counts.sum(), 'count')} independent cases."
        )
    if study.test and (lost := (~study.test.complete).sum()):
        yield f"{count(lost, 'row')} of the test table could not be classified."
    if study.tested and (new := study.tested.groups[len(groups) :]):
        yield f"Only the test table has {joined(new)}. Such rows count as errors."
    if study.tested and not study.tested.count:
        yield "The test table has no labels, so it was classified but not scored."


def _lone_levels(study: Study) -> Iterator[str]:
    schema, N = study.table.schema, study.moments.counts.sum()
    counts = dict(zip(schema.features, study.moments.grand_mean[0] * N, strict=True))
    for name, levels in schema.levels.items():
        others = [counts[name, level] for level in levels[1:]]
        each = zip(levels, [N - sum(others), *others], strict=False)
        yield from (f"{name}={level}" for level, n in each if abs(n - 1) < 0.01)


def _about_tests(study: Study) -> Iterator[str]:
    if isinstance(textbook := study.textbook, Textbook):
        names = np.array(study.names, dtype=object)
        if not textbook.kept.all():
            idle = joined(names[~textbook.kept])
            yield f"Not used, being constant or determined by other columns: {idle}."
        if (low := textbook.tolerances < _LOW_TOLERANCE).any():
            yield (
                f"The tolerance of {joined(names[textbook.kept][low])} is below {_LOW_TOLERANCE}: "
                "with such collinearity the coefficients are unstable."
            )
        if isinstance(study.box, ValueError):
            yield f"The tests assume equal covariances, but Box's M is undefined. {study.box}"
    if study.rivals:
        lda, qda = (percent(outcome.accuracy) for outcome in study.rivals[1].values())
        yield (
            "LDA and the tests assume equal covariances, but Box's M finds that they differ. "
            f"QDA allows for that, and classified {qda} correctly against LDA's {lda}."
        )
    far = study.own_typicality < ATYPICAL / study.moments.counts.sum()
    if len(rows := study.table.rows[study.table.used][far]) == 1:
        yield f"Row {rows[0]} lies far from its group: check it for a mistake."
    elif len(rows):
        yield (
            f"Rows {joined(rows)} lie far from their groups. Either they hold mistakes, or the "
            "model describes the spread of the groups poorly."
        )


def _about_accuracy(study: Study) -> Iterator[str]:
    if not isinstance(held := study.validated, Outcome):
        yield f"Cross-validation failed, so accuracy on new rows is unknown. {held}"
        return
    if not _beats_chance(held):
        yield "The cross-validated accuracy is not clearly above that of naming the largest group."
    elif (missed := np.flatnonzero(scores.recall(held.confusion) < 0.5)).size:
        yield f"Most rows of {joined([study.groups[k] for k in missed])} are misclassified."
    if (fitted := study.resubstituted.accuracy) > held.accuracy + _OVERFIT:
        yield (
            f"The model gets {percent(fitted)} of its own training rows right, far more than of "
            "new ones: the resubstitution tables and the plots of scores flatter it."
        )


def _beats_chance(outcome: Outcome) -> bool:
    """Tell by the upper tail of a binomial, in the form that takes weighted counts."""
    errors = outcome.count - outcome.correct
    return special.betainc(outcome.correct, errors + 1, outcome.chance) < SIGNIFICANT
