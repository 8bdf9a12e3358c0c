"""`llmc`: the shards of llm.c and modded-nanogpt. A header of 256 int32, then ids.

Their loaders look for a separator before each document. A document that has a start token has
one already; in any other, the end token moves to the front, so no count changes.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from corpus_assets.formats.files import map_values, require_intact, write_blocks
from corpus_assets.formats.format import Entry, Format, Manifest, first_split
from corpus_assets.schemas.shards import Block, Shard
from corpus_assets.schemas.tokens import Ids, Vocabulary

_MAGIC_AND_VERSION = {"uint16": (20240520, 1), "uint32": (20240801, 7)}
_HEADER_BYTES = 1024


class Llmc(Format):
    separator_first = True

    def max_shard_size(self, vocabulary: Vocabulary, seq_len: int | None) -> int:
        return 2**31 - 1

    def write(self, shard: Shard, folder: Path) -> Entry:
        entry = {"tokens": f"{shard.stem}.bin"}
        header = np.zeros(_HEADER_BYTES // 4, "<i4")
        header[:3] = *_MAGIC_AND_VERSION[shard.vocabulary.dtype], shard.size
        blocks = _separator_first(shard) if shard.vocabulary.bos_id is None else shard.blocks()
        write_blocks(blocks, folder / entry["tokens"], header.tobytes())
        return entry

    def read(self, folder: Path, entry: Entry, manifest: Manifest) -> Ids:
        path, dtype = folder / entry["tokens"], manifest["dtype"]
        ids = map_values(path, dtype, _HEADER_BYTES)
        header = np.fromfile(path, "<i4", 3).tolist()
        require_intact(header == [*_MAGIC_AND_VERSION[dtype], len(ids)], path)
        return ids

    def usage(self, manifest: Manifest) -> str:
        split, shards = first_split(manifest)
        validation = " -j 'val/*.bin'" if manifest["splits"].get("val", {}).get("shards") else ""
        return (
            "import numpy as np\n\n"
            f'ids = np.memmap("{shards[0]["tokens"]}", dtype=np.{manifest["dtype"]}, mode="r", '
            f"offset={_HEADER_BYTES})\n\n"
            f"# For llm.c: -i '{split}/*.bin'{validation}\n"
            "# modded-nanogpt takes such patterns as train_files and val_files."
        )


def _separator_first(shard: Shard) -> Iterator[Block]:
    """A chat whose template ends it with something else stays as it is."""
    separator = shard.vocabulary.eos_id
    for block in shard.blocks():
        ends_with_it = block.ids[block.starts + block.lengths - 1] == separator
        ids = np.roll(block.ids, 1)
        ids[block.starts] = separator
        if not ends_with_it.all():
            ids = np.where(np.repeat(ends_with_it, block.lengths), ids, block.ids)
        yield replace(block, ids=ids)


PLUGIN = Llmc()
