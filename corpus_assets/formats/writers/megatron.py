"""`megatron`: Megatron Core's indexed dataset. A `.bin` of ids and an `.idx` a shard.

Each document is one sequence. A split's `data-path.txt` lists its shards' prefixes, and `blend.txt`
puts a weight before each: Megatron ends a list without weights after one epoch.
"""

from pathlib import Path

import numpy as np

from corpus_assets.formats.files import write_blocks
from corpus_assets.formats.format import Format, asked_seq_len, first_split, has_split
from corpus_assets.packs import layouts
from corpus_assets.packs.manifest import Entry, Manifest
from corpus_assets.packs.pack import Pack
from corpus_assets.schemas.shards import NewShard

PREFIXES_FILE = "data-path.txt"
BLEND_FILE = "blend.txt"
LONG_SEQ_LEN = 1 << 17  # what shards allow for, where the recipe gives no `seq_len`

_PATH_FLAGS = {"train": "--train-data-path", "val": "--valid-data-path", "test": "--test-data-path"}
# Megatron keys its cache on the text of the prefixes, which is the same in every pack. The pack's
# id is a hash of the card too, so the shell has to fill it in.
_PACK_ID = """$(grep -m1 '"id"' manifest.json | cut -d'"' -f4)"""


class Megatron(Format):
    version = 2
    cuts_samples = True

    def min_shard_size(self, seq_len: int | None) -> int:
        """A sample is cut from one shard, and has one token more than `--seq-length`."""
        return (seq_len or LONG_SEQ_LEN) + 1

    def write(self, shard: NewShard, folder: Path) -> Entry:
        entry = {"tokens": f"{shard.stem}.bin", "index": f"{shard.stem}.idx"}
        write_blocks(shard.blocks(), folder / entry["tokens"])
        dtype, count = shard.vocabulary.dtype, len(shard.lengths)
        offsets = (np.cumsum(shard.lengths) - shard.lengths) * np.dtype(dtype).itemsize
        with (folder / entry["index"]).open("wb") as file:
            file.write(layouts.Megatron.header(dtype, count))
            file.write(shard.lengths.astype("<i4").data)
            file.write(offsets.astype("<i8", copy=False).data)
            file.write(np.arange(count + 1, dtype="<i8").data)
        return entry

    def join(self, pack: Pack, split: str) -> list[Entry]:
        sizes = {each.name.removesuffix(".bin"): each.count_ids() for each in pack.shards(split)}
        (pack.folder / split / PREFIXES_FILE).write_text("".join(f"{p}\n" for p in sizes), "utf-8")
        blend = "".join(f"{size} {prefix}\n" for prefix, size in sizes.items())
        (pack.folder / split / BLEND_FILE).write_text(blend, "utf-8")
        return super().join(pack, split)

    def usage(self, manifest: Manifest) -> str:
        split, _ = first_split(manifest)
        given = [
            f"{flag} $(cat {name}/{BLEND_FILE})"
            for name, flag in _PATH_FLAGS.items()
            if has_split(manifest, name)
        ]
        if len(given) < 2:
            given = [f"--data-path $(cat {split}/{BLEND_FILE}) --split 100,0,0 --eval-iters 0"]
        return (
            "from megatron.core.datasets.indexed_dataset import IndexedDataset\n\n"
            f'prefixes = open("{split}/{PREFIXES_FILE}").read().split()\n'
            "shards = [IndexedDataset(prefix) for prefix in prefixes]\n"
            "shards[0][0]  # the ids of a document\n\n"
            "# For pretrain_gpt.py, run in this folder. Without the pack's id in the cache's\n"
            "# path, Megatron would take another pack's indices for this one's:\n"
            f"#   --data-cache-path ~/.cache/megatron/{_PACK_ID}\n"
            f"#   --seq-length {asked_seq_len(manifest)}\n"
            + "".join(f"#   {flags}\n" for flags in given)
            + f"# {BLEND_FILE} weights each shard by its tokens. {PREFIXES_FILE} has no weights,\n"
            "# so with several shards Megatron gives one epoch of it at most."
        )
