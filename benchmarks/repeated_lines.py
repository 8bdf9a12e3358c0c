"""`repeated_lines` on 100 MB of real prose, as it is and with the lines of made-up sites around it.

It adds up the CPU time of every task of `lines` and `pool`: reading, counting, cutting and storing.
"""

import json
from pathlib import Path

from benchmarks.harness import corpus, seconds_by_stage, text_megabytes, timed_corpus, workspace

SITES, SITE_LINES = 500, 20


def with_sites(prose: Path, out: Path) -> Path:
    with prose.open() as rows, out.open("w") as pages:
        for number, row in enumerate(rows):
            frame = [f"Section {n} of the site number {number % SITES}" for n in range(SITE_LINES)]
            text = "\n".join([*frame[::2], json.loads(row)["text"], *frame[1::2]])
            pages.write(json.dumps({"text": text}) + "\n")
    return out


def measure(name: str, path: Path) -> None:
    recipe = {
        "sources": {"text": {"files": str(path), "clean": ["repeated_lines"]}},
        "packs": {"main": {"format": "text"}},
    }
    folder = workspace("repeated_lines", recipe)
    timing = timed_corpus(folder, "build", "--workers", "1", "--select", "+pool")
    seconds = seconds_by_stage(folder)
    print(
        f"{name}: {text_megabytes(path) / (seconds['lines'] + seconds['pool']):.0f} MB per CPU s "
        f"(counting {seconds['lines']:.2f} s, cutting {seconds['pool']:.2f} s), "
        f"in {timing.peak_mb:.0f} MB of memory"
    )


if __name__ == "__main__":
    measure("Prose", corpus())
    measure("With sites", with_sites(corpus(), workspace("repeated_lines_input", {}) / "in.jsonl"))
