"""The equation of the boundary between two classes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from discrim.core.arrays import as_float, like, on_host, to_host
from discrim.core.inputs import as_matrix, require_same_names
from discrim.core.memory import require_memory
from discrim.gaussian.covariance import solve
from discrim.gaussian.densities import evaluate
from discrim.gaussian.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class Boundary:
    """The surface x'Qx + w'x + c = 0, with the first of `classes` on its positive side.

    Print it for the equation, or call it on rows for the value of the left-hand side.

    Attributes
    ----------
    classes : tuple
    quadratic : ndarray of shape (p, p), or None
        Q; None for a linear boundary.
    linear : ndarray of shape (p,)
        w.
    constant : float
        c.
    names : tuple of str
    """

    classes: tuple[Any, Any]
    quadratic: np.ndarray | None
    linear: np.ndarray
    constant: float
    names: tuple[str, ...]
    _source: tuple[Model, int, int, float]

    @classmethod
    def of(cls, model: Model, a: int, b: int, log_odds: float) -> Self:
        """Return log(density_a / density_b) + log_odds = 0."""
        moments, gaussians, p = model.moments, model.gaussians, model.moments.n_features
        names = moments.names or tuple(f"x{j}" for j in range(p))
        classes = tuple(moments.classes[[a, b]].tolist())
        source = model, a, b, log_odds
        if gaussians.shared:
            form = model.linear.about(None)
            weights, constants = to_host(form.linear), to_host(form.constant)[0]
            constant = float(constants[a] - constants[b] + log_odds)
            return cls(classes, None, weights[a] - weights[b], constant, names, source)

        require_memory(48 * p * p, f"A quadratic in {p:,} columns", "Use decision_function.")
        identity, means = like(np.eye(p)[None], gaussians.means), to_host(moments.means)
        Ha, Hb = (
            to_host(solve(gaussians.covariance.groups(slice(k, k + 1)), identity))[0]
            for k in (a, b)
        )
        logdet = to_host(gaussians.logdet)[0]
        constant = means[b] @ Hb @ means[b] - means[a] @ Ha @ means[a] + logdet[b] - logdet[a]
        linear = Ha @ means[a] - Hb @ means[b]
        return cls(classes, (Hb - Ha) / 2, linear, float(constant / 2 + log_odds), names, source)

    def __call__(self, X: Any) -> np.ndarray:
        """Return the left-hand side for each row of X."""
        (X, names), (model, a, b, log_odds) = as_matrix(X), self._source
        if names and model.moments.names:
            require_same_names(names, self.names)
        if X.shape[1] != len(self.names):
            raise ValueError(f"X has {X.shape[1]} features, but the boundary {len(self.names)}.")
        if not (on_host(X) and on_host(model.moments.origin)):
            X = like(as_float(X), model.moments.origin)
        # From the centred scores: far from zero, the terms of the equation would cancel.
        gaps = evaluate(model.discriminants, X, names, lambda s: s[:, a] - s[:, b], precise=True)
        return to_host(gaps) + log_odds

    def __repr__(self) -> str:
        terms, names = [], self.names
        if self.quadratic is not None:
            for i, j in np.argwhere(np.triu(self.quadratic)):
                product = f" {names[i]}^2" if i == j else f" {names[i]}*{names[j]}"
                terms.append((self.quadratic[i, j] * (1 if i == j else 2), product))
        terms += [(w, f" {name}") for w, name in zip(self.linear, names, strict=True) if w]
        terms.append((self.constant, ""))
        text = " ".join(f"{'-' if w < 0 else '+'} {abs(w):.6g}{term}" for w, term in terms)
        return f"{'-' * text.startswith('-')}{text[2:]} = 0"
