"""Parallel files to vocabularies and RecordIO in this process, with no store.

Each word is numbered as it is counted, and the numbers wait in a file. Once the vocabularies are
known, one lookup turns them into ids, so no text is stored or split again. The files are those that
a build of the same recipe gives.
"""

import logging
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO, NamedTuple, cast

import numpy as np

from corpus_assets.assets.source import checks
from corpus_assets.assets.source.asset import SourceAsset
from corpus_assets.assets.words import WordsTokenizer
from corpus_assets.errors import CorpusError
from corpus_assets.formats.records import Ids32, encode_records
from corpus_assets.packs.manifest import TRAIN, unknown_shares
from corpus_assets.pipeline.asset import Graph
from corpus_assets.pipeline.execution.failures import explain
from corpus_assets.pipeline.execution.tasks import Progress
from corpus_assets.recipe.sections.tokenizer import SIDES
from corpus_assets.schemas.documents import segment_texts
from corpus_assets.schemas.tables import add_counts
from corpus_assets.sources.stage import ReadPart, read_in_parts
from corpus_assets.store.results import Stats
from corpus_assets.tokenization.words import training
from corpus_assets.tokenization.words.stage import ids_of_words
from corpus_assets.tokenization.words.vocabularies import UNKNOWN_ID

Counters = dict[str, training.WordCounter]

log = logging.getLogger(__name__)


class Written(NamedTuple):
    """What `corpus seq2seq` reports, by split and by side."""

    pairs: dict[str, int]
    dropped: dict[str, dict[str, int]]
    unknown: dict[str, dict[str, float]]
    sizes: dict[str, int | None]


def write_records(graph: Graph, out: Path, progress: Progress) -> Written:
    """Write a file for each source, which is named for its split."""
    tokenizer = asset = graph.assets["tokenizer"]
    assert isinstance(tokenizer, WordsTokenizer)
    counters = {side: training.WordCounter() for side in SIDES}
    read: dict[str, list[Stats]] = {}
    try:
        given = tokenizer.given_vocabularies()
        with TemporaryFile(dir=out) as numbers:
            for name in graph.chains:
                asset = source = cast(SourceAsset, graph.assets[f"source/{name}"])
                read[name] = _number(source, counters, numbers, progress)
            asset = tokenizer
            training.write_counts(counters, out)
            trained = training.train_words([out], given, tokenizer.options, out)
            ids = {side: ids_of_words(out, side, counters[side].words()) for side in SIDES}
            numbers.seek(0)
            progress("records", sum(map(len, read.values())), 0)
            words = {
                name: _write(numbers, len(parts), ids, out / f"{name}.rec", progress)
                for name, parts in read.items()
            }
    except (CorpusError, OSError) as error:
        raise explain(error, asset) from error
    return Written(
        {name: sum(part["documents"] for part in parts) for name, parts in read.items()},
        {name: add_counts(part["dropped"] for part in parts) for name, parts in read.items()},
        {name: unknown_shares(counts) for name, counts in words.items()},
        {side: trained["manifest"][f"{side}_vocab_size"] for side in SIDES},
    )


def _parts(source: SourceAsset) -> Iterator[ReadPart]:
    for piece in source.pieces():
        yield from read_in_parts(piece, source.row_options, source.project.piece_bytes)


def _number(
    source: SourceAsset, counters: Counters, numbers: BinaryIO, progress: Progress
) -> list[Stats]:
    """For each side of each part, writes its words' numbers and how many each pair has."""
    trains, stats = source.name == TRAIN, []
    for part in _parts(source):
        progress("source", 1, 1)
        stats.append(part.stats)
        texts = segment_texts(part.documents)
        for first, side in enumerate(SIDES):
            for array in counters[side].add(texts, first, len(SIDES), counts=trains):
                np.save(numbers, array)
        for side, lone in training.unpaired_lines(part.dropped) if trains else ():
            counters[side].add(lone)
    for warning in dict.fromkeys(each for part in stats for each in part.get("warnings", ())):
        log.warning("%s: %s", source.key, warning)
    checks.require_usable(source, stats)
    return stats


def _write(
    numbers: BinaryIO, parts: int, ids: dict[str, Ids32], path: Path, progress: Progress
) -> dict[str, int]:
    """Counts each side's words, and the unknown ones."""
    counts = []
    with path.open("wb") as file:
        for _ in range(parts):
            sides = {side: (ids[side].take(np.load(numbers)), np.load(numbers)) for side in SIDES}
            for side, (own, _) in sides.items():
                unknown = int(np.count_nonzero(own == UNKNOWN_ID))
                counts.append({side: len(own), f"unknown_{side}": unknown})
            flat, lengths = map(np.concatenate, zip(*sides.values(), strict=True))
            stops = np.cumsum(lengths)
            by_turns = (each.reshape(len(SIDES), -1).T.ravel() for each in (stops - lengths, stops))
            file.write(encode_records(flat, *by_turns).data)
            progress("records", 0, 1)
    return add_counts(counts)
