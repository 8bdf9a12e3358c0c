"""Tells which training library is calling an order.

accelerate deals out the batches of any sampler that it is given, and tells the sampler nothing. The
stack is the only place that shows it. `interop/test_loops.py` fails where these libraries change.
"""

import inspect
from collections.abc import Iterator
from itertools import islice
from types import FrameType


def _frames() -> Iterator[tuple[str, FrameType]]:
    """Yield the stack from its top, each frame with its module."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        yield str(frame.f_globals.get("__name__")), frame


def called_by(*packages: str) -> bool:
    """Say whether the function that asks was called from one of these packages."""
    module, _ = next(islice(_frames(), 2, None))
    return module.partition(".")[0] in packages


def dealt_among() -> int:
    """Count the processes to which accelerate deals the batches that are being asked for."""
    for module, frame in _frames():
        caller = frame.f_locals.get("self") if module == "accelerate.data_loader" else None
        if hasattr(caller, "split_batches") and caller is not None:
            if caller.split_batches:
                raise ValueError("An order gives each rank whole batches. Set split_batches=False.")
            return int(getattr(caller, "state", caller).num_processes)
    return 1
