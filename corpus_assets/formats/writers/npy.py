"""`npy`: a NumPy array of shape `(rows, seq_len)` a shard, and one like it for a loss mask."""

import io
from pathlib import Path

import numpy as np

from corpus_assets.formats.files import write_blocks
from corpus_assets.formats.format import Format, first_split
from corpus_assets.packs.arrays import little
from corpus_assets.packs.manifest import Entry, Manifest
from corpus_assets.schemas.shards import NewShard


class Npy(Format):
    rows = True
    masks = True

    def write(self, shard: NewShard, folder: Path) -> Entry:
        entry = {"tokens": f"{shard.stem}.npy"}
        if shard.masked:
            entry["mask"] = f"{shard.stem}.mask.npy"
        write_blocks(
            shard.blocks(),
            folder / entry["tokens"],
            _header(shard.vocabulary.dtype, shard),
            folder / entry["mask"] if shard.masked else None,
            _header("uint8", shard),
        )
        return entry

    def usage(self, manifest: Manifest) -> str:
        split, shards = first_split(manifest)
        return (
            "from corpus_packs import open_pack  # the light reader, corpus-packs\n\n"
            f'rows = open_pack(".", split="{split}")  # suits a torch DataLoader\n'
            f"rows[0]  # the ids of a {'row' if manifest.seq_len else 'document'}\n"
            "rows.examples()[0]  # input_ids, labels and position_ids\n"
            f'# With numpy alone: np.load("{shards[0]["tokens"]}", mmap_mode="r")'
        )


def _header(dtype: str, shard: NewShard) -> bytes:
    shape = (shard.size // shard.seq_len, shard.seq_len) if shard.seq_len else (shard.size,)
    header = io.BytesIO()
    described = {"descr": little(dtype).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, described)
    return header.getvalue()
