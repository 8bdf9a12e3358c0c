import argparse
import os
import re
import subprocess
from collections import Counter
from types import SimpleNamespace

import pytest
from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
from megatron.core.datasets.indexed_dataset import IndexedDataset, IndexedDatasetBuilder
from megatron.core.datasets.utils import get_blend_from_list

from corpus_assets_tests.workshop import byte_text
from interop.packs import EOS, SEQ_LEN, build, documents_by_shard, run_card


def prefixes(pack, split):
    return [
        str(pack.folder / p) for p in (pack.folder / split / "data-path.txt").read_text().split()
    ]


@pytest.mark.parametrize("wide", [False, True])
def test_megatron_reads_the_ids_and_would_write_the_same_bytes(shop, wide, monkeypatch):
    pack = build(shop, "megatron", wide)
    for split in ("val", "train"):
        expected = documents_by_shard(pack, split)
        shards = [IndexedDataset(prefix) for prefix in prefixes(pack, split)]
        assert [[shard[i].tolist() for i in range(len(shard))] for shard in shards] == expected
    builder = IndexedDatasetBuilder(str(shop.root / "own.bin"), shards[0].index.dtype)
    for document in expected[0]:
        builder.add_document(document, [len(document)])
    builder.finalize(str(shop.root / "own.idx"))
    for suffix in ("bin", "idx"):
        assert (shop.root / f"own.{suffix}").read_bytes() == pack.files()[f"train/00000.{suffix}"]
    shards = run_card(pack, monkeypatch)["shards"]  # kept, since it unmaps its ids when freed
    assert shards[0][0].tolist() == expected[0][0]


def flags_of(pack):
    """The card's flags for pretrain_gpt.py, as a shell in the pack's folder hands them over."""
    lines = re.findall(r"(?m)^#   (--.*)$", (pack.folder / "README.md").read_text())
    command = ["bash", "-c", f"echo {' '.join(lines)}"]
    home = {**os.environ, "HOME": str(pack.folder.parents[4])}
    words = subprocess.check_output(command, cwd=pack.folder, text=True, env=home).split()
    parser = argparse.ArgumentParser()
    for name in ("data-path", "train-data-path", "valid-data-path", "test-data-path"):
        parser.add_argument(f"--{name}", nargs="*")
    parser.add_argument("--seq-length", type=int)
    parser.add_argument("--eval-iters", type=int)
    parser.add_argument("--split")
    parser.add_argument("--data-cache-path")
    return parser.parse_args(words)


def datasets_of(shop, flags, sizes, monkeypatch):
    monkeypatch.setattr("torch.distributed.get_rank", lambda: 0)
    monkeypatch.chdir(shop.pack().folder)
    paths = flags.train_data_path, flags.valid_data_path, flags.test_data_path
    config = GPTDatasetConfig(
        random_seed=0,
        sequence_length=flags.seq_length,
        blend=get_blend_from_list(flags.data_path),
        blend_per_split=[get_blend_from_list(each) for each in paths] if any(paths) else None,
        split=flags.split,
        path_to_cache=flags.data_cache_path,
        tokenizer=SimpleNamespace(eod=EOS, vocab_size=263, unique_identifiers={}),
        reset_position_ids=False,
        reset_attention_mask=False,
        eod_mask_loss=False,
    )
    return BlendedMegatronDatasetBuilder(GPTDataset, sizes, lambda: True, config).build()


@pytest.mark.parametrize(
    ("splits", "shards"),
    [(["train", "val"], 3), (["train", "val"], 64), (["train"], 3), (["train"], 1)],
)
def test_the_cards_flags_give_three_epochs(shop, splits, shards, monkeypatch):
    pack = build(shop, "megatron", shards=shards, holdout=dict.fromkeys(splits[1:], 0.2))
    before = pack.files()
    documents = [[d for shard in documents_by_shard(pack, s) for d in shard] for s in splits]
    sizes = [3 * sum(map(len, each)) // SEQ_LEN for each in documents]
    built = datasets_of(shop, flags_of(pack), [*sizes, 0, 0][:3], monkeypatch)
    for samples, size, own, split in zip(built, sizes, documents, splits, strict=False):
        assert size <= len(samples) <= size + shards
        drawn = Counter(int(samples[n].get("dataset_id", 0)) for n in range(len(samples)))
        due = [sum(map(len, shard)) for shard in documents_by_shard(pack, split)]
        for number, tokens in enumerate(due):
            assert drawn[number] == pytest.approx(len(samples) * tokens / sum(due), abs=1.5)
        known = "\0".join("".join(map(chr, document)) for document in own)
        for index in range(len(samples)):
            parts = "".join(map(chr, samples[index]["tokens"])).split("\0")
            assert all(part in known for part in parts)
    assert pack.files() == before


def test_a_second_pack_does_not_read_the_first_ones_cache(shop, monkeypatch):
    for text in ("abc " * 200, "xy " * 30):
        shop.jsonl("a.jsonl", [f"{n} {text}" for n in range(9)])
        shop.recipe({"web": "a.jsonl"}, packs={"main": {"format": "megatron", "seq_len": SEQ_LEN}})
        shop.build()
        flags = flags_of(shop.pack())
        assert flags.data_cache_path == f"{shop.root}/.cache/megatron/{shop.pack().manifest['id']}"
        samples = datasets_of(shop, flags, [50, 0, 0], monkeypatch)[0]
        for index in range(len(samples)):
            assert set(text) <= set(byte_text(samples[index]["tokens"].tolist()))


def test_the_prefixes_without_weights_give_one_epoch(shop, monkeypatch):
    pack = build(shop, "megatron", shards=64)
    flags = flags_of(pack)
    flags.train_data_path, flags.valid_data_path = (prefixes(pack, s) for s in ("train", "val"))
    built = datasets_of(shop, flags, [10_000, 10_000, 0], monkeypatch)
    for samples, split in zip(built, ("train", "val"), strict=False):
        shards = documents_by_shard(pack, split)
        assert len(samples) == sum((sum(map(len, shard)) - 1) // SEQ_LEN for shard in shards)
