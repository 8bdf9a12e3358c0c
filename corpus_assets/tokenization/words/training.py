"""A tokenizer of whole words: counted shard by shard, merged, and looked up.

Memory follows the number of distinct words, not the size of the text.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import DataError
from corpus_assets.recipe.sections.tokenizer import SIDES, SYMBOLS, TrainWords
from corpus_assets.schemas.documents import (
    DOCUMENTS_FILE,
    DROPPED_FILE,
    SEGMENT_TEXTS,
    TEXT,
    segment_texts,
)
from corpus_assets.schemas.tables import read_table, write_table
from corpus_assets.schemas.verdicts import Verdicts
from corpus_assets.store.results import Part, Stats
from corpus_assets.text.buffers import Offsets
from corpus_assets.tokenization.words.table import WordNumbers, WordTable
from corpus_assets.tokenization.words.vocabularies import (
    Words,
    parse_vocabulary,
    write_vocabularies,
)

VERSION = 2


class Counted(NamedTuple):
    """What one source gives a shard to count."""

    name: str
    holds_pairs: bool
    pools: list[Part]
    unpaired: list[Part]  # parts of the source itself, for lines whose other side is blank


class WordCounter:
    def __init__(self) -> None:
        self._table, self._counts = WordTable(), np.zeros(0, np.int64)

    def add(
        self, texts: pa.Array, first: int = 0, step: int = 1, counts: bool = True
    ) -> tuple[WordNumbers, Offsets]:
        """As `WordTable.number`. Unless it `counts`, the words only get their numbers."""
        numbers, lengths = self._table.number(texts, first, step, learn=True)
        if len(self._counts) < self._table.size:
            self._counts = np.pad(self._counts, (0, self._table.size))
        if counts:
            np.add.at(self._counts, numbers, 1)
        return numbers, lengths

    def words(self) -> pa.Array:
        return self._table.words()

    def table(self) -> pa.Table:
        return pa.table({"word": self.words(), "count": self._counts[: self._table.size]})


def write_counts(counters: Mapping[str, WordCounter], out: Path) -> None:
    for side, counter in counters.items():
        write_table(counter.table(), out / f"{side}.parquet")


def count_words(sources: Sequence[Counted], dedup: Path, out: Path) -> Stats:
    """Count the words of kept training text. Plain text counts toward the source side."""
    verdicts, counters = Verdicts(dedup), {side: WordCounter() for side in SIDES}
    documents = 0
    for source in sources:
        for part in source.pools:
            is_train = verdicts.of_part(source.name, part.name)["split"] == 0
            if is_train.any():
                column = SEGMENT_TEXTS if source.holds_pairs else "text"
                table = read_table(part.folder / DOCUMENTS_FILE, [column])
                table = table if is_train.all() else table.filter(pa.array(is_train))
                documents += len(table)
                if source.holds_pairs:
                    texts = segment_texts(table)
                    for first, side in enumerate(SIDES):
                        counters[side].add(texts, first, len(SIDES))
                else:
                    counters["source"].add(table["text"])
        for part in source.unpaired:
            for side, texts in unpaired_lines(read_table(part.folder / DROPPED_FILE)):
                counters[side].add(texts)
    write_counts(counters, out)
    return {"documents": documents}


def unpaired_lines(dropped: pa.Table) -> Iterator[tuple[str, pa.Array]]:
    """A pair's text is both of its sides, so where one is blank, its words are the other's."""
    dropped = dropped.select(["text", "detail"]).drop_null()
    for side, other in (SIDES, SIDES[::-1]):
        yield side, dropped["text"].filter(pc.equal(dropped["detail"], f"the {other} is blank"))


def train_words(
    counts: Sequence[Path], given: Mapping[str, bytes], options: TrainWords, out: Path
) -> Stats:
    """`given` holds the files of the sides whose vocabularies are loaded."""
    sides = {
        side: parse_vocabulary(content, str(getattr(options, side).load))
        for side, content in given.items()
    }
    for side in SIDES:
        if side in sides:
            continue
        if options.shared and sides:
            sides[side] = next(iter(sides.values()))
        else:
            counted = SIDES if options.shared else [side]
            files = [folder / f"{each}.parquet" for folder in counts for each in counted]
            sides[side] = _most_frequent(files, *options.limits(side))
    if options.shared and sides["source"] != sides["target"]:
        raise DataError("A shared vocabulary was asked for, and two that differ were given.")
    return write_vocabularies({side: sides[side] for side in SIDES}, out)


def _most_frequent(files: list[Path], size: int, min_count: int) -> Words:
    table, counts = WordTable(), np.zeros(0, np.int64)
    table.number(pa.array(SYMBOLS, TEXT), learn=True)
    for file in files:
        shard = read_table(file)
        numbers, _ = table.number(shard["word"], learn=True)
        counts = np.pad(counts, (0, table.size - len(counts)))
        counts[numbers] += shard["count"].to_numpy()
    counts[: len(SYMBOLS)] = 0
    room = size - len(SYMBOLS)
    if len(counts) > room:
        min_count = max(min_count, int(np.partition(counts, -room)[-room]))
    frequent = np.flatnonzero(counts >= min_count)
    candidates = pa.table({"word": table.words().take(frequent), "count": counts[frequent]})
    # UTF-8 sorts as its code points do.
    ranked = candidates.sort_by([("count", "descending"), ("word", "descending")])
    words = [*SYMBOLS, *ranked["word"][:room].to_pylist()]
    return {word: number for number, word in enumerate(words)}
