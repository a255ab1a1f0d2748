"""Discriminant analysis: scikit-learn estimators, classical statistics and a command line."""

import lazy_loader

__version__ = "0.1.0"

# The names are in __init__.pyi. Importing none of them yet keeps `discrim --help` quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
