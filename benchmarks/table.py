"""The whole product beside its peers, as one table: `make bench`.

`python -m benchmarks.table chain growth` runs only the sections named. Our figures are for the
whole process, with start-up, Dagster and workers. Run it on an idle machine. The section `web`
needs `CORPUS_BENCH_WEB`, a folder of JSON Lines files with web pages and stories.
"""

import json
import os
import platform
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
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
from corpus_assets.store.fingerprint import hash_file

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

BESIDE_TRANSFORMERS = Path(__file__).parents[1] / ".venv-transformers" / "bin" / "python"
TURNS = 3  # of each comparison; the one with the median ratio counts

megabytes = cache(text_megabytes)


@dataclass(frozen=True)
class Build:
    folder: Path
    timing: Timing
    stages: dict[str, float]
    documents: int
    tokens: int
    shards: list[str]  # their hashes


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


def fresh_build(
    chain: str, source: Path, *arguments: str, python: str | Path = sys.executable
) -> Build:
    folder = prepare(chain, source)
    timing = timed_corpus(folder, "build", "--json", *arguments, python=python)
    manifest = json.loads((folder / json.loads(timing.output)["packs"]["main"]).read_bytes())
    totals = (sum(s[key] for s in manifest["splits"].values()) for key in ("documents", "tokens"))
    shards = [hash_file(path) for path in sorted(folder.glob("data/packs/*/*/latest/*/*.npy"))]
    done = Build(folder, timing, seconds_by_stage(folder), *totals, shards)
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


def against(chain: str, source: Path, sample: Path, peer: Callable[[Path], dict]) -> str:
    """Our speed on `source` against a peer's on `sample`, and what each made of that sample."""
    turns = [(fresh_build(chain, source, "--workers", "1"), peer(sample)) for _ in range(TURNS)]
    speeds = [(megabytes(source) / b.timing.cpu, megabytes(sample) / p["cpu"]) for b, p in turns]
    (ours, theirs), made = _median_pair(speeds), turns[0][1]
    same = turns[0][0] if sample == source else build(chain, sample)
    return (
        f"**{ours / theirs:.3g} times** ({ours:.1f} against {theirs:.3g} MB per CPU s; "
        f"{_spread(speeds)}; on {megabytes(sample):,.0f} MB, {same.documents:,} documents and "
        f"{same.tokens:,} tokens against {made['documents']:,} and {made['tokens']:,})"
    )


def _median_pair(pairs: list[tuple[float, float]]) -> tuple[float, float]:
    return sorted(pairs, key=lambda pair: pair[0] / pair[1])[len(pairs) // 2]


def _spread(pairs: list[tuple[float, float]]) -> str:
    return "runs gave " + ", ".join(f"{a / b:.3g}" for a, b in pairs)


def _ratio(pairs: list[tuple[float, float]], unit: str) -> str:
    a, b = _median_pair(pairs)
    spread = f"; {_spread(pairs)}" * (len(pairs) > 1)
    return f"**{a / b:.2f} times** ({a:,.1f} against {b:,.1f} {unit}{spread})"


def _against_datatrove(name: str, source: Path, one_in: int, target: str = "") -> Row:
    sample, peer = corpora.fair_sample(source, one_in), partial(run_peer, "fineweb_chain")
    figure = against("fineweb", source, sample, peer)
    return f"FineWeb's chain on {name}, against datatrove", figure, target


def chain() -> Iterator[Row]:
    yield _against_datatrove("1 GB", corpora.gigabyte(), 200, "200")


def web() -> Iterator[Row]:
    if folder := os.environ.get("CORPUS_BENCH_WEB"):
        source = corpora.web_gigabyte(Path(folder))
        yield _against_datatrove("1 GB of web pages and stories", source, 250, "120")


def unrepeated() -> Iterator[Row]:
    yield _against_datatrove("100 MB", corpus(), 25)


def smaller() -> Iterator[Row]:
    short = corpora.short_documents(333_333, 900)
    yield _against_datatrove("300 MB of 900-byte documents", short, 100)
    code = [fresh_build("code", corpus("code"), "--workers", "1").timing.cpu for _ in range(TURNS)]
    speed = megabytes(corpus("code")) / statistics.median(code)
    yield "50 MB of code: `code_quality`, near-duplicates, pack", f"{speed:.1f} MB per CPU s", ""


def encoding() -> Iterator[Row]:
    source, bare = corpora.gigabyte(), partial(run_peer, "encode_only", python=Path(sys.executable))
    title = "Near-duplicates, encode and pack at 1 GB, against tokenizers 1.0 merely encoding"
    yield title, against("near", source, source, bare), "0.5"


def transformers() -> Iterator[Row]:
    source, one = corpora.gigabyte(), ("--workers", "1")
    fresh_build("near", corpora.fair_sample(corpus(), 25), python=BESIDE_TRANSFORMERS)
    turns = [
        (
            fresh_build("near", source, *one),
            fresh_build("near", source, *one, python=BESIDE_TRANSFORMERS),
        )
        for _ in range(TURNS)
    ]
    assert all(alone.shards and alone.shards == beside.shards for alone, beside in turns)
    seconds = _ratio([(alone.timing.cpu, beside.timing.cpu) for alone, beside in turns], "CPU s")
    yield "The same build alone, against beside transformers", seconds, "0.8"


def tiny() -> Iterator[Row]:
    source, bare = corpora.first_documents(200), [sys.executable, "-c", "import dagster"]
    turns = [
        (fresh_build("fineweb", source, "--workers", "1").timing.cpu, timed(bare).cpu)
        for _ in range(TURNS)
    ]
    yield (
        "A build of 200 documents, against `import dagster`",
        _ratio(turns, "CPU s"),
        "3.5 at most",
    )


def mapping() -> Iterator[Row]:
    source = corpora.gigabyte()
    for library, one_in, target in (("tokenizers", 40, "10"), ("tiktoken", 10, "")):

        def peer(sample: Path, library: str = library) -> dict:
            return run_peer("map_to_memmap", sample, library)

        figure = against("encode", source, corpora.fair_sample(source, one_in), peer)
        yield f"Encode and pack at 1 GB, against `datasets.map` on {library}", figure, target


def workers() -> Iterator[Row]:
    for name, source in (
        ("many files", corpora.gigabyte_in_files()),
        ("one file", corpora.gigabyte()),
    ):
        seconds = [
            fresh_build("fineweb", source, "--workers", count).timing.wall for count in "12" * TURNS
        ]
        turns = list(zip(seconds[::2], seconds[1::2], strict=True))
        yield f"Two workers against one at 1 GB, from {name}", _ratio(turns, "s"), "1.8"


def growth() -> Iterator[Row]:
    turns = [
        [fresh_build("fineweb", s, "--workers", "1").timing for s in (corpora.gigabyte(), corpus())]
        for _ in range(TURNS)
    ]
    seconds = _ratio([(large.cpu, small.cpu) for large, small in turns], "s")
    yield "CPU time at 1 GB against 100 MB", seconds, "11 at most"
    memory = _ratio([(large.all_peak_mb, small.all_peak_mb) for large, small in turns], "MB")
    yield "Peak memory at 1 GB against 100 MB", memory, "1.5 at most, under 1.5 GB"


def _with_twenty_files(source: Path) -> tuple[Path, tuple[float, float]]:
    """A built folder, and the CPU time of adding the files beside that of the first build."""
    first, new = fresh_build("fineweb", source, "--workers", "1"), corpora.redealt(99)
    beside, recipe = source.with_name("new"), first.folder / "recipe.yaml"
    for number in range(20):
        corpora.write_jsonl(beside / f"{number}.jsonl", new[number * 20 : number * 20 + 20])
    recipe.write_text(recipe.read_text().replace(f"- {source}", f"- {source}\n    - {beside}"))
    again = timed_corpus(first.folder, "build", "--workers", "1")
    return first.folder, (again.cpu, first.timing.cpu)


def rebuilds() -> Iterator[Row]:
    source = corpora.gigabyte()
    folders, turns = zip(*(_with_twenty_files(source) for _ in range(TURNS)), strict=True)
    again = _ratio(list(turns), "CPU s")
    yield "Twenty new files beside 1 GB, against the first build", again, "0.1 at most"

    folder, bare = folders[-1], [sys.executable, "-c", "import dagster"]
    idle = _ratio([(timed_corpus(folder, "build").wall, timed(bare).wall) for _ in range(5)], "s")
    yield "Nothing to do at 1 GB, against `import dagster`", idle, "3 at most"

    folder = fresh_build("fineweb", source).folder
    timed_corpus(folder, "gc")
    files = {(s := path.lstat()).st_ino: s.st_blocks for path in (folder / "data").rglob("*")}
    disk = _ratio([(sum(files.values()) * 512 / 1e6, megabytes(source))], "MB")
    yield "Disk after a build and `gc`, against the text", disk, "2.5 at most"


def many() -> Iterator[Row]:
    for title, chain, make, count in (
        ("Ten million 400-byte documents", "fineweb", corpora.short_documents, 10**7),
        ("A tree of 100,000 files", "code", lambda files, _: corpora.code_tree(files), 10**5),
    ):
        whole, tenth = (build(chain, make(n, 400), 2).timing for n in (count, count // 10))
        figure = f"{_ratio([(whole.cpu, tenth.cpu)], 'CPU s')}; {whole.all_peak_mb:,.0f} MB"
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


SECTIONS = {
    each.__name__: each
    for each in (
        chain,
        web,
        unrepeated,
        smaller,
        tiny,
        encoding,
        transformers,
        mapping,
        workers,
        growth,
        rebuilds,
        many,
        cluster,
    )
}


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
