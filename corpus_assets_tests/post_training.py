"""Rows of prompts and answers, and plain readers of the packs that hold them."""

import json

import pyarrow.parquet as pq

from corpus_assets.packs.pack import Pack

COMPLETIONS = {"prompt": "prompt", "completion": "completion"}
PAIRS = {"chosen": "chosen", "rejected": "rejected"}
PREFERENCES = {"prompt": "prompt", **PAIRS}
CHATML = {"chat_template": "chatml"}


def user(content):
    return {"role": "user", "content": content}


def answer(content, **more):
    return {"role": "assistant", "content": content, **more}


def pair(prompt, chosen, rejected, **more):
    return {"prompt": prompt, "chosen": chosen, "rejected": rejected, **more}


def rows_of(pack, split="train", names=False):
    """Read a `jsonl` or `text` pack. Without `names`, a row has only what its source gave it."""
    if pack.manifest["format"] == "jsonl":
        files = (pack.folder / each["tokens"] for each in pack.manifest["splits"][split]["shards"])
        rows = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
    else:
        shards = Pack.open(pack.folder).shards(split)
        rows = [s.row(n) for s in shards for n in range(pq.read_metadata(s.path).num_rows)]
    ours = () if names else ("source", "doc_id", "meta")
    return [{k: v for k, v in row.items() if k not in ours and v is not None} for row in rows]


def packed(shop, rows, format="jsonl", **source):
    """Build rows into a pack of texts, in their order, and read them back."""
    if rows is not None:
        shop.jsonl("a.jsonl", rows)
    packs = {"main": {"format": format, "shuffle": False}}
    shop.recipe({"s": {"files": "a.jsonl", **CHATML, **source}}, shards=1, packs=packs)
    shop.build()
    return rows_of(shop.pack())
