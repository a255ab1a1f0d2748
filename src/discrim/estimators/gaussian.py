"""What LDA, QDA, RDA and naive Bayes share: they are presets of one Gaussian model."""

from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from discrim.core.arrays import as_float, like, namespace, on_host, result_dtype, to_host
from discrim.core.coding import CodedNames
from discrim.core.errors import only_complete_rows
from discrim.core.inputs import Matrix, check_choice, require_finite
from discrim.core.labels import encode, labels_like, union
from discrim.core.notes import Note, warn
from discrim.core.rows import Rows
from discrim.core.types import Array, Data, Finish, Kind, Labels, Names, State, Weights
from discrim.estimators.base import fitted_attributes
from discrim.estimators.calibrating import Calibrating
from discrim.estimators.from_moments import FromMoments
from discrim.gaussian.calibration import Calibration
from discrim.gaussian.densities import apply_form
from discrim.gaussian.estimate import estimate
from discrim.gaussian.incomplete.fit import fit_incomplete
from discrim.gaussian.incomplete.gaps import with_gaps
from discrim.gaussian.known import require_estimated
from discrim.gaussian.learning.sample import Source
from discrim.gaussian.model import Model
from discrim.gaussian.recipe import Recipe
from discrim.gaussian.shortcuts.inner_folds import cross_validated
from discrim.gaussian.shortcuts.learned import Relearned, can_learn
from discrim.gaussian.shortcuts.online import Online, of_one_row
from discrim.gaussian.shortcuts.relabelling import Relabelled
from discrim.gaussian.shortcuts.respanning import Respanned
from discrim.moments.codes import require_no_long_nines, require_no_shared_code
from discrim.moments.fading import aged, by_age
from discrim.moments.gather import of_rows, with_codes
from discrim.moments.moments import Moments


class GaussianClassifier(FromMoments, Calibrating):
    """Bayes' rule over Gaussian class densities. A subclass gives `_recipe`.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The sorted labels.
    moments_ : Moments
        The moments of the training rows; of incomplete ones, those that EM expects.
    n_incomplete_ : int
        The number of incomplete training rows, if there were any.
    """

    optional: ClassVar[tuple[str, ...]] = ("n_incomplete_",)
    on_device = True
    incomplete: str = "error"  # a subclass or an old pickle may lack it
    half_life: float | None = None  # likewise
    _unsolved: Model  # while `_partial`, it is solved only when it is used
    _online: Online | None = None  # and then only as far as a prediction needs
    _warned: set[str]  # the topics of the notes given since the last `fit`

    def _recipe(self) -> Recipe:
        """Return the covariance that the parameters ask for."""
        raise NotImplementedError

    @property
    def _scatter(self) -> Kind:  # type: ignore[override]
        return self._recipe().kind

    @property
    def takes_incomplete(self) -> bool:  # type: ignore[override]
        return self.incomplete == "use"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("incomplete", self.incomplete, ("error", "use"))

    def _fit(self, rows: Rows) -> None:
        with self._unless_incomplete():
            self._solve(Model.of(rows, self._recipe()))
            return
        self._solve(self._fit_incomplete(rows))
        lacking = np.isnan(to_host(as_float(rows.X))).any(axis=1)
        self.n_incomplete_ = int(np.count_nonzero(lacking * rows.frequencies))

    def _fit_incomplete(self, rows: Rows) -> Model:
        return fit_incomplete(rows, self._recipe())

    def _fit_lazy(self, X: Data, y: Labels, sample_weight: Weights) -> Self:
        with only_complete_rows("a stream or a Dask collection"):
            return super()._fit_lazy(X, y, sample_weight)

    def _fit_knowing(self, moments: Moments, source: Source) -> None:
        if moments.cells is not None:
            raise ValueError(
                "These moments were filled in for one model of incomplete rows, and do not serve "
                "another. Fit again on the rows."
            )
        recipe = self._recipe()
        if source and recipe.method == "cv":  # only a batch of tables comes this way
            recipe = replace(recipe, shrinkage=cross_validated(source(), recipe))
        elif source and recipe.method == "ledoit-wolf":
            recipe = replace(recipe, shrinkage=estimate(moments, recipe, source()).shrinkage)
        self._solve(Model.solved(moments, recipe, source))

    def _relabelled(
        self, train: Rows, test: np.ndarray
    ) -> Relabelled | Relearned | Respanned | None:
        """Factor a fold once for every labelling of its rows, where the recipe allows it."""
        if self._why_rows():
            return None
        if self.takes_incomplete and (np.isnan(train.X).any() or np.isnan(test).any()):
            return None
        recipe = self._recipe()
        if can_learn(recipe, train.counts, train.X.shape[-1]):
            return Relearned.of(train, test, recipe)
        return Respanned.of(train, test, recipe) or Relabelled.of(train, test, recipe)

    def _solve(self, model: Model) -> None:
        self._warned = set()
        self._keep(model)
        self._warn_once(model.notes)

    def _require_slow_fading(self, classes: int) -> None:
        """Refuse a half-life whose rows together are worth too few for a covariance."""
        if self.half_life is not None and self.half_life < classes:
            raise ValueError(
                f"half_life={self.half_life:g} forgets too fast for {classes} classes. It is a "
                "number of rows, and should be several times the number of classes."
            )

    def _keep(self, model: Model) -> None:
        self._unsolved = model
        self._online = Online(model.moments, model.recipe) if self._partial else None
        self.moments_ = model.moments
        self.class_counts_ = like(model.moments.counts, model.moments.origin)
        self.classes_ = labels_like(model.moments.classes, model.moments.origin)

    def _warn_once(self, notes: list[Note]) -> None:
        for note in notes:
            if note.topic not in self._warned:
                warn(*note)
                self._warned.add(note.topic)

    def partial_fit(
        self, X: Data, y: Labels, classes: Labels | None = None, sample_weight: Weights = None
    ) -> Self:
        """Add a batch of rows. The moments then equal those of one `fit` on all the rows so far.

        So does the model, unless it holds out rows, for which it then has to use Gaussian draws.
        It is solved when it is next used. With `half_life`, the earlier rows fade.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`. New classes, and new levels of a category, may arrive in any batch.
        classes : sequence of labels, optional
            Labels to list in `classes_` even before they have rows. Their posterior is zero until
            then.
        """
        self._check_parameters()
        if reason := self._why_all_rows():
            raise ValueError(reason)
        with only_complete_rows("partial_fit"):
            rows = Rows.read(self._batch(X, sample_weight), y, sample_weight)
            with self._threads_for(rows.X):
                moments = self._with_rows(rows)
        self._require_no_code(rows, moments)
        if classes is not None:
            declared, _ = encode(list(classes) if isinstance(classes, set) else classes)
            moments = moments.with_classes(union(moments.classes, declared))
        self._require_slow_fading(len(moments.classes))
        return self._fit_partly(moments)

    def _batch(self, X: Data, sample_weight: Weights) -> Data:
        """Code the categories of a batch."""
        if not self.__sklearn_is_fitted__():
            return self._coder()(X, sample_weight, partial=True)
        schema = vars(self).get("schema_")
        if schema and schema.levels and schema.coded_names == self.moments_.names:
            return self._coder().more(self._as_table(X), schema, sample_weight)
        return self._features(X)

    def _require_no_code(self, batch: Rows, moments: Moments) -> None:
        """Look at the early batches, as the moments will not show a code."""
        p, recipe = moments.n_features, self._recipe()
        if recipe.diagonal or moments.degrees_of_freedom() >= 3 * p:
            return
        batch = batch.with_weight()
        if moments.degrees_of_freedom() < 3:
            require_no_long_nines(batch)
        if recipe.method == "auto":
            squares = to_host(moments.squares)[None]
            require_no_shared_code(batch, squares, kurtosis=np.full(1, np.inf))
            moments.require_no_code()

    def _with_rows(self, rows: Rows) -> Moments:
        if not self.__sklearn_is_fitted__():
            return with_codes(self._by_age(rows.without_weightless_classes()), self._scatter)
        before = self.moments_
        if isinstance(rows.names, CodedNames) and "schema_" in vars(self):
            before = before.recoded(self.schema_, rows.names.schema)
        else:
            self._match_columns(rows.X, rows.names)
        require_estimated(before)
        if "n_incomplete_" in vars(self):
            raise ValueError(
                "This model was fitted on incomplete rows, whose gaps would be filled differently "
                "with more rows, so partial_fit cannot add to it. Fit again on all the rows."
            )
        self._require_serving(before)
        if on_host(before.origin) and not on_host(rows.X):  # as after loading
            before = before.to_device(rows.X)
        weighed = self._by_age(rows)
        batch = of_one_row(weighed, before, self._recipe()) or of_rows(weighed, before.kind)
        if batch is None:
            return before
        if self.half_life is not None:
            before = aged(before, rows.counts.sum(), self.half_life)
        return before + batch

    def _by_age(self, rows: Rows) -> Rows:
        return rows if self.half_life is None else by_age(rows, self.half_life)

    def _why_all_rows(self) -> str | None:
        """Say why the parameters need all the rows at once, if they do."""
        return None

    def _why_rows(self) -> str | None:
        if self.half_life is None:
            return self._why_all_rows()
        return self._why_all_rows() or (
            "half_life weighs the rows by their order, which moments, merged models, streams and "
            "Dask collections do not keep. Use fit, or partial_fit on one batch after another."
        )

    def _fit_partly(self, moments: Moments) -> Self:
        """Keep moments that may be too few to solve, such as those of one class."""
        with self._fitting(moments.n_features, moments.names) as draft:
            draft._partial = True
            draft._warned = set(vars(self).get("_warned", ()))
            draft._keep(Model(moments, self._recipe()))
            draft._try_deciding()
        return self

    def _try_deciding(self) -> None:
        try:
            self.decision_ = self._decide()
        except ValueError:  # the classes that the priors count on may yet arrive
            self.decision_ = None

    @property
    def _model(self) -> Model:
        self._require_fitted()
        if self._partial:
            self._warn_once(self._unsolved.notes)
        return self._unsolved

    @property
    def _calibration(self) -> Calibration | None:
        return self._model.calibration

    def _read(self, X: Data, method: str) -> tuple[Array, Names]:
        values, names = super()._read(X, method)
        # A model on the host follows X to its device. The other way, scikit-learn wants an error.
        fitted = namespace(self.moments_.origin)
        if fitted is not np and not isinstance(X, Matrix):
            self._require_namespace(fitted, values, method)
        return values, names

    def _apply(self, X: Array, names: Names, finish: Finish) -> Array:
        if self._has_every_column(X, names):
            quick = self._online.discriminants if self._online and on_host(X) else None
            with self._unless_incomplete():
                return apply_form(quick or self._model.beside(X).discriminants, X, names, finish)
        return finish(result_for(X, self._model.marginal_scores(with_gaps(X, names))))

    def _has_every_column(self, X: Array, names: Names) -> bool:
        """Tell whether every class has. If not, even a complete row is incomplete to some."""
        if self._unsolved.recipe.lacking is None:
            return True
        if not self.takes_incomplete:
            require_finite(X, names)
        return False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.takes_incomplete
        return tags

    def _state(self) -> State:
        """Keep the moments and the choices made; covariances and factors follow from them."""
        model = self._unsolved
        fitted = fitted_attributes(self)
        gaussian = {
            "moments": fitted.pop("moments_"),
            "recipe": self._recipe_to_store(),
            "rank": model.recipe.rank,
            "priors": self.priors,
            "costs": self.costs,
            "partial": self._partial,
        }
        return {"fitted": fitted, "gaussian": gaussian}

    def _recipe_to_store(self) -> Recipe:
        model = self._unsolved
        counts = model.moments.counts
        if not self._partial:
            return model.settled_recipe()
        if np.count_nonzero(counts) > 1 and (
            model.moments.scatter.kept_as_rows
            or model.recipe.learns(counts, model.moments.n_features)
        ):
            with suppress(ValueError):  # the rows so far may not define a model
                return model.settled_recipe()
        return model.recipe

    def _restore(self, state: State) -> None:
        super()._restore(state)
        gaussian = state["gaussian"]
        if gaussian["partial"]:
            self._partial = True
        self._warned = set()
        self._keep(Model(gaussian["moments"], replace(gaussian["recipe"], rank=gaussian["rank"])))
        if "decision_" not in state["fitted"]:
            fitted = copy(self)
            fitted.priors, fitted.costs = gaussian["priors"], gaussian["costs"]
            fitted._try_deciding()
            self.decision_ = fitted.decision_

    @property
    def means_(self) -> Array:
        """The class means, of shape (K, p)."""
        self._require_fitted()
        return self.moments_.means

    @property
    def priors_(self) -> Array:
        """The priors in use, of shape (K,)."""
        return like(self._decision.priors, self.moments_.origin)

    @property
    def covariance_(self) -> Array:
        """The covariance in use: (p, p) if shared, else (K, p, p). It is formed on request."""
        matrices = self._model.estimate.blend.matrices()
        return matrices[0, ...] if self._model.recipe.pooling == 1 else matrices

    @property
    def shrinkage_(self) -> float | np.ndarray:
        """The shrinkage in use; one value a class where "oas" or "ledoit-wolf" choose for each."""
        g = self._model.estimate.shrinkage
        return float(g[0]) if g.size == 1 else g

    @property
    def ignored_features_(self) -> np.ndarray:
        """The columns left out as constant or redundant: their names if known, else positions."""
        positions = np.flatnonzero(self._model.ignored)
        return self.feature_names_in_[positions] if self.moments_.names else positions


def result_for(X: Array, values: np.ndarray) -> Array:
    """Return values in the library, on the device and in the precision of X."""
    return like(values, X, result_dtype(X))
