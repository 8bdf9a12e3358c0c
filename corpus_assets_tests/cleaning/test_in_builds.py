import pyarrow.parquet as pq
import pytest

from corpus_assets.cleaning.stage import heavy_loss
from corpus_assets.errors import DataError, RecipeError
from corpus_assets.pipeline.last_build import LastBuild
from corpus_assets_tests.cleaning.redaction.test_redaction import AWS_ID
from corpus_assets_tests.workshop import byte_text, prose

EMAIL = "jo.private@example.com"


def test_a_new_threshold_rereads_no_source(shop):
    shop.jsonl("a.jsonl", prose(3, words=60) + prose(2, seed=1, words=90))
    for min_words, kept in ((50, 5), (70, 2)):
        clean = [{"gopher_quality": {"min_words": min_words}}]
        shop.recipe({"web": {"files": "a.jsonl", "clean": clean}})
        summary = shop.build()
        assert shop.pack().ledger["web"]["kept"] == kept
    assert "pool/web" in summary.built and "source/web" not in summary.built


@pytest.mark.parametrize(
    ("step", "name", "content"),
    [
        ({"call": "mine:f"}, "mine.py", 'def f(frame): return frame["text"] != "{}"'),
        ({"blocklist": {"words": "words.txt"}}, "words.txt", "{}"),
    ],
)
def test_an_edited_file_of_a_step_rebuilds_the_pool(shop, step, name, content):
    shop.jsonl("a.jsonl", ["one", "two"])
    shop.recipe({"web": {"files": "a.jsonl", "clean": [step]}})
    for dropped, kept in (("one", "two"), ("two", "one")):
        shop.write(name, content.format(dropped))
        shop.build()
        assert shop.pack().texts() == [kept]
    assert not shop.build().built


def test_a_step_that_cannot_run_is_refused_with_its_line_before_any_work(shop):
    shop.jsonl("a.jsonl", ["one"])
    shop.recipe({"web": {"files": "a.jsonl", "clean": ["copied_target"]}})
    with pytest.raises(RecipeError, match=r"copied_target.*recipe.yaml, line 5"):
        shop.build()
    assert not list(shop.data.rglob("documents.parquet"))


def test_what_is_redacted_is_nowhere_in_a_pack(shop):
    both = f"{EMAIL} {AWS_ID}"
    call = {"type": "function", "function": {"name": "send", "arguments": {"to": both}}}
    turns = [
        {"role": "user", "name": EMAIL, "content": f"Write to {both}"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": f'{{"sent": "{both}"}}'},
    ]
    tools = [{"type": "function", "function": {"name": "send", "description": both}}]
    common = {"id": both, "path": both, "note": {"by": [both]}, "author": EMAIL}
    shop.jsonl(f"{EMAIL}/chat.jsonl", [{"messages": turns, "tools": tools, **common}])
    shop.jsonl(f"{EMAIL}/text.jsonl", [{"text": both, **common}])
    options = {"id": "id", "path": "path", "keep": ["note"], "group": "author"}
    options["clean"] = ["redact_pii", "redact_secrets"]
    chats = {"messages": "messages", "tools": "tools", "chat_template": "chatml"}
    sources = {
        "chat": {"files": "*/chat.jsonl", **chats, **options},
        "text": {"files": "*/text.jsonl", "fim": 1, **options},
    }
    shop.recipe(
        sources, packs={"main": {"seq_len": 999}, "table": {"format": "parquet", "seq_len": 999}}
    )
    shop.build()
    seen = [byte_text(ids) for ids in shop.pack().documents().values()]
    assert len(seen) == 2 and any(text.count("<SECRET>") == 4 for text in seen)
    for path in filter(lambda path: path.is_file(), (shop.data / "packs").rglob("*")):
        is_table = path.suffix == ".parquet"
        seen.append(str(pq.read_table(path).to_pylist() if is_table else path.read_bytes()))
    assert not [text for text in seen if EMAIL in text or AWS_ID in text]


def test_a_build_warns_where_english_rules_meet_chinese(shop):
    shop.jsonl("zh.jsonl", [f"今天早上天气很冷，第{n}天。" for n in range(40)] + prose(1))
    shop.jsonl("en.jsonl", ["Too short.", *prose(3, seed=1)])
    shop.recipe({n: {"files": f"{n}.jsonl", "clean": ["gopher_quality"]} for n in ("zh", "en")})
    shop.build(piece_bytes=500)
    outputs = LastBuild(shop.graph().project.data, "recipe").outputs()
    (warning,) = outputs.one("dedup").stats["warnings"]
    assert '40 of the 41 documents of source "zh"' in warning
    assert "gopher_quality.min_words" in warning


@pytest.mark.parametrize(
    ("own", "other", "pack", "fails"),
    [
        ({}, {}, {}, False),
        ({}, {}, {"mix": {"en": 1}}, False),
        ({}, {}, {"mix": {"en": 1, "zh": 1}}, True),
        ({"into": "val"}, {}, {}, True),
        ({}, {"into": "val"}, {}, True),
    ],
)
def test_a_source_that_cleaning_empties_fails_where_it_is_needed(shop, own, other, pack, fails):
    shop.jsonl("zh.jsonl", ["今天早上天气很冷。"])
    shop.jsonl("en.jsonl", prose(3))
    zh = {"files": "zh.jsonl", "clean": [{"length": {"min_words": 2}}], **own}
    sources = {"zh": zh, "en": {"files": "en.jsonl", **other}}
    shop.recipe(sources, packs={"main": {"seq_len": 64, **pack}})
    if fails:
        with pytest.raises(DataError, match=r'"zh" is empty.*length.min_words \(1\).*line 5'):
            shop.build()
        assert not (shop.data / "packs").exists()
    else:
        shop.build()
        assert shop.pack().ledger["zh"]["dropped"] == {"length.min_words": 1}


def test_the_warning_begins_over_95_percent():
    assert heavy_loss("a", 100, {"length.min_words": 95}) is None
    assert heavy_loss("a", 0, {}) is None
    assert "by b.c (50), a.b (46)" in heavy_loss("a", 100, {"a.b": 46, "b.c": 50})


def test_a_pool_without_steps_is_that_of_a_step_that_changes_nothing(shop):
    shop.jsonl("a.jsonl", ["één", "two", " "])
    shop.recipe({"bare": "a.jsonl", "idle": {"files": "a.jsonl", "clean": ["redact_secrets"]}})
    shop.build()
    outputs = LastBuild(shop.graph().project.data, "recipe").outputs()
    (bare,), (idle,) = outputs.all("pool/bare"), outputs.all("pool/idle")
    assert (bare.stats["documents"], bare.stats["bytes"]) == (2, 8)
    assert bare.digest == idle.digest
