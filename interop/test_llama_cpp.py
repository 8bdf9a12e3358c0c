"""One recipe rates, distils, selects, rewrites and packs, with llama.cpp's real server."""

import re
import shutil

import pytest
from httpx2 import TransportError

from corpus_assets.errors import DataError
from corpus_assets.reports.verify.pack import verify_pack
from corpus_assets.schemas.scores import read_scores
from corpus_assets_tests.asking.lessons import by_source
from corpus_assets_tests.orchestration.serving import ask, history, served, until
from corpus_assets_tests.programs import program
from interop.llama_cpp import llama_server, smol, untrained

KEY = "the-key-of-this-test"
ANIMALS, ACTS = ["Cats", "Owls", "Bees", "Fish", "Dogs"], ["sleep", "hunt", "sing", "drink", "play"]
LAUNCH = """mutation { launchRun(executionParams: {
  selector: {repositoryLocationName: "corpus_assets", repositoryName: "__repository__",
    jobName: "corpus_recipe"},
  executionMetadata: {tags: [{key: "dagster/partition", value: "0"}]}
}) { ... on LaunchRunSuccess { run { id } } } }"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    program("llama.cpp", "llama-server")
    try:
        model = smol()
    except (OSError, TransportError):  # it cannot be downloaded
        model = untrained(folder / "untrained.gguf")
    options = ["--ctx-size", 2048, "--parallel", 8, "--api-key", KEY, "--alias", "small"]
    with llama_server(model, folder / "log", *options) as running:
        yield running


def write_recipe(shop, server, rated=20, rewrite="Say more", **rater):
    """It samples, so that no answer could be had twice. Grammars keep the answers short."""
    shared = {"url": server.url, "name": "small", "key_from": "LLAMA_KEY", "concurrency": 8}
    models = {
        "rater": shared | {"options": {"temperature": 2, "grammar": "root ::= [0-5]"}} | rater,
        "writer": shared | {"options": {"grammar": 'root ::= [A-Z] [a-z ]{12,16} "."'}},
    }
    scorers = {"edu": {"ask": "rater", "prompt": "Rate: {text}", "distill": f"{rated} docs"}}
    generate = {"ask": "writer", "prompt": f"{rewrite}: {{text}}"}
    sources = {
        "web": {"files": "web.jsonl", "scores": ["edu"]},
        "lessons": {"from": "web", "where": "edu >= 2", "generate": generate, "limit": "12 docs"},
    }
    shop.recipe(sources, models=models, scorers=scorers, shards=1, dedup="none")


def assert_only_the_best_were_rewritten(shop):
    pack = shop.pack()
    texts, dropped = by_source(pack), pack.ledger["lessons"]["dropped"]
    scores = shop.outputs().all("scores/web/edu")[0]
    best = {f"web.jsonl:{n}" for n, s in enumerate(read_scores(scores.folder), 1) if s >= 2}
    assert texts["lessons"] and texts["lessons"].keys() <= best
    assert len(texts["lessons"]) + sum(dropped.values()) == 12
    assert all(re.fullmatch(r"[A-Z][a-z ]+\.", text) for text in texts["lessons"].values())
    assert not verify_pack(pack.folder).problems
    return len(texts["lessons"])


def test_from_the_command_line_and_from_the_ui(shop, server, monkeypatch):
    monkeypatch.setenv("LLAMA_KEY", KEY)
    shop.jsonl("web.jsonl", [f"{animal} {act}." for animal in ANIMALS for act in ACTS])
    write_recipe(shop, server)
    before = server.requests()
    said = shop.run("build", "--workers", 1).stderr
    assert "rater: 20 of 20 requests" in said and "16 model-labelled documents" in said
    asked = before + 20 + assert_only_the_best_were_rewritten(shop)
    first = shop.pack().files()
    assert server.requests() == asked

    shutil.rmtree(shop.data / "store")
    assert "source/lessons" in shop.build().built
    assert (server.requests(), shop.pack().files()) == (asked, first)

    write_recipe(shop, server, rated=22, rewrite="Explain")
    with served(shop) as (url, _), history(shop) as instance:
        nodes = ask(url, "{ assetNodes { assetKey { path } dependencyKeys { path } } }")
        lineage = {"/".join(n["assetKey"]["path"][1:]): n for n in nodes["assetNodes"]}
        assert {"path": ["recipe", "pool", "web"]} in lineage["source/lessons"]["dependencyKeys"]
        run = ask(url, LAUNCH)["launchRun"]["run"]["id"]
        until(lambda: instance.get_run_by_id(run).is_finished)
        assert instance.get_run_by_id(run).is_success
    assert server.requests() == asked + 2 + assert_only_the_best_were_rewritten(shop)
    assert not [p for p in shop.data.rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()]


def test_its_refusals_are_understood(shop, server, monkeypatch):
    shop.jsonl("web.jsonl", ["Cats sleep.", "Owls hunt. " * 400])
    generated = {"from": "web", "generate": {"ask": "writer", "prompt": "Say more: {text}"}}
    options = {"max_tokens": 1, "grammar": "root ::= [a-z]{200}"}

    def build(key, name):
        monkeypatch.setenv("LLAMA_KEY", key)
        model = {"url": server.url, "name": name, "key_from": "LLAMA_KEY", "options": options}
        shop.recipe({"web": "web.jsonl", "lessons": generated}, models={"writer": model})
        shop.build()

    with pytest.raises(DataError, match="refuses the key"):
        build("another", "small")
    with pytest.raises(DataError, match='Set "name" to "small"'):
        build(KEY, "large")
    with pytest.raises(DataError, match=r"1 model\.cut_off, 1 model\.too_long"):
        build(KEY, "small")
