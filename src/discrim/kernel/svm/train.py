"""One against one: solve every pair of classes, and gather the solutions into a machine."""

from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from discrim.core.arrays import Array, class_order
from discrim.core.errors import require_memory
from discrim.kernel.functions import Kernel
from discrim.kernel.svm.binary import Problems, Solution
from discrim.kernel.svm.blocks import ClassBlocks
from discrim.kernel.svm.job import Job
from discrim.kernel.svm.machine import Machine

Pair = tuple[int, int]


def train(
    X: Array, codes: np.ndarray, C: np.ndarray, kernel: Kernel, centre: np.ndarray, job: Job
) -> tuple[Machine, np.ndarray, np.ndarray]:
    """Fit finite rows, each with its own positive C: (machine, each pair's steps, its gap)."""
    sizes = np.bincount(codes)
    require_memory(
        len(sizes) * (400.0 * len(sizes) + 50 * len(codes)),
        f"One machine for each pair of {len(sizes):,} classes",
        "Check that y holds class labels, or use LDA or KernelDiscriminant.",
    )
    order, ends = class_order(codes, len(sizes)), sizes.cumsum().tolist()
    members = [order[end - size : end] for size, end in zip(sizes.tolist(), ends, strict=True)]
    pairs = list(combinations(range(len(sizes)), 2))
    problems = Problems(X, members, C, kernel, centre, job.cache_bytes)
    job = replace(job, cache_bytes=job.cache_bytes - problems.matrix_bytes)
    # A user's function may not be safe on threads, and a small fit is over before one starts.
    called = problems.space is None and callable(kernel.name)
    if called or len(codes) ** 2 * (X.shape[1] + 50) < 5e7:
        solved = {pair: problems.solve(pair, job) for pair in pairs}
    else:
        with job.with_threads() as team:
            solved = _solve_on_threads(problems, pairs, sizes, team)
    solutions = [solved[pair] for pair in pairs]
    steps = np.array([max(solution.steps, 1) for solution in solutions])
    gaps = np.array([solution.gap for solution in solutions])
    return _gather(problems, codes, order, pairs, solutions), steps, gaps


def _solve_on_threads(
    problems: Problems, pairs: list[Pair], sizes: np.ndarray, team: Job
) -> dict[Pair, Solution]:
    """Give each thread its own pairs, largest first; or with few large ones, share each."""
    space, p = problems.space, problems.X.shape[1]
    pairs = sorted(pairs, key=lambda pair: -sizes[pair[0]] - sizes[pair[1]])
    few_and_large = len(pairs) < 2 * team.threads and sizes[list(pairs[0])].sum() * (p + 20) > 1e6
    in_turn = len(pairs) == 1 or few_and_large
    set_aside = 0
    if space and space.kernel.name not in ("precomputed", "linear") and not problems.few:
        needed = ClassBlocks.break_even(sizes, p, 1 if in_turn else team.threads, team.cache_bytes)
        if needed < 0.9 and problems.likely_support(pairs[0], replace(team, buffers={})) > needed:
            problems.blocks = ClassBlocks(space.points(np.float32), problems.members, team)
            set_aside = problems.blocks.nbytes
    job = replace(team, cache_bytes=team.cache_bytes - set_aside)
    if in_turn:
        return {pair: problems.solve(pair, job) for pair in pairs}
    solutions = team.map(partial(problems.solve, job=job.for_one_thread()), pairs)
    return dict(zip(pairs, solutions, strict=True))


def _gather(
    problems: Problems,
    codes: np.ndarray,
    order: np.ndarray,
    pairs: list[Pair],
    solutions: list[Solution],
) -> Machine:
    """Lay the solutions out as libsvm does: see `Machine`."""
    classes, kernel = len(problems.members), problems.kernel
    rows = np.concatenate([solution.rows for solution in solutions])
    beta = np.concatenate([solution.beta for solution in solutions])
    column = np.zeros(len(codes), np.intp)
    column[rows] = 1
    support = order[column[order] > 0]
    column[support] = np.arange(len(support))
    first, second = np.repeat(pairs, [len(solution.rows) for solution in solutions], axis=0).T
    coefficients = np.zeros((classes - 1, len(support)))
    coefficients[np.where(beta > 0, second - 1, first), column[rows]] = beta
    return Machine(
        kernel=kernel,
        centre=problems.centre,
        support=support,
        vectors=np.empty((0, 0))
        if kernel.name == "precomputed"
        else problems.X[support].astype(float, copy=False),
        counts=np.bincount(codes[support], minlength=classes),
        coefficients=coefficients,
        intercepts=np.array([solution.intercept for solution in solutions]),
        w=np.array([solution.w for solution in solutions]) if kernel.name == "linear" else None,
        precise=any(solution.precise for solution in solutions),
    )
