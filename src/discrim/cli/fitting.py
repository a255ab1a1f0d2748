"""Fitting a model on files, and merging models that were fitted on shards."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from operator import add
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from discrim.cli.console import say
from discrim.core.errors import listed, name_columns, prefixing_errors
from discrim.core.inputs import Matrix
from discrim.core.notes import collecting_notes, warn
from discrim.core.progress import progress
from discrim.core.rows import Rows
from discrim.core.types import Kind
from discrim.estimators.classifier import Classifier
from discrim.estimators.classify import schema_of
from discrim.estimators.fitting import fit_model
from discrim.estimators.gaps import for_rows, policy_for
from discrim.estimators.protocol import forgets, has_inner_folds, required_scatter
from discrim.gaussian.known import require_estimated
from discrim.gaussian.learning.sample import Source
from discrim.moments.moments import Moments
from discrim.persist.disclosure import stores_products
from discrim.tables.checks import check_classes, check_references
from discrim.tables.formats import is_spss, open_table
from discrim.tables.giveaways import Sample, giveaways
from discrim.tables.incomplete import Policy, how_used, named, read_by_policy, require_complete_rows
from discrim.tables.infer import infer_schema
from discrim.tables.missing_codes import overturned
from discrim.tables.names import TableError
from discrim.tables.pooling import pool_summary, pool_table, require_features
from discrim.tables.reading import open_like, read_sources
from discrim.tables.roles import Roles
from discrim.tables.schema import LeftOut, Schema
from discrim.tables.source import ReadOptions
from discrim.tables.stream import Summary, summarize_file
from discrim.tables.subjects import Subjects
from discrim.tables.table import OTHER_REASONS, Table, Tally, commonest

_MOST_REREAD = 2**25  # numbers; a larger table is fitted from its moments alone, in flat memory
_MOST_INCOMPLETE = 2**24  # numbers; EM keeps about a dozen copies of them


def fit_files(
    model: Classifier,
    paths: Sequence[Path],
    roles: Roles,
    options: ReadOptions,
    shard: bool = False,
    scheduler: str | None = None,
    pool: bool = True,
    selector: BaseEstimator | None = None,
    incomplete: str = "auto",
) -> tuple[Classifier, Tally]:
    """Fit a model on the rows of some files, and give it their `schema_`.

    A `shard` is only summarised, for `merge`, so it may hold a single class. With the address of a
    Dask `scheduler`, its workers read the files. To `pool` is to recode the levels that one row
    holds, where the model's file would give that row away. A `selector` chooses the columns.
    `incomplete` is the option of that name.
    """
    if absent := [path for path in paths if not path.exists()]:
        raise FileNotFoundError(f"{absent[0]} does not exist.")
    by_subject = bool(roles.groups) and has_inner_folds(model)
    scatter = None if by_subject and not (shard or scheduler) else model.required_scatter()
    if not scatter and (shard or scheduler):
        raise ValueError(f"{model} {_why_whole(model)}, so it cannot be fitted in parts.")
    if selector and shard:
        raise ValueError("--stepwise needs all the rows, so it cannot be used with --shard.")
    files = _Files(paths, options, scheduler, is_pooled=pool and stores_products(model))
    policy = _policy(model, incomplete, shard, scheduler, selector is not None)
    unpooled = files.read_first(scatter, roles, policy, has_inner_folds(model) and not scatter)
    _check(files.name, unpooled, shard)
    read = files.pooled(unpooled)
    read_again = partial(files.read_again, unpooled.schema)
    schema = read.schema
    if not shard:
        require_features(schema)
    if selector:
        # A model of variances alone has not gathered the products that selection needs.
        lacks_products = isinstance(read, Summary) and scatter == "diagonal"
        schema = _selected(selector, read_again("pooled") if lacks_products else read)
    if isinstance(read, Summary):
        moments = read.moments
        if selector and moments:
            moments = moments.select(schema.feature_names)
        is_small = read.tally.used * len(read.schema.features) <= _MOST_REREAD
        rows = partial(_rows, read_again, schema)
        _fit_moments(model, moments, shard, rows if is_small else None)
    else:
        X, y, weights = _training(read, schema)
        model = for_rows(model, X)
        subjects = Subjects.of(read) if has_inner_folds(model) else None
        groups = subjects.codes if subjects else None
        fit_model(model, Matrix(X, schema.coded_names), y, weights, groups)
    model.schema_ = schema
    return model, read.tally


def _why_whole(model: BaseEstimator) -> str:
    if forgets(model):
        return "weighs rows by their age, and needs them in their order"
    if getattr(model, "n_components", None) == "auto":
        return "needs all its rows at once (or -p n_components=N)"
    return "needs all its rows at once"


def _policy(
    model: Classifier, mode: str, shard: bool, scheduler: str | None, selects: bool
) -> Policy:
    if shard:
        return Policy(
            mode, "a shard must merge exactly, which needs complete rows", keeps_columns=True
        )
    if scheduler:
        return Policy(mode, "the workers of --scheduler can only summarise complete rows")
    return replace(policy_for(model, mode), selects=selects, most_cells=_MOST_INCOMPLETE)


@dataclass(frozen=True)
class _Files:
    """The files of one fit, and the way that they are read."""

    paths: Sequence[Path]
    options: ReadOptions
    scheduler: str | None
    is_pooled: bool

    @property
    def name(self) -> str:
        first = str(self.paths[0])
        return f"{first} and the other files" if len(self.paths) > 1 else first

    def read_first(
        self, scatter: Kind | None, roles: Roles, policy: Policy, scored: bool
    ) -> Summary | Table:
        """Give the columns their roles, and read the rows that the `policy` admits.

        If some rows will be held out and `scored`, their subjects are read too.
        """
        first, *others = self.paths
        source = open_table(first, [roles.target], self.options)
        later = [open_table(path, (), self.options) for path in others if is_spss(path)]
        schema = infer_schema(source, roles, scored=scored, later=later)
        kept = named(source, roles)
        del source, later  # Their first rows would stay in memory throughout.
        return read_by_policy(partial(self.read, scatter), self.read_whole, schema, policy, kept)[0]

    def read_whole(self, schema: Schema, incomplete: bool = False) -> Table:
        sources = (open_like(path, schema, self.options, training=True) for path in self.paths)
        return read_sources(sources, schema, incomplete)

    def read(self, scatter: Kind | None, schema: Schema) -> Summary | Table:
        """Summarise the files in flat memory or, without a `scatter`, read them whole."""
        if not scatter:
            return self.read_whole(schema)
        if self.scheduler:
            return _on_cluster(self.paths, schema, scatter, self.options, self.scheduler)
        return _summarize(self.paths, schema, scatter, self.options)

    def pooled(self, read: Summary | Table) -> Summary | Table:
        if not self.is_pooled:
            return read
        return pool_summary(read) if isinstance(read, Summary) else pool_table(read)

    def read_again(self, schema: Schema, scatter: Kind | None) -> Summary | Table:
        """Read and pool the files, without the notes that the first reading gave."""
        with collecting_notes():
            return self.pooled(self.read(scatter, schema))


def _check(name: str, read: Summary | Table, shard: bool) -> None:
    """Refuse rows that make no model, and name any column that gives the class away."""
    schema = read.schema
    if not (shard and read.tally.used):
        check_classes(name, schema, read.tally)
    if len(schema.classes) < 2 and not shard:
        raise TableError(
            f"{name}: the target {schema.target!r} has one class only, {listed(schema.classes)}. "
            "If this is one shard of several, to be merged, pass --shard."
        )
    sample = read.sample if isinstance(read, Summary) else Sample.of(read)
    assert sample
    for sentence in giveaways(sample):
        warn(sentence, sentence)


def _selected(selector: BaseEstimator, read: Summary | Table) -> Schema:
    """Give the schema of the columns that stepwise selection keeps."""
    selector = clone(selector).set_params(terms=read.schema.terms)
    if isinstance(read, Summary):
        selector.fit_moments(read.moments)
    else:
        require_complete_rows(read)
        selector.fit(*replace(read, uses_incomplete=False).training())
    return read.schema.for_features(set(compress(read.schema.feature_names, selector.support_)))


def _training(table: Table, schema: Schema) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Give X, y and the weights of a table, in the columns that the model's schema keeps."""
    X, y, weights = table.training()
    if schema.columns != table.schema.columns:
        kept = set(schema.columns)
        X = X[:, [column in kept for column, _ in table.schema.features]]
    return X, y, weights


def _rows(read_again: Callable[[None], Summary | Table], schema: Schema) -> Rows:
    """Give the rows themselves, for a model that finds them so few that it holds some out."""
    table = read_again(None)
    assert isinstance(table, Table)
    return Rows.read(*_training(table, schema)).without_weightless_classes()


def _summarize(paths: Sequence[Path], schema: Schema, kind: Kind, options: ReadOptions) -> Summary:
    total = Summary(schema)
    with progress("Reading", len(paths)) as advance:
        for path in paths:
            # With the levels so far, a second spelling of one is named by file and row.
            total += summarize_file(path, total.schema, kind, options, advance)
    return total


def _on_cluster(
    paths: Sequence[Path], schema: Schema, kind: Kind, options: ReadOptions, scheduler: str
) -> Summary:
    try:
        from dask import delayed
        from distributed import Client

        from discrim.core.partitions import constant, tree_sum
    except ImportError:
        raise ValueError("--scheduler needs Dask: install discrim with its extra 'dask'.") from None
    settings = constant(schema), kind, constant(options)
    files = [delayed(summarize_file)(path.resolve(), *settings) for path in paths]
    try:
        client = Client(scheduler, timeout=10)
    except OSError:
        raise ValueError(f"No Dask scheduler answers at {scheduler}.") from None
    with client:
        return tree_sum(files, add)


def _fit_moments(
    model: BaseEstimator, moments: Moments | None, shard: bool, source: Source = None
) -> None:
    if shard and hasattr(model, "_fit_partly"):
        model._fit_partly(moments)
    else:
        model._fit_summary(moments, source)


def tell_what_was_used(schema: Schema, tally: Tally) -> None:
    """Account for the rows and the columns."""
    say(
        f"Used {tally.used:,} of {tally.rows:,} rows: {len(schema.classes):,} classes, "
        f"{len(schema.features):,} features."
    )
    for sentence in how_used(tally):
        say(sentence)
    reasons = sorted(
        commonest(tally.left_out, 8).items(), key=lambda pair: (pair[0] == OTHER_REASONS, -pair[1])
    )
    for reason, count in [*reasons, (f"{schema.target} is missing", tally.unlabelled)]:
        if count:
            say(f"Left out {count:,} {'rows' if count > 1 else 'row'}: {reason}.")
    if schema.levels:
        say(f"Coded as categories: {listed(schema.levels)}.")
    for reason in dict.fromkeys(schema.left_out.values()):
        names = [name for name, why in schema.left_out.items() if why == reason]
        why = "each" + reason.removeprefix("it") if len(names) > 1 else reason
        say(f"Left out {name_columns(range(len(names)), names)}: {why}.")


def merge(
    models: Iterable[tuple[str, BaseEstimator]], shard: bool = False, pool: bool = True
) -> BaseEstimator:
    """Give the model of all the rows that some named models were fitted on."""
    total: Any = None  # Moments, with their schema in a Summary where the models have one
    pooled: set[tuple[str, str]] = set()  # The columns and levels that any of them has pooled.
    for name, model in models:
        if total is None:
            first_name, first = name, model
        if not (required_scatter(model) and hasattr(model, "moments_")):
            raise ValueError(f"{name} holds {model}, which {_why_whole(model)} to be fitted.")
        if hasattr(model, "n_incomplete_"):
            raise ValueError(
                f"{name} was fitted on incomplete rows, so it cannot be merged exactly. Fit all "
                "the files at once, or fit each with --shard, which leaves such rows out."
            )
        with prefixing_errors(f"Cannot merge {name} with {first_name}"):
            _require_alike(first, model)
            require_estimated(model.moments_)
            schema = schema_of(model) if _is_of_files(model) else None
            if schema and _is_selected(schema, model):
                raise ValueError("Its variables were selected stepwise.")
            part = Summary(schema, model.moments_) if schema else model.moments_
            total = part if total is None else total + part
        if schema:
            pooled |= {(column, lone) for column, each in schema.pooled.items() for lone in each}
    merged = clone(first)
    if not isinstance(total, Summary):
        _fit_moments(merged, total, shard)
        return merged
    if codes := overturned(total.schema.verdicts, total.schema.nines):
        raise ValueError(
            f"Only some of the shards took {listed(codes)} as missing. Fit them all again with "
            f"--missing {codes[0]!r} or, if the value is real, with the column in --numeric."
        )
    if not shard:
        check_references("The shards", total.schema)
    if pooled:
        levels = listed(sorted(f"{column}={level}" for column, level in pooled))
        warn(
            "pooled shards",
            f"Where a shard had one row of {levels}, that row counts as the shard's commonest "
            "level. To keep such levels, make the shards with --no-pool.",
        )
    if pool and stores_products(merged):
        total = pool_summary(total)
    if not shard:
        require_features(total.schema)
    _fit_moments(merged, total.moments, shard)
    merged.schema_ = total.schema
    return merged


def _is_of_files(model: BaseEstimator) -> bool:
    """Tell a table's schema from that of an X in Python, whose moments unite their own levels."""
    return hasattr(model, "schema_") and model.schema_.target is not None


def _is_selected(schema: Schema, model: BaseEstimator) -> bool:
    lacks_columns = LeftOut.NOT_SELECTED in schema.left_out.values()
    return lacks_columns or len(schema.features) > model.n_features_in_


def _require_alike(a: BaseEstimator, b: BaseEstimator) -> None:
    if type(a) is not type(b):
        raise ValueError(f"One is {type(a).__name__} and the other {type(b).__name__}.")
    for (key, one), other in zip(a.get_params().items(), b.get_params().values(), strict=True):
        if repr(one) != repr(other) and not (isinstance(one, int | float | dict) and one == other):
            raise ValueError(f"They differ in {key}: {one!r} and {other!r}.")
    if _is_of_files(a) != _is_of_files(b):
        raise ValueError("One was fitted on a table by `discrim fit`, and the other in Python.")
