"""The report as one page that needs no other file, and as a notebook's output."""

from jinja2 import Environment, PackageLoader, StrictUndefined

import discrim
from discrim.core.text import printable
from discrim.report.document import Document
from discrim.report.exhibit import Exhibit
from discrim.report.render.figures import pictures
from discrim.report.render.layout import Layout, lay_out

_WIDTH = 104  # the characters that fit across a printed page
_DENSE_WIDTH = 165  # In small type, the confusion matrix of 26 letters fits across too.
_MOST_ROWS = 60

_TEMPLATES = Environment(
    loader=PackageLoader("discrim.report.render"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["printable"] = printable


def render(report: Document, template: str) -> str:
    """Give all of "page.html", or the element "report.html", whose styles touch nothing else."""
    return _TEMPLATES.get_template(template).render(
        report=report, pictures=pictures(report.study), version=discrim.__version__, lay_out=_layout
    )


def _layout(exhibit: Exhibit) -> tuple[Layout, str]:
    """Give the layout, and the CSS class of its tables."""
    layout = lay_out(exhibit, _WIDTH, _MOST_ROWS)
    narrow = exhibit.square and all(len(column.name) <= 4 for column in exhibit.columns[1:-2])
    if narrow and len(layout.panels) > 1:
        dense = lay_out(exhibit, _DENSE_WIDTH, _MOST_ROWS)
        if len(dense.panels) == 1:
            return dense, "dense"
    return layout, "plain"
