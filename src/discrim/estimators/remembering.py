"""The work that one fit leaves to the next, within a run of fits on the same rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast

import numpy as np

from discrim.core.arrays import is_sparse

Result = TypeVar("Result")

_last: ContextVar[dict[str, Any] | None] = ContextVar("last", default=None)


@contextmanager
def remembering() -> Iterator[None]:
    """Let this thread's fits reuse the last result of `remembered`, until the block ends."""
    token = _last.set({})
    try:
        yield
    finally:
        _last.reset(token)


def is_remembering() -> bool:
    """Tell whether a later fit may use what this one leaves."""
    return _last.get() is not None


def remembered(compute: Callable[[], Result], inputs: Sequence[Any]) -> Result:
    """Return what `compute` makes of the `inputs`, which must be all that it depends on."""
    last = _last.get()
    if last is None:
        return compute()
    if not (last and all(map(_is_same, inputs, last["inputs"]))):
        last.clear()
        last.update(result=compute(), inputs=inputs)
    return cast(Result, last["result"])


def _is_same(a: Any, b: Any) -> bool:
    if is_sparse(a) or is_sparse(b):
        return type(a) is type(b) and a.shape == b.shape and not (a != b).nnz
    return np.array_equal(a, b)
