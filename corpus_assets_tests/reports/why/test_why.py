from collections import Counter

import pytest

from corpus_assets import DataError, documents, open_pack
from corpus_assets.pipeline.gc import collect
from corpus_assets.reports.finished_build import FinishedBuild
from corpus_assets.reports.trace import Tracer
from corpus_assets.reports.why.fates import find_id
from corpus_assets_tests.workshop import EOS, byte_ids, prose

QUESTION = "A farmer has twelve hens and each of them lays three eggs a week so how many is that"


def build_every_fate(shop):
    """Gives the fate that each record was written to meet."""
    good = prose(12, words=200)
    rows = [
        *((text, "kept") for text in good),
        ("too short", "gopher_quality.min_words"),
        (" ", "empty"),
        (good[0], "duplicate.exact"),
        (good[1] + " With one more line.", "duplicate.near"),
        (f"{prose(1, seed=2)[0]} {QUESTION.upper()}", "contaminated.sums"),
    ]
    web = [{"text": text, "score": 5} for text, _ in rows] + [{"text": "low", "score": 1}]
    path = shop.jsonl("web.jsonl", web)
    path.write_text(path.read_text() + "{broken\n")
    shop.jsonl("more.jsonl", [good[2], *prose(2, seed=3)])
    chats = [[{"role": "user", "content": word}] for word in ("fine", "refused")]
    shop.jsonl("chat.jsonl", [{"messages": turns} for turns in chats])
    shop.write(
        "chat.jinja",
        "{% if messages[0].content == 'refused' %}{{ raise_exception('No, a@mail.org') }}"
        "{% endif %}{{ messages[0].content }}",
    )
    shop.jsonl("sums.jsonl", [QUESTION])
    lenient = {"max_bad_rows": 0.6}
    sources = {
        "web": {"files": "web.jsonl", "where": "score > 3", "clean": ["gopher_quality"], **lenient},
        "more": "more.jsonl",
        "chat": {"files": "chat.jsonl", "messages": "messages", "chat_template": "chat.jinja"}
        | lenient,
    }
    benchmarks = {"sums": {"files": "sums.jsonl"}}
    shop.recipe(
        sources,
        dedup="near",
        decontaminate=benchmarks,
        holdout={"val": 0.3},
        packs={"main": {"seq_len": 64, "packing": "concat"}},
    )
    shop.build(piece_bytes=4096)
    fates = {
        "web": [*(fate for _, fate in rows), "where", "bad_row.json"],
        "more": ["duplicate.exact", "kept", "kept"],
        "chat": ["kept", "bad_row.template"],
    }
    return {(s, f"{s}.jsonl:{n}"): fate for s in fates for n, fate in enumerate(fates[s], 1)}


def test_every_document_gets_the_fate_that_the_ledger_counted(shop):
    expected = build_every_fate(shop)
    build, pack = FinishedBuild(shop.graph().project), shop.pack()
    told = {source: Counter() for source in pack.ledger}
    for (source, doc_id), fate in expected.items():
        (match,) = find_id(build, doc_id)
        assert (match.fate.source, match.fate.fate) == (source, fate)
        told[source][fate] += 1
        if fate == "kept":
            assert (source, doc_id, 0) in pack.documents(match.fate.split)
            (span,) = match.fate.packs["main"].spans
            tracer = Tracer(pack.folder, match.fate.split)
            assert tracer.at_position(span.shard, span.position).origin == doc_id
            assert doc_id in [each.origin for each in tracer.in_row(None, span.row)]
    assert told == {
        source: Counter(entry["dropped"], kept=entry["kept"])
        for source, entry in pack.ledger.items()
    }


def test_the_rule_the_twin_and_the_benchmark_item_are_named(shop, corpus):
    build_every_fate(shop)
    (short,) = corpus("why", "--text", "too short", "--json").json
    assert (short["value"], short["threshold"]) == (2, 50)
    assert "measured 2, under the minimum of 50" in corpus("why", "--id", "web.jsonl:13").out
    kept, copy = corpus("why", "--text", prose(12, words=200)[2][:60], "--json").json
    assert (kept["fate"], copy["source"]) == ("kept", "more")
    assert copy["kept_instead"] == {"source": "web", "doc_id": "web.jsonl:3"}
    (near,) = corpus("why", "--text", "With one more line", "--json").json
    assert near["kept_instead"]["doc_id"] == "web.jsonl:2"
    assert near["similarity"] == pytest.approx(196 / 200, abs=0.01)
    shown = corpus("why", "--text", "FARMER").words.replace("│ ", "")
    assert "The benchmark item: sums.jsonl:1" in shown and QUESTION in shown
    (refused,) = corpus("why", "--id", "chat.jsonl:2", "--json").json
    assert "No, " in refused["detail"] and "a@" not in refused["detail"]
    assert corpus("why", "--text", ".*", "--json").json == []
    assert "No document that was read contains" in corpus("why", "--text", "absent").out
    assert "15 documents match" in corpus("why", "--text", " and ", "--source", "web").out


def test_a_pack_says_why_it_left_a_kept_document_out(shop, corpus):
    shop.jsonl("a.jsonl", ["x" * 100, *(f"short {n}" for n in range(9))])
    shop.jsonl("b.jsonl", ["other"])
    packs = {
        "mix": {"mix": {"b": 1}},
        "doc_tokens": {"doc_tokens": {"max": 50}},
        "overlong": {"packing": "best_fit", "overlong": "drop"},
        "budget": {"tokens": 1, "mix": {"a": 1, "b": 1000}},
        "twice": {"mix": {"a": 1}, "max_epochs": 2},
    }
    shop.recipe(
        {"a": "a.jsonl", "b": "b.jsonl"}, packs={n: p | {"seq_len": 64} for n, p in packs.items()}
    )
    shop.build()
    (found,) = corpus("why", "--id", "a.jsonl:1", "--json").json
    assert [span["epoch"] for span in found["packs"].pop("twice")["spans"]] == [0, 1]
    assert {name: each["left_out"] for name, each in found["packs"].items()} == {
        name: name for name in packs if name != "twice"
    }
    assert corpus("why", "--id", "a.jsonl:1").out.count("Not in pack") == 4


def test_redacted_documents_are_found_either_way_and_shown_redacted(shop, corpus):
    shop.write("in/ann@mail.org .txt", "Write to bob@mail.org today. \x1b]0;title\x07")
    shop.recipe({"a": {"files": "in", "clean": ["redact_pii"]}})
    shop.build()
    (origin,) = (key[1] for key in shop.pack().documents())
    assert "ann@" not in origin
    for query in (["--text", "bob@mail"], ["--id", origin], ["--id", "in/ann@mail.org .txt"]):
        (found,) = corpus("why", *query, "--json").json
        assert (found["fate"], found["origin"]) == ("kept", origin)
        shown = corpus("why", *query).out
        assert "@mail" not in shown and "\\x1b]0;title\\x07" in shown


def test_a_passage_leads_to_its_document_and_all_its_places(shop, corpus):
    paragraphs = prose(3, words=10)
    shop.write("book.txt", "\n\n".join(paragraphs))
    source = {"files": "book.txt", "chunk": {"words": 10}}
    shop.recipe({"a": source}, packs={"main": {"packing": "none"}})
    shop.build()
    (found,) = corpus("why", "--id", "book.txt#2", "--json").json
    rows = open_pack(shop.pack().folder)
    assert [rows[span["row"]].tolist() for span in found["packs"]["main"]["spans"]] == [
        [*byte_ids(paragraph), EOS] for paragraph in paragraphs
    ]
    for query in (["--id", "book.txt#2"], ["--text", paragraphs[1][:30]]):
        assert corpus("why", *query).out.splitlines()[2].startswith("  In pack main: passage 2,")


def test_it_answers_for_the_last_build_and_never_for_half_of_one(shop, corpus):
    shop.jsonl("a.jsonl", [*prose(3), "short"])
    shop.recipe({"a": "a.jsonl"})
    assert "has not been built" in corpus("why", "--id", "x", status=1).err
    assert "one of --text" in corpus("why", status=2).err
    shop.build()
    shop.recipe({"a": {"files": "a.jsonl", "clean": ["gopher_quality"]}})
    assert corpus("why", "--text", "short", "--json").json[0]["fate"] == "kept"
    shop.build(assets=["pool/a"])
    assert corpus("why", "--text", "short", "--json").json[0]["fate"] == "kept"
    shop.build(assets=["pool/a", "signatures/a", "dedup"])
    assert corpus("why", "--text", "short", "--json").json[0]["fate"] == "gopher_quality.min_words"
    shop.recipe({"a": "a.jsonl"}, name="new")
    shop.build(assets=["source/a"])
    assert "did not finish" in corpus("why", "--text", "short", status=1).err


@pytest.mark.parametrize("fault", ["an edit", "a bad file", "another tokenizer"])
def test_after_a_failure_and_gc_the_last_good_build_is_inspected(shop, corpus, fault):
    texts, packs = prose(5), {"main": {"seq_len": 64, "append": True}}
    shop.jsonl("in/a.jsonl", texts)
    shop.recipe({"a": "in"}, packs=packs)
    shop.build()
    before = corpus("why", "--id", "a.jsonl", "--json")
    assert len(before.json) == 5 and "last good" not in before.err
    shop.jsonl("in/b.jsonl", [{"body": "x"}] if fault == "a bad file" else prose(2, seed=1))
    if fault == "an edit":
        shop.jsonl("in/a.jsonl", ["edited", *texts[1:]])
    if fault == "another tokenizer":
        shop.recipe({"a": "in"}, packs=packs, tokenizer={"train": "bpe", "vocab_size": 300})
    for _ in range(2):
        with pytest.raises(DataError):
            shop.build()
        collect(shop.graph().project.data, 0)
    assert sorted(documents(shop.path, shop.data).collect()["text"]) == sorted(texts)
    after = corpus("why", "--id", "a.jsonl", "--json")
    assert "The last build failed, so this is about the last good one" in after.err
    assert after.json == before.json
    page = (shop.root / corpus("report", "--json").json["report"]).read_text()
    assert "about the last good one" in page and shop.pack().manifest["id"] in page


def test_a_file_is_found_by_its_name(shop, corpus):
    shop.jsonl("in/notes.jsonl", ["the only one"])
    shop.write("in/notes.txt", "some notes")
    shop.write("in/my_notes.txt", "other notes")
    shop.recipe({"a": "in"})
    shop.build()
    for name in ("notes.txt", "in/notes.txt", "in/notes.jsonl"):
        (found,) = corpus("why", "--id", name, "--json").json
        assert found["origin"].removesuffix(":1") == f"in/{name.removeprefix('in/')}"


def test_a_twin_in_an_earlier_pack_is_told_of(shop, corpus):
    (text,) = prose(1, words=200)
    shop.jsonl("a.jsonl", [text])
    shop.recipe({"a": "a.jsonl"}, name="old")
    shop.build()
    shop.jsonl("b.jsonl", [f"{text} With one more line.", *prose(2, seed=1)])
    packs = {"main": {"seq_len": 64, "after": str(shop.pack(recipe="old").folder)}}
    shop.recipe({"b": "b.jsonl"}, dedup="near", packs=packs)
    shop.build()
    told = corpus("why", "--id", "b.jsonl:1").words
    assert 'Dropped as duplicate.near: it is like a document of a pack under "after".' in told
    page = (shop.root / corpus("report", "--json").json["report"]).read_text()
    assert "<span>it is like a document of a pack" in page


def test_every_dropped_text_is_found_and_shown(shop, corpus):
    texts = [prose(1, seed=n, words=10 + n)[0] for n in range(8)]
    shop.jsonl("a.jsonl", [*texts, *prose(1, seed=9)])
    shop.recipe({"a": {"files": "a.jsonl", "clean": ["gopher_quality"]}})
    shop.build()
    stored = [row["text"] for row in shop.stored("pool/a", "dropped.parquet")]
    assert stored == [texts[0], None, None, texts[3], None, None, None, texts[7]]
    shown = corpus("why", "--text", texts[1][4:30]).words
    assert "gopher_quality.min_words" in shown and texts[1][:40] in shown
