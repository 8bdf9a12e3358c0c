"""Finds the documents that share a run of 13 words with an item of a benchmark.

Runs are compared by their folded letters alone, so it does not matter where a copy puts its spaces
and punctuation: `$80,000` is `80000`. Each word of a document costs one look into a bit table for
the 16 bytes that follow; only where a run begins so are whole runs hashed.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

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
OPENING_BYTES = 16
BITS_A_RUN = 32

ITEMS_FILE = "items.parquet"
ARRAYS = ["bits", "openings", "lengths", "runs", "owners", "opening_bytes"]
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

    opening_bytes = lengths.min(keepdims=True, initial=OPENING_BYTES)
    openings = _hash_runs(folded.letters, starts, np.repeat(opening_bytes, len(starts)))
    runs, first = np.unique(_hash_runs(folded.letters, starts, lengths), return_index=True)
    order = np.lexsort((lengths, openings))
    openings, lengths = openings[order], lengths[order]
    is_new = np.ones(len(order), bool)
    is_new[1:] = (openings[1:] != openings[:-1]) | (lengths[1:] != lengths[:-1])
    flags = np.zeros(1 << (max(len(runs), 1) * BITS_A_RUN).bit_length(), bool)
    flags[openings & np.uint64(len(flags) - 1)] = True
    bits = np.packbits(flags, bitorder="little")
    arrays = [bits, openings[is_new], lengths[is_new], runs, owners[first], opening_bytes]
    for name, array in zip(ARRAYS, arrays, strict=True):
        np.save(out / f"{name}.npy", array)
    return {"items": numbered, "warnings": warnings}


def find_items(texts: pa.Array | pa.ChunkedArray, index: Path) -> pa.Table:
    """The `row` of each contaminated text, with the `reason` and `detail` of its first match."""
    items = _match(*fold(texts), *(map_array(index / f"{name}.npy") for name in ARRAYS))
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
def _match(
    letters: Keys,
    starts: Starts,
    firsts: Offsets,
    bits: Bytes,
    openings: Keys,  # ascending; one for each length of the runs that begin so
    lengths: Numbers,
    runs: Keys,  # ascending
    owners: Numbers,
    opening_bytes: Numbers,
) -> Numbers:
    items = np.full(len(firsts) - 1, CLEAN)
    mask = np.uint64(8 * len(bits) - 1)
    for text in range(len(items)):
        edges = starts[firsts[text] : firsts[text + 1] + 1]
        for word in range(len(edges) - 1):
            start = np.int64(edges[word])
            if items[text] != CLEAN or start + opening_bytes[0] > edges[-1]:
                break
            opening = hash_letters(letters, start, opening_bytes[0])
            if not (bits[(opening & mask) >> np.uint64(3)] >> (opening & np.uint64(7))) & 1:
                continue
            for at in range(_first_from(openings, opening), len(openings)):
                stop = start + lengths[at]
                if openings[at] != opening or stop > edges[-1]:
                    break
                hashed = hash_letters(letters, start, lengths[at])
                run = _first_from(runs, hashed)
                is_run = run < len(runs) and runs[run] == hashed
                if is_run and edges[_first_from(edges, np.uint64(stop))] == stop:
                    items[text] = owners[run]
                    break
    return items
