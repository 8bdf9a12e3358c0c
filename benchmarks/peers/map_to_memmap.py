"""`datasets.map` into a memmap, the way that nanoGPT prepares data, on one thread.

Usage: python map_to_memmap.py INPUT.jsonl TOKENIZER.json tokenizers|tiktoken. Prints CPU seconds,
documents and tokens as JSON. Imports and loading the tokenizer are not timed.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import datasets
import numpy as np

EOS = 50256
GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def encoder(path, library):
    if library == "tokenizers":
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(path)
        tokenizer.encode_special_tokens = True
        return lambda text: tokenizer.encode(text).ids
    import tiktoken

    unprintable = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
    to_byte = {256 + number: byte for number, byte in enumerate(unprintable)}
    vocab = json.loads(Path(path).read_bytes())["model"]["vocab"]
    ranks = {t.translate(to_byte).encode("latin-1"): n for t, n in vocab.items() if n != EOS}
    options = {"pat_str": GPT2_PATTERN, "mergeable_ranks": ranks, "special_tokens": {}}
    return tiktoken.Encoding("gpt2", **options).encode_ordinary


def main(source, tokenizer, library, work):
    datasets.disable_progress_bars()
    encode = encoder(tokenizer, library)

    def process(row):
        ids = [*encode(row["text"]), EOS]
        return {"ids": ids, "len": len(ids)}

    started = time.process_time()
    rows = datasets.Dataset.from_json(source, cache_dir=work).shuffle(seed=0)
    encoded = rows.map(process, remove_columns=rows.column_names, new_fingerprint="encoded")
    total = int(np.sum(encoded["len"], dtype=np.uint64))
    out, at = np.memmap(f"{work}/train.bin", np.uint16, "w+", shape=(total,)), 0
    for index in range(16):
        batch = encoded.shard(16, index, contiguous=True).with_format("numpy")
        ids = np.concatenate(batch[:]["ids"])
        out[at : at + len(ids)] = ids
        at += len(ids)
    out.flush()
    cpu = time.process_time() - started
    print(json.dumps({"cpu": cpu, "documents": len(encoded), "tokens": total}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(*sys.argv[1:], folder)
