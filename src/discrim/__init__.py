"""Discriminant analysis: scikit-learn estimators, classical statistics and a command line."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name is imported on first use, so that `import discrim` and `discrim --help` stay quick.
_MODULES: dict[str, str] = {
    "Standardized": "estimators.standardized",
    "classify": "io.classify",
    "load": "io.models",
    "save": "io.models",
    "LDA": "estimators.lda",
    "QDA": "estimators.qda",
    "RDA": "estimators.qda",
    "NaiveBayes": "estimators.naive_bayes",
    "KernelDiscriminant": "estimators.kernel_discriminant",
    "SVC": "estimators.svc",
    "FisherDiscriminant": "estimators.linear",
    "LeastSquaresClassifier": "estimators.linear",
    "ShrunkenCentroids": "estimators.shrunken_centroids",
    "BayesClassifier": "estimators.bayes",
    "summarize": "estimators.gaussian",
    "Moments": "gaussian.moments",
    "evaluate": "evaluation.cross_validation",
    "Evaluation": "evaluation.result",
    "analyze": "report.analysis",
    "Report": "report.report",
    "StepwiseSelector": "evaluation.selection",
    "DiscriminantCV": "evaluation.tuning",
    "permutation_test": "evaluation.permutation",
    "PermutationTest": "evaluation.permutation",
    "DiscrimWarning": "core.errors",
}

__all__ = [*_MODULES]


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("discrim.plot")
    if name not in _MODULES:
        raise AttributeError(f"module 'discrim' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"discrim.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "plot"]
