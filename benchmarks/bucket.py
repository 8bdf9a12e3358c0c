"""A bucket against a folder, and the reader against LitData's: `python -m benchmarks.bucket`.

MinIO runs on loopback behind the tests' proxy, whose CPU time is not counted, nor the server's.
The readers run in the environment of `make interop`. Name `builds` or `readers` to run only that.
"""

import json
import os
import shutil
import statistics
import sys
from contextlib import closing
from pathlib import Path

from benchmarks import corpora
from benchmarks.harness import GPT2, Timing, timed, timed_corpus, workspace
from corpus_assets_tests.bucket_server import Minio

DELAY, TURNS, SEQ_LEN = 0.03, 3, 1024
CHECKOUT = Path(__file__).parents[1]
INTEROP = Path(os.environ.get("INTEROP_VENV", CHECKOUT / ".venv-interop")) / "bin" / "python"


def new_machine(folder: Path, cache_size: float) -> None:
    shutil.rmtree(cache := folder / "cache", ignore_errors=True)
    os.environ |= {"CORPUS_CACHE": str(cache), "CORPUS_CACHE_SIZE": str(int(cache_size))}


def build(folder: Path, data: str) -> Timing:
    return timed_corpus(folder, "build", "--data", data, "--json")


def builds(folder: Path, minio: Minio, url: str, client: object) -> None:
    text = sum(path.stat().st_size for path in corpora.gigabyte_in_files().iterdir())
    firsts = []
    for place in (*(f"{url}-{turn}" for turn in range(1, TURNS)), url):
        shutil.rmtree(folder / "data", ignore_errors=True)
        here = build(folder, "data")
        new_machine(folder, text / 4)
        minio.calm()
        firsts.append((here.cpu, (there := build(folder, place)).cpu))
    packs = [json.loads(each.output)["packs"]["main"] for each in (here, there)]
    manifest = bytes(client.get(packs[1].split("/", 3)[3]).bytes())
    assert manifest == (folder / packs[0]).read_bytes()
    stored = sum(each["size"] for each in client.list("corpus/store").collect())
    fetched = sum(each.fetched for each in minio.requests)
    local, remote = map(statistics.median, zip(*firsts, strict=True))
    print(f"CPU s in a folder {local:.1f}, in a bucket {remote:.1f}: {remote / local:.2f}")
    print(f"{len(minio.requests) / text * 1e9:,.0f} requests for each GB")
    print(f"{stored / 1e6:,.0f} MB stored, and {fetched / 1e6:,.0f} MB fetched")
    minio.delay = DELAY
    for machine in ("the same", "a new"):
        turns = []
        for _ in range(TURNS):
            if machine == "a new":
                new_machine(folder, text / 4)
                for own in ("dagster", "cache"):  # the folder's equal: no history, and no hashes
                    shutil.rmtree(folder / "data" / own)
            minio.requests.clear()
            turns.append((build(folder, "data").wall, build(folder, url).wall))
        local, remote = map(statistics.median, zip(*turns, strict=True))
        print(
            f"Nothing to do on {machine} machine: {local:.1f} s and {remote:.1f} s, "
            f"{remote / local:.2f}, in {len(minio.requests)} requests"
        )


def readers(folder: Path, minio: Minio, url: str, client: object) -> None:
    minio.calm()
    pack = json.loads(build(folder, url).output)["packs"]["main"].removesuffix("/manifest.json")
    size = sum(each["size"] for each in client.list(pack.split("/", 3)[3]).collect())
    minio.delay, os.environ["PYTHONPATH"] = DELAY, str(CHECKOUT / "reader")
    script, turns = Path(__file__).parent / "peers" / "stream_pack.py", {}
    for reader in ("ours", "litdata") * TURNS:
        # With a tenth, LitData ends in a KeyError as it evicts, so it may keep the whole pack.
        new_machine(folder, size / 10 if reader == "ours" else size * 2)
        minio.requests.clear()
        run = json.loads(timed([INTEROP, script, reader, pack, str(SEQ_LEN)], folder).output)
        run["fetched"] = sum(each.fetched for each in minio.requests) / size
        turns.setdefault(reader, []).append(run)
    for reader, runs in turns.items():
        print(reader, {key: statistics.median(run[key] for run in runs) for key in runs[0]})
    assert len({run["rows"] for runs in turns.values() for run in runs}) == 1


def main() -> None:
    recipe = {
        "shards": 32,
        "sources": {"prose": {"files": str(corpora.gigabyte_in_files())}},
        "dedup": "near",
        "tokenizer": GPT2,
        "packs": {"main": {"seq_len": SEQ_LEN, "format": "litdata"}},
    }
    folder = workspace("bucket", recipe)
    with closing(Minio(folder / "server")) as minio:
        os.environ |= minio.environment | {"AWS_REGION": "us-east-1"}
        new_machine(folder, 1e10)
        url, client = minio.new_bucket()
        for section in (builds, readers):
            if section.__name__ in (sys.argv[1:] or [section.__name__]):
                section(folder, minio, f"{url}/corpus", client)


if __name__ == "__main__":
    main()
