"""`nanogpt`: one `train.bin` and one `val.bin` of bare uint16 ids."""

from pathlib import Path

from corpus_assets.formats.files import map_values, write_blocks
from corpus_assets.formats.format import Entry, Format, Manifest, first_split
from corpus_assets.schemas.shards import Shard
from corpus_assets.schemas.tokens import Ids


class NanoGpt(Format):
    joined_suffix = ".bin"
    max_vocab_size = 1 << 16

    def write(self, shard: Shard, folder: Path) -> Entry:
        entry = {"tokens": f"{shard.stem}.bin"}
        write_blocks(shard.blocks(), folder / entry["tokens"])
        return entry

    def read(self, folder: Path, entry: Entry, manifest: Manifest) -> Ids:
        return map_values(folder / entry["tokens"], "uint16")

    def usage(self, manifest: Manifest) -> str:
        _, (entry,) = first_split(manifest)
        return (
            "import numpy as np\n\n"
            f'ids = np.memmap("{entry["tokens"]}", dtype=np.uint16, mode="r")\n\n'
            "# For nanoGPT: link this folder as data/NAME, and run train.py --dataset=NAME.\n"
            f"# The model needs a vocab_size of {manifest['tokenizer']['vocab_size']} or more."
        )


PLUGIN = NanoGpt()
