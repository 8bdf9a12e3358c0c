import random
from collections import Counter
from fractions import Fraction

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets import DataError, RecipeError
from corpus_assets.packing.budget import plan_tokens, wanted_tokens
from corpus_assets.recipe.sections.pack import PackOptions

LONGEST = 61


@pytest.fixture
def mixer(shop):
    """Builds packs of a large source `a` and a small one `b`. A text has one id a byte, and eos."""
    rng = random.Random(0)
    texts = {
        name: [f"{name}{i}.".ljust(rng.randint(8, LONGEST - 1), "x") for i in range(count)]
        for name, count in (("a", 900), ("b", 120))
    }
    for name, each in texts.items():
        shop.jsonl(f"{name}.jsonl", each)

    def build(holdout=None, **packs):
        packs = {name: {"seq_len": 64, **options} for name, options in packs.items()}
        shop.recipe({"a": "a.jsonl", "b": "b.jsonl"}, shards=3, holdout=holdout or {}, packs=packs)
        build.result = shop.build()
        return [shop.pack(name) for name in packs]

    build.texts = texts
    build.sizes = {name: sum(len(text) + 1 for text in each) for name, each in texts.items()}
    return build


def spans_of(pack, split="train"):
    shards = pack.manifest["splits"][split]["shards"]
    return [span for s in shards for span in pq.read_table(pack.folder / s["spans"]).to_pylist()]


def tokens_by_source(spans):
    return sum((Counter({span["source"]: span["length"]}) for span in spans), Counter())


def test_each_source_lands_within_one_document_and_the_manifest_says_so(mixer):
    (pack,) = mixer(main={"tokens": "24k", "mix": {"a": "25%", "b": "75%"}, "max_epochs": 5})
    spans = spans_of(pack)
    counted = tokens_by_source(spans)
    for name, planned in (("a", 6000), ("b", 18000)):
        entry = pack.manifest["splits"]["train"]["sources"][name]
        own = [span["origin"] for span in spans if span["source"] == name]
        assert planned <= counted[name] < planned + LONGEST
        assert entry == {
            "planned_tokens": planned,
            "tokens": counted[name],
            "loss_tokens": counted[name],
            "documents": len(own),
            "bytes": counted[name] - len(own),
            "epochs": pytest.approx(counted[name] / mixer.sizes[name], abs=1e-6),
            "available_tokens": mixer.sizes[name],
            "left_out": {
                "doc_tokens": 0,
                "overlong": 0,
                "budget": len(mixer.texts[name]) - len(set(own)),
            },
        }


def test_no_document_comes_again_until_all_have_come(mixer):
    (pack,) = mixer(main={"tokens": 24000, "mix": {"a": 1, "b": 1}, "max_epochs": 3})
    spans = [span for span in spans_of(pack) if span["source"] == "b"]
    origins = [span["origin"] for span in spans]
    assert 240 < len(spans) < 360
    assert [span["epoch"] for span in spans] == [i // 120 for i in range(len(spans))]
    assert len({(span["origin"], span["epoch"]) for span in spans}) == len(spans)
    assert origins[:120] != origins[120:240]


def test_any_long_stretch_has_the_stated_mixture(mixer):
    (pack,) = mixer(main={"tokens": 32000, "mix": {"a": 3, "b": 1}, "max_epochs": 3})
    spans = spans_of(pack)
    for first in range(0, len(spans) - 100, 37):
        counted = tokens_by_source(spans[first : first + 100])
        assert abs(counted["b"] - counted.total() / 4) <= LONGEST


def test_a_smaller_budget_is_a_subset_and_validation_never_changes(mixer):
    mix = {"mix": {"a": 2, "b": 1}, "max_epochs": 4}
    small, medium, large, other, only_a = mixer(
        {"val": 0.2},
        small={"tokens": 3000, **mix},
        medium={"tokens": 3100, **mix},
        large={"tokens": 30000, **mix},
        other={"tokens": 2000, "mix": {"b": 5, "a": 1}},
        only_a={"mix": {"a": 1, "b": 0}},
    )
    assert set(small.documents()) < set(medium.documents()) < set(large.documents())
    held = [
        {name: content for name, content in pack.files().items() if name.startswith("val/")}
        for pack in (small, large, other, only_a)
    ]
    assert held[0] and all(each == held[0] for each in held)
    assert {(source, epoch) for source, _, epoch in large.documents("val")} == {("a", 0), ("b", 0)}
    assert set(tokens_by_source(spans_of(only_a))) == {"a"}


def test_defaults_are_natural_sizes_and_the_largest_mix(mixer):
    once, natural, largest, alone = mixer(
        once={},
        natural={"tokens": 10000},
        largest={"mix": {"a": 1, "b": 1}, "max_epochs": 2},
        alone={"mix": {"b": 1}},
    )
    sizes = mixer.sizes
    assert tokens_by_source(spans_of(once)) == sizes
    share = 10000 * sizes["b"] / sum(sizes.values())
    assert share - 1 <= tokens_by_source(spans_of(natural))["b"] <= share + LONGEST
    counted = tokens_by_source(spans_of(largest))
    assert counted["b"] == 2 * sizes["b"] <= counted["a"] < 2 * sizes["b"] + LONGEST
    assert sorted(alone.texts()) == sorted(mixer.texts["b"])
    assert list(alone.manifest["splits"]["train"]["sources"]) == ["b"]


def test_a_new_mixture_touches_only_mix_shards_and_pack(mixer):
    mixer(main={"tokens": 5000})
    mixer(main={"tokens": 5000, "mix": {"a": 1, "b": 1}})
    assert set(mixer.result.built) == {"mix/main", "shards/main", "pack/main"}
    mixer(main={"tokens": 5000, "mix": {"a": 1, "b": 1}, "format": "parquet"})
    assert set(mixer.result.built) == {"shards/main", "pack/main"}


def test_a_budget_that_cannot_be_met_gives_numbers_and_ways_out_that_work(shop, mixer):
    there, mix = mixer.sizes["b"], {"a": 1, "b": 1}
    with pytest.raises(DataError) as refusal:
        mixer(main={"tokens": 20000, "mix": mix})
    message, epochs = str(refusal.value), -(-1_000_000 // there) / 100
    assert f'"b" needs 10,000 tokens and has {there:,}' in message and '"a"' not in message
    assert f'"tokens" to {2 * there}' in message and f'"max_epochs" to {epochs:g}' in message
    assert not (shop.data / "packs/recipe/main/latest").exists()
    mixer(
        x={"tokens": 2 * there, "mix": mix}, y={"tokens": 20000, "mix": mix, "max_epochs": epochs}
    )


def test_a_length_band_is_inclusive_and_counted(mixer):
    (pack,) = mixer(main={"doc_tokens": {"min": 20, "max": 30}})
    inside = {n: [t for t in each if 20 <= len(t) + 1 <= 30] for n, each in mixer.texts.items()}
    assert sorted(pack.texts()) == sorted(inside["a"] + inside["b"])
    left_out = pack.manifest["splits"]["train"]["sources"]["a"]["left_out"]
    assert left_out == {"doc_tokens": 900 - len(inside["a"]), "overlong": 0, "budget": 0}
    with pytest.raises(DataError, match=f"outside the band.* from 9 to {LONGEST} tokens"):
        mixer(main={"doc_tokens": {"min": 1000}})


def test_unshuffled_packs_keep_the_order_of_sources_and_records(mixer):
    (pack,) = mixer(main={"shuffle": False})
    assert pack.texts() == mixer.texts["a"] + mixer.texts["b"]


def test_a_source_that_is_held_out_whole_needs_no_share(shop):
    shop.jsonl("a.jsonl", ["one", "two"])
    shop.jsonl("v.jsonl", ["three"])
    sources = {"a": "a.jsonl", "v": {"files": "v.jsonl", "into": "val"}}
    shop.recipe(sources, packs={"main": {"seq_len": 4, "mix": {"a": 1}}})
    shop.build()
    assert shop.pack().texts("val") == ["three"]
    shop.recipe(sources, packs={"main": {"seq_len": 4, "mix": {"a": 1, "v": 1}}})
    with pytest.raises(RecipeError, match="nothing to train on"):
        shop.build()


@given(
    st.lists(st.tuples(st.integers(1, 50), st.integers(1, 400)), min_size=1, max_size=5),
    st.integers(1, 600),
)
def test_plans_add_up_keep_their_shares_and_only_grow(sources, budget):
    mix = {f"s{i}": weight / 10 for i, (weight, _) in enumerate(sources)}
    available = {f"s{i}": there for i, (_, there) in enumerate(sources)}
    exact = [budget * Fraction(weight, sum(w for w, _ in sources)) for weight, _ in sources]

    def plan(tokens):
        return plan_tokens(PackOptions.model_construct(tokens=tokens, mix=mix), available)

    try:
        planned = plan(budget)
    except DataError:
        assert any(wanted > there for wanted, there in zip(exact, available.values(), strict=True))
        return
    smaller = plan(max(1, budget - 1))
    assert sum(planned.values()) == budget
    for name, wanted in zip(mix, exact, strict=True):
        assert smaller[name] <= planned[name] <= available[name]
        assert -1 < planned[name] - wanted < len(mix)


def test_what_the_budgets_want_of_each_source(shop):
    packs = {
        "x": {"seq_len": 8, "tokens": 1000, "mix": {"a": 3, "b": 1}},
        "y": {"seq_len": 8, "tokens": 600, "mix": {"a": 1, "b": 1}},
        "z": {"seq_len": 8, "mix": {"c": 1}},
    }
    shop.recipe({name: f"{name}.jsonl" for name in "abcd"}, packs=packs)
    recipe = shop.graph().project.recipe
    wanted = {s: [wanted_tokens(recipe, pack, s) for pack in recipe.packs.values()] for s in "abcd"}
    assert wanted == {
        "a": [{"a": 750}, {"a": 300}, {}],
        "b": [{"b": 250}, {"b": 300}, {}],
        "c": [{}, {}, None],
        "d": [{}, {}, {}],
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, '"seq_len" is missing'),
        ({"seq_len": 8, "mix": {"wbe": 1}}, 'Did you mean "web"'),
        ({"seq_len": 8, "mix": {"web": 0}}, "Every share is 0"),
        ({"seq_len": 8, "mix": {"web": -1}}, "greater than or equal to 0"),
        ({"seq_len": 8, "overlong": "drop"}, "only with"),
        ({"seq_len": 8, "doc_tokens": {"min": 9, "max": 3}}, "above max"),
        ({"format": "megatron", "packing": "best_fit"}, "no rows to fit"),
        ({"format": "litdata", "packing": "none"}, "only whole rows"),
        ({"format": "megatorn"}, 'Did you mean "megatron"'),
    ],
)
def test_a_wrong_pack_is_refused_with_its_line(shop, options, message):
    shop.recipe({"web": "a.jsonl"}, packs={"main": options})
    with pytest.raises(RecipeError, match=rf"line \d+.*{message}"):
        shop.graph()
