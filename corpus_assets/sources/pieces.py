"""A source is listed as pieces of some MB: the unit of work and of storage.

A piece's shard comes from its own name and never from its place in a list, so new input moves
nothing old, and a change of `shards` reads nothing twice.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.packs.chance import name_key
from corpus_assets.plugins import Plugins
from corpus_assets.recipe.lock import Lock
from corpus_assets.recipe.sections.source import SourceOptions
from corpus_assets.sources.splits import Sighting, SplitChoice
from corpus_assets.store.stat_cache import StatCache

PIECE_BYTES = 4 << 20
BUNDLE_SLOTS = 64  # so small files alone fill at most this many shards
BUNDLE_FILES = 2000

T = TypeVar("T")


class IfPresent(str):
    """The name of a column that a file may lack. A reader then gives nulls."""

    __slots__ = ()


@dataclass(frozen=True)
class Reject:
    """A row that could not be read, and so goes straight to the ledger."""

    file: str
    record: int
    reason: str
    detail: str
    known: Mapping[str, str] = field(default_factory=dict)  # columns that were read all the same


@dataclass(frozen=True)
class Rows:
    """A batch as read. `table` has a column for each path that was asked for, under that path."""

    table: pa.Table
    files: pa.Array
    records: npt.NDArray[np.int64]
    rejects: list[Reject] = field(default_factory=list)
    partly_scanned: list[str] = field(default_factory=list)  # the origins of such documents
    sightings: list[Sighting] = field(default_factory=list)


@dataclass(frozen=True)
class Piece(ABC):
    name: str  # unique in its source, and the same from build to build
    slot: int
    reach: int  # a piece that gives several parts deals them over this many slots, from its own

    @abstractmethod
    def identity(self) -> object:
        """JSON that changes whenever the rows would. It holds no absolute path."""

    @abstractmethod
    def rows(self, columns: Sequence[str]) -> Iterator[Rows]:
        """Read the piece, in batches of some MB."""

    @property
    def size(self) -> int:
        """About how many bytes it holds, unpacked."""
        return self.reach * PIECE_BYTES

    @property
    def download(self) -> int:
        """At most how many bytes reading it fetches from the network."""
        return 0

    @property
    def count(self) -> int | None:
        """Its rows, where that is known without reading them."""
        return None

    @property
    def file_names(self) -> Sequence[str]:
        """Its files, as origins name them."""
        return ()

    @property
    def stratum(self) -> str:
        """A `limit` draws evenly from a source's strata: its configs, genres or languages."""
        return ""

    @property
    def is_long(self) -> bool:
        """Whether a `limit` takes its first rows and stops, rather than draw from all of them."""
        return self.reach > 1

    def cut(self) -> "list[Piece]":
        """The pieces to read in its place. A remote file is looked into only when this asks."""
        return [self]

    def shard(self, part: int, shards: int) -> int:
        return (self.slot + part % self.reach) % shards

    def reaches(self, shard: int, shards: int) -> bool:
        return (shard - self.slot) % shards < self.reach


@dataclass(frozen=True)
class Listing:
    """What a source may use to list its pieces."""

    base: Path  # the recipe's folder
    outputs: tuple[str, ...]  # the folders that builds write to, each ending in a separator
    files: StatCache
    lock: Lock
    piece_bytes: int = PIECE_BYTES
    remote: Path = field(kw_only=True)  # where listings of remote files are remembered
    seed: int = field(default=0, kw_only=True)
    # Where given, a file that cannot be looked into is noted here, and the listing goes on.
    unreadable: dict[str, Exception] | None = field(default=None, kw_only=True)
    # Where the files that `settle` leaves out are noted, as origins name them.
    unsettled: set[str] = field(default_factory=set, kw_only=True)
    # Where it is noted which splits each folder or glob was found to have.
    choices: list[SplitChoice] = field(default_factory=list, kw_only=True)

    def is_output(self, path: Path) -> bool:
        """A build's own files are never input, even where a glob or a tree covers them."""
        return f"{path}/".startswith(self.outputs)


class Source(SourceOptions):
    """A kind of source: its options, and how it is listed."""

    @abstractmethod
    def pieces(self, listing: Listing) -> list[Piece]:
        """Runs before every build, so whatever is slow must be cached."""

    @abstractmethod
    def describe(self) -> str:
        """Where the documents come from, as a phrase."""

    def provenance(self, lock: Lock) -> dict[str, str]:
        """For a pack's manifest, as far as known: `dataset`, `revision`, `license`."""
        return {"license": self.license} if self.license else {}

    def portable(self) -> dict[str, object]:
        """Replacements for the options that may hold absolute paths, for a pack's recipe."""
        return {}


def bundle(
    items: Iterable[T], name: Callable[[T], str], size: Callable[[T], int], piece_bytes: int
) -> Iterator[tuple[str, int, list[T]]]:
    """Group small files by a hash of their names; yield each bundle's name, slot and members.

    A bundle that outgrows a piece is halved by the next bit of the hash. Both halves keep its slot,
    so one new file always touches one shard.
    """

    def halve(members: list[tuple[int, T]], bits: str) -> Iterator[tuple[str, list[T]]]:
        fits = len(members) <= BUNDLE_FILES and sum(size(m) for _, m in members) <= piece_bytes
        if fits or len(members) == 1 or len(bits) == 48:
            yield bits, sorted((member for _, member in members), key=name)
            return
        for bit in (0, 1):
            if half := [(key >> 1, member) for key, member in members if key & 1 == bit]:
                yield from halve(half, f"{bits}{bit}")

    slots: dict[int, list[tuple[int, T]]] = defaultdict(list)
    for item in items:
        key, slot = divmod(name_key(name(item)), BUNDLE_SLOTS)
        slots[slot].append((key, item))
    for slot in sorted(slots):
        for bits, members in halve(slots[slot], ""):
            yield f"small files {slot}{'.' * bool(bits)}{bits}", slot, members


SOURCES: Plugins[type[Source]] = Plugins("corpus_assets.sources.kinds", Source)
