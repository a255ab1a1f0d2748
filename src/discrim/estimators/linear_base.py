"""What the linear classifiers without probabilities share."""

from typing import Self

import numpy as np

from discrim.core.arrays import like
from discrim.core.decision import Decision
from discrim.core.notes import Note
from discrim.core.types import Array, Finish, Names, State
from discrim.estimators.classifier import Classifier
from discrim.estimators.from_moments import FromMoments
from discrim.gaussian.densities import apply_form
from discrim.gaussian.forms import Polynomial
from discrim.gaussian.recipe import Recipe
from discrim.moments.moments import Moments


class LinearClassifier(FromMoments, Classifier):
    """One linear function for each class, or one for two, from pooled moments."""

    stored = ("moments_",)
    _scatter = "pooled"
    _reads_blocks = True
    _form: Polynomial
    _held_proportions: np.ndarray | None = None  # in a fold, those of the whole sample

    def _recipe_for(self, moments: Moments) -> Recipe:
        """Return the recipe of the LDA from which the rule follows."""
        raise NotImplementedError

    def _takes_calibration(self) -> bool:
        """Tell whether the rule follows from that LDA's scores as they are once calibrated."""
        return True

    def _notes(self, of_lda: list[Note], moments: Moments, shrunk: bool) -> list[Note]:
        """Return what a user should know of a fit on these moments."""
        return of_lda

    def _from_products(
        self, products: np.ndarray, counts: np.ndarray, factor: float = 1
    ) -> np.ndarray:
        """Score each row under an LDA of its own, given (x - m_j)' W^-1 (x - m_k).

        `counts`, (n, K), share out that model's rows in the proportions that it is to assume.
        `factor` is that of its calibration.
        """
        raise NotImplementedError

    def _proportions(self, counts: np.ndarray) -> np.ndarray:
        """Return the class proportions that the rule is to assume."""
        return counts / counts.sum() if self._held_proportions is None else self._held_proportions

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()
        if self._held_proportions is not None:  # a wrapper fits a clone
            twin._held_proportions = self._held_proportions
        return twin

    def _apply(self, X: Array, names: Names, finish: Finish) -> Array:
        return apply_form(self._form, X, names, finish)

    def _state(self) -> State:
        return {**super()._state(), "linear": self._form}

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self._form = state["linear"]

    @property
    def coef_(self) -> np.ndarray:
        """The weights of `decision_function`: (K, p), or (1, p) for two classes."""
        self._require_fitted()
        return self._form.linear

    @property
    def intercept_(self) -> np.ndarray:
        """The constants: (K,), or (1,) for two classes."""
        self._require_fitted()
        return self._form.about(None).constant[0]


def weights_of(form: Polynomial) -> Array:
    """Return the weights of `decision_function`, given linear log densities for each class."""
    return _contrast(form.linear)


def constants_of(form: Polynomial, decision: Decision) -> Array:
    """Return its constants, with the log priors."""
    constants = form.about(None).constant[0, :]
    return _contrast(constants + like(decision.log_priors, constants))


def _contrast(rows: Array) -> Array:
    """Return the second of two classes less the first, or else all the classes."""
    return rows[1:, ...] - rows[:1, ...] if rows.shape[0] == 2 else rows
