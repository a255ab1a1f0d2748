"""The figures printed in ESL, ISLR and Fisher (1936), and R's counts behind the books' curves."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from datasets import table

from discrim import LDA, QDA, RDA, LeastSquaresClassifier

ROOT = Path(__file__).parents[2]
PUBLISHED = runpy.run_path(str(ROOT / "examples" / "published.py"))


@pytest.mark.parametrize("section", PUBLISHED["SECTIONS"], ids=lambda section: section.__name__)
def test_we_get_the_printed_figures_and_the_docs_show_them(section):
    try:
        figures = list(section())
    except FileNotFoundError as missing:
        pytest.skip(str(missing))
    assert figures
    assert [str(figure) for figure in figures if not figure.agrees] == []
    assert PUBLISHED["table"](figures) in (ROOT / "docs" / "published.md").read_text("utf-8")


def test_a_figure_that_differs_in_its_last_digit_does_not_agree():
    assert PUBLISHED["Figure"]("", "0.48, 7", "copy", [0.484, 7]).agrees
    assert not PUBLISHED["Figure"]("", "0.48, 7", "copy", [0.486, 7]).agrees


def vowel_errors(models):
    """The training errors of each model, and their test errors."""
    parts = table("vowel_train.csv"), table("vowel_test.csv")
    return np.transpose([PUBLISHED["errors"](m.fit(*parts[0]), *parts) for m in models]).tolist()


def test_esl_table_4_1_has_the_counts_of_r():
    models = LeastSquaresClassifier(), LDA(), QDA()
    assert vowel_errors(models) == [[252, 167, 6], [308, 257, 244]]


def test_esl_figure_4_7_has_the_counts_of_r():
    assert vowel_errors(RDA(pooling=1 - alpha) for alpha in np.linspace(0, 1, 11)) == [
        [167, 124, 96, 79, 53, 37, 33, 27, 18, 11, 6],
        [257, 245, 232, 228, 222, 214, 218, 216, 212, 209, 244],
    ]


def test_esl_figure_4_10_has_the_counts_of_r():
    assert vowel_errors(LDA(rank=rank) for rank in range(1, 11)) == [
        [323, 185, 174, 174, 167, 159, 165, 168, 166, 167],
        [323, 227, 229, 236, 238, 256, 256, 257, 255, 257],
    ]


@pytest.mark.parametrize(("ddof", "false_alarms"), [(1, 235), (0, 236)])
def test_islr_table_4_5_is_a_cost_of_four_to_one_and_tells_the_divisor(ddof, false_alarms):
    X, y = table("default.csv")
    predicted = LDA(costs={("Yes", "No"): 4}, ddof=ddof).fit(X, y).predict(X)
    assert np.sum((predicted == "Yes") & (y == "No")) == false_alarms
