"""The sample stage: a bounded, seeded sample of kept training text, for training a tokenizer.

Long documents are sampled by the window, so that a corpus of a few huge ones is bounded too.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from corpus_assets.packs.chance import Keys, fraction, scramble
from corpus_assets.schemas.documents import DOCUMENTS_FILE, TEXT
from corpus_assets.schemas.tables import read_table, write_table
from corpus_assets.schemas.verdicts import Verdicts
from corpus_assets.store.results import Part, Stats
from corpus_assets.text.buffers import string_buffers, strings_from

VERSION = 1
SAMPLE_FILE = "sample.parquet"
WINDOW_BYTES = 1 << 15

_SCHEMA = pa.schema([("source", TEXT), ("text", TEXT)])


def sampling_rates(
    available: Mapping[str, int], shares: Mapping[str, float] | None, budget: int
) -> dict[str, float]:
    """The share of each source's bytes to take.

    Stated shares are kept, so the scarcest source bounds the sample. Without them shares are equal,
    and what a small source cannot give goes to the others.
    """
    sizes = {name: size for name, size in available.items() if size}
    if shares is not None:
        weights = {name: shares[name] for name in sizes if name in shares}
        if not weights:
            return {}
        unit = min(budget / sum(weights.values()), *(sizes[n] / w for n, w in weights.items()))
        return {name: unit * weight / sizes[name] for name, weight in weights.items()}
    rates, left = {}, float(budget)
    for done, (name, size) in enumerate(sorted(sizes.items(), key=lambda entry: entry[1])):
        taken = min(size, left / (len(sizes) - done))
        rates[name], left = taken / size, left - taken
    return rates


def sample_parts(
    pools: Mapping[str, list[Part]], dedup: Path, rates: Mapping[str, float], seed: int, out: Path
) -> Stats:
    verdicts = Verdicts(dedup)
    tables = [_SCHEMA.empty_table()]
    for source, parts in pools.items():
        for part in parts:
            rows = verdicts.of_part(source, part.name)
            is_train = rows["split"] == 0
            if source in rates and is_train.any():
                texts = read_table(part.folder / DOCUMENTS_FILE, ["text"])["text"]
                windows, keys = _windows(texts.filter(pa.array(is_train)), rows["key"][is_train])
                chosen = windows.filter(pa.array(fraction(keys, seed, "sample") < rates[source]))
                names = pa.repeat(pa.scalar(source, TEXT), len(chosen))
                tables.append(pa.table([names, chosen], _SCHEMA.names))
    sample = pa.concat_tables(tables)
    write_table(sample, out / SAMPLE_FILE)
    return {
        "documents": len(sample),
        "bytes": int(np.diff(string_buffers(sample["text"])[1]).sum()),
    }


def _windows(texts: pa.ChunkedArray, keys: Keys) -> tuple[pa.Array, Keys]:
    data, offsets = string_buffers(texts)
    counts = np.maximum(np.diff(offsets) // WINDOW_BYTES, 1)
    numbers = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    starts = np.repeat(offsets[:-1], counts) + numbers * WINDOW_BYTES
    for _ in range(3):  # back to the first byte of a character
        starts -= (data[starts] & 0xC0) == 0x80
    windows = strings_from(data, np.append(starts, offsets[-1]))
    return windows, np.repeat(keys, counts) ^ scramble(numbers.astype(np.uint64))
