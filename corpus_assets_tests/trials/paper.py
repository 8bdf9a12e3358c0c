"""Trials with trainers whose answers are known on paper, and that note what they were given."""

import json

from corpus_assets.assets.trials.graph import trial_of
from corpus_assets.pipeline.execution.build import build_partitions
from corpus_assets.pipeline.partitions import Outputs
from corpus_assets_tests.workshop import prose

CALL = {"call": "paper:train"}

# It reads its pack with numpy and pyarrow alone. `text` is what the byte tokenizer's ids spell.
TRAINER = """
import json, math, os, random, shutil, signal, uuid
from collections import Counter
from pathlib import Path
import numpy as np, pyarrow.parquet as pq

def train(folder, seed):
    splits = json.loads((folder / "manifest.json").read_text())["splits"]
    (shard,), tokens = splits["train"]["shards"], Counter()
    for span in pq.read_table(folder / shard["spans"]).to_pylist():
        tokens[span["source"]] += span["length"]
    share = Counter({{name: count / tokens.total() for name, count in tokens.items()}})
    ids = np.load(folder / shard["tokens"]).ravel()
    text = bytes((ids[ids > 6] - 7).astype("u1")).decode(errors="replace")
    noise = random.Random(f"{{seed}}{{text}}").gauss(0, 1)
    held = list(splits["val"]["sources"])
    if notes := os.environ.get("NOTES"):
        shutil.copytree(folder, Path(notes, f"{{len(os.listdir(notes)):03}}"))
    {body}
"""

# With the weights w, the loss is least where each share is in proportion to w.
LOGARITHMS = "return {name: 2 - 0.1 * math.log(share[name] + 0.001) for name in held}"
# Capitals are the damage.
CAPITALS = "return dict.fromkeys(held, 2 + sum(map(str.isupper, text)) / len(text) + noise / 1000)"


def write_trainer(shop, body):
    shop.write("paper.py", TRAINER.format(body=body))


def three_sources(shop, pack=(), documents=(40, 40, 40), trial=(), **options):
    for seed, (name, count) in enumerate(zip("abc", documents, strict=True)):
        shop.jsonl(f"{name}.jsonl", prose(count, seed))
    trial = {
        "mix_of": "main",
        "runs": 12,
        "tokens": 2000,
        "seeds": 2,
        "trainer": CALL,
        **dict(trial),
    }
    shop.recipe(
        {name: f"{name}.jsonl" for name in "abc"},
        holdout=options.pop("holdout", {"val": "2 docs per source"}),
        packs={"main": {"seq_len": 64, "tokens": 10_000, **dict(pack)}},
        trials={"t": trial},
        **options,
    )


def run(shop, name="t"):
    """Do what the command does, without Dagster, and return its JSON."""
    trial, outputs = trial_of(shop.graph().project, name), Outputs()
    selected = set(trial.graph.partitions([trial.key]))
    for outcome in build_partitions(trial.graph, selected, shop.executor, upstream=True):
        outputs.add(outcome)
    trial.finish(outputs)
    verdict = trial.verdict(outputs)
    return json.loads(json.dumps(verdict.as_json())) | {"paste": verdict.paste}
