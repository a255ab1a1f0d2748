"""Rows of one subject are held out together, in `analyze` and `compare`."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from trees import trees
from typer.testing import CliRunner

from discrim import analyze
from discrim.cli import app
from discrim.evaluation.scores import wilson
from discrim.stats.clusters import effective_rows

RANDOM = np.random.default_rng(1)
BIRD = np.repeat(np.arange(12), 20)
X = RANDOM.normal(size=(12, 8))[BIRD] + 0.5 * RANDOM.normal(size=(240, 8))
SEX = np.where(BIRD % 2, "m", "f")
BIRDS = pd.DataFrame(X).add_prefix("f").assign(sex=SEX)
PEER = LinearDiscriminantAnalysis(priors=[0.5, 0.5])
BY_BIRD = np.mean(cross_val_predict(PEER, X, SEX, groups=BIRD, cv=LeaveOneGroupOut()) == SEX)


def held_out(report):
    return report["accuracy"].row(0, named=True)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"bird": BIRD}, {"groups": "bird"}),
        ({"bird": BIRD}, {"groups": "bird", "id": "bird", "cv": 50}),
        ({"bird": BIRD}, {"id": "bird"}),
        ({"BirdID": BIRD}, {}),
        ({"BirdID": BIRD}, {"features": [f"f{j}" for j in range(8)]}),
        ({"row_id": np.arange(240), "visit_id": np.arange(240) % 4, "subject": BIRD}, {}),
        ({"subject": [f"B{i}" for i in BIRD]}, {}),
    ],
)
def test_subjects_are_held_out_whole(columns, options):
    report = analyze(BIRDS.assign(**columns), "sex", **options)
    assert held_out(report)["accuracy"] == pytest.approx(BY_BIRD)
    assert len(report["means"]) == 8
    assert any("assume independent rows" in caution for caution in report.cautions)


def test_the_interval_is_as_wide_as_so_few_subjects_make_it():
    scores = held_out(analyze(BIRDS.assign(bird=BIRD), "sex", groups="bird"))
    assert scores["accuracy_high"] - scores["accuracy_low"] > 0.3  # 240 rows would give 0.18.


def test_folds_of_subjects_do_not_leak_and_exclude_turns_them_off():
    table = BIRDS.assign(BirdID=BIRD)
    report = analyze(table, "sex", cv=4, model="qda")
    assert "4-fold cross-validation by BirdID" in report.summary[2]
    assert held_out(report)["accuracy"] < 0.75
    assert held_out(analyze(table, "sex", exclude="BirdID", model="qda"))["accuracy"] > 0.9


@pytest.mark.parametrize("values", [np.arange(90), np.repeat([7, 8, 9], 30), np.arange(90) % 2])
def test_other_ids_imply_no_subjects(values):
    report = analyze(trees().assign(some_id=values), "kind")
    assert "leave-one-out cross-validation, LDA" in report.summary[2]


def test_faults_of_the_column_are_named():
    with pytest.raises(ValueError, match="row 4, column 'bird': the subject is missing"):
        analyze(BIRDS.assign(bird=np.where(np.arange(240) == 3, None, BIRD)), "sex", groups="bird")
    with pytest.raises(ValueError, match="'bird' has one value only"):
        analyze(BIRDS.assign(bird=1), "sex", groups="bird")


def test_subjects_shared_with_the_test_table_are_pointed_out():
    table = BIRDS.assign(bird=BIRD)
    report = analyze(table[:170], "sex", groups="bird", test=table[170:])
    assert any("shares 1 value of bird" in caution for caution in report.cautions)
    assert len(report.model.predict(BIRDS)) == 240


def test_a_row_that_is_left_out_shares_no_subject():
    table = BIRDS.assign(bird=BIRD, sex=BIRDS["sex"].where(np.arange(240) % 4 > 0))
    report = analyze(table, "sex", groups="bird", holdout=0.3)
    assert "confusion_test" in report.tables
    assert not any("shares" in caution for caution in report.cautions)


def test_compare_and_fit(tmp_path):
    path = str(tmp_path / "t.csv")
    BIRDS.assign(bird=BIRD).to_csv(path, index=False)
    words = [path, "-t", "sex", "--groups", "bird", "-m", "lda"]
    result = json.loads(CliRunner().invoke(app, ["compare", *words, "--cv=loo", "--json"]).stdout)
    assert result["method"] == "leave-one-out cross-validation by bird"
    assert result["models"][0]["accuracy"] == pytest.approx(BY_BIRD)
    said = CliRunner().invoke(app, ["fit", *words, "-o", str(tmp_path / "m")]).stderr
    assert "8 features" in said


@pytest.mark.parametrize(
    "other",
    [BIRD % 2, BIRD // 6, np.tile(np.arange(20), 12), np.arange(240) // 5],
    ids=["class", "two values", "crossed", "nested"],
)
def test_a_second_id_does_not_displace_the_subjects(other):
    report = analyze(BIRDS.assign(other_id=other, bird_id=BIRD), "sex")
    assert held_out(report)["accuracy"] == pytest.approx(BY_BIRD)


def test_two_crossed_ids_are_ambiguous():
    table = trees().assign(shop_id=np.arange(90) % 5, item_id=np.arange(90) % 7)
    with pytest.raises(ValueError, match=r"'shop_id', 'item_id' all repeat.*--groups"):
        analyze(table, "kind")


def test_the_index_of_a_frame_may_name_the_subjects():
    report = analyze(BIRDS.set_axis(pd.Index(BIRD, name="subject")), "sex")
    assert held_out(report)["accuracy"] == pytest.approx(BY_BIRD)


@pytest.mark.parametrize("count", [3, 5, 15])
def test_the_interval_by_subjects_covers(count):
    rng = np.random.default_rng(count)
    subjects = np.repeat(np.arange(count), 100)
    covered = []
    for _ in range(600):
        correct = rng.random(len(subjects)) < rng.beta(6, 2, count)[subjects]
        low, high = wilson(correct.mean(), effective_rows(correct, None, subjects))
        covered.append(low < 0.75 < high)
    assert np.mean(covered) > 0.92


def test_the_interval_of_a_test_table_counts_its_subjects():
    table = BIRDS.assign(bird=BIRD)
    by_rows, by_birds = (
        analyze(table[:160], "sex", test=table[160:], **option)["accuracy"].row(1, named=True)
        for option in ({"exclude": "bird"}, {"groups": "bird"})
    )
    widths = [each["accuracy_high"] - each["accuracy_low"] for each in (by_rows, by_birds)]
    assert widths[1] > 2 * widths[0]


@pytest.mark.parametrize("numbers", [BIRD, 4601 + BIRD**2, [f"P{i}" for i in BIRD]])
@pytest.mark.parametrize("features", [None, "f0:f7"])
def test_subjects_are_known_by_their_numbering_under_any_name(numbers, features):
    report = analyze(BIRDS.assign(pig=numbers), "sex", features=features)
    assert held_out(report)["accuracy"] == pytest.approx(BY_BIRD)


@pytest.mark.parametrize("label", ["NA", "f ", "m"])
def test_subjects_are_known_whatever_the_gaps_and_slips_of_the_labels(label):
    table = BIRDS.assign(pig=BIRD)
    table.loc[[3, 45], "sex"] = label
    assert "cross-validation by pig" in analyze(table, "sex").summary[2]


def test_numbered_subjects_may_have_unequal_rows():
    table = BIRDS.assign(pig=BIRD + 1)[np.arange(240) % 20 < 8 + BIRD]
    assert "cross-validation by pig" in analyze(table, "sex").summary[2]


def test_a_rare_class_does_not_make_a_count_the_subjects():
    week = np.arange(600) // 20 + 1
    table = {"week": week, "x": RANDOM.normal(size=600), "kind": np.arange(600) % 100 == 0}
    assert len(analyze(table, "kind")["means"]) == 2


def test_the_settings_of_an_experiment_are_no_subjects():
    table = trees().assign(temperature=np.repeat(np.arange(10, 160, 5), 3))
    assert len(analyze(table, "kind")["means"]) == 4


def test_marks_of_missing_ids_are_no_repeats():
    table = BIRDS.assign(subject=["NA", "NA", *(f"S{i}" for i in range(238))], site_id=BIRD)
    assert held_out(analyze(table, "sex"))["accuracy"] == pytest.approx(BY_BIRD)


def test_exclude_turns_off_the_subjects_of_the_id():
    report = analyze(BIRDS.assign(bird=BIRD), "sex", id="bird", exclude="bird")
    assert "leave-one-out cross-validation, LDA" in report.summary[2]
    assert report["cases"]["id"].to_list() == BIRD.astype(str).tolist()


def test_a_measurement_of_each_subject_is_no_id():
    mass = RANDOM.permutation(900)[:12][BIRD]
    assert len(analyze(BIRDS.assign(mass=mass, hour=np.arange(240) % 20), "sex")["means"]) == 10


def test_the_gaps_of_an_id_are_no_subjects():
    report = analyze(trees().assign(city_id=[1, 2, None] * 30), "kind")
    assert "leave-one-out cross-validation, LDA" in report.summary[2]


@pytest.mark.parametrize("name", ["diagnosis", "visits", "k"])
def test_a_strong_predictor_is_no_subject_but_is_named(name):
    values = np.random.default_rng(0).integers(0, 15, 200)
    if name == "diagnosis":
        column, y = [f"E{10 + v}" for v in values], values % 3 == 0
    else:
        column, y = np.sort(values), np.sort(values) > 7
    report = analyze({"x": np.random.default_rng(1).normal(size=200), name: column, "y": y}, "y")
    assert name in report.model.schema_.columns
    assert any(line.startswith(f"{name} alone") and "--groups" in line for line in report.summary)


def panel(name, sizes, by_person):
    rng = np.random.default_rng(2)
    person = np.repeat(np.arange(len(sizes)), sizes)
    y = rng.integers(0, 2, len(sizes))[person] if by_person else rng.integers(0, 2, len(person))
    numbers = np.sort(rng.choice(9000, len(sizes), replace=False))
    return {name: numbers[person], "x": rng.normal(size=len(person)), "y": y}


@pytest.mark.parametrize(
    ("name", "sizes", "by_person"),
    [("v1", [7, 8, 9, 10, 9] * 8, True), ("nr", [8] * 15, False), ("v1", [8] * 40, False)],
)
def test_scattered_numbers_in_order_are_subjects(name, sizes, by_person):
    report = analyze(panel(name, sizes, by_person), "y")
    assert f"cross-validation by {name}" in report.summary[2]
    assert report.model.schema_.columns == ("x",)


def test_rows_that_may_be_subjects_get_a_caution():
    table = panel("v1", [2, 5, 9, 14] * 5, by_person=False)
    assert any("--groups 'v1'" in caution for caution in analyze(table, "y").cautions)
    assert not any("--groups" in line for line in analyze(table, "y", numeric="v1").cautions)


@pytest.mark.parametrize("name", ["BirdID", "pig"])
def test_an_id_among_the_features_still_holds_its_rows_together(name):
    report = analyze(BIRDS.assign(**{name: BIRD}), "sex", features=["f0", name])
    assert f"cross-validation by {name}" in report.summary[2]
    assert report.model.schema_.columns == ("f0", name)
