"""One against one: solve every pair of classes, and gather the solutions into a machine."""

from contextlib import nullcontext
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from discrim.core.arrays import is_sparse
from discrim.core.blocks import spans
from discrim.core.memory import require_memory
from discrim.core.rows import class_order
from discrim.core.threads import open_team
from discrim.core.types import Array
from discrim.kernel.functions import Kernel
from discrim.kernel.svm.binary import Problems
from discrim.kernel.svm.job import Job
from discrim.kernel.svm.machine import Machine
from discrim.kernel.svm.smo.small import FEW_ROWS

Solution: TypeAlias = tuple[Machine, np.ndarray, np.ndarray]  # with each pair's steps and its gap


def train(
    X: Array, codes: np.ndarray, C: np.ndarray, kernel: Kernel, centre: np.ndarray, job: Job
) -> Solution:
    """Fit finite rows, each with its own positive C."""
    n, p = X.shape
    classes = int(codes.max()) + 1
    if classes > 2 and is_sparse(X) and kernel.name != "precomputed" and (np.diff(codes) < 0).any():
        # Pairs read their values from one matrix, which is quicker if each class lies together.
        order = class_order(codes, classes)
        machine, steps, gaps = train(X[order], codes[order], C[order], kernel, centre, job)
        return replace(machine, support=order[machine.support]), steps, gaps
    normal_bytes = 4 * p if kernel.name == "linear" else 0
    require_memory(
        classes * (16.0 * n + classes * (50 + normal_bytes)),
        f"One machine for each pair of {classes:,} classes",
        "Check that y holds class labels, or use LDA or KernelDiscriminant.",
    )
    problems = Problems(X, codes, C, kernel, centre, job.cache_bytes)
    # A user's function may not be safe on threads, and a small fit is over before one starts.
    serial = (problems.space is None and callable(kernel.name)) or n * n * (p + 50) < 5e7
    # The threads stay up for the whole fit, as it hands them work every millisecond.
    with nullcontext(job.team) if serial else open_team() as team:
        job = replace(job, team=team, cache_bytes=job.cache_bytes - problems.matrix_bytes)
        _solve_small_pairs(problems, job)
        _solve_other_pairs(problems, job)

    results = problems.results
    is_support = np.count_nonzero(results.coefficients, axis=0) > 0
    support = problems.order[is_support[problems.order]]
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


def _solve_small_pairs(problems: Problems, job: Job) -> None:
    if problems.space is None:
        return
    if problems.w is not None and len(problems.pairs) < 20:
        # The interior point is exact and, for so few pairs, quick: SMO must be exact to replace it.
        if not problems.few_rows:
            return
        job = replace(job, tol=min(job.tol, 1e-9))
    n, p = problems.pair_sizes, problems.space.width
    small = problems.pairs[(n <= FEW_ROWS) & (problems.few_rows | (n * n * p < 1e7))]
    if len(small):
        batches = [small[span] for span in spans(len(small), 32)]
        job.team.map(lambda batch: problems.solve_batch(batch, job), batches)
        problems.set_normals()


def _solve_other_pairs(problems: Problems, job: Job) -> None:
    """Give each thread its own pairs, largest first; or with few large ones, share each."""
    unsolved = np.flatnonzero(problems.results.gaps == np.inf)
    if not len(unsolved):
        return
    unsolved = unsolved[np.argsort(-problems.pair_sizes[unsolved], kind="stable")]
    pairs = problems.pairs[unsolved].tolist()
    large = problems.pair_sizes[unsolved[0]] * (problems.X.shape[1] + 20) > 1e6
    one_at_a_time = len(pairs) == 1 or (len(pairs) < 2 * job.team.size and large)
    problems.consider_class_blocks(pairs[0], 1 if one_at_a_time else job.team.size, job)
    if problems.class_blocks:
        job = replace(job, cache_bytes=job.cache_bytes - problems.class_blocks.nbytes)
    if one_at_a_time:
        for pair in pairs:
            problems.solve(pair, job)
    else:
        share = job.for_one_thread()
        job.team.map(lambda pair: problems.solve(pair, share), pairs)
