"""PDFs to text, beside PDFium's raw text and markitdown: `python -m benchmarks.documents`.

It needs Debian's package `debian-policy`, whose two PDFs come with text editions. Then it builds
folders of 100 and of 10,000 documents, to compare their memory.
"""

import argparse
import gzip
import json
import re
import sys
import time
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pypdfium2

from benchmarks.harness import seconds_by_stage, timed, timed_corpus, workspace
from corpus_assets_tests.sources.documents.typesetting import FILES

DEBIAN = Path("/usr/share/doc/debian-policy")
COPIES = 5
MARKITDOWN = """
import json, sys, time
from markitdown import MarkItDown
converter, started = MarkItDown(), time.process_time()
print(json.dumps([converter.convert(sys.argv[1]).markdown, time.process_time() - started]))
"""
RECIPE = {
    "sources": {"library": {"files": "drive"}},
    "holdout": {},
    "tokenizer": {"train": "bpe", "vocab_size": 300},
    "packs": {"main": {"seq_len": 2048}},
}


def f1(found: str, true: str) -> float:
    """Score a text by the runs of four words that it shares with the true one."""

    def runs(text: str) -> Counter[tuple[str, ...]]:
        words = re.findall(r"\w+", text.lower())
        return Counter(zip(*(words[n:] for n in range(4)), strict=False))

    a, b = runs(found), runs(true)
    return 2 * (a & b).total() / (a.total() + b.total())


def drive(files: dict[str, bytes]) -> Path:
    (folder := workspace("documents", RECIPE)).joinpath("drive").mkdir()
    for name, content in files.items():
        (folder / "drive" / name).write_bytes(content)
    return folder


def compare(name: str, peer: Path) -> None:
    content, true = (gzip.open(DEBIAN / f"{name}.{kind}.gz").read() for kind in ("pdf", "txt"))  # noqa: SIM115
    started, pages = time.process_time(), pypdfium2.PdfDocument(content)
    raw = "\n".join(page.get_textpage().get_text_range() for page in pages).replace("\ufffe", "")
    found = {"PDFium": (raw, time.process_time() - started)}
    folder = drive({f"{n}.pdf": content for n in range(COPIES)})
    found["markitdown"] = json.loads(timed([peer, "-c", MARKITDOWN, folder / "drive/0.pdf"]).output)
    timed_corpus(folder, "build", "--workers", "1", "--select", "source/library")
    stored = next(folder.glob("data/store/source/**/documents.parquet"))
    found["ours"] = (
        pq.read_table(stored)["text"][0].as_py(),
        seconds_by_stage(folder)["source"] / COPIES,
    )
    for who, (text, seconds) in found.items():
        score, speed = f1(text, true.decode()), len(pages) / seconds
        print(f"{name}: {who}: F1 {score:.3f}, {speed:.0f} pages per CPU s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, default=sys.executable, help="has markitdown[pdf]")
    given = parser.parse_args()
    for name in ("policy", "fhs/fhs-3.0"):
        compare(name, given.peer)
    kinds = [(path.name, path.read_bytes()) for path in sorted(FILES.glob("handbook.*"))]
    for count in (100, 10_000):
        folder = drive({f"{n}-{kinds[n % 7][0]}": kinds[n % 7][1] for n in range(count)})
        timing = timed_corpus(folder, "build", "--workers", "1")
        print(
            f"{count:,} files: {timing.cpu:.0f} CPU s, {timing.peak_mb:.0f} MB in the largest "
            f"process and {timing.all_peak_mb:.0f} MB in all"
        )


if __name__ == "__main__":
    main()
