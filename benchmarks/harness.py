"""Time discrim beside its peers, in one run."""

import gc
import time
import tracemalloc
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from discrim.core.threads import parallel_map

# Seconds. Warming saves a few tenths of one, so a slower first call is not repeated.
VERY_SLOW = 10


class UnavailableError(Exception):
    """A case cannot run on this machine."""


@dataclass
class Case:
    """One job. `flops` and `bytes` are the least work it needs, for the share of the limit."""

    ours: Callable
    peers: dict[str, Callable]
    target: float | None = None
    flops: float = 0
    bytes: float = 0
    note: Callable[[], str] | None = None
    peer_repeats: float = 1  # a slow peer is timed on one of so many equal parts of the job
    hindrance: Callable[[], AbstractContextManager] = nullcontext  # is held while ours is timed


@dataclass
class SelfTimed:
    """A peer in another process, which is given the budget and returns its own best time."""

    seconds: Callable[[float], float]


def classes(n, p, K, dtype=np.float64, seed=0, separation=2.0):
    """Overlapping Gaussian classes in random order: (X, y)."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % K)
    X = rng.standard_normal((n, p), dtype=dtype)
    means = (separation * rng.standard_normal((K, p)) / np.sqrt(p)).astype(dtype)
    for start in range(0, n, 10_000):
        X[start : start + 10_000] += means[y[start : start + 10_000]]
    return X, y


def fit_and_use(model, X, y, **options):
    """Return a call that fits, and then predicts one row, so that nothing is left for later."""
    row = X[:1]
    return lambda: model.fit(X, y, **options).predict(row)


def call(model, method, X, y):
    """Return a call of one method on all the rows."""
    if method == "fit":
        return fit_and_use(model, X, y)
    return partial(getattr(model.fit(X, y), method), X)


def seconds(function, budget=1.0):
    """The best time of as many calls as fit in the budget, after a pause for idle BLAS threads."""
    gc.collect()
    time.sleep(0.12)
    best, deadline = np.inf, time.perf_counter() + budget
    while (start := time.perf_counter()) < deadline:
        function()
        best = min(best, time.perf_counter() - start)
    return best


def warm_seconds(peer, budget):
    """A peer's best time after a first call, such as the one that measures our memory."""
    if isinstance(peer, SelfTimed):
        return peer.seconds(budget)
    start = time.perf_counter()
    peer()
    first = time.perf_counter() - start
    return first if first > VERY_SLOW else min(first, seconds(peer, budget))


def peak_memory(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@cache
def machine():
    """The float64 rate of matrix products, and the bytes read per second, on all our threads."""
    A, column = np.ones((1500, 1500)), np.ones(2**26)
    pieces = np.split(column.reshape(-1, 512), 16)
    rate = 2 * 1500**3 / seconds(lambda: A @ A, 0.4)
    return rate, column.nbytes / seconds(
        lambda: parallel_map(lambda rows: rows @ A[0, :512], pieces), 0.3
    )


def duration(t):
    return f"{t:.2f} s" if t >= 1 else f"{t * 1e3:.1f} ms" if t >= 1e-3 else f"{t * 1e6:.0f} us"


def run(cases, patterns=(), budget=1.0):
    """Print a Markdown row for each case whose name has one of the patterns.

    `cases` maps names to functions that build a Case, so that data exist only while it runs.
    """
    print("| Case | discrim | Fastest peer | Ratio | Target | Share of limit | Peak memory | |")
    print("|---|--:|---|--:|--:|--:|--:|---|")
    for name, build in cases.items():
        if patterns and not any(pattern in name for pattern in patterns):
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                case = build()
            except UnavailableError as reason:
                print(f"| {name} | | | | | | | Skipped: {reason} |", flush=True)
                continue
            memory = peak_memory(case.ours)
            with case.hindrance():
                ours = seconds(case.ours, budget)
            peer, best = min((warm_seconds(each, budget), key) for key, each in case.peers.items())
            peer *= case.peer_repeats
            note = case.note() if case.note else ""
        share = ""
        if case.flops or case.bytes:
            rate, bandwidth = machine()
            share = f"{max(case.flops / rate, case.bytes / bandwidth) / ours:.0%}"
        target = f"{case.target:g}x" if case.target else ""
        cells = [name, duration(ours), f"{duration(peer)} {best}", f"{peer / ours:.1f}x", target]
        print("|", " | ".join([*cells, share, f"{memory / 1e6:.0f} MB", note]), "|", flush=True)
