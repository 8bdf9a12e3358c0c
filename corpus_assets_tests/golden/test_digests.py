import re

import pytest

from corpus_assets_tests.golden import digests
from corpus_assets_tests.golden.digests import INPUT, Entry
from corpus_assets_tests.golden.recipes import RECIPES
from corpus_assets_tests.workshop import CHECKOUT


@pytest.mark.parametrize("name", RECIPES)
def test_output_changes_only_with_a_version(name, shop):
    recorded = digests.read()[name]
    entries, upstream = digests.measure(name, shop)
    assets = digests.unversioned(recorded, entries, upstream)
    assert not assets, digests.refusal(name, assets)
    assert entries == recorded, f"A version or a recipe changed. Run: {digests.RECORD}"


def test_every_step_and_format_is_recorded():
    reference = (CHECKOUT / "docs/recipe.md").read_text("utf-8")
    steps = re.findall(r"(?m)^### `(\w+)`", reference.split("\n## Steps")[1].split("\n## ")[0])
    (chain, *_) = RECIPES["languages"].recipe["sources"]["en"]["clean"]
    (*_, cutting) = RECIPES["lines"].recipe["sources"]["web"]["clean"]
    assert steps and set(steps) <= {*RECIPES["steps"].recipe["sources"], *chain, *cutting}
    formats = {path.stem for path in CHECKOUT.glob("corpus_assets/**/writers/[!_]*.py")}
    packs = [pack for golden in RECIPES.values() for pack in golden.recipe["packs"].values()]
    assert formats == {pack.get("format", "npy") for pack in packs}


@pytest.mark.parametrize(
    ("changes", "refused"),
    [
        ({"pool": ("1", "new")}, ["pool"]),
        ({"pool": ("2", "new")}, []),
        ({"source": ("2", "new"), "pool": ("1", "new")}, []),
        ({"source": ("1", "new"), "pool": ("1", "new")}, ["source"]),
        # The store knows an input by its content, so this pool would be reused.
        ({"source": ("2", "old"), "pool": ("1", "new")}, ["pool"]),
        ({INPUT: ("1", "new"), "source": ("1", "new")}, []),
    ],
)
def test_what_excuses_a_change(changes, refused):
    upstream = {INPUT: set(), "source": {INPUT}, "pool": {INPUT, "source"}}
    recorded = dict.fromkeys(upstream, Entry("1", "old"))
    entries = recorded | {key: Entry(*entry) for key, entry in changes.items()}
    assert digests.unversioned(recorded, entries, upstream) == refused


def test_changed_output_is_recorded_only_under_another_version(tmp_path):
    file = tmp_path / "digests.txt"
    file.touch()
    digests.record(file, ["pairs"])
    right = file.read_text()

    file.write_text(earlier := re.sub(r"(tokens/news \S+) \S+", r"\1 other", right))
    with pytest.raises(SystemExit, match="tokens/news changed under the same version"):
        digests.record(file, ["pairs"])
    assert file.read_text() == earlier

    file.write_text(re.sub(r"tokens/news .*", "tokens/news 0 other", right))
    digests.record(file, ["pairs"])
    assert file.read_text() == right
