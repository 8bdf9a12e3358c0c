"""`megatron`: Megatron Core's indexed dataset. A `.bin` of ids and an `.idx` a shard.

Each document is one sequence. A split's `data-path.txt` lists the prefixes for `--data-path`.
"""

import struct
from pathlib import Path

import numpy as np

from corpus_assets.formats.files import map_values, require_intact, write_blocks
from corpus_assets.formats.format import Entry, Format, Manifest, asked_seq_len, first_split
from corpus_assets.schemas.shards import Shard
from corpus_assets.schemas.tokens import Ids

PREFIXES_FILE = "data-path.txt"

_HEADER = struct.Struct("<9sQBQQ")
_MAGIC = b"MMIDIDX\0\0"
# Megatron has no unsigned 32-bit type. Ids are under 2**31, so int32 has the same bytes.
_TYPE_CODES = {"uint16": 8, "uint32": 4}


class Megatron(Format):
    def write(self, shard: Shard, folder: Path) -> Entry:
        entry = {"tokens": f"{shard.stem}.bin", "index": f"{shard.stem}.idx"}
        write_blocks(shard.blocks(), folder / entry["tokens"])
        dtype, count = shard.vocabulary.dtype, len(shard.lengths)
        offsets = (np.cumsum(shard.lengths) - shard.lengths) * np.dtype(dtype).itemsize
        with (folder / entry["index"]).open("wb") as file:
            file.write(_HEADER.pack(_MAGIC, 1, _TYPE_CODES[dtype], count, count + 1))
            file.write(shard.lengths.astype("<i4").data)
            file.write(offsets.astype("<i8", copy=False).data)
            file.write(np.arange(count + 1, dtype="<i8").data)
        return entry

    def join(self, folder: Path, split: str, manifest: Manifest) -> list[Entry]:
        entries = super().join(folder, split, manifest)
        prefixes = (entry["tokens"].removesuffix(".bin") + "\n" for entry in entries)
        (folder / split / PREFIXES_FILE).write_text("".join(prefixes), "utf-8")
        return entries

    def read(self, folder: Path, entry: Entry, manifest: Manifest) -> Ids:
        ids = map_values(folder / entry["tokens"], manifest["dtype"])
        index = map_values(folder / entry["index"], np.uint8)
        require_intact(len(index) >= _HEADER.size, folder / entry["index"])
        magic, _, code, count, _ = _HEADER.unpack_from(index.data)
        whole = len(index) == _HEADER.size + 20 * count + 8
        known = (magic, code) == (_MAGIC, _TYPE_CODES[manifest["dtype"]])
        require_intact(whole and known, folder / entry["index"])
        lengths = np.frombuffer(index, "<i4", count, _HEADER.size)
        require_intact(lengths.sum(dtype=np.int64) == len(ids), folder / entry["tokens"])
        return ids

    def usage(self, manifest: Manifest) -> str:
        split, _ = first_split(manifest)
        flags = {
            "train": "--train-data-path",
            "val": "--valid-data-path",
            "test": "--test-data-path",
        }
        given = [
            f"#   {flag} $(cat {name}/{PREFIXES_FILE})\n"
            for name, flag in flags.items()
            if manifest["splits"].get(name, {}).get("shards")
        ]
        return (
            "from megatron.core.datasets.indexed_dataset import IndexedDataset\n\n"
            f'prefixes = open("{split}/{PREFIXES_FILE}").read().split()\n'
            "shards = [IndexedDataset(prefix) for prefix in prefixes]\n"
            "shards[0][0]  # the ids of a document\n\n"
            f"# For pretrain_gpt.py, with --seq-length {asked_seq_len(manifest)} and a "
            "--data-cache-path outside the pack:\n"
            f"#   --data-path $(cat {split}/{PREFIXES_FILE}) --split 100,0,0\n"
            + ("# or, to validate on what was held out:\n" + "".join(given))
            * (len(given) > 1)
        ).rstrip()


PLUGIN = Megatron()
