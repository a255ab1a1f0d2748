"""A factor is one term in stepwise selection and in the F to remove."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from typer.testing import CliRunner

import discrim
from discrim import StepwiseSelector
from discrim.cli import app

RANDOM = np.random.default_rng(3)
Y = np.arange(120) % 2
SITE = np.where(RANDOM.random(120) < 0.4 * Y, 3, RANDOM.integers(0, 4, 120))
TABLE = pd.DataFrame(
    {
        "x": RANDOM.normal(size=120) + Y,
        "site": np.array([*"abcd"])[SITE],
        "noise": RANDOM.normal(size=120),
        "colour": RANDOM.choice([*"rgb"], 120),
    }
)
X = pd.get_dummies(TABLE, drop_first=True, prefix_sep="=", dtype=float)
TERMS = [name.partition("=")[0] for name in X]
SITES = ["site=b", "site=c", "site=d"]


def regression_test(term, others):
    """With two classes, the test is that of nested regressions of the class on the columns."""

    def fit(terms):
        A = np.c_[np.ones(120), X.loc[:, np.isin(TERMS, terms)]]
        return np.linalg.lstsq(A, Y)[1][0], 120 - A.shape[1]

    (small, more_df), (large, df) = fit(others), fit([term, *others])
    F = (small - large) / (more_df - df) / (large / df)
    return [F, more_df - df, df, stats.f.sf(F, more_df - df, df)]


@pytest.mark.parametrize("direction", ["both", "backward"])
def test_a_factor_enters_and_leaves_whole(direction):
    selector = StepwiseSelector(direction, terms=TERMS).fit(X, Y)
    assert list(selector.get_feature_names_out()) == ["x", *SITES]
    inside = set(TERMS) if direction == "backward" else set()
    for step in selector.steps_:
        wanted = regression_test(step.feature, list(inside - {step.feature}))
        assert_allclose([step.F, step.df1, step.df2, step.p], wanted)
        inside ^= {step.feature}
    assert inside == {"x", "site"}


def test_a_factor_is_judged_by_its_p_value():
    F, _, _, p = regression_test("site", ["x"])
    limit = stats.f.isf(p, 1, 117)
    assert 0.99 * limit > F
    for share, count in (0.99, 4), (1.01, 1):
        selector = StepwiseSelector(f_enter=share * limit, terms=TERMS)
        assert selector.fit(X, Y).support_.sum() == count


def test_f_to_remove():
    table = discrim.analyze(TABLE.assign(y=Y), "y")["unique_contributions"]
    assert table["variable"].to_list() == [*TABLE]
    for term, *figures in table.select("variable", "F", "df1", "df2", "p").rows():
        assert_allclose(figures, regression_test(term, [*TABLE.drop(columns=term)]))


def test_partial_lambda_with_several_classes():
    y = np.arange(120) % 4

    def wilks(frame):
        within, total = frame - frame.groupby(y).transform("mean"), frame - frame.mean()
        return np.linalg.det(within.T @ within) / np.linalg.det(total.T @ total)

    table = discrim.analyze(TABLE.assign(y=y), "y")["unique_contributions"]
    assert table["partial_wilks"][1] == pytest.approx(wilks(X) / wilks(X.drop(columns=SITES)))


@pytest.mark.parametrize("model", ["lda", "qda", "naive-bayes", "kernel"])
def test_fit_selects_as_analyze_does(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    table = TABLE.assign(y=Y)
    table.loc[:4, "noise"] = np.nan
    table.to_csv("t.csv", index=False)
    words = f"fit t.csv -t y -m {model} --stepwise -o m".split()
    assert "'noise', 'colour': each was not selected" in CliRunner().invoke(app, words).stderr
    fitted = discrim.load("m")
    assert list(fitted.feature_names_in_) == ["x", *SITES]
    wanted = discrim.analyze("t.csv", "y", model=model, stepwise=True, cv=2).model
    new = TABLE[["x", "site"]]
    assert_allclose(fitted.predict_proba(new), wanted.predict_proba(new), atol=1e-8)
    assert CliRunner().invoke(app, [*words, "--shard"]).exit_code == 1


def test_terms_must_match_the_columns():
    with pytest.raises(ValueError, match="each of the 7 columns"):
        StepwiseSelector(terms=TERMS[1:]).fit(X, Y)


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
def test_transform_takes_what_fit_takes(output):
    values = X[["noise", "x"]].to_numpy()
    for frame in pl.DataFrame({"v": values}), pd.DataFrame(values, columns=["a", 0]):
        selector = StepwiseSelector().set_output(transform=output).fit(frame, Y)
        assert_allclose(np.asarray(selector.transform(frame)), values[:, 1:])
    with pytest.raises(ValueError, match="NaN"):
        selector.transform(frame.where(frame > -1))
