"""What servers really send. The bodies follow their sources and their documentation."""

import json
import math
import socket
import time

import pytest
from aiohttp import web

from corpus_assets.asking import client
from corpus_assets.errors import DataError, RecipeError
from corpus_assets.scoring.ratings import rating_in
from corpus_assets_tests.asking.lessons import by_source, pages, teach, write_recipe
from corpus_assets_tests.stand_in_model import StandInModel, completion, failure

KEY = "sk-not-a-real-key-1234"
LONG = "word " * 3000
REPLIES = {
    "plain": ("Fine.", "Fine."),
    "reasoning field": (completion("Fine 1.", reasoning_content="Hm."), "Fine 1."),
    "reasoning tags": ("<think>\nHm.\n</think>\n\nFine 2.", "Fine 2."),
    "reasoning that the template opened": ("Hm.\n</think>\nFine 3.", "Fine 3."),
    "parts": (
        completion([{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Fine 4."}]),
        "Fine 4.",
    ),
    "about tags": ("Write <think> and </think>.", "Write <think> and </think>."),
    "half a character": ("Fine \ud83d", "Fine \ufffd"),
    "sorry, and an answer": ("I can't help thinking so.", "I can't help thinking so."),
    "length": (completion("It beg", "length"), "model.cut_off"),
    "only reasoning": (completion(None, "length", reasoning="Hm"), "model.cut_off"),
    "endless reasoning": ("<think>Hm, hm", "model.cut_off"),
    "blank": (" \n", "model.empty"),
    "nothing after reasoning": ("<think>Hm.</think>", "model.empty"),
    "refusal field": (completion(None, refusal="No."), "model.refused"),
    "filter": (completion("It beg", "content_filter"), "model.refused"),
    "refusal in words": ("I'm sorry, but I can't help with that.", "model.refused"),
    "azure": (failure(400, "It triggered the content management policy"), "model.refused"),
    "vllm": (failure(400, "This model's maximum context length is 64 tokens."), "model.too_long"),
    "llama.cpp": (failure(400, "request exceeds the available context size"), "model.too_long"),
    "proxy": (web.Response(status=413), "model.too_long"),
    f"ollama {LONG}": (completion("Of the end.", read=2048), "model.too_long"),
}


def test_no_bad_answer_becomes_data(shop, model):
    model.reply = lambda prompt: REPLIES[prompt.removeprefix("Rewrite: ")][0]
    shop.jsonl("web/a.jsonl", list(REPLIES))
    write_recipe(shop, model)
    shop.build()
    found = by_source(shop.pack())["lessons"]
    for row in shop.stored("source/lessons", "dropped.parquet"):
        found[f"{row['file']}:{row['record']}"] = row["reason"]
    assert found == {f"web/a.jsonl:{n}": each[1] for n, each in enumerate(REPLIES.values(), 1)}
    assert shop.pack().ledger["lessons"]["read"] == len(model.requests) == len(REPLIES)

    write_recipe(shop, model, teacher={"context": 8192})
    model.reply = teach
    shop.build()
    again = {prompt.removeprefix("Rewrite: ").split()[0] for prompt in model.answered[-6:]}
    assert again == {"length", "only", "vllm", "llama.cpp", "proxy", "ollama"}
    assert len(model.requests) == len(REPLIES) + 6


@pytest.mark.parametrize(
    ("answer", "pattern", "expected"),
    [
        ("It has 12 faults. Educational score: 3", None, 3),
        ("**4**/5.", None, 4),
        ("I give it 2.5 out of 5", None, 2.5),
        ("3 on a scale of 0 to 5", None, 3),
        ("Score (0-5): 0", None, 0),
        ("Score: -1", None, -1),
        ("No idea.", None, None),
        ("Score: 4, for 2 reasons", r"Score: (\d)", 4),
        ("Score: high, 2", r"Score: (\w+)", None),
        ("Score: nan", r"Score: (\w+)", None),
    ],
)
def test_ratings(answer, pattern, expected):
    found = rating_in(answer, pattern)
    assert math.isnan(found) if expected is None else found == expected


def test_a_text_is_never_a_template(shop, model):
    texts = ["{text} {0} {{x}} {title!r} }{", '{% raw %} $HOME %s \\n "quoted"\n\tü \u2028']
    shop.jsonl("web/a.jsonl", [{"text": text, "title": "{text}"} for text in texts])
    prompt = [
        {"role": "system", "content": "{{Be}} brief."},
        {"role": "user", "content": "{title}|{text}"},
    ]
    own = {"generate": {"ask": "teacher", "prompt": prompt}, "text": "{answer}|{text}"}
    write_recipe(shop, model, {"keep": ["title"]}, own, {"concurrency": 1})
    model.reply = lambda prompt: "{text}{answer}"
    shop.build()
    system = {"role": "system", "content": "{Be} brief."}
    sent = [[system, {"role": "user", "content": "{text}|" + text}] for text in texts]
    assert model.requests == [{"model": "stand-in", "messages": each} for each in sent]
    assert shop.texts("source/lessons") == ["{text}{answer}|" + text for text in texts]


@pytest.mark.parametrize(
    ("status", "message", "cause"),
    [
        (401, f"Incorrect API key provided: {KEY[:12]}***", 'refuses the key.*"key_from"'),
        (404, "The model `stand-in` does not exist.", 'does not exist. Check "name"'),
        (400, f"Unknown field, for {KEY}", r'for \[key]. Check "options"'),
        (307, "elsewhere", 'HTTP 307.*"url"'),
    ],
)
def test_a_lasting_fault_stops_at_once(shop, model, monkeypatch, status, message, cause):
    monkeypatch.setenv("TEACHER_KEY", KEY)
    shop.jsonl("web/a.jsonl", pages(20))
    write_recipe(shop, model, teacher={"key_from": "TEACHER_KEY", "concurrency": 2})
    with StandInModel(teach) as other, pytest.raises(DataError, match=cause) as raised:
        model.reply = lambda _: failure(status, message, Location=f"{other.url}/chat/completions")
        shop.build()
    assert KEY[:12] not in str(raised.value)
    assert len(model.requests) <= 2 and not other.keys
    assert not list(shop.data.glob("answers/*/*"))


def test_a_server_that_heeds_no_name_must_list_it(shop, model):
    shop.jsonl("web/a.jsonl", pages(2))
    write_recipe(shop, model)
    model.listed = [{"id": "other.gguf", "owned_by": "llamacpp"}]
    with pytest.raises(DataError, match=r'no model "stand-in". Set "name" to "other.gguf"'):
        shop.build()
    assert not model.requests


def test_a_key_goes_only_where_it_is_told_to(shop, model, corpus, monkeypatch):
    shop.jsonl("web/a.jsonl", texts := pages(3))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with StandInModel(teach) as keyless:
        models = {"teacher": model.options(key_from="OPENAI_API_KEY")}
        models["local"] = keyless.options(name="small")
        sources = {"web": "web/a.jsonl"} | {
            name: {"from": "web", "generate": {"ask": name, "prompt": "Rewrite: {text}"}}
            for name in models
        }
        shop.recipe(sources, models=models)
        model.reply = lambda p: failure(400, f"{KEY}: context size") if texts[0] in p else teach(p)
        shop.build()
    assert (model.keys, keyless.keys) == ({f"Bearer {KEY}"}, {None})
    assert "[key]" in shop.stored("source/teacher", "dropped.parquet")[0]["detail"]
    assert not [p for p in shop.root.rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()]
    assert model.url not in json.dumps(shop.pack().manifest)

    monkeypatch.delenv("OPENAI_API_KEY")
    assert not shop.build().built
    shop.jsonl("web/a.jsonl", pages(4))
    with pytest.raises(DataError, match="OPENAI_API_KEY, which is not set"):
        shop.build()
    for wrong in ({"key_from": KEY}, {"url": f"http://me:{KEY}@127.0.0.1/v1"}):
        write_recipe(shop, model, teacher=wrong)
        assert KEY not in corpus("plan", status=2).err


def test_every_slot_waits_as_long_as_the_server_asks(shop, model):
    shop.jsonl("web/a.jsonl", pages(6))
    write_recipe(shop, model, teacher={"concurrency": 2})
    times, model.delay = [], 0.02

    def reply(prompt):
        times.append(time.monotonic())
        return teach(prompt) if times[1:] else failure(429, "wait", **{"Retry-After": "0.3"})

    model.reply = reply
    shop.build()
    assert len(model.answered) == 6 and times[2] - times[0] >= 0.3


def test_a_server_that_was_never_there_is_not_waited_for_long(shop, model, monkeypatch):
    monkeypatch.setattr(client, "PATIENCE_AT_FIRST", 0.05)
    shop.jsonl("web/a.jsonl", pages(2))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        write_recipe(shop, model, teacher={"url": f"http://127.0.0.1:{closed.getsockname()[1]}/v1"})
        with pytest.raises(DataError, match="See that the server runs"):
            shop.build()


@pytest.mark.parametrize(
    ("lessons", "message"),
    [
        ({"from": "lessons"}, "listed above"),
        ({"generate": {"ask": "teachr", "prompt": "{text}"}}, "teacher"),
        ({"generate": {"ask": "teacher", "prompt": "Write."}}, "the same for every document"),
        ({"into": "val"}, "parent's split"),
        ({"limit": "auto"}, "cannot foresee"),
        ({"generate": {"ask": "teacher", "prompt": "{title}"}}, '"title" is neither'),
        ({"text": "{anser}"}, '"anser" is neither.*answer'),
        ({"where": "edu > 3"}, '"edu" is neither'),
    ],
)
def test_a_slip_in_the_recipe_costs_no_request(shop, model, lessons, message):
    shop.jsonl("web/a.jsonl", pages(2))
    write_recipe(shop, model, lessons=lessons)
    with pytest.raises((RecipeError, DataError), match=message):
        shop.build()
    assert not model.requests
