"""The moments of all the parts but one, for each part. They are added up, and never subtracted."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from operator import add
from typing import TypeVar

from discrim.moments.moments import Moments

Part = TypeVar("Part")


def add_up(parts: Iterable[Moments]) -> Moments:
    """Return the moments of all the parts."""
    return reduce(add, parts)


def all_but_each(
    parts: Sequence[Part],
    summarize: Callable[[Sequence[Part]], Moments],
    outside: Moments | None = None,
) -> Iterator[Moments]:
    """Yield, for each part in turn, the moments of the other parts plus those `outside`.

    Halving summarises each of F parts log F times, and holds only log F sums at once.
    """
    if len(parts) == 1:
        assert outside is not None
        yield outside
        return
    left, right = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    for held, others in ((left, right), (right, left)):
        more = summarize(others)
        yield from all_but_each(held, summarize, more if outside is None else outside + more)
