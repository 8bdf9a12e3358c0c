"""What orchestration costs: 17 small sources in 16 shards, against a bare `import dagster`."""

import itertools
import shutil
import sys

from benchmarks.harness import corpus, timed, timed_corpus, workspace

SOURCES, SHARDS, FILES, DOCUMENTS = 17, 16, 16, 4


def main() -> None:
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
    imports = [timed([sys.executable, "-c", "import dagster"]) for _ in range(3)]
    bare = sorted(imports, key=lambda timing: timing.cpu)[1]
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


if __name__ == "__main__":
    main()
