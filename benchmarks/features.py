"""Every feature at its usual size and at ten times that, in Python and on the command line.

There is no peer: the table shows where users wait, and what grows faster than its input.
"""

import io
import signal
import tempfile
import time
import warnings
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline

import discrim
from benchmarks.cli import DISCRIM, measure
from benchmarks.harness import classes, duration
from discrim import (
    LDA,
    PLSDA,
    QDA,
    SVC,
    DiscriminantCV,
    StepwiseSelector,
    analyze,
    evaluate,
    permutation_test,
    plot,
)
from discrim.estimators.registry import MODELS, make_model

# The usual shape, and the one of ten times as many cells.
SHAPES = {"tall": [(1000, 20), (10_000, 20)], "wide": [(100, 2000), (100, 20_000)]}
PATIENCE = 10  # seconds, after which a job is stopped


class Table:
    """Two classes in correlated columns, in each form that the jobs need."""

    def __init__(self, n, p, folder):
        X, self.y = classes(n, p, 2)
        self.rng = np.random.default_rng(1)
        self.X = X + self.rng.standard_normal((n, 5)) @ self.rng.standard_normal((5, p)) / 2
        self.folder = folder

    @cached_property
    def holed(self):
        return np.where(self.rng.random(self.X.shape) < 0.05, np.nan, self.X)

    @cached_property
    def frame(self):
        sites = self.rng.choice(list("abcd"), len(self.y))
        return pl.DataFrame(self.X).with_columns(site=sites, group=np.array(["no", "yes"])[self.y])

    @cached_property
    def csv(self):
        self.frame.write_csv(self.folder / "table.csv", float_precision=5)
        return self.folder / "table.csv"

    @cached_property
    def report(self):
        return analyze(self.frame, "group")

    def fitted(self, model):
        return model.fit(self.X, self.y)


def round_trip(model, folder):
    discrim.save(model, folder / "m.discrim")
    return discrim.load(folder / "m.discrim")


def drawn(function, *arguments):
    figure = Figure()
    function(*arguments, ax=figure.subplots())
    figure.savefig(io.BytesIO(), format="png")


def of_model(name):
    """Each job is prepared from a table, and what that returns is timed."""
    model = partial(make_model, name)
    return {
        f"{name}: fit and predict": lambda t: lambda: t.fitted(model()).predict(t.X),
        f"{name}: 5 folds": lambda t: partial(evaluate, model(), t.X, t.y),
        f"{name}: leave-one-out": lambda t: partial(evaluate, model(), t.X, t.y, "loo"),
        f"{name}: tuning": lambda t: partial(t.fitted, DiscriminantCV(model())),
        f"{name}: 99 shuffles": lambda t: partial(permutation_test, model(), t.X, t.y, 5, 99),
        f"{name}: save and load": lambda t: partial(round_trip, t.fitted(model()), t.folder),
    }


def of_plot(function, model):
    return lambda t: partial(drawn, function, t.fitted(model()), t.X, t.y)


def of_report(**options):
    return lambda t: lambda frame=t.frame: str(analyze(frame, "group", **options))


def of_form(suffix):
    return lambda t: partial(t.report.save, t.folder / f"report.{suffix}")


def of_command(*words):
    def prepare(t):
        model = t.folder / "fitted.discrim"
        if words[0] == "predict":
            measure([*DISCRIM, "fit", t.csv, "-t", "group", "-o", model])
            return partial(measure, [*DISCRIM, "predict", model, t.csv])
        output = ["-o", model] if words[0] == "fit" else []
        return partial(measure, [*DISCRIM, *words, t.csv, "-t", "group", *output])

    return prepare


def on_gaps(model):
    return lambda t: lambda X=t.holed: model.fit(X, t.y).predict(X)


JOBS = {
    **{job: prepare for name in MODELS for job, prepare in of_model(name).items()},
    "LDA: missing cells": on_gaps(LDA(incomplete="use")),
    "QDA: missing cells": on_gaps(QDA(incomplete="use")),
    "PLSDA: missing cells": on_gaps(PLSDA()),
    "LDA: robust": lambda t: partial(t.fitted, LDA(robust=True)),
    "LDA: typicality": lambda t: lambda: t.fitted(LDA()).typicality(t.X),
    "PLSDA: sparse": lambda t: partial(t.fitted, PLSDA(max_features=10)),
    "Stepwise": lambda t: partial(t.fitted, StepwiseSelector()),
    "Stepwise: 5 folds": lambda t: partial(
        evaluate, make_pipeline(StepwiseSelector(), LDA()), t.X, t.y
    ),
    **{
        f"plot.{function.__name__}": of_plot(function, LDA)
        for function in (plot.boundaries, plot.projection, plot.loadings, plot.roc)
    },
    **{
        f"plot.{function.__name__}": of_plot(function, PLSDA)
        for function in (plot.component_scores, plot.permutations)
    },
    **{f"analyze: {name}": of_report(model=name) for name in ("lda", "qda", "pls-da", "svc")},
    "analyze: stepwise": of_report(stepwise=True),
    "analyze: robust": of_report(robust=True),
    "analyze: 99 shuffles": of_report(permutations=99),
    **{f"Report: .{form}": of_form(form) for form in ("html", "docx", "tex", "xlsx", "json")},
    **{f"discrim {name}": of_command(name) for name in ("analyze", "compare", "fit", "predict")},
}


def give_up(*_):
    raise TimeoutError


def timed(prepare, table):
    """The better of two calls, or the time of one that is slow."""
    times = []
    signal.alarm(PATIENCE)
    try:
        job = prepare(table)
        while len(times) < 2 and sum(times) < 2:
            start = time.perf_counter()
            job()
            times.append(time.perf_counter() - start)
    finally:
        signal.alarm(0)
    return min(times)


def cells(prepare, tables):
    times = []
    try:
        for table in tables:
            times.append(timed(prepare, table))
    except TimeoutError:
        return [*map(duration, times), f"over {PATIENCE} s"]
    except (ValueError, MemoryError) as refusal:
        return [*map(duration, times), f"refused: {refusal}"]
    return [*map(duration, times), f"{times[1] / times[0]:.0f}x"]


def main(patterns):
    """Run the jobs whose name, followed by ", tall" or ", wide", has one of the patterns."""
    warnings.simplefilter("ignore")
    for n in (100, 1000):  # an alarm must not interrupt the compiler
        DiscriminantCV(SVC()).fit(*classes(n, 5, 2))
    signal.signal(signal.SIGALRM, give_up)
    print("| Job | Usual | Ten times | Growth |\n|---|--:|--:|--:|")
    for kind, shapes in SHAPES.items():
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
            tables = Table(*shapes[0], Path(one)), Table(*shapes[1], Path(other))
            for job, prepare in JOBS.items():
                name = f"{job}, {kind}"
                if not patterns or any(pattern in name for pattern in patterns):
                    print("|", " | ".join([name, *cells(prepare, tables)]), "|", flush=True)
