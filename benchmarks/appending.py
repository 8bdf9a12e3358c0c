"""Appends 1% to a pack of 1 GB of text, and measures the bytes written and the CPU time."""

import json
import os
import statistics
from pathlib import Path

from benchmarks import corpora
from benchmarks.harness import GPT2, seconds_by_stage, timed_corpus, workspace

TURNS = 3


def sizes(folder: Path) -> dict[int, int]:
    """By inode, so that a hard link counts once."""
    return {(found := p.stat()).st_ino: found.st_size for p in folder.rglob("*") if p.is_file()}


def turn() -> tuple[float, float, float]:
    recipe = {
        "sources": {"text": {"files": "days/*.jsonl"}},
        "dedup": "near",
        "tokenizer": GPT2,
        "packs": {"main": {"seq_len": 1024, "append": True}},
    }
    folder = workspace("appending", recipe)
    (folder / "days").mkdir()
    for path in corpora.gigabyte_in_files().iterdir():
        os.link(path, folder / "days" / path.name)
    first = timed_corpus(folder, "build", "--workers", "1")
    home, stages = folder / "data/packs/recipe/main", seconds_by_stage(folder)
    pack, stored = sizes((home / "latest").resolve()), sizes(folder / "data")

    new = corpora.redealt(99)
    corpora.write_jsonl(folder / "days/-1.jsonl", new[: len(new) // 10])
    second = timed_corpus(folder, "build", "--workers", "1")
    assert json.loads((home / "latest/manifest.json").read_bytes())["appended_to"]
    in_pack, in_all = (
        sum(size for inode, size in sizes(path).items() if inode not in stored) / sum(pack.values())
        for path in ((home / "latest").resolve(), folder / "data")
    )
    again = ", ".join(f"{n} {s:.1f}" for n, s in (seconds_by_stage(folder) - stages).items())
    print(f"{first.cpu:.1f} CPU s, then {second.cpu:.1f} ({again})", flush=True)
    return in_pack, in_all, second.cpu / first.cpu


if __name__ == "__main__":
    in_pack, in_all, cpu = map(statistics.median, zip(*(turn() for _ in range(TURNS)), strict=True))
    print(f"New in the pack: {in_pack:.1%} of its bytes. In the whole data folder: {in_all:.1%}.")
    print(f"CPU time: {cpu:.1%} of the first build's.")
