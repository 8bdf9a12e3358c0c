"""Rewrites documents through a stand-in server that takes 200 ms, beside datatrove's runner.

Each tool runs as a whole process on few documents and on many. The difference in CPU time, over the
difference in requests, leaves start-up out. The slots are counted by the server, from the first
request to the last answer. Our run also caches the answers, and stores them as a source.
"""

import json
import random
import sys
from pathlib import Path

from benchmarks.harness import Timing, timed, timed_corpus, workspace
from benchmarks.peers import HERE, peer_python
from corpus_assets_tests.stand_in_model import StandInModel, completion

SLOTS, DELAY, SHARDS = 256, 0.2, 16
FILE_DOCUMENTS = 500


def write_input(folder: Path, count: int) -> None:
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(5000)]
    (folder / "web").mkdir()
    for start in range(0, count, FILE_DOCUMENTS):
        texts = (" ".join(rng.choices(words, k=300)) for _ in range(FILE_DOCUMENTS))
        lines = (json.dumps({"text": text}) + "\n" for text in texts)
        (folder / f"web/{start:07}.jsonl").write_text("".join(lines))


def run(tool: str, count: int) -> tuple[Timing, float]:
    """Return the timing, and how full the slots were."""
    with StandInModel(lambda prompt: completion(prompt[-1000:], read=500), DELAY) as model:
        generated = {"from": "web", "generate": {"ask": "teacher", "prompt": "Rewrite: {text}"}}
        recipe = {
            "shards": SHARDS,
            "models": {"teacher": model.options(concurrency=SLOTS, max_requests=count)},
            "sources": {"web": {"files": "web"}, "lessons": generated},
            "packs": {"main": {"format": "text"}},
        }
        write_input(folder := workspace("asking", recipe), count)
        if tool == "ours":
            timing = timed_corpus(folder, "build", "--workers", "1", "--select", "+source/lessons")
        else:
            python = peer_python("inference", "inference_requirements.txt")
            timing = timed([python, HERE / "inference.py", "web", model.url, str(SLOTS)], folder)
    if len(model.answered) != count or model.most_in_flight > SLOTS:
        raise SystemExit(f"{tool}: {len(model.answered)} answers, {model.most_in_flight} at once")
    came, went = zip(*model.stays, strict=True)
    return timing, (sum(went) - sum(came)) / (SLOTS * (max(went) - min(came)))


def main(few: int = 10_000, many: int = 40_000) -> None:
    for tool in ("ours", "datatrove"):
        runs = {count: run(tool, count) for count in (few, many)}
        for count, (timing, fullness) in runs.items():
            print(
                f"{tool}, {count:,} requests: slots {fullness:.1%} full, {timing.cpu:.1f} CPU s, "
                f"{timing.peak_mb:.0f} MB in the largest process"
            )
        further = (runs[many][0].cpu - runs[few][0].cpu) / (many - few)
        print(f"{tool}: {further * 1e3:.2f} ms of CPU for each further request", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
