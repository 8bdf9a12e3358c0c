import pytest
import yaml

from corpus_assets import DataError
from corpus_assets_tests.trials.paper import CALL, LOGARITHMS, run, three_sources, write_trainer
from corpus_assets_tests.workshop import prose

TARGET = {"target": {"a": 6, "b": 3, "c": 1}}


def pasted(found):
    return yaml.safe_load(found["paste"])["packs"]["main"]


def test_the_best_mixture_is_proposed_measured_and_then_left_as_it_is(shop, given):
    write_trainer(shop, LOGARITHMS)
    three_sources(shop, trial=TARGET)
    written = shop.build() and shop.path.read_bytes()
    encoded = {path: path.stat().st_mtime_ns for path in shop.data.glob("store/tokens/*/*")}
    found = run(shop)
    assert found["mix"] == pytest.approx({"a": 0.6, "b": 0.3, "c": 0.1}, abs=0.02)
    assert found["measured"] == pytest.approx(2.0895, abs=0.001) and found["changed"]
    assert found["predicted"] == pytest.approx(found["measured"], abs=0.001)
    assert found["rank_correlation"] > 0.95 and "weak evidence" in " ".join(found["notes"])
    assert {each.manifest["splits"]["train"]["tokens"] for each in given()} == {2000}
    assert len(given()) == 16 and shop.path.read_bytes() == written
    assert encoded == {path: path.stat().st_mtime_ns for path in shop.data.glob("store/tokens/*/*")}

    three_sources(shop, pasted(found), trial=TARGET)
    again = run(shop)
    assert (again["mix"], again["changed"], again["paste"]) == (found["mix"], False, "")
    assert "within the noise" in again["notes"][0] and len(given()) == 16

    three_sources(shop, pasted(found), trial={"runs": 13, "target": {"b": 1, "c": 1}})
    assert run(shop)["mix"] == pytest.approx({"a": 0, "b": 0.5, "c": 0.5}, abs=0.02)
    assert len(given()) == 16 + 1 + 2


@pytest.mark.parametrize("epochs", [1, 2.5])
def test_the_proposal_can_be_built_at_the_real_budget(shop, epochs):
    write_trainer(shop, LOGARITHMS)
    pack, scarce = {"max_epochs": epochs, "tokens": 20_000}, {"documents": (8, 40, 40)}
    three_sources(shop, pack | {"mix": {"a": 1, "b": 9, "c": 9}}, trial=TARGET, **scarce)
    found = run(shop)
    there = shop.pack().manifest["splits"]["train"]["sources"]["a"]["available_tokens"]
    assert 0 <= there * epochs / 20_000 - found["mix"]["a"] < 0.001
    assert found["mix"]["b"] == pytest.approx(3 * found["mix"]["c"], abs=0.04)
    assert ("repeat a" in found["notes"][-1]) == (epochs > 1)
    three_sources(shop, pack | pasted(found), **scarce)
    shop.build()


@pytest.mark.parametrize(
    ("body", "runs", "said"),
    [
        ("return dict.fromkeys(held, 2 + noise)", 12, "is poor"),
        (LOGARITHMS.replace("2 -", "2 + (seed == 2) -"), 12, "within the noise"),
        (LOGARITHMS, 4, 'Raise "runs" to 6'),
    ],
)
def test_no_change_is_proposed_without_evidence(shop, body, runs, said):
    write_trainer(shop, body)
    three_sources(shop, {"mix": {"a": 1, "b": 1, "c": 2}}, trial=TARGET | {"runs": runs})
    found = run(shop)
    assert found["mix"] == {"a": 0.25, "b": 0.25, "c": 0.5} and not found["paste"]
    assert found["measured"] == found["present"]["measured"] and said in found["notes"][0]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raise MemoryError('too large')", r"raised MemoryError: too large \(paper.py, line"),
        ("return dict.fromkeys(held, math.nan)", 'returned nan as the loss for "a"'),
        ("return {'a': 1, 'b': 1}", 'returned no loss for "c"'),
        ("return dict.fromkeys(held, '2')", 'returned str as the loss for "a"'),
        ("return 2.5", "returned float. It must return a dict"),
    ],
)
def test_a_bad_run_fails_its_partition_and_is_never_fitted(shop, given, monkeypatch, fault, cause):
    is_faulty = "os.environ.get('FAULT') and len(os.listdir(notes)) == 2"
    write_trainer(shop, f"if {is_faulty}: {fault}\n    {LOGARITHMS}")
    three_sources(shop, trial={"runs": 3})
    monkeypatch.setenv("FAULT", "1")
    with pytest.raises(
        DataError, match=rf'(?s)t\[1\]: "paper:train" {cause}.*t\[5, 6\]: Nothing is'
    ):
        run(shop)
    assert len(given()) == 3 + 2
    monkeypatch.delenv("FAULT")
    assert run(shop) and len(given()) == 3 + 2 + 1 + 2


def test_runs_keep_to_the_packs_slices_lengths_and_earlier_packs(shop, given):
    write_trainer(
        shop, "return dict.fromkeys(held, 3 - splits['train']['sources']['top']['tokens'] / 1e4)"
    )
    texts = [*prose(60), *prose(10, seed=1, words=200)]
    shop.jsonl("web.jsonl", [{"text": text, "n": n % 2} for n, text in enumerate(texts)])
    shop.jsonl("exam.jsonl", prose(20, seed=2))
    main = {
        "mix": {"top": "1x", "rest": "1x", "exam": 0},
        "after": "first",
        "doc_tokens": {"max": 700},
    }
    shop.recipe(
        {"web": {"files": "web.jsonl", "keep": ["n"]}, "exam": "exam.jsonl"},
        holdout={"val": "2 docs per source"},
        slices={
            "top": {"source": "web", "where": "n = 1"},
            "rest": {"source": "web", "where": "n = 0"},
        },
        packs={"first": {"seq_len": 64, "tokens": 9000}, "main": {"seq_len": 64, **main}},
        trials={"t": {"mix_of": "main", "runs": 6, "tokens": 3000, "seeds": 2, "trainer": CALL}},
    )
    found = run(shop)
    assert pasted(found) == {"mix": {"top": 1, "rest": 0, "exam": 0}}
    assert 'no "tokens", so its shares decide its size' in found["notes"][-1]
    allowed = {origin for _, origin, _ in shop.pack().documents()}
    for small in given():
        documents = {origin: len(ids) for (_, origin, _), ids in small.documents().items()}
        odd = sum(
            count for origin, count in documents.items() if int(origin.split(":")[1]) % 2 == 0
        )
        assert documents.keys() <= allowed
        assert odd == small.manifest["splits"]["train"]["sources"]["top"]["tokens"]


def test_a_growing_pack_is_judged_by_all_that_it_holds(shop):
    write_trainer(shop, LOGARITHMS)
    three_sources(shop, {"tokens": None, "append": True}, trial=TARGET | {"runs": 8})
    shop.build()
    shop.jsonl("a.jsonl", prose(41))
    assert run(shop)["mix"]["b"] == pytest.approx(0.3, abs=0.05)
    assert shop.pack().manifest["appended_to"]


@pytest.mark.parametrize(
    ("pack", "trial", "message"),
    [
        ({"mix": {"a": 1, "b": 0}}, {}, "no mixture to choose"),
        ({}, {"tokens": "1M"}, 'give only [\\d,]+ tokens within its "max_epochs"'),
    ],
)
def test_a_search_with_no_room_is_refused(shop, given, pack, trial, message):
    write_trainer(shop, LOGARITHMS)
    three_sources(shop, pack, trial=trial)
    with pytest.raises(DataError, match=message):
        run(shop)
    assert not given()
