"""Mixing and packing: a new mixture in each format, and how full best_fit makes rows."""

import json
import shutil
import sys

import yaml

from benchmarks.harness import GPT2, corpus, seconds_by_stage, timed_corpus, workspace

MIXTURE = {"seq_len": 2048, "tokens": "600M", "mix": {"prose": 3, "code": 1}, "max_epochs": 30}
VARIANTS = {
    "npy": {},
    "npy, best_fit": {"packing": "best_fit"},
    **{name: {"format": name} for name in ("megatron", "nanogpt", "llmc", "litdata", "datatrove")},
    **{name: {"format": name} for name in ("parquet", "text")},
}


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


if __name__ == "__main__":
    mixtures(sys.argv[1:] or list(VARIANTS))
