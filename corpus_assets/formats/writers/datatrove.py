"""`datatrove`: what datatrove's tokenizer writes and nanotron reads.

A shard is `.ds` (ids), `.ds.index` (where each document ends) and `.ds.metadata` (the tokenizer
and the count). Older packs may have a mask in `.ds.loss`, which none of its trainers reads.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from corpus_assets.formats.files import write_blocks
from corpus_assets.formats.format import USUAL_SEQ_LEN, Format, asked_seq_len, first_split
from corpus_assets.packs.manifest import Entry, Manifest
from corpus_assets.packs.pack import Pack
from corpus_assets.schemas.shards import NewShard


class Datatrove(Format):
    version = 2
    cuts_samples = True

    def min_shard_size(self, seq_len: int | None) -> int:
        """Its readers cut each shard into samples of `seq_len` + 1, and skip the rest."""
        return (seq_len or USUAL_SEQ_LEN) + 1

    def write(self, shard: NewShard, folder: Path) -> Entry:
        entry = {"tokens": f"{shard.stem}.ds", "index": f"{shard.stem}.ds.index"}
        write_blocks(shard.blocks(), folder / entry["tokens"])
        (folder / entry["index"]).write_bytes(np.cumsum(shard.lengths).astype("<u8").data)
        return entry

    def join(self, pack: Pack, split: str) -> list[Entry]:
        """nanotron loads the tokenizer that the metadata names. A trained one is in the pack."""
        tokenizer, entries = _tokenizer_name(pack.manifest), []
        for shard in pack.shards(split):
            entries.append(shard.entry | {"metadata": f"{shard.name}.metadata"})
            if "metadata" not in shard.entry:  # else it is an old one
                count, width = shard.count_ids(), np.dtype(pack.manifest.dtype).itemsize
                lines = [f"{tokenizer}|{width}", str(count), _in_brief(count)]
                (pack.folder / entries[-1]["metadata"]).write_text("\n".join(lines), "utf-8")
        return entries

    def usage(self, manifest: Manifest) -> str:
        split, _ = first_split(manifest)
        width = np.dtype(manifest.dtype).itemsize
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
    return str(manifest.recipe.tokenizer.get("load", "."))


def _in_brief(tokens: int) -> str:
    """Three digits and a metric prefix, as in "2.40 kT"."""
    power, digits = divmod(len(str(tokens)) - 1, 3)
    return f"{tokens / 1000**power:.{2 - digits}f} {' kMGT'[power].strip()}T"
