import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest

from corpus_assets.asking.cache import remove_answers
from corpus_assets.errors import DataError
from corpus_assets_tests.asking.lessons import by_source, lesson, pages, teach, write_recipe
from corpus_assets_tests.stand_in_model import DROP, failure
from corpus_assets_tests.workshop import CHECKOUT, Workshop


def stored_text(shop):
    return b"".join(path.read_bytes() for path in (shop.data / "answers").rglob("*.jsonl")).decode()


def test_no_change_around_a_prompt_asks_it_again(shop, model, corpus):
    model.reply = lambda prompt: f"{teach(prompt)} {len(model.requests)}"  # it never repeats itself
    shop.jsonl("web/a.jsonl", [*pages(30), pages(30)[0]])
    write_recipe(shop, model)
    shop.build(piece_bytes=1000)
    first = shop.pack().files()
    assert len(model.requests) == 30
    assert not shop.build(piece_bytes=1000).built

    (shop.root / "web/a.jsonl").rename(shop.root / "web/b.jsonl")
    teacher = {"url": model.url.replace("127.0.0.1", "localhost"), "concurrency": 2}
    write_recipe(
        shop, model, {"clean": [{"length": {"min_characters": 150}}]}, (), teacher, shards=5
    )
    shop.build()
    assert 0 < shop.pack().ledger["lessons"]["kept"] < 30
    corpus("gc")

    (shop.root / "web/b.jsonl").rename(shop.root / "web/a.jsonl")
    write_recipe(shop, model)
    shop.build()
    assert shop.pack().files() == first
    assert len(model.requests) == 30

    write_recipe(shop, model, teacher={"options": {"temperature": 1}})
    shop.build()
    assert len(model.requests) == 60
    assert model.requests[-1]["temperature"] == 1
    assert corpus("gc", "--answers", "--dry-run", "--json").json["answers"] == 30
    assert "30 answers" in corpus("gc", "--answers").out
    write_recipe(shop, model, {"keep": ["text"]}, teacher={"options": {"temperature": 1}})
    assert "source/lessons" in shop.build().built
    assert len(model.requests) == 60
    assert stored_text(shop).count('"text"') == 30


def test_a_second_machine_on_the_bucket_asks_nothing_again(shop, model, corpus, bucket):
    model.reply = lambda prompt: f"{teach(prompt)} {len(model.requests)}"
    shop.data = bucket.data
    shop.jsonl("web/a.jsonl", pages(12))
    scorers = {"edu": {"ask": "teacher", "prompt": "Rate: {text}", "pattern": r"(\d)/5"}}
    write_recipe(shop, model, {"scores": ["edu"]}, {"where": "edu >= 3"}, scorers=scorers, shards=1)
    shop.build()
    first = set(shop.texts("pool/lessons"))
    assert len(model.requests) == 12 + len(first) == 18

    bucket.move()
    (shop.root / "web/a.jsonl").rename(shop.root / "web/b.jsonl")
    write_recipe(shop, model, {"scores": ["edu"]}, {"where": "edu >= 4"}, scorers=scorers, shards=1)
    shop.build()
    assert len(model.requests) == 18
    assert len(first & set(shop.texts("pool/lessons"))) == 4
    assert corpus("gc", "--answers", "--data", bucket.data, "--json").json["answers"] == 2


def test_an_answer_in_the_first_format_is_still_found(shop, model):
    """Never adapt these bytes: a change that fails here would have every user pay again."""
    line = (
        '{"seal":"c19ba71fc8f4947c","format_version":1,"key":"2225db7448c864a22e29c2db2ebdeaf2",'
        '"parent":"0000000000000000","text":"Kept.","finish":"stop","in":9,"out":2,"context":null}'
    )
    shop.write("data/answers/758c8b216e88af50efe7412b596085d9/1-a.jsonl", line + "\n")
    shop.jsonl("web/a.jsonl", ['Né "one"\n'])
    write_recipe(shop, model, teacher={"options": {"top_p": 0.5, "seed": 1}})
    shop.build()
    assert not model.requests and shop.texts("pool/lessons") == ["Kept."]


def test_a_damaged_answer_is_asked_again_and_no_other(shop, model):
    shop.jsonl("web/a.jsonl", texts := pages(5))
    write_recipe(shop, model)
    shop.build()
    (file,) = (shop.data / "answers").rglob("*.jsonl")
    file.write_text(file.read_text().replace(lesson(texts[2])[:9], "mangled!!"))
    shop.jsonl("web/a.jsonl", texts[::-1])
    shop.build()
    assert model.answered[5:] == [f"Rewrite: {texts[2]}"]
    assert set(by_source(shop.pack())["lessons"].values()) == set(map(lesson, texts))


def test_an_answer_goes_with_any_document_that_had_its_prompt(shop, model):
    texts = pages(3)
    shop.jsonl("web/a.jsonl", [*texts, f"{texts[0]}\u200b  "])
    write_recipe(shop, model, {"clean": ["normalize"]})
    shop.build()
    assert len(model.requests) == 3
    copy = shop.stored("signatures/web", "signatures.parquet")[3]["as_read"]
    assert remove_answers(shop.graph().project.data, [copy]) == 1
    assert [lesson(text) in stored_text(shop) for text in texts] == [False, True, True]


def test_the_limits_hold_over_all_shards_and_askers(shop, model):
    shop.jsonl("web/a.jsonl", pages(40))
    scorers = {"edu": {"ask": "teacher", "prompt": "Rate: {text}"}}
    options = {"web": {"scores": ["edu"]}, "scorers": scorers, "shards": 4}
    write_recipe(shop, model, teacher={"max_requests": 79}, **options)
    with pytest.raises(DataError, match=r"would get 80 requests.*max_requests=80"):
        shop.build(piece_bytes=1000)
    assert not model.requests and not model.keys

    options["lessons"] = {"where": "edu >= 3"}
    write_recipe(shop, model, teacher={"max_requests": 58, "concurrency": 7}, **options)
    model.delay = 0.02
    with pytest.raises(DataError, match="would get 19 requests after the 40 of this build"):
        shop.build(piece_bytes=1000)
    assert (len(model.requests), model.most_in_flight) == (40, 7)
    shop.build(piece_bytes=1000)
    assert len(model.requests) == 59


def test_a_failure_is_not_kept_and_the_answers_before_it_are(shop, model, corpus):
    shop.jsonl("web/a.jsonl", texts := pages(20))
    write_recipe(shop, model, teacher={"concurrency": 3})
    broke = failure(429, "insufficient_quota")
    model.reply = lambda prompt: (
        teach(prompt) if len(model.answered) < 8 else failure(429, broke.text)
    )
    with pytest.raises(DataError, match="no credit left"):
        shop.build()
    assert "none was freed" in corpus("gc", "--answers", status=1).err
    model.reply = teach
    shop.build()
    assert sorted(model.answered) == sorted(f"Rewrite: {text}" for text in texts)


@pytest.mark.slow
def test_kills_and_faults_end_in_one_pack_and_repeat_only_what_was_in_flight(shop, model, tmp_path):
    calm, slots, rng = Workshop(tmp_path / "calm"), 8, random.Random(27)
    scorers = {"edu": {"ask": "teacher", "prompt": "Rate: {text}"}}
    for each in (calm, shop):
        for number in range(3):
            each.jsonl(f"web/{number}.jsonl", pages(40, number))
        sources = {"scores": ["edu"]}, {"where": "edu >= 2"}
        write_recipe(each, model, *sources, {"concurrency": slots}, scorers=scorers)
    calm.build()
    needed, model.answered = set(model.answered), []

    def unreliably(prompt):
        if len(model.answered) >= deadline and build.poll() is None:
            os.killpg(build.pid, signal.SIGKILL)
        faults = [DROP, failure(429, "slow down", **{"Retry-After": "0.01"})]
        faults += [failure(status, "oops") for status in (500, 502, 503)]
        return rng.choice(faults) if rng.random() < 0.15 else teach(prompt)

    model.reply, model.delay = unreliably, 0.005
    command = [sys.executable, "-m", "corpus_assets", "build", "--workers", "1"]
    env = os.environ | {"PYTHONPATH": str(CHECKOUT)}
    kills = [rng.randrange(20, 100), rng.randrange(140, 190)]  # while it rates, and as it rewrites
    for deadline in [*kills, 10**6]:
        before = Counter(model.answered)
        build = subprocess.Popen(command, cwd=shop.root, env=env, start_new_session=True)
        assert build.wait() == (-signal.SIGKILL if deadline in kills else 0)
        time.sleep(0.05)
        assert sum((Counter(model.answered) - before)[prompt] for prompt in before) <= slots
    assert set(model.answered) == needed
    assert len(model.answered) <= len(needed) + slots * len(kills) < len(model.requests) - 200
    assert shop.pack().files() == calm.pack().files()
