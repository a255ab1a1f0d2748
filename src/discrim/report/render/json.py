"""The report for a program."""

import io
import json
from typing import IO, TYPE_CHECKING

import discrim

if TYPE_CHECKING:
    from discrim.report.report import Report

_ROWS = 2**14


def write(report: "Report", file: IO[bytes]) -> None:
    """Write one JSON object, in which each table is a list of rows at full precision."""
    about = {
        "discrim": discrim.__version__,
        "title": report.title,
        "summary": report.summary,
        "cautions": report.cautions,
        "undefined": report.undefined,
    }
    members = "".join(f"{json.dumps(key)}: {json.dumps(value)},\n " for key, value in about.items())
    tables = report.tables
    file.write(f'{{{members}"tables": {{'.encode())
    for i, (name, frame) in enumerate(tables.items()):
        file.write(f"{',' * (i > 0)}\n  {json.dumps(name)}: [".encode())
        for j, part in enumerate(frame.iter_slices(_ROWS)):
            rows = io.BytesIO()
            part.write_json(rows)  # Many times faster than the json module.
            file.writelines([b"," * (j > 0), rows.getbuffer()[1:-1]])
        file.write(b"]")
    file.write(b"}}\n")
