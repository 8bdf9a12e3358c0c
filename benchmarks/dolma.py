"""Four stages beside Dolma's, each on the same text. Name some of them to run only those.

Both sides are timed from JSON Lines to stored results, and neither's start-up is counted.
"""

import shutil
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks import corpora
from benchmarks.harness import GPT2, seconds_by_stage, text_megabytes, timed_corpus, workspace
from benchmarks.harness import corpus as prose
from benchmarks.peers import peer_python, run_peer
from corpus_assets.pipeline.last_build import LastBuild
from corpus_assets.store.data_folder import DataFolder

TURNS = 3


class Stage(NamedTuple):
    theirs: str
    steps: list[object]
    one_in: int  # of the prose's documents, so that Dolma needs some seconds for a turn
    count: str  # what the stage leaves, by which to see that both did like work
    tolerance: float  # by how much of it the two may differ


class Turn(NamedTuple):
    cpu: float
    reading_cpu: float  # the part of it that `source` took
    documents: int
    count: int


GOPHER = ["gopher_repetition", {"gopher_quality": {"min_letter_words": 0}}]
STAGES = {
    "gopher": Stage("gopher_v1", GOPHER, 20, "documents", 0.1),
    "c4": Stage("c4_v2", ["c4_quality"], 5, "bytes", 0.1),
    "paragraphs": Stage("paragraphs", [{"repeated_lines": 2}], 1, "bytes", 0.02),
    "tokenizer": Stage("tokenizer", [], 10, "tokens", 0),
}
HEADINGS = ("Stage", "Text", "Our stage", "With `source`", "Dolma", "Ratio", "Our work, and its")


def our_turn(stage: Stage, text: Path) -> Turn:
    """Checking the tokenizer's file is start-up."""
    recipe = {
        "sources": {"text": {"files": str(text), "clean": stage.steps}},
        "dedup": "none",
        "tokenizer": GPT2,
        "packs": {"main": {"seq_len": 1024}},
    }
    folder = workspace("dolma-ours", recipe)
    last = "pool" if stage.steps else "tokens"
    timed_corpus(folder, "build", "--workers", "1", "--select", f"+{last}")
    seconds, outputs = (
        seconds_by_stage(folder),
        LastBuild(DataFolder(folder / "data"), "recipe").outputs(),
    )
    documents = sum(part.stats["documents"] for part in outputs.all("source/text"))
    count = sum(part.stats[stage.count] for part in outputs.all(f"{last}/text"))
    shutil.rmtree(folder)
    return Turn(seconds.total() - seconds["tokenizer"], seconds["source"], documents, count)


def compare(name: str, python: Path) -> bool:
    """Prints a row, and tells whether both did like work."""
    stage = STAGES[name]
    text = corpora.fair_sample(prose(), stage.one_in) if stage.one_in > 1 else prose()
    ours = statistics.median_low(our_turn(stage, text) for _ in range(TURNS))
    peer = run_peer("dolma_stages", text, stage.theirs, str(TURNS), python=python)
    megabytes, their_cpu = text_megabytes(text), statistics.median(peer["cpu"])
    speeds = (
        f"{megabytes / cpu:.3g}" for cpu in (ours.cpu - ours.reading_cpu, ours.cpu, their_cpu)
    )
    work = f"{ours.count:,} and {peer['count']:,} {stage.count}"
    print_row(name, f"{megabytes:.0f} MB", *speeds, f"**{their_cpu / ours.cpu:.3g}**", work)
    is_near = abs(ours.count / peer["count"] - 1) <= stage.tolerance
    return is_near and ours.documents == peer["documents"]


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    dolma = peer_python("dolma", "dolma_requirements.txt")
    print_row(*HEADINGS)
    print_row(*["---"] * len(HEADINGS))
    if unlike := [name for name in sys.argv[1:] or STAGES if not compare(name, dolma)]:
        sys.exit(f"The two did not do like work in: {', '.join(unlike)}.")
