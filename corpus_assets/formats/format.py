"""What a pack format provides."""

import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt

from corpus_assets.plugins import Plugins
from corpus_assets.schemas.shards import Shard
from corpus_assets.schemas.tokens import Ids

Entry = dict[str, Any]
"""A shard in the manifest: `tokens` names the file that holds its ids, and `spans` its spans."""

Manifest = dict[str, Any]


class Format(ABC):
    version: ClassVar[int] = 1
    """Raise it whenever the same shard would give other bytes."""

    @abstractmethod
    def write(self, shard: Shard, folder: Path) -> Entry:
        """Write a shard's files under `folder`, and name them by their roles."""

    @abstractmethod
    def read(self, folder: Path, entry: Entry, manifest: Manifest) -> Ids:
        """A shard's ids, flat as its spans count them, and memory-mapped where that can be."""

    @abstractmethod
    def usage(self, manifest: Manifest) -> str:
        """Python that loads the pack, for its data card."""


def map_output(path: Path, header: bytes, dtype: npt.DTypeLike, size: int) -> npt.NDArray[Any]:
    """A new file of a header and `size` values, mapped for filling.

    Its room is claimed first: on a full disk that is an error, where a mapped write is a crash.
    """
    length = len(header) + size * np.dtype(dtype).itemsize
    with path.open("wb") as file:
        file.write(header)
        file.flush()
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, length)
        else:
            while left := length - file.tell():
                file.write(bytes(min(left, 1 << 24)))
    return np.asarray(np.memmap(path, dtype, "r+", len(header), (size,)))


FORMATS: Plugins[Format] = Plugins("corpus_assets.formats.writers")
