"""The report for a program."""

import json
from typing import TYPE_CHECKING

import discrim

if TYPE_CHECKING:
    from discrim.report.report import Report


def document(report: "Report") -> str:
    """Give one JSON object, in which each table is a list of rows at full precision."""
    about = {
        "discrim": discrim.__version__,
        "title": report.title,
        "summary": report.summary,
        "cautions": report.cautions,
        "undefined": report.undefined,
    }
    members = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in about.items()]
    # Polars writes a million rows in the time that `json` takes for twenty thousand.
    tables = [
        f"  {json.dumps(name)}: {frame.write_json()}" for name, frame in report.tables.items()
    ]
    return "{" + ",\n ".join([*members, '"tables": {\n' + ",\n".join(tables) + "}"]) + "}"
