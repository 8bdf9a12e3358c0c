"""Finds the documents of an earlier pack among the recipe's, from the pack's spans alone.

It holds about 40 bytes for each document of either, and 16 for each passage.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.dedup.corpus import Corpus
from corpus_assets.dedup.signatures import NO_GROUP
from corpus_assets.errors import DataError
from corpus_assets.packs.chance import Keys
from corpus_assets.packs.manifest import TRAIN
from corpus_assets.packs.pack import Pack, Shard
from corpus_assets.packs.spans import HASHES
from corpus_assets.schemas.documents import TEXT, origins
from corpus_assets.schemas.earlier import (
    ABSENT_FILE,
    GROUPS_FILE,
    HELD_FILE,
    KNOWN_FILE,
    RECOVERED_FILE,
    by_split,
    read_groups,
)
from corpus_assets.schemas.hashes import hash_strings
from corpus_assets.schemas.tables import count_values, read_table, write_table
from corpus_assets.schemas.verdicts import NO_SPLIT
from corpus_assets.store.results import Stats
from corpus_assets.text.buffers import Flags, Numbers

VERSION = 3
ABSENT = -1


class Finished(NamedTuple):
    """As much of a pack as says which documents it holds."""

    label: str  # as the recipe names it
    pack: Pack
    shards: list[Shard]
    known: Sequence[str] = ()  # the files that list the documents of the packs before it
    groups: str | None = None  # the file that lists its groups
    recovered: Mapping[str, list[Path]] = {}  # by shard, where spans have no hashes
    forgotten: Sequence[int] = ()  # hashes that the inputs are meant to lack

    @classmethod
    def whole(cls, label: str, pack: Pack) -> Self:
        known = [before.file for before in pack.manifest.after]
        return cls(label, pack, pack.shards(), known, pack.manifest.groups)

    @property
    def identity(self) -> list[object]:
        """All that a match depends on."""
        manifest = self.pack.manifest
        lists = [[name, manifest.sha256.get(name or "")] for name in (*self.known, self.groups)]
        shards = [[shard.split, shard.name, shard.hashes] for shard in self.shards]
        return [
            self.label,
            shards,
            lists,
            manifest.chunked,
            sorted(self.recovered),
            *self.forgotten,
        ]

    def listed(self, name: str) -> pa.Table:
        return read_table(self.pack.files.path(name), ["hash", "split"])

    def documents(self, *columns: str) -> Iterator[tuple[Shard, pa.Table]]:
        """Yield each shard with a row for each of its sequences, and the origin of its whole.

        Where there are passages, `passage` has the number of each.
        """
        chunked = self.pack.manifest.chunked
        for shard in self.shards:
            if shard.name in self.recovered:
                files = (folder / RECOVERED_FILE for folder in self.recovered[shard.name])
                yield from ((shard, read_table(file, columns)) for file in files)
                continue
            rows = shard.spans(*columns, "offset", "epoch")
            rows = rows.filter((pc.field("offset") == 0) & (pc.field("epoch") == 0))
            if "origin" in columns and chunked:
                is_passage = pc.is_in(rows["source"], pa.array(chunked))
                whole = pc.replace_substring_regex(rows["origin"], r"#\d+$", "")
                origin = pc.if_else(is_passage, whole, rows["origin"])
                ends = pc.struct_field(pc.extract_regex(rows["origin"], r"#(?P<n>\d+)$"), "n")
                numbers = pc.if_else(is_passage, ends, None).cast(pa.uint32())
                rows = rows.append_column("passage", numbers)
                rows = rows.drop_columns("origin").append_column("origin", origin)
            yield shard, rows


class Index:
    """Where each key first stands among those given."""

    def __init__(self, keys: Keys) -> None:
        self.keys, self.firsts = np.unique(keys, return_index=True)

    def find(self, wanted: Keys) -> Numbers:
        if not len(self.keys):
            return np.full(len(wanted), ABSENT)
        at = np.searchsorted(self.keys, wanted).clip(max=len(self.keys) - 1)
        return np.where(self.keys[at] == wanted, self.firsts[at], ABSENT)

    def holds(self, wanted: Keys) -> Flags:
        return np.asarray(self.find(wanted) != ABSENT)


def match_contents(corpus: Corpus, pack: Finished, out: Path) -> Stats:
    """A document is the pack's where its text, cleaned or as read, is one of the pack's.

    The stats also say what the recipe lacks: by source, in which shards, and of the packs before.
    """
    hashes, as_read = corpus.columns(hash_high=np.uint64, as_read=np.uint64)
    # A generated text has its parent's hash as read, though it is another document.
    generated = pa.array(list(pack.pack.manifest.generated), TEXT)
    for source, span in corpus.source_spans():
        if source in corpus.parents:
            as_read[span] = hashes[span]
    here = Index(np.concatenate([hashes, as_read, np.array(pack.forgotten, np.uint64)]))
    listed, absent, shards = [], [np.empty(0, np.uint64)], []
    sources: Counter[str] = Counter()
    for shard, rows in pack.documents("source", *HASHES):
        own = pc.if_else(pc.is_in(rows["source"], generated), None, rows["hash_as_read"])
        rows = rows.drop_columns("hash_as_read").append_column("hash_as_read", own)
        listed += [(shard.split, rows[each].drop_null().to_numpy()) for each in HASHES]
        cleaned, raw = rows["hash"].to_numpy(), hashes_as_read(rows)
        if (is_absent := ~here.holds(cleaned) & ~here.holds(raw)).any():
            absent.append(cleaned[is_absent])
            sources.update(count_values(rows["source"].filter(is_absent)))
            shards.append(shard.name)
    if pack.recovered and sources:
        _require_unchanged(corpus, pack, here)
    before = [each for name in pack.known for each in by_split(pack.listed(name)).items()]
    # Its own held-out text stays held out. Else a text that any pack trained on counts as trained.
    listed.sort(key=lambda entry: entry[0] == TRAIN)
    listed += sorted(before, key=lambda entry: entry[0] != TRAIN)
    names = sorted({TRAIN, *(split for split, _ in listed)})
    index = Index(np.concatenate([np.empty(0, np.uint64), *(keys for _, keys in listed)]))
    numbers = np.array([*(names.index(split) for split, _ in listed), NO_SPLIT], np.int8)
    splits = np.repeat(numbers, [*(len(keys) for _, keys in listed), 1])

    places = index.find(hashes)
    held = splits[np.where(places == ABSENT, index.find(as_read), places)]
    np.save(out / HELD_FILE, held)
    np.save(out / ABSENT_FILE, np.concatenate(absent))
    known = {"hash": index.keys, "split": pa.array(names, TEXT).take(splits[index.firsts])}
    write_table(pa.table(known), out / KNOWN_FILE)
    (groups,), used = corpus.columns(group=np.uint64), set(splits_in(held, names))
    if pack.groups:
        write_table(pack.listed(pack.groups), out / GROUPS_FILE)
        units = np.where(groups == NO_GROUP, as_read, groups)
        used |= {name for name, keys in read_groups(out).items() if Index(keys).holds(units).any()}
    return {
        "splits": names,
        "used": sorted(used),
        "documents": int((held != NO_SPLIT).sum()),
        "has_groups": bool((groups != NO_GROUP).any()),
        "absent": dict(sources),
        "absent_in": list(dict.fromkeys(shards)),
        "lacks_earlier": not all(here.holds(keys).all() for _, keys in before),
    }


def hashes_as_read(spans: pa.Table) -> Keys:
    return np.asarray(pc.coalesce(spans["hash_as_read"], spans["hash"]))


def splits_in(held: npt.NDArray[np.int8], names: list[str]) -> list[str]:
    return [name for number, name in enumerate(names) if (held == number).any()]


def _require_unchanged(corpus: Corpus, pack: Finished, here: Index) -> None:
    """Without the hash of a text as it was read, one that is now cleaned otherwise looks new."""
    places = Index(origin_keys(corpus)[0] ^ source_keys(corpus))
    for _, rows in pack.documents("source", "origin", "hash"):
        is_there = places.holds(string_keys(rows["origin"]) ^ string_keys(rows["source"]))
        if (differs := is_there & ~here.holds(rows["hash"].to_numpy())).any():
            origin, source = (rows.filter(differs)[name][0] for name in ("origin", "source"))
            raise DataError(
                f'The pack "{pack.label}" is from the first release, so it is known by its cleaned '
                f'text alone, and {origin} of source "{source}" now has another. Read and clean '
                "that source as the pack did. If it is other data, give the source another name.",
                "after",
            )


def string_keys(strings: pa.Array | pa.ChunkedArray) -> Keys:
    return hash_strings(strings.cast(TEXT))[:, 0]


def origin_keys(corpus: Corpus) -> tuple[Keys, Keys]:
    """Give a hash of each document's origin, and its record."""
    keys, records = np.empty((2, len(corpus)), np.uint64)
    for span, rows in corpus.tables("file", "record"):
        keys[span] = string_keys(origins(rows["file"], rows["record"]))
        records[span] = rows["record"].to_numpy()
    return keys, records


def source_keys(corpus: Corpus) -> Keys:
    keys = np.empty(len(corpus), np.uint64)
    for source, span in corpus.source_spans():
        keys[span] = string_keys(pa.array([source]))[0]
    return keys
