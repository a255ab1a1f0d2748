"""Compile with Numba: without the GIL, and cached on disk wherever a folder is writable.

A `compiled` function returns numbers only, and fills arrays that its caller provides. Numba runs
Python code to hand an array back, and crashes if Ctrl-C arrives just then. Working space comes
from `primitives`: NumPy's functions are slow to compile, and cannot allocate here.
"""

import gc
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from multiprocessing import parent_process
from pathlib import Path
from typing import Any
from zlib import crc32

import numba
from numba.core.compiler import Compiler

# Numba checks only a function's own file for changes, but compiles its callees into it.
_FILES = sorted(Path(__file__).parent.rglob("*.py"))
_SOURCES = crc32(b"".join(path.read_bytes() for path in _FILES))
_EXACT_ORDER = {"contract"}
_ANY_ORDER = {"contract", "reassoc", "nsz"}


class _Compiler(Compiler):
    """Numba's compiler, which runs only for a function that is not in the cache."""

    def compile_extra(self, func: Callable[..., Any]) -> Any:
        _announce()
        collecting = gc.isenabled()
        try:
            gc.disable()  # it would search every imported library, again and again
            return super().compile_extra(func)
        finally:
            if collecting:
                gc.enable()

    # CPython keeps frames in 16 kB chunks, and asks the system for a new one at every call that
    # crosses an edge, as Numba's deep recursion can 100,000 times. A large frame gets a large one.
    compile_extra.__code__ = compile_extra.__code__.replace(co_stacksize=2**15)


@cache
def _announce() -> None:
    """Say once why there is a wait. Worker processes would all say it, so they say nothing."""
    if parent_process() is None:
        with suppress(AttributeError, OSError, ValueError):  # stderr is None, broken or closed
            sys.stderr.write("Compiling the SVM for this processor. It takes a few seconds.\n")
            sys.stderr.flush()


_njit: Any = partial(
    numba.njit,
    pipeline_class=_Compiler,
    error_model="numpy",
    no_cfunc_wrapper=True,
    _nrt=False,
)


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
# A helper with one caller. Each level of calls optimises all those below it again, which is slow.
inlined = _njit(inline="always")
