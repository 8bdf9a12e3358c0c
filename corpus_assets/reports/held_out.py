"""Whether packs hold out the same documents, so that their losses can be compared."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from corpus_assets.formats.format import Manifest
from corpus_assets.reports.pack_files import has_hashes, passage_of, read_spans
from corpus_assets.schemas.verdicts import TRAIN
from corpus_assets.store.fingerprint import fingerprint

Pack = tuple[Path, Manifest]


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
    for split in dict.fromkeys(name for _, manifest in packs for name in manifest["splits"]):
        entries = [manifest["splits"].get(split, {}).get("shards", []) for _, manifest in packs]
        if split == TRAIN or not any(entries):
            continue
        held = list(zip(packs, entries, strict=True))
        by_content = all(has_hashes(folder, entry) for (folder, _), own in held for entry in own)
        digests = [_digest(*pack, split, by_content) if own else None for pack, own in held]
        found[split] = HeldOut(numbered(digests), "content" if by_content else "ids")
    return found


def same_validation(splits: dict[str, HeldOut]) -> bool | None:
    """None where no pack holds anything out."""
    return all(each.is_same for each in splits.values()) if splits else None


def numbered(values: Sequence[Hashable]) -> list[int | None]:
    """Equal values get one number, from 0 up."""
    distinct = [each for each in dict.fromkeys(values) if each is not None]
    return [None if each is None else distinct.index(each) for each in values]


def _digest(folder: Path, manifest: Manifest, split: str, by_content: bool) -> str:
    """A hash is of a whole document, so a passage has its number beside it."""
    key = ["hash"] if by_content else ["source", "doc_id"]
    columns = dict.fromkeys(["source", "origin", *key])
    own = manifest["splits"][split]
    spans = pl.concat(read_spans(folder, entry, *columns) for entry in own["shards"])
    names = spans.unique(["source", "origin"]).select(*key, passage=passage_of(manifest))
    text = names.sort(pl.all()).write_csv()
    return fingerprint(text, own.get("bytes") if by_content else None)
