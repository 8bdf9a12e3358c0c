"""What makes a process quick to start, where it is ours alone: `corpus build`, or a worker.

Only this module hides one library from another. `test_library_internals.py` fails when that stops
working.
"""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.abc import MetaPathFinder

_is_ours = False


def start_lightly() -> None:
    """Call it before the process's imports."""
    global _is_ours
    _is_ours = True
    # New objects are looked at while the processor's cache has them, and old ones seldom.
    gc.set_threshold(4000, 200, 100)
    atexit.register(gc.freeze)
    # Once it has seen a block this large freed, glibc keeps smaller ones for their next use.
    bytes(30 << 20)
    # Arrow imports pandas, once, to see whether a list is a Series. Told that there is none,
    # it imports it only when asked for a conversion.
    with _hidden("pandas"):
        import pyarrow

        pyarrow.array([0])


@contextmanager
def lasting_objects() -> Iterator[None]:
    """Around imports, which make objects by the million and no garbage worth looking for."""
    if not _is_ours:
        yield
        return
    loaded = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > loaded:
            gc.freeze()
        gc.enable()


def warm_up(modules: list[str], kernels: bool) -> None:
    with lasting_objects():
        for module in modules:
            import_module(module)
        if kernels:
            # numba imports this, once, to see whether `np.convolve` could use BLAS.
            with _hidden("scipy.linalg"):
                from corpus_assets.text.first_kernel import start_numba

                start_numba()


@contextmanager
def _hidden(module: str) -> Iterator[None]:
    class Hider(MetaPathFinder):
        def find_spec(self, name: str, path: object = None, target: object = None) -> None:
            if name == module:
                raise ModuleNotFoundError(name)

    sys.meta_path.insert(0, hider := Hider())
    try:
        yield
    finally:
        sys.meta_path.remove(hider)
