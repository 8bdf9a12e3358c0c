"""`dedup` and `mix` on made-up signatures and lengths, with no text: CPU time and memory by task.

`python -m benchmarks.scale 5 50` runs them on 5 and on 50 million documents, of two sources. A
tenth of the documents are exact copies, half of those of one text, and a twentieth are
near-duplicates. Each phase runs in a process of its own, which times its tasks alone.
"""

import json
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.harness import ROOT, timed
from corpus_assets.dedup import stage
from corpus_assets.dedup.corpus import Corpus, SignedPart
from corpus_assets.dedup.near import bands, families, links, twins
from corpus_assets.dedup.signatures import SIGNATURES_FILE, SKETCHES_FILE
from corpus_assets.packing.stage import plan_mix
from corpus_assets.packs.chance import scramble
from corpus_assets.recipe.sections.dedup import DedupOptions
from corpus_assets.recipe.sections.pack import Layout, PackOptions
from corpus_assets.recipe.sections.source import SplitOptions
from corpus_assets.schemas.tables import fill_table, write_table
from corpus_assets.schemas.tokens import INDEX, write_encoding
from corpus_assets.store.results import Part, Result

PART, SHARDS, SHINGLES, TURNS = 10_000, 8, 16, 3
OPTIONS = DedupOptions(dedup="near")
BANDS = bands.bands_for(0.8)
PHASES = ("decide", "search", "gather", "verify", "amend", "concat", "best_fit")


def texts_and_pages(part: int, documents: int) -> tuple[np.ndarray, np.ndarray]:
    """Numbers: equal texts are copies, and texts of one page are near-duplicates."""
    rng, texts = np.random.default_rng(part), np.arange(part * PART, (part + 1) * PART, dtype="u8")
    others = rng.integers(documents // 20, size=PART).astype("u8") * 20
    texts[1::20], texts[2::20] = 0, others[2::20]
    pages = texts.copy()
    pages[3::20] = others[3::20]
    return texts, pages


def spread(numbers: np.ndarray, width: int) -> np.ndarray:
    return scramble(scramble(numbers + 1)[:, None] + np.arange(width, dtype="u8"))


def write_part(folder: Path, part: int, documents: int) -> None:
    folder.mkdir(parents=True)
    texts, pages = texts_and_pages(part, documents)
    high, low = spread(texts, 2).T.copy()
    lengths = np.random.default_rng(part).lognormal(4.5, 0.7, PART).astype(np.int64) + 2
    signatures = {
        "file": pa.repeat(pa.scalar(f"{part // 50:05}.jsonl", pa.large_string()), PART),
        "record": np.arange(PART) + part % 50 * PART + 1,
        "bytes": lengths * 4,
        **dict.fromkeys(("hash_high", "as_read"), high),
        **dict.fromkeys(("hash_low", "doc_id"), low),
        "group": np.zeros(PART, np.uint64),
    }
    write_table(pa.table(signatures), folder / SIGNATURES_FILE)
    np.save(folder / SKETCHES_FILE, np.ascontiguousarray(spread(pages, 16).view(np.uint8).T))
    index = fill_table(INDEX, {"row": np.arange(PART), "length": lengths})
    write_encoding(folder, np.empty(0, np.uint16), index)


def corpus_in(root: Path, documents: int) -> Corpus:
    count = documents // PART
    parts = [
        SignedPart("ab"[n >= count * 3 // 4], f"{n:06}", root / f"parts/{n:06}", PART)
        for n in range(count)
    ]
    return Corpus(dict.fromkeys("ab", SplitOptions()), parts)


def stats_of(folder: Path) -> dict:
    return json.loads((folder / "stats.json").read_bytes())


def fetch(root: Path, documents: int) -> dict[tuple[str, str], Path]:
    """Stands in for the one phase that reads text, a task for each part, and is not timed."""
    rows, fetched = np.load(root / "gather/0" / families.ROWS_FILE), {}
    for source, name, start, stop, _ in stats_of(root / "gather/0")["fetches"]:
        fetched[source, name] = folder = root / "parts" / name
        pages = texts_and_pages(int(name), documents)[1][rows[start:stop]]
        shingles, offsets = np.sort(spread(pages, SHINGLES)).ravel(), np.arange(len(pages) + 1)
        sketches = spread(pages, 16).view(np.uint8).T
        families.write_fetched(shingles, offsets * SHINGLES, sketches, folder)
    return fetched


def tasks(phase: str, root: Path, documents: int) -> Iterator[Callable[[Path], dict]]:
    corpus, draft = corpus_in(root, documents), root / "decide/0"
    if phase == "decide":
        yield partial(stage.decide, corpus, OPTIONS, 0, [])
    elif phase == "search":
        for search in links.searches(documents, BANDS):
            yield partial(links.link, corpus, draft, BANDS, search)
    elif phase == "gather":
        yield partial(families.gather, corpus, draft, sorted(root.glob("search/*")))
    elif phase == "verify":
        verify = partial(twins.verify, corpus, root / "gather/0", fetch(root, documents))
        for batch in stats_of(root / "gather/0")["batches"]:
            yield partial(verify, slice(*batch), 0.8, True)
    elif phase == "amend":
        decided = Result("", draft, {}, {}, stats_of(draft), 0)
        yield partial(stage.amend, corpus, OPTIONS, 0, decided, sorted(root.glob("verify/*")))
    else:
        tokens: dict[str, list[Part]] = {"a": [], "b": []}
        for part in corpus.parts:
            tokens[part.source].append(Part(part.name, Result("", part.folder, {}, {}, {}, 0)))
        options = PackOptions.model_construct(mix={"a": 2, "b": 1}, max_epochs=1.5)
        layout = Layout(list(tokens), phase, 2048, [])
        yield partial(plan_mix, tokens, root / "amend/0", options, layout, 0, SHARDS)


def run_phase(phase: str, root: Path, documents: int) -> None:
    """A small corpus goes first, so that loading the kernels is not counted."""
    for folder, count in ((root.with_name("small"), 10 * PART), (root, documents)):
        shutil.rmtree(folder / phase, ignore_errors=True)
        seconds = 0.0
        for number, task in enumerate(tasks(phase, folder, count)):
            (out := folder / phase / str(number)).mkdir(parents=True)
            started = time.process_time()
            stats = task(out)
            seconds += time.process_time() - started
            (out / "stats.json").write_text(json.dumps(stats))
    print(seconds)


def measure(root: Path, documents: int) -> float:
    total = 0.0
    for phase in PHASES:
        done = timed([sys.executable, "-m", "benchmarks.scale", phase, root, str(documents)])
        total += float(done.output)
        memory = f"{done.all_peak_mb:5,.0f} MB, or {done.peak_mb:5,.0f} MB with mapped files"
        print(f"{documents:>11,} {phase:<9}{float(done.output):7.1f} CPU s {memory}", flush=True)
    dropped = [source["dropped"] for source in stats_of(root / "amend/0")["sources"].values()]
    print(f"{documents:>11,} in all   {total:7.1f} CPU s; dropped: {dropped}", flush=True)
    return total


def main(sizes: list[int], turns: int) -> None:
    home = ROOT / "scale"
    shutil.rmtree(home, ignore_errors=True)
    for name, count in {"small": 10 * PART, **{str(n): n for n in sizes}}.items():
        for number, part in enumerate(corpus_in(home / name, count).parts):
            write_part(part.folder, number, count)
    measured = [[measure(home / str(n), n) for n in sizes] for _ in range(turns)]
    growth = statistics.median(seconds[-1] / seconds[0] for seconds in measured)
    print(f"{sizes[-1] / sizes[0]:g} times the documents take {growth:.1f} times the CPU time.")
    shutil.rmtree(home)


if __name__ == "__main__":
    if sys.argv[1] in PHASES:
        run_phase(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
    else:
        main([int(float(millions) * 100) * PART for millions in sys.argv[1:]], TURNS)
