"""`open_pack`: a pack's rows for a trainer. It imports neither Dagster nor torch."""

import bisect
import itertools
import operator
from pathlib import Path
from typing import Any

from corpus_assets.errors import DataError, suggest
from corpus_assets.formats.format import FORMATS, Manifest
from corpus_assets.formats.manifest import open_manifest
from corpus_assets.schemas.tokens import Ids


class PackRows:
    """The rows of one split, memory-mapped. It stays with the pack that it opened."""

    def __init__(self, folder: Path, manifest: Manifest, split: str) -> None:
        if split not in manifest["splits"]:
            raise DataError(
                f'{folder} has no split "{split}". {suggest(split, manifest["splits"])}'
            )
        self.folder, self.manifest, self.split = folder, manifest, split
        read = FORMATS[manifest["format"]].read
        self._shards = [
            read(folder, entry, manifest).reshape(-1, manifest["seq_len"])
            for entry in manifest["splits"][split]["shards"]
        ]
        self._starts = [0, *itertools.accumulate(map(len, self._shards))]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> Ids:
        row = range(len(self))[operator.index(index)]
        shard = bisect.bisect_right(self._starts, row) - 1
        ids: Ids = self._shards[shard][row - self._starts[shard]]
        return ids

    def __reduce__(self) -> tuple[Any, ...]:
        """A DataLoader's worker maps the files again, rather than get a copy of them."""
        return type(self), (self.folder, self.manifest, self.split)


def open_pack(path: str | Path, split: str = "train") -> PackRows:
    """Open a pack's folder, or the folder that holds its `latest`."""
    return PackRows(*open_manifest(path), split)
