import json
import random

import pytest

from corpus_assets import open_pack
from corpus_assets.errors import DataError
from corpus_assets.formats.format import FORMATS
from corpus_assets.packs.pack import Pack
from corpus_assets.reports.trace import Tracer
from corpus_assets.reports.verify.pack import verify_pack
from corpus_assets_tests.reports.layouts import PACKS, PAIRS_ONLY
from corpus_assets_tests.workshop import EOS, PAD, byte_ids, prose


@pytest.mark.parametrize("name", PACKS)
def test_seeded_positions_lead_to_the_true_record(layouts, name):
    folder, rng = layouts.folder / name, random.Random(name)
    manifest = json.loads((folder / "manifest.json").read_text())
    pack, traced = Pack.open(folder), 0
    wanted = 1000 if name == "best_fit" else 100
    for split, entry in manifest["splits"].items():
        tracer = Tracer(folder, split)
        for shard in pack.shards(split):
            ids = shard.ids() if pack.layout.has_ids else None
            size = len(ids) if pack.layout.has_ids else 100
            for position in rng.sample(range(size), min(size, wanted // len(entry["shards"]))):
                if pack.layout.has_ids and ids[position] == PAD:
                    with pytest.raises(DataError, match="is padding"):
                        tracer.at_position(shard.number, position)
                    continue
                found = tracer.at_position(shard.number, position)
                text = layouts.records[found.source, found.origin]
                assert found.text == text
                assert found.doc_id == (found.origin if found.source == "a" else "same")
                if pack.layout.has_ids:
                    own = [EOS, *byte_ids(text)] if name == "llmc" else [*byte_ids(text), EOS]
                    assert own[found.offset] == ids[position] == found.token_id
                    start, stop = found.characters
                    if ids[position] != EOS:
                        assert ids[position] in byte_ids(text[start:stop]) and stop == start + 1
                traced += 1
    assert traced >= wanted


@pytest.mark.parametrize("name", ["npy", "best_fit", "flat", "megatron", "nanogpt", "litdata"])
def test_rows_are_counted_as_open_pack_counts_them(layouts, name):
    rows, tracer = open_pack(layouts.folder / name), Tracer(layouts.folder / name, "train")
    for number in (0, len(rows) // 2, len(rows) - 1):
        row = [i for i in rows[number].tolist() if i != PAD]
        found = tracer.in_row(None, number)
        joined = [i for each in found for i in [*byte_ids(each.text), EOS][each.offset :]]
        if name == "best_fit":  # a stretch ends with its row
            assert found[0].token_id == row[0]
        else:
            assert joined[: len(row)] == row
        assert tracer.at_column(None, number, len(row) - 1).token_id == row[-1]


def test_the_command_prints_the_record_and_obeys_no_escape_code(shop, corpus):
    text = "one \x1b[2J[bold]two[/bold] ann@example.org"
    shop.jsonl("a.jsonl", [{"text": text, "id": "x\nforged"}])
    shop.recipe({"a": {"files": "a.jsonl", "id": "id"}}, shards=1)
    shop.build()
    place = "trace", "data/packs/recipe/main", "--split", "train", "--shard", 0, "--position", 2
    found = corpus(*place, "--json").json
    assert [found[key] for key in ("source", "doc_id", "origin", "offset", "text")] == [
        *("a", "x\nforged", "a.jsonl:1", 2, text)
    ]
    shown = corpus(*place).out
    assert "│ one \\x1b[2J[bold]two[/bold] ann@example.org" in shown
    assert "x\\nforged" in shown and "\x1b" not in shown
    assert len(corpus("trace", "data/packs/recipe/main", "--row", 0, "--json").json) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name a place"),
        (["--position", 0], "train has shards 0 to 2"),
        (["--shard", 7, "--position", 0], "There is no shard 7"),
        (["--shard", 0, "--position", 10**9], "is past its end"),
        (["--row", 10**9], "has rows 0 to"),
        (["--row", 0, "--position", 64], "has positions 0 to 63"),
        (["--split", "vall", "--row", 0], 'Did you mean "val"?'),
    ],
)
def test_a_place_that_is_not_there_is_refused(layouts, corpus, arguments, message):
    assert message in corpus("trace", layouts.folder / "npy", *arguments, status=2).err


def traced_and_verified(shop, pack="main"):
    folder = shop.pack(pack).folder
    assert verify_pack(folder).problems == []
    tracer, count = (
        Tracer(folder, "train"),
        shop.pack(pack).manifest["splits"]["train"]["documents"],
    )
    return {each.origin: each.text for row in range(count) for each in tracer.in_row(None, row)}


def test_a_passage_is_traced_to_its_place_in_its_document(shop):
    paragraphs = prose(3, words=10)
    shop.write("book.txt", "\n\n".join(paragraphs))
    source = {"files": "book.txt", "chunk": {"words": 10}}
    shop.recipe({"a": source}, packs={"main": {"packing": "none"}})
    shop.build()
    assert traced_and_verified(shop) == {f"book.txt#{n}": p for n, p in enumerate(paragraphs, 1)}


@pytest.mark.parametrize("format", ["npy", "parquet", "datatrove", "llmc"])
def test_a_chat_is_traced_as_its_template_wrote_it(shop, format):
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    shop.jsonl("a.jsonl", [{"messages": turns}])
    source = {"files": "a.jsonl", "messages": "messages", "chat_template": "chatml"}
    source["loss"] = "assistant" if FORMATS[format].masks else "all"
    shop.recipe({"a": source}, packs={"main": {"packing": "none", "format": format}})
    shop.build()
    assert traced_and_verified(shop)["a.jsonl:1"].startswith(
        "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\nHello<|im_end|>"
    )


@pytest.mark.parametrize("format", ["parquet", "text", *PAIRS_ONLY])
@pytest.mark.parametrize("tokenizer", [{}, {"tokenizer": {"train": "words"}}])
def test_both_sides_of_a_pair_are_traced(shop, format, tokenizer):
    pairs = [("a cat sat", "eine Katze saß"), ("a dog", "ein Hund bellt laut")]
    for side, name in enumerate(("x.en", "x.de")):
        shop.write(name, "".join(pair[side] + "\n" for pair in pairs))
    source = {"parallel": {"source": "x.en", "target": "x.de"}}
    shop.recipe({"a": source}, packs={"main": {"format": format}}, **tokenizer)
    shop.build()
    assert sorted(traced_and_verified(shop).values()) == ["\n\n".join(pair) for pair in pairs]
