"""Whether the groups differ, and whether the assumptions behind that answer hold."""

from dataclasses import replace

import numpy as np

from discrim.report.exhibit import Column, Exhibit, Section, f_columns, matrix
from discrim.report.sections.classification import scores_of
from discrim.report.sections.data import by_variable, strength
from discrim.report.study import Study
from discrim.report.wording import validation
from discrim.stats.manova import manova
from discrim.stats.significance import FTest, UndefinedError
from discrim.stats.textbook import Textbook
from discrim.stats.univariate import pooled_correlations

_MOST_CORRELATED = 500
_TESTS = {
    "wilks": "Wilks' lambda",
    "pillai": "Pillai's trace",
    "hotelling_lawley": "Hotelling-Lawley trace",
    "hotelling_lawley_mckeon": "Hotelling-Lawley, McKeon's F",
    "roy": "Roy's largest root",
}


def differences(study: Study) -> Section:
    """Test the variables together, then one by one, then the groups in pairs."""
    exhibits = [_manova(study), _univariate(study), _unique(study), _distances(study)]
    return Section("Differences between the groups", exhibits)


def assumptions(study: Study) -> Section:
    """Show collinearity, and test whether the covariances are equal."""
    return Section("Covariances", [_correlations(study), *_box(study), *_rivals(study)])


def kept(study: Study, textbook: Textbook) -> np.ndarray:
    """Give the positions of the variables in the classical analysis."""
    return study.selected[textbook.kept]


def optimism(study: Study) -> str:
    """Give the sentence that follows p-values after selection."""
    return " After stepwise selection these p-values are optimistic." * (study.selector is not None)


def _manova(study: Study) -> Exhibit:
    name, title = "manova", "All variables together (MANOVA)"
    if isinstance(study.textbook, UndefinedError):
        return Exhibit(name, title, undefined=str(study.textbook))
    tests = manova(study.textbook)
    both = FTest(*np.array([(t.value, t.F, t.df1, t.df2) for t in tests.values()]).T)
    columns = [
        Column("test", [_TESTS[key] for key in tests]),
        Column("value", both.value, "measure"),
    ]
    note = "Each F is exact."
    if len(study.textbook.eigenvalues) > 1:
        note = "SAS gives McKeon's F; R and SPSS give the one above it. Roy's F is an upper bound."
    return Exhibit(name, title, columns + f_columns(both), note + optimism(study))


def _univariate(study: Study) -> Exhibit:
    test = study.univariate
    columns = [Column("wilks", test.value, "ratio", "Wilks' lambda"), *f_columns(test)]
    title = "Each variable alone (equality of means)"
    note = "The p-values are not adjusted for the number of variables."
    return by_variable(study, np.arange(len(test.F)), "equality_of_means", title, columns, note)


def _unique(study: Study) -> Exhibit:
    name, title = "unique_contributions", "Each variable given the others (F to remove)"
    if isinstance(textbook := study.textbook, UndefinedError):
        return Exhibit(name, title, undefined=str(textbook))
    test = textbook.partial()
    columns = [
        Column("tolerance", textbook.tolerances, "measure"),
        Column("partial_wilks", test.value, "ratio", "partial lambda"),
        *f_columns(test),
    ]
    note = (
        "Tolerance is 1 - R^2 on the other variables, within groups; near 0 it marks collinearity."
    )
    return by_variable(study, kept(study, textbook), name, title, columns, note + optimism(study))


def _distances(study: Study) -> Exhibit:
    name, title = "distances", "Distances between group means"
    if isinstance(study.textbook, UndefinedError):
        return Exhibit(name, title, undefined=str(study.textbook))
    test, groups = study.textbook.distances(), np.array(study.groups, dtype=object)
    first, second = np.triu_indices(len(groups), 1)
    columns = [
        Column("group", groups[first]),
        Column("other_group", groups[second]),
        Column("squared_distance", test.value, "measure"),
        *f_columns(test),
    ]
    note = "Mahalanobis distances. The p-values are not adjusted for the number of pairs."
    note += optimism(study)
    return Exhibit(name, title, columns, note, stubs=2, priority=-test.value, chosen="the closest")


def _correlations(study: Study) -> Exhibit:
    which, note = study.selected, ""
    if len(which) > _MOST_CORRELATED:
        note = f"The whole table has the {_MOST_CORRELATED} variables of largest F."
        which = np.sort(which[np.argsort(-strength(study)[which])[:_MOST_CORRELATED]])
    moments = study.moments.pooled().select(which)
    columns = matrix(moments.names or (), pooled_correlations(moments), "ratio")
    title = "Pooled within-group correlations"
    return replace(by_variable(study, which, "correlations", title, columns, note), square=True)


def _box(study: Study) -> list[Exhibit]:
    name, title = "box_m", "Equality of covariances (Box's M)"
    if isinstance(box := study.box, UndefinedError):
        return [Exhibit(name, title, undefined=str(box))]
    test = [
        Column("M", [box.f.value], "statistic"),
        Column("chi2", [box.chi_square.chi2], "statistic", "chi-square"),
        Column("chi2_df", [box.chi_square.df], "count", "df"),
        Column("chi2_p", [box.chi_square.p], "p", "p"),
        *f_columns(box.f),
    ]
    logs = [
        Column("group", [*study.groups, "(pooled)"]),
        Column("log_determinant", [*box.log_determinants, box.pooled_log_determinant], "ratio"),
    ]
    note = "The test also reacts to non-normal data, and in large samples to slight differences."
    return [
        Exhibit(name, title, test, note, stubs=0),
        Exhibit("log_determinants", "Log determinants of the covariances", logs),
    ]


def _rivals(study: Study) -> list[Exhibit]:
    if study.rivals is None:
        return []
    folds, outcomes = study.rivals
    note = f"By {validation(folds)}. QDA gives each group a covariance of its own."
    columns = [Column("model", list(outcomes)), *scores_of(list(outcomes.values()))]
    return [Exhibit("lda_against_qda", "LDA against QDA", columns, note)]
