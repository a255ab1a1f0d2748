"""Count the work that an evaluation does, so that a test can tell which route it took."""

from collections import Counter
from contextlib import ExitStack, contextmanager
from unittest import mock

from discrim.evaluation.routes import choice, refit, search, spanning
from discrim.evaluation.routes.learner import Learner
from discrim.gaussian.shortcuts.learned import Relearned
from discrim.gaussian.shortcuts.relabelling import Relabelled
from discrim.gaussian.shortcuts.respanning import Respanned

STEPS = {
    "refits": (refit, "fit_model"),  # a fold fitted from its rows
    "merged": (Learner, "rule"),  # a fold, or a batch of them, fitted from moments
    "stacked": (choice, "by_stacking"),  # the folds of many small tables, each solved directly
    "paths": (search, "_along"),  # a fold scored for many candidates at once
    "spans": (spanning, "Span"),  # a wide table's fold, solved within the span of its rows
    "relabelled": (Relabelled, "log_densities"),  # a fold scored for many shuffles at once
    "relearned": (Relearned, "log_densities"),  # likewise, where the default learns
    "respanned": (Respanned, "log_densities"),  # likewise, for other models of a wide table
}


@contextmanager
def counting():
    """Yield a Counter that holds, after the block, how often each step was taken."""
    work = Counter()
    with ExitStack() as stack:
        spies = {
            step: stack.enter_context(
                mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))
            )
            for step, (owner, name) in STEPS.items()
        }
        yield work
        work.update({step: spy.call_count for step, spy in spies.items() if spy.called})


def refitted(model):
    """The same model under a type with a `fit` of its own, for which no shortcut is taken."""
    base = type(model)

    def fit(self, X, y, sample_weight=None):
        return base.fit(self, X, y, sample_weight)

    return type("Refitted", (base,), {"fit": fit})(**model.get_params(deep=False))
