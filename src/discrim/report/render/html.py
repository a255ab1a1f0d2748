"""The report as one page that needs no other file, and as a notebook's output."""

from functools import partial
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

import discrim
from discrim.core.text import printable
from discrim.report.render.figures import pictures
from discrim.report.render.layout import lay_out

if TYPE_CHECKING:
    from discrim.report.report import Report

# The characters that fit across a printed page, and the rows and columns that a table shows.
_WIDTH, _MOST = 120, 50

_TEMPLATES = Environment(
    loader=PackageLoader("discrim.report.render"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["printable"] = printable


def page(report: "Report", template: str = "page.html") -> str:
    """Give a whole document."""
    return _TEMPLATES.get_template(template).render(
        report=report,
        pictures=pictures(report.study),
        lay_out=partial(lay_out, width=_WIDTH, most=_MOST),
        version=discrim.__version__,
    )


def fragment(report: "Report") -> str:
    """Give the report's own element, whose styles touch nothing outside it."""
    return page(report, "report.html")
