"""Mixing and packing: a new mixture in each format, best_fit's fill, and a plan of ten million."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import yaml

from benchmarks.harness import GPT2, corpus, seconds_by_stage, timed, timed_corpus, workspace
from benchmarks.made_up import write_dedup
from corpus_assets.packing.stage import plan_mix
from corpus_assets.recipe.sections.pack import Layout, PackOptions
from corpus_assets.schemas.tables import fill_table
from corpus_assets.schemas.tokens import INDEX, write_encoding
from corpus_assets.schemas.verdicts import VERDICT
from corpus_assets.store.results import Part, Result

MIXTURE = {"seq_len": 2048, "tokens": "600M", "mix": {"prose": 3, "code": 1}, "max_epochs": 30}
VARIANTS = {
    "npy": {},
    "npy, best_fit": {"packing": "best_fit"},
    **{name: {"format": name} for name in ("megatron", "nanogpt", "llmc", "litdata", "datatrove")},
    **{name: {"format": name} for name in ("parquet", "text")},
}
DOCUMENTS, PARTS = 10_000_000, 1000


def mixtures(names: list[str]) -> None:
    sources = {name: {"files": str(corpus(name))} for name in ("prose", "code")}
    fitted = {"seq_len": 2048, "packing": "best_fit", "mix": {"prose": 1}}
    recipe = {"sources": sources, "tokenizer": GPT2, "packs": {"main": fitted}}
    folder = workspace("packs", recipe)

    def build() -> tuple[float, float, dict]:
        timing = timed_corpus(folder, "build", "--json")
        manifest = folder / json.loads(timing.output)["packs"]["main"]
        return timing.cpu, timing.peak_mb, json.loads(manifest.read_text())["splits"]["train"]

    *_, train = build()
    tokens, there = train["tokens"], train["sources"]["prose"]["available_tokens"]
    fill = tokens / (tokens + train["padding"])
    print(f"best_fit fills {fill:.3%} of rows of 2,048, with {tokens:,} of {there:,} tokens")
    print(
        f"{'a new mixture':<16}{'M tokens per CPU s':>20}{'in its tasks alone':>20}{'peak MB':>10}"
    )
    for extra, name in enumerate(names):
        # A budget of its own, so that no variant reuses another's plan.
        recipe["packs"] = {"main": {**MIXTURE, **VARIANTS[name], "tokens": 600_000_000 + extra}}
        (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False))
        before = seconds_by_stage(folder).total()
        cpu, peak, train = build()
        millions, tasks = train["tokens"] / 1e6, seconds_by_stage(folder).total() - before
        print(f"{name:<16}{millions / cpu:>20.0f}{millions / tasks:>20.0f}{peak:>10.0f}")
        for made in ("store/shards", "store/pack", "packs"):
            shutil.rmtree(folder / "data" / made)
    shutil.rmtree(folder)


def make_indexes(folder: Path) -> None:
    """Made-up lengths and verdicts, which are all that planning reads."""
    rng, each = np.random.default_rng(0), DOCUMENTS // PARTS
    for part in range(PARTS):
        lengths = rng.lognormal(6, 1, each).astype(np.int64) + 2
        (folder / str(part)).mkdir()
        index = fill_table(INDEX, {"row": pa.array(np.arange(each)), "length": lengths})
        write_encoding(folder / str(part), np.empty(0, np.uint16), index)
    verdicts = np.empty(DOCUMENTS, VERDICT)
    verdicts["key"] = rng.integers(0, 2**64, DOCUMENTS, np.uint64)
    verdicts["rank"], verdicts["split"] = np.arange(DOCUMENTS), rng.random(DOCUMENTS) < 0.01
    layout = [("ab"[part % 4 == 0], str(part), each) for part in range(PARTS)]
    write_dedup(folder, verdicts, ["train", "val"], layout)


def plan(folder: Path, packing: str) -> None:
    tokens: dict[str, list[Part]] = {"a": [], "b": []}
    for part in range(PARTS):
        result = Result("", folder / str(part), {}, {}, {}, 0)
        tokens["ab"[part % 4 == 0]].append(Part(str(part), result))
    options = PackOptions.model_construct(mix={"a": 1, "b": 1}, max_epochs=3)
    (folder / packing).mkdir()
    layout = Layout(list(tokens), packing, 2048, [])
    stats = plan_mix(tokens, folder, options, layout, 0, 8, folder / packing)
    print(stats["splits"]["train"]["documents"])


def planning() -> None:
    folder = workspace("packs-plan", {})
    make_indexes(folder)
    for packing in ("concat", "best_fit"):
        timing = timed([sys.executable, "-m", "benchmarks.packs", "plan", folder, packing])
        print(
            f"planning {DOCUMENTS:,} documents ({int(timing.output):,} with repeats), {packing}: "
            f"{timing.cpu:.1f} CPU s, {timing.peak_mb:.0f} MB"
        )
    shutil.rmtree(folder)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["plan", folder, packing]:
            plan(Path(folder), packing)
        case ["planning"]:
            planning()
        case []:
            mixtures(list(VARIANTS))
            planning()
        case names:
            mixtures(names)
