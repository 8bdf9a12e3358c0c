"""Each format's bytes, read with struct, numpy and pyarrow alone. interop/ has the real readers."""

import hashlib
import json
import struct
from unittest import mock

import numpy as np
import pyarrow.parquet as pq
import pytest

from corpus_assets import DataError, RecipeError, open_pack
from corpus_assets.formats.format import FORMATS
from corpus_assets.packing import gather, texts
from corpus_assets.packs.pack import Pack
from corpus_assets.tokenization.files import write_tokenizer
from corpus_assets.tokenization.tokenizer.bpe import classic_spec
from corpus_assets_tests.workshop import EOS, PAD, SPECIALS, Workshop, byte_ids

TEXTS = [f"{i}: é" + "word " * (i * 7 % 23) for i in range(60)]
WITH_IDS = ["npy", "parquet", "megatron", "nanogpt", "llmc", "litdata", "datatrove"]


def build(root, formats, **options):
    shop = Workshop(root)
    shop.jsonl("a.jsonl", TEXTS)
    packs = {name: {"format": name, "seq_len": 32} for name in formats}
    shop.recipe({"web": "a.jsonl"}, holdout={"val": 0.2}, packs=packs, **options)
    with (
        mock.patch.object(gather, "BLOCK_IDS", 500),
        mock.patch.object(texts, "BATCH_TOKENS", 500),
    ):
        shop.build(piece_bytes=1000)
    return shop


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("formats"), [*WITH_IDS, "text"])


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Over 65,536 ids, with the start token last of all."""
    root = tmp_path_factory.mktemp("wide")
    specials = [*SPECIALS, *(f"<{i}>" for i in range(65300))]
    spec = classic_spec([bytes([byte]) for byte in range(256)], specials)
    (root / "wide").mkdir()
    write_tokenizer(root / "wide", spec, bos=None, eos=SPECIALS[0], pad=SPECIALS[1])
    formats = [name for name in WITH_IDS if name != "nanogpt"]
    return build(root, formats, tokenizer={"load": "wide", "bos": "<0>"})


def shards(pack, split="train"):
    """Each shard's file, with the texts that its spans name."""
    for entry in pack.manifest["splits"][split]["shards"]:
        origins = pq.read_table(pack.folder / entry["spans"])["origin"].to_pylist()
        yield pack.folder / entry["tokens"], [TEXTS[int(o.split(":")[1]) - 1] for o in origins]


def stream(each):
    return [i for text in each for i in [*byte_ids(text), EOS]]


def padded(each):
    ids = stream(each)
    return ids + [PAD] * (-len(ids) % 32)


@pytest.mark.parametrize("name", [*WITH_IDS, "text"])
def test_every_format_has_the_same_documents_and_lists_its_files(built, name):
    pack, npy = built.pack(name), built.pack("npy")
    for split in ("train", "val"):
        assert [t for _, each in shards(pack, split) for t in each] == npy.texts(split)
    files = {n: hashlib.sha256(content).hexdigest() for n, content in pack.files().items()}
    del files["manifest.json"]
    assert pack.manifest["sha256"] == files


@pytest.mark.parametrize("name", WITH_IDS)
def test_read_gives_the_ids_that_the_spans_count(built, wide, name):
    for shop, before, shift in [(built, [], 0), (wide, [7], 65300)][: 1 + (name != "nanogpt")]:
        pack = shop.pack(name)
        for shard in Pack.open(pack.folder).shards("train"):
            ids, entry = shard.ids(), shard.entry
            assert ids.dtype == ("uint32" if shift else "uint16")
            for span in pq.read_table(pack.folder / entry["spans"]).to_pylist():
                body = [i + shift for i in byte_ids(TEXTS[int(span["origin"].split(":")[1]) - 1])]
                expected = [EOS, *body] if name == "llmc" and not before else [*before, *body, EOS]
                assert ids[span["start"] : span["start"] + span["length"]].tolist() == expected


def test_megatron(built, wide):
    pack = built.pack("megatron")
    for path, each in shards(pack):
        sizes, count = [len(text.encode()) + 1 for text in each], len(each)
        offsets = [2 * sum(sizes[:i]) for i in range(count)]
        assert np.fromfile(path, "<u2").tolist() == stream(each)
        assert path.with_suffix(".idx").read_bytes() == b"MMIDIDX\0\0" + struct.pack(
            f"<QBQQ{count}i{count}q{count + 1}q",
            *(1, 8, count, count + 1, *sizes, *offsets, *range(count + 1)),
        )
    assert (pack.folder / "train/data-path.txt").read_text() == "train/00000\ntrain/00001\n"
    assert (wide.pack("megatron").folder / "train/00000.idx").read_bytes()[17] == 4


def test_nanogpt_is_one_bare_file_a_split(built):
    pack = built.pack("nanogpt")
    for split in ("train", "val"):
        ids = np.memmap(pack.folder / f"{split}.bin", dtype=np.uint16, mode="r")
        assert ids.tolist() == stream(built.pack("npy").texts(split))
        assert not (pack.folder / split).exists()


def test_nanogpt_refuses_a_large_vocabulary(wide, shop):
    shop.jsonl("a.jsonl", TEXTS)
    tokenizer = {"load": str(wide.root / "wide")}
    shop.recipe({"web": "a.jsonl"}, tokenizer=tokenizer, packs={"main": {"format": "nanogpt"}})
    with pytest.raises(RecipeError, match="65,536 at most, and this one has 65,563"):
        shop.build()


def test_llmc_has_its_header_and_a_separator_before_each_document(built, wide):
    for path, each in shards(built.pack("llmc")):
        ids = [i for text in each for i in [EOS, *byte_ids(text)]]
        header = struct.pack("<256i", 20240520, 1, len(ids), *[0] * 253)
        assert path.read_bytes() == header + struct.pack(f"<{len(ids)}H", *ids)
    path, _ = next(shards(wide.pack("llmc")))
    count = (path.stat().st_size - 1024) // 4
    assert np.fromfile(path, "<i4", 3).tolist() == [20240801, 7, count]


def test_a_shard_too_large_is_refused_with_the_shards_that_do(shop, monkeypatch):
    monkeypatch.setattr(FORMATS["llmc"], "max_shard_size", lambda *_: 1100)
    monkeypatch.setattr(FORMATS["llmc"], "min_shard_size", lambda *_: 100)
    shop.jsonl("a.jsonl", TEXTS)
    shop.recipe({"web": "a.jsonl"}, packs={"main": {"format": "llmc"}})
    with pytest.raises(RecipeError, match=r'1,100 at most\. Set "shards: 4"'):
        shop.build()
    assert not list(shop.data.rglob("*.bin"))
    shop.recipe({"web": "a.jsonl"}, shards=4, packs={"main": {"format": "llmc"}})
    shop.build()


def test_litdata_chunks_are_whole_rows(built):
    pack = built.pack("litdata")
    chunks = json.loads((pack.folder / "train/index.json").read_text())["chunks"]
    for (path, each), chunk in zip(shards(pack), chunks, strict=True):
        ids = padded(each)
        rows = len(ids) // 32
        offsets = [4 * (rows + 2) + 64 * row for row in range(rows + 1)]
        assert path.read_bytes() == struct.pack(f"<{rows + 2}I{len(ids)}H", rows, *offsets, *ids)
        size = offsets[-1]
        assert chunk == {
            "filename": path.name,
            "chunk_bytes": size,
            "chunk_size": rows,
            "dim": len(ids),
        }


def test_datatrove(built):
    for path, each in shards(built.pack("datatrove")):
        ids = stream(each)
        assert np.fromfile(path, "<u2").tolist() == ids
        ends = [place + 1 for place, i in enumerate(ids) if i == EOS]
        assert np.fromfile(f"{path}.index", "<u8").tolist() == ends
        lines = path.with_suffix(".ds.metadata").read_text().split("\n")
        assert lines[:2] == ["bytes|2", str(len(ids))]


def test_parquet_rows_have_their_documents_lengths(built):
    for path, each in shards(built.pack("parquet")):
        rows = pq.read_table(path).to_pylist()
        assert [i for row in rows for i in row["input_ids"]] == [
            i for i in padded(each) if i != PAD
        ]
        for row in rows:
            ids = row["input_ids"]
            ends = sorted({len(ids), *(place + 1 for place, i in enumerate(ids) if i == EOS)})
            assert np.cumsum(row["seq_lengths"]).tolist() == ends
            assert list(row) == ["input_ids", "seq_lengths", "labels"]


def test_text_holds_no_ids(built):
    for path, each in shards(built.pack("text")):
        assert pq.read_table(path).to_pylist() == [
            {"text": t, "source": "web", "doc_id": f"a.jsonl:{TEXTS.index(t) + 1}", "meta": None}
            for t in each
        ]
    with pytest.raises(DataError, match="holds text"):
        open_pack(built.pack("text").folder)


@pytest.mark.parametrize("name", [name for name in WITH_IDS if name != "nanogpt"])
def test_a_file_that_is_cut_short_is_not_read(tmp_path, name):
    pack = build(tmp_path, [name]).pack(name)
    path, _ = next(shards(pack))
    path.write_bytes(path.read_bytes()[:-64])
    with pytest.raises(DataError, match="cut short"):
        open_pack(pack.folder)[0]
