"""Importing this module lets skl2onnx convert the estimators of discrim, alone or in a Pipeline."""

from pkgutil import resolve_name

from discrim.persist.export.converters import register
from discrim.persist.records import _estimators
from discrim.sklearn import discriminant_analysis, naive_bayes, svm  # noqa: F401

for _path in _estimators().values():
    resolve_name(_path)  # A class must be defined to be registered.
register()
