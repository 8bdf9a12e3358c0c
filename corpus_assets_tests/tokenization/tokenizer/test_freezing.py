import shutil

import pytest

from corpus_assets import DataError
from corpus_assets_tests.workshop import prose

KINDS = [{"train": "bpe", "vocab_size": 400}, {"train": "words"}]


@pytest.fixture
def build(shop, monkeypatch):
    """Builds with so many files, and gives the first document's ids and the warnings."""

    def run(files, tokenizer, **options):
        for number in range(files):
            shop.jsonl(f"in/{number}.jsonl", prose(20, seed=number))
        shop.recipe({"web": "in"}, tokenizer=tokenizer, **options)
        warnings = []
        monkeypatch.setattr(
            "corpus_assets.pipeline.execution.build.log.warning",
            lambda *a: warnings.append(a[0] % a[1:]),
        )
        shop.build()
        return shop.pack().documents()["web", "in/0.jsonl:1", 0], " ".join(warnings)

    return run


@pytest.mark.parametrize("kind", KINDS)
def test_retraining_is_announced(shop, build, kind):
    first, warnings = build(1, kind)
    assert not warnings
    second, warnings = build(2, kind)
    assert second != first and "changes every id" in warnings
    assert not (shop.root / "recipe.tokenizer.json").exists()


@pytest.mark.parametrize("kind", KINDS)
def test_a_schedule_freezes_the_ids_until_the_file_is_deleted(shop, build, kind):
    nightly = {"schedule": "0 3 * * *"}
    first, _ = build(1, kind, **nightly)
    assert shop.build().built == {}
    assert build(2, kind, **nightly) == (first, "")
    files = shop.pack().files()
    shutil.rmtree(shop.data)
    assert build(2, kind, **nightly) == (first, "") and shop.pack().files() == files
    (shop.root / "recipe.tokenizer.json").unlink()
    retrained, warnings = build(2, kind, **nightly)
    assert retrained != first and "changes every id" in warnings
    assert build(3, kind | {"freeze": False}, **nightly)[0] != retrained


def test_freezing_keeps_the_tokenizer_in_use_though_data_has_come(shop, build):
    first, _ = build(1, KINDS[0])
    assert build(2, KINDS[0] | {"freeze": True}) == (first, "")
    frozen = (shop.root / "recipe.tokenizer.json").read_bytes()
    assert frozen == shop.pack().files()["tokenizer.json"]


def test_a_frozen_file_that_does_not_match_the_recipe_is_told(shop, build):
    first, _ = build(1, KINDS[0] | {"freeze": True})
    ids, warnings = build(1, {"vocab_size": 500, "freeze": True})
    assert ids == first and "frozen with 400 ids" in warnings
    for asked in ({"vocab_size": 399}, {"vocab_size": 400, "special_tokens": ["<|cite|>"]}):
        with pytest.raises(DataError, match=r"400 ids and the special tokens .*Give the recipe"):
            build(1, asked)
    with pytest.raises(DataError, match="not a frozen tokenizer"):
        build(1, KINDS[1])
