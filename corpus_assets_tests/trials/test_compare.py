import numpy as np
import pyarrow.parquet as pq
import pytest
from tokenizers import Tokenizer

from corpus_assets import DataError, RecipeError
from corpus_assets.pipeline.gc import collect
from corpus_assets_tests.forgetting.traces import forget, traces
from corpus_assets_tests.trials.paper import CALL, CAPITALS, run, write_trainer
from corpus_assets_tests.workshop import PAD, byte_text, prose

GOOD, HELD = prose(40), prose(4, seed=9)
LOUD = [each.upper() for each in prose(40, seed=1)]


def recipe(shop, compare=("main", "loud"), packs=(), trial=(), sources=(), **options):
    for name, texts in {"good": GOOD, "loud": LOUD, "held": HELD}.items():
        shop.jsonl(f"{name}.jsonl", texts)
    own = {"main": {"seq_len": 64, "mix": {"good": 1}}, "loud": {"seq_len": 64}, **dict(packs)}
    held = {"files": "held.jsonl", "into": "val"}
    shop.recipe(
        {"good": "good.jsonl", "loud": "loud.jsonl", "held": held, **dict(sources)},
        packs=own,
        trials={"t": {"compare": list(compare), "tokens": 3001, "trainer": CALL, **dict(trial)}},
        **options,
    )


def other_pack(shop, texts, **options):
    """Build a pack by another recipe, and give its folder."""
    shop.jsonl("other.jsonl", texts)
    shop.jsonl("its.jsonl", prose(2, seed=5))
    sources = {"good": "other.jsonl", "its": {"files": "its.jsonl", "into": "val"}}
    shop.recipe(options.pop("sources", sources), name="other", **options)
    shop.build()
    return "data/packs/other/main"


@pytest.fixture(autouse=True)
def trainer(shop):
    write_trainer(shop, CAPITALS)


def test_damage_is_found_and_more_seeds_reuse_the_finished_runs(shop, given):
    recipe(shop)
    before, found = shop.build() and shop.pack().manifest["id"], run(shop)
    assert found["best"] == "main" and len(given()) == 6
    main, loud = found["packs"].values()
    assert main["loss"] == pytest.approx(2, abs=0.003) and 0 < main["error"] < 0.002
    assert loud["by_source"]["held"] == loud["loss"] == pytest.approx(2.42, abs=0.1)
    assert not list(shop.data.glob("store/supplies/*/*")) + list(shop.data.glob("store/drafts/*"))

    again = {"seq_len": 64, "mix": {"good": 1}, "shuffle": False}
    recipe(shop, ("main", "loud", "again"), {"again": again})
    shop.build()
    collect(shop.graph().project.data)
    tied = run(shop)
    assert tied["best"] is None and tied["packs"]["main"] == main and len(given()) == 9
    recipe(shop, trial={"seeds": 4})
    assert run(shop)["best"] == "main" and len(given()) == 11
    assert shop.pack().manifest["id"] == before

    write_trainer(shop, CAPITALS + "  # edited")
    assert run(shop) and len(given()) == 19
    forget(shop, GOOD[0])
    assert not traces(shop.data, GOOD[0])
    assert run(shop) and len(given()) == 27


@pytest.mark.parametrize(
    "pack",
    [
        {"seq_len": 100},
        {"seq_len": 700, "packing": "best_fit", "format": "parquet"},
        {"seq_len": 200, "packing": "best_fit", "append": True},
        {"format": "megatron"},
        {"format": "llmc", "seq_len": 128},
    ],
    ids=str,
)
def test_each_run_gets_exactly_its_tokens_of_the_raw_text_and_the_same_held_out(shop, given, pack):
    recipe(shop, ("any", "main"), {"any": pack}, {"seeds": 2})
    run(shop)
    raw = {
        f"{n}.jsonl:{k}": t
        for n, own in (("good", GOOD), ("loud", LOUD))
        for k, t in enumerate(own, 1)
    }
    drawn = set()
    for small in given():
        train = small.manifest["splits"]["train"]
        ids, mask = (
            np.load(small.folder / train["shards"][0][k]).ravel() for k in ("tokens", "mask")
        )
        spans = pq.read_table(small.folder / train["shards"][0]["spans"]).to_pylist()
        assert sum(s["length"] for s in spans) == train["tokens"] == mask.sum() == 3001
        assert ((ids == PAD) == (mask == 0)).all()
        assert len({(s["origin"], s["offset"]) for s in spans}) == len(spans)
        for span in spans:
            text = byte_text(ids[span["start"] : span["start"] + span["length"]].tolist())
            assert (
                0
                <= span["offset"] - raw[span["origin"]].find(text, max(span["offset"] - 1, 0))
                <= 1
            )
        assert sorted(small.texts("val")) == sorted(HELD)
        assert small.manifest["splits"]["val"]["bytes"] == len("".join(HELD))
        drawn.add(ids.tobytes())
    assert len(drawn) == 4


def test_another_tokenizer_is_scored_on_the_same_text_and_its_answers(shop, given):
    turns = [("user", prose(1, 3, 6)[0]), ("assistant", "Grüße, " + prose(1, 4, 6)[0])]
    shop.jsonl("chat.jsonl", [{"messages": [{"role": r, "content": c} for r, c in turns]}])
    chat = {"files": "chat.jsonl", "messages": "messages", "loss": "assistant", "into": "val"}
    other = other_pack(shop, GOOD, tokenizer={"train": "bpe", "vocab_size": 400})
    packs = {name: {"seq_len": 256} for name in ("main", "loud")}
    recipe(shop, ("main", other), packs, {"seeds": 2}, {"chat": chat | {"chat_template": "chatml"}})
    assert list(run(shop)["packs"]) == ["main", other]
    seen = {}
    for small in given():
        spell = Tokenizer.from_file(str(small.folder / "tokenizer.json"))
        spell = spell.compile() if hasattr(spell, "compile") else spell
        val = small.manifest["splits"]["val"]
        ids, mask = (
            np.load(small.folder / val["shards"][0][k]).ravel() for k in ("tokens", "mask")
        )
        scored = spell.decode(ids[mask > 0].tolist(), skip_special_tokens=True)
        assert sorted(scored.split(".")) == sorted("".join([*HELD, turns[1][1]]).split("."))
        assert val["bytes"] == len(scored.encode())
        seen[val["tokens"]] = spell.decode(ids[: val["tokens"]].tolist(), skip_special_tokens=False)
    assert len(seen) == 2 and len(set(seen.values())) == 1


@pytest.mark.parametrize(
    ("leak", "clean"),
    [
        (HELD[0], []),
        (HELD[0], [{"regex": {"replace": {" the ": " a "}}}]),
        (f"Read: {HELD[0]} Bye.", []),
    ],
    ids=["as it is", "edited by a step", "inside a longer one"],
)
def test_a_pack_that_trains_on_held_out_text_is_refused(shop, given, leak, clean):
    sources = {
        "good": {"files": "other.jsonl", "clean": clean},
        "its": {"files": "its.jsonl", "into": "val"},
    }
    recipe(shop, ("main", other_pack(shop, [*GOOD, leak], sources=sources)))
    with pytest.raises(DataError, match='other/main" trains on the text of 1 document that "main"'):
        run(shop)
    assert not given()


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"sources": {"held": "held.jsonl"}}, DataError, '"main" has no validation set'),
        ({"trial": {"tokens": "1M"}}, DataError, r"only [\d,]+ train tokens.*trials.t.tokens"),
        ({"packs": {"loud": {"format": "text"}}}, DataError, '"loud" holds text, and no ids'),
        ({"compare": ["main", "lod"]}, RecipeError, 'neither a pack.*"loud"'),
        ({"trial": {"target": {"hold": 1}}}, RecipeError, 'nothing of "hold".*"held"'),
        ({"trial": {"trainer": {"call": "paper:trian"}}}, RecipeError, 'no function "trian"'),
        ({"compare": ["main", "main"]}, RecipeError, "two or more packs"),
        ({"trial": {"mix_of": "main"}}, RecipeError, "either"),
        ({"trial": {"seeds": 1}}, RecipeError, "seeds"),
        ({"trial": {"size": "base"}}, RecipeError, "chooses its own model"),
    ],
)
def test_what_cannot_be_judged_is_refused_before_any_training(shop, given, options, kind, message):
    recipe(shop, **options)
    with pytest.raises(kind, match=message):
        run(shop)
    assert not given()


def test_a_variant_in_another_folder_finds_its_bases_packs_and_trainer(shop):
    recipe(shop, ("main", other_pack(shop, LOUD)), trial={"seeds": 2})
    shop.path = shop.write("elsewhere/v.yaml", "extends: ../recipe.yaml\nname: v\nsources: {}\n")
    assert run(shop)["best"] == "main"
