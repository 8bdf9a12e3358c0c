"""`open_pack`: a pack's rows for a trainer. Only `loader` imports torch."""

import bisect
import itertools
import operator
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import NO_LOSS, Counts, Ids, Mask
from .bucket import url_of
from .cache import Cache
from .errors import DataError, suggest
from .loader import Loader
from .order import Order
from .pack import Pack
from .remote import fetch_ahead
from .shard_rows import ShardRows
from .shuffling import Feed
from .tokenizer import SEGMENT_JOINER, Decode

MAX_OPEN_SHARDS = 256  # two descriptors each at most, of the 1,024 that a process often has


class PackRows:
    """The rows of one split, or its documents where it has no rows. They are memory-mapped, and
    stay those of the pack that was opened."""

    def __init__(self, pack: Pack, split: str, source: str | None) -> None:
        _require_readable(pack, split, source)
        self._pack, self.split, self.source = pack, split, source
        self.folder: Path = pack.folder
        self.manifest: dict[str, Any] = pack.manifest.json
        self._shards = [ShardRows(shard, source) for shard in pack.shards(split)]
        self._open: dict[int, None] = {}  # the oldest first
        self._decoders: dict[str, Decode] = {}
        self._feed = Feed.of(pack, split)
        self._most_open = min(
            self._feed.most_open if self._feed else MAX_OPEN_SHARDS, MAX_OPEN_SHARDS
        )
        if self._feed and (source or not pack.rows):
            fetch_ahead(pack.files.path(shard.entry["spans"]) for shard in pack.shards(split))
        counts = (self._shard(number).count() for number in range(len(self._shards)))
        self._starts = [0, *itertools.accumulate(counts)]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> Ids:
        shard, row = self._find(index)
        return shard.ids(row)

    def mask(self, index: int) -> Mask:
        """1 for each id of a row that loss applies to. Padding has 0."""
        shard, row = self._find(index)
        return shard.mask(row)

    def boundaries(self, index: int) -> Counts:
        """0, then where each document of a row ends. Padding follows the last."""
        shard, row = self._find(index)
        return shard.boundaries(row)

    def position_ids(self, index: int) -> Counts:
        """From 0 at the start of the row, of each document in it, and of its padding."""
        starts, size = self.boundaries(index), len(self[index])
        return np.arange(size) - np.repeat(starts, np.diff(starts, append=size))

    def source_length(self, index: int) -> int | None:
        """How many ids of a pair are its source side. None where the row is not a pair."""
        shard, row = self._find(index)
        return shard.source_length(row)

    def decode(self, index: int) -> str:
        """A row's text, with its markers and its padding spelt out."""
        ids, middle = self[index], self.source_length(index)
        if middle is None or not self._pack.manifest.tokenizer.is_of_words:
            return self._decoder("source")(ids)
        # Whole words: each side has a vocabulary of its own, and no marker stands between them.
        sides = self._decoder("source")(ids[:middle]), self._decoder("target")(ids[middle:])
        return SEGMENT_JOINER.join(sides)

    def examples(self) -> "Examples":
        """The same rows as a model takes them."""
        return Examples(self)

    def order(
        self,
        *,
        seed: int = 0,
        batch_size: int = 1,
        rank: int = 0,
        world_size: int = 1,
        epochs: int = 1,
        resume: Mapping[str, Any] | None = None,
    ) -> Order:
        """Shuffled batches of row numbers for one rank.

        `resume` is what `Order.state` gave, for this pack or for one that it was appended to.
        """
        ranks = {"rank": rank, "world_size": world_size}
        return self._order(seed=seed, batch_size=batch_size, epochs=epochs, resume=resume, **ranks)

    def loader(
        self,
        *,
        seed: int = 0,
        batch_size: int = 1,
        rank: int | None = None,
        world_size: int | None = None,
        **options: Any,
    ) -> Loader:
        """Give shuffled batches of `examples` as tensors, an epoch for each pass. It needs torch.

        The rank and their number are by default torch.distributed's. `options` are a DataLoader's.
        """
        order = partial(self._order, seed=seed, batch_size=batch_size, epochs=1, short_steps=True)
        return Loader(self.examples(), order, rank, world_size, options)

    def _order(self, **options: Any) -> Order:
        manifest = self._pack.manifest
        if (saved := (options.get("resume") or {}).get("pack")) in manifest.rewritten:
            raise DataError(
                f"This state was saved with pack {saved}. Documents have since been forgotten, and "
                "rows have other numbers, so resuming would skip some and repeat others. Start a "
                "new order, with another seed."
            )
        identity = {"pack": manifest.id, "split": self.split, "source": self.source}
        earlier = {old.id: self._starts[old.shards.get(self.split, 0)] for old in manifest.history}
        starts, feed = self._starts, self._feed
        return Order(identity, len(self), earlier=earlier, starts=starts, feed=feed, **options)

    def _decoder(self, side: str) -> Decode:
        if side not in self._decoders:
            self._decoders[side] = self._pack.decoder(side)
        return self._decoders[side]

    def _find(self, index: int) -> tuple[ShardRows, int]:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"There is no row {index}: this split has {len(self):,}.")
        row = operator.index(index) % len(self)
        number = bisect.bisect_right(self._starts, row) - 1
        return self._shard(number), row - self._starts[number]

    def _shard(self, number: int) -> ShardRows:
        if number not in self._open:
            self._open[number] = None
            for oldest in list(self._open)[: -self._most_open]:
                self._open.pop(oldest, None)
                self._shards[oldest].close()
        return self._shards[number]

    def __reduce__(self) -> tuple[Any, ...]:
        """A DataLoader's worker maps the files again, rather than get a copy of them."""
        return type(self), (self._pack, self.split, self.source)


class Examples:
    """Each row as int64 `input_ids`, `position_ids` and `labels`, which the model shifts.

    A label is -100 where no loss applies, and at the start of each document, which nothing before
    it can predict. A pair gives its source side as `input_ids` and its target as `labels`.
    """

    def __init__(self, rows: PackRows) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> dict[str, Counts]:
        ids = self._rows[index].astype(np.int64)
        if (middle := self._rows.source_length(index)) is not None:
            return {"input_ids": ids[:middle], "labels": ids[middle:]}
        positions = self._rows.position_ids(index)
        labels = np.where((self._rows.mask(index) > 0) & (positions > 0), ids, NO_LOSS)
        return {"input_ids": ids, "labels": labels, "position_ids": positions}


def _require_readable(pack: Pack, split: str, source: str | None) -> None:
    folder, splits = pack.folder, pack.manifest.splits
    if not pack.layout.has_ids:
        raise DataError(f"{folder} holds text, and no ids. Read it with datasets.load_dataset.")
    if split not in splits:
        raise DataError(f'{folder} has no split "{split}". {suggest(split, splits)}')
    if source is not None and source not in (sources := splits[split].by_source("tokens")):
        raise DataError(f'{folder} has no source "{source}". {suggest(source, sources)}')


def open_pack(
    path: str | Path,
    split: str = "train",
    source: str | None = None,
    *,
    cache: str | Path | None = None,
    cache_size: str | int | None = None,
) -> PackRows:
    """Open a pack's folder or URL, or the one that holds its `latest`.

    With `source`, the rows hold that source's documents alone. The shards of a URL are fetched
    into the folder `cache`, which holds `cache_size` at most.
    """
    fetched = Cache.of(cache, cache_size) if url_of(path) else None
    # The Hub's client downloads a pack as links into its cache.
    return PackRows(Pack.open(path, trusts_links=True, cache=fetched), split, source)
