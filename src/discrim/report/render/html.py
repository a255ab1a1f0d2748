"""The report as one page that needs no other file, and as a notebook's output."""

from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

import discrim
from discrim.core.text import printable
from discrim.report.exhibit import Exhibit
from discrim.report.render.figures import pictures
from discrim.report.render.layout import Layout, lay_out

if TYPE_CHECKING:
    from discrim.report.report import Report

# The characters that fit across a printed page, and the rows and columns that a table shows.
_WIDTH, _MOST = 104, 60
# In small type, the confusion matrix of 26 letters fits across too.
_DENSE = 165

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
        lay_out=_lay_out,
        version=discrim.__version__,
    )


def fragment(report: "Report") -> str:
    """Give the report's own element, whose styles touch nothing outside it."""
    return page(report, "report.html")


def _lay_out(exhibit: Exhibit) -> tuple[Layout, str]:
    """Give the layout, and the class of its tables."""
    layout = lay_out(exhibit, _WIDTH, _MOST)
    narrow = exhibit.square and all(len(column.name) <= 4 for column in exhibit.columns[1:-2])
    dense = lay_out(exhibit, _DENSE, _MOST) if narrow else layout
    return (dense, "dense") if len(dense.panels) == 1 < len(layout.panels) else (layout, "plain")
