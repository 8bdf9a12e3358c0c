"""`after`. The oracle is the texts that the packs' ids spell."""

import json
import random
import shutil
from itertools import combinations

import pyarrow.parquet as pq
import pytest

from corpus_assets.errors import DataError, RecipeError
from corpus_assets.packs.files import sha256
from corpus_assets.packs.manifest import pack_id
from corpus_assets.pipeline.gc import collect
from corpus_assets.reports.finished_build import FinishedBuild
from corpus_assets.reports.verify.pack import verify_pack
from corpus_assets.reports.why.fates import find_id
from corpus_assets_tests.workshop import Workshop, prose

ROWS = {"seq_len": 64}
TEXTS = prose(100, words=6)


@pytest.mark.parametrize("seed", range(6))
def test_phases_never_share_a_document(shop, seed):
    rng = random.Random(seed)
    for name in "ab":
        texts = prose(120, rng.random(), words=12)
        shop.jsonl(f"{name}.jsonl", texts + rng.sample(texts, 20))
    chunked = {"files": "b.jsonl", "chunk": {"words": 4}} if seed % 2 else "b.jsonl"
    packs = {
        "third": {**ROWS, "after": "second", "format": "npy"},
        "second": {"seq_len": 32, "after": "first", "tokens": rng.randrange(500, 2000)},
        "first": {**ROWS, "tokens": rng.randrange(500, 2000), "mix": {"a": 2, "b": 1}},
    }
    options = {"dedup": rng.choice(["none", "exact", "near"]), "seed": seed}
    options["holdout"] = {"val": rng.choice([0.2, "10 docs per source"])}
    shop.recipe({"a": "a.jsonl", "b": chunked}, packs=packs | {"all": ROWS}, **options)
    shop.build()
    lines = {n: (shop.root / f"{n}.jsonl").read_text().splitlines() for n in "ab"}

    def trained(pack):
        origins = ((s, origin.partition("#")[0]) for s, origin, _ in shop.pack(pack).documents())
        return {lines[source][int(origin.rpartition(":")[2]) - 1] for source, origin in origins}

    phases = list(map(trained, packs))
    assert all(phases) and not any(a & b for a, b in combinations(phases, 2))
    assert set().union(*phases) == trained("all")
    assert all(shop.pack(n).documents("val") == shop.pack("all").documents("val") for n in packs)
    assert not verify_pack(shop.pack("third").folder).problems


@pytest.fixture
def first(tmp_path):
    """A pack of another project, with another seed and other names."""
    other = Workshop(tmp_path / "other")
    other.jsonl("old.jsonl", [{"text": text, "id": f"n{n}"} for n, text in enumerate(TEXTS)])
    source = {"files": "old.jsonl", "id": "id"}
    packs = {"main": {**ROWS, "tokens": 1200}}
    other.recipe({"old": source}, packs=packs, holdout={"val": 0.2}, seed=7)
    other.build()
    return other


def test_a_pack_from_elsewhere_is_known_by_content(shop, first):
    more, before = prose(30, seed=1, words=6), first.pack()
    shop.jsonl("renamed.jsonl", [*more, *reversed(TEXTS)])
    shout = {"regex": {"replace": {"the": "THE"}}}
    packs = {"main": {**ROWS, "after": str(before.folder)}}
    shop.recipe({"web": {"files": "renamed.jsonl", "clean": [shout]}}, packs=packs)
    shop.build()
    expected = {*TEXTS, *more} - {*before.texts(), *before.texts("val")}
    assert sorted(text.lower() for text in shop.pack().texts()) == sorted(expected)
    assert shop.pack().manifest["after"][0]["id"] == before.manifest["id"]
    assert str(before.folder) not in json.dumps(shop.pack().manifest)


@pytest.mark.parametrize("held", [0.3, "25 docs"])
def test_its_held_out_text_stays_held_out_and_what_it_trained_on_never_is(shop, first, held):
    shop.jsonl("a.jsonl", TEXTS)
    packs = {"main": {**ROWS, "after": "other/data/packs/recipe/main"}}
    shop.recipe({"web": "a.jsonl"}, packs=packs, holdout={"val": held})
    shop.build()
    val = set(shop.pack().texts("val"))
    assert val >= set(first.pack().texts("val")) and not val & set(first.pack().texts())
    assert held == 0.3 or len(val) == max(25, len(first.pack().texts("val")))


def test_a_ready_validation_set_loses_what_was_trained_on(shop, first):
    shop.jsonl("a.jsonl", prose(5, seed=1))
    shop.jsonl("val.jsonl", ["unseen", first.pack().texts()[0]])
    sources = {"web": "a.jsonl", "val": {"files": "val.jsonl", "into": "val"}}
    shop.recipe(sources, packs={"main": {**ROWS, "after": str(first.pack().folder)}})
    shop.build()
    assert shop.pack().texts("val") == ["unseen"]
    assert shop.pack().ledger["val"]["dropped"] == {"leak": 1}


def test_a_ready_training_set_loses_what_was_held_out(shop, first):
    shop.jsonl("a.jsonl", ["unseen", first.pack().texts("val")[0]])
    packs = {"main": {**ROWS, "after": str(first.pack().folder)}, "all": ROWS}
    shop.recipe({"web": {"files": "a.jsonl", "into": "train"}}, packs=packs)
    shop.build()
    assert shop.pack().texts() == shop.pack("all").texts() == ["unseen"]


def earlier_pack(shop, source, pack=ROWS, **options):
    other = Workshop(shop.root)
    other.data = shop.root / "other"
    other.recipe({"old": source}, packs={"main": pack}, **options)
    other.build()
    return other.pack()


@pytest.mark.parametrize("files", ["*.jsonl", "2.jsonl"])
def test_its_held_out_groups_stay_out_of_every_pack_though_no_split_is_named(shop, files):
    for name, pages in (("1.jsonl", range(3)), ("2.jsonl", range(3, 6))):
        shop.jsonl(
            name, [{"text": f"Page {p} of {b}", "book": b} for b in range(20) for p in pages]
        )
    old = earlier_pack(shop, {"files": "1.jsonl", "group": "book"}, holdout={"val": "4 groups"})
    packs = {"main": {**ROWS, "after": str(old.folder)}, "all": ROWS}
    shop.recipe({"books": {"files": files, "group": "book"}}, packs=packs)
    shop.build()

    def books(texts):
        return {text.split()[-1] for text in texts}

    for pack in map(shop.pack, packs):
        assert books(pack.texts("val")) == books(old.texts("val"))
        assert books(pack.texts()) == books(old.texts()) and not verify_pack(pack.folder).problems


@pytest.mark.parametrize("format", ["npy", "text", "llmc", "parquet"])
@pytest.mark.parametrize("inputs", [["old.jsonl", "new.jsonl"], ["new.jsonl"]])
def test_near_copies_of_its_text_stay_on_their_side_with_or_without_the_originals(
    shop, format, inputs
):
    texts, new = prose(12, words=100), prose(3, seed=1)
    shop.jsonl("old.jsonl", texts)
    old = earlier_pack(shop, "old.jsonl", {**ROWS, "format": format}, holdout={"val": "6 docs"})
    shop.jsonl("new.jsonl", [*new, *(f"{text} more" for text in texts)])
    shop.jsonl("exam.jsonl", ["unseen", *(f"{text} end" for text in texts)])
    sources = {"web": {"files": inputs}, "exam": {"files": "exam.jsonl", "into": "test"}}
    shop.recipe(sources, packs={"main": {**ROWS, "after": str(old.folder)}}, dedup="near")
    shop.build()
    assert sorted(shop.pack().texts()) == sorted(new) and shop.pack().texts("test") == ["unseen"]
    assert shop.pack().ledger["exam"]["dropped"] == {"duplicate.near": 12}
    (match,) = find_id(FinishedBuild(shop.graph().project), "exam.jsonl:2")
    assert bool(match.fate.kept_instead) != ('under "after"' in (match.fate.detail or ""))
    assert not shop.build().built


def test_a_trained_text_does_not_give_way_to_its_copy_in_a_ready_split(shop):
    shop.jsonl("old.jsonl", texts := prose(3))
    old = earlier_pack(shop, "old.jsonl")
    shop.jsonl("new.jsonl", ["new"])
    shop.jsonl("exam.jsonl", ["unseen", texts[0]])
    sources = {"web": {"files": ["old.jsonl", "new.jsonl"]}}
    sources["exam"] = {"files": "exam.jsonl", "into": "val"}
    packs = {"main": {**ROWS, "after": str(old.folder)}, "all": ROWS}
    shop.recipe(sources, packs=packs, dedup="near")
    shop.build()
    assert sorted(shop.pack("all").texts()) == sorted([*texts, "new"])
    assert shop.pack().ledger["exam"]["dropped"] == {"duplicate.exact": 1}


@pytest.mark.parametrize("option", [{"chunk": {"words": 20}}, {"fim": 1}])
def test_kin_that_no_search_could_find_stop_the_build_until_the_advice_is_taken(shop, option):
    shop.jsonl("old.jsonl", texts := prose(8, words=100))
    old = earlier_pack(shop, {"files": "old.jsonl", **option})
    shop.jsonl("new.jsonl", prose(3, seed=1))
    shop.jsonl("exam.jsonl", ["unseen", f"{texts[0]} end"])
    sources = {"web": "new.jsonl", "exam": {"files": "exam.jsonl", "into": "val"}}
    pack = {**ROWS, "after": str(old.folder)}
    shop.recipe(sources, packs={"main": pack}, dedup="near")
    with pytest.raises(DataError, match=r'lack \d+ documents of "old".*with a share of 0'):
        shop.build()
    pack["mix"] = {"web": 1, "old": 0}
    shop.recipe(sources | {"old": "old.jsonl"}, packs={"main": pack}, dedup="near")
    shop.build()
    assert shop.pack().texts("val") == ["unseen"]


def test_a_search_for_near_copies_needs_every_pack_of_a_chain_that_the_inputs_lack(shop, first):
    shop.jsonl("b.jsonl", prose(10, seed=1))
    second = earlier_pack(shop, "b.jsonl", {**ROWS, "after": str(first.pack().folder)})
    shop.jsonl("c.jsonl", ["unseen", f"{first.pack().texts('val')[0]}!"])
    after = [str(second.folder)]
    shop.recipe({"web": "c.jsonl"}, packs={"main": {**ROWS, "after": after}}, dedup="near")
    with pytest.raises(DataError, match=f"{first.pack().manifest['id']}.*Name its folder"):
        shop.build()
    after.append(str(first.pack().folder))
    shop.recipe({"web": "c.jsonl"}, packs={"main": {**ROWS, "after": after}}, dedup="near")
    shop.build()
    assert shop.pack().texts() == ["unseen"]


@pytest.mark.parametrize(
    ("source", "options", "told"),
    [
        ({}, {"dedup": "near"}, 'Set "dedup: near"'),
        ({"group": "site"}, {}, 'Set "group"'),
        ({}, {"tokenizer": {"load": "bytes", "eos": "<|im_end|>"}}, 'another "eos"'),
    ],
)
def test_a_later_phase_does_not_drop_what_the_earlier_one_asked_for(shop, source, options, told):
    shop.jsonl("a.jsonl", [{"text": text, "site": n % 9} for n, text in enumerate(TEXTS)])
    shop.recipe({"web": "a.jsonl"})
    source |= {"files": "a.jsonl"}
    old = earlier_pack(shop, source, {**ROWS, "tokens": 500}, holdout={"val": "30 docs"}, **options)
    packs = {"main": {**ROWS, "after": str(old.folder)}}
    shop.recipe({"web": "a.jsonl"}, packs=packs)
    with pytest.raises(DataError, match=told):
        shop.build()
    shop.recipe({"web": source}, packs=packs, **options)
    assert shop.build().built


def test_a_trained_tokenizer_is_that_of_the_earlier_pack_unless_another_is_asked_for(shop, first):
    shop.jsonl("old.jsonl", prose(20))
    shop.jsonl("new.jsonl", ["Zigzag quizzes puzzle. " * 20])
    old = earlier_pack(shop, "old.jsonl", tokenizer={"vocab_size": 300, "special_tokens": ["<x>"]})

    def is_kept(tokenizer, folder=old.folder):
        pack = {**ROWS, "after": str(folder)}
        shop.recipe({"web": "new.jsonl"}, packs={"main": pack}, tokenizer=tokenizer)
        shop.build()
        return shop.pack().files()["tokenizer.json"] == old.files()["tokenizer.json"]

    assert is_kept({}) and is_kept({"vocab_size": 300}) and is_kept({"load": str(old.folder)})
    assert not is_kept({"vocab_size": 280, "freeze": False})
    for other in ({"vocab_size": 280}, {"special_tokens": ["<y>"]}, {"train": "words"}):
        with pytest.raises(DataError, match=r'Every id would change.*"freeze: false"'):
            is_kept(other)
    with pytest.raises(DataError, match="was loaded from bytes"):
        is_kept({}, first.pack().folder)
    shop.write("recipe.tokenizer.json", shop.pack().files()["tokenizer.json"])
    with pytest.raises(DataError, match="Delete the file"):
        is_kept({})


def test_a_pack_remembers_those_before_it_though_they_are_gone(shop, first, tmp_path):
    second = Workshop(tmp_path / "second")
    second.jsonl("b.jsonl", prose(10, seed=1, words=6))
    second.recipe({"b": "b.jsonl"}, packs={"main": {**ROWS, "after": str(first.pack().folder)}})
    second.build()
    held = {*first.pack().texts(), *first.pack().texts("val"), *second.pack().texts()}
    shutil.rmtree(first.root)
    shop.jsonl("a.jsonl", TEXTS + second.pack().texts())
    shop.recipe({"web": "a.jsonl"}, packs={"main": {**ROWS, "after": str(second.pack().folder)}})
    shop.build()
    assert set(shop.pack().texts()) == set(TEXTS) - held


def test_a_pack_without_hashes_is_known_by_the_texts_that_its_ids_spell(shop, first):
    folder, trained = shutil.copytree(first.pack().folder, shop.root / "old"), first.pack().texts()
    manifest = first.pack().manifest
    for split in manifest["splits"].values():
        del split["bytes"]
        for path in (folder / shard["spans"] for shard in split["shards"]):
            spans = pq.read_table(path).drop_columns(["hash", "hash_as_read"])
            path.unlink()
            pq.write_table(spans, path)
            manifest["sha256"][path.relative_to(folder).as_posix()] = sha256(path)
    (folder / "manifest.json").write_text(json.dumps(manifest | {"id": pack_id(manifest)}))
    shop.jsonl("old.jsonl", ["A line at the top.", *TEXTS])
    shop.recipe({"old": "old.jsonl"}, packs={"main": {**ROWS, "after": "old"}})
    shop.build()
    rest = {"A line at the top.", *TEXTS} - {*trained, *first.pack().texts("val")}
    assert set(shop.pack().texts()) == rest
    assert sorted(shop.pack().texts("val")) == sorted(first.pack().texts("val"))

    shop.jsonl("old.jsonl", [text.title() for text in TEXTS])
    with pytest.raises(DataError, match=r'old.jsonl:\d+ of source "old" now has another'):
        shop.build()


def test_too_little_is_told_with_the_numbers(shop):
    shop.jsonl("a.jsonl", [f"{n:09}" for n in range(100)])  # ten tokens each
    packs = {"main": {**ROWS, "tokens": 700}, "anneal": {**ROWS, "after": "main", "tokens": 400}}
    shop.recipe({"web": "a.jsonl"}, packs=packs)
    with pytest.raises(DataError) as raised:
        shop.build()
    assert "needs 400 tokens and has 300" in str(raised.value)
    assert 'hold 700 tokens of "web", in 70 documents, which leaves 300' in str(raised.value)
    shop.recipe({"web": "a.jsonl"}, packs={"main": ROWS, "anneal": {**ROWS, "after": "main"}})
    with pytest.raises(DataError, match=r"Nothing is left to train on.* hold 1,000 tokens"):
        shop.build()


def test_lineage_and_why_tell_of_the_earlier_pack(shop):
    shop.jsonl("a.jsonl", TEXTS)
    packs = {"main": {**ROWS, "tokens": 500}, "anneal": {**ROWS, "after": "main", "tokens": 500}}
    shop.recipe({"web": "a.jsonl"}, packs=packs)
    shop.build()
    assert ("pack/main", False) in shop.graph().assets["mix/anneal"].dependencies()
    (_, origin, _), *_ = shop.pack().documents()
    (match,) = find_id(FinishedBuild(shop.graph().project), origin)
    assert match.fate.packs["anneal"].left_out == "after"
    assert not shop.build().built


def test_a_limit_of_auto_reads_enough_for_all_phases(shop):
    shop.jsonl("a.jsonl", prose(3000, words=30))
    packs = {"main": {**ROWS, "tokens": "100k"}, "last": {**ROWS, "after": "main", "tokens": "90k"}}
    source = {"files": "a.jsonl", "limit": "auto"}
    shop.recipe({"web": source}, packs=packs, holdout={"val": "300 docs"})
    shop.build(piece_bytes=20_000)
    assert shop.pack("last").ledger["web"]["read"] < 3000
    assert len(shop.pack("last").texts("val")) == 300


def test_gc_leaves_a_folder_that_a_recipe_comes_after(shop):
    shop.jsonl("a.jsonl", TEXTS)
    shop.recipe({"web": "a.jsonl"}, packs={"main": {**ROWS, "tokens": 500}})
    shop.build()
    old = shop.pack().folder
    shop.recipe({"web": "a.jsonl"}, packs={"main": {**ROWS, "after": str(old)}})
    shop.build()
    collect(shop.graph().project.data, keep=0)
    assert old.exists() and not shop.build().built
    shop.recipe({"web": "a.jsonl"}, packs={"main": {**ROWS, "after": str(old.parent)}})
    with pytest.raises(RecipeError, match="whatever this recipe built last"):
        shop.graph()


@pytest.mark.parametrize(
    ("packs", "told"),
    [
        ({"a": "b", "b": "c", "c": "b"}, "circle: b after c after b"),
        ({"a": "a"}, "circle: a after a"),
        ({"main": [], "b": "mian"}, 'nor a folder. Did you mean "main"'),
    ],
)
def test_a_wrong_name_is_refused_with_its_line(shop, packs, told):
    shop.recipe({"web": "a.jsonl"}, packs={n: {**ROWS, "after": a} for n, a in packs.items()})
    with pytest.raises(RecipeError, match=told) as raised:
        shop.graph()
    assert "recipe.yaml" in str(raised.value)


def test_damaged_spans_are_not_believed(shop, first):
    folder = shutil.copytree(first.pack().folder, shop.root / "old")
    (folder / "train/00000.spans.parquet").unlink()
    shutil.copy(folder / "val/00000.spans.parquet", folder / "train")
    shop.jsonl("a.jsonl", TEXTS)
    shop.recipe({"web": "a.jsonl"}, packs={"main": {**ROWS, "after": "old"}})
    with pytest.raises(DataError, match=r"00000\.spans\.parquet is missing or damaged"):
        shop.build()
