"""Reading the training and the test rows of an analysis."""

import os
from dataclasses import replace

from discrim.core.files import expand_home
from discrim.core.notes import warn
from discrim.core.types import Data
from discrim.tables.formats import is_workbook
from discrim.tables.incomplete import Policy, read_table
from discrim.tables.names import TableError
from discrim.tables.reading import open_like, read_new
from discrim.tables.roles import Roles
from discrim.tables.source import ReadOptions
from discrim.tables.spss import warn_of_unused
from discrim.tables.table import Table


def read_tables(
    table: Data,
    test: Data,
    test_sheet: str | None,
    roles: Roles,
    options: ReadOptions,
    policy: Policy,
) -> tuple[Table, Table | None]:
    """Read the table, and any test rows: from another table, or another sheet of its workbook."""
    if test is None and test_sheet is None:
        return read_table(table, roles, options, policy), None
    shared = test is None or _is_one_file(table, test)
    test = table if shared else test
    if test_sheet and not is_workbook(test):
        raise TableError("--test-sheet names a sheet, but the test rows are in no workbook.")
    test_options = replace(options, sheet=test_sheet or options.sheet, sheet_option="--test-sheet")
    if shared:
        test_options = replace(test_options, sheet=test_sheet, taken_sheet=options.sheet)
        options = replace(options, taken_sheet=test_sheet)
    rows = read_table(table, roles, options, policy)
    source = open_like(test, rows.schema, test_options)
    warn_of_unused(source, rows.schema.weights, rows.schema.filter)
    test_rows = read_new(source, rows.schema)
    if shared and not is_workbook(test):
        warn("same test", "The test table is the training table, so its accuracy is optimistic.")
    elif shared and test_rows.name == rows.name:
        raise TableError(
            f"{rows.name} holds the training rows, so it cannot be the test. Name another file "
            "with --test, or another sheet with --test-sheet."
        )
    return rows, test_rows


def _is_one_file(one: Data, other: Data) -> bool:
    if not all(isinstance(each, str | os.PathLike) for each in (one, other)):
        return False
    one, other = expand_home(one), expand_home(other)
    return one.exists() and other.exists() and one.samefile(other)
