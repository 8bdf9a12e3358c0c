"""Finds the documents that share a run of words with an item of a benchmark.

Runs are compared by their folded letters alone, so it does not matter where a copy puts its spaces
and punctuation: `$80,000` is `80000`. Each word of a document costs a look into a bit table for
the bytes that follow; only where some run has that opening are whole runs hashed.
"""

from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.dedup.decontaminate.index import (
    ITEMS_FILE,
    LENGTH_MASK,
    SIZES_FILE,
    Owners,
    is_marked,
    slot,
)
from corpus_assets.dedup.folding import Starts, fold, hash_letters
from corpus_assets.packs.chance import Keys
from corpus_assets.schemas.tables import read_table
from corpus_assets.schemas.tokens import map_array
from corpus_assets.text.buffers import Bytes, Numbers, Offsets
from corpus_assets.text.kernel import kernel, subkernel

ARRAYS = ["directory", "openings", "bits", "runs", "owners"]
CLEAN = -1


def find_items(texts: pa.Array | pa.ChunkedArray, index: Path) -> pa.Table:
    """The `row` of each contaminated text, with the `reason` and `detail` of an item in it."""
    folded, arrays = fold(texts), {name: map_array(index / f"{name}.npy") for name in ARRAYS}
    items = np.full(len(texts), CLEAN)
    for size in np.load(index / SIZES_FILE):
        bits = map_array(index / f"opening-bits-{size}.npy")
        words, hashes = _marked_words(folded.letters, folded.starts[:-1], size, bits)
        _match(*folded, words, hashes, items, **arrays)
    rows = np.flatnonzero(items != CLEAN)
    if not len(rows):
        return pa.table({"row": rows})
    return read_table(index / ITEMS_FILE).take(items[rows]).append_column("row", pa.array(rows))


@subkernel
def _first_from(ascending: npt.NDArray[np.unsignedinteger], value: np.uint64) -> int:
    """numpy's `searchsorted`, which takes numba seconds to compile."""
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) // 2
        if ascending[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _marked_words(letters: Keys, starts: Starts, size: int, bits: Bytes) -> tuple[Numbers, Keys]:
    """The words that may open a run, each with the hash of its opening."""
    words, hashes = np.empty(len(starts), np.int64), np.empty(len(starts), np.uint64)
    block, count = np.empty(1024, np.uint64), 0
    for first in range(0, len(starts), len(block)):
        own = starts[first : first + len(block)]
        for word in range(len(own)):
            block[word] = hash_letters(letters, own[word], size)
        # A loop of its own, without a branch, so that its misses of the cache overlap.
        for word in range(len(own)):
            words[count], hashes[count] = first + word, block[word]
            count += is_marked(bits, block[word])
    return words[:count], hashes[:count]


@kernel
def _match(
    letters: Keys,
    starts: Starts,
    firsts: Offsets,
    words: Numbers,
    hashes: Keys,
    items: Numbers,  # for each text, filled in where a run is found
    directory: Owners,  # where the openings of each slot begin
    openings: Keys,  # ascending; one for each length of the runs that begin so
    bits: Bytes,  # of the runs
    runs: Keys,  # ascending
    owners: Owners,
) -> None:
    text = 0
    for marked in range(len(words)):
        while firsts[text + 1] <= words[marked]:
            text += 1
        if items[text] != CLEAN:
            continue
        start, own = starts[words[marked]], slot(hashes[marked], len(openings))
        for at in range(directory[own], directory[own + np.uint64(1)]):
            length = int(np.int64(openings[at] & LENGTH_MASK))
            stop = start + length
            if openings[at] ^ hashes[marked] > LENGTH_MASK or stop > starts[firsts[text + 1]]:
                continue
            hashed = hash_letters(letters, start, length)
            if not is_marked(bits, hashed):
                continue
            run = _first_from(runs, hashed)
            is_run = run < len(runs) and runs[run] == hashed
            if is_run and starts[_first_from(starts, np.uint64(stop))] == stop:
                items[text] = owners[run]
                break
