"""What every estimator shares: what it declares, how it is fitted, and how it reads X."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from types import ModuleType
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from discrim.core.arrays import is_lazy, namespace, off_device
from discrim.core.coding import schema_behind
from discrim.core.errors import MissingCellError
from discrim.core.inputs import as_blocks, as_matrix, require_finite, require_same_names
from discrim.core.notes import warn
from discrim.core.rows import Rows, require_two_classes
from discrim.core.threads import threads_for
from discrim.core.types import Array, Data, Grid, Kind, Labels, Names, State, Weights
from discrim.estimators.coding import Coder

if TYPE_CHECKING:
    from discrim.tables.schema import Schema

_OURS = ("discrim.", "sklearn.")
_TAKING_ROWS = """fit _fit fit_transform transform predict predict_proba predict_log_proba
    decision_function mahalanobis score_samples typicality"""


class Estimator(BaseEstimator):
    """The base of every estimator. Other layers ask what it declares, and never test its type.

    A subclass gives `_fit`, which sets its fitted attributes and names them in `stored`.
    """

    stored: ClassVar[tuple[str, ...]] = ("n_features_in_",)  # every fit sets these; `load` checks
    optional: ClassVar[tuple[str, ...]] = ("feature_names_in_", "schema_")  # only some fits do
    on_device = False  # it computes on torch and CuPy arrays where they lie, not on a host copy
    depends_on_units = False  # so the command line standardises its columns
    ignores_origin = True  # adding a number to a column changes no prediction
    takes_incomplete = False  # NaN in X marks a missing cell, and `fit` then needs the rows
    compares_rows = False  # its matrices are n x n, however few the columns
    fits_others = False  # it fits another library's estimators, whose matrices may be of any size
    remembers_along: str | None = None  # fits that differ in this parameter share most work
    reads_numbers = True  # X is a real matrix, and not a table for another model to read
    _reads_blocks = False  # it predicts by blocks, and so fast that a copy of X would show

    n_features_in_: int
    feature_names_in_: np.ndarray
    schema_: "Schema"

    def __init_subclass__(cls, **kwargs: object) -> None:
        """Add the names that the bases declare to those of the class."""
        super().__init_subclass__(**kwargs)
        for each in ("stored", "optional"):
            names = {name for base in cls.__mro__ for name in vars(base).get(each, ())}
            setattr(cls, each, tuple(sorted(names)))

    def required_scatter(self) -> Kind | None:
        """Return the least scatter from which the fit follows, or None if it needs the rows."""
        return None

    def default_grid(self, rows: Rows) -> Grid | None:
        """Return the values that tuning tries on these rows, smoothest first; None for no grid."""
        return None

    def fit(self, X: Data, y: Labels, sample_weight: Weights = None) -> Self:
        """Fit on labelled rows. If that fails, the model stays as it was.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, p)
            A frame's text and categorical columns are coded as dummies, and `schema_` keeps their
            levels. For a model that has `fit_moments`, also a Dask collection, a Polars LazyFrame
            or an Arrow record-batch reader.
        y : array-like of shape (n,), or str
            Class labels of any type; in a lazy table, the name of their column.
        sample_weight : array-like of shape (n,), optional
            Frequencies: weight 2 is the row twice, and weight 0 is the row absent.
        """
        self._check_parameters()
        if is_lazy(X):
            return self._fit_lazy(X, y, sample_weight)
        rows = self._training_rows(X, y, sample_weight)
        with self._threads_for(rows.X), self._fitting(rows.X.shape[1], rows.names) as draft:
            draft._fit_classes(rows.classes, rows.counts)
            draft._fit(rows if self.on_device else rows.off_device())
        return self

    def _training_rows(self, X: Data, y: Labels, sample_weight: Weights) -> Rows:
        X = self._coder()(X, sample_weight)
        return Rows.read(X, y, sample_weight).without_weightless_classes()

    def _threads_for(self, X: Array) -> AbstractContextManager[object]:
        """Keep BLAS's threads out of a job whose matrices are known to be small."""
        if self.fits_others or is_customized(self):
            return nullcontext()
        n, p = X.shape[-2:]
        return threads_for(n, max(n, p) if self.compares_rows else p)

    def _check_parameters(self) -> None:
        """Refuse parameters that are wrong whatever the data."""

    def _coder(self) -> Coder:
        """Return what codes the categories of the training rows."""
        return Coder(gaps=self.takes_incomplete)

    def _unless_incomplete(self) -> AbstractContextManager[None]:
        """Give up the way of complete rows if it meets NaN, so that they need no search for it."""
        return suppress(MissingCellError) if self.takes_incomplete else nullcontext()

    def _fit(self, rows: Rows) -> None:
        """Set the fitted attributes. The rows may still hold NaN: see `require_finite`."""
        raise NotImplementedError

    def _fit_lazy(self, X: Data, y: Labels, sample_weight: Weights) -> Self:
        raise TypeError(
            f"{type(self).__name__} needs all its rows in memory, but X is a lazy "
            f"{type(X).__name__}. Compute or collect X first, or use a Gaussian model."
        )

    def _fit_classes(self, classes: np.ndarray, counts: np.ndarray) -> None:
        require_two_classes(classes[counts > 0])

    @contextmanager
    def _fitting(self, columns: int, names: Names) -> Iterator[Self]:
        """Yield an unfitted draft of this model, which takes its place only if nothing fails."""
        before = vars(self)
        draft = object.__new__(type(self))
        stale = self.stored + self.optional
        draft.__dict__ = {key: value for key, value in before.items() if key not in stale}
        draft.n_features_in_ = columns
        if names is not None:
            draft.feature_names_in_ = np.array(names, dtype=object)
        if schema := schema_behind(names):
            draft.schema_ = schema
        elif "schema_" in before and names == tuple(self.feature_names_in_):
            draft.schema_ = self.schema_
        yield draft
        self.__dict__ = draft.__dict__

    def _read(self, X: Data, method: str) -> tuple[Array, Names]:
        """Return the X of a call to `method` as a matrix with the columns of the fit."""
        self._require_fitted()
        read = as_blocks if self._reads_blocks else as_matrix
        X, names = read(self._features(X))
        self._match_columns(X, names)
        return (X if self.on_device else off_device(X)), names

    def _features(self, X: Data) -> Data:
        """Code a table as the one of the fit was coded, if the model has its schema."""
        if "schema_" not in self.__dict__:
            return X
        from discrim.tables.reading import features_of

        return features_of(
            self._as_table(X),
            self.schema_,
            list(self.feature_names_in_),
            gaps=self.takes_incomplete,
            unseen=self.takes_incomplete or self._counts_levels(),
            sparse=self._counts_levels(),
        )

    def _counts_levels(self) -> bool:
        """Tell whether the fitted model looks each level up, and skips one that it never saw."""
        return False

    def _as_table(self, X: Data) -> Data:
        """Return an array as a table, if it holds a table's columns rather than its features."""
        return X

    def _match_columns(self, X: Array, names: Names) -> None:
        model = type(self).__name__
        fitted = self.__dict__.get("feature_names_in_")
        if fitted is not None and names is not None:
            require_same_names(names, fitted)
        if X.shape[1] != self.n_features_in_:
            require_finite(X, names)  # of two faults, scikit-learn names this one
            raise ValueError(
                f"X has {X.shape[1]} features, but {model} is expecting {self.n_features_in_} "
                "features as input."
            )
        if fitted is not None and names is None:
            text = f"X does not have valid feature names, but {model} was fitted with feature names"
            warn("feature names", text, UserWarning)

    def _require_namespace(self, fitted: ModuleType, X: Array, method: str) -> None:
        if fitted is not namespace(X):
            raise ValueError(
                f"X in {type(self).__name__}.{method}() must use the same namespace as the data of "
                f"the fit, {fitted.__name__}; it uses {namespace(X).__name__}."
            )

    def _match_input_features(self, input_features: Sequence[str] | None) -> None:
        """Check the argument of `get_feature_names_out`, in the words that scikit-learn uses."""
        self._require_fitted()
        if input_features is None:
            return
        if "schema_" in self.__dict__ and tuple(input_features) == self.schema_.columns:
            return
        if list(input_features) != list(self.__dict__.get("feature_names_in_", input_features)):
            raise ValueError("input_features is not equal to feature_names_in_")
        if len(input_features) != self.n_features_in_:
            raise ValueError(
                "input_features should have length equal to number of features "
                f"({self.n_features_in_}), got {len(input_features)}"
            )

    def _state(self) -> State:
        """Return the fields of this model's record in a model file, other than its parameters."""
        return {"fitted": fitted_attributes(self)}

    def _restore(self, state: State) -> None:
        """Take up what `_state` returned."""
        self.__dict__.update(state["fitted"])

    def _require_fitted(self) -> None:
        if "n_features_in_" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call 'fit' first.")

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        tags.array_api_support = type(self).on_device is True
        return tags


class Projection(TransformerMixin):
    """An estimator whose `transform` gives `_n_scores` scores, in the dtype of X."""

    _prefix: str

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """Return the names of the columns of `transform`, such as lda0 and lda1."""
        self._match_input_features(input_features)
        return np.array([f"{self._prefix}{j}" for j in range(self._n_scores)], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def is_customized(model: BaseEstimator) -> bool:
    """Tell whether a user's subclass has its own way to take rows, which nothing may bypass."""
    theirs = [base for base in type(model).__mro__[:-1] if not base.__module__.startswith(_OURS)]
    return any(name in vars(base) for base in theirs for name in _TAKING_ROWS.split())


def is_fitted_name(name: str) -> bool:
    """Tell whether an attribute comes from fitting, by scikit-learn's convention."""
    return name[-1] == "_" and name[0] != "_"


def fitted_names(model: BaseEstimator) -> tuple[str, ...] | None:
    """Return the names of the columns that a model was fitted on, if they had any."""
    names = getattr(model, "feature_names_in_", None)
    return None if names is None else tuple(names)


def fitted_attributes(model: BaseEstimator) -> State:
    """Return the attributes that fitting has set."""
    others = vars(model).keys() - model.get_params(deep=False)
    return {name: vars(model)[name] for name in sorted(others) if is_fitted_name(name)}
