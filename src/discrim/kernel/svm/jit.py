"""Compile with Numba: without the GIL, and cached on disk wherever a folder is writable.

A `compiled` function returns numbers only, and fills arrays that its caller provides. Numba runs
Python code to hand an array back, and crashes if Ctrl-C arrives just then.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from zlib import crc32

import numba

# Numba checks only a function's own file for changes, but compiles its callees into it.
_FILES = sorted(Path(__file__).parent.rglob("*.py"))
_SOURCES = crc32(b"".join(path.read_bytes() for path in _FILES))
_EXACT_ORDER = {"contract"}
_ANY_ORDER = {"contract", "reassoc", "nsz"}
_njit: Any = partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True)


def _compile(function: Callable[..., Any], fastmath: set[str]) -> Any:
    function.__qualname__ += f"_{_SOURCES:08x}"
    dispatcher = _njit(function, nogil=True, fastmath=fastmath)
    with suppress(RuntimeError):  # neither the package's folder nor the user's cache is writable
        dispatcher.enable_caching()
    return dispatcher


compiled = partial(_compile, fastmath=_EXACT_ORDER)
# May reorder additions, so that sums vectorise.
compiled_sums = partial(_compile, fastmath=_ANY_ORDER)
# Called only from compiled code, so it needs no entry point for Python.
helper = _njit(no_cpython_wrapper=True, fastmath=_EXACT_ORDER)
# A helper that allocates nothing, and so counts no references: threads would fight over the counts.
leaf = _njit(no_cpython_wrapper=True, fastmath=_EXACT_ORDER, _nrt=False)
