import json
import os
import threading
import time

import pytest

from corpus_assets import DataError
from corpus_assets.assets.graph import recipe_graph
from corpus_assets.pipeline.execution.build import build_partitions
from corpus_assets.pipeline.gc import collect
from corpus_assets.pipeline.project import open_project
from corpus_assets.store.data_folder import DataFolder
from corpus_assets_tests.workshop import InlineExecutor, prose


def disk_use(folder):
    paths = (os.path.join(at, name) for at, _, names in os.walk(folder) for name in names)  # noqa: PTH118
    return sum({status.st_ino: status.st_size for status in map(os.lstat, paths)}.values())


def build_version(shop, seed, **options):
    shop.jsonl("a.jsonl", prose(20, seed=seed))
    shop.recipe({"web": "a.jsonl"}, **options)
    shop.build()
    return shop.pack().folder


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tokenizer": {"train": "bpe", "vocab_size": 400}, "dedup": "near"},
        {"tokenizer": {"train": "bpe", "vocab_size": 400, "freeze": True}},
    ],
)
def test_it_frees_what_it_says_and_the_next_build_has_nothing_to_do(shop, options):
    folders = [build_version(shop, seed, **options) for seed in range(3)]
    data, before, files = DataFolder(shop.data), disk_use(shop.data), shop.pack().files()
    foreseen = collect(data, 1, dry_run=True)
    assert disk_use(shop.data) == before
    assert collect(data, 1) == foreseen
    assert 0 < foreseen.bytes == before - disk_use(shop.data)
    assert [folder.exists() for folder in folders] == [False, True, True]
    stored = data.store.stored()
    assert shop.build().built == {}
    assert (data.store.stored(), shop.pack().files()) == (stored, files)
    assert collect(data).bytes == 0


def test_the_previous_pack_is_the_one_last_served(shop):
    first, second, _, last = (build_version(shop, seed) for seed in (0, 1, 0, 2))
    collect(DataFolder(shop.data), 1)
    assert [folder.exists() for folder in (first, second, last)] == [True, False, True]
    answer = json.loads(shop.run("gc", "--keep", 0, "--json").stdout)
    assert answer["packs"] == [f"packs/recipe/main/{first.name}"]
    assert [folder.exists() for folder in (first, last)] == [False, True]


def test_by_default_a_pack_stays_for_two_weeks_after_it_was_replaced(shop):
    folders = [build_version(shop, seed) for seed in range(5)]
    for folder, days in zip(folders, (90, 15, 13, 1, 0), strict=True):
        os.utime(folder, (built := time.time() - days * 86400, built))
    collect(DataFolder(shop.data))
    assert [folder.exists() for folder in folders] == [False, True, True, True, True]


def test_another_recipes_results_stay(shop):
    build_version(shop, 0)
    shop.jsonl("b.jsonl", prose(20, seed=5))
    other = shop.write("other.yaml", shop.path.read_text().replace("a.jsonl", "b.jsonl"))

    def build_other():
        graph = recipe_graph(open_project(other, shop.data))
        outcomes = build_partitions(graph, set(graph.partitions()), InlineExecutor())
        return {outcome.state.value for outcome in outcomes}

    build_other()
    build_version(shop, 1)
    assert collect(DataFolder(shop.data)).results
    assert build_other() == {"reused"}


def test_a_failed_build_loses_neither_its_own_work_nor_the_last_packs(shop):
    build_version(shop, 0)
    shop.jsonl("a.jsonl", prose(20, seed=1))
    shop.recipe({"web": "a.jsonl", "lost": "nowhere.jsonl"})
    with pytest.raises(DataError):
        shop.build()
    assert collect(DataFolder(shop.data)).results == 0
    shop.recipe({"web": "a.jsonl"})
    assert "tokens/web" not in shop.build().built
    assert collect(DataFolder(shop.data)).results > 0


def test_it_waits_for_a_running_build(shop):
    build_version(shop, 0)
    data = DataFolder(shop.data)
    draft = shop.write("data/store/drafts/being written/ids.npy", "half")
    collector = threading.Thread(target=collect, args=(data,))
    with data.lock():
        collector.start()
        collector.join(0.3)
        assert draft.exists()
    collector.join()
    assert not draft.exists()


def test_it_frees_nothing_where_it_cannot_tell_what_is_needed(shop):
    assert collect(DataFolder(shop.data)).bytes == 0
    assert not shop.data.exists()
    build_version(shop, 0)
    shop.write("data/recipes/recipe.json", '{"format_version": 99}')
    before = disk_use(shop.data)
    with pytest.raises(DataError, match="another release"):
        collect(DataFolder(shop.data))
    assert disk_use(shop.data) == before
