"""One against one: solve every pair of classes, and gather the solutions into a machine."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from discrim.core.arrays import Array
from discrim.core.blocks import spans
from discrim.core.memory import require_memory
from discrim.kernel.functions import Kernel
from discrim.kernel.svm.binary import Problems
from discrim.kernel.svm.gram.class_blocks import ClassBlocks
from discrim.kernel.svm.job import Job
from discrim.kernel.svm.machine import Machine
from discrim.kernel.svm.smo.small import FEW_ROWS


def train(
    X: Array, codes: np.ndarray, C: np.ndarray, kernel: Kernel, centre: np.ndarray, job: Job
) -> tuple[Machine, np.ndarray, np.ndarray]:
    """Fit finite rows, each with its own positive C: (machine, each pair's steps, its gap)."""
    (n, p), classes = X.shape, int(codes.max()) + 1
    require_memory(
        classes * (16.0 * n + classes * (50 + 4 * p * (kernel.name == "linear"))),
        f"One machine for each pair of {classes:,} classes",
        "Check that y holds class labels, or use LDA or KernelDiscriminant.",
    )
    problems = Problems(X, codes, C, kernel, centre, job.cache_bytes)
    job = replace(job, cache_bytes=job.cache_bytes - problems.matrix_bytes)
    # A user's function may not be safe on threads, and a small fit is over before one starts.
    alone = (problems.space is None and callable(kernel.name)) or n * n * (p + 50) < 5e7
    with nullcontext(job) if alone else job.with_threads() as team:
        _solve_small_pairs(problems, team)
        _solve_other_pairs(problems, team)

    results, order = problems.results, problems.order
    support = order[np.count_nonzero(results.coefficients, axis=0)[order] > 0]
    vectors = np.empty((0, 0)) if kernel.name == "precomputed" else X[support]
    machine = Machine(
        kernel=kernel,
        centre=centre,
        support=support,
        vectors=vectors.astype(float, copy=False),
        counts=np.bincount(codes[support], minlength=classes),
        coefficients=results.coefficients.take(support, axis=1),
        intercepts=results.intercepts - (0 if problems.w is None else problems.w @ centre),
        w=problems.w,
        precise=problems.precise,
    )
    return machine, np.maximum(results.steps, 1), results.gaps


def _solve_small_pairs(problems: Problems, team: Job) -> None:
    if problems.space is None:
        return
    if problems.w is not None and len(problems.pairs) < 20:
        # The interior point is exact and, for so few pairs, quick: SMO must be exact to replace it.
        if not problems.few:
            return
        team = replace(team, tol=min(team.tol, 1e-9))
    n, p = problems.pair_sizes, problems.space.width
    small = problems.pairs[(n <= FEW_ROWS) & (problems.few | (n * n * p < 1e7))]
    if len(small):
        batches = [small[span] for span in spans(len(small), 32)]
        team.team.map(lambda batch: problems.solve_batch(batch, team), batches)
        problems.set_normals()


def _solve_other_pairs(problems: Problems, team: Job) -> None:
    """Give each thread its own pairs, largest first; or with few large ones, share each."""
    left = np.flatnonzero(problems.results.gaps == np.inf)
    if not len(left):
        return
    left = left[np.argsort(-problems.pair_sizes[left], kind="stable")]
    pairs, space, p = problems.pairs[left].tolist(), problems.space, problems.X.shape[1]
    large = problems.pair_sizes[left[0]] * (p + 20) > 1e6
    in_turn = len(pairs) == 1 or (len(pairs) < 2 * team.threads and large)
    job = team
    if space and space.kernel.name not in ("precomputed", "linear") and not problems.few:
        sizes, at_once = np.diff(problems.edges), 1 if in_turn else team.threads
        needed = ClassBlocks.break_even(sizes, p, at_once, team.cache_bytes)
        if needed < 0.9 and problems.likely_support(pairs[0], replace(team, buffers={})) > needed:
            problems.blocks = ClassBlocks(space.points(np.float32), problems.members, team)
            job = replace(team, cache_bytes=team.cache_bytes - problems.blocks.nbytes)
    if in_turn:
        for pair in pairs:
            problems.solve(pair, job)
    else:
        job = job.for_one_thread()
        team.team.map(lambda pair: problems.solve(pair, job), pairs)
