import pytest
import yaml
from markdown_it import MarkdownIt

from corpus_assets.formats.card import data_card
from corpus_assets.packs.manifest import Manifest
from corpus_assets_tests.workshop import prose


@pytest.fixture
def pack(shop):
    shop.jsonl("a.jsonl", [*prose(20), "short", prose(1)[0]])
    shop.recipe({"a": {"files": "a.jsonl", "clean": ["gopher_quality"]}})
    shop.build()
    return shop.pack()


def front_matter(card):
    return yaml.safe_load(card.split("---\n")[1])


def rendered(card):
    return MarkdownIt("commonmark").enable("table").parse(card.split("---\n", 2)[2])


def test_the_card_holds_the_ledger_the_mixture_and_the_recipe(pack):
    card = (pack.folder / "README.md").read_text()
    assert "| a | gopher_quality.min_words | 1 | 4.5% |" in card
    assert "| a | kept | 20 | 90.9% |" in card
    tokens = sum(len(text) + 1 for text in prose(20))
    assert f"| train | a | 20 | {tokens:,} | 100.0% | 100.0% | 1.00 |" in card
    blocks = {token.info: token.content for token in rendered(card) if token.type == "fence"}
    assert yaml.safe_load(blocks["yaml"]) == pack.manifest["recipe"]
    assert front_matter(card)["size_categories"] == ["n<1K"]


def test_a_licence_is_claimed_only_where_every_source_has_one(pack):
    manifest = pack.manifest
    assert "license" not in front_matter(data_card(Manifest.of(manifest)))
    manifest["sources"]["a"] = {"dataset": "org/set", "revision": "0" * 40, "license": "odc-by"}
    card = data_card(Manifest.of(manifest))
    assert front_matter(card)["license"] == ["odc-by"]
    assert front_matter(card)["source_datasets"] == ["org/set"]
    assert f"| a | org/set | {'0' * 40} | odc-by |" in card


def test_the_licence_that_a_source_states_is_listed_beside_it(shop):
    shop.jsonl("a.jsonl", ["a"])
    shop.recipe({"a": {"files": "a.jsonl", "license": "odc-by"}})
    shop.build()
    card = (shop.pack().folder / "README.md").read_text()
    assert "| a | see the recipe |  | odc-by |" in card
    assert front_matter(card)["license"] == ["odc-by"]


def test_markup_in_a_name_or_a_recipe_stays_text(pack):
    hostile = "<script>x</script> | [a](b) _c_ **d** ``` &amp;"
    pack.manifest["sources"]["a"] = {"license": hostile + "\n# heading"}
    pack.manifest["recipe"]["sources"]["a"]["separator"] = "\n```\n<script>"
    tokens = rendered(data_card(Manifest.of(pack.manifest)))
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "code_inline"}
    assert hostile + " # heading" in [child.content for child in inline]
    assert not [token for token in tokens if token.type == "html_block"]
