"""Times MinHash and decontamination; with --millions N, deduplicates so many short documents.

With --items N, it gives the memory that a benchmark of so many items of 150 words takes.
"""

import argparse
import json
import random
import shutil
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.harness import GPT2, corpus, seconds_by_stage, timed_corpus, workspace
from corpus_assets.dedup.signatures import sign_part

ITEMS = 20_000  # about as many as MMLU and GSM8K have together


def median_seconds(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(3):
        started = time.process_time()
        work()
        seconds.append(time.process_time() - started)
    return statistics.median(seconds)


def write_items(path: Path) -> None:
    """Shuffled passages of the corpus: its words, but hardly a match that would end a search."""
    rng = random.Random(0)
    words = corpus().open().read(20_000_000).split()
    starts = [rng.randrange(len(words) - 50) for _ in range(ITEMS)]
    items = (
        words[start : start + 8] + rng.sample(words[start : start + 50], 42) for start in starts
    )
    path.write_text("".join(json.dumps({"text": " ".join(item)}) + "\n" for item in items))


def stages() -> None:
    """Each figure is for the whole signatures stage: reading Parquet and hashing are counted."""
    recipe = {
        "sources": {"prose": {"files": str(corpus())}},
        "dedup": "near",
        "decontaminate": {"exam": {"files": "exam.jsonl"}},
        "tokenizer": GPT2,
        "packs": {"main": {"seq_len": 1024}},
    }
    folder = workspace("dedup", recipe)
    write_items(folder / "exam.jsonl")
    timed_corpus(folder, "build")
    store = folder / "data" / "store"
    pools = [path.parent for path in store.glob("pool/*/*/documents.parquet")]
    index = next(store.glob("signatures/*/*/items.parquet")).parent
    records = [json.loads((pool / "result.json").read_bytes()) for pool in pools]
    megabytes = sum(record["stats"]["bytes"] for record in records) / 1e6

    def sign(sketched: bool, benchmarks: Path | None) -> None:
        for pool in pools:
            sign_part(sketched, benchmarks, pool, None, folder)

    for name, settings in {
        "exact": (False, None),
        "MinHash": (True, None),
        "decontamination": (False, index),
    }.items():
        speed = megabytes / median_seconds(partial(sign, *settings))
        print(f"{name:<18}{speed:6.0f} MB per CPU second")
    print(f"search and verdicts: {seconds_by_stage(folder)['dedup']:.2f} CPU s")
    print(ledger(folder))
    shutil.rmtree(folder)


def write_short(folder: Path, count: int) -> None:
    """Documents of 20 words. A tenth are copies of one, and a hundredth change a last word."""
    rng = np.random.default_rng(0)
    text = corpus().open().read(5_000_000)
    vocabulary = pa.array(
        sorted({word for word in text.split() if word.isalpha() and word.isascii()})
    )
    page = rng.integers(len(vocabulary), size=20)
    for number, start in enumerate(range(0, count, 100_000)):
        words = rng.integers(len(vocabulary), size=(min(count - start, 100_000), 20))
        words[::10] = page
        words[2::100, :19] = words[1::100, :19]
        texts = pc.binary_join_element_wise(*map(vocabulary.take, words.T), " ")
        pq.write_table(pa.table({"text": texts}), folder / f"{number:03}.parquet", 20_000)


def many(count: int) -> None:
    recipe = {
        "sources": {"short": {"files": "*.parquet"}},
        "dedup": "near",
        "tokenizer": GPT2,
        "packs": {"main": {"seq_len": 1024}},
    }
    folder = workspace("dedup-many", recipe)
    write_short(folder, count)
    timing = timed_corpus(folder, "build", "--workers", "1")
    for stage, seconds in seconds_by_stage(folder).items():
        print(f"{stage:<18}{seconds:7.2f} CPU s")
    print(f"{count:,} documents: {timing.cpu:.0f} CPU s, {timing.all_peak_mb:.0f} MB at the peak")
    print(f"largest process, with its mapped files: {timing.peak_mb:.0f} MB")
    print(ledger(folder))
    shutil.rmtree(folder)


def large_benchmark(items: int) -> None:
    recipe = {
        "sources": {"prose": {"files": str(corpus()), "limit": "10MB"}},
        "decontaminate": {"exam": {"files": "exam.jsonl"}},
        "tokenizer": GPT2,
        "packs": {"main": {"seq_len": 1024}},
    }
    folder, rng = workspace("dedup-benchmark", recipe), random.Random(0)
    words = [word for word in corpus().open().read(5_000_000).split() if word.isalpha()]
    with (folder / "exam.jsonl").open("w") as file:
        for _ in range(items):
            print(json.dumps({"text": " ".join(rng.choices(words, k=150))}), file=file)
    timing = timed_corpus(folder, "build", "--workers", "1", "--select", "+dedup")
    print(f"{items:,} items: {seconds_by_stage(folder)['signatures']:.1f} CPU s in signatures")
    print(f"{timing.all_peak_mb:.0f} MB at the peak")
    print(f"largest process, with its mapped files: {timing.peak_mb:.0f} MB")
    shutil.rmtree(folder)


def ledger(folder: Path) -> object:
    return json.loads((folder / "data/packs/recipe/main/latest/manifest.json").read_bytes())[
        "ledger"
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float)
    parser.add_argument("--items", type=int)
    arguments = parser.parse_args()
    if arguments.millions:
        many(int(arguments.millions * 1e6))
    elif arguments.items:
        large_benchmark(arguments.items)
    else:
        stages()
