"""`datatrove`: what datatrove's tokenizer writes and nanotron reads.

A shard is `.ds` (ids), `.ds.index` (where each document ends) and `.ds.metadata` (the tokenizer
and the count). Older packs may have a mask in `.ds.loss`, which none of its trainers reads.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from corpus_assets.formats.files import map_values, require_intact, write_blocks
from corpus_assets.formats.format import (
    USUAL_SEQ_LEN,
    Entry,
    Format,
    Manifest,
    asked_seq_len,
    first_split,
)
from corpus_assets.schemas.shards import Shard
from corpus_assets.schemas.tokens import Ids, Mask


class Datatrove(Format):
    version = 2
    cuts_samples = True

    def min_shard_size(self, seq_len: int | None) -> int:
        """Its readers cut each shard into samples of `seq_len` + 1, and skip the rest."""
        return (seq_len or USUAL_SEQ_LEN) + 1

    def write(self, shard: Shard, folder: Path) -> Entry:
        entry = {"tokens": f"{shard.stem}.ds", "index": f"{shard.stem}.ds.index"}
        write_blocks(shard.blocks(), folder / entry["tokens"])
        (folder / entry["index"]).write_bytes(np.cumsum(shard.lengths).astype("<u8").data)
        return entry

    def join(self, folder: Path, split: str, manifest: Manifest) -> list[Entry]:
        """nanotron loads the tokenizer that the metadata names. A trained one is in the pack."""
        tokenizer = _tokenizer_name(manifest)
        entries = super().join(folder, split, manifest)
        for entry in (each for each in entries if "metadata" not in each):  # else it is an old one
            ids = self.read(folder, entry, manifest)
            entry["metadata"] = f"{entry['tokens']}.metadata"
            lines = [f"{tokenizer}|{ids.itemsize}", str(len(ids)), _in_brief(len(ids))]
            (folder / entry["metadata"]).write_text("\n".join(lines), "utf-8")
        return entries

    def read(self, folder: Path, entry: Entry, manifest: Manifest) -> Ids:
        ids = map_values(folder / entry["tokens"], manifest["dtype"])
        ends = map_values(folder / entry["index"], "uint64")
        require_intact(ends[-1] == len(ids), folder / entry["tokens"])
        return ids

    def read_mask(self, folder: Path, entry: Entry, manifest: Manifest) -> Mask | None:
        return map_values(folder / entry["mask"], "uint8") if "mask" in entry else None

    def usage(self, manifest: Manifest) -> str:
        split, _ = first_split(manifest)
        width = np.dtype(manifest["dtype"]).itemsize
        return (
            "import os\n\n"
            "from datatrove.utils.dataset import DatatroveFolderDataset\n\n"
            f'folder = os.path.abspath("{split}")\n'
            "rows = DatatroveFolderDataset("
            f"folder, seq_len={asked_seq_len(manifest)}, token_size={width})\n"
            'rows[0]["input_ids"]  # seq_len + 1 ids\n\n'
            f"# For nanotron, set dataset_folder to this pack's {split} folder. It loads the\n"
            "# tokenizer that the .ds.metadata files name. A path counts from where it starts."
        )

    def warnings(self, manifest: Manifest) -> Iterator[str]:
        if _tokenizer_name(manifest) == ".":
            yield (
                'The shards name their tokenizer as ".", which nanotron looks for in its working '
                "folder. Start it in the pack's folder, or copy the tokenizer's files to where it "
                "starts."
            )


def _tokenizer_name(manifest: Manifest) -> str:
    return str(manifest["recipe"].get("tokenizer", {}).get("load", "."))


def _in_brief(tokens: int) -> str:
    """Three digits and a metric prefix, as in "2.40 kT"."""
    power, digits = divmod(len(str(tokens)) - 1, 3)
    return f"{tokens / 1000**power:.{2 - digits}f} {' kMGT'[power].strip()}T"
