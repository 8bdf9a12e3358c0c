import pytest

from corpus_assets import RecipeError
from corpus_assets.packs.sizes import parse_bytes
from corpus_assets.pipeline.project import open_project
from corpus_assets.recipe.values import parse_count, parse_fraction

GOOD = """\
shards: 2
sources:
  web:
    files: a.jsonl
    clean:
      - gopher_repetition
      - gopher_quality: {min_words: 30}
dedup: exact
tokenizer:
  train: bpe
packs:
  main:
    seq_len: 64
"""


@pytest.mark.parametrize(
    ("old", "new", "line", "says"),
    [
        ("shards:", "shard:", 1, 'Did you mean "shards"?'),
        ("shards: 2", "shards: 0", 1, "greater than or equal to 1"),
        ("shards: 2", 'shards: "2"', 1, "no quotes"),
        ("shards: 2", "name:", 1, "has no value"),
        ("a.jsonl", "a.jsonl\n    id: [a, b]", 5, "not a list"),
        ("  web:", "  ../web:", 3, 'as in "web"'),
        ("files:", "file:", 4, 'Did you mean "files"?'),
        ("a.jsonl", "*.jsonl", 4, "not valid YAML"),
        ("a.jsonl", "!!python/name:os.system", 4, "takes no tags"),
        ("    clean:", "    tree: x\n    clean:", 5, "not both"),
        ("gopher_repetition", "gopher_repitition", 6, 'Did you mean "gopher_repetition"?'),
        ("min_words", "min_word", 7, 'Did you mean "min_words"?'),
        ("30", "many", 7, '"many" is not a count'),
        ("dedup: exact", "dedup: exakt", 8, 'Did you mean "exact"?'),
        ("dedup: exact", "shards: 3", 8, "given twice, first on line 1"),
        ("dedup: exact", "holdout: {val: 60%, test: 0.5}", 8, "nothing to train on"),
        ("train: bpe", "laod: gpt2", 10, 'Did you mean "load"?'),
        ("train: bpe", "vocab_size: 100", 10, "263 ids"),
        ("train: bpe", "mix: {wbe: 1}", 10, 'Did you mean "web"?'),
        ("seq_len: 64", "seq_len: 64\n    format: npz", 14, 'Did you mean "npy"?'),
        ("seq_len: 64", "format: npy", 12, "seq_len"),
    ],
)
def test_a_mistake_gets_its_line_and_cause(shop, old, new, line, says):
    with pytest.raises(RecipeError) as caught:
        open_project(shop.write("recipe.yaml", GOOD.replace(old, new)))
    assert f"recipe.yaml, line {line}: " in str(caught.value)
    assert says in str(caught.value)


def test_an_alias_bomb_is_refused(shop):
    lines = ["a0: &a0 [x, x]"] + [f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]" for n in range(1, 30)]
    with pytest.raises(RecipeError, match="aliases"):
        open_project(shop.write("recipe.yaml", "\n".join(lines)))


def test_anchors_merge_and_words_stay_text(shop):
    text = GOOD.replace("  web:", "  web: &web").replace(
        "dedup:", "  no: {<<: *web, text: on}\ndedup:"
    )
    recipe = open_project(shop.write("my recipe.yaml", text)).recipe
    assert recipe.name == "my_recipe"
    assert (recipe.sources["no"].text, recipe.sources["no"].files) == ("on", ["a.jsonl"])


def test_sizes_as_people_write_them():
    assert [parse_count(v) for v in ("600M", "1.5B", "2e9", 7)] == [6e8, 1.5e9, 2e9, 7]
    assert [parse_bytes(v) for v in ("500MB", "2GiB")] == [5e8, 2 << 30]
    assert [parse_fraction(v) for v in ("1%", 0.01, "1e-2")] == [0.01] * 3
