"""discrim.sklearn beside the classes that it stands for, with the same arguments."""

from functools import partial

from sklearn import discriminant_analysis, naive_bayes, svm

from benchmarks.harness import Case, call, classes
from discrim import sklearn as faces

LDA = discriminant_analysis.LinearDiscriminantAnalysis
QDA = discriminant_analysis.QuadraticDiscriminantAnalysis
SHAPES = [(150, 4, 3), (200_000, 50, 5), (200, 2000, 2)]
JOBS = [
    (LDA(), SHAPES),
    (LDA(solver="lsqr"), SHAPES[:2]),
    (LDA(solver="lsqr", shrinkage="auto"), SHAPES),
    (LDA(solver="eigen", shrinkage=0.1), SHAPES),
    (QDA(), SHAPES[:2]),
    (naive_bayes.GaussianNB(), SHAPES),
    (svm.SVC(), [SHAPES[0], (5000, 50, 5)]),
    (svm.SVC(probability=True), [SHAPES[0], (5000, 50, 5)]),
]


def case(theirs, shape, method):
    X, y = classes(*shape)
    params = {k: v for k, v in theirs.get_params().items() if v != "deprecated"}
    ours = getattr(faces, type(theirs).__name__)(**params)
    return Case(call(ours, method, X, y), {"scikit-learn": call(theirs, method, X, y)}, 2)


CASES = {
    f"{model!r} {method}, {n:,} x {p}, {K} classes": partial(case, model, (n, p, K), method)
    for model, shapes in JOBS
    for n, p, K in shapes
    for method in ("fit", "predict")
}
