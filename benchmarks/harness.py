"""What the benchmarks share: the corpus, and timing a whole process with its workers."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

import psutil
import yaml

ROOT = Path(os.environ.get("CORPUS_BENCH", Path(__file__).parents[1] / "data" / "bench"))
GPT2 = {"load": "openai-community/gpt2"}

# As in any installation, and as for the peers: no timed process compiles the source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@dataclass(frozen=True)
class Timing:
    cpu: float
    wall: float
    peak_mb: float  # of the largest process
    output: str
    all_peak_mb: float = 0  # of all processes together, mapped files aside


def corpus(name: str = "prose") -> Path:
    """100 MB of real prose, or 50 MB of `code`, as JSON Lines. Made on first use."""
    path = ROOT / "corpus" / f"{name}.jsonl"
    if not path.exists():
        script = Path(__file__).with_name("make_corpus.py")
        subprocess.run([sys.executable, script, path.parent], check=True, stdout=sys.stderr)
    return path


def text_megabytes(path: Path) -> float:
    with path.open("rb") as lines:
        return sum(len(json.loads(line)["text"].encode()) for line in lines) / 1e6


def workspace(name: str, recipe: dict[str, object]) -> Path:
    """An empty folder that holds `recipe` as recipe.yaml."""
    folder = ROOT / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False))
    return folder


def timed(command: list[str | Path], folder: Path | None = None) -> Timing:
    """The system's own accounting, which counts the workers because a build waits for them."""
    started = time.monotonic()
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=log, text=True
        ) as process,
    ):
        assert process.stdout is not None
        with ThreadPoolExecutor(1) as thread:
            reading, most = thread.submit(process.stdout.read), 0
            while not wait([reading], timeout=0.25).done:
                most = max(most, _private_bytes(process.pid))
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise SystemExit(f"{command} failed:\n{log.read()}")
    cpu = usage.ru_utime + usage.ru_stime
    return Timing(
        cpu, time.monotonic() - started, usage.ru_maxrss / 1e3, reading.result(), most / 1e6
    )


def _private_bytes(pid: int) -> int:
    try:
        parent = psutil.Process(pid)
        memory = [each.memory_info() for each in (parent, *parent.children(recursive=True))]
    except psutil.Error:
        return 0
    return sum(each.rss - getattr(each, "shared", 0) for each in memory)


def timed_corpus(folder: Path, *arguments: str, python: str | Path = sys.executable) -> Timing:
    return timed([python, "-m", "corpus_assets", *arguments], folder)


def seconds_by_stage(folder: Path) -> Counter[str]:
    """The CPU time that each stage's tasks took, from the store's own records."""
    seconds: Counter[str] = Counter()
    for record in sorted(folder.glob("data/store/*/*/*/result.json"), key=os.path.getmtime):
        seconds[record.parents[2].name] += json.loads(record.read_bytes())["seconds"]
    return seconds
