"""Plans a mix of two slices of ten million scored documents, and prints its time and memory."""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.made_up import write_dedup
from corpus_assets.packing.slices import JudgedSlice
from corpus_assets.packing.stage import plan_mix
from corpus_assets.pipeline.project import CHOICES
from corpus_assets.recipe.sections.pack import Layout, PackOptions
from corpus_assets.recipe.sections.slices import SliceOptions
from corpus_assets.schemas.scores import JUDGED, JUDGED_FILE
from corpus_assets.schemas.tables import fill_table
from corpus_assets.schemas.tokens import INDEX, write_encoding
from corpus_assets.schemas.verdicts import VERDICT
from corpus_assets.store.results import Part, Store

PART = 100_000


def write_part(seed: int, out: Path) -> dict:
    rng = np.random.default_rng(seed)
    index = {"row": pa.array(np.arange(PART)), "length": pa.array(rng.integers(50, 2000, PART))}
    write_encoding(out, np.zeros(0, np.uint16), fill_table(INDEX, index))
    judged = np.zeros(PART, JUDGED)
    judged["value"] = rng.random(PART).round(4)  # with many ties
    np.save(out / JUDGED_FILE, judged)
    return {"faults": 0}


def main(documents: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root, numbers = Path(scratch), range(documents // PART)
        store = Store(root / "store")
        parts = [
            Part(f"{n:04}", store.produce(f"part/{n:04}", lambda out, n=n: write_part(n, out)))
            for n in numbers
        ]
        verdicts = np.zeros(documents, VERDICT)
        verdicts["key"] = np.random.default_rng(0).integers(0, 2**63, documents)
        verdicts["rank"] = np.arange(documents)
        write_dedup(root, verdicts, ["train"], [("web", part.name, PART) for part in parts])
        del verdicts
        judged = {
            name: JudgedSlice(SliceOptions(source="web", by="quality", top=top), parts)
            for name, top in (("best", "10%"), ("good", ["10%", "40%"]))
        }
        given = {"seq_len": 2048, "mix": {"best": 1, "good": 1}, "max_epochs": 3}
        options = PackOptions.model_validate(given, context=CHOICES)
        layout, started = Layout(["web"], "concat", 2048, []), time.process_time()
        stats = plan_mix({"web": parts}, root, options, layout, 0, 64, root, judged)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"{documents:,} documents ranked, {stats['splits']['train']['documents']:,} placed")
    print(f"{time.process_time() - started:.1f} CPU s, {peak:,.0f} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10**7)
