"""Fitting a model on files, and merging models that were fitted on shards."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import add
from pathlib import Path
from typing import Any

import polars as pl

from discrim.core.errors import listed
from discrim.core.progress import progress
from discrim.core.threads import thread_count
from discrim.estimators.classify import schema_of
from discrim.gaussian.model import Model
from discrim.tables.formats import open_table
from discrim.tables.infer import Roles, infer_schema
from discrim.tables.names import TableError
from discrim.tables.schema import Schema
from discrim.tables.source import ReadOptions
from discrim.tables.stream import Summary, summarize_file
from discrim.tables.table import Tally, check_classes, read_sources


def scatter_for(model: Any) -> str | None:
    """Give the scatter from which a model follows, or None if it needs all its rows at once."""
    from discrim.estimators.gaussian import GaussianClassifier

    if isinstance(model, GaussianClassifier):
        return None if model._recipe().method in NEED_ROWS else model._recipe().kind
    match type(model).__name__, model.get_params():
        case ("LeastSquaresClassifier", _) | ("FisherDiscriminant", {"cut": "bayes" | "midpoint"}):
            return "pooled"
        case "ShrunkenCentroids", {"threshold": int() | float()}:
            return "diagonal"
    return None


def fit_files(
    build: Callable[[], Any],
    paths: Sequence[Path],
    roles: Roles,
    options: ReadOptions,
    shard: bool = False,
    scatter: str | None = None,
    scheduler: str | None = None,
) -> tuple[Any, Tally]:
    """Fit the model that `build` makes on the rows of some files, and give it their `schema_`.

    A `shard` is only summarised, for `merge`, so it may hold a single class. If the `scatter` that
    the model needs is given, the files are read while it is built: importing scikit-learn takes
    as long as reading 400 MB. With the address of a Dask `scheduler`, its workers read the files.
    """
    if absent := [path for path in paths if not path.expanduser().exists()]:
        raise FileNotFoundError(f"{absent[0]} does not exist.")
    schema = infer_schema(open_table(paths[0], [roles.target], options), roles)
    thread_count()  # This lists the loaded libraries, which is not safe while others load.
    with ThreadPoolExecutor(1) as pool:
        building = pool.submit(build)
        scatter = scatter or scatter_for(building.result())
        summary = _summarize(paths, schema, scatter, options, scheduler) if scatter else None
    model, name = building.result(), f"{paths[0]}{' and the other files' * (len(paths) > 1)}"
    if summary:
        schema, tally = summary.schema, summary.tally
        _check(name, schema, tally, shard)
        _fit_moments(model, summary.moments, shard)
    elif shard or scheduler:
        raise ValueError(f"{model} needs all its rows at once, so it cannot be fitted in parts.")
    else:
        expected = [roles.target, *schema.columns]
        table = read_sources((open_table(path, expected, options) for path in paths), schema)
        schema, tally = table.schema, table.tally
        _check(name, schema, tally, shard)
        X, y, weights = table.training()
        frame = pl.DataFrame(X, schema=schema.feature_names, orient="row")
        model.fit(frame, y, **({} if weights is None else {"sample_weight": weights}))
    model.schema_ = schema
    return model, tally


def _summarize(
    paths: Sequence[Path], schema: Schema, kind: str, options: ReadOptions, scheduler: str | None
) -> Summary:
    if scheduler:
        return _on_cluster(paths, schema, kind, options, scheduler)
    total = Summary(schema)
    with progress("Reading", len(paths)) as advance:
        for path in paths:
            # With the levels so far, a second spelling of one is named by file and row.
            total += summarize_file(path, total.schema, kind, options, advance)
    return total


def _on_cluster(
    paths: Sequence[Path], schema: Schema, kind: str, options: ReadOptions, scheduler: str
) -> Summary:
    try:
        from dask import delayed
        from distributed import Client

        from discrim.core.partitions import constant, tree_sum
    except ImportError:
        raise ValueError("--scheduler needs Dask: install discrim with its extra 'dask'.") from None
    settings = constant(schema), kind, constant(options)
    files = [delayed(summarize_file)(path.expanduser().resolve(), *settings) for path in paths]
    try:
        client = Client(scheduler, timeout=10)
    except OSError:
        raise ValueError(f"No Dask scheduler answers at {scheduler}.") from None
    with client:
        return tree_sum(files, add)


def _check(name: str, schema: Schema, tally: Tally, shard: bool) -> None:
    if not (shard and tally.used):
        check_classes(name, schema, tally)
    if len(schema.classes) < 2 and not shard:
        raise TableError(
            f"{name}: the target {schema.target!r} has one class only, {listed(schema.classes)}. "
            "If this is one shard of several, to be merged, pass --shard."
        )


def _fit_moments(model: Any, moments: Any, shard: bool) -> None:

    if shard and hasattr(model, "partial_fit"):
        unsolved = Model(moments, model._recipe(), model._rank())
        model._adopt(Fitted(unsolved, model.priors, model.costs, partial=True))
    else:
        model.fit_moments(moments)


def merge(models: Iterable[tuple[str, Any]], shard: bool = False) -> Any:
    """Give the model of all the rows that some named models were fitted on."""
    total: Any = None
    for name, model in models:
        if total is None:
            first_name, first = name, model
        if not scatter_for(model):
            raise ValueError(
                f"{name} holds {model}, which needs all its rows at once to be fitted."
            )
        try:
            _require_alike(first, model)
            schema = schema_of(model) if hasattr(model, "schema_") else None
            part = Summary(schema, model.moments_) if schema else model.moments_
            total = part if total is None else total + part
        except ValueError as error:
            raise ValueError(f"Cannot merge {name} with {first_name}. {error}") from None
    merged = type(first)(**first.get_params())
    _fit_moments(merged, total.moments if isinstance(total, Summary) else total, shard)
    if isinstance(total, Summary):
        merged.schema_ = total.schema
    return merged


def _require_alike(a: Any, b: Any) -> None:
    if type(a) is not type(b):
        raise ValueError(f"One is {type(a).__name__} and the other {type(b).__name__}.")
    for (key, one), other in zip(a.get_params().items(), b.get_params().values(), strict=True):
        if repr(one) != repr(other) and not (isinstance(one, int | float | dict) and one == other):
            raise ValueError(f"They differ in {key}: {one!r} and {other!r}.")
    if hasattr(a, "schema_") != hasattr(b, "schema_"):
        raise ValueError("One was fitted on a table by `discrim fit`, and the other in Python.")
