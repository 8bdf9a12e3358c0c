"""`npy`: a NumPy array of shape `(rows, seq_len)` a shard, and one like it for a loss mask."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from corpus_assets.formats.format import Entry, Format, Manifest, map_output
from corpus_assets.schemas.shards import Shard
from corpus_assets.schemas.tokens import Ids, map_array


class Npy(Format):
    def write(self, shard: Shard, folder: Path) -> Entry:
        entry = {"tokens": f"{shard.stem}.npy"}
        shard.fill_ids(_new_array(folder / entry["tokens"], shard.vocabulary.dtype, shard))
        if shard.fill_mask:
            entry["mask"] = f"{shard.stem}.mask.npy"
            shard.fill_mask(_new_array(folder / entry["mask"], "uint8", shard))
        return entry

    def read(self, folder: Path, entry: Entry, manifest: Manifest) -> Ids:
        return map_array(folder / entry["tokens"]).reshape(-1)

    def usage(self, manifest: Manifest) -> str:
        return (
            "from corpus_assets import open_pack\n\n"
            'rows = open_pack(".", split="train")  # suits a torch DataLoader\n'
            'rows[0]  # or, with numpy alone: np.load("train/00000.npy", mmap_mode="r")[0]'
        )


def _new_array(path: Path, dtype: str, shard: Shard) -> npt.NDArray[Any]:
    shape = (shard.size // shard.seq_len, shard.seq_len) if shard.seq_len else (shard.size,)
    stored = np.dtype(dtype).newbyteorder("<")
    header = io.BytesIO()
    described = {"descr": stored.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, described)
    return map_output(path, header.getvalue(), stored, shard.size)


PLUGIN = Npy()
