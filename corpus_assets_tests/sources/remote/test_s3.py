import gzip
import json
from dataclasses import replace

import pytest

from corpus_assets.assets.graph import recipe_graph
from corpus_assets.errors import DataError, RecipeError
from corpus_assets.pipeline.execution.build import build_partitions
from corpus_assets.recipe import lock
from corpus_assets_tests.publishing.conftest import s3
from corpus_assets_tests.sources.remote.contents import jsonl, parquet, read
from corpus_assets_tests.workshop import InlineExecutor, prose

TEXTS = prose(90, words=20)


__all__ = ["s3"]


def test_objects_are_listed_pinned_and_read(shop, s3):
    s3.client.create_bucket(Bucket="corpus")
    for key, content in {
        "in/a.jsonl": jsonl(TEXTS[:30]),
        "in/b c/#1.parquet": parquet(TEXTS[30:60], 10),
        "in/c.jsonl.gz": gzip.compress(jsonl(TEXTS[60:])),
        "in/.hidden": b"no",
        "in/_committed_81": b'{"added": ["a.jsonl"]}',
        "in/_metadata": parquet(["no"]),
        "index.jsonl": jsonl(["no"]),
    }.items():
        s3.client.put_object(Bucket="corpus", Key=key, Body=content)
    assert read(shop, "s3://corpus/in", 1024) == TEXTS
    assert read(shop, "s3://corpus/**/*.parquet") == TEXTS[30:60]

    s3.client.put_object(Bucket="corpus", Key="in/a.jsonl", Body=jsonl(TEXTS[:30]).upper())
    assert read(shop, "s3://corpus/in", 1024) == TEXTS
    with pytest.raises(DataError, match=r"s3://corpus/in/a.jsonl has changed"):
        read(shop, "s3://corpus/in")
    with pytest.raises(DataError, match="matches no object"):
        read(shop, "s3://corpus/out/*")
    with pytest.raises(DataError, match="NoSuchBucket"):
        read(shop, "s3://absent/a")


def test_an_unattended_build_follows_buckets_and_urls_but_not_the_hub(shop, s3, hub):
    def publish(texts):
        s3.client.put_object(Bucket="growing", Key=f"{len(texts)}.jsonl", Body=jsonl(texts[-1:]))
        hub.web["a.jsonl"] = jsonl(texts)
        hub.add("o/d", {"train.jsonl": jsonl(texts)})

    s3.client.create_bucket(Bucket="growing")
    publish(TEXTS[:1])
    shop.recipe({"s3": "s3://growing/*", "web": f"{hub.url}/web/a.jsonl", "hub": {"hub": "o/d"}})
    sources = ["source/s3", "source/web", "source/hub"]
    shop.build(assets=sources)
    publish(TEXTS[:2])
    assert not shop.build(assets=sources).built
    graph = recipe_graph(replace(shop.graph().project, unattended=True))
    list(build_partitions(graph, set(graph.partitions(sources)), InlineExecutor()))
    assert list(map(shop.texts, sources)) == [TEXTS[:2], TEXTS[:2], TEXTS[:1]]
    assert not shop.build(assets=sources).built


@pytest.fixture
def url(s3):
    s3.client.put_object(Bucket="packs", Key="in/a[1].jsonl", Body=jsonl(TEXTS), ACL="public-read")
    return "s3://packs/in/a[1].jsonl"


def test_an_exact_key_needs_no_right_to_list(shop, s3, url):
    s3.may_list = False
    assert read(shop, url) == TEXTS
    with pytest.raises(DataError, match=r"AccessDenied.*right to list the bucket"):
        read(shop, "s3://packs/in")


def test_a_public_bucket_is_read_past_unrelated_credentials(shop, s3, url, monkeypatch):
    s3.is_public = True
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "of-another-store")
    with pytest.raises(DataError, match=r"InvalidAccessKeyId.*anonymous: true"):
        read(shop, url)
    for files in (url, "s3://packs/in/*"):
        assert read(shop, {"files": files, "anonymous": True}) == TEXTS


def test_a_requester_pays_bucket_is_read_only_on_request(shop, s3, url):
    s3.requester_pays = True
    with pytest.raises(DataError, match=r"AccessDenied.*requester_pays: true"):
        read(shop, url)
    for files in (url, "s3://packs/in/*"):
        assert read(shop, {"files": files, "requester_pays": True}) == TEXTS
    with pytest.raises(RecipeError, match="Nobody can be charged"):
        read(shop, {"files": url, "requester_pays": True, "anonymous": True})


def test_a_marker_that_a_lock_file_lists_is_not_read(shop, url):
    assert read(shop, "s3://packs/in") == TEXTS
    pins = json.loads((shop.root / "recipe.lock").read_text())
    pins["urls"]["s3://packs/in"]["in/_committed_1"] = [9, '"abc"']
    shop.write("recipe.lock", json.dumps(pins))
    assert read(shop, "s3://packs/in") == TEXTS


def test_common_crawls_bucket_is_said_to_need_credentials(shop, s3):
    s3.client.create_bucket(Bucket="commoncrawl")
    s3.may_list = False
    with pytest.raises(DataError, match="takes only signed requests") as refusal:
        read(shop, {"files": "s3://commoncrawl/crawl-data/a.warc.gz", "anonymous": True})
    assert "anonymous: true" not in str(refusal.value)


def test_a_list_of_objects_reads_and_writes_the_lock_file_once(shop, s3, monkeypatch):
    for number, text in enumerate(TEXTS[:12]):
        s3.client.put_object(Bucket="packs", Key=f"many/{number:02}.txt", Body=text.encode())
    shop.write("urls.txt", "".join(f"s3://packs/many/{number:02}.txt\n" for number in range(12)))
    reads, real = [], lock._read
    monkeypatch.setattr(lock, "_read", lambda path: reads.append(path) or real(path))
    assert read(shop, {"urls": "urls.txt"}) == TEXTS[:12]
    assert len(reads) == 2


def test_a_bucket_is_judged_as_a_folder_is(shop, s3):
    table = "t/data/0f8fad5b-d9cb-469f-a165-70867728950e.parquet"
    objects = {table: parquet(["a"]), "t/metadata/v1.metadata.json": b"{}", "d/README.md": b"About"}
    for key, content in (objects | {f"d/{n}.jsonl": jsonl([n]) for n in ("train", "test")}).items():
        s3.client.put_object(Bucket="packs", Key=key, Body=content)
    with pytest.raises(DataError, match="t is an Iceberg table"):
        read(shop, "s3://packs/t/data/*.parquet")
    with pytest.raises(DataError, match="holds the splits test, train"):
        read(shop, "s3://packs/d")
    assert read(shop, {"files": "s3://packs/d/", "split": "all"}) == ["test", "train"]
    assert read(shop, {"files": "s3://packs/d/*", "split": "train"}) == ["train"]


def test_a_card_above_a_glob_names_its_splits(shop, s3):
    named = "[{split: train, path: x/a.jsonl}, {split: test, path: x/b.jsonl}]"
    objects = {f"c/x/{name}.jsonl": jsonl([name]) for name in "ab"}
    objects["c/README.md"] = f"---\nconfigs:\n- data_files: {named}\n---\n".encode()
    for key, content in objects.items():
        s3.client.put_object(Bucket="packs", Key=key, Body=content)
    with pytest.raises(DataError, match="holds the splits test, train"):
        read(shop, "s3://packs/c/x/*.jsonl")
    assert read(shop, {"files": "s3://packs/c/x/*.jsonl", "split": "train"}) == ["a"]
