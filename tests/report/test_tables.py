"""The report's figures, against R and against refitting."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from datasets import REFERENCES, blobs, locate, reference
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from discrim import LDA, StepwiseSelector, analyze
from discrim.estimators.registry import MODELS

PENGUINS = locate("penguins.csv")


def close(ours, theirs):
    assert_allclose(np.asarray(ours, float), theirs, rtol=1e-8, atol=1e-10)


def values(frame):
    return frame[:, 1:].to_numpy()


def table(X, y, **more):
    return pd.DataFrame(X).add_prefix("x").assign(group=y, **more)


def from_file(name, **options):
    answers = reference(name)[0]
    test = answers["test_file"] and locate(answers["test_file"])
    path = locate(answers["train_file"])
    return answers, analyze(path, "class", features=answers["features"], test=test, **options)


@pytest.mark.parametrize("name", REFERENCES)
def test_the_tests_and_coefficients_equal_r(name):
    answers, report = from_file(name)
    R, K = answers["stats"], len(answers["classes"])
    assert report["groups"]["count"].to_list() == answers["counts"]
    close(values(report["means"])[:, :K].T, answers["lda"]["result"]["means"])
    close(values(report["standard_deviations"])[:, :K].T, answers["naive_bayes"]["result"]["sds"])
    deviations = report["standard_deviations"]["pooled"].to_numpy()
    close(values(report["correlations"]) * np.outer(deviations, deviations), R["pooled_covariance"])
    for key in ("wilks", "F", "df1", "df2", "p"):
        close(report["equality_of_means"][key], R["univariate"][key])

    order = ["wilks", "pillai", "hotelling_lawley", "hotelling_lawley_mckeon", "roy"]
    for key in ("value", "F", "df1", "df2", "p"):
        ours, theirs = report["manova"][key], [R["manova"][test][key] for test in order]
        assert_allclose(ours, theirs, rtol=1e-8, atol=1e-300)

    box, ours = R["box_m"]["result"], report["box_m"].row(0, named=True)
    for key, value in ours.items():
        assert_allclose(value, (box | box["f"])[key], rtol=1e-8, atol=1e-300)
    close(report["log_determinants"]["log_determinant"], [*box["log_dets"], box["log_det_pooled"]])

    canonical, functions = R["canonical"], report["canonical_functions"]
    keys = {"eigenvalue": "eigenvalues", "share": "proportion", "correlation": "correlations"}
    for key in (*keys, "wilks", "chi2", "df", "p"):
        close(functions[key], canonical[keys.get(key, key)])
    signs = np.sign(values(report["centroids"])[0] * canonical["centroids"][0])
    raw = [*canonical["raw_coefficients"], canonical["constants"]]
    close(values(report["raw_coefficients"]) * signs, raw)
    for key in ("standardized_coefficients", "structure", "centroids"):
        close(values(report[key]) * signs, canonical[key])

    linear = R["classification_functions"]
    expected = np.column_stack([linear["coefficients"], linear["constants"]])
    close(values(report["classification_functions"]).T, expected)
    between = np.array(R["mahalanobis_squared"])[np.triu_indices(K, 1)]
    close(report["distances"]["squared_distance"], between)


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize(("model", "priors"), [("lda", None), ("lda", "equal"), ("qda", None)])
def test_the_classification_equals_r(name, model, priors):
    answers, report = from_file(name, model=model, priors=priors)
    R, K = answers[model + "_equal_priors" * bool(priors)]["result"], len(answers["classes"])
    close(report["groups"]["prior"], R["priors"])
    assert_array_equal(values(report["confusion_cross_validated"])[:, :K], R["loo"]["confusion"])
    assert_array_equal(values(report["confusion_resubstitution"])[:, :K], R["train_confusion"])
    assert report["accuracy"]["errors"][0] == R["loo"]["errors"]
    best = np.sort(R["loo"]["posterior"], axis=1)[:, :-3:-1]
    close(report["cases"].drop_nulls("predicted")[:200, ["posterior", "second_posterior"]], best)
    if answers["test_file"]:
        assert_array_equal(values(report["confusion_test"])[:, :K], R["eval"]["confusion"])
        close(report["test_cases"]["posterior"][:200], np.max(R["eval"]["posterior"], axis=1))
    if priors:
        expected = answers["stats"]["classification_functions"]["constants_equal_priors"]
        close(values(report["classification_functions"])[-1], expected)


def test_unequal_covariances_set_qda_beside_lda():
    answers, report = from_file("iris")
    errors = [answers[model]["result"]["loo"]["errors"] for model in ("lda", "qda")]
    assert report["lda_against_qda"]["errors"].to_list() == errors == [3, 4]
    assert "97.3% correctly against LDA's 98.0%" in report.cautions[0]
    X, y = np.random.default_rng(0).normal(size=(60, 2)), np.arange(120) // 60
    assert "lda_against_qda" not in analyze(table(np.vstack([X, X + 1]), y), "group").tables


def test_stepwise_equals_r_and_narrows_the_analysis():
    answers, report = from_file("iris", stepwise=StepwiseSelector(f_enter=10), cv=5)
    R, steps = answers["stats"]["stepwise"], report["stepwise"]
    assert steps["variable"].to_list() == R["order"][:3]
    for ours, theirs in {"wilks": "wilks", "F": "F_to_enter", "p": "p", "df2": "df2"}.items():
        close(steps[ours], R[theirs][:3])
    close(report["manova"]["value"][0], R["wilks"][2])
    assert set(report["structure"]["variable"]) == set(R["order"][:3])
    assert report["equality_of_means"].height == 4
    assert (R["order"][3], "left out", "it was not selected") in report["columns"].rows()
    assert "optimistic" in report.summary[1]


def test_stepwise_on_noise_is_validated_at_chance():
    noise = table(np.random.default_rng(0).normal(size=(60, 300)), np.arange(60) % 2)
    report = analyze(noise, "group", stepwise=StepwiseSelector(f_enter=3.84, max_features=12))
    held_out, fitted = report["accuracy"]["accuracy"]
    assert held_out < 0.65 < 0.9 < fitted
    assert "not clearly above" in " ".join(report.cautions)


def test_every_row_is_accounted_for():
    frame = pd.read_csv(PENGUINS)
    frame.insert(0, "tag", [f"bird {i}" for i in range(len(frame))])
    frame.loc[[0, 200], "class"] = None
    report = analyze(frame, "class")
    assert report["rows"].select("status", "rows").rows() == [
        ("used", 331),
        ("no label: classified only", 2),
        ("left out: sex is missing", 9),
        ("left out: bill_length_mm, bill_depth_mm, flipper_length_mm and 2 more are missing", 2),
    ]
    assert report["unlabelled"].select("id", "predicted").rows() == [
        ("bird 0", "Adelie"),
        ("bird 200", "Gentoo"),
    ]
    cases = report["cases"]
    assert cases["id"].to_list() == frame["tag"].tolist()
    assert_array_equal(
        cases["reason"].is_not_null(), frame.drop(columns="class").isna().any(axis=1)
    )
    assert cases["predicted"].null_count() == 0
    assert "Not used: tag (it looks like an id)." in report.cautions


def test_a_slip_of_the_pen_is_the_first_case_to_look_at():
    frame = pd.read_csv(locate("iris.csv"))
    frame.iloc[16, 0] *= 10
    report = analyze(frame, "class")
    assert report["cases_to_look_at"]["row"][0] == 17
    assert "Row 17 lies far from its group: check it for a mistake." in report.cautions


def test_a_level_of_one_row_is_named():
    frame = pd.read_csv(PENGUINS)
    frame.loc[[0, 1], "island"] = ["Bisco", "Torgerson"]
    expected = "One row only has island=Bisco and island=Torgerson: check the spelling."
    assert expected in analyze(frame, "class").cautions


def test_weights_are_repeats():
    cells = np.indices((3, 3, 2, 3)).reshape(4, -1).T
    X, y = 1.0 * cells[:, :3], cells[:, 3]
    weights = np.random.default_rng(0).integers(0, 4, len(y)) * (1 + 2 * (X[:, 0] == y))
    weighted = analyze(table(X, y, n=weights), "group", weights="n")
    repeated = analyze(table(X.repeat(weights, 0), y.repeat(weights)), "group")
    for name in repeated.tables.keys() - {"rows", "columns", "cases", "cases_to_look_at"}:
        close(*(report[name].select(pl.selectors.numeric()) for report in (weighted, repeated)))
    assert weighted["cases"].height == len(y)


def test_idle_columns_are_named_and_change_nothing():
    X, y = blobs()
    plain = analyze(table(X, y), "group")
    padded = analyze(table(X, y, one=1.0, total=X.sum(axis=1), site="here"), "group")
    for name in ("manova", "box_m", "raw_coefficients", "accuracy"):
        close(values(padded[name]), values(plain[name]))
    assert set(padded["columns"].filter(use="left out").select("column", "detail").rows()) == {
        ("one", "it is constant"),
        ("site", "it is constant"),
        ("total", "other columns determine it"),
    }


def test_wide_data_have_no_multivariate_tests_but_are_classified():
    X, y = blobs(counts=(15, 15), p=700, separation=0.5)
    report = analyze(table(X, y), "group")
    assert "30 rows in 2 groups are too few for 700 variables" in report.undefined["manova"]
    with pytest.raises(KeyError, match="too few"):
        report["classification_functions"]
    assert report["equality_of_means"].height == 700
    assert report["accuracy"]["accuracy"][0] > 0.9
    assert "shrunk" in report.cautions[0]


def test_a_leaked_label_is_named():
    X, y = blobs()
    report = analyze(table(X, y, code=10 * y), "group")
    assert "'code'" in report.undefined["manova"]
    assert "'code'" in report.cautions[0]


def test_a_group_of_one_row():
    X, y = blobs(counts=(20, 20, 1))
    assert analyze(table(X, y), "group")["confusion_cross_validated"]["sensitivity"][2] == 0
    report = analyze(table(X[y > 0], y[y > 0]), "group")
    assert "class 2" in report.undefined["confusion_cross_validated"]
    assert report["accuracy"]["sample"].to_list() == ["resubstitution"]


def test_a_test_table_with_new_groups_levels_and_no_labels():
    frame = pd.read_csv(PENGUINS).dropna()
    test = frame.iloc[[0, 1, 2, 4, 200]].assign(island=["Dream", "Mars", *["Biscoe"] * 3])
    test["class"] = ["Adelie", "Adelie", "Emperor", None, "Gentoo"]
    report = analyze(frame, "class", test=test[test.columns[::-1]])
    assert report["accuracy"].filter(sample="test").select("count", "errors").row(0) == (4, 1)
    assert report["confusion_test"]["group"][-1] == "Emperor"
    assert "'Mars', a level not seen" in report["test_cases"]["reason"][1]
    assert report["test_cases"]["predicted"][3] == "Adelie"
    unscored = analyze(frame, "class", test=test.drop(columns="class"))
    assert "confusion_test" not in unscored.tables
    assert unscored["test_cases"]["predicted"][4] == "Gentoo"


@pytest.mark.parametrize("model", [*MODELS, LogisticRegression(), LDA(shrinkage="cv")], ids=str)
def test_every_model_gets_the_same_tests(model):
    frame = table(*blobs(counts=(30, 25), separation=2))
    report = analyze(frame, "group", model=model, cv=3)
    close(values(report["manova"]), values(analyze(frame, "group")["manova"]))
    assert report["accuracy"]["accuracy"][0] > 0.8
    assert report["cases"]["predicted"].null_count() == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "cv must be"),
        ({"cv": 500}, "more folds"),
        ({"model": "lad"}, "no model 'lad'"),
        ({"model": LDA}, "model must be"),
        ({"model": "svc", "priors": "equal"}, "has no priors"),
        ({"priors": {0: 0.5, 1: 0.5}}, "no entry for class 2"),
        ({"stepwise": "yes"}, "stepwise must be"),
        ({"test": {"x0": [1.0]}}, "lacks the columns"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        analyze(table(*blobs()), "group", **options)


def test_too_few_and_too_many_groups_are_refused():
    X = np.random.default_rng(0).normal(size=(3003, 1))
    with pytest.raises(ValueError, match="only 'a' in the rows used"):
        analyze(table(X, "a"), "group")
    with pytest.raises(ValueError, match="1,001 groups, and a report takes up to 1,000"):
        analyze(table(X, np.arange(3003) // 3), "group")


def test_box_m_of_many_columns_counts_those_that_are_kept():
    X = np.random.default_rng(0).normal(size=(116, 60))
    X[:, 50:] = X[:, :10] + X[:, 10:20]
    frame = pl.DataFrame(X).with_columns(group=np.arange(116) % 2)
    with_redundant = analyze(frame, "group")["box_m"]
    without = analyze(frame.drop(frame.columns[50:60]), "group")["box_m"]
    assert with_redundant.row(0) == pytest.approx(without.row(0))
