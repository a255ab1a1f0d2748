"""Caches that stay out of pickles."""

from dataclasses import fields
from typing import Any


class Caching:
    """A dataclass whose cached properties are rebuilt on demand, so only its fields are pickled."""

    def __getstate__(self: Any) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
