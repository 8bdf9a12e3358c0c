"""`nanogpt`: one `train.bin` and one `val.bin` of bare uint16 ids.

Without a `meta.pkl`, nanoGPT takes the ids for GPT-2's, so any other tokenizer gets one. It is
written for nanoGPT alone, and nothing here loads it.
"""

import pickle
from collections.abc import Iterator
from pathlib import Path

from corpus_assets.formats.files import write_blocks
from corpus_assets.formats.format import (
    GPT2_SEPARATOR,
    GPT2_VOCAB_SIZE,
    Format,
    asked_seq_len,
    first_split,
    has_split,
    splits_under,
)
from corpus_assets.packs.manifest import Entry, Manifest
from corpus_assets.packs.pack import Pack
from corpus_assets.schemas.shards import NewShard

META_FILE = "meta.pkl"


class NanoGpt(Format):
    version = 2
    joined_suffix = ".bin"
    max_vocab_size = 1 << 16

    def write(self, shard: NewShard, folder: Path) -> Entry:
        entry = {"tokens": f"{shard.stem}.bin"}
        write_blocks(shard.blocks(), folder / entry["tokens"])
        return entry

    def join(self, pack: Pack, split: str) -> list[Entry]:
        if not _is_like_gpt2(pack.manifest):
            meta = {"vocab_size": pack.manifest.tokenizer.vocab_size}
            (pack.folder / META_FILE).write_bytes(pickle.dumps(meta, protocol=2))
        return super().join(pack, split)

    def usage(self, manifest: Manifest) -> str:
        _, (entry,) = first_split(manifest)
        size = manifest.tokenizer.vocab_size
        vocabulary = (
            f"# Its default vocab_size holds these {size} ids, so there is no {META_FILE}."
            if _is_like_gpt2(manifest)
            else f"# train.py reads the vocab_size, {size}, from {META_FILE}. sample.py knows\n"
            "# only GPT-2 and characters: make it encode and decode with this pack's tokenizer."
        )
        return (
            "import numpy as np\n\n"
            f'ids = np.memmap("{entry["tokens"]}", dtype=np.uint16, mode="r")\n\n'
            "# For nanoGPT: link this folder as data/NAME, and run train.py --dataset=NAME.\n"
            + vocabulary
        )

    def warnings(self, manifest: Manifest) -> Iterator[str]:
        if not has_split(manifest, "val"):
            yield (
                "nanoGPT reads val.bin before its first step, and this pack has no val split. "
                'Hold some documents out as "val".'
            )
        block_size = asked_seq_len(manifest)
        for small in splits_under(manifest, block_size + 1):
            yield (
                f"{small}, and nanoGPT needs more than its block_size of {block_size:,}. Give the "
                "split more documents."
            )


def _is_like_gpt2(manifest: Manifest) -> bool:
    """Then nanoGPT's defaults are right, and a `meta.pkl` would only stop its `sample.py`."""
    tokenizer = manifest.tokenizer
    return (tokenizer.vocab_size, tokenizer.eos_id) == (GPT2_VOCAB_SIZE, GPT2_SEPARATOR)
