"""Compiling kernels with numba, cached on disk.

numba keeps the cache beside the source, or in the user's cache folder where that is read-only.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

_INNER = {"error_model": "numpy", "no_cfunc_wrapper": True}
_entry_points: list[Any] = []


def kernel(function: F) -> F:
    """Compile a function that Python calls."""
    compiled = numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    _entry_points.append(compiled)
    return cast(F, compiled)


def subkernel(function: F) -> F:
    """Compile a function that only kernels call; it is cached as a part of them.

    Unlike `njit`, this does not compile it anew for each constant that it is called with.
    """
    return cast(F, register_jitable(**_INNER)(function))


def inlined(function: F) -> F:
    """A subkernel for inner loops. It counts no references, so it may not make or return arrays."""
    return cast(F, register_jitable(**_INNER, forceinline=True, _nrt=False)(function))


def is_first_run() -> bool:
    """Whether kernels are in use, and none of them has been compiled on this machine yet."""
    python = f"py{sys.version_info.major}{sys.version_info.minor}"
    return bool(_entry_points) and not any(
        any(Path(entry.stats.cache_path).glob(f"*.{entry.__name__}-*.{python}*.nbi"))
        for entry in _entry_points
    )
