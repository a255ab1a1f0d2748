"""Exported graphs, run in onnxruntime, answer as their models do."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from datasets import blobs
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import InferenceSession, SessionOptions
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler
from typer.testing import CliRunner

import discrim
from discrim import (
    LDA,
    PLSDA,
    QDA,
    RDA,
    SVC,
    DiscriminantCV,
    DiscrimWarning,
    FisherDiscriminant,
    KernelDiscriminant,
    LeastSquaresClassifier,
    NaiveBayes,
    ShrunkenCentroids,
    Standardized,
    StepwiseSelector,
    to_onnx,
)
from discrim import sklearn as faces
from discrim.cli import app
from discrim.gaussian.densities import ByDistance
from discrim.persist.export import graph as builder

COSTS = [[0, 1, 9], [4, 0, 1], [1, 7, 0]]
GAUSSIAN = [
    LDA(),
    LDA(priors=[0.2, 0, 0.8], rank=1),
    LDA(costs=COSTS, calibrate=True),
    QDA(),
    QDA(calibrate=True, costs=COSTS),
    RDA(),
    NaiveBayes(),
    NaiveBayes(calibrate=True),
    NaiveBayes(pooled=True),
    ShrunkenCentroids(),
    LeastSquaresClassifier(),
    PLSDA(),
    faces.LinearDiscriminantAnalysis(),
    faces.GaussianNB(),
]
OTHERS = [
    faces.QuadraticDiscriminantAnalysis(),
    faces.SVC(),
    SVC(),
    SVC(kernel="linear"),
    SVC(kernel="poly", degree=5, coef0=1),
    SVC(kernel="sigmoid", gamma=0.05),
    SVC(probability=True),
    KernelDiscriminant(),
    KernelDiscriminant(kernel="linear", costs=COSTS),
    Standardized(SVC(kernel="linear", probability=True)),
    DiscriminantCV(Standardized(QDA()), {"model__shrinkage": [0.5, 0.1]}),
    make_pipeline(StepwiseSelector(), LDA(n_components=1), QDA()),
]


def session(graph):
    options = SessionOptions()
    options.intra_op_num_threads = 1
    return InferenceSession(graph.SerializeToString(), options)


def about(graph):
    return {entry.key: json.loads(entry.value) for entry in graph.metadata_props}


def serve(graph, X):
    """Do as the manual says: (labels, values, answered)."""
    onnx.checker.check_model(graph, full_check=True)
    if not hasattr(X, "columns"):
        return session(graph).run(None, {"X": X})
    names = about(graph)
    feed = {
        "X": X[names["columns"]].to_numpy(float),
        "text": X[names["text_columns"]].to_numpy(str),
    }
    return session(graph).run(None, {each.name: feed[each.name] for each in graph.graph.input})


def expected_values(model, X):
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    scores = model.decision_function(X)
    return scores if scores.ndim == 2 else np.column_stack([-scores, scores])


def assert_agrees(model, X, dtype=np.float64, atol=None):
    """The SVM itself takes its kernel in float32."""
    atol = atol or (2e-4 if "SVC" in repr(model) or dtype == np.float32 else 1e-8)
    X = X if hasattr(X, "columns") else X.astype(dtype)
    labels, values, answered = serve(to_onnx(model, dtype=dtype), X)
    exact = X if hasattr(X, "columns") else X.astype(float)
    assert answered.all()
    assert values.dtype == dtype
    assert_allclose(values, expected_values(model, exact), atol=atol, rtol=atol)
    assert_array_equal(labels, model.predict(exact))


def with_far_rows(X):
    """New rows, of which some are far enough out for a calibration to level off."""
    rng = np.random.default_rng(1)
    new = X + 0.5 * X.std(axis=0) * rng.normal(size=X.shape)
    new[:5] += 6 * X.std(axis=0) * rng.normal(size=new[:5].shape)
    new[5:10, 0] += 30 * X[:, 0].std()
    return new


@pytest.mark.parametrize("model", GAUSSIAN + OTHERS, ids=repr)
def test_a_graph_answers_as_its_model_does(model):
    X, y = blobs(p=4)
    model = clone(model).fit(X, y)
    assert_agrees(model, with_far_rows(X))
    assert_agrees(model, X, np.float32)
    rows = np.vstack([X[:4], X[:1]])
    rows[[0, 1, 2], [0, 3, 2]] = np.nan, np.inf, -np.inf
    graph = to_onnx(model)
    labels, values, answered = serve(graph, rows)
    assert answered.tolist() == [False, False, False, True, True]
    assert labels.tolist() == [-1, -1, -1, *model.predict(rows[3:])]
    assert np.isnan(values[:3]).all()
    assert [len(each) for each in serve(graph, X[:0])] == [0, 0, 0]


@pytest.mark.parametrize("model", GAUSSIAN, ids=repr)
def test_wide_models_need_no_square_matrix(model):
    X, y = blobs((9, 8, 7), p=400, separation=0.15)
    model = clone(model).fit(X, y)
    assert_agrees(model, with_far_rows(X))
    assert to_onnx(model).ByteSize() < 8 * 400 * 400 / 6


def test_the_calibration_that_levels_off_is_among_those_tested():
    calibration = QDA(calibrate=True).fit(*blobs(p=4))._calibration
    assert calibration.usual is not None
    assert calibration.knee is not None


@pytest.mark.parametrize(
    "model",
    [LDA(), FisherDiscriminant(), LeastSquaresClassifier(), PLSDA(), SVC(), SVC(probability=True)],
    ids=repr,
)
def test_two_classes(model):
    X, y = blobs((30, 20))
    assert_agrees(clone(model).fit(X, y), with_far_rows(X))


@pytest.mark.parametrize("model", [SVC(), faces.SVC(), SVC(probability=True), QDA()], ids=repr)
def test_many_classes_in_several_blocks(model):
    X, y = blobs([40] * 12, p=6, separation=0.5)
    model = clone(model).fit(X, y)
    assert any(node.op_type == "Scan" for node in to_onnx(model).graph.node)
    new = np.random.default_rng(0).normal(size=(2003, 6))
    labels, values, _ = serve(to_onnx(model), new)
    # A pair's value within float32's rounding of zero may turn a vote.
    assert np.mean(labels == model.predict(new)) > 0.999
    assert np.mean(abs(values - expected_values(model, new)) < 1e-4) > 0.999


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "model", [LDA(), QDA(), NaiveBayes(), PLSDA(), Standardized(SVC()), SVC()], ids=repr
)
def test_offsets_and_units_cost_no_digits(model, dtype):
    X, y = blobs(p=4)
    X = X * [1, 1e-6, 1e3, 10] + [1e6, 0, -1e9, 3e7]
    assert_agrees(clone(model).fit(X, y), X, dtype, atol=2e-4 if dtype == np.float32 else None)


@pytest.mark.parametrize("unit", [1e-25, 1e25])
@pytest.mark.parametrize("model", [NaiveBayes(), SVC()], ids=repr)
def test_units_whose_squares_float32_cannot_hold(model, unit):
    X, y = blobs([400] * 3, p=4)
    model = clone(model).fit(X * unit, y)
    assert not (isinstance(model, SVC) and model.machine_.precise)
    assert_agrees(model, X[::20] * unit, np.float32)


@pytest.mark.parametrize("model", [LDA(), NaiveBayes(calibrate=False)], ids=repr)
def test_a_class_far_from_the_others_leaves_their_odds_exact(model):
    X, y = blobs()
    X[y == 2] += 1e8
    model = clone(model).fit(X, y)
    assert isinstance(model._model.discriminants, ByDistance)
    assert_agrees(model, X, atol=1e-6)


@pytest.mark.parametrize("model", [LDA(), QDA(), SVC(), SVC(kernel="linear")], ids=repr)
@pytest.mark.parametrize("used", [5, 90])
def test_models_of_sparse_rows(model, used):
    X, y = blobs((9, 8, 7), p=100, separation=0.5)
    X[:, used:] = X[X < 0.3] = 0
    assert_agrees(clone(model).fit(sparse.csr_array(X), y), with_far_rows(X))


@pytest.mark.parametrize("model", [LDA(), QDA(calibrate=True), NaiveBayes()], ids=repr)
def test_a_class_without_rows(model):
    X, y = blobs()
    assert_agrees(clone(model).partial_fit(X, y, classes=[0, 1, 2, 3]), with_far_rows(X))


def test_known_parameters():
    model = LDA.from_parameters([0, 2], 1.0, classes=["a", "b"])
    _, probabilities, _ = serve(to_onnx(model), np.array([[1.0], [2.0]]))
    assert_allclose(probabilities[:, 1], [0.5, 1 / (1 + np.exp(-2))])


@pytest.mark.parametrize(
    ("classes", "nothing"),
    [
        (np.array(["Adélie", "帝"]), ""),
        (np.array([-1, 2**60]), -2),
        (np.array([3, 200], np.uint8), -1),
        (np.array([3, 5], object), -1),
        (np.array([False, True]), False),
        (np.array([1.0, 4.0]), np.nan),
    ],
)
def test_labels_keep_their_type(classes, nothing):
    X, y = blobs((20, 20))
    model = LDA().fit(X, classes[y])
    graph = to_onnx(model)
    labels = serve(graph, np.vstack([X, X[:1] * np.nan]))[0].tolist()
    assert repr(labels) == repr([*model.predict(X).tolist(), nothing])
    assert about(graph)["classes"] == classes.tolist()


def test_labels_past_int64_become_text():
    X, y = blobs((20, 20))
    model = LDA().fit(X, np.array([1, 2**63], np.uint64)[y])
    assert serve(to_onnx(model), X)[0].tolist() == list(map(str, model.predict(X)))


def test_an_svc_gives_a_score_for_each_class_whatever_its_shape():
    X, y = blobs()
    scores = serve(to_onnx(SVC(decision_function_shape="ovo").fit(X, y)), X)[1]
    assert_allclose(scores, SVC().fit(X, y).decision_function(X), atol=2e-4)


def test_a_row_that_overflows_gets_no_answer():
    X, y = blobs()
    assert not serve(to_onnx(QDA().fit(X, y)), X[:2] * 1e200)[2].any()


@pytest.fixture
def penguins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.read_csv(Path(__file__).parents[2] / "examples/penguins.csv")
    frame.to_csv("p.csv", index=False)
    return frame


def run(line, status=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr


@pytest.mark.parametrize(
    "options",
    [
        "",
        "-m qda --log body_mass_g --incomplete drop",
        "-m naive-bayes --missing body_mass_g=3800",
        "-m naive-bayes --features island,sex",
        "-m svc -p probability=true",
        "-m pls-da --stepwise --incomplete drop",
    ],
)
def test_the_command_serves_a_table_as_predict_reads_it(penguins, options):
    penguins.loc[20, "island"] = "Lone"  # pooled, where the model has products of columns
    penguins.to_csv("p.csv", index=False)
    run(f"fit p.csv -t species -o m.discrim {options}")
    assert "takes the columns" in run("export m.discrim -o m.onnx")
    penguins.loc[0, "island"] = "Atlantis"
    penguins.loc[[1, 2, 4], "body_mass_g"] = [99999, -999, 0]
    expected = discrim.classify(discrim.load("m.discrim"), penguins, incomplete="drop")
    labels, probabilities, answered = serve(onnx.load("m.onnx"), penguins)
    assert labels.tolist() == expected["predicted"].fill_null("").to_list()
    assert_array_equal(answered, expected["reason"].is_null())
    assert_allclose(probabilities, expected.select("^p_.*$"), atol=1e-5)
    assert 300 < answered.sum() < len(answered)


@pytest.mark.parametrize(
    "model",
    [
        NaiveBayes(),
        DiscriminantCV(Standardized(NaiveBayes()), {"model__pooled": [True, False]}),
        make_pipeline(StepwiseSelector(), StandardScaler(), QDA()),
        make_pipeline(
            make_column_transformer(
                (OneHotEncoder(), ["island", "sex"]), (StandardScaler(), ["bill_length_mm"])
            ),
            LDA(),
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_data_frames_with_text(penguins, model):
    X = penguins.dropna().drop(columns="species").astype({"year": "category"})
    model = clone(model).fit(X, penguins["species"][X.index])
    assert_agrees(model, X)
    assert_agrees(FrozenEstimator(model), X)


def test_booleans_of_a_file_as_pandas_prints_them(penguins):
    penguins["sex"] = penguins["sex"].map({"male": "TRUE", "female": "FALSE"})
    penguins.dropna().to_csv("p.csv", index=False)
    run("fit p.csv -t species -o m.discrim")
    assert_agrees(discrim.load("m.discrim"), pd.read_csv("p.csv"))


PIPELINES = [
    make_pipeline(StandardScaler(), PCA(3), QDA(costs=COSTS)),
    make_pipeline(StandardScaler(), SVC(probability=True)),
    make_pipeline(LDA(), LogisticRegression()),
    make_pipeline(make_union(PLSDA(2), KernelDiscriminant()), NaiveBayes()),
    make_pipeline(ShrunkenCentroids(), faces.LinearDiscriminantAnalysis(), LogisticRegression()),
    make_pipeline(Standardized(LDA()), RandomForestClassifier(3, max_depth=2, random_state=0)),
    Standardized(LogisticRegression()),
]


@pytest.mark.parametrize("model", PIPELINES, ids=range(len(PIPELINES)))
def test_pipelines_convert_with_ours_and_with_skl2onnx(model):
    import skl2onnx

    import discrim.onnx  # noqa: F401

    X, y = blobs(p=4)
    fitted = clone(model).fit(X, np.array(["a", "b", "c"])[y])
    assert_agrees(fitted, X, atol=1e-4)
    assert_agrees(fitted, X, np.float32)
    # In float64, skl2onnx's own classifiers give a ZipMap that no runtime loads.
    X = X if model in PIPELINES[:2] else X.astype(np.float32)
    labels, mappings = session(skl2onnx.to_onnx(fitted, X)).run(None, {"X": X})
    assert_array_equal(labels, fitted.predict(X))
    assert_allclose(pd.DataFrame(mappings)[fitted.classes_], fitted.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("opset", [15, 21])
def test_skl2onnx_takes_options_frames_and_transformers(penguins, opset):
    import skl2onnx

    import discrim.onnx  # noqa: F401

    X = penguins.dropna().drop(columns="species")
    y = penguins["species"][X.index] == "Gentoo"
    feed = {name: X[[name]].to_numpy() for name in X}
    model = Standardized(SVC(probability=True)).fit(X, y)
    graph = skl2onnx.to_onnx(model, X, options={"zipmap": False}, target_opset=opset)
    assert_allclose(session(graph).run(None, feed)[1], model.predict_proba(X), atol=1e-4)
    model = FisherDiscriminant().fit(X, y)
    graph = skl2onnx.to_onnx(model, X, options={"transform": True}, target_opset=opset)
    assert_allclose(session(graph).run(None, feed)[0], model.transform(X))


def test_only_an_imputer_lets_a_gap_through():
    X, y = blobs()
    gaps = X.copy()
    gaps[::7, 1] = np.nan
    assert_agrees(
        make_pipeline(StandardScaler(), SimpleImputer(), LDA()).fit(X, y), gaps, np.float32
    )
    hiding = to_onnx(
        make_pipeline(SelectKBest(k=1), "passthrough", LDA()).fit(X, y), dtype="float32"
    )
    assert_array_equal(serve(hiding, gaps.astype(np.float32))[2], ~np.isnan(gaps[:, 1]))
    with pytest.warns(DiscrimWarning, match="gives such rows no answer"):
        to_onnx(LDA(incomplete="use").fit(gaps, y))
    gaps[y == 0, 2] = np.nan
    with pytest.raises(ValueError, match="has no value of some column"):
        to_onnx(NaiveBayes(incomplete="use").fit(gaps, y))


@pytest.mark.parametrize(
    "imputer", [SimpleImputer(add_indicator=True), SimpleImputer(strategy="constant")], ids=repr
)
@pytest.mark.filterwarnings("ignore:Skipping features")
def test_imputers_with_indicators_constants_and_empty_columns(imputer):
    X, y = blobs(p=4)
    X[::7, 1] = X[:, 2] = np.nan
    assert_agrees(make_pipeline("passthrough", clone(imputer), LDA(shrinkage=0.1)).fit(X, y), X)


@pytest.mark.parametrize(
    "first",
    [
        OneHotEncoder(sparse_output=False),
        make_column_transformer((OneHotEncoder(), ["island", "sex"])),
        make_column_transformer((OrdinalEncoder(), ["island", "sex"])),
    ],
    ids=range(3),
)
def test_a_level_that_an_encoder_would_refuse_gets_no_answer(penguins, first):
    X = penguins[["island", "sex"]].dropna()
    model = make_pipeline(clone(first), LDA(shrinkage=0.1)).fit(X, penguins["species"][X.index])
    graph = to_onnx(model)
    assert about(graph)["levels"]["island"] == ["Biscoe", "Dream", "Torgersen"]
    _, probabilities, answered = serve(graph, X.replace("Dream", "Atlantis"))
    assert_array_equal(answered, X["island"] != "Dream")
    assert_allclose(probabilities[answered], model.predict_proba(X[answered]))


def test_a_step_that_has_no_float64_says_so_and_dropped_columns_are_not_asked_for(penguins):
    imputing = make_column_transformer((SimpleImputer(), ["bill_length_mm", "body_mass_g"]))
    model = make_pipeline(imputing, LDA()).fit(penguins, penguins["species"])
    with pytest.warns(DiscrimWarning, match="only in float32"):
        assert about(to_onnx(model))["columns"] == ["bill_length_mm", "body_mass_g"]
    assert_agrees(model, penguins, atol=1e-5)


def constants(graph):
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.name == "body":
                yield from constants(attribute.g)
            elif attribute.name == "value":
                yield onnx.numpy_helper.to_array(attribute.t)


def holds_a_row(graph, rows):
    """Tell whether some row of a constant lies along one of these."""
    p = rows.shape[1]
    arrays = [a for array in constants(graph.graph) for a in (array, array.T)]
    held = np.vstack([a for a in arrays if a.ndim == 2 and a.shape[1] == p and a.std(axis=1).all()])
    return (abs(np.corrcoef(held, rows)[: len(held), len(held) :]) > 0.999).any()


def test_a_wide_graph_holds_no_training_row_unless_it_says_so():
    X, y = blobs((9, 8, 7), p=100)
    model = QDA().fit(X, y)
    residuals = X - model.means_[y]
    assert not holds_a_row(to_onnx(model), np.vstack([X, residuals]))
    assert holds_a_row(to_onnx(model, keep_rows=True), residuals)
    assert not holds_a_row(to_onnx(SVC(kernel="linear").fit(X, y)), X)
    with pytest.warns(DiscrimWarning, match="holds every training row"):
        to_onnx(faces.QuadraticDiscriminantAnalysis(reg_param=0.1).fit(X, y))
    with pytest.warns(DiscrimWarning, match="gives away the training rows of class 2"):
        to_onnx(QDA().fit(*blobs((30, 20, 2))))


def test_the_frequencies_of_a_class_of_one_row_are_warned_of():
    X, y = blobs((30, 20, 1))
    X[:, 0] = np.arange(len(X)) % 2
    with pytest.warns(DiscrimWarning, match="gives away the training rows of class 2"):
        to_onnx(NaiveBayes(pooled=True, categorical=[0]).fit(X, y))


class Shifted(LDA):
    def predict(self, X):
        return super().predict(X + 1)


class ShiftedPipeline(Pipeline):
    def predict(self, X):
        return super().predict(X + 1)


class Negated(SelectKBest):
    def transform(self, X):
        return -super().transform(X)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVC(kernel=lambda A, B: A @ B.T), "function, or precomputed"),
        (SVC(kernel="precomputed"), "function, or precomputed"),
        (KernelDiscriminant(kernel="precomputed"), "function, or precomputed"),
        (discrim.BayesClassifier(PCA(1)), "BayesClassifier cannot be exported"),
        (Shifted(), "methods of its own"),
        (ShiftedPipeline([("lda", LDA())]), "methods of its own"),
        (make_pipeline(Negated(k=2), LDA()), "step Negated"),
        (make_pipeline(LDA(), RidgeClassifier()), "needs predict_proba"),
        (make_pipeline(make_union(SimpleImputer(add_indicator=True)), LDA()), "add_indicator"),
        (StepwiseSelector(), "takes a fitted classifier"),
        (make_pipeline(FunctionTransformer(np.cbrt), LDA()), "step FunctionTransformer"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_refusal_leaves_the_old_file(model, message, tmp_path):
    X, y = blobs((8, 8), p=16)
    path = tmp_path / "m.onnx"
    path.write_text("old")
    with pytest.raises(ValueError, match=message):
        to_onnx(model.fit(X @ X.T, y), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_categories_after_or_within_another_step_are_refused():
    X, y = blobs()
    X[:, 0] = np.arange(len(X)) % 2 + 5
    with pytest.raises(ValueError, match="codes categories after the step SimpleImputer"):
        to_onnx(make_pipeline(SimpleImputer(), NaiveBayes(categorical=[0])).fit(X, y))
    with pytest.raises(ValueError, match="codes the categories of 'x0'"):
        to_onnx(OneVsRestClassifier(NaiveBayes(categorical=[0])).fit(X, y))


def test_other_refusals(penguins, monkeypatch):
    model = SVC().fit(*blobs())
    with pytest.raises(NotFittedError):
        to_onnx(LDA())
    with pytest.raises(ValueError, match=r"name a \.onnx file"):
        to_onnx(model, "m.discrim")
    discrim.save(model, "m")
    assert "name a .onnx file" in run("export m -o m.csv", 1)
    assert "overwrite the input" in run("export m -o m", 1)
    assert "dtype must be" in run("export m -o m.onnx --dtype int8", 1)
    monkeypatch.setattr(builder, "MAX_BYTES", 1000)
    assert "holds 2 GB" in run("export m -o m.onnx", 1)
    assert not Path("m.onnx").exists()


def test_the_command_names_the_missing_extra(tmp_path):
    discrim.save(LDA().fit(*blobs()), tmp_path / "m")
    code = "import sys; sys.modules['onnx'] = None; from discrim.cli import main; main()"
    command = [sys.executable, "-c", code, "export", "m", "-o", "m.onnx"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr == 'Error: Export to ONNX needs an extra: pip install "discrim[onnx]"\n'
