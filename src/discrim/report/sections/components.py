"""The components of a PLS-DA, and the variables that a model keeps from fold to fold."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from discrim.estimators import protocol
from discrim.estimators.pls_da import PLSDA
from discrim.report.exhibit import Column, Exhibit, matrix
from discrim.report.sections.data import by_variable
from discrim.report.study import Study
from discrim.report.validation import method
from discrim.report.wording import count, written
from discrim.stats.significance import UndefinedError

_SHUFFLED = "R2Y and Q2 against shuffled labels"


def exhibits(study: Study) -> Iterator[Exhibit]:
    """Give the tables of a PLS-DA, and the short list of any model that selects."""
    if study.pls is not None:
        yield _components(study, study.pls)
        yield _shuffles(study, study.pls)
        yield _vip(study, study.pls)
        yield _loadings(study, study.pls)
    if study.selects and study.stability:
        yield _selection(study, study.stability.frequency)


def inner_method(study: Study) -> str:
    """Name the cross-validation inside the fit of a PLS-DA, from which Q2 comes."""
    found = protocol.layers(study.model)[-1]._diagnostics
    if not found.folds:
        return "generalised cross-validation"
    by = f" by {study.subjects.column}" if study.subjects and found.grouped else ""
    return f"{found.folds}-fold cross-validation{by}"


def _components(study: Study, model: PLSDA) -> Exhibit:
    columns = [
        Column("components", 1 + np.arange(model.n_components_), "count"),
        Column("r2x", model.r2x_, "ratio", "R2X"),
        Column("r2y", model.r2y_, "ratio", "R2Y"),
    ]
    note = (
        "Each figure is for all the components so far. R2X and R2Y are the shares of the scaled "
        "variables and of the group indicators that the fit explains. "
    )
    if study.has_q2:
        columns.append(Column("q2", model.q2_, "ratio", "Q2"))
        note += (
            f"Q2 is R2Y in {inner_method(study)}. A new row is unlike the others if its score "
            f"distance exceeds {written(model.score_limit_, 'measure')}, or its residual distance "
            f"{written(model.residual_limit_, 'measure')}; 5% of sound rows exceed each."
        )
    else:
        note += "There is no Q2, as its folds would not repeat the stepwise selection."
    if model.orthogonal:
        note += (
            " The first component predicts. The others explain none of the groups, but taking "
            "them out of the variables lets the first explain more."
        )
    return Exhibit("components", "R2 and Q2 by component", columns, note, whole=True)


def _shuffles(study: Study, model: PLSDA) -> Exhibit:
    shuffles = study.shuffles
    if isinstance(shuffles, UndefinedError):
        return Exhibit("component_permutations", _SHUFFLED, undefined=str(shuffles))
    assert shuffles
    columns = [
        Column("measure", ["R2Y", "Q2"]),
        Column("value", shuffles.values[0], "ratio"),
        Column("shuffled_mean", shuffles.values[1:].mean(axis=0), "ratio"),
        Column("shuffled_max", shuffles.values[1:].max(axis=0), "ratio"),
        Column("permutations", [len(shuffles.values) - 1] * 2, "count"),
        Column("p", shuffles.p_values, "p"),
    ]
    note = f"The shuffles have {count(model.n_components_, 'component')}, like the model."
    if model.n_components == "auto":
        note += " For the p-values, each chooses its own number, as the model did."
    return Exhibit("component_permutations", _SHUFFLED, columns, note)


def _vip(study: Study, model: PLSDA) -> Exhibit:
    order = np.argsort(-model.vip_, kind="stable")
    columns = [Column("vip", model.vip_[order], "ratio", "VIP")]
    note = "The squares have a mean of 1, so some exceed 1 even in noise."
    if study.stability and study.stability.vips is not None:
        vips = study.stability.vips[:, study.selected][:, order]
        columns += [
            Column("vip_low", vips.min(axis=0), "ratio", "least in a fold"),
            Column("vip_high", vips.max(axis=0), "ratio", "most"),
            Column("stability", (vips > 1).mean(axis=0), "percent", "folds above 1"),
        ]
        note += f" The folds are those of {method(study.folds, study.subjects)}."
    which = np.arange(study.rows.X.shape[1])[study.selected][order]
    table = by_variable(study, which, "vip", "Variable importance in projection", columns, note)
    return replace(table, priority=None, chosen="those of largest VIP")


def _loadings(study: Study, model: PLSDA) -> Exhibit:
    names = [f"component_{a + 1}" for a in range(model.n_components_)]
    columns = matrix(names, model.x_loadings_, "measure")
    if model.orthogonal:
        covariance, correlation = model.latent_.with_first_score
        columns += [
            Column("covariance", covariance, "measure"),
            Column("correlation", correlation, "ratio"),
        ]
    table = by_variable(study, study.selected, "component_loadings", "Loadings", columns)
    return replace(table, shown=False)


def _selection(study: Study, frequency: np.ndarray) -> Exhibit:
    kept = np.zeros(len(frequency), bool)
    own = protocol.chosen_columns(study.model)
    kept[study.selected] = True if own is None else own
    which = np.lexsort((~kept, -frequency))[: np.count_nonzero(kept | (frequency > 0))]
    columns = [
        Column("selected", kept[which], words={"True": "yes", "False": "no"}),
        Column("frequency", frequency[which], "percent", "folds that chose it"),
    ]
    note = (
        f"The choice was made again in each fold of {method(study.folds, study.subjects)}. Folds "
        "share most of their rows, so a new sample would agree less."
    )
    table = by_variable(study, which, "selection", "Stability of the selection", columns, note)
    return replace(table, priority=None, chosen="those chosen most often")
