from types import SimpleNamespace

import pytest
from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
from megatron.core.datasets.indexed_dataset import IndexedDataset, IndexedDatasetBuilder
from megatron.core.datasets.utils import get_blend_from_list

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


def test_the_prefixes_make_a_gpt_dataset(shop, monkeypatch):
    monkeypatch.setattr("torch.distributed.get_rank", lambda: 0)
    pack = build(shop, "megatron")
    config = GPTDatasetConfig(
        random_seed=0,
        sequence_length=SEQ_LEN,
        blend=get_blend_from_list(prefixes(pack, "train")),
        split="100,0,0",
        path_to_cache=str(shop.root / "cache"),
        tokenizer=SimpleNamespace(eod=EOS, vocab_size=263, unique_identifiers={}),
        reset_position_ids=False,
        reset_attention_mask=False,
        eod_mask_loss=False,
    )
    sizes = [None, None, None]
    train, _, _ = BlendedMegatronDatasetBuilder(GPTDataset, sizes, lambda: True, config).build()
    shards = documents_by_shard(pack, "train")
    assert len(train) == sum((sum(map(len, shard)) - 1) // SEQ_LEN for shard in shards)
    known = "\0".join("".join(map(chr, document)) for shard in shards for document in shard)
    for index in range(len(train)):
        assert all(part in known for part in "".join(map(chr, train[index]["tokens"])).split("\0"))
