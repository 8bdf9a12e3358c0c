"""A generated source beside its parent: splits, phases, shapes, and what the commands say of it."""

import json
import random

import pytest

from corpus_assets.reports.verify.pack import verify_pack
from corpus_assets_tests.asking.lessons import REWRITE, by_source, lesson, pages, write_recipe
from corpus_assets_tests.workshop import prose


def sides(pack, source):
    return {s: set(by_source(pack, s)[source].values()) for s in pack.manifest["splits"]}


@pytest.mark.parametrize(
    ("holdout", "group"), [("30%", None), ("11 docs", None), ("3 groups", "site"), ("30%", "site")]
)
def test_a_rewrite_lies_in_its_parents_split(shop, model, holdout, group):
    texts = pages(48)
    rows = [{"text": f"{text}  ", "site": n % 12} for n, text in enumerate(texts)]
    shop.jsonl("web/a.jsonl", rows)
    again = {"again": {"from": "lessons", "generate": {"ask": "teacher", "prompt": REWRITE}}}
    web = {"group": group, "clean": ["normalize"]}
    write_recipe(
        shop, model, web, {"clean": ["normalize"]}, holdout={"val": holdout}, sources=again
    )
    shop.build(piece_bytes=2000)
    parents = sides(shop.pack(), "web")
    assert all(parents.values())
    assert sides(shop.pack(), "lessons") == {s: set(map(lesson, t)) for s, t in parents.items()}
    assert sides(shop.pack(), "again") == {s: set(map(str.upper, t)) for s, t in parents.items()}
    write_recipe(shop, model, web, None, holdout={"val": holdout})
    shop.build()
    assert sides(shop.pack(), "web") == parents


def test_rewrites_are_cleaned_deduplicated_and_decontaminated(shop, model):
    texts, exam = prose(30, words=60), prose(2, seed=5, words=30)
    twins = [text.replace(".", " again.") for text in texts[10:]]
    shop.jsonl("web/a.jsonl", [*texts, *twins, exam[0]])
    shop.jsonl("exam.jsonl", exam)
    odd = {texts[0]: "Short.", texts[1]: texts[1], texts[2]: f"So: {exam[1]}"}
    odd |= dict(zip(twins, prose(20, seed=7), strict=True))
    model.reply = lambda prompt: odd.get(page := prompt[9:], lesson(page))
    options = {"dedup": "near", "decontaminate": {"exam": {"files": "exam.jsonl"}}}
    clean = {"clean": [{"length": {"min_characters": 20}}]}
    write_recipe(shop, model, (), clean, holdout={"val": "50%"}, **options)
    shop.build()
    dropped = shop.pack().ledger["lessons"]["dropped"]
    assert 0 < dropped.pop("leak") < 20
    assert dropped == {"length.min_characters": 1, "duplicate.exact": 1, "contaminated.exam": 2}
    parents, children = sides(shop.pack(), "web"), sides(shop.pack(), "lessons")
    for split, other in (("train", "val"), ("val", "train")):
        kin = (odd[twin] for twin in twins if twin.replace(" again.", ".") in parents[other])
        assert children[split].isdisjoint(kin)


@pytest.mark.parametrize("order", [("web", "lessons"), ("lessons", "web")])
def test_a_later_phase_takes_the_other_of_the_two_and_keeps_its_split(shop, model, order):
    shop.jsonl("web/a.jsonl", pages(40))
    packs = {"main": {"seq_len": 64, "mix": {order[0]: 1}}}
    lessons = () if order[0] == "lessons" else None
    write_recipe(shop, model, (), lessons, holdout={"val": "30%"}, packs=packs)
    shop.build()
    first = sides(shop.pack(), order[0])
    packs = {"next": {"seq_len": 64, "mix": {order[1]: 1}, "after": str(shop.pack().folder)}}
    lessons = () if order[1] == "lessons" else None
    write_recipe(shop, model, (), lessons, holdout={"val": "30%"}, packs=packs, seed=1)
    shop.build()
    found = {order[0]: first, order[1]: sides(shop.pack("next"), order[1])}
    assert found["lessons"] == {s: set(map(lesson, each)) for s, each in found["web"].items()}
    assert sum(map(len, found["web"].values())) == 40


def test_a_growing_pack_asks_about_new_documents_alone(shop, model):
    packs = {"main": {"seq_len": 64, "append": True}}
    write_recipe(shop, model, holdout={"val": "20%"}, packs=packs)
    for day in range(2):
        shop.jsonl(f"web/{day}.jsonl", pages(15, day))
        shop.build()
    parents = sides(shop.pack(), "web")
    assert sum(map(len, parents.values())) == len(model.requests) == 30
    assert sides(shop.pack(), "lessons") == {s: set(map(lesson, t)) for s, t in parents.items()}
    assert shop.pack().manifest["appended_to"] and not verify_pack(shop.pack().folder).problems


def test_a_limit_is_drawn_before_anything_is_asked(shop, model):
    shop.jsonl("web/a.jsonl", pages(40))
    for count in (5, 9):
        write_recipe(shop, model, lessons={"limit": f"{count} docs"})
        shop.build(piece_bytes=1000)
        assert shop.pack().ledger["lessons"]["kept"] == len(model.requests) == count


def test_the_commands_lead_to_the_parent_and_name_the_model(shop, model, corpus):
    texts = pages(12)
    shop.jsonl("web/a.jsonl", [{"text": text, "n": n} for n, text in enumerate(texts)])
    packs = {"main": {"seq_len": 64, "mix": {"lessons": 1}}}
    teacher = {"options": {"max_tokens": 100}}
    write_recipe(shop, model, {"keep": ["n"]}, {"where": "n < 10"}, teacher, packs=packs)
    planned = corpus("plan", "--json").json["requests"]["source/lessons"]
    assert (planned["count"], planned["answer_tokens"]) == (10, 1000)
    assert planned["prompt_tokens"] == pytest.approx(sum(map(len, texts[:10])) / 4, rel=0.4)
    assert not model.keys

    shown = corpus("preview", "--source", "lessons").words
    assert len(model.requests) == 3
    assert all(lesson(prompt[9:])[:40] in shown for prompt in model.answered)
    shop.build(assets=["source/web", "pool/web"])
    assert "source/lessons teacher 7 3" in corpus("plan").words
    shop.build()
    assert len(model.requests) == 10
    assert "Requests" not in corpus("plan").words

    folder = shop.pack().folder
    traced = corpus("trace", folder, "--row", 0, "--position", 3, "--json").json
    (parent,) = traced["parents"]
    assert traced["text"] == lesson(texts[int(parent["origin"].removeprefix("web/a.jsonl:")) - 1])
    assert (parent["source"], parent["model"]) == ("web", "stand-in")
    assert "Written by stand-in from web/a.jsonl:" in corpus("trace", folder, "--row", 0).words
    fates = corpus("why", "--id", "web/a.jsonl:12", "--json").json
    assert [(f["source"], f["fate"]) for f in fates] == [("web", "kept"), ("lessons", "where")]
    assert "The model stand-in wrote lessons, from" in (folder / "README.md").read_text()


def test_answers_become_chats(shop, model):
    shop.jsonl("web/a.jsonl", texts := pages(3))
    model.reply = lambda p: "No." if texts[2] in p else json.dumps({"q": f"{p[9:]}?", "a": "Yes."})
    turns = [
        {"role": "user", "content": "{answer.q}"},
        {"role": "assistant", "content": "{answer.a}"},
    ]
    packs = {"main": {"seq_len": 512, "mix": {"lessons": 1}}}
    write_recipe(shop, model, (), {"messages": turns, "chat_template": "chatml"}, packs=packs)
    shop.build()
    chats = by_source(shop.pack())["lessons"].values()
    assert set(chats) == {f"user\n{text}?\nassistant\nYes.\n" for text in texts[:2]}
    assert shop.pack().ledger["lessons"]["dropped"] == {"empty": 1}


def rows_of(pack, split="train"):
    files = sorted((pack.folder / split).glob("*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def test_answers_become_completions_and_preferences(shop, model):
    asked = [[{"role": "user", "content": text}] for text in pages(6)]
    shop.jsonl("web/a.jsonl", [{"turns": turns, "answer": "Known."} for turns in asked])
    model.reply = lesson
    shape = {"prompt": "prompt", "chat_template": "chatml"}
    web = shape | {"prompt": "turns", "keep": ["answer"]}
    generate = {"ask": "teacher", "prompt": ["prompt"]}
    solved = {"generate": generate, **shape, "completion": "answer"}
    ranked = {"from": "web", "generate": generate, **shape}
    ranked |= {"chosen": "parent_answer", "rejected": "answer"}
    packs = {name: {"format": "jsonl", "mix": {name: "1x"}} for name in ("lessons", "ranked")}
    write_recipe(shop, model, web, solved, sources={"ranked": ranked}, packs=packs)
    shop.build()
    assert sorted(map(str, (each["messages"] for each in model.requests))) == sorted(
        map(str, asked)
    )
    for name, key in (("lessons", "completion"), ("ranked", "rejected")):
        rows = rows_of(shop.pack(name))
        assert len(rows) == 6
        for row in rows:
            assert row.pop("chosen", None) in (None, [{"role": "assistant", "content": "Known."}])
            said = [{"role": "assistant", "content": lesson(row["prompt"][0]["content"])}]
            assert row[key] == said and row["prompt"] in asked


def test_a_written_prompt_lies_in_one_split(shop, model):
    shop.jsonl("web/a.jsonl", texts := pages(40))
    model.reply = lambda prompt: "What is it?" if prompt[9:] in texts[:30] else lesson(prompt)
    packs = {"main": {"format": "jsonl", "mix": {"lessons": "1x"}}}
    lessons = {"prompt": "answer", "completion": "text"}
    write_recipe(shop, model, (), lessons, holdout={"val": "30%"}, packs=packs)
    shop.build()
    train, val = ({row["prompt"] for row in rows_of(shop.pack(), s)} for s in ("train", "val"))
    assert "What is it?" in train and val and not train & val
    assert 0 < shop.pack().ledger["lessons"]["dropped"]["leak"] < 15


@pytest.mark.parametrize("seed", range(5))
def test_any_recipe_accounts_for_each_parent_and_leaks_none(shop, model, seed):
    rng, texts = random.Random(seed), pages(30)
    rows = [{"text": rng.choice(texts) + "\nMenu", "site": rng.randrange(8)} for _ in range(45)]
    for name in ("a", "me@example.com", "you@example.com"):
        shop.jsonl(f"web/{name}.jsonl", [rows.pop() for _ in range(15)])
    model.reply = lambda p: "" if len(p) % 7 == 0 else lesson(p[9:].removesuffix("\nMenu"))
    steps = ["normalize", "redact_pii", {"repeated_lines": 20}, {"length": {"min_words": 16}}]
    web, lessons = ({"clean": rng.sample(steps, rng.randrange(3))} for _ in range(2))
    web |= {"group": rng.choice([None, "site"]), "keep": ["site"], "dedup": rng.random() < 0.7}
    lessons |= {"where": rng.choice([None, "site > 1"]), "limit": rng.choice([None, "25 docs"])}
    options = {"holdout": {"val": rng.choice(["40%", "6 docs"])}, "shards": rng.randint(1, 3)}
    write_recipe(
        shop, model, web, lessons, seed=seed, dedup=rng.choice(["exact", "near"]), **options
    )
    shop.build(piece_bytes=rng.choice([500, None]))
    pack = shop.pack()
    assert not verify_pack(pack.folder).problems
    assert len(model.answered) == len(set(model.answered))
    pooled = len(shop.texts("pool/web"))
    assert pack.ledger["lessons"]["read"] == (min(pooled, 25) if lessons["limit"] else pooled)
    children = sides(pack, "lessons")
    assert any(children.values())
    for split, parents in sides(pack, "web").items():
        assert children[split] <= {lesson(text.removesuffix("\nMenu")) for text in parents}
