"""What is more than ids on its way through packing: loss masks, pairs and passages."""

import json
from unittest import mock

import numpy as np
import pyarrow.parquet as pq
import pytest

from corpus_assets import DataError, RecipeError, open_pack
from corpus_assets.packing import gather
from corpus_assets.reports.verify.pack import verify_pack
from corpus_assets_tests.workshop import EOS, byte_ids, byte_text

CHAT = {"files": "chat.jsonl", "messages": "messages", "chat_template": "chatml"}
PAIRS = {"files": "pairs.jsonl", "parallel": {"source": "en", "target": "de"}}


def write_chats(shop, answers):
    """What carries loss is in capitals, and no other letter is."""
    turns = [[("user", f"q{i}?"), ("assistant", answer)] for i, answer in enumerate(answers)]
    chats = [[{"role": role, "content": text} for role, text in each] for each in turns]
    shop.jsonl("chat.jsonl", [{"messages": chat} for chat in chats])


@pytest.mark.parametrize("packing", ["concat", "best_fit", "none"])
@pytest.mark.parametrize("format", ["npy", "parquet"])
def test_the_mask_stays_on_its_ids_and_plain_text_carries_loss(shop, format, packing):
    answers, plain = ["A" * n for n in range(1, 15)], ["B" * n for n in range(1, 90, 9)]
    write_chats(shop, answers)
    shop.jsonl("a.jsonl", plain)
    sources = {"chat": {**CHAT, "loss": "assistant"}, "web": "a.jsonl"}
    shop.recipe(sources, packs={"main": {"format": format, "packing": packing, "seq_len": 60}})
    with mock.patch.object(gather, "BLOCK_IDS", 100):
        shop.build()
    pack = shop.pack()
    rows = open_pack(pack.folder)
    ids, mask = (
        np.concatenate(list(map(get, range(len(rows))))) for get in (rows.__getitem__, rows.mask)
    )
    assert sorted(byte_text(ids[mask == 1].tolist())) == sorted("".join(answers + plain))
    assert byte_text(ids[mask == 0].tolist()).islower()
    assert mask.sum() == sum(len(text) + 1 for text in answers + plain)

    entry = pack.manifest["splits"]["train"]["shards"][0]
    if format == "npy":
        stored = np.load(pack.folder / "train/00000.mask.npy")
        assert stored.shape == np.load(pack.folder / entry["tokens"]).shape
    else:
        lists = pq.read_table(pack.folder / entry["tokens"])["loss_mask"].to_pylist()
        width = pack.manifest["seq_len"] or 0
        stored = np.concatenate([each + [0] * (width - len(each)) for each in lists])
    assert stored.size > 100 and (stored.reshape(-1) == mask[: stored.size]).all()


@pytest.mark.parametrize("format", ["megatron", "nanogpt", "llmc", "litdata", "datatrove"])
def test_a_format_that_cannot_hold_a_mask_says_so(shop, format):
    write_chats(shop, ["A"])
    shop.jsonl("a.jsonl", ["text"])
    sources = {"chat": {**CHAT, "loss": "assistant"}, "web": "a.jsonl"}
    shop.recipe(sources, packs={"main": {"format": format, "seq_len": 8}})
    with pytest.raises(RecipeError, match=r"loss mask.*Use npy or parquet"):
        shop.build()
    shop.recipe(sources, packs={"main": {"format": format, "seq_len": 4, "mix": {"web": 1}}})
    shop.build()


def write_weighted(shop, name="chat.jsonl"):
    said = [{"role": "user", "content": "q"}, {"role": "assistant", "content": "x", "weight": 0}]
    shop.jsonl(name, [{"messages": said}])


def test_a_format_without_a_mask_takes_an_answer_of_weight_0_only_when_told(shop):
    write_weighted(shop)
    shop.recipe({"chat": CHAT}, packs={"main": {"format": "megatron"}})
    with pytest.raises(DataError, match=r'no loss mask.*"loss: all"'):
        shop.build()
    shop.recipe({"chat": {**CHAT, "loss": "all"}}, packs={"main": {"format": "megatron"}})
    shop.build()


@pytest.mark.parametrize("format", ["npy", "parquet"])
def test_an_answer_of_weight_0_can_be_appended_to_chats_that_had_none(shop, format):
    write_chats(shop, ["A"])
    pack = {"format": format, "seq_len": 64, "append": True}
    shop.recipe({"chat": {**CHAT, "files": "chat*.jsonl"}}, packs={"main": pack})
    shop.build()
    write_weighted(shop, "chat2.jsonl")
    shop.build()
    old, new = (each["labels"].tolist() for each in open_pack(shop.pack().folder).examples())
    assert (byte_text(old), byte_text(new)) == (
        "user\nq0?\nassistant\nA\n",
        "user\nq\nassistant\n\n",
    )
    assert not verify_pack(shop.pack().folder).problems


def test_a_pack_that_grows_keeps_its_packing(shop):
    def build(**options):
        shop.recipe({"chat": CHAT}, packs={"main": {"seq_len": 64, "append": True, **options}})
        shop.build()

    write_chats(shop, ["A"])
    build(packing="concat")
    write_chats(shop, ["A", "B"])
    with pytest.raises(DataError, match='Set "packing: concat"'):
        build()
    build(packing="concat")
    assert len(shop.pack().documents()) == 2


@pytest.mark.parametrize("format", ["npy", "parquet"])
def test_chats_stay_whole_unless_the_pack_says_otherwise(shop, format):
    write_chats(shop, ["A" * n for n in range(1, 15)])
    rows = {"format": format, "seq_len": 64}
    shop.recipe({"chat": CHAT}, packs={"main": rows, "cut": {**rows, "packing": "concat"}})
    shop.build()
    for name, are_whole in (("main", True), ("cut", False)):
        rows = open_pack(shop.pack(name).folder)
        starts = [rows.decode(n).startswith("<|im_start|>user") for n in range(len(rows))]
        assert all(starts) == are_whole
        assert rows.manifest["splits"]["train"]["documents"] == 14


@pytest.mark.parametrize(
    ("source", "options"), [(CHAT, {}), ("chat.jsonl", {"packing": "best_fit"})]
)
def test_litdata_never_pads_its_rows_to_keep_documents_whole(shop, source, options):
    shop.recipe({"s": source}, packs={"main": {"format": "litdata", "seq_len": 64, **options}})
    with pytest.raises(RecipeError, match=r'would learn padding.*"packing: concat"'):
        shop.graph()


def test_best_fit_drops_a_long_chat_but_cuts_long_text(shop):
    write_chats(shop, ["A", "A" * 100])
    shop.jsonl("a.jsonl", ["B" * 100])
    fitted = {"seq_len": 64}
    packs = {"main": fitted, "cut": {**fitted, "overlong": "split"}}
    shop.recipe({"chat": CHAT, "web": "a.jsonl"}, packs=packs)
    shop.build()
    assert sorted(origin for _, origin, _ in shop.pack().documents()) == [
        "a.jsonl:1",
        "chat.jsonl:1",
    ]
    assert shop.pack().manifest["splits"]["train"]["sources"]["chat"]["left_out"]["overlong"] == 1
    assert len(shop.pack("cut").documents()) == 3


def test_chats_that_cannot_be_encoded_are_in_the_ledger_once(shop):
    chats = [[{"role": "user", "content": text}] for text in ("good", "bad", "bad")]
    shop.jsonl("chat.jsonl", [{"messages": chat} for chat in chats])
    template = (
        "{{ raise_exception('no') if messages[0].content == 'bad' else messages[0].content }}"
    )
    source = {**CHAT, "chat_template": str(shop.write("t.jinja", template)), "max_bad_rows": 1}
    shop.recipe({"chat": source})
    shop.build()
    dropped = {"bad_row.template": 1, "duplicate.exact": 1}
    assert shop.pack().ledger["chat"] == {"read": 3, "kept": 1, "dropped": dropped}
    assert not any(str(shop.root).encode() in content for content in shop.pack().files().values())


def test_pairs_become_input_ids_and_labels_in_the_order_of_their_lines(shop):
    pairs = [{"en": f"line {i}" + "!" * (i % 7), "de": f"Zeile {i}"} for i in range(300)]
    shop.jsonl("pairs.jsonl", pairs)
    shop.recipe({"news": PAIRS}, packs={"main": {"format": "parquet", "shuffle": False}})
    with mock.patch.object(gather, "BLOCK_IDS", 2600):
        shop.build(piece_bytes=7000)
    pack = shop.pack()
    files = [pack.folder / s["tokens"] for s in pack.manifest["splits"]["train"]["shards"]]
    expected = [
        {"input_ids": [*byte_ids(pair["en"]), EOS], "labels": [*byte_ids(pair["de"]), EOS]}
        for pair in pairs
    ]
    assert [row for file in files for row in pq.read_table(file).to_pylist()] == expected
    for source in (None, "news"):
        examples = open_pack(pack.folder, source=source).examples()
        assert [{k: ids.tolist() for k, ids in each.items()} for each in examples] == expected


@pytest.mark.parametrize(
    ("others", "options", "message"),
    [
        ({}, {"seq_len": 8}, "npy cannot hold the pairs"),
        ({"web": "a.jsonl"}, {"format": "parquet"}, "cannot hold both"),
        ({}, {"format": "parquet", "packing": "best_fit"}, "one by one"),
    ],
)
def test_pairs_are_never_cut_or_mixed_with_text(shop, others, options, message):
    shop.recipe({"news": PAIRS, **others}, packs={"main": options})
    with pytest.raises(RecipeError, match=message):
        shop.graph()


def test_a_text_pack_holds_passages_kept_columns_and_turns(shop):
    write_chats(shop, ["A"])
    shop.jsonl("a.jsonl", [{"text": "zwölf dreizehn\n\nvier fünf", "year": 1999}])
    sources = {"web": {"files": "a.jsonl", "chunk": {"words": 2}, "keep": "year"}, "chat": CHAT}
    shop.recipe(sources, shards=1, packs={"main": {"format": "text", "shuffle": False}})
    shop.build()
    first, second, chat = pq.read_table(shop.pack().folder / "train/00000.parquet").to_pylist()
    assert [first["text"].strip(), second["text"].strip()] == ["zwölf dreizehn", "vier fünf"]
    assert json.loads(second["meta"]) == {"year": 1999}
    assert second["year"] == 1999
    assert [(t["role"], t["content"]) for t in chat["messages"]] == [
        ("user", "q0?"),
        ("assistant", "A"),
    ]
