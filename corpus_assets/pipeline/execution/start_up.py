"""What makes a process quick to start, where it is ours alone: `corpus build`, or a worker.

Only this module hides one library from another. `test_library_internals.py` fails when that stops
working.
"""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.abc import MetaPathFinder
from pathlib import Path

_OWN = Path("/proc/self")

_is_ours = False
_open_at_start: set[tuple[str, str]] = set()


def start_lightly() -> None:
    """Call it before the process's imports."""
    global _is_ours
    _is_ours = True
    _open_at_start.update(_open_files())
    # Arrow does not allocate with jemalloc by default, but would start its thread all the same.
    os.environ.setdefault("JE_ARROW_MALLOC_CONF", "background_thread:false")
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


def on_roomy_stack(work: Callable[[], object]) -> None:
    """Call `work` from a frame so large that all later frames fit into the rest of its block.

    Python keeps frames in blocks of 16 kB, and asks the system for one whenever a call crosses the
    end of the last. A loop that happens to lie there runs many times slower.
    """

    def call() -> None:
        work()

    call.__code__ = call.__code__.replace(co_stacksize=1 << 16)
    call()


def ready_to_fork(lock: str) -> bool:
    """Hang up on the Hub, and tell whether a fork would then be as good as a new process.

    A fork lacks the other threads, and shares the open files and connections. So there must be
    none of either, apart from the file named `lock`. Only Linux tells.
    """
    if not _is_ours or sys.platform != "linux" or len(list(_OWN.glob("task/*"))) != 1:
        return False
    if hub := sys.modules.get("huggingface_hub"):
        hub.close_session()
    return all(Path(target).name == lock for _, target in _open_files() - _open_at_start)


def _open_files() -> set[tuple[str, str]]:
    found = set()
    for link in list(_OWN.glob("fd/*")):
        with suppress(OSError):  # the listing's own descriptor
            found.add((link.name, str(link.readlink())))
    return found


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
