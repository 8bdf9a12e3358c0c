"""What a request finds, what it leaves, and what `verify --absent` then proves."""

import shutil
import sqlite3
from unittest.mock import Mock

import pytest

from corpus_assets.asking.cache import Journal
from corpus_assets.errors import DataError
from corpus_assets.forgetting.marks import Marks
from corpus_assets.orchestration.forget import plan_removal
from corpus_assets.orchestration.launched import _messages_to
from corpus_assets.pipeline.gc import collect
from corpus_assets.reports.forget.search import Asked
from corpus_assets.reports.verify.pack import verify_pack
from corpus_assets.sources.limit import trimming
from corpus_assets_tests.asking import lessons
from corpus_assets_tests.forgetting.traces import build_inline, edited, forget, traces
from corpus_assets_tests.stand_in_model import StandInModel
from corpus_assets_tests.workshop import Workshop, prose

TEXTS = prose(12)
VICTIM = TEXTS[4]


def found_in(folder, shop):
    problems = verify_pack(folder, Marks.read([shop.root / "recipe.forget"])).problems
    return [problem.message.split()[1] for problem in problems]


def test_the_command_shows_asks_and_clears_the_history_and_the_report(shop, corpus, monkeypatch):
    shop.jsonl("a.jsonl", [*TEXTS, edited(VICTIM)])
    shop.write("fussy.py", "def look(rows):\n    raise ValueError(rows['text'][4])\n")
    shop.recipe({"a": {"files": "a.jsonl", "clean": [{"call": "fussy:look"}]}}, shards=1)
    corpus("build", "--workers", 1, status=1)
    shop.recipe({"a": "a.jsonl"}, shards=1, dedup="near")
    corpus("build", "--workers", 1)
    corpus("report")
    shutil.copytree(old := shop.pack().folder, shop.root / "copy")
    assert {name.split("/")[0] for name in traces(shop.data, VICTIM)} == {
        "dagster",
        "packs",
        "reports",
        "store",
    }

    def events():
        with sqlite3.connect(shop.data / "dagster/history/runs/index.db") as database:
            return {number for (number,) in database.execute("SELECT id FROM event_logs")}

    history, phrase = events(), VICTIM[:30]
    listed = corpus("forget", "--text", phrase, "--dry-run", "--json").json
    assert [(d["origin"], d["copy"]) for d in listed["documents"]] == [
        ("a.jsonl:5", False),
        ("a.jsonl:13", True),
    ]
    assert listed["packs"] == [f"data/packs/recipe/main/{old.name}"]
    assert "No document" in corpus("forget", "--text", "no such words", "--yes", status=1).err
    assert "blank" in corpus("forget", "--text", " ", "--yes", status=2).err
    for answer, status in (("", 1), ("no\n", 1), ("y\n", 0)):
        assert old.exists() and not (shop.root / "recipe.forget").exists()
        monkeypatch.setattr("sys.stdin.readline", lambda answer=answer: answer, raising=False)
        shown = corpus("forget", "--text", phrase, "--workers", 1, status=status)
        assert phrase in shown.words and "Out of reach" in shown.out and "[y/N]" in shown.err
    assert traces(shop.data, VICTIM) == [] and events() > history
    corpus("forget", "--text", phrase, "--yes")
    assert len((shop.root / "recipe.forget").read_text().splitlines()) == 1
    assert corpus("why", "--id", "a.jsonl:13", "--json").json[0]["fate"] == "forgotten"
    assert "no copy of one" in corpus("verify", shop.pack().folder, "--absent", "recipe.forget").out
    assert "a.jsonl:5" in corpus("verify", "copy", "--absent", "recipe.forget", status=1).err
    corpus("verify", "copy", "--absent", "recipe.forgot", status=2)


def test_any_pack_shows_a_copy_in_its_own_contents(shop):
    shop.jsonl("a.jsonl", TEXTS)
    shop.recipe({"a": "a.jsonl"})
    shop.build()
    forget(shop, VICTIM)
    other, texts = Workshop(shop.root / "other"), [TEXTS[0], edited(VICTIM), TEXTS[1]]
    system = {"role": "system", "content": prose(1, seed=1, words=300)[0]}
    turns = [
        [system, {"role": "user", "content": "Hi"}, {"role": "assistant", "content": t}]
        for t in texts
    ]
    parted = (text.replace(" with ", " with\n\n") for text in texts)
    other.jsonl("b.jsonl", [{"text": t, "messages": m} for t, m in zip(parted, turns, strict=True)])
    for side, words in (("en", slice(40)), ("de", slice(40, None))):
        other.write(f"b.{side}", "".join(" ".join(t.split()[words]) + "\n" for t in texts))
    chat = {"messages": "messages", "chat_template": "chatml"}
    for source, formats in [
        ({"files": "b.jsonl"}, ["llmc", "nanogpt", "text"]),
        ({"files": "b.jsonl", "chunk": {"words": 40}}, ["npy"]),
        ({"files": "b.jsonl", **chat}, ["npy", "text"]),
        ({"parallel": {"source": "b.en", "target": "b.de"}}, ["recordio", "jsonl"]),
    ]:
        packs = {f: {"format": f} | ({"seq_len": 4096} if f == "npy" else {}) for f in formats}
        other.recipe({"b": source}, packs=packs, dedup="none")
        other.build()
        for name in packs:
            assert [origin[-2:] for origin in found_in(other.pack(name).folder, shop)] == [":2"], (
                source
            )


def test_a_text_that_only_an_old_pack_holds_is_found_there(shop):
    shop.recipe({"a": "a.jsonl"}, packs={"gone": {"seq_len": 64}})
    shop.jsonl("a.jsonl", TEXTS)
    shop.build()
    shop.recipe({"a": "a.jsonl"})
    for texts in (TEXTS[5:], TEXTS[6:]):
        shop.jsonl("a.jsonl", texts)
        shop.build()
    collect(shop.graph().project.data)
    note = shop.write(shop.pack("gone").folder / "notes.txt", "Mine.")
    assert all(name.startswith("packs/recipe/gone") for name in traces(shop.data, VICTIM))
    (found,) = forget(shop, VICTIM[50:80]).found.documents
    assert (found.origin, found.current) == ("a.jsonl:5", False)
    assert traces(shop.data, VICTIM) == [] and note.exists()
    assert len(list(shop.data.glob("packs/recipe/main/*/manifest.json"))) == 3  # with `latest`


@pytest.mark.parametrize("held_by", ["store", "jsonl", "text"])
def test_a_kept_column_is_searched_whatever_its_characters(shop, held_by):
    authors = ['Zoë "Q" Smith', "OFFICE\\jones", "Ann Lee\n1 Mill Lane", "Nobody"]
    shop.jsonl("a.jsonl", [{"text": t, "author": a} for t, a in zip(TEXTS, authors, strict=False)])
    packs = {"main": {"format": "jsonl" if held_by == "store" else held_by}}
    shop.recipe({"a": {"files": "a.jsonl", "keep": ["author"]}}, shards=1, packs=packs)
    shop.build()
    if held_by != "store":
        shop.jsonl("a.jsonl", [{"text": text, "author": "Nobody"} for text in TEXTS[3:]])
        shop.build()
        collect(shop.graph().project.data)
    found = plan_removal(shop.graph().project, Asked(authors[:3])).found
    assert sorted(each.origin for each in found.documents) == [f"a.jsonl:{n}" for n in (1, 2, 3)]
    found = plan_removal(shop.graph().project, Asked(["author", "Mill"], ["b.jsonl"])).found
    assert len(found.documents) == 1 and found.unmet == ["author", "b.jsonl"]


@pytest.mark.parametrize("pack", [{"format": "jsonl"}, {"format": "text"}, {"seq_len": 2048}])
def test_a_system_turn_that_only_an_old_pack_holds_is_found(shop, pack):
    def chat(n):
        said = {
            "system": f"You speak with customer number {n}0815.",
            "user": TEXTS[n],
            "assistant": "Yes.",
        }
        return {"messages": [{"role": role, "content": words} for role, words in said.items()]}

    source = {"files": "a.jsonl", "messages": "messages", "chat_template": "chatml"}
    shop.recipe({"a": source}, shards=1, packs={"main": pack})
    for count in (4, 3):
        shop.jsonl("a.jsonl", map(chat, range(count)))
        shop.build()
    collect(shop.graph().project.data)
    assert not plan_removal(shop.graph().project, Asked(["system"])).found.documents
    removal = forget(shop, "number 30815")
    assert [each.origin for each in removal.found.documents] == ["a.jsonl:4"]
    assert len(removal.packs) == 1 and not traces(shop.data, TEXTS[3])


def test_an_answer_whose_document_is_stored_no_more_goes_if_it_has_the_text(shop):
    shop.jsonl("a.jsonl", TEXTS[:3])
    shop.recipe({"a": "a.jsonl"})
    shop.build()
    journal = Journal(shop.graph().project.data, "answers/model")
    for n, text in enumerate(TEXTS[4:6]):
        journal.add({"key": f"k{n}", "parent": f"{n:016x}", "text": text})
    journal.save(last=True)
    assert not forget(shop, VICTIM[:40]).found.unmet
    assert not traces(shop.data, VICTIM) and traces(shop.data, TEXTS[5])


def test_a_line_that_held_another_document_before_names_only_todays(shop):
    shop.recipe({"a": "a.jsonl"})
    for texts in (TEXTS, TEXTS[::-1]):
        shop.jsonl("a.jsonl", texts)
        shop.build()
    for _ in range(2):
        forget(shop, id="a.jsonl:1")
        assert sorted(shop.pack().texts()) == sorted(TEXTS[:-1])


def test_nothing_is_read_again_and_a_limit_takes_the_same_rows(shop, monkeypatch):
    shop.jsonl("a.jsonl", TEXTS)
    shop.recipe({"a": {"files": "a.jsonl", "limit": "6 docs"}})
    shop.build()
    first, second, *rest = sorted(shop.pack().texts())
    monkeypatch.setattr(trimming, "read_piece", lambda *_: pytest.fail("it was read again"))
    for text in (first, second):
        forget(shop, text)
    assert sorted(shop.pack().texts()) == rest
    assert shop.pack().ledger["a"] == {"read": 6, "kept": 4, "dropped": {"forgotten": 2}}


def test_a_copy_that_only_cleaning_lays_bare_stays_out(shop, caplog):
    shop.jsonl("in/a.jsonl", TEXTS)
    shop.recipe({"a": {"files": "in", "clean": ["first_paragraph"]}})
    shop.build()
    forget(shop, VICTIM)
    shop.jsonl("in/b.jsonl", ["\n\n".join([VICTIM, *prose(3, seed=1)])])
    shop.build()
    assert (
        shop.pack().ledger["a"]["dropped"] == {"forgotten": 2} and '"corpus forget"' in caplog.text
    )
    assert not traces(shop.data / "packs", VICTIM)
    forget(shop)
    assert traces(shop.data, VICTIM) == []


def test_what_others_rest_on_stays_and_is_listed(shop):
    shop.jsonl("a.jsonl", TEXTS)
    shop.recipe({"a": "a.jsonl"}, name="first", dedup="near")
    shop.build()
    first = shop.pack(recipe="first").folder
    shop.jsonl("b.jsonl", TEXTS[3:] + prose(3, seed=1))
    shop.jsonl("exam.jsonl", [VICTIM])
    shop.recipe(
        {"b": "b.jsonl"},
        packs={"main": {"seq_len": 64, "after": str(first.relative_to(shop.root))}},
        decontaminate={"exam": {"files": "exam.jsonl"}},
        dedup="near",
    )
    shop.build()
    said = " ".join(forget(shop, VICTIM).out_of_reach)
    assert all(
        each in said for each in ('recipe "first"', 'benchmark "exam"', first.name, "b.jsonl:2")
    )
    assert not verify_pack(first).problems and not traces(shop.data / "store/earlier", VICTIM)
    assert shop.texts("source/exam") == [VICTIM] and len(shop.pack().texts()) == 3
    shop.recipe({"a": "a.jsonl"}, name="first", dedup="near")
    said = " ".join(forget(shop, VICTIM).out_of_reach)
    assert f"{first.name}, which stays because another" in said and first.exists()


def test_a_run_from_the_ui_logs_no_repeated_line(shop):
    shop.jsonl("a.jsonl", [f"{text}\n{VICTIM}" for text in prose(9, seed=1)])
    shop.recipe({"a": {"files": "a.jsonl", "clean": ["repeated_lines"]}})
    with _messages_to(run_log := Mock()):
        shop.build()
    assert "repeated_lines" in str(run_log.mock_calls)
    assert VICTIM[:30] not in str(run_log.mock_calls)


def test_a_trained_tokenizer_is_trained_again_unless_it_is_frozen(shop):
    shop.jsonl("a.jsonl", [*TEXTS, "Zyxwq " * 400])
    for name, freeze in (("loose", False), ("frozen", True)):
        shop.recipe({"a": "a.jsonl"}, tokenizer={"vocab_size": 300, "freeze": freeze})
        shop.data = shop.root / name
        (shop.root / "recipe.forget").unlink(missing_ok=True)
        shop.build()
        said = " ".join(forget(shop, "Zyxwq").out_of_reach)
        knows = "Zyxwq" in (shop.pack().folder / "tokenizer.json").read_text()
        assert knows == ("recipe.tokenizer.json" in said) == freeze
        assert not traces(shop.data, "Zyxwq " * 9)


def test_what_a_model_wrote_goes_with_its_parent(shop):
    shop.jsonl("web/a.jsonl", TEXTS)
    with StandInModel(lessons.teach) as model:
        lessons.write_recipe(shop, model)
        shop.build()
        assert any(
            name.startswith("answers/") for name in traces(shop.data, lessons.lesson(VICTIM))
        )
        asked = len(model.requests)
        assert [each.source for each in forget(shop, VICTIM).found.documents] == ["web", "lessons"]
        assert len(model.requests) == asked
    assert traces(shop.data, VICTIM) == traces(shop.data, lessons.lesson(VICTIM)) == []
    assert len(shop.pack().texts()) == 22


def test_a_build_that_began_before_does_not_bring_it_back(shop):
    shop.jsonl("a.jsonl", TEXTS)
    shop.recipe({"a": "a.jsonl"})
    shop.build()
    waiting = shop.graph().project
    assert not waiting.forgotten
    forget(shop, VICTIM)
    with pytest.raises(DataError, match="forgotten while this build waited"):
        build_inline(waiting)
    assert traces(shop.data, VICTIM) == []


def test_a_variant_keeps_out_what_its_base_forgot(shop):
    shop.jsonl("a.jsonl", TEXTS)
    shop.recipe({"a": "a.jsonl"})
    shop.build()
    forget(shop, VICTIM)
    shop.path = shop.write("more/small.yaml", "extends: ../recipe.yaml\nshards: 1\n")
    shop.build()
    assert len(shop.pack(recipe="small").texts()) == 11 and traces(shop.data, VICTIM) == []
