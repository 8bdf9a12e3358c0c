"""The index of the benchmarks: a hash of every run of words in their items, and of its opening.

Items are folded a few MB at a time, and the arrays are sorted one after the other. At its peak that
takes about 24 bytes a run besides the items' text, and the finished index takes about 28.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.dedup.decontaminate.word_weights import WORD, weigh
from corpus_assets.dedup.folding import Starts, fold, hash_letters
from corpus_assets.errors import DataError
from corpus_assets.packs.chance import Keys
from corpus_assets.schemas.documents import DOCUMENTS_FILE, TEXT
from corpus_assets.schemas.tables import read_table, write_table
from corpus_assets.schemas.verdicts import CONTAMINATED
from corpus_assets.store.results import Stats
from corpus_assets.text.buffers import Bytes, Numbers, Offsets
from corpus_assets.text.kernel import kernel, subkernel

MIN_WORDS = 8  # a shorter item would match innocent text
OPENING_BYTES = 32  # fewer would be common phrases, each the start of hundreds of runs
BITS_A_HASH = 8  # at least
BATCH_BYTES = 2_000_000
LENGTH_MASK = np.uint64((1 << 28) - 1)  # an opening's hash has the run's length in these bits

ITEMS_FILE = "items.parquet"
SIZES_FILE = "opening-sizes.npy"

Owners = npt.NDArray[np.uint32]


class Benchmark(NamedTuple):
    folders: Sequence[Path]
    words: int  # in a run


class _Batch(NamedTuple):
    texts: pa.ChunkedArray
    words: int
    first: int  # the number of its first item


class _Runs(NamedTuple):
    letters: Keys
    starts: Numbers
    lengths: Numbers
    owners: Numbers


def index_benchmarks(benchmarks: Mapping[str, Benchmark], out: Path) -> Stats:
    """A run that several items share belongs to the first of them."""
    items, warnings, batches = [], [], list[_Batch]()
    numbered, count, shortest = 0, 0, OPENING_BYTES
    for name, benchmark in benchmarks.items():
        table = _read_items(benchmark.folders)
        reason = pa.repeat(pa.scalar(f"{CONTAMINATED}.{name}", TEXT), len(table))
        items.append(pa.table({"reason": reason, "detail": table["doc_id"]}))
        short = len(table)
        for batch in _batches(table["text"], benchmark.words, numbered):
            runs = _runs_of(batch)
            batches.append(batch)
            count, shortest = count + len(runs.lengths), runs.lengths.min(initial=shortest)
            short -= len(np.unique(runs.owners))
        least = min(MIN_WORDS, benchmark.words)
        told = (
            f'{short:,} of the {len(table):,} items of benchmark "{name}" have under {least} words'
        )
        fix = 'A "text" template that joins question and answer makes them longer'
        if short > len(table) / 2:
            raise DataError(
                f'{told}, so most of it would not be looked for. {fix}. Or set "words" on the '
                "benchmark to as few as they have.",
                "decontaminate",
            )
        if short:
            warnings.append(f"{told}, too few to tell a copy from chance. {fix}.")
        numbered += len(table)
    write_table(pa.concat_tables(items), out / ITEMS_FILE)
    _write_openings(batches, count, shortest, out)
    _write_runs(batches, count, out)
    return {"items": numbered, "warnings": warnings}


def _read_items(folders: Sequence[Path]) -> pa.Table:
    columns = ["file", "record", "doc_id", "text"]
    table = pa.concat_tables(read_table(folder / DOCUMENTS_FILE, columns) for folder in folders)
    return table.sort_by([("file", "ascending"), ("record", "ascending")])


def _batches(texts: pa.ChunkedArray, words: int, first: int) -> Iterator[_Batch]:
    filled = np.cumsum(pc.binary_length(texts).to_numpy()) // BATCH_BYTES
    for start, stop in pairwise([*np.unique(filled, return_index=True)[1].tolist(), len(texts)]):
        yield _Batch(texts[start:stop], words, first + start)


def _runs_of(batch: _Batch) -> _Runs:
    folded = fold(batch.texts)
    least = min(MIN_WORDS, batch.words)
    starts, lengths, owners = _list_runs(*folded, weigh(folded), batch.words * WORD, least * WORD)
    return _Runs(folded.letters, starts, lengths, owners + batch.first)


def _write_openings(batches: list[_Batch], count: int, shortest: int, out: Path) -> None:
    """The few runs that are shorter than an opening all open with as much as the shortest has."""
    openings, at = np.empty(count, np.uint64), 0
    for runs in map(_runs_of, batches):
        sizes = np.where(runs.lengths < OPENING_BYTES, shortest, OPENING_BYTES)
        hashes = _hash_runs(runs.letters, runs.starts, sizes)
        openings[at : at + len(hashes)] = hashes & ~LENGTH_MASK | runs.lengths.astype(np.uint64)
        at += len(hashes)
    openings.sort()
    openings = openings[: _keep_first(openings, np.empty(0, np.uint32))]
    np.save(out / "openings.npy", openings)
    np.save(out / "directory.npy", _directory(openings))
    is_short = (openings & LENGTH_MASK) < OPENING_BYTES
    tables = {OPENING_BYTES: ~is_short} | ({shortest: is_short} if is_short.any() else {})
    sizes = np.array([size for size, chosen in tables.items() if chosen.any()], np.int64)
    np.save(out / SIZES_FILE, np.sort(sizes))
    for size in sizes:
        np.save(out / f"opening-bits-{size}.npy", _bit_table(openings[tables[size]]))


def _write_runs(batches: list[_Batch], count: int, out: Path) -> None:
    hashes, owners, at = np.empty(count, np.uint64), np.empty(count, np.uint32), 0
    for runs in map(_runs_of, batches):
        span = slice(at, at := at + len(runs.owners))
        hashes[span] = _hash_runs(runs.letters, runs.starts, runs.lengths)
        owners[span] = runs.owners
    owners = owners[np.argsort(hashes)]
    hashes.sort()
    count = _keep_first(hashes, owners)
    np.save(out / "runs.npy", hashes[:count])
    np.save(out / "owners.npy", owners[:count])
    np.save(out / "bits.npy", _bit_table(hashes[:count]))


def _bit_table(hashes: Keys) -> Bytes:
    """A bit for each hash, in a table small enough to stay in the processor's cache."""
    bits = np.zeros(1 << max(len(hashes) * BITS_A_HASH, 1 << 18).bit_length() - 3, np.uint8)
    _mark(bits, hashes)
    return bits


@subkernel
def slot(hashed: np.uint64, slots: int) -> np.uint64:
    """Ascends with the hash. A search by halving would miss the processor's cache at each step."""
    return (hashed >> np.uint64(32)) * np.uint64(slots) >> np.uint64(32)


@subkernel
def _bit(bits: Bytes, hashed: np.uint64) -> np.uint64:
    """From the hash's high bits, which an opening keeps."""
    return (hashed >> np.uint64(28)) & np.uint64(len(bits) * 8 - 1)


@subkernel
def is_marked(bits: Bytes, hashed: np.uint64) -> bool:
    bit = _bit(bits, hashed)
    return bool((bits[bit >> np.uint64(3)] >> (bit & np.uint64(7))) & 1)


@kernel
def _mark(bits: Bytes, hashes: Keys) -> None:
    for hashed in hashes:
        bit = _bit(bits, hashed)
        bits[bit >> np.uint64(3)] |= np.uint64(1) << (bit & np.uint64(7))


@kernel
def _directory(openings: Keys) -> Owners:
    """Where the openings of each slot begin."""
    directory, at = np.empty(len(openings) + 2, np.uint32), 0
    for number in range(len(directory)):
        while at < len(openings) and slot(openings[at], len(openings)) < np.uint64(number):
            at += 1
        directory[number] = at
    return directory


@kernel
def _keep_first(ascending: Keys, owners: Owners) -> int:
    """Moves the distinct keys to the front, each with its lowest owner if any, and counts them."""
    count = 0
    for at in range(len(ascending)):
        is_new = count == 0 or ascending[at] != ascending[count - 1]
        count += is_new
        ascending[count - 1] = ascending[at]
        if len(owners) and (is_new or owners[at] < owners[count - 1]):
            owners[count - 1] = owners[at]
    return count


@subkernel
def _is_number(letters: Keys, start: int, stop: int) -> bool:
    for at in range(start, stop):  # noqa: SIM110 - numba compiles no generator
        if not 0x30 <= np.uint8(letters[at]) <= 0x39:
            return False
    return True


@kernel
def _list_runs(
    letters: Keys, starts: Starts, firsts: Offsets, before: Numbers, full: int, least: int
) -> tuple[Numbers, Numbers, Numbers]:
    """Each run's first letter, length and item. `before` is the weight that precedes each word.

    From each word on, a run is the fewest words that weigh `full`, or else the whole of an item.
    """
    runs = np.empty((3, len(starts)), np.int64)
    count = 0
    for item in range(len(firsts) - 1):
        first, last = firsts[item], firsts[item + 1]
        weight = min(before[last] - before[first], full)
        if weight < least:
            continue
        # Every calendar counts from 1 to 13, so numbers alone count only where they are all.
        only_numbers = _is_number(letters, starts[first], starts[last])
        end = first
        for word in range(first, last):
            if before[last] - before[word] < weight:
                break
            while before[end] - before[word] < weight:
                end += 1
            start, stop = starts[word], starts[end]
            if only_numbers or not _is_number(letters, start, stop):
                runs[0, count], runs[1, count], runs[2, count] = start, stop - start, item
                count += 1
    return runs[0, :count], runs[1, :count], runs[2, :count]


@kernel
def _hash_runs(letters: Keys, starts: Numbers, lengths: Numbers) -> Keys:
    hashes = np.empty(len(starts), np.uint64)
    for run in range(len(starts)):
        hashes[run] = hash_letters(letters, starts[run], lengths[run])
    return hashes
