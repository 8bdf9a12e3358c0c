"""A scratch folder with a recipe, and plain readers of what a build leaves there."""

import json
import os
import random
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import Executor, Future
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import yaml

from corpus_assets.assets.graph import recipe_graph
from corpus_assets.pipeline.execution.build import build_partitions
from corpus_assets.pipeline.last_build import LastBuild
from corpus_assets.pipeline.project import open_project
from corpus_assets.reports.summary import summarize
from corpus_assets.tokenization.files import write_tokenizer
from corpus_assets.tokenization.tokenizer.bpe import classic_spec

CHECKOUT = Path(__file__).parents[1]
SPECIALS = [
    *("<|endoftext|>", "<|pad|>", "<|im_start|>", "<|im_end|>"),
    *("<|fim_prefix|>", "<|fim_middle|>", "<|fim_suffix|>"),
]
EOS, PAD = 0, 1


def byte_ids(text):
    """What the default tokenizer of a Workshop makes of a text: one id for each byte."""
    return [byte + len(SPECIALS) for byte in text.encode()]


def byte_text(ids):
    return bytes(i - len(SPECIALS) for i in ids if i >= len(SPECIALS)).decode()


def prose(count, seed=0, words=80):
    """Distinct documents that pass the quality rules."""
    rng = random.Random(seed)
    syllables = [c + v for c in "bdfgklmnprstv" for v in "aeiou"]

    def word(i):
        common = ("the", "and", "with", "that")
        return common[i // 5 % 4] if i % 5 == 0 else "".join(rng.choices(syllables, k=3))

    return [" ".join(map(word, range(words))) + "." for _ in range(count)]


class InlineExecutor(Executor):
    def submit(self, fn, /, *args, **kwargs):
        future = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class Workshop:
    overrides = ()  # as of --set
    executor = InlineExecutor()

    def __init__(self, root):
        self.root, self.data, self.path = root, root / "data", root / "recipe.yaml"

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def jsonl(self, name, rows):
        rows = [{"text": row} if isinstance(row, str) else row for row in rows]
        return self.write(name, "".join(json.dumps(row) + "\n" for row in rows))

    def recipe(self, sources, **options):
        """By default: 2 shards, no hold-out, rows of 64, and the tokenizer of `byte_ids`."""
        if "tokenizer" not in options and not (self.root / "bytes").exists():
            (self.root / "bytes").mkdir(parents=True)
            spec = classic_spec([bytes([byte]) for byte in range(256)], SPECIALS)
            write_tokenizer(self.root / "bytes", spec, bos=None, eos=SPECIALS[0], pad=SPECIALS[1])
        recipe = {
            "shards": 2,
            "sources": {n: {"files": s} if isinstance(s, str) else s for n, s in sources.items()},
            "holdout": {},
            "tokenizer": {"load": "bytes"},
            "packs": {"main": {"seq_len": 64}},
            **options,
        }
        return self.write("recipe.yaml", yaml.safe_dump(recipe, sort_keys=False))

    def graph(self, piece_bytes=None):
        project = open_project(self.path, self.data, overrides=self.overrides)
        return recipe_graph(replace(project, piece_bytes=piece_bytes or project.piece_bytes))

    def build(self, piece_bytes=None, assets=None):
        """The real pipeline in this process, without Dagster: quick, so use it where it will do."""
        graph = self.graph(piece_bytes)
        selected = set(graph.partitions(assets))
        return summarize(graph, list(build_partitions(graph, selected, self.executor)), self.data)

    def run(self, *arguments, status=0, python=sys.executable, env=None):
        """The real command, in a process of its own."""
        command = [python, "-m", "corpus_assets", *map(str, arguments)]
        env = {**os.environ, "PYTHONPATH": str(CHECKOUT), **(env or {})}
        done = subprocess.run(command, cwd=self.root, env=env, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    def outputs(self, recipe="recipe"):
        """The parts of each asset, as the last build left them."""
        return LastBuild(self.graph().project.data, recipe).outputs()

    def stored(self, asset, file="documents.parquet", recipe="recipe"):
        """The rows of one file of an asset's parts, in order of file and record."""
        parts = self.outputs(recipe).all(asset)
        paths = [part.folder / file for part in parts if part.hash_of(file)]
        rows = [row for path in paths for row in pq.read_table(path).to_pylist()]
        return sorted(rows, key=lambda row: (row.get("file", ""), row.get("record", 0)))

    def texts(self, asset):
        return [row["text"] for row in self.stored(asset)]

    def pack(self, name="main", recipe="recipe"):
        return Pack((self.data / "packs" / recipe / name / "latest").resolve())


class Pack:
    """An npy pack, read with numpy and pyarrow alone."""

    def __init__(self, folder):
        self.folder = folder
        self.manifest = json.loads((folder / "manifest.json").read_text())
        self.ledger = self.manifest["ledger"]

    def files(self):
        paths = (path for path in self.folder.rglob("*") if path.is_file())
        return {str(path.relative_to(self.folder)): path.read_bytes() for path in paths}

    def documents(self, split="train", *more):
        """Each (source, origin, epoch, *more) with its ids, put together from the spans."""
        stretches = defaultdict(list)
        for shard in self.manifest["splits"][split]["shards"]:
            ids = np.load(self.folder / shard["tokens"]).reshape(-1)
            for span in pq.read_table(self.folder / shard["spans"]).to_pylist():
                stretch = ids[span["start"] : span["start"] + span["length"]].tolist()
                key = tuple(span[name] for name in ("source", "origin", "epoch", *more))
                stretches[key].append((span["offset"], stretch))
        return {key: [i for _, s in sorted(each) for i in s] for key, each in stretches.items()}

    def texts(self, split="train"):
        return [byte_text(ids) for ids in self.documents(split).values()]
