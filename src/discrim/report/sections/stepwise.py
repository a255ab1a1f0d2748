"""The steps of a stepwise selection."""

from discrim.report.exhibit import Column, Exhibit, Section, f_columns
from discrim.report.study import Study
from discrim.stats.significance import FTest
from discrim.stats.stepwise import Step


def section(study: Study) -> Section:
    """List the variables entered and removed."""
    selection = study.selection
    if selection is None:
        return Section("Stepwise selection", [])
    steps = {name: [getattr(step, name) for step in selection.steps_] for name in Step._fields}
    columns = [
        Column("step", steps["step"]),
        Column("action", steps["action"]),
        Column("variable", steps["feature"]),
        Column("wilks", steps["wilks"], "measure", "Wilks' lambda"),
        *f_columns(FTest(value=None, F=steps["F"], df1=steps["df1"], df2=steps["df2"])),
    ]
    note = (
        f"F to enter is {selection.f_enter:g}, and to remove {selection.f_remove:g}. The p-values "
        "ignore the search, so they are optimistic, as are the later tests of the variables "
        "selected."
    )
    return Section("Stepwise selection", [Exhibit("stepwise", "Steps", columns, note)])
