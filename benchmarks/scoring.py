"""Times a folded fastText model against fastText's own binding, on the same model and texts.

The model has the shape of the published quality classifiers: two labels, word pairs, 100
dimensions and two million buckets. `make test` sets up the environment that trains it.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as in a worker

import shutil
import subprocess
import time
from pathlib import Path

import fasttext
import numpy as np

from benchmarks.cleaning import batches
from benchmarks.harness import ROOT, corpus
from corpus_assets.scoring.fasttext.folding import FoldedModel, fold
from corpus_assets.text.fasttext.model_file import read_model

TRAINER = Path(__file__).parents[1] / ".venv-fasttext" / "bin" / "python"
TRAIN = """
import sys, fasttext
model = fasttext.train_supervised(sys.argv[1], wordNgrams=2, epoch=2, lr=0.5, thread=1, verbose=0)
model.save_model(sys.argv[2])
"""
LABEL = "__label__1"


def trained(texts: list[str]) -> Path:
    """A model that tells the texts with many full stops from the others."""
    path, examples = ROOT / "scoring.bin", ROOT / "scoring.txt"
    if not path.exists():
        stops = np.array([text.count(".") / len(text) for text in texts])
        labels = (stops > np.median(stops)).astype(int)
        lines = (
            f"__label__{n} {' '.join(t.split())}\n" for n, t in zip(labels, texts, strict=True)
        )
        examples.write_text("".join(lines), "utf-8")
        subprocess.run([TRAINER, "-c", TRAIN, examples, path], check=True)
    return path


def main() -> None:
    parts = [table["text"] for table in batches(corpus())]
    megabytes = sum(part.nbytes for part in parts) / 1e6
    path = trained([text for part in parts for text in part.to_pylist()[::5]])
    shutil.rmtree(folder := ROOT / "folded", ignore_errors=True)
    folder.mkdir()
    model = read_model(path, path.name)
    started = time.process_time()
    fold(model, model.labels.index(LABEL), folder)
    seconds, size = time.process_time() - started, sum(f.stat().st_size for f in folder.iterdir())
    print(f"Folding {path.stat().st_size / 1e6:.0f} MB to {size / 1e6:.0f} MB: {seconds:.1f} CPU s")

    library = fasttext.load_model(str(path))
    FoldedModel(folder).score(parts[0])
    ours = theirs = furthest = 0.0
    for part in parts:
        lines = [text.replace("\n", " ") for text in part.to_pylist()]
        started = time.process_time()
        scores = FoldedModel(folder).score(part)
        between = time.process_time()
        answers = [library.predict(line, k=-1) for line in lines]
        ours, theirs = ours + between - started, theirs + time.process_time() - between
        expected = [chances[labels.index(LABEL)] for labels, chances in answers]
        furthest = max(furthest, np.abs(scores - expected).max())
    print(
        f"Folded:     {megabytes / ours:5.1f} MB per CPU second, {theirs / ours:.1f} times as fast"
    )
    print(f"fastText's: {megabytes / theirs:5.1f} MB per CPU second")
    print(f"The scores differ by at most {furthest:.1e}")


if __name__ == "__main__":
    main()
