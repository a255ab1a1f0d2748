"""Mehrotra's interior-point method for the dual problem of a kernel of low rank.

Each variable has some room to its lower and its upper bound, and each bound has a price. At the
optimum g - b is the upper price less the lower, and room x price = 0. An iteration relaxes that
product to mu and takes a Newton step. Some 20 are needed, however ill-conditioned K is.
"""

from typing import NamedTuple, Self

import numpy as np

from discrim.kernel.svm.job import Job
from discrim.kernel.svm.smo.dual import Dual, extremes
from discrim.kernel.svm.smo.newton.thin import Solver, Thin

MAX_ITERATIONS = 60
SIDES = np.array([[1.0], [-1.0]])  # how the room to each bound changes as beta rises


class Point(NamedTuple):
    """An iterate, or a step from one."""

    room: np.ndarray  # (2, q) to the lower bound and to the upper
    price: np.ndarray  # (2, q)
    b: float

    def moved(self, step: Self, length: float) -> "Point":
        """Return this point after some of a step."""
        room, price, b = step
        return Point(self.room + length * room, self.price + length * price, self.b + length * b)

    @property
    def mu(self) -> float:
        """The mean product of room and price."""
        return float(np.mean(self.room * self.price))


def interior_point(
    dual: Dual, K: Thin, diagonal: np.ndarray, tol: float, job: Job
) -> tuple[np.ndarray, int]:
    """Return the best feasible beta that was seen, which has a gap under tol if all went well.

    Also return the iterations.
    """
    point = _start(dual)
    best, best_gain = dual.beta, 0.0
    ridge = 1e-15 * diagonal.sum()  # covers the rounding of K, and does not move the optimum
    least_mu = 1e-8 * tol**2 / diagonal.max()  # whatever gap is left there is rounding
    iterations = 0
    while iterations < MAX_ITERATIONS and point.mu > least_mu:
        iterations += 1
        job.checkpoint()
        beta, rounded = _variables(point, dual, diagonal.mean())
        if abs(rounded.sum() - dual.beta.sum()) <= 1e-14 * np.abs(rounded).sum():
            candidate = dual._replace(beta=rounded, g=dual.g - K.times(rounded - dual.beta))
            high, low = extremes(candidate)
            if high - low < tol:
                return rounded, iterations
            if gain(dual, candidate) > best_gain:
                best, best_gain = rounded, gain(dual, candidate)
        g = dual.g - K.times(beta - dual.beta)
        D = (point.price / point.room).sum(axis=0) + ridge
        try:
            point = _advance(point, K.solver(D, job), g, excess=beta.sum() - dual.beta.sum())
        except np.linalg.LinAlgError:  # D spans more digits than float64 has
            ridge *= 100
            if ridge > 1e-3 * diagonal.max() or ridge * reach(dual) > 1:  # it would swamp K, or g
                break
    return best, iterations


def gain(old: Dual, new: Dual) -> float:
    """Return the rise in the objective. It is quadratic, so the mean gradient gives it exactly."""
    return float((new.beta - old.beta) @ (new.g + old.g)) / 2


def reach(dual: Dual) -> float:
    """Guess how large a variable will become: C, unless all are still far below it."""
    return float(min((dual.upper - dual.lower).max(), 100 * np.abs(dual.beta).max()))


def _start(dual: Dual) -> Point:
    """Move well away from the bounds, and set prices that meet the present gradient."""
    beta, g, lower, upper = dual
    margin = np.minimum(reach(dual), upper - lower) / 2
    room = np.clip([beta - lower, upper - beta], margin, upper - lower - margin)
    b = float(np.median(g))
    mu = margin.mean() * np.abs(g - b).mean()
    return Point(room, np.maximum(SIDES * (b - g), 0) + mu / room, b)


def _variables(point: Point, dual: Dual, curvature: float) -> tuple[np.ndarray, np.ndarray]:
    """Return beta, and beta rounded to the bounds that it is pressed against, with its sum kept."""
    is_low = point.room[0] < point.room[1]
    bound = np.where(is_low, dual.lower, dual.upper)
    distance = point.room.min(axis=0)
    beta = bound + np.where(is_low, distance, -distance)
    pressed = distance * curvature < np.where(is_low, *point.price)
    rounded = np.where(pressed, bound, beta)
    if not pressed.all():
        shares = distance * ~pressed
        rounded += (dual.beta.sum() - rounded.sum()) * shares / shares.sum()
    return beta, np.clip(rounded, dual.lower, dual.upper)


def _advance(point: Point, solve: Solver, g: np.ndarray, excess: float) -> Point:
    """Try a step to see how far mu can fall, and take one corrected by it; sum(beta) has excess."""
    room, price, b = point
    per_b = solve(np.ones(len(g)))

    def towards(products: np.ndarray) -> tuple[Point, float]:
        d_beta = solve(g - b + (SIDES * products / room).sum(axis=0))
        d_b = (d_beta.sum() + excess) / per_b.sum()
        d_room = SIDES * (d_beta - d_b * per_b)
        d_price = (products - price * d_room) / room - price
        steepest = max(-(d_room / room).min(), -(d_price / price).min())
        return Point(d_room, d_price, d_b), 0.995 / max(steepest, 0.995)

    trial, length = towards(np.zeros_like(room))
    mu = point.mu * (point.moved(trial, length).mu / point.mu) ** 3
    return point.moved(*towards(mu - trial.room * trial.price))
