"""Finds the documents of an earlier pack among the recipe's, from the pack's spans alone.

It holds about 40 bytes for each document of either, and 16 for each passage.
"""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.chance import Keys, name_key, scramble
from corpus_assets.dedup.corpus import Corpus
from corpus_assets.dedup.signatures import SIGNATURES_FILE
from corpus_assets.errors import DataError
from corpus_assets.schemas.documents import TEXT, origins
from corpus_assets.schemas.earlier import HELD_FILE, KNOWN_FILE, PASSAGE, PASSAGES_FILE
from corpus_assets.schemas.hashes import hash_strings
from corpus_assets.schemas.shards import HASHES
from corpus_assets.schemas.tables import read_table, write_table
from corpus_assets.schemas.verdicts import NO_SPLIT, TRAIN
from corpus_assets.store.results import Stats
from corpus_assets.store.spill import Rows, join_rows
from corpus_assets.text.buffers import Flags, Numbers
from corpus_assets.wording import counted

VERSION = 2
ABSENT = -1


class Finished(NamedTuple):
    """As much of a pack as says which documents it holds."""

    label: str  # as the recipe names it
    folder: Path
    spans: dict[str, list[str]]  # by split
    known: list[str]  # the files that list the documents of the packs before it
    sha256: dict[str, str]  # of those files
    chunked: list[str]  # the sources whose origins end in the number of a passage
    has_hashes: bool

    def read(self, name: str, columns: list[str]) -> pa.Table:
        path = self.folder / name
        content = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(content).hexdigest() != self.sha256[name]:
            raise DataError(f"{path} is missing or damaged. Copy or build that pack again.")
        return read_table(pa.BufferReader(content), columns)

    def documents(self, *columns: str) -> Iterator[tuple[str, pa.Table]]:
        """Shard by shard, with its split: a row for each sequence, and the origin of its whole.

        Where there are passages, `passage` has the number of each.
        """
        for split, names in self.spans.items():
            for name in names:
                rows = self.read(name, [*columns, "offset", "epoch"])
                rows = rows.filter((pc.field("offset") == 0) & (pc.field("epoch") == 0))
                if "origin" in columns and self.chunked:
                    is_passage = pc.is_in(rows["source"], pa.array(self.chunked))
                    whole = pc.replace_substring_regex(rows["origin"], r"#\d+$", "")
                    origin = pc.if_else(is_passage, whole, rows["origin"])
                    ends = pc.struct_field(pc.extract_regex(rows["origin"], r"#(?P<n>\d+)$"), "n")
                    numbers = pc.if_else(is_passage, ends, None).cast(pa.uint32())
                    rows = rows.append_column("passage", numbers)
                    rows = rows.drop_columns("origin").append_column("origin", origin)
                yield split, rows


class _Index:
    """Where each key first stands among those given."""

    def __init__(self, keys: Keys) -> None:
        self.keys, self.firsts, self.counts = np.unique(keys, return_index=True, return_counts=True)

    def find(self, wanted: Keys, only_single: bool = False) -> Numbers:
        if not len(self.keys):
            return np.full(len(wanted), ABSENT)
        at = np.searchsorted(self.keys, wanted).clip(max=len(self.keys) - 1)
        is_found = (self.keys[at] == wanted) & ((self.counts[at] == 1) | (not only_single))
        return np.where(is_found, self.firsts[at], ABSENT)


def match_contents(corpus: Corpus, pack: Finished, out: Path) -> Stats:
    """A document is the pack's where its text, cleaned or as read, is one of the pack's."""
    hashes, as_read = corpus.columns(hash_high=np.uint64, as_read=np.uint64)
    if pack.has_hashes:
        listed = [
            (split, each) for split, rows in pack.documents(*HASHES) for each in _hashes(rows)
        ]
        warnings: list[str] = []
    else:
        found, warnings = _match_names(corpus, pack)
        listed = [
            (split, column[numbers]) for split, numbers in found for column in (hashes, as_read)
        ]
    # Its own held-out text stays held out. Else a text that any pack trained on counts as trained.
    listed.sort(key=lambda entry: entry[0] == TRAIN)
    listed += sorted(_known_before(pack), key=lambda entry: entry[0] != TRAIN)
    names = sorted({TRAIN, *(split for split, _ in listed)})
    index = _Index(np.concatenate([np.empty(0, np.uint64), *(keys for _, keys in listed)]))
    numbers = np.array([*(names.index(split) for split, _ in listed), NO_SPLIT], np.int8)
    splits = np.repeat(numbers, [*(len(keys) for _, keys in listed), 1])

    places = index.find(hashes)
    held = splits[np.where(places == ABSENT, index.find(as_read), places)]
    np.save(out / HELD_FILE, held)
    known = {"hash": index.keys, "split": pa.array(names, TEXT).take(splits[index.firsts])}
    write_table(pa.table(known), out / KNOWN_FILE)
    return {"splits": names, "documents": int((held != NO_SPLIT).sum()), "warnings": warnings}


def _hashes(rows: pa.Table) -> list[Keys]:
    return [rows[name].drop_null().to_numpy() for name in HASHES]


def _known_before(pack: Finished) -> Iterator[tuple[str, Keys]]:
    for name in pack.known:
        rows = pack.read(name, ["hash", "split"])
        for split in rows["split"].unique().to_pylist():
            yield split, rows.filter(pc.field("split") == split)["hash"].to_numpy()


def _match_names(corpus: Corpus, pack: Finished) -> tuple[list[tuple[str, Numbers]], list[str]]:
    """For spans without hashes: by origin and id, or else by an id that only one document has."""
    (ids,), sources = corpus.columns(doc_id=np.uint64), _source_keys(corpus)
    indexes = _Index(_origins(corpus) ^ scramble(ids) ^ sources), _Index(ids ^ sources)
    found, total, lost, example = [], 0, 0, ""
    for split, rows in pack.documents("source", "origin", "doc_id"):
        origin, doc_id = (
            hash_strings(rows[name].cast(TEXT))[:, 0] for name in ("origin", "doc_id")
        )
        is_renamed = ~pc.is_in(rows["source"], pa.array(list(corpus.sources))).to_numpy()
        numbers = np.full(len(rows), ABSENT)
        for index, keys in zip(indexes, (origin ^ scramble(doc_id), doc_id), strict=True):
            for source in corpus.sources:
                sought = (numbers == ABSENT) & (
                    is_renamed | pc.equal(rows["source"], source).to_numpy()
                )
                numbers[sought] = index.find(keys[sought] ^ np.uint64(name_key(source)), True)
        found.append((split, numbers[numbers != ABSENT]))
        total, lost = total + len(rows), lost + int((numbers == ABSENT).sum())
        example = example or _first(rows, numbers == ABSENT)
    warning = (
        f'The pack "{pack.label}" is from an earlier release, so its documents are known by file, '
        f"line and id, and not by content. {total - lost:,} of its {total:,} were found here. "
        "A line that has since been added or removed above a document makes its match wrong."
    )
    if lost:
        warning += (
            f" {lost:,} could not be matched, such as {example}. If they are here under other "
            "names, they may be trained on again."
        )
    return found, [warning]


def match_own(corpus: Corpus, pack: Finished, out: Path) -> Stats:
    """Each document of a growing pack must still be where it was, and as it was.

    The stats give a `fault` where that is not so.
    """
    index = _Index(_origins(corpus) ^ _source_keys(corpus))
    hashes, as_read = (
        np.append(c, np.uint64(0)) for c in corpus.columns(hash_high=np.uint64, as_read=np.uint64)
    )
    names, held = list(pack.spans), np.full(len(corpus), NO_SPLIT, np.int8)
    faults: dict[str, tuple[int, str]] = {}
    passages = []
    for split, rows in pack.documents("source", "origin", *HASHES):
        sources = rows["source"].combine_chunks().dictionary_encode()
        keys = np.array(list(map(name_key, sources.dictionary.to_pylist())), np.uint64)
        numbers = index.find(
            hash_strings(rows["origin"].cast(TEXT))[:, 0] ^ keys[sources.indices.to_numpy()]
        )
        is_there = numbers != ABSENT
        held[numbers[is_there]] = names.index(split)
        if pack.chunked:
            passages.append(_passages(numbers[is_there], rows["passage"].filter(is_there)))
        differs = is_there & (hashes[numbers] != rows["hash"].to_numpy())
        was_read = as_read[numbers] == pc.coalesce(rows["hash_as_read"], rows["hash"]).to_numpy()
        for fault, flags in (
            ("removed from the input, renamed or filtered out", ~is_there),
            ("rewritten in the input", differs & ~was_read),
            ("cleaned differently", differs & was_read),
        ):
            if flags.any():
                count, example = faults.get(fault, (0, _first(rows, flags)))
                faults[fault] = count + int(flags.sum()), example
    np.save(out / HELD_FILE, held)
    np.save(out / PASSAGES_FILE, join_rows(passages, PASSAGE))
    told = (
        f"it holds {counted(count, 'document')} since {fault}, such as {example}"
        for fault, (count, example) in faults.items()
    )
    return {"splits": names, "documents": int((held != NO_SPLIT).sum()), "fault": "; ".join(told)}


def _passages(documents: Numbers, numbers: pa.ChunkedArray) -> Rows:
    rows = np.empty(len(numbers) - numbers.null_count, PASSAGE)
    rows["document"] = documents[numbers.is_valid().to_numpy()]
    rows["passage"] = numbers.drop_null().to_numpy() - 1
    return rows


def _first(rows: pa.Table, flags: Flags) -> str:
    chosen = rows.filter(flags).slice(0, 1).to_pylist()
    return "".join(f'{row["origin"]} of source "{row["source"]}"' for row in chosen)


def _origins(corpus: Corpus) -> Keys:
    keys = np.empty(len(corpus), np.uint64)
    for part, span in corpus.spans():
        rows = read_table(part.folder / SIGNATURES_FILE, ["file", "record"])
        keys[span] = hash_strings(origins(rows["file"], rows["record"]))[:, 0]
    return keys


def _source_keys(corpus: Corpus) -> Keys:
    keys = np.empty(len(corpus), np.uint64)
    for source, span in corpus.source_spans():
        keys[span] = name_key(source)
    return keys
