"""Finds the documents that share a run of 13 words with an item of a benchmark.

Runs are compared by their folded letters alone, so it does not matter where a copy puts its spaces
and punctuation: `$80,000` is `80000`. Each word of a document costs a look into a bit table for
the bytes that follow; only where some run has that opening are whole runs hashed.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from corpus_assets.chance import Keys
from corpus_assets.dedup.corpus import Numbers
from corpus_assets.dedup.folding import Starts, fold, hash_letters
from corpus_assets.schemas.documents import DOCUMENTS_FILE, TEXT
from corpus_assets.schemas.tables import read_table, write_table
from corpus_assets.schemas.tokens import map_array
from corpus_assets.schemas.verdicts import CONTAMINATED
from corpus_assets.store.results import Stats
from corpus_assets.text.buffers import Bytes, Offsets
from corpus_assets.text.kernel import kernel, subkernel

RUN_WORDS = 13
MIN_WORDS = 8  # a shorter item would match innocent text
OPENING_BYTES = 32  # fewer would be common phrases, each the start of hundreds of runs
BITS_A_HASH = 8  # at least

ITEMS_FILE = "items.parquet"
SIZES_FILE = "opening-sizes.npy"
ARRAYS = ["directory", "openings", "lengths", "bits", "runs", "owners"]
CLEAN = -1


def index_benchmarks(
    benchmarks: Mapping[str, Sequence[Path]], unread: Mapping[str, int], out: Path
) -> Stats:
    """A run that several items share belongs to the first of them."""
    items, warnings = [], []
    numbered = 0
    tables = {name: _read_items(folders) for name, folders in benchmarks.items()}
    folded = fold(pa.concat_tables(tables.values())["text"])
    starts, lengths, owners = _list_runs(*folded)
    words = np.diff(folded.firsts)
    for name, table in tables.items():
        reason = pa.repeat(pa.scalar(f"{CONTAMINATED}.{name}", TEXT), len(table))
        items.append(pa.table({"reason": reason, "detail": table["doc_id"]}))
        if short := int((words[numbered : numbered + len(table)] < MIN_WORDS).sum()):
            warnings.append(
                f'{short:,} of the {len(table):,} items of benchmark "{name}" have under '
                f'{MIN_WORDS} words, and are not looked for. A "text" template that joins '
                "question and answer makes them longer."
            )
        if unread[name]:
            warnings.append(
                f'{unread[name]:,} rows of benchmark "{name}" cannot be read, and are not looked '
                'for. "max_bad_rows: 0" makes that an error, which names them.'
            )
        numbered += len(table)
    write_table(pa.concat_tables(items), out / ITEMS_FILE)

    _write_index(folded.letters, starts, lengths, owners, out)
    return {"items": numbered, "warnings": warnings}


def _write_index(
    letters: Keys, starts: Numbers, lengths: Numbers, owners: Numbers, out: Path
) -> None:
    # The few runs that are shorter than an opening all open with as much as the shortest has.
    sizes = np.where(lengths < OPENING_BYTES, lengths.min(initial=OPENING_BYTES), OPENING_BYTES)
    openings = _hash_runs(letters, starts, sizes)
    np.save(out / SIZES_FILE, np.unique(sizes))
    for size in np.unique(sizes):
        np.save(out / f"opening-bits-{size}.npy", _bit_table(openings[sizes == size]))
    runs, first = np.unique(_hash_runs(letters, starts, lengths), return_index=True)
    order = np.lexsort((lengths, openings))
    openings, lengths = openings[order], lengths[order]
    is_new = np.ones(len(order), bool)
    is_new[1:] = (openings[1:] != openings[:-1]) | (lengths[1:] != lengths[:-1])
    openings, lengths = openings[is_new], lengths[is_new]
    directory = np.searchsorted(_slots(openings), np.arange(len(openings) + 2, dtype=np.uint64))
    arrays: list[npt.NDArray[Any]]
    arrays = [directory, openings, lengths, _bit_table(runs), runs, owners[first]]
    for name, array in zip(ARRAYS, arrays, strict=True):
        np.save(out / f"{name}.npy", array)


def _bit_table(hashes: Keys) -> Bytes:
    """A bit for each hash, in a table small enough to stay in the processor's cache."""
    flags = np.zeros(1 << max(len(hashes) * BITS_A_HASH, 1 << 18).bit_length(), bool)
    flags[hashes & np.uint64(len(flags) - 1)] = True
    return np.packbits(flags, bitorder="little")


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


def _read_items(folders: Sequence[Path]) -> pa.Table:
    columns = ["file", "record", "doc_id", "text"]
    table = pa.concat_tables(read_table(folder / DOCUMENTS_FILE, columns) for folder in folders)
    return table.sort_by([("file", "ascending"), ("record", "ascending")])


@subkernel
def _is_number(letters: Keys, start: int, stop: int) -> bool:
    for at in range(start, stop):  # noqa: SIM110 - numba compiles no generator
        if not 0x30 <= np.uint8(letters[at]) <= 0x39:
            return False
    return True


@kernel
def _list_runs(letters: Keys, starts: Starts, firsts: Offsets) -> tuple[Numbers, Numbers, Numbers]:
    """Each run's first letter, length and item."""
    runs = np.empty((3, len(starts)), np.int64)
    count = 0
    for item in range(len(firsts) - 1):
        edges = starts[firsts[item] : firsts[item + 1] + 1]
        words = min(len(edges) - 1, RUN_WORDS)
        if words < MIN_WORDS:
            continue
        # Every calendar counts from 1 to 13, so numbers alone count only where they are all.
        only_numbers = _is_number(letters, edges[0], edges[-1])
        for word in range(len(edges) - words):
            start, stop = edges[word], edges[word + words]
            if only_numbers or not _is_number(letters, start, stop):
                runs[0, count], runs[1, count], runs[2, count] = start, stop - start, item
                count += 1
    return runs[0, :count].copy(), runs[1, :count].copy(), runs[2, :count].copy()


@kernel
def _hash_runs(letters: Keys, starts: Numbers, lengths: Numbers) -> Keys:
    hashes = np.empty(len(starts), np.uint64)
    for run in range(len(starts)):
        hashes[run] = hash_letters(letters, starts[run], lengths[run])
    return hashes


@subkernel
def _slot(hashed: np.uint64, slots: int) -> np.uint64:
    """Ascends with the hash. A search by halving would miss the processor's cache at each step."""
    return (hashed >> np.uint64(32)) * np.uint64(slots) >> np.uint64(32)


@kernel
def _slots(hashes: Keys) -> Keys:
    slots = np.empty_like(hashes)
    for at in range(len(hashes)):
        slots[at] = _slot(hashes[at], len(hashes))
    return slots


@subkernel
def _is_marked(bits: Bytes, hashed: np.uint64) -> bool:
    byte = bits[(hashed >> np.uint64(3)) & np.uint64(len(bits) - 1)]
    return bool((byte >> (hashed & np.uint64(7))) & 1)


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
            count += _is_marked(bits, block[word])
    return words[:count], hashes[:count]


@kernel
def _match(
    letters: Keys,
    starts: Starts,
    firsts: Offsets,
    words: Numbers,
    hashes: Keys,
    items: Numbers,  # for each text, filled in where a run is found
    directory: Numbers,  # where the openings of each slot begin
    openings: Keys,  # ascending; one for each length of the runs that begin so
    lengths: Numbers,
    bits: Bytes,  # of the runs
    runs: Keys,  # ascending
    owners: Numbers,
) -> None:
    text = 0
    for marked in range(len(words)):
        while firsts[text + 1] <= words[marked]:
            text += 1
        if items[text] != CLEAN:
            continue
        start, slot = starts[words[marked]], _slot(hashes[marked], len(openings))
        for at in range(directory[slot], directory[slot + np.uint64(1)]):
            stop = start + lengths[at]
            if openings[at] != hashes[marked] or stop > starts[firsts[text + 1]]:
                continue
            hashed = hash_letters(letters, start, lengths[at])
            if not _is_marked(bits, hashed):
                continue
            run = _first_from(runs, hashed)
            is_run = run < len(runs) and runs[run] == hashed
            if is_run and starts[_first_from(starts, np.uint64(stop))] == stop:
                items[text] = owners[run]
                break
