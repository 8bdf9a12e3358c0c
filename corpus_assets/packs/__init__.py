"""Reads a finished pack. This is the only code that knows a pack's layout.

It needs numpy, pyarrow and xxhash alone, and imports its own modules by relative names, so the same
folder is also the package `corpus_packs`. Its names load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import CorpusError, DataError
    from .rows import open_pack

__all__ = ["CorpusError", "DataError", "open_pack"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".rows" if name == "open_pack" else ".errors", __name__), name)
