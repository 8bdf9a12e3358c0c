"""`llmc`: the shards of llm.c and modded-nanogpt. A header of 256 int32, then ids.

Their loaders look for a separator before each document. A document that has a start token has
one already; in any other, the end token moves to the front, so no count changes.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from corpus_assets.formats.files import write_blocks
from corpus_assets.formats.format import (
    GPT2_SEPARATOR,
    GPT2_VOCAB_SIZE,
    Format,
    first_split,
    has_split,
    splits_under,
)
from corpus_assets.packs import layouts
from corpus_assets.packs.manifest import Entry, Manifest
from corpus_assets.schemas.shards import Block, NewShard
from corpus_assets.schemas.tokens import Vocabulary

_HEADER_BYTES = layouts.Llmc.HEADER_BYTES
_INT_MAX = 2**31 - 1
_STANDARD_BATCH = 8 * 64 * 1024  # processes x B x T in llm.c's script for GPT-2 124M


class Llmc(Format):
    version = 2

    def max_shard_size(self, vocabulary: Vocabulary, seq_len: int | None) -> int:
        """llm.c seeks to a byte with an `int`. For 32-bit ids, the header's count is the limit."""
        return (_INT_MAX - _HEADER_BYTES) // 2 if vocabulary.dtype == "uint16" else _INT_MAX

    def min_shard_size(self, seq_len: int | None) -> int:
        """llm.c needs a whole batch in every shard, and skips what follows a shard's last one."""
        return 32 * _STANDARD_BATCH

    def write(self, shard: NewShard, folder: Path) -> Entry:
        entry = {"tokens": f"{shard.stem}.bin"}
        header = np.zeros(_HEADER_BYTES // 4, "<i4")
        header[:3] = layouts.Llmc.header(shard.vocabulary.dtype, shard.size)
        blocks = _separator_first(shard) if shard.vocabulary.bos_id is None else shard.blocks()
        write_blocks(blocks, folder / entry["tokens"], header.tobytes())
        return entry

    def usage(self, manifest: Manifest) -> str:
        split, shards = first_split(manifest)
        return (
            "import numpy as np\n\n"
            f'ids = np.memmap("{shards[0]["tokens"]}", dtype=np.{manifest.dtype}, mode="r", '
            f"offset={_HEADER_BYTES})\n\n" + _command_lines(manifest, split)
        )

    def warnings(self, manifest: Manifest) -> Iterator[str]:
        tokenizer = manifest.tokenizer
        if manifest.dtype == "uint32":
            yield (
                f"A vocabulary of {tokenizer.vocab_size:,} needs 32-bit ids, which llm.c's C "
                "trainer and modded-nanogpt refuse. llm.c's train_llama3.py reads them."
            )
            return
        for small in splits_under(manifest, _STANDARD_BATCH + 1):
            yield (
                f"{small}. llm.c aborts on a shard with fewer than processes x B x T + 1, which is "
                f"{_STANDARD_BATCH + 1:,} in its standard script. Give the split more documents, "
                "or lower llm.c's -b or -t."
            )
        if tokenizer.vocab_size > GPT2_VOCAB_SIZE:
            yield (
                f"The GPT-2 models of llm.c and modded-nanogpt have {GPT2_VOCAB_SIZE:,} ids, and "
                f"this pack has {tokenizer.vocab_size:,}. Raise the model's vocab_size."
            )
        separator = tokenizer.eos_id if tokenizer.bos_id is None else tokenizer.bos_id
        if separator != GPT2_SEPARATOR:
            yield (
                f"modded-nanogpt finds documents by GPT-2's separator, {GPT2_SEPARATOR}, and here "
                f"they start with {separator}. Put that id in its place in the training script."
            )


def _command_lines(manifest: Manifest, split: str) -> str:
    has_val = has_split(manifest, "val")
    if manifest.dtype == "uint32":
        validation = " --input_val_bin 'val/*.bin'" * has_val
        return f"# For llm.c's train_llama3.py: --input_bin '{split}/*.bin'{validation}"
    # Without -j, llm.c looks for a validation file of its own.
    return (
        f"# For llm.c: -i '{split}/*.bin' -j '{'val' if has_val else split}/*.bin'\n"
        + "# This pack has no val split, so that validation loss is on text that was trained on.\n"
        * (not has_val)
        + "# modded-nanogpt takes such patterns as train_files and val_files."
    )


def _separator_first(shard: NewShard) -> Iterator[Block]:
    """A chat whose template ends it with something else stays as it is."""
    separator = shard.vocabulary.eos_id
    for block in shard.blocks():
        ends_with_it = block.ids[block.starts + block.lengths - 1] == separator
        ids = np.roll(block.ids, 1)
        ids[block.starts] = separator
        if not ends_with_it.all():
            ids = np.where(np.repeat(ends_with_it, block.lengths), ids, block.ids)
        yield replace(block, ids=ids)
