"""The command line, as whole processes: start-up, a large table, and streaming.

Generated files stay in the folder DISCRIM_BENCH, if that is set, so that a second run is quick.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.harness import classes, duration

PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"
DISCRIM = [sys.executable, "-c", "from discrim.cli import main; main()"]
IMPORT = [sys.executable, "-c", "import sklearn.discriminant_analysis"]

PEER_FIT = """
import pickle, sys
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
table = pd.read_csv(sys.argv[1])
model = LinearDiscriminantAnalysis(solver=sys.argv[3])
model.fit(table.drop(columns="group"), table["group"])
pickle.dump(model, open(sys.argv[2], "wb"))
"""
PEER_PREDICT = """
import pickle, sys
import pandas as pd
model = pickle.load(open(sys.argv[1], "rb"))
X = pd.read_csv(sys.argv[2]).drop(columns="group")
out = pd.DataFrame(model.predict_proba(X), columns=model.classes_).add_prefix("p_")
out.insert(0, "predicted", model.predict(X))
out.to_csv(sys.argv[3], index=False)
"""
# A small parent, since a child's peak memory starts from that of the process that forked it.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_maxrss, used.ru_utime + used.ru_stime)
"""


def measure(command, repeats=1):
    """The least wall time of a process, its peak memory in MB, and its CPU time."""
    runs = []
    for _ in range(repeats):
        done = subprocess.run(
            [sys.executable, "-c", MEASURE, *map(str, command)], capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(done.stderr)
        seconds, peak, cpu = map(float, done.stdout.split())
        runs.append((seconds, peak / (1e6 if sys.platform == "darwin" else 1e3), cpu))
    return min(runs)


def table(folder, suffix):
    """1M rows, 50 columns and 5 classes."""
    path = folder / f"table.{suffix}"
    if not path.exists():
        X, y = classes(1_000_000, 50, 5)
        frame = pl.DataFrame(X).with_columns(group=pl.Series(list("abcde")).gather(y))
        frame.write_csv(path, float_precision=6) if suffix == "csv" else frame.write_parquet(path)
    return path


def row(name, ours, peer, target):
    (time, memory, _), (other, *_) = ours, peer
    cells = [
        name,
        duration(time),
        duration(other),
        f"{other / time:.1f}x",
        target,
        f"{memory:.0f} MB",
    ]
    print("|", " | ".join(cells), "|", flush=True)


def start_up(folder):
    peer = measure(IMPORT, 3)
    row(
        "--help, against importing scikit-learn's LDA", measure([*DISCRIM, "--help"], 3), peer, "3x"
    )
    analyze = [*DISCRIM, "analyze", PENGUINS, "--target", "species"]
    row("analyze penguins, against the same", measure(analyze, 3), peer, "0.5x")


def fit(folder):
    path = table(folder, "csv")
    ours = measure([*DISCRIM, "fit", path, "-t", "group", "-o", folder / "ours"], 3)
    for solver in ("svd", "lsqr"):  # The default, and the fastest.
        peer = measure([sys.executable, "-c", PEER_FIT, path, folder / "peer", solver])
        row(f"fit 1M x 50 CSV, against pandas and scikit-learn's {solver}", ours, peer, "3x")


def predict(folder):
    path, out = table(folder, "csv"), folder / "out.csv"
    if not (folder / "peer").exists():
        fit(folder)
    ours = measure([*DISCRIM, "predict", folder / "ours", path, "-o", out], 2)
    peer = measure([sys.executable, "-c", PEER_PREDICT, folder / "peer", path, out])
    row("predict 1M x 50 CSV, against the same", ours, peer, "3x")


def stream(folder, command, suffix, gigabytes):
    """One file named many times. Nothing is cached by name, so each is read in full."""
    path, model = table(folder, suffix), folder / "streamed"
    paths = [path] * round(gigabytes * 1e9 / path.stat().st_size)
    if command == "fit":
        seconds, memory, cpu = measure([*DISCRIM, "fit", *paths, "-t", "group", "-o", model])
    else:
        if not model.exists():
            measure([*DISCRIM, "fit", path, "-t", "group", "-o", model])
        seconds, memory, cpu = measure([*DISCRIM, "predict", model, *paths, "-o", os.devnull])
    size = len(paths) * path.stat().st_size / 1e9
    name, rate = (
        f"{command} {size:.1f} GB of {suffix}",
        f"{seconds / size:.2f} s per GB ({cpu / size:.2f} of CPU)",
    )
    print(f"| {name} | {duration(seconds)} | | {rate} | 1 GB | {memory:.0f} MB |", flush=True)


JOBS = {"start-up": start_up, "large-fit": fit, "large-predict": predict} | {
    f"stream-{command}-{suffix}-{size}GB": lambda folder, job=(command, suffix, size): stream(
        folder, *job
    )
    for command in ("fit", "predict")
    for suffix in ("csv", "parquet")
    for size in (2, 20)
}


def main(patterns):
    print("| Case | discrim | Peer | Ratio | Target | Peak memory |\n|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(os.environ.get("DISCRIM_BENCH", scratch))
        for name, job in JOBS.items():
            if not patterns or any(pattern in name for pattern in patterns):
                job(folder)
