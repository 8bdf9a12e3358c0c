"""The whole product beside its peers, as one table: `make bench`.

`python -m benchmarks.table datatrove growth` runs only the sections named. Our figures are for the
whole process, with start-up, Dagster and workers. Run it on an idle machine.

It goes through the sections three times. Within a turn, rows share the builds that they have in
common. Of each row, the turn with the median ratio is printed.
"""

import json
import os
import platform
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from benchmarks import corpora
from benchmarks.harness import (
    GPT2,
    ROOT,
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

FINEWEB = [
    "gopher_repetition",
    "gopher_quality",
    {"c4_quality": {"terminal_punctuation": False}},
    "fineweb_quality",
]
CHAINS = {
    "fineweb": (FINEWEB, "near", GPT2),
    "near": ([], "near", GPT2),
    "near with SmolLM2": ([], "near", {"load": "HuggingFaceTB/SmolLM2-135M-Instruct"}),
    "encode": ([], "none", GPT2),
    "code": (["code_quality"], "near", GPT2),
}

BESIDE_TRANSFORMERS = Path(__file__).parents[1] / ".venv-transformers" / "bin" / "python"
IMPORT_DAGSTER = [sys.executable, "-c", "import dagster"]
TURNS = 3

megabytes = cache(text_megabytes)


class Row(NamedTuple):
    measure: str
    first: float
    second: float
    unit: str
    remark: str = ""

    @property
    def ratio(self) -> float:
        return self.first / self.second


@dataclass(frozen=True)
class Build:
    folder: Path
    timing: Timing
    stages: Counter[str]
    documents: int
    tokens: int
    shards: list[str]  # their hashes


builds: dict[str, list[Build]] = defaultdict(list)  # one for each turn


@cache
def build(chain: str, source: Path, how: str = "--workers=1", beside: bool = False) -> Build:
    steps, dedup, tokenizer = CHAINS[chain]
    where = {"tree": str(source)} if source.name.startswith("tree") else {"files": [str(source)]}
    recipe = {
        "sources": {"text": {**where, "clean": steps}},
        "dedup": dedup,
        "tokenizer": tokenizer,
        "packs": {"main": {"seq_len": 1024}},
    }
    folder = workspace(f"table/{build.cache_info().currsize}", recipe)
    os.sync()  # or this build would pay for writing out the last one
    python = BESIDE_TRANSFORMERS if beside else sys.executable
    timing = timed_corpus(folder, "build", "--json", how, python=python)
    manifest = json.loads((folder / json.loads(timing.output)["packs"]["main"]).read_bytes())
    totals = (sum(s[key] for s in manifest["splits"].values()) for key in ("documents", "tokens"))
    shards = [hash_file(path) for path in sorted(folder.glob("data/packs/*/*/latest/*/*.npy"))]
    done = Build(folder, timing, seconds_by_stage(folder), *totals, shards)
    name = f"{chain}, {source.name}, {how.partition(':')[0]}" + ", beside transformers" * beside
    builds[name].append(done)
    return done


def end_turn() -> None:
    build.cache_clear()
    shutil.rmtree(ROOT / "table")


def against(measure: str, chain: str, source: Path, sample: Path, made: dict) -> Row:
    """Our speed on `source` against a peer's on `sample`, and what each made of that sample."""
    ours, same = build(chain, source), build(chain, sample)
    speeds = megabytes(source) / ours.timing.cpu, megabytes(sample) / made["cpu"]
    remark = (
        f"On {megabytes(sample):,.0f} MB, {same.documents:,} documents and {same.tokens:,} tokens "
        f"against {made['documents']:,} and {made['tokens']:,}"
    )
    return Row(measure, *speeds, "MB per CPU s", remark)


def datatrove() -> Iterator[Row]:
    for name, source, one_in in (
        ("100 MB of prose", corpus(), 10),
        ("1 GB", corpora.gigabyte(), 100),
        ("300 MB of 900-byte documents", corpora.short_documents(333_333, 900), 150),
    ):
        sample = corpora.fair_sample(source, one_in)
        measure = f"FineWeb's chain on {name}, against datatrove"
        yield against(measure, "fineweb", source, sample, run_peer("fineweb_chain", sample))


def encoding() -> Iterator[Row]:
    for name, source in (("100 MB", corpus()), ("1 GB", corpora.gigabyte())):
        measure = f"Near-duplicates, encode and pack at {name}, against merely encoding"
        bare = run_peer("encode_only", source, python=Path(sys.executable))
        yield against(measure, "near", source, source, bare)


def transformers() -> Iterator[Row]:
    for chain, source in (
        ("near", corpus()),
        ("near with SmolLM2", corpus()),
        ("near", corpora.gigabyte()),
    ):
        alone, beside = build(chain, source), build(chain, source, beside=True)
        assert alone.shards and alone.shards == beside.shards
        measure = f"{chain} on {source.name} alone, against beside transformers"
        yield Row(measure, alone.timing.cpu, beside.timing.cpu, "CPU s")


def mapping() -> Iterator[Row]:
    for library, one_in in (("tokenizers", 40), ("tiktoken", 10)):
        sample = corpora.fair_sample(corpora.gigabyte(), one_in)
        measure = f"Encode and pack at 1 GB, against `datasets.map` on {library}"
        made = run_peer("map_to_memmap", sample, library)
        yield against(measure, "encode", corpora.gigabyte(), sample, made)


def tiny() -> Iterator[Row]:
    ours = build("fineweb", corpora.first_documents(200)).timing
    measure = "A build of 200 documents, against `import dagster`"
    yield Row(measure, ours.cpu, timed(IMPORT_DAGSTER).cpu, "CPU s")


def workers() -> Iterator[Row]:
    for name, source in (
        ("many files", corpora.gigabyte_in_files()),
        ("one file", corpora.gigabyte()),
    ):
        one, two = build("fineweb", source), build("fineweb", source, "--workers=2")
        assert one.shards and one.shards == two.shards
        yield Row(f"One worker against two, from {name}", one.timing.wall, two.timing.wall, "s")


def growth() -> Iterator[Row]:
    large, small = (build("fineweb", each).timing for each in (corpora.gigabyte(), corpus()))
    yield Row("CPU time at 1 GB against 100 MB", large.cpu, small.cpu, "CPU s")
    yield Row("Peak memory at 1 GB against 100 MB", large.all_peak_mb, small.all_peak_mb, "MB")


def rebuilds() -> Iterator[Row]:
    source = corpora.gigabyte()
    first = build("fineweb", source)
    idle = timed_corpus(first.folder, "build").wall, timed(IMPORT_DAGSTER).wall
    yield Row("Nothing to do at 1 GB, against `import dagster`", *idle, "s")

    timed_corpus(first.folder, "gc")
    files = {(s := p.lstat()).st_ino: s.st_blocks for p in (first.folder / "data").rglob("*")}
    disk = sum(files.values()) * 512 / 1e6
    yield Row("Disk after a build and `gc`, against the text", disk, megabytes(source), "MB")

    new, beside, recipe = corpora.redealt(99), source.with_name("new"), first.folder / "recipe.yaml"
    for number in range(20):
        corpora.write_jsonl(beside / f"{number}.jsonl", new[number * 20 : number * 20 + 20])
    recipe.write_text(recipe.read_text().replace(f"- {source}", f"- {source}\n    - {beside}"))
    again = timed_corpus(first.folder, "build", "--workers=1")
    measure = "Twenty new files beside 1 GB, against the first build"
    stages = seconds_by_stage(first.folder) - first.stages
    yield Row(measure, again.cpu, first.timing.cpu, "CPU s", listed(stages))


def tree() -> Iterator[Row]:
    whole, tenth = (build("code", corpora.code_tree(n)).timing for n in (10**5, 10**4))
    measure = "A tree of 100,000 files of code, against a tenth"
    yield Row(measure, whole.cpu, tenth.cpu, "CPU s", f"{whole.all_peak_mb:,.0f} MB")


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
        done = build("fineweb", corpora.gigabyte(), f"--scheduler={address}")
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait()
    records = [*done.folder.glob("data/store/dedup/*/*/verdicts.npy")]
    serial = done.stages["mix"] + sum(
        json.loads(path.with_name("result.json").read_bytes())["seconds"] for path in records
    )
    measure = "On Dask with two workers, the single tasks against the whole build"
    yield Row(measure, serial, done.timing.wall, "s")


SECTIONS = {
    each.__name__: each
    for each in (
        *(datatrove, encoding, transformers, mapping, tiny),
        *(workers, growth, rebuilds, tree, cluster),
    )
}


def listed(stages: Counter[str]) -> str:
    return ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in stages.items())


def print_tables(rows: dict[str, list[Row]]) -> None:
    print("| Measure | Figures | Ratio | All turns | Remark |\n|---|---|---|---|---|")
    for turns in rows.values():
        row = sorted(turns, key=lambda each: each.ratio)[len(turns) // 2]
        figures = f"{row.first:.4g} and {row.second:.4g} {row.unit}"
        spread = ", ".join(f"{each.ratio:.3g}" for each in turns)
        print(f"| {row.measure} | {figures} | {row.ratio:.3g} | {spread} | {row.remark} |")
    print("\n| Build | CPU s | MB | Documents | CPU s by stage |\n|---|---|---|---|---|")
    for name, made in builds.items():
        done = sorted(made, key=lambda each: each.timing.cpu)[len(made) // 2]
        rest = Counter({"outside tasks": done.timing.cpu - done.stages.total()})
        figures = f"{done.timing.cpu:.1f} | {done.timing.all_peak_mb:.0f} | {done.documents:,}"
        print(f"| {name} | {figures} | {listed(done.stages + rest)} |")
    libraries = ("dagster", "tokenizers", "pyarrow", "polars", "numba")
    print(f"\n{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    print(", ".join(f"{name} {version(name)}" for name in libraries))


def main(names: list[str]) -> None:
    # These compile the kernels, and fetch the tokenizers.
    build("code", corpora.code_tree(1000))
    for chain, beside in (("fineweb", False), ("near with SmolLM2", True)):
        build(chain, corpora.fair_sample(corpus(), 25), beside=beside)
    builds.clear()
    end_turn()
    rows = defaultdict(list)
    for _ in range(TURNS):
        for name in names or SECTIONS:
            for row in SECTIONS[name]():
                print(*row, sep=" | ", file=sys.stderr, flush=True)
                rows[row.measure].append(row)
        end_turn()
    print_tables(rows)


if __name__ == "__main__":
    main(sys.argv[1:])
