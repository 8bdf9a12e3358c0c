"""`litdata`: chunks for LitData's `TokensLoader`, as litgpt uses it, and `index.json` a split.

A shard is one chunk and each row an item, so the tail that the loader drops is always empty.
"""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from corpus_assets.formats.files import write_blocks
from corpus_assets.formats.format import Format, asked_seq_len, first_split
from corpus_assets.packs import layouts
from corpus_assets.packs.manifest import Entry, Manifest
from corpus_assets.packs.pack import Pack
from corpus_assets.schemas.shards import NewShard
from corpus_assets.schemas.tokens import Vocabulary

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

    def write(self, shard: NewShard, folder: Path) -> Entry:
        assert shard.seq_len is not None
        entry = {"tokens": f"{shard.stem}.bin"}
        rows = shard.size // shard.seq_len
        row_bytes = shard.seq_len * np.dtype(shard.vocabulary.dtype).itemsize
        offsets = layouts.LitData.header_bytes(rows) + np.arange(rows + 1) * row_bytes
        header = np.concatenate([[rows], offsets]).astype("<u4").tobytes()
        write_blocks(shard.blocks(), folder / entry["tokens"], header)
        return entry

    def join(self, pack: Pack, split: str) -> list[Entry]:
        manifest, shards = pack.manifest, pack.shards(split)
        chunks: list[dict[str, Any]] = []
        for shard in shards:
            count = shard.count_ids()
            rows, size = count // (manifest.seq_len or 1), count * np.dtype(manifest.dtype).itemsize
            chunks.append(
                {
                    "filename": shard.path.name,
                    "chunk_bytes": layouts.LitData.header_bytes(rows) + size,
                    "chunk_size": rows,
                    "dim": count,
                }
            )
        config = {
            "chunk_bytes": max(chunk["chunk_bytes"] for chunk in chunks),
            "chunk_size": None,
            "compression": None,
            "encryption": None,
            "data_format": [_DATA_FORMATS[manifest.dtype]],
            "data_spec": _ONE_LEAF,
            "item_loader": "TokensLoader",
        }
        # LitData names its cache of a remote folder by "updated_at", so the content stands there.
        hashes = "".join(manifest.sha256[shard.name] for shard in shards)
        version = hashlib.sha256(hashes.encode()).hexdigest()[:16]
        index = {"chunks": chunks, "config": config, "updated_at": version}
        (pack.folder / split / INDEX_FILE).write_text(json.dumps(index, indent=2) + "\n", "utf-8")
        return super().join(pack, split)

    def usage(self, manifest: Manifest) -> str:
        split, seq_len = first_split(manifest)[0], asked_seq_len(manifest)
        return (
            "from litdata import StreamingDataset, TokensLoader\n\n"
            f'rows = StreamingDataset("{split}", item_loader=TokensLoader(block_size={seq_len}))\n'
            "rows[0]  # the ids of a row\n\n"
            "# litgpt reads one token more than its context, so these rows suit "
            f"--train.max_seq_length {seq_len - 1}."
        )

    def warnings(self, manifest: Manifest) -> Iterator[str]:
        for name, split in manifest.splits.items():
            padding, size = split.padding, split.padding + split.tokens
            if padding > NEGLIGIBLE_PADDING * size:
                yield (
                    f"The {name} split is so small that the padding of each shard's last row comes "
                    f"to {padding:,} of its {size:,} ids ({padding / size:.1%}), and litgpt takes "
                    'that for text. Lower "shards", or give the split more documents.'
                )
