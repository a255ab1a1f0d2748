"""The steps of a stepwise selection."""

from discrim.report.exhibit import Column, Exhibit, Section, f_columns
from discrim.report.study import Study
from discrim.stats.significance import FTest


def section(study: Study) -> Section:
    """List the variables entered and removed."""
    if study.selector is None:
        return Section("Stepwise selection", [])
    rules, steps = study.selector, study.selection.steps_
    each = {
        name: [getattr(step, name) for step in steps]
        for name in ("step", "action", "feature", "wilks", "F", "df1", "df2")
    }
    columns = [
        Column("step", each["step"]),
        Column("action", each["action"]),
        Column("variable", each["feature"]),
        Column("wilks", each["wilks"], "measure", "Wilks' lambda"),
        *f_columns(FTest(None, each["F"], each["df1"], each["df2"])),
    ]
    note = (
        f"F to enter is {rules.f_enter:g}, and to remove {rules.f_remove:g}. The p-values ignore "
        "the search, so they are optimistic, as are the later tests of the variables selected."
    )
    return Section("Stepwise selection", [Exhibit("stepwise", "Steps", columns, note)])
