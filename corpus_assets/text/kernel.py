"""Compiling kernels with numba, cached on disk.

numba keeps the cache beside the source, or in the user's cache folder where that is read-only.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

_entry_points: list[Any] = []


def kernel(function: F) -> F:
    """Compile a function that Python calls."""
    compiled = numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    _entry_points.append(compiled)
    return cast(F, compiled)


def subkernel(function: F) -> F:
    """Compile a function that only kernels call; it is cached as a part of them."""
    return cast(F, numba.njit(nogil=True, error_model="numpy")(function))


def inlined(function: F) -> F:
    """A subkernel for inner loops, where a call would cost more than its work."""
    return cast(F, numba.njit(nogil=True, error_model="numpy", forceinline=True)(function))


def is_first_run() -> bool:
    """Whether kernels are in use, and none of them has been compiled on this machine yet."""
    python = f"py{sys.version_info.major}{sys.version_info.minor}"
    return bool(_entry_points) and not any(
        any(Path(entry.stats.cache_path).glob(f"*.{entry.__name__}-*.{python}*.nbi"))
        for entry in _entry_points
    )
