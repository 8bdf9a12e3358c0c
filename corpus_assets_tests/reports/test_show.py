import json
import pickle

import pytest

from corpus_assets import open_pack
from corpus_assets_tests.golden.recipes import PAIR_FILES, PAIRS, PARALLEL
from corpus_assets_tests.reports.layouts import PACKS
from corpus_assets_tests.workshop import CHECKOUT, SPECIALS

CHAT = {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Né"}]}
SPELT = "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\nNé<|im_end|>"


def spelt(ids):
    """What the tokenizer of bytes means by these ids."""
    pieces = (
        SPECIALS[i].encode() if i < len(SPECIALS) else bytes([i - len(SPECIALS)]) for i in ids
    )
    return b"".join(pieces).decode(errors="replace")


@pytest.mark.parametrize("name", PACKS)
def test_a_row_of_each_layout(layouts, corpus, name):
    pack = layouts.folder / name
    if name in ("text", "jsonl"):
        shown = corpus("show", pack, "--row", 2, "--json").json
        (span,) = shown["spans"]
        assert shown["text"] == layouts.records[span["source"], span["origin"]]
        assert shown["ids"] is shown["mask"] is None
        assert "text │" in corpus("show", pack, "--row", 2).out
        return
    rows = open_pack(pack, "val")
    for row in (1, len(rows) - 1):
        shown = corpus("show", pack, "--row", row, "--split", "val", "--json").json
        assert list(shown) == ["text", "ids", "mask", "spans"]
        assert (shown["ids"], shown["mask"]) == (rows[row].tolist(), rows.mask(row).tolist())
        assert shown["text"] == rows.decode(row) == spelt(shown["ids"])
        assert [s["start"] + s["length"] for s in shown["spans"]] == list(rows.boundaries(row)[1:])
        out = corpus("show", pack, "--row", row, "--split", "val").out
        assert "\x1b" not in out
        for span in shown["spans"]:
            held = shown["ids"][span["start"] :][: span["length"]]
            text = layouts.records[span["source"], span["origin"]].encode()
            whole = [byte + len(SPECIALS) for byte in text]
            whole = [0, *whole] if name in ("llmc",) else [*whole, 0]
            assert held == whole[span["offset"] :][: span["length"]]
            assert span["origin"] in out
    assert "past its end" in corpus("show", pack, "--row", 10**6, status=2).err


@pytest.fixture
def chat(shop):
    shop.jsonl("a.jsonl", [CHAT])
    source = {"files": "a.jsonl", "messages": "messages", "loss": "assistant"}
    shop.recipe({"a": source | {"chat_template": "chatml"}})
    shop.build()
    return shop.pack().folder


def test_the_mask_and_the_padding_show_without_colour(chat, corpus):
    lines = [line.strip() for line in corpus("show", chat, "--row", 0).out.splitlines()]
    assert lines[0] == "Row 0 of train: 64 tokens, 4 with loss."
    assert lines[3:7] == [
        "no loss │ <|im_start|>user↵",
        "no loss │ Hi<|im_end|>↵",
        "no loss │ <|im_start|>assistant↵",
        "loss │ Né<|im_end|>",
    ]
    padding = list(open_pack(chat)[0]).count(1)
    assert lines[-2:] == [
        f"Padding  positions {64 - padding} to 63",
        f"no loss │ <|pad|>, {padding} times",
    ]


def test_rows_that_have_decoded_still_go_to_a_worker(chat):
    rows = open_pack(chat)
    assert rows.decode(-1).startswith(SPELT)
    assert pickle.loads(pickle.dumps(rows)).decode(0) == rows.decode(0)


@pytest.mark.slow
def test_the_older_tokenizers_shows_the_same(shop, chat, corpus):
    python = CHECKOUT / ".venv-transformers/bin/python"
    if not python.exists():
        pytest.skip("There is no environment with transformers.")
    assert shop.run("show", chat, python=python).stdout == corpus("show", chat).out
    assert json.loads(shop.run("show", chat, "--json", python=python).stdout)["text"].startswith(
        SPELT
    )


def test_each_side_of_a_pair_has_its_own_words(shop, corpus):
    for file, content in PAIR_FILES.items():
        shop.write(file, content)
    packs = {"main": {"format": "recordio", "shuffle": False}}
    shop.recipe({"a": PARALLEL}, tokenizer={"train": "words"}, packs=packs, shards=1)
    shop.build()
    assert open_pack(shop.pack().folder).decode(1) == "\n\n".join(PAIRS[1])
    words = corpus("show", shop.pack().folder, "--row", 1).words
    assert words.endswith("source │ {} target │ {}".format(*PAIRS[1]))
