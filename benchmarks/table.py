"""The whole product beside its peers, as one table: `make bench`.

`python -m benchmarks.table chain growth` runs only the sections named. Our figures are for the
whole process, with start-up, Dagster and workers. Run it on an idle machine.
"""

import json
import os
import platform
import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

from benchmarks import corpora
from benchmarks.harness import (
    GPT2,
    Timing,
    corpus,
    seconds_by_stage,
    text_megabytes,
    timed,
    timed_corpus,
    workspace,
)
from benchmarks.peers import run_peer

Row = tuple[str, str, str]  # the measure, the figure, the target

FINEWEB = [
    "gopher_repetition",
    "gopher_quality",
    {"c4_quality": {"terminal_punctuation": False}},
    "fineweb_quality",
]
CHAINS = {
    "fineweb": (FINEWEB, "near"),
    "near": ([], "near"),
    "encode": ([], "none"),
    "code": (["code_quality"], "near"),
}

TURNS = 3  # of a pair whose ratio lies within the noise of its target; the median counts

megabytes = cache(text_megabytes)


@dataclass(frozen=True)
class Build:
    folder: Path
    timing: Timing
    stages: dict[str, float]
    documents: int
    tokens: int


def prepare(chain: str, source: Path) -> Path:
    steps, dedup = CHAINS[chain]
    where = {"tree": str(source)} if source.name.startswith("tree") else {"files": [str(source)]}
    recipe = {
        "sources": {"text": {**where, "clean": steps}},
        "dedup": dedup,
        "tokenizer": GPT2,
        "packs": {"main": {"seq_len": 1024}},
    }
    return workspace("table", recipe)


def fresh_build(chain: str, source: Path, *arguments: str) -> Build:
    folder = prepare(chain, source)
    timing = timed_corpus(folder, "build", "--json", *arguments)
    manifest = json.loads((folder / json.loads(timing.output)["packs"]["main"]).read_bytes())
    totals = (sum(s[key] for s in manifest["splits"].values()) for key in ("documents", "tokens"))
    done = Build(folder, timing, seconds_by_stage(folder), *totals)
    stages = ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in done.stages.items())
    print(
        f"{chain} on {source.name} {' '.join(arguments)}: {timing.cpu:.1f} CPU s ({stages}), "
        f"{timing.wall:.1f} s, {timing.all_peak_mb:.0f} MB, {done.documents:,} documents",
        file=sys.stderr,
    )
    return done


@cache
def build(chain: str, source: Path, workers: int = 1) -> Build:
    return fresh_build(chain, source, "--workers", str(workers))


def against(title: str, chain: str, source: Path, sample: Path, peer: dict, target: str) -> Row:
    figure = _compared(build(chain, source), source, build(chain, sample), sample, peer)
    return title, figure, target


def _compared(whole: Build, source: Path, same: Build, sample: Path, peer: dict) -> str:
    """Our speed on `source` against a peer's on `sample`, and what each made of that sample."""
    ours, theirs = megabytes(source) / whole.timing.cpu, megabytes(sample) / peer["cpu"]
    work = (
        f"on {megabytes(sample):,.0f} MB, {same.documents:,} documents and {same.tokens:,} tokens "
        f"against {peer['documents']:,} and {peer['tokens']:,}"
    )
    speeds = f"{ours:.1f} against {theirs:.3g} MB per CPU s"
    return f"**{ours / theirs:.3g} times** ({speeds}; {work})"


def chain() -> Iterator[Row]:
    for name, source, one_in, target in (
        ("1 GB", corpora.gigabyte(), 200, "100"),
        ("100 MB", corpus(), 25, ""),
        ("300 MB of 900-byte documents", corpora.short_documents(333_333, 900), 100, ""),
    ):
        sample = corpora.fair_sample(source, one_in)
        title = f"FineWeb's chain at {name}, against datatrove"
        yield against(title, "fineweb", source, sample, run_peer("fineweb_chain", sample), target)
    speed = megabytes(corpus("code")) / build("code", corpus("code")).timing.cpu
    yield "50 MB of code: `code_quality`, near-duplicates, pack", f"{speed:.1f} MB per CPU s", ""


def encoding() -> Iterator[Row]:
    source = corpora.gigabyte()
    turns = [
        (
            run_peer("encode_only", source, python=Path(sys.executable)),
            fresh_build("near", source, "--workers", "1"),
        )
        for _ in range(TURNS)
    ]
    bare, ours = sorted(turns, key=lambda turn: turn[0]["cpu"] / turn[1].timing.cpu)[TURNS // 2]
    title = "Near-duplicates, encode and pack at 1 GB, against tokenizers 1.0 merely encoding"
    yield title, _compared(ours, source, ours, source, bare), "0.25"
    for library, one_in, target in (("tokenizers", 40, "10"), ("tiktoken", 10, "")):
        sample = corpora.fair_sample(source, one_in)
        title = f"Encode and pack at 1 GB, against `datasets.map` on {library}"
        peer = run_peer("map_to_memmap", sample, library)
        yield against(title, "encode", source, sample, peer, target)


def _ratio(a: float, b: float, unit: str) -> str:
    return f"**{a / b:.2f} times** ({a:,.1f} against {b:,.1f} {unit})"


def workers() -> Iterator[Row]:
    for name, source in (
        ("400 files", corpora.gigabyte_in_files()),
        ("one file", corpora.gigabyte()),
    ):
        turns = [
            [fresh_build("fineweb", source, "--workers", count).timing.wall for count in "12"]
            for _ in range(TURNS)
        ]
        one, two = sorted(turns, key=lambda turn: turn[0] / turn[1])[TURNS // 2]
        yield f"Two workers against one at 1 GB, from {name}", _ratio(one, two, "s"), "1.6"


def growth() -> Iterator[Row]:
    large, small = (build("fineweb", each).timing for each in (corpora.gigabyte(), corpus()))
    yield "CPU time at 1 GB against 100 MB", _ratio(large.cpu, small.cpu, "s"), "11 at most"
    memory = _ratio(large.all_peak_mb, small.all_peak_mb, "MB")
    yield "Peak memory at 1 GB against 100 MB", memory, "1.5 at most, under 1.5 GB"


def rebuilds() -> Iterator[Row]:
    source = corpora.gigabyte()
    first = fresh_build("fineweb", source, "--workers", "1")
    folder, bare = first.folder, [sys.executable, "-c", "import dagster"]
    pairs = [(timed_corpus(folder, "build").wall, timed(bare).wall) for _ in range(5)]
    idle, imports = map(statistics.median, zip(*pairs, strict=True))
    yield "Nothing to do at 1 GB, against `import dagster`", _ratio(idle, imports, "s"), "3 at most"

    timed_corpus(folder, "gc")
    files = {(s := path.lstat()).st_ino: s.st_blocks for path in (folder / "data").rglob("*")}
    disk = _ratio(sum(files.values()) * 512 / 1e6, megabytes(source), "MB")
    yield "Disk after a build and `gc`, against the text", disk, "2.5 at most"

    new = corpora.redealt(99)
    for number in range(20):
        corpora.write_jsonl(folder / f"new/{number}.jsonl", new[number * 20 : number * 20 + 20])
    recipe = folder / "recipe.yaml"
    # Beside the large file, so that its relative name stays the same.
    beside = source.with_name("new")
    shutil.rmtree(beside, ignore_errors=True)
    shutil.move(folder / "new", beside)
    recipe.write_text(recipe.read_text().replace(f"- {source}", f"- {source}\n    - {beside}"))
    again = _ratio(timed_corpus(folder, "build", "--workers", "1").cpu, first.timing.cpu, "CPU s")
    yield "Twenty new files beside 1 GB, against the first build", again, "0.25 at most"


def many() -> Iterator[Row]:
    for title, chain, make, count in (
        ("Ten million 400-byte documents", "fineweb", corpora.short_documents, 10**7),
        ("A tree of 100,000 files", "code", lambda files, _: corpora.code_tree(files), 10**5),
    ):
        whole, tenth = (build(chain, make(n, 400), 2).timing for n in (count, count // 10))
        figure = f"{_ratio(whole.cpu, tenth.cpu, 'CPU s')}; {whole.all_peak_mb:,.0f} MB"
        yield f"{title}, against a tenth", figure, "10 at most, under 4 GB"


def cluster() -> Iterator[Row]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = (
        [*dask, "scheduler", "--port", port, *local],
        *[[*dask, "worker", address, "--nthreads", "1", "--no-nanny", *local]] * 2,
    )
    processes = [subprocess.Popen(each, stderr=subprocess.DEVNULL) for each in commands]
    try:
        time.sleep(8)
        done = fresh_build("fineweb", corpora.gigabyte(), "--scheduler", address)
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait()
    records = [*done.folder.glob("data/store/dedup/*/*/verdicts.npy")]
    serial = done.stages["mix"] + sum(
        json.loads(path.with_name("result.json").read_bytes())["seconds"] for path in records
    )
    figure = f"{done.timing.wall:.1f} s; **{serial / done.timing.wall:.1%}** is the serial fan-in"
    yield "FineWeb's chain at 1 GB on Dask, two workers", figure, "10% at most"


SECTIONS = {f.__name__: f for f in (chain, encoding, workers, growth, rebuilds, many, cluster)}


def main(names: list[str]) -> None:
    for name in ("fineweb", "code"):  # compiles the kernels and fetches the tokenizer
        fresh_build(name, corpora.fair_sample(corpus(), 25))
    rows = []
    for name in names or SECTIONS:
        for row in SECTIONS[name]():
            print(*row, sep=" | ", file=sys.stderr)
            rows.append(row)
    for row in (("Measure", "Result", "Target"), ("---",) * 3, *rows):
        print(f"| {' | '.join(row)} |")
    libraries = ("dagster", "tokenizers", "pyarrow", "polars", "numba")
    versions = ", ".join(f"{name} {version(name)}" for name in libraries)
    print(f"\n{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    print(versions)


if __name__ == "__main__":
    main(sys.argv[1:])
