"""`recordio`: what SageMaker's sequence-to-sequence algorithm reads, in one file a split.

That algorithm adds start and end tokens itself, so those of a BPE are left out of the file.
"""

from pathlib import Path

import numpy as np

from corpus_assets.formats.format import Format, first_split
from corpus_assets.packs.manifest import Entry, Manifest
from corpus_assets.schemas.shards import NewShard


class RecordIO(Format):
    pairs = True
    documents = False
    joined_suffix = ".rec"

    def write(self, shard: NewShard, folder: Path) -> Entry:
        from corpus_assets.formats.records import encode_records  # numba, which others can spare

        entry, vocabulary = {"tokens": f"{shard.stem}.rec"}, shard.vocabulary
        with (folder / entry["tokens"]).open("wb") as file:
            for block in shard.blocks():
                assert block.source_lengths is not None
                middles, ends = block.starts + block.source_lengths, block.starts + block.lengths
                starts = np.column_stack([block.starts, middles]).reshape(-1)
                stops = np.column_stack([middles, ends]).reshape(-1)
                starts += vocabulary.bos_id is not None
                stops -= block.ids[stops - 1] == vocabulary.eos_id
                file.write(encode_records(block.ids.astype(np.uint32), starts, stops).data)
        return entry

    def usage(self, manifest: Manifest) -> str:
        return (
            "from sagemaker.amazon.common import read_records  # sagemaker 2\n\n"
            f'with open("{first_split(manifest)[1][0]["tokens"]}", "rb") as file:\n'
            "    records = read_records(file)\n"
            'records[0].features["source"].int32_tensor.values  # and "target"'
        )
