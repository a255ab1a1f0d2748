"""Partial least squares discriminant analysis."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from discrim.core.arrays import is_lazy, result_dtype
from discrim.core.errors import listed, only_complete_rows
from discrim.core.inputs import check_choice, check_number, require_finite
from discrim.core.labels import group_codes
from discrim.core.notes import warn
from discrim.core.rows import Rows
from discrim.core.types import (
    Array,
    Costs,
    Data,
    Finish,
    Grid,
    Labels,
    Names,
    Priors,
    State,
    Weights,
)
from discrim.estimators.base import Projection
from discrim.estimators.calibrating import Calibrating
from discrim.estimators.from_moments import FromMoments
from discrim.estimators.lazy import piecewise
from discrim.estimators.linear_base import constants_of, weights_of
from discrim.gaussian.densities import apply_form
from discrim.gaussian.forms import Contrast, Polynomial
from discrim.gaussian.incomplete.gaps import with_gaps
from discrim.gaussian.learning.sample import Source
from discrim.moments.moments import Moments
from discrim.pls.components import STAGES, Settings
from discrim.pls.dealing import are_several, in_one_cell
from discrim.pls.fit import Diagnostics, fit
from discrim.pls.gaps import Filler, filled
from discrim.pls.latent import Latent, Totals, most_components
from discrim.pls.relabelling import Refits, Relabelled
from discrim.pls.stand_ins import has_few_rows, rows_behind, sample_behind, set_aside
from discrim.pls.validation import Validation


class PLSDA(Projection, FromMoments, Calibrating):
    """Partial least squares on the class indicators, and Gaussian classes on its scores.

    It suits spectra and omics tables, whose many columns are strongly correlated. `transform` gives
    the scores. Those of the training rows part even noise, so judge the model by `q2_`, `evaluate`
    and `permutation_test`.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        "auto" takes the fewest whose Q2 in seven-fold cross-validation is within one standard
        error, or 0.01, of the best; a number that classifies clearly worse than another is passed
        over. With `orthogonal`, the number includes the predictive component.
    scale : {"unit", "pareto", None}, default="unit"
        Divide each centred column by its standard deviation, by the root of that, or by nothing.
    orthogonal : bool, default=False
        OPLS-DA, for two classes. The first component predicts, and the others are unrelated to
        the class. The predictions are those of PLS-DA.
    max_features : int, optional
        The number of columns that each component may use, as `keepX` in mixOmics.
    priors : None, "equal", sequence or mapping by label, default=None
    costs : array of shape (K, K) or mapping by (true, predicted) pair, optional
        Both as in `LDA`.
    calibrate : {"auto", True, False}, default="auto"
        Fit the Gaussians to held-out scores, as "auto" does unless the rows far outnumber the
        columns and have no groups. Without that, the model is LDA on the fitted scores.
    incomplete : {"use", "error"}, default="use"
        Whether NaN marks a missing cell, which is filled from the row's other cells, or a fault.

    Attributes
    ----------
    n_components_ : int
        The number in use, A.
    r2y_ : ndarray of shape (A,)
        The share of the standardised indicators that the first 1, 2, ... components explain.
    moments_ : Moments
    n_incomplete_ : int
        The number of incomplete training rows, if there were any.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from discrim import PLSDA
    >>> X, y = load_wine(return_X_y=True)
    >>> model = PLSDA().fit(X, y)
    >>> model.n_components_, model.r2y_.round(2), model.q2_.round(2)
    (3, array([0.39, 0.79, 0.83]), array([0.37, 0.78, 0.81]))
    """

    stored = ("moments_", "latent_", "r2y_", "n_components_", "form_")
    optional = ("diagnostics_", "n_incomplete_")
    _scatter = "pooled"
    _prefix = "plsda"
    latent_: Latent
    n_incomplete_: int
    # Until Q2 or the limits are asked for, the rows from which to find them, if there are any.
    _pending: Source

    def __init__(
        self,
        n_components: int | str = "auto",
        scale: str | None = "unit",
        orthogonal: bool = False,
        max_features: int | None = None,
        priors: Priors = None,
        costs: Costs = None,
        calibrate: bool | str = "auto",
        incomplete: str = "use",
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.orthogonal = orthogonal
        self.max_features = max_features
        self.priors = priors
        self.costs = costs
        self.calibrate = calibrate
        self.incomplete = incomplete

    @property
    def takes_incomplete(self) -> bool:  # type: ignore[override]
        return self.incomplete == "use"

    def default_grid(self, rows: Rows) -> Grid:
        most = most_components(STAGES[0], rows.counts.sum() / 2, rows.X.shape[1])
        return {"n_components": list(range(1, most + 1))}

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("n_components", self.n_components, 1, others=["auto"])
        check_choice("scale", self.scale, ("unit", "pareto", None))
        check_choice("orthogonal", self.orthogonal, (False, True))
        check_number("max_features", self.max_features, 1, others=[None])
        check_choice("incomplete", self.incomplete, ("use", "error"))

    @property
    def _settings(self) -> Settings:
        count = None if self.n_components == "auto" else int(self.n_components)
        return Settings(count, self.scale, self.max_features)

    def _why_rows(self) -> str | None:
        if self.n_components != "auto":
            return None
        return "n_components='auto' needs the rows, so only fit takes it. Give a number."

    def _calibrates(self, counts: np.ndarray, columns: int, groups: np.ndarray | None) -> bool:
        if self.calibrate != "auto":
            return bool(self.calibrate)
        # However many rows a group has, they may be worth no more than one.
        return are_several(groups) or has_few_rows(counts, columns)

    def fit(
        self, X: Data, y: Labels, sample_weight: Weights = None, groups: Labels | None = None
    ) -> Self:
        """Fit on labelled rows. If that fails, the model stays as it was.

        Parameters
        ----------
        X, y, sample_weight
            As for every model. Lazy rows need a number of components.
        groups : array-like of shape (n,), optional
            Rows that the inner cross-validation must hold out together, such as the replicates of
            a sample. `evaluate` and `permutation_test` pass theirs on.
        """
        self._check_parameters()
        if is_lazy(X):
            if groups is not None:
                raise ValueError("groups needs the rows in memory. Compute or collect X first.")
            with only_complete_rows("a stream or a Dask collection"):
                return self._fit_lazy(X, y, sample_weight)
        rows = self._training_rows(X, y, sample_weight).off_device()
        codes = group_codes(groups, len(rows.codes))
        with self._threads_for(rows.X), self._fitting(rows.X.shape[1], rows.names) as draft:
            draft._fit_classes(rows.classes, rows.counts)
            draft._fit(rows, codes)
        return self

    def _fit(self, rows: Rows, groups: np.ndarray | None = None) -> None:
        moments = None
        with self._unless_incomplete():
            moments = Moments.of(rows, "pooled")
        if groups is not None:
            groups = groups[rows.weighted()]
            _warn_of_lone_classes(rows.codes[rows.weighted()], groups, rows.classes)
        if moments is None:
            rows = replace(rows, X=with_gaps(rows.X, rows.names, rows.weights)).with_weight()
            self.n_incomplete_ = int(np.isnan(rows.X).any(axis=1).sum())
            rows = filled(rows)
            moments = Moments.of(rows, "pooled")
        self.moments_ = moments
        self._fit_knowing(moments, lambda: rows, groups)
        if "diagnostics_" not in vars(self):
            kept = set_aside(rows)  # a copy, as the caller may change X
            self._pending = lambda: kept

    def _fit_knowing(
        self, moments: Moments, source: Source, groups: np.ndarray | None = None
    ) -> None:
        if not moments.counts.all():
            raise ValueError("PLSDA needs rows in every class of the moments.")
        if self.orthogonal and len(moments.classes) > 2:
            raise ValueError(
                f"orthogonal=True needs two classes, but there are {listed(moments.classes)}."
            )
        totals, settings = Totals.of(moments), self._settings
        calibrates = self._calibrates(moments.counts, moments.n_features, groups)
        validation = codes = None
        if calibrates or settings.count is None or are_several(groups):
            rows = source().with_weight() if source else rows_behind(moments)
            validation, codes = Validation.of(rows, totals, settings, groups), rows.codes
        found = fit(totals, settings, self.orthogonal, validation, codes, calibrates)
        self.latent_, self.r2y_ = found.latent, found.r2y
        self.n_components_ = len(found.r2y)
        self._keep(found.form)
        if found.calibration:
            self.calibration_ = found.calibration
        if found.diagnostics:
            self.diagnostics_ = found.diagnostics
        self._pending = None if found.diagnostics else source
        if settings.count and self.n_components_ < settings.count:
            warn(
                "components",
                f"n_components is {settings.count}, but the model has {self.n_components_}: "
                "these rows leave nothing for another component to explain.",
            )

    def _keep(self, form: Polynomial) -> None:
        self.form_ = form
        self._form = form.difference(Contrast) if len(form.linear) == 2 else form
        self._filler: Filler | None = None

    def _relabelled(
        self, train: Rows, test: np.ndarray, groups: np.ndarray | None = None
    ) -> Relabelled | None:
        """Prepare a fold once for every labelling of its rows."""
        if not (train.counts.all() and np.isfinite(train.X).all() and np.isfinite(test).all()):
            return None
        settings = self._settings
        calibrates = self._calibrates(train.counts, train.X.shape[-1], groups)
        tables = []
        for X, new in zip(train.X, test, strict=True):
            rows = replace(train, X=X, axes=())
            totals = Totals.of(Moments.of(rows, "pooled"))
            validation = None
            if calibrates or settings.count is None:
                validation = Validation.of(rows, totals, settings, groups, many=True)
            tables.append(Refits.of(rows, new, totals, settings, validation))
        return Relabelled(tables, calibrates)

    def _fill(
        self, X: Array, names: Names, linear: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        if self._filler is None:
            self._filler = Filler.of(Totals.of(self.moments_))
        return self._filler(with_gaps(X, names), linear)

    def _completed(self, X: Array, names: Names) -> Array:
        with self._unless_incomplete():
            require_finite(X, names)
            return X
        return self._fill(X, names)[0].astype(result_dtype(X))

    def _apply(self, X: Array, names: Names, finish: Finish) -> Array:
        with self._unless_incomplete():
            return apply_form(self._form, X, names, finish)
        linear = self.form_.linear
        # The squares of these sum to the mean square of the differences between two classes.
        linear = (linear - linear.mean(axis=0)) * np.sqrt(2 / (len(linear) - 1))
        complete, variances = self._fill(X, names, linear)
        # Averaging the odds over what the cells might have been flattens them by about this much.
        flattening = 1 / np.sqrt(1 + np.pi * variances / 8)
        flattening *= ~np.isnan(with_gaps(X, names)).all(axis=1)
        return finish((self._form(complete) * flattening[:, None]).astype(result_dtype(X)))

    @piecewise
    def transform(self, X: Data) -> Array:
        """Return the scores, of shape (n, A). With `orthogonal`, the first one predicts."""
        X, names = self._read(X, "transform")
        projection = self.latent_.projection
        with self._unless_incomplete():
            return apply_form(projection, X, names, lambda scores: scores)
        return apply_form(projection, self._completed(X, names), names, lambda scores: scores)

    @piecewise
    def score_distance(self, X: Data) -> Array:
        """Return each row's Mahalanobis distance from the centre of the scores: the root of T2."""
        X, names = self._read(X, "score_distance")
        return self.latent_.distances(self._completed(X, names))[:, 0]

    @piecewise
    def residual_distance(self, X: Data) -> Array:
        """Return the length of what the components leave of each scaled row: the root of Q."""
        X, names = self._read(X, "residual_distance")
        return self.latent_.distances(self._completed(X, names))[:, 1]

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Return a mask of the columns that some component uses, or their positions."""
        support = self._latent.support
        return np.flatnonzero(support) if indices else support

    @property
    def _latent(self) -> Latent:
        self._require_fitted()
        return self.latent_

    @property
    def _projection(self) -> Polynomial:
        return self.latent_.projection

    @property
    def _n_scores(self) -> int:
        return self.n_components_

    @property
    def _diagnostics(self) -> Diagnostics:
        """Cross-validate now, if the fit had no need to."""
        self._require_fitted()
        source = self._pending  # read first, as another thread may be about to drop it
        if "diagnostics_" not in vars(self):
            rows = source().with_weight() if source else sample_behind(self.moments_)
            self.diagnostics_ = Diagnostics.of(self.latent_, self.r2y_, self.moments_, rows)
            self._pending = None
        return self.diagnostics_

    @property
    def x_weights_(self) -> np.ndarray:
        """The weights of the scaled columns, of shape (p, A). Each component's have length one."""
        return self._latent.weights.T

    @property
    def x_loadings_(self) -> np.ndarray:
        """The regression of the scaled columns on each score, of shape (p, A)."""
        return self._latent.usual_loadings.T

    @property
    def vip_(self) -> np.ndarray:
        """Each column's importance in the projection, (p,). The squares have a mean of one."""
        return self._latent.vip

    @property
    def r2x_(self) -> np.ndarray:
        """The share of the scaled X that the first 1, 2, ... components explain, of shape (A,)."""
        return self._latent.r2x.cumsum()

    @property
    def q2_(self) -> np.ndarray:
        """The cross-validated counterpart of `r2y_`, of shape (A,): 1 - PRESS / TSS."""
        q2 = self._diagnostics.q2
        return q2[np.arange(self.n_components_).clip(max=len(q2) - 1)]

    @property
    def score_limit_(self) -> float:
        """The `score_distance` that 5% of new rows from the classes exceed."""
        return float(self._diagnostics.limits[0])

    @property
    def residual_limit_(self) -> float:
        """The `residual_distance` that 5% of new rows from the classes exceed."""
        return float(self._diagnostics.limits[1])

    @property
    def coef_(self) -> np.ndarray:
        """The weights of `decision_function`: (K, p), or (1, p) for two classes."""
        self._require_fitted()
        return weights_of(self.form_)

    @property
    def intercept_(self) -> np.ndarray:
        """The constants of `decision_function`, with the log priors: (K,), or (1,)."""
        self._require_fitted()
        return constants_of(self.form_, self._decision)

    def _state(self) -> State:
        _ = self._diagnostics  # so that the file needs no rows
        return super()._state()

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self._keep(self.form_)
        self._pending = None

    def __getstate__(self) -> dict[str, Any]:
        if self.__sklearn_is_fitted__():
            _ = self._diagnostics
            return super().__getstate__() | {"_filler": None}
        return super().__getstate__()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.takes_incomplete
        return tags


def _warn_of_lone_classes(codes: np.ndarray, groups: np.ndarray, classes: np.ndarray) -> None:
    """Name the classes whose one group the inner folds have to part."""
    lone = in_one_cell(codes, groups, len(classes))
    if are_several(groups) and lone.any():
        warn(
            "lone classes",
            f"All the rows of {listed(classes[lone])} lie in one group, so they are held out "
            "singly, and Q2 and the posteriors may be too hopeful. groups "
            "should name the samples that were measured repeatedly, not the classes.",
        )
