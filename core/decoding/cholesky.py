"""A Cholesky solver that threads can run side by side.

SciPy's Python wrapper of ``potrf`` holds the interpreter lock. The same routine, called through
the pointer that SciPy publishes for Cython, does not.
"""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import LowLevelCallable
from scipy.linalg import cython_lapack, get_lapack_funcs

from voxelsight.core.arrays import Floats


def cholesky_solver(gram: Floats, ridge: float) -> Callable[[Floats], Floats]:
    """Solve ``(gram + ridge I) x = right``; the solution is NaN unless that is positive definite.

    Only the upper triangle of ``gram`` is read, and it may be overwritten.
    """
    gram = np.ascontiguousarray(gram)
    gram.flat[:: len(gram) + 1] += ridge
    size, failure = ctypes.c_int(len(gram)), ctypes.c_int()
    factorise = _routine({"float32": "spotrf", "float64": "dpotrf"}[gram.dtype.name])
    factorise(b"L", ctypes.byref(size), gram.ctypes.data, ctypes.byref(size), ctypes.byref(failure))
    if failure.value:
        return lambda right: np.full_like(right, np.nan)
    substitute = get_lapack_funcs("potrs", (gram,))
    return lambda right: substitute(gram.T, right, lower=True)[0]


@cache
def _routine(name: str) -> Callable[..., object]:
    exported = LowLevelCallable.from_cython(cython_lapack, name)
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(
        exported.function, exported.signature.encode()
    )
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)(address)
