import json
import zlib
from collections import Counter

import pytest
import yaml

from corpus_assets.assets.pack.recipe_copy import recipe_copy
from corpus_assets.errors import DataError, RecipeError
from corpus_assets.sources.catalog import entries
from corpus_assets_tests.sources.remote import layouts
from corpus_assets_tests.sources.remote.contents import parquet, read
from corpus_assets_tests.sources.remote.layouts import BOOK_BODY, PYTHON, said


@pytest.fixture
def hub(hub, monkeypatch):
    layouts.fill(hub, monkeypatch)
    return hub


def chat_texts(label, opening=""):
    pairs = zip(said(label), said(f"{label} answer"), strict=True)
    return [f"{opening}{ask}\n\n{answer}" for ask, answer in pairs]


def news(n):
    summary = "\n\nIn short: One . Two ." * (zlib.crc32(f"id{n}".encode()) % 10 < 3)
    return f"3.0.0 news {n}.{summary}"


def lines(turns):
    return "\n\n".join(f"Line {n} of {turns}." for n in range(turns))


POOLS = {
    "tinystories": [
        'Tom didn\'t run. He said, "No!"',
        "A cat sat. It slept.",
        "The last has no end",
    ],
    "simplestories": said("tale"),
    "cosmo_stories": said("stories"),
    "tinydialogues": ['Say "hi".\n\nHi!', "Up we go.\n\nUp! Again!"],
    "soda": [lines(4), lines(12)],
    "ultrachat": chat_texts("ultra"),
    "smoltalk": [
        *chat_texts("everyday-conversations"),
        *chat_texts("smol-summarize", "Be brief.\n\n"),
        *chat_texts("smol-rewrite", "Be brief.\n\n"),
    ],
    "tinyhelen": [t for g in ("book", "conversation", "textbook", "web", "wiki") for t in said(g)],
    "simplewiki": [f"{text}\nStill.\n\nHistory\nMore." for text in said("simple")],
    "enwiki_intro": [f"{text}\nStill." for text in said("en")],
    "cosmo_v2": said("cosmopedia-v2"),
    "cosmo_v2_children": [said("cosmopedia-v2")[n] for n in (0, 2, 3)],
    "cosmo_v01": [*said("wikihow"), *said("khanacademy"), *said("openstax")],
    "tiny_textbooks": said("lesson"),
    "fineweb_edu": said("sample-10BT")[2:],
    "gutenberg_books": ["\n\n".join(BOOK_BODY), "Short."],
    "poetry": None,  # drawn by chance, and checked below
    "cnn": [news(n) for n in range(20)],
    "starcoderdata": [
        *map(PYTHON.format, (1, 2, 3)),
        *(
            f"// {said(language)[0][:90]}\nint main() {{ return 0; }}\n"
            for language in ("c-sharp", "cpp", "go", "javascript", "rust")
        ),
    ],
    "atlas_code": ["class A {}", "int a;", "char c;", "pass"],
}


@pytest.mark.parametrize("name", entries())
def test_each_entry_builds_a_pack_of_the_right_documents(shop, hub, name):
    template = {"chat_template": "chatml"} if name in ("ultrachat", "smoltalk") else {}
    shop.recipe({"s": {"catalog": name, **template}}, packs={"main": {"packing": "none"}})
    shop.build()
    pool, pack = shop.texts("pool/s"), shop.pack()
    assert POOLS[name] is None or sorted(pool) == sorted(POOLS[name])
    assert pack.ledger["s"]["kept"] == len(pool) > 0
    dataset = entries()[name].source["hub"]
    assert pack.manifest["sources"]["s"]["revision"] == hub.repositories[dataset].refs["main"]
    if name == "gutenberg_books":
        passages = ["\n\n".join(BOOK_BODY[n : n + 2]) for n in (0, 2, 4)]
        assert sorted(pack.texts()) == sorted([*passages, "Short."])
    if name == "tinydialogues":
        assert 'Mom: Say "hi".\nChild: Hi!' in [text.strip() for text in pack.texts()]


def stored(shop, source, column):
    read(shop, source)
    return [row[column] for row in shop.stored("source/s")]


def test_entries_carry_what_their_rows_say(shop, hub):
    def meta(source):
        return [json.loads(each) for each in stored(shop, source, "meta")]

    assert meta({"catalog": "cosmo_stories"})[0] == {"audience": "young_children"}
    assert meta({"catalog": "simplewiki"})[1] == {"title": "T1"}
    assert meta({"catalog": "atlas_code", "languages": ["csharp", "C++"]}) == [
        {"stars": 3, "subset": "csharp"},
        {"repo": "r", "size": 6, "subset": "cplusplus"},
    ]
    python = {"catalog": "starcoderdata", "languages": "Python"}
    assert stored(shop, python, "group") == [
        "someone/pkg",
        "other/lib",
        "someone/pkg",
        "someone/pkg",
    ]
    assert stored(shop, python, "path") == ["pkg/a.py", "b.py", "c.py", "d.py"]
    turns = stored(shop, {"catalog": "soda"}, "segments")[0]
    assert [turn["name"] for turn in turns] == ["Ada", "Ben", "Ada", "Ben"]


def test_soda_reads_lists_written_as_python_literals(shop, hub):
    rows = [layouts.dialogue(3), layouts.dialogue(5), layouts.dialogue(6, speakers=5)]
    literal = [{key: repr(value) for key, value in row.items()} for row in rows]
    hub.add("allenai/soda", {"train.parquet": parquet(literal)})
    assert read(shop, {"catalog": "soda"}) == [lines(5)]


@pytest.mark.parametrize(
    ("paragraphs", "expected"),
    [
        (["At home.", '**A**: "Hi."', "She waves.", '**B**: "Oh."', "*The end*"], "Hi.\n\nOh."),
        (['**A**: "Hi."', "Ben comes in.", '"Who says this?"', '**B**: "Oh."'], "Hi.\n\nOh."),
        (
            ['**A**: "Once,', "long ago,", '"it rained."', "She stops."],
            "Once, long ago, it rained.",
        ),
    ],
)
def test_narration_is_no_part_of_a_dialogue(shop, hub, paragraphs, expected):
    text = r" \n\n ".join(paragraphs) + f"{layouts.END}Nobody speaks.{layouts.END}"
    hub.add("styfeng/TinyDialogues", {"tinydialogue_train_ordered.txt": text})
    assert read(shop, {"catalog": "tinydialogues"}) == [expected]
    assert [row["reason"] for row in shop.stored("source/s", "dropped.parquet")] == ["empty"]


def test_lines_of_poetry_lose_their_outer_spaces(shop, hub):
    rows = [{"line": line, "gutenberg_id": 1} for line in ("  The rain ", "\tfell  down\r")]
    hub.add("biglam/gutenberg-poetry-corpus", {"train.parquet": parquet(rows)})
    assert read(shop, {"catalog": "poetry"}) == ["The rain\nfell  down"]


def test_code_without_a_path_is_an_error(shop, hub):
    rows = [layouts.code("a = 1"), layouts.code("b = 2", path=None)]
    hub.add("bigcode/starcoderdata", {"python/train-0.parquet": parquet(rows)})
    with pytest.raises(DataError, match=r"train-0.parquet:2.*max_stars_repo_path"):
        read(shop, {"catalog": "starcoderdata"})


def test_poetry_is_cut_into_the_same_runs_wherever_the_file_is_cut(shop, hub):
    books = {7: 900, 3: 2, 11: 45, 12: 300, 5: 23}
    rows = [
        {"line": f"{b}:{n}", "gutenberg_id": b} for b, size in books.items() for n in range(size)
    ]
    hub.add("biglam/gutenberg-poetry-corpus", {"train.parquet": parquet(rows, group=50)})
    runs = read(shop, {"catalog": "poetry"})
    assert "\n".join(runs).split("\n") == [row["line"] for row in rows]
    for run, row in zip(runs, shop.stored("source/s"), strict=True):
        places = [tuple(map(int, line.split(":"))) for line in run.split("\n")]
        assert {str(book) for book, _ in places} == {row["group"]}
        is_last = places[-1][1] == books[places[-1][0]] - 1
        assert (1 if is_last else 4) <= len(places) <= 20
    assert {4, 20} <= {run.count("\n") + 1 for run in runs}
    assert read(shop, {"catalog": "poetry"}, piece_bytes=4096) == runs
    assert len(shop.graph(4096).assets["source/s"].pieces()) > 10
    assert read(shop, {"catalog": "poetry"}, seed=1) != runs


@pytest.mark.parametrize(("name", "limit", "each"), [("cosmo_v01", 6, 2), ("tinyhelen", 15, 3)])
def test_a_limit_draws_evenly_from_configs_and_genres(shop, hub, name, limit, each):
    texts = read(shop, {"catalog": name, "limit": f"{limit} docs"})
    assert list(Counter(text.split()[0] for text in texts).values()) == [each] * (limit // each)


def test_a_key_replaces_the_entrys_and_steps_are_added_after_its_own(shop, hub):
    assert read(shop, {"catalog": "fineweb_edu", "where": None}) == said("sample-10BT")
    shop.recipe({"s": {"catalog": "enwiki_intro", "clean": [{"regex": {"replace": {"$": "!"}}}]}})
    shop.build(assets=["source/s", "pool/s"])
    assert shop.texts("pool/s") == [f"{text}\nStill.!" for text in said("en")]


@pytest.mark.parametrize("name", entries())
def test_a_packs_copy_of_the_recipe_reads_back_the_same(shop, name):
    shop.recipe({"s": {"catalog": name, "where": None, "chunk": None, "clean": ["normalize"]}})
    recipe = shop.graph().project.recipe
    shop.write("recipe.yaml", yaml.safe_dump(recipe_copy(recipe, "main"), sort_keys=False))
    assert shop.graph().project.recipe.sources["s"].settings() == recipe.sources["s"].settings()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"catalog": "tiny_stories"}, 'Did you mean "tinystories"'),
        ({"catalog": ["soda"]}, "There is no built-in source"),
        ({"catalog": "soda", "languages": ["c"]}, "Only starcoderdata and atlas_code"),
        ({"catalog": "atlas_code", "languages": ["pyton"]}, 'Did you mean "python"'),
        ({"catalog": "atlas_code", "languages": ["ruby"]}, 'no files for "ruby"'),
        ({"catalog": "soda", "files": "a.jsonl"}, "not both"),
    ],
)
def test_mistakes_are_named(shop, hub, source, message):
    with pytest.raises(RecipeError, match=message):
        read(shop, source)


def test_another_layout_fails_by_naming_the_columns_found(shop, hub):
    hub.add("SimpleStories/SimpleStories", {"train.parquet": parquet([{"tale": "a", "n": 1}])})
    with pytest.raises(DataError, match=r'no column "story". It has: tale, n'):
        read(shop, {"catalog": "simplestories"})


def test_the_command_lists_every_entry(shop):
    listed = {row["name"]: row for row in json.loads(shop.run("catalog", "--json").stdout)}
    assert listed.keys() == POOLS.keys()
    assert listed["starcoderdata"]["gated"] is True
    assert listed["atlas_code"]["license"] == "bigscience-openrail-m"
    assert listed["tiny_textbooks"]["license"] == "apache-2.0"
    assert listed["tinystories"]["size"] == "2.2 GB"
    assert "bigcode/starcoderdata; 310 GB" in shop.run("catalog").stdout
