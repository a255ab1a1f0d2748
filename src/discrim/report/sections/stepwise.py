"""The steps of a stepwise selection."""

from discrim.report.exhibit import Section
from discrim.report.study import Study


def section(study: Study) -> Section:
    """List the variables entered and removed."""
    return Section("Stepwise selection", [])
