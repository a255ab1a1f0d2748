"""LAPACK's `dsytrd`, called so that other threads run meanwhile, as SciPy's wrapper forbids."""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.linalg import cython_lapack, lapack


def reflect(matrix: np.ndarray, room: int) -> tuple[np.ndarray, ...]:
    """Make a symmetric matrix tridiagonal, in a workspace of `room` numbers. It is overwritten.

    Return the reflectors, the diagonal, the entries beside it, and the reflectors' factors.
    """
    A = np.require(matrix.T, np.float64, ["F", "A", "W"])
    dsytrd = _dsytrd()
    if dsytrd is None:
        return tuple(lapack.dsytrd(A, 1, room, overwrite_a=True)[:4])
    p = len(A)
    diagonal, beside, factors = np.empty(p), np.empty(p - 1), np.empty(p - 1)
    size, length, info = (np.array([x], np.intc) for x in (p, room, 0))
    arguments = size, A, size, diagonal, beside, factors, np.empty(room), length, info
    dsytrd(b"L", *(each.ctypes.data for each in arguments))
    return A, diagonal, beside, factors


@cache
def _dsytrd() -> Callable[..., None] | None:
    """Return the routine that SciPy offers to compiled code, if it counts in C's `int`."""
    capsule = getattr(cython_lapack, "__pyx_capi__", {}).get("dsytrd")
    if '"void (char *, int *, ' not in repr(capsule):
        return None
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    name = name_of(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    address = address_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
    return ctypes.CFUNCTYPE(None, ctypes.c_char_p, *9 * [ctypes.c_void_p])(address)
