"""What orchestration costs. Name `imports` or `shards` to run only that.

`imports` sets 17 small sources in 16 shards against a bare `import dagster`. `shards` sets ten
sources in 256 shards against the same in 8.
"""

import itertools
import shutil
import statistics
import sys

from benchmarks.harness import GPT2, Timing, corpus, timed, timed_corpus, workspace

SOURCES, SHARDS, FILES, DOCUMENTS = 17, 16, 16, 4
FEW, MANY, TURNS = 8, 256, 3


def imports() -> None:
    names = [f"source{number}" for number in range(SOURCES)]
    recipe = {
        "shards": SHARDS,
        "sources": {name: {"files": name} for name in names},
        "tokenizer": {"train": "bpe", "vocab_size": 1000, "sample_bytes": "1MB"},
        "packs": {"main": {"seq_len": 256}},
    }
    folder = workspace("overhead", recipe)
    with corpus().open("rb") as lines:
        short = (line for line in lines if len(line) < 4000)
        for name, number in itertools.product(names, range(FILES)):
            (folder / name).mkdir(exist_ok=True)
            content = b"".join(itertools.islice(short, DOCUMENTS))
            (folder / name / f"{number}.jsonl").write_bytes(content)
    timings = [timed([sys.executable, "-c", "import dagster"]) for _ in range(3)]
    bare = sorted(timings, key=lambda timing: timing.cpu)[1]
    print(f"{'import dagster':<28}{bare.cpu:6.2f} CPU s{'':16}{bare.wall:6.2f} s by the clock")

    def measure(label: str) -> None:
        timing = timed_corpus(folder, "build")
        print(
            f"{label:<28}{timing.cpu:6.2f} CPU s, {timing.cpu / bare.cpu:4.1f} imports; "
            f"{timing.wall:6.2f} s by the clock, {timing.wall / bare.wall:4.1f} imports"
        )

    measure("first build")
    measure("nothing to do")
    # As after a run from the UI: the history has to be read to see that it is up to date.
    shutil.rmtree(folder / "data" / "dagster" / "receipts")
    measure("nothing to do, history read")
    shutil.rmtree(folder)


def ten_sources(count: int) -> Timing:
    """A first build of 10 MB in so many shards: near-duplicates, GPT-2's tokenizer and packing."""
    names = [f"source{number}" for number in range(10)]
    recipe = {
        "shards": count,
        "sources": {name: {"files": f"{name}.jsonl"} for name in names},
        "dedup": "near",
        "tokenizer": GPT2,
        "packs": {"main": {"seq_len": 1024}},
    }
    folder = workspace("overhead", recipe)
    with corpus().open("rb") as lines:
        for name in names:
            (folder / f"{name}.jsonl").write_bytes(b"".join(lines.readlines(1_000_000)))
    timing = timed_corpus(folder, "build", "--workers", "1")
    shutil.rmtree(folder)
    return timing


def shards() -> None:
    turns = [(ten_sources(FEW), ten_sources(MANY)) for _ in range(TURNS)]
    for measure, unit in (("cpu", "CPU s"), ("wall", "s by the clock")):
        few, many = (
            statistics.median(getattr(timing, measure) for timing in each)
            for each in zip(*turns, strict=True)
        )
        print(f"{MANY} shards and {FEW}: {many:.1f} and {few:.1f} {unit}, {many / few:.1f} times")


if __name__ == "__main__":
    for section in sys.argv[1:] or ("imports", "shards"):
        {"imports": imports, "shards": shards}[section]()
