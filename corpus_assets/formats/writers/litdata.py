"""`litdata`: chunks for LitData's `TokensLoader`, as litgpt uses it, and `index.json` a split.

A shard is one chunk and each row an item, so the tail that the loader drops is always empty.
"""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from corpus_assets.formats.files import map_values, require_intact, write_blocks
from corpus_assets.formats.format import Entry, Format, Manifest, first_split
from corpus_assets.schemas.shards import Shard
from corpus_assets.schemas.tokens import Ids, Vocabulary

INDEX_FILE = "index.json"
NEGLIGIBLE_PADDING = 0.01

# LitData's numbers for torch.uint16 and torch.int32. Ids under 2**31 have the same bytes in that.
_DATA_FORMATS = {"uint16": "no_header_tensor:20", "uint32": "no_header_tensor:15"}
# An item is one array, not a structure of them, as torch's pytrees write that.
_ONE_LEAF = json.dumps([1, {"type": None, "context": None, "children_spec": []}])


class LitData(Format):
    version = 2
    rows = True
    flat = False

    def max_shard_size(self, vocabulary: Vocabulary, seq_len: int | None) -> int:
        """A chunk's offsets are 32-bit, and count its header."""
        assert seq_len is not None
        return (2**32 - 9) // (seq_len * np.dtype(vocabulary.dtype).itemsize + 4) * seq_len

    def write(self, shard: Shard, folder: Path) -> Entry:
        assert shard.seq_len is not None
        entry = {"tokens": f"{shard.stem}.bin"}
        rows = shard.size // shard.seq_len
        row_bytes = shard.seq_len * np.dtype(shard.vocabulary.dtype).itemsize
        offsets = _header_bytes(rows) + np.arange(rows + 1) * row_bytes
        header = np.concatenate([[rows], offsets]).astype("<u4").tobytes()
        write_blocks(shard.blocks(), folder / entry["tokens"], header)
        return entry

    def join(self, folder: Path, split: str, manifest: Manifest) -> list[Entry]:
        entries = super().join(folder, split, manifest)
        chunks = []
        for entry in entries:
            path, size = folder / entry["tokens"], len(self.read(folder, entry, manifest))
            chunks.append(
                {
                    "filename": path.name,
                    "chunk_bytes": path.stat().st_size,
                    "chunk_size": size // manifest["seq_len"],
                    "dim": size,
                }
            )
        config = {
            "chunk_bytes": max(chunk["chunk_bytes"] for chunk in chunks),
            "chunk_size": None,
            "compression": None,
            "encryption": None,
            "data_format": [_DATA_FORMATS[manifest["dtype"]]],
            "data_spec": _ONE_LEAF,
            "item_loader": "TokensLoader",
        }
        # LitData names its cache of a remote folder by "updated_at", so the content stands there.
        hashes = "".join(manifest["sha256"][entry["tokens"]] for entry in entries)
        version = hashlib.sha256(hashes.encode()).hexdigest()[:16]
        index = {"chunks": chunks, "config": config, "updated_at": version}
        (folder / split / INDEX_FILE).write_text(json.dumps(index, indent=2) + "\n", "utf-8")
        return entries

    def read(self, folder: Path, entry: Entry, manifest: Manifest) -> Ids:
        path = folder / entry["tokens"]
        rows = int(np.fromfile(path, "<u4", 1).sum())
        ids = map_values(path, manifest["dtype"], _header_bytes(rows))
        require_intact(len(ids) == rows * manifest["seq_len"], path)
        return ids

    def usage(self, manifest: Manifest) -> str:
        split, seq_len = first_split(manifest)[0], manifest["seq_len"]
        return (
            "from litdata import StreamingDataset, TokensLoader\n\n"
            f'rows = StreamingDataset("{split}", item_loader=TokensLoader(block_size={seq_len}))\n'
            "rows[0]  # the ids of a row\n\n"
            "# litgpt reads one token more than its context, so these rows suit "
            f"--train.max_seq_length {seq_len - 1}."
        )

    def warnings(self, manifest: Manifest) -> Iterator[str]:
        for name, split in manifest["splits"].items():
            padding, size = split["padding"], split["padding"] + split["tokens"]
            if padding > NEGLIGIBLE_PADDING * size:
                yield (
                    f"The {name} split is so small that the padding of each shard's last row comes "
                    f"to {padding:,} of its {size:,} ids ({padding / size:.1%}), and litgpt takes "
                    'that for text. Lower "shards", or give the split more documents.'
                )


def _header_bytes(rows: int) -> int:
    return 4 * (rows + 2)
