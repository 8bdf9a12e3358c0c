"""What trainers that are not packages demand of a pack, and what the build and the card warn of."""

import pickletools
import random
import re
import shlex
import struct
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets import RecipeError, open_pack
from corpus_assets.formats.format import FORMATS
from corpus_assets.packing import gather
from corpus_assets.packing.placement import deal
from corpus_assets.packs.pack import Pack
from corpus_assets.reports.pack_files import read_spans
from corpus_assets.reports.verify.pack import verify_pack
from corpus_assets.reports.verify.shard import check_shard
from corpus_assets.schemas.tokens import Vocabulary
from corpus_assets.tokenization.files import write_tokenizer
from corpus_assets.tokenization.tokenizer.bpe import classic_spec
from corpus_assets_tests.formats.test_masks_and_pairs import CHAT, write_chats
from corpus_assets_tests.workshop import SPECIALS, prose

STANDARD = 8 * 64 * 1024  # processes x B x T in llm.c's scripts/run_gpt2_124M.sh


def card_of(shop):
    return (shop.pack().folder / "README.md").read_text()


@pytest.fixture
def warned(shop, caplog):
    """Builds a pack, and gives the warnings that were both printed and put on its card."""

    def build(pack, sources=None, **options):
        shop.jsonl("a.jsonl", prose(10, words=10))
        shop.jsonl("held.jsonl", ["held out"])
        shop.recipe(sources or {"web": "a.jsonl"}, packs={"main": pack}, **options)
        caplog.clear()
        shop.build()
        printed = [m.removeprefix("pack/main: ") for m in caplog.messages if m.startswith("pack/")]
        section = card_of(shop).partition("## Warnings\n\n")[2].partition("## Loading")[0]
        assert section.replace("\\", "").split("\n\n")[:-1] == printed
        return "\n".join(printed)

    return build


def with_val(file="held.jsonl"):
    return {"web": "a.jsonl", "held": {"files": file, "into": "val"}}


def sized_tokenizer(shop, size):
    (shop.root / "sized").mkdir()
    specials = [*SPECIALS, *(f"<{i}>" for i in range(size - 256 - len(SPECIALS)))]
    spec = classic_spec([bytes([byte]) for byte in range(256)], specials)
    write_tokenizer(shop.root / "sized", spec, bos=None, eos=SPECIALS[0], pad=SPECIALS[1])
    return {"load": "sized"}


def llmc_batches(folder, pattern):
    """How many batches llm.c's dataloader.h finds, after each check that it makes at its start."""
    paths, batches = sorted(folder.glob(pattern)), 0
    assert paths
    for path in paths:
        magic, version, count = struct.unpack_from("<3i", path.read_bytes())
        assert (magic, version) == (20240520, 1)
        assert path.stat().st_size == 1024 + 2 * count
        assert count >= STANDARD + 1, "llm.c aborts"
        batches += (count - 1) // STANDARD
    return batches


def test_llmc_takes_an_ordinary_validation_split_by_the_cards_flags(shop, warned):
    for name, count in (("big", 120), ("val", 60)):
        shop.jsonl(f"{name}.jsonl", [f"{name} {i:03} ".ljust(9999, "x") for i in range(count)])
    sources = {**with_val("val.jsonl"), "web": "big.jsonl"}
    assert "aborts" not in warned({"format": "llmc"}, sources, shards=8, dedup="none")
    words = shlex.split(re.search(r"# For llm\.c: (.*)", card_of(shop))[1])
    flags = dict(zip(words[::2], words[1::2], strict=True))
    assert {flag: llmc_batches(shop.pack().folder, flags[flag]) for flag in flags} == {
        "-i": 2,
        "-j": 1,
    }


@pytest.mark.parametrize("tokens", [STANDARD, STANDARD + 1])
def test_llmc_warns_exactly_where_it_would_abort(shop, warned, tokens):
    shop.jsonl("val.jsonl", ["x " * 1000, "y" * (tokens - 2002)])
    said = warned({"format": "llmc"}, with_val("val.jsonl"))
    if tokens > STANDARD:
        assert "The val split" not in said and llmc_batches(shop.pack().folder, "val/*.bin") == 1
    else:
        assert re.search("The val split has only 524,288 tokens.* 524,289", said)
        with pytest.raises(AssertionError, match="aborts"):
            llmc_batches(shop.pack().folder, "val/*.bin")


def test_every_byte_of_the_largest_llmc_shard_can_be_sought_with_an_int():
    most = FORMATS["llmc"].max_shard_size(Vocabulary(50257, None, 50256, 50256), None)
    assert 1024 + 2 * most <= 2**31 - 1 < 1024 + 2 * (most + 1)


def test_a_32_bit_llmc_pack_names_the_one_trainer_that_reads_it(shop, warned):
    said = warned({"format": "llmc"}, with_val(), tokenizer=sized_tokenizer(shop, 65537))
    assert "65,537 needs 32-bit ids" in said
    assert "train_llama3.py: --input_bin 'train/*.bin' --input_val_bin 'val/*.bin'" in card_of(shop)
    assert " -i " not in card_of(shop)


def test_llmc_warns_of_a_tokenizer_that_is_not_gpt2s(shop, warned):
    said = warned({"format": "llmc"}, tokenizer=sized_tokenizer(shop, 50258))
    assert "50256, and here they start with 0" in said and "this pack has 50,258" in said


def test_gpt2_needs_no_word_on_its_separator_or_its_size(shop, warned, gpt2):
    assert "nanogpt" not in warned({"format": "llmc"}, tokenizer={"load": str(gpt2)})
    assert not warned(
        {"format": "nanogpt", "seq_len": 2}, with_val(), tokenizer={"load": str(gpt2)}
    )
    assert "meta.pkl" not in shop.pack().files()


def test_nanogpt_is_told_the_vocabularys_size(shop, warned):
    assert "no val split" in warned({"format": "nanogpt", "seq_len": 8})
    assert "val split has only 9 tokens" in warned({"format": "nanogpt", "seq_len": 9}, with_val())
    assert not warned({"format": "nanogpt", "seq_len": 8}, with_val())
    steps = pickletools.genops(shop.pack().files()["meta.pkl"])
    assert [(op.name, value) for op, value, _ in steps if op.name not in ("PROTO", "BINPUT")] == [
        ("EMPTY_DICT", None),
        ("BINUNICODE", "vocab_size"),
        ("BININT2", 263),
        ("SETITEM", None),
        ("STOP", None),
    ]
    assert not verify_pack(shop.pack().folder).problems


@pytest.mark.parametrize("format", ["megatron", "datatrove"])
def test_no_shard_is_shorter_than_a_sample(shop, warned, format):
    with pytest.raises(RecipeError, match="The val split has only 9 tokens"):
        warned({"format": format, "seq_len": 9}, with_val())
    assert not warned({"format": format, "seq_len": 8}, with_val())
    assert not warned({"format": format}, with_val())
    assert re.search(r"seq.len(gth)?[ =]8\b", card_of(shop))
    assert not warned({"format": format, "seq_len": 100}, shards=10)
    shards = shop.pack().manifest["splits"]["train"]["shards"]
    sizes = [(shop.pack().folder / shard["tokens"]).stat().st_size // 2 for shard in shards]
    assert len(sizes) > 1 and min(sizes) >= 101
    if format == "megatron":
        blend = "".join(f"{size} train/{n:05}\n" for n, size in enumerate(sizes))
        assert shop.pack().files()["train/blend.txt"].decode() == blend


def test_dealing_loses_nothing_and_leaves_no_shard_too_small():
    rng = random.Random(0)
    for _ in range(500):
        lengths = [rng.choice([1, 2, 5, 9, 300]) for _ in range(rng.randint(1, 40))]
        shards, least = rng.randint(1, 12), rng.randint(0, 120)
        rows = np.array(lengths, [("length", "<i4")])
        blocks = np.array_split(rows, rng.randint(1, len(rows)))
        by_shard = defaultdict(list)
        for shard, run in deal(blocks, sum(lengths), shards, None, least):
            by_shard[shard] += run["length"].tolist()
        dealt = [by_shard[shard] for shard in range(max(by_shard) + 1)]
        assert len(dealt) <= shards and [n for each in dealt for n in each] == lengths
        assert min(map(sum, dealt)) >= min(least, sum(lengths))


def test_datatrove_warns_of_a_trained_tokenizer(shop, warned):
    pack = {"format": "datatrove", "seq_len": 8}
    assert not warned(pack)
    assert 'their tokenizer as "."' in warned(pack, tokenizer={"vocab_size": 270})


def test_litdata_says_how_much_padding_is_trained_on(shop, warned):
    shop.jsonl("b.jsonl", ["x" * 329])
    said = warned({"format": "litdata", "seq_len": 257}, {"web": "b.jsonl"})
    assert "184 of its 514 ids (35.8%)" in said
    assert not warned({"format": "litdata", "seq_len": 110}, {"web": "b.jsonl"})


def test_litdata_says_nothing_of_padding_under_a_hundredth(shop, warned):
    shop.jsonl("b.jsonl", prose(60))
    assert not warned({"format": "litdata", "seq_len": 65}, {"web": "b.jsonl"})
    assert shop.pack().manifest["splits"]["train"]["padding"]


@pytest.mark.parametrize("packing", ["concat", "best_fit", "none"])
@pytest.mark.parametrize("loss", ["assistant", "all"])
def test_parquet_labels_are_those_of_the_examples(shop, warned, packing, loss, monkeypatch):
    monkeypatch.setattr(gather, "BLOCK_IDS", 130)
    write_chats(shop, ["A" * n for n in range(1, 15)])
    sources = {"chat": {**CHAT, "loss": loss}, "web": "a.jsonl"}
    assert not warned({"format": "parquet", "packing": packing, "seq_len": 60}, sources)
    pack = shop.pack()
    entries, rows = pack.manifest["splits"]["train"]["shards"], open_pack(pack.folder)
    table = pa.concat_tables(pq.read_table(pack.folder / entry["tokens"]) for entry in entries)
    assert not verify_pack(pack.folder).problems and rows.source_length(0) is None
    if (packing, loss) == ("none", "all"):
        assert "labels" not in table.column_names and pack.manifest["format_version"] == 1
        return
    # Or an older reader would take them for pairs, or for whole rows.
    assert pack.manifest["format_version"] == (2 if packing == "none" else 3)
    for stored, example in zip(table.to_pylist(), rows.examples(), strict=True):
        size = sum(stored["seq_lengths"])
        assert stored["input_ids"] == example["input_ids"][:size].tolist()
        assert stored["labels"] == example["labels"][:size].tolist()
        assert set(example["labels"][size:]) <= {-100}

    path = pack.folder / entries[0]["tokens"]
    shard = pq.read_table(path)
    path.unlink()
    pq.write_table(shard.drop_columns("labels").append_column("labels", shard["input_ids"]), path)
    first = Pack.open(pack.folder).shards()[0]
    _, faults = check_shard(first, read_spans(first))
    assert [fault for *_, fault in faults] == [
        "has labels that do not follow from its ids, mask and spans"
    ]
