import json
from pathlib import Path

import pytest
import typer
import yaml

from corpus_assets import DataError, RecipeError, build, documents, load_definitions
from corpus_assets.cli.main import application
from corpus_assets.orchestration.definitions import served_definitions
from corpus_assets.pipeline.project import open_project
from corpus_assets_tests.workshop import prose

BASE = """\
name: first
shards: 2
sources:
  web:
    files: [a.jsonl, b.jsonl]
    clean:
      - gopher_repetition
      - gopher_quality: {min_words: 30}
  books: {files: c.jsonl, clean: unwrap}
tokenizer: {vocab_size: 300}
packs:
  main:
    seq_len: 64
    mix: {web: 3, books: 1}
"""


@pytest.fixture(autouse=True)
def base(shop, monkeypatch):
    monkeypatch.chdir(shop.root)
    shop.write("base.yaml", BASE)


def written(recipe="base.yaml", *overrides):
    return open_project(recipe, overrides=overrides).file.plain()


def test_a_chain_gives_the_recipe_that_one_would_write_out(shop):
    shop.write("mid.yaml", "extends: base.yaml\nseed: 4\nsources: {web: {files: [z.jsonl]}}")
    last = "sources: {books: null}\npacks: {main: {mix: null}, long: {seq_len: 9}}\nshards: ~"
    shop.write("more/last.yaml", f"extends: ../mid.yaml\n{last}")
    steps = ["gopher_repetition", {"gopher_quality": {"min_words": 30}}]
    assert written("more/last.yaml") == {
        "name": "last",
        "seed": 4,
        "sources": {"web": {"files": ["z.jsonl"], "clean": steps}},
        "tokenizer": {"vocab_size": 300},
        "packs": {"main": {"seq_len": 64}, "long": {"seq_len": 9}},
    }


@pytest.mark.parametrize(
    ("variant", "says"),
    [
        ("\ntokenizer:\n  vocab_size: 100", "v/v.yaml, line 4: tokenizer.vocab_size: The bytes"),
        ("sources: {books: null}", "base.yaml, line 14: packs.main.mix.books: There is no source"),
        ("sources:\n  wbe: null", 'line 3: sources.wbe: There is no "wbe" here for null to remove'),
        ("packs: {mian: null}", 'packs.mian: There is no "mian" here for null to remove. Did you'),
        ("sources:\n  web:\n    clean:\n    - unwrap\n    - gofer", "v/v.yaml, line 6: sources"),
        ("a: [", "v/v.yaml, line 2: This is not valid YAML"),
    ],
)
def test_a_mistake_is_laid_to_the_file_that_holds_it(shop, variant, says):
    shop.write("v/v.yaml", f"extends: ../base.yaml\n{variant}")
    with pytest.raises(RecipeError) as caught:
        open_project("v/v.yaml")
    assert says in str(caught.value)


@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({"v": "extends: v.yaml"}, "circle: v.yaml extends v.yaml."),
        (
            {"v": "extends: d/a.yaml", "d/a": "extends: ../b.yaml", "b": "\nextends: d/a.yaml"},
            "^b.yaml, line 2: .* circle: d/a.yaml extends b.yaml extends d/a.yaml.",
        ),
        ({"v": "seed: 1\nextends: gone.yaml"}, "v.yaml, line 2: extends: There is no file gone"),
        ({"v": "extends: [base.yaml]"}, "the path of one recipe"),
        ({"v": "extends: e.yaml", "e": ""}, "e.yaml, line 1: A recipe is a set of keys"),
        ({"v": "extends: d/v.yaml", "d/v": "extends: ../base.yaml"}, '"name" of its own'),
    ],
)
def test_a_base_that_cannot_be_is_refused(shop, files, says):
    for name, text in files.items():
        shop.write(f"{name}.yaml", text)
    with pytest.raises(RecipeError, match=says):
        open_project("v.yaml")


@pytest.mark.parametrize(
    ("argument", "old", "new"),
    [
        ("tokenizer.vocab_size=32768", "300", "32768"),
        ("tokenizer={load: gpt2}", "vocab_size: 300", "load: gpt2"),
        ("holdout.val=2%", "shards: 2", "shards: 2\nholdout: {val: 2%}"),
        ("packs.main.mix.books=null", ", books: 1", ""),
        ("sources.web.files.1=x=y.jsonl", "b.jsonl", "x=y.jsonl"),
        ("sources.web.clean.gopher_quality.min_words=9", "30}", "9}"),
        ("sources.web.clean.1.gopher_quality.min_words=9", "30}", "9}"),
        ("sources.web.clean.gopher_quality={max_words: 99}", "min_words: 30", "max_words: 99"),
        ("sources.web.clean.gopher_repetition=null", "      - gopher_repetition\n", ""),
        ("sources.books.clean.unwrap=null", "unwrap", "[]"),
    ],
)
def test_set_is_an_edit_of_the_file(argument, old, new):
    assert written("base.yaml", argument) == yaml.safe_load(BASE.replace(old, new))


@pytest.mark.parametrize(
    ("argument", "says"),
    [
        ("tokenizer.vocab_sise=9", 'Did you mean "vocab_size"?'),
        ("tokeniser.vocab_size=9", 'Did you mean "tokenizer"?'),
        ("sources.web.clean.gopher_repetition.x=1", 'no option "x"'),
        ("sources.web.clean.gopher_qualty.min_words=1", 'Did you mean "gopher_quality"?'),
        ("sources.web.files.2=x", 'no entry "2"'),
        ("sources.wbe.limit=1MB", "does not say where its data is"),
        ("shards.x=1", "is one value (base.yaml, line 2)"),
        ("shards=[", "not valid YAML"),
        ("shards", "Write KEY=VALUE"),
        ("shards=", "Write KEY=VALUE"),
        ("extends=base.yaml", "only stand in a file"),
    ],
)
def test_a_mistake_in_set_names_the_argument(argument, says):
    with pytest.raises(RecipeError) as caught:
        written("base.yaml", "seed=1", argument)
    assert str(caught.value).replace("'", "").startswith(f"--set {argument}: ")
    assert says in str(caught.value)


def test_every_command_that_takes_a_recipe_takes_set():
    commands = typer.main.get_command(application()).commands.values()
    names = [{each.name for each in command.params} for command in commands]
    assert {"overrides" in each for each in names if "recipe" in each} == {True}


def test_each_path_is_relative_to_the_file_that_holds_it(shop):
    for file in ("v/own.py", "v/tok/tokenizer.json"):
        shop.write(file, "")
    call = {"call": "own:f", "depends": "m.bin"}
    variant = {
        "extends": "../base.yaml",
        "sources": {
            "web": {"text": call, "exclude": ["*.tmp", "../x/", "!y/z"], "urls": "u.txt"},
            "books": {"clean": [call, {"call": "json:dumps"}, {"blocklist": {"words": "w.txt"}}]},
            "new": {"files": ["n/*.txt", "../o.txt", "/abs.txt", "https://example.org/a.txt"]},
            "code": {"tree": ".."},
            "dump": {"urls": "w.gz", "mirror": "m", "read": call},
        },
        "scorers": {"a": call, "b": {"fasttext": "m.ftz"}},
        "tokenizer": {"vocab_size": None, "load": "tok"},
        "packs": {"main": {"publish": "out"}, "last": {"seq_len": 8, "after": ["main", "old"]}},
    }
    shop.write("v/v.yaml", yaml.safe_dump(variant))
    found, moved = written("v/v.yaml"), {"call": "v/own:f", "depends": "v/m.bin"}
    web, books, new, code, dump = map(found["sources"].get, variant["sources"])
    assert (web["files"], web["text"], web["urls"]) == (["a.jsonl", "b.jsonl"], moved, "v/u.txt")
    assert web["exclude"] == ["*.tmp", "x/", "!y/z", "!v/y/z"]
    assert books["clean"] == [moved, {"call": "json:dumps"}, {"blocklist": {"words": "v/w.txt"}}]
    assert new["files"] == ["v/n/*.txt", "o.txt", "/abs.txt", "https://example.org/a.txt"]
    assert code == {"tree": "."}
    assert dump == {"urls": "v/w.gz", "mirror": "v/m", "read": moved}
    assert found["packs"]["last"]["after"] == ["main", "v/old"]
    assert found["scorers"] == {"a": moved, "b": {"fasttext": "v/m.ftz"}}
    assert (found["tokenizer"], found["packs"]["main"]["publish"]) == ({"load": "v/tok"}, "v/out")
    assert written("v/v.yaml", "tokenizer.load=org/model")["tokenizer"] == {"load": "org/model"}


def test_a_variant_elsewhere_shares_its_bases_work_and_its_copy_builds_again(shop):
    edit = "def edit(frame):\n    return frame['text'] + '{}'\n"
    shop.write("edits.py", edit.format(" base"))
    shop.write("try [1]/edits.py", edit.format(" variant"))
    shop.jsonl("a.jsonl", ["one"])
    shop.jsonl("try [1]/a.jsonl", ["two"])
    shop.recipe({"a": {"files": "a.jsonl", "clean": [{"call": "edits:edit"}]}})
    shop.build()
    before, stored = shop.pack(), shop.outputs().all("pool/a")
    variant = "extends: ../recipe.yaml\nsources: {b: {files: '*.jsonl', clean: {call: edits:edit}}}"
    shop.path = shop.write("try [1]/more.yaml", variant)
    shop.build()
    pack = shop.pack(recipe="more")
    assert sorted(pack.texts()) == ["one base", "two variant"]
    assert shop.pack().folder == before.folder
    assert shop.outputs("more").all("pool/a") == stored
    assert "extends" not in pack.manifest["recipe"]
    shop.path = shop.write("copy.yaml", json.dumps(pack.manifest["recipe"]))
    shop.data = shop.root / "elsewhere"
    shop.build()
    assert shop.pack(recipe="more").files() == pack.files()


def test_a_variant_starts_from_its_bases_pins_and_leaves_them_alone(shop):
    open_project("base.yaml").lock.pin("hub", {"a": 1})
    before = (shop.root / "base.lock").read_bytes()
    shop.write("v/v.yaml", "extends: ../base.yaml")
    for recipe, overrides, file in (("v/v.yaml", [], "v/v"), ("base.yaml", ["name=x"], "base.x")):
        lock = open_project(recipe, overrides=overrides).lock
        assert [lock.pinned("hub", name, lambda: 2) for name in "ab"] == [1, 2]
        assert json.loads((shop.root / f"{file}.lock").read_bytes())["hub"] == {"a": 1, "b": 2}
        assert open_project(recipe, "data", True, overrides).lock.pinned("hub", "a", lambda: 3) == 3
    assert (shop.root / "base.lock").read_bytes() == before


def test_commands_say_when_the_last_build_had_another_set(shop, corpus):
    shop.jsonl("a.jsonl", prose(3))
    shop.recipe({"a": "a.jsonl"})
    shop.build()
    longer = ("--set", "packs.main.seq_len=128")
    assert "last build" not in corpus("plan").err
    assert "was with no --set, and this is with --set packs" in corpus("plan", *longer).err
    shop.overrides = longer[1:]
    shop.build()
    assert shop.pack().manifest["seq_len"] == 128
    assert corpus("plan", *longer, "--json").json["redo"] == {}
    for command in (("why", "--id", "a.jsonl:1"), ("sql", "--query", "SELECT 1 FROM documents")):
        assert "last build" not in corpus(*command, *longer).err
        assert "was with --set packs.main.seq_len=128, and this is with no" in corpus(*command).err


def test_a_code_location_keeps_set_and_sees_an_edited_base(shop):
    shop.write("v/v.yaml", "extends: ../base.yaml")
    served = served_definitions({"CORPUS_RECIPE": "v/v.yaml", "CORPUS_SET": "'name=set' seed=3"})
    assert {spec.key.path[0] for spec in served.resolve_all_asset_specs()} == {"set"}
    project = open_project("v/v.yaml", overrides=["seed=3"])
    shop.write("base.yaml", BASE.replace("300", "400"))
    again = project.reopened().recipe
    assert (again.seed, again.tokenizer.vocab_size) == (3, 400)


def test_a_dict_builds_what_the_file_does(shop, monkeypatch):
    shop.jsonl("a.jsonl", prose(3))
    recipe = yaml.safe_load(shop.recipe({"a": "a.jsonl"}, name="trial").read_text())
    shop.build()
    recipe["sources"]["a"]["files"] = (Path("a.jsonl"),)
    with pytest.raises(DataError, match="has not been built"):
        documents(recipe, "other")
    build(recipe, "other", workers=1)
    assert (
        Path("other/packs/trial/main/latest").resolve().name
        == shop.pack("main", "trial").folder.name
    )
    assert documents(recipe, "other").collect()["text"].to_list() == prose(3)
    assert load_definitions(recipe).resolve_job_def("corpus_trial")
    project = open_project(recipe)
    recipe["shards"] = 0
    monkeypatch.chdir(shop.data)
    assert (project.reopened().base, project.reopened().recipe.shards) == (shop.root, 2)
    with pytest.raises(RecipeError, match=r"^the dict: shards: "):
        build(recipe)
