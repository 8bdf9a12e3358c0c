"""Which text draws a document's split, and the warning when documents change split."""

import json
import re
from collections import Counter

import pytest
import xxhash

from corpus_assets.cli.main import main
from corpus_assets.packs.pack import Pack
from corpus_assets.reports.verify.pack import verify_pack
from corpus_assets_tests.workshop import prose

TEXTS = [f"{text}  Write to desk{n}@example.org." for n, text in enumerate(prose(60, words=6))]
SHOUT = {"call": "edits:shout"}
EDITS = ["normalize", "redact_pii", {"regex": {"replace": {"a": "o"}}}, SHOUT]
MOVED = "Documents changed split"


def drawn(text, share=0.3, seed=0):
    """The first release's draw, in plain integers."""
    key = (xxhash.xxh3_128_intdigest(text.encode()) >> 64) ^ xxhash.xxh3_64_intdigest(
        f"{seed}:split".encode()
    )
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        key = (key ^ key >> shift) * factor % 2**64
    return "val" if ((key ^ key >> 31) >> 11) / 2**53 < share else "train"


def splits(shop, source=(), piece_bytes=None, **options):
    """Builds, and gives the split of each line of the input that was kept."""
    shop.write("edits.py", "def shout(frame):\n    return frame['text'].str.to_uppercase()\n")
    web = {"files": "a.jsonl", **dict(source)}
    shop.recipe({"web": web}, **{"holdout": {"val": 0.3}, **options})
    shop.build(piece_bytes)
    return {
        int(origin.rpartition(":")[2]) - 1: split
        for split in shop.pack().manifest["splits"]
        for _, origin, _ in shop.pack().documents(split)
    }


def moves(before, after):
    both = before.keys() & after.keys()
    return Counter(f"from {before[n]} to {after[n]}" for n in both if before[n] != after[n])


def warned(text):
    return {move: int(n) for n, move in re.findall(r"(\d+) (from \w+ to \w+)", text)}


@pytest.mark.parametrize("edit", EDITS, ids=str)
def test_no_step_moves_a_document_and_nothing_is_warned_of(shop, caplog, edit):
    shop.jsonl("a.jsonl", TEXTS)
    expected = dict(enumerate(map(drawn, TEXTS)))
    assert splits(shop) == expected
    # Rows are dropped before and after the edit, and the file is cut into several parts.
    steps = [{"regex": {"drop": r"desk1\d"}}, edit, {"regex": {"drop": "(?i)^the b"}}]
    kept = splits(shop, {"clean": steps}, piece_bytes=1500)
    assert 30 < len(kept) < 50 and kept.items() <= expected.items()
    assert not set(shop.pack().texts("val")) & set(TEXTS)
    assert MOVED not in caplog.text


def test_a_pack_that_names_split_by_opens_and_grows(shop):
    shop.jsonl("a.jsonl", TEXTS)
    before = splits(shop, packs={"main": {"seq_len": 64, "append": True}})
    manifest = Pack.open(folder := shop.pack().folder).manifest
    named = manifest.replaced(recipe=manifest.written_recipe | {"split_by": "cleaned"})
    named = named.sealed(manifest.sha256)
    (folder / "manifest.json").write_text(named.text)
    folder.rename(folder.with_name(named.id))
    (folder.parent / "latest").unlink()
    (folder.parent / "latest").symlink_to(named.id)
    assert not verify_pack(folder.parent).problems
    shop.jsonl("a.jsonl", [*TEXTS, *(f"{text} And more." for text in TEXTS)])
    shop.build()
    assert shop.pack().manifest["appended_to"] == named.id
    assert {TEXTS[n] for n, split in before.items() if split == "val"} <= set(
        shop.pack().texts("val")
    )


def test_input_that_cleans_to_the_same_pool_is_still_drawn_as_read(shop):
    for texts in (TEXTS, [text.title() for text in TEXTS]):
        shop.jsonl("a.jsonl", texts)
        assert splits(shop, {"clean": [SHOUT]}) == dict(enumerate(map(drawn, texts)))


@pytest.mark.parametrize("holds", ["chat", "pair"])
def test_chats_and_pairs_stay_too(shop, holds):
    turns = [{"role": "user", "content": "{a}"}, {"role": "assistant", "content": "{b}"}]
    source = {
        "chat": {"messages": turns, "chat_template": "chatml"},
        "pair": {"parallel": {"source": "a", "target": "b"}},
    }[holds]
    shop.jsonl("a.jsonl", [{"a": "Well?", "b": text} for text in TEXTS])
    packs = {"main": {"format": "parquet", "packing": "none"}}

    def held_out(steps):
        web = {"files": "a.jsonl", "clean": steps, **source}
        shop.recipe({"web": web}, holdout={"val": 0.3}, packs=packs)
        shop.build()
        spans = shop.stored("shards/main", "val/00000.spans.parquet")
        return {s["origin"] for s in spans + shop.stored("shards/main", "val/00001.spans.parquet")}

    assert len(before := held_out([])) > 5 and held_out(["redact_pii"]) == before


def test_a_group_draws_as_it_was_read_though_redaction_makes_all_alike(shop):
    rows = [{"text": text, "by": f"desk{n % 20}@example.org"} for n, text in enumerate(TEXTS)]
    shop.jsonl("a.jsonl", rows)
    found = splits(shop, {"group": "by", "keep": ["by"], "clean": ["redact_pii"]})
    assert found == {n: drawn(row["by"]) for n, row in enumerate(rows)}


@pytest.mark.parametrize("dedup", ["exact", "near", "none"])
def test_what_cleaning_makes_alike_neither_moves_nor_lies_in_two_splits(shop, dedup):
    texts = [f"The same words stand{' ' * n} here." for n in range(30)]
    shop.jsonl("a.jsonl", texts)
    first = drawn(texts[0])
    same = [n for n, text in enumerate(texts) if drawn(text) == first]
    found = splits(shop, {"clean": ["normalize"]}, dedup=dedup)
    assert found == dict.fromkeys(same if dedup == "none" else [0], first)
    dropped = {"leak": 30 - len(same)} if dedup == "none" else {"duplicate.exact": 29}
    assert shop.pack().ledger["web"]["dropped"] == dropped


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ({}, {"seed": 1}),
        ({}, {"holdout": {}}),
        ({}, {"holdout": {"test": 0.1, "val": 0.3}, "dedup": "near"}),
        ({"text": "Note: {text}"}, {}),
        ({"group": "by"}, {}),
    ],
)
def test_the_warning_counts_the_documents_that_moved(shop, caplog, source, options):
    shop.jsonl("a.jsonl", [{"text": text, "by": n % 9} for n, text in enumerate(TEXTS)])
    before, after = splits(shop), splits(shop, source, **options)
    assert warned(caplog.text) == moves(before, after) != {}
    caplog.clear()
    shop.build()
    assert MOVED not in caplog.text


@pytest.mark.parametrize("leaks", ["drop", "keep"])
def test_lines_that_come_and_go_move_nothing(shop, caplog, leaks):
    copies = [{"text": "The licence.", "by": n} for n in range(10)]
    options = {"source": {"group": "by"}, "dedup": "none", "leaks": leaks}
    for texts in (TEXTS[20:], TEXTS, TEXTS[::-1][10:]):
        shop.jsonl("a.jsonl", [*({"text": text, "by": None} for text in texts), *copies])
        splits(shop, **options)
    assert MOVED not in caplog.text


@pytest.mark.parametrize(
    ("steps", "change", "is_warned"),
    [
        ([], "seed: 1", True),
        ([SHOUT], "dedup: none", False),
    ],
)
def test_plan_warns_beforehand(shop, capsys, monkeypatch, steps, change, is_warned):
    monkeypatch.setattr("corpus_assets.cli.main.show_messages", lambda: None)
    shop.jsonl("a.jsonl", TEXTS)
    splits(shop, {"clean": steps})
    shop.path.write_text(f"{shop.path.read_text()}{change}\n")
    with pytest.raises(SystemExit, match="0"):
        main(["plan", str(shop.path), "--data", str(shop.data), "--json"])
    warnings = json.loads(capsys.readouterr().out)["warnings"]
    assert any("may change split" in warning for warning in warnings) == is_warned
