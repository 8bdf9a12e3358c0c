"""Whole builds of chats to ids and masks, against `datasets.map` with `apply_chat_template`.

python -m benchmarks.chats [MEGABYTES]
"""

import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import orjson

from benchmarks.corpora import texts
from benchmarks.harness import ROOT, Timing, corpus, seconds_by_stage, timed_corpus, workspace
from benchmarks.peers import HERE, peer_python
from corpus_assets.pipeline.execution.workers import ONE_THREAD

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PEER_SHARE = 10  # the peer gets one part in so many


def chats(megabytes: int) -> Path:
    """One to four exchanges each. A turn is new: its sentences are drawn from the real prose."""
    path, rng = ROOT / "corpus" / f"chats-{megabytes}.jsonl", random.Random(0)
    if path.exists():
        return path
    lines = (line for text in texts(corpus()) for line in text.split("\n"))
    sentences = sorted({f"{each}." for line in lines for each in line.rstrip(".").split(". ")})

    def turn(role: str, fewest: int, most: int) -> dict[str, str]:
        said = rng.choices(sentences, k=rng.randint(fewest, most))
        return {"role": role, "content": "".join(s + rng.choice("   \n") for s in said).strip()}

    size = 0
    with path.open("wb") as file:
        while size < megabytes * 1e6:
            turns = range(rng.randint(1, 4))
            chat = [each for _ in turns for each in (turn("user", 2, 4), turn("assistant", 2, 24))]
            size += sum(len(each["content"].encode()) for each in chat)
            file.write(orjson.dumps({"messages": chat}) + b"\n")
    return path


def build(megabytes: int) -> tuple[Timing, dict, dict[str, float]]:
    source = {"files": str(chats(megabytes)), "messages": "messages", "loss": "assistant"}
    recipe = {"sources": {"chats": source}, "holdout": {}, "tokenizer": {"load": MODEL}}
    folder = workspace("chats", recipe | {"packs": {"main": {"packing": "none"}}})
    timing = timed_corpus(folder, "build")
    manifest = json.loads((folder / "data/packs/recipe/main/latest/manifest.json").read_bytes())
    stages = seconds_by_stage(folder)
    shutil.rmtree(folder)
    return timing, manifest["splits"]["train"], stages


def main(megabytes: int) -> None:
    part = megabytes // PEER_SHARE
    build(1)  # compiles the kernels and fetches the tokenizer
    python = peer_python("chat-peers", "chat_requirements.txt")
    command = [python, HERE / "map_chats.py", chats(part), MODEL]
    theirs = json.loads(subprocess.check_output(command, env=os.environ | ONE_THREAD))
    print(f"datasets.map, {part} MB: {part / theirs['cpu']:.2f} MB per CPU s, {theirs}")
    for size in (part, megabytes):
        timing, train, stages = build(size)
        counts = {key: train[key] for key in ("documents", "tokens", "loss_tokens")}
        print(f"corpus build, {size} MB: {size / timing.cpu:.2f} MB per CPU s, {counts}")
        print(f"  {timing.peak_mb:.0f} MB in the largest process, {timing.cpu:.1f} CPU s:")
        print("  " + ", ".join(f"{name} {seconds:.1f}" for name, seconds in stages.items()))
    print(f"{megabytes / timing.cpu / (part / theirs['cpu']):.1f} times as fast")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
