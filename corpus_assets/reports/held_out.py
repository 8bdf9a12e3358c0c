"""Whether packs hold out the same documents, so that their losses can be compared."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from corpus_assets.packs.manifest import TRAIN
from corpus_assets.packs.pack import Pack
from corpus_assets.reports.pack_files import passage_of, read_spans
from corpus_assets.store.fingerprint import fingerprint


@dataclass(frozen=True)
class HeldOut:
    sets: list[int | None]  # packs with one number hold the same documents; None holds none
    by: Literal["content", "ids"]  # ids, where the spans of any pack have no hashes

    @property
    def is_same(self) -> bool:
        return len(set(self.sets)) == 1


def held_out(packs: Sequence[Pack]) -> dict[str, HeldOut]:
    """For each split but train that holds anything."""
    found = {}
    splits = dict.fromkeys(shard.split for pack in packs for shard in pack.shards())
    for split in (name for name in splits if name != TRAIN):
        by_content = all(pack.manifest.has_hashes for pack in packs if pack.shards(split))
        digests = [_digest(p, split, by_content) if p.shards(split) else None for p in packs]
        found[split] = HeldOut(numbered(digests), "content" if by_content else "ids")
    return found


def same_validation(splits: dict[str, HeldOut]) -> bool | None:
    """None where no pack holds anything out."""
    return all(each.is_same for each in splits.values()) if splits else None


def numbered(values: Sequence[Hashable]) -> list[int | None]:
    """Equal values get one number, from 0 up."""
    distinct = [each for each in dict.fromkeys(values) if each is not None]
    return [None if each is None else distinct.index(each) for each in values]


def _digest(pack: Pack, split: str, by_content: bool) -> str:
    """A hash is of a whole document, so a passage has its number beside it."""
    key = ["hash"] if by_content else ["source", "doc_id"]
    columns = dict.fromkeys(["source", "origin", *key])
    spans = pl.concat(read_spans(shard, *columns) for shard in pack.shards(split))
    names = spans.unique(["source", "origin"]).select(*key, passage=passage_of(pack.manifest))
    text = names.sort(pl.all()).write_csv()
    return fingerprint(text, pack.manifest.splits[split].bytes if by_content else None)
