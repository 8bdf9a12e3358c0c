"""A pack that has grown sends only its new shards, and each published folder is whole."""

import shutil
from dataclasses import replace

import pytest

from corpus_assets.assets.graph import recipe_graph
from corpus_assets.errors import DataError
from corpus_assets.pipeline.execution.build import build_partitions
from corpus_assets.publishing.publish import publish
from corpus_assets.recipe.sections.publish import Target
from corpus_assets_tests.workshop import InlineExecutor, Pack, Workshop, prose

OLD = {f"train/0000{n}.{end}" for n in (0, 1) for end in ("npy", "spans.parquet")}


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """The first and the third: the second is never published."""
    shop, packs = Workshop(tmp_path_factory.mktemp("grown")), []
    shop.recipe({"web": "*.jsonl"}, packs={"main": {"seq_len": 64, "append": True}})
    for day in range(3):
        shop.jsonl(f"{day}.jsonl", prose(10, seed=day))
        shop.build()
        packs.append(shop.pack())
    return packs[::2]


def send(pack, url):
    return publish(pack.folder, Target(url=str(url)), pack.folder)


def new_bytes(pack, copied=frozenset({*OLD, "tokenizer.json"})):
    return sum(len(content) for name, content in pack.files().items() if name not in copied)


def test_a_folder_links_what_it_has_unless_that_is_damaged(versions, tmp_path):
    first, third = versions
    damaged = tmp_path / send(first, tmp_path).id / "train/00001.npy"
    damaged.write_bytes(bytes(damaged.stat().st_size))
    published = send(third, tmp_path)
    assert published.bytes == new_bytes(third) + damaged.stat().st_size
    assert Pack(tmp_path / published.id).files() == third.files()
    assert (tmp_path / published.id / "train/00000.npy").stat().st_nlink == 2


def test_s3_copies_within_the_bucket(versions, s3):
    first, third = versions
    send(first, "s3://packs/mine")
    published = send(third, "s3://packs/mine")
    assert (published.bytes, published.copied) == (new_bytes(third), 5)
    assert s3.files("packs", f"mine/{published.id}/") == third.files()
    assert s3.writes[-1].endswith("/latest") and not send(third, "s3://packs/mine").uploaded


def test_the_hub_is_sent_no_shard_twice(versions, hub):
    first, third = versions
    send(first, "hf://datasets/owner/packs")
    old = set(hub.blobs)
    hub.refuses = lambda call: any(call.body == hub.blobs[each] for each in old)
    folder = send(third, "hf://datasets/owner/packs").id
    assert {first.manifest["sha256"][name] for name in OLD} <= old
    files = hub.repositories["owner/packs"].files
    assert {name: files[f"{folder}/{name}"] for name in third.files()} == third.files()


@pytest.mark.parametrize("url", ["out", "s3://packs/mine", "hf://datasets/owner/packs"])
def test_a_build_publishes_only_what_goes_on_from_the_published_pack(shop, request, url):
    if url != "out":
        request.getfixturevalue("s3" if url.startswith("s3") else "hub")
    pack = {"seq_len": 64, "append": True, "publish": url}
    shop.recipe({"web": "*.jsonl"}, packs={"main": pack, "other": pack | {"seq_len": 32}})
    shop.jsonl("0.jsonl", prose(5))
    shop.build()
    shutil.copytree(shop.data, shop.root / "behind", symlinks=True)
    shop.jsonl("1.jsonl", prose(5, seed=1))
    shop.build()
    published = shop.pack().manifest["id"]
    shop.jsonl("2.jsonl", prose(5, seed=2))
    for data in ("behind", "empty"):
        shop.data = shop.root / data
        with pytest.raises(DataError, match=f"does not go on from {url}/{published}.*--rebase"):
            shop.build()
    graph = recipe_graph(replace(shop.graph().project, rebase=True))
    list(build_partitions(graph, set(graph.partitions()), InlineExecutor()))
    shop.jsonl("3.jsonl", prose(5, seed=3))
    assert shop.build().built["publish/main"] == 1
