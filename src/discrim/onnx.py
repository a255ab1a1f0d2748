"""Importing this module lets skl2onnx convert the estimators of discrim, alone or in a Pipeline."""

import discrim
import discrim.sklearn
from discrim.persist.export.converters import register

for _package in (discrim, discrim.sklearn):
    for _name in set(_package.__all__) - {"plot", "analyze", "Report"}:
        getattr(_package, _name)  # An estimator is defined when it is first named.
register()
