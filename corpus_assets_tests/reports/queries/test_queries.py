import json
import os
import subprocess
import sys
from collections import Counter

import polars as pl
import pyarrow.parquet as pq
import pytest

from corpus_assets import DataError, RecipeError, documents
from corpus_assets.reports.finished_build import FinishedBuild
from corpus_assets.reports.queries import table
from corpus_assets.reports.queries.sql import Query
from corpus_assets_tests.first_release import make_folder
from corpus_assets_tests.golden.recipes import RECIPES
from corpus_assets_tests.workshop import CHECKOUT

FATES = "SELECT source, fate, count(*) AS n FROM documents GROUP BY source, fate"
SCORER = """
def size(frame):
    return [None if "odd" in text else float(len(text)) for text in frame["text"]]
"""


def as_ledger(rows):
    ledger = {}
    for row in rows:
        entry = ledger.setdefault(row["source"], {"read": 0, "kept": 0, "dropped": {}})
        entry["read"] += row["n"]
        (entry if row["fate"] == "kept" else entry["dropped"])[row["fate"]] = row["n"]
    return ledger


@pytest.fixture
def built(shop):
    shop.write("sizes.py", SCORER)
    rows = [
        {"text": "Write to ann@example.org", "topic": "mail", "lang": "en"},
        {"text": "An odd one here", "topic": "odd", "lang": "en"},
        {"text": "An odd one here", "topic": "copy", "lang": "en"},
        {"text": "Ein Satz", "topic": "other", "lang": "de"},
        *({"text": f"w{n}", "topic": f"short {n}", "lang": "en"} for n in range(6)),
    ]
    shop.write("a.jsonl", shop.jsonl("a.jsonl", rows).read_text() + "{broken\n")
    shop.jsonl("b.jsonl", ["Held out"])
    a = {"files": "a.jsonl", "keep": ["topic"], "where": "lang = 'en'", "max_bad_rows": 0.5}
    a |= {"clean": [{"length": {"min_words": 2}}], "scores": ["size"]}
    sources = {"a": a, "b": {"files": "b.jsonl", "into": "val"}}
    shop.recipe(sources, scorers={"size": {"call": "sizes:size"}})
    shop.build()
    return shop


def test_each_row_read_is_a_row(built):
    frame = documents(built.path, built.data)
    assert isinstance(frame, pl.LazyFrame)
    rows = frame.collect()
    assert rows.columns == [*table.COLUMNS, "size"]
    found = {row[2]: (row[0], *row[3:]) for row in rows.rows()}
    assert len(rows) == len(found) == 12
    mail, odd = "Write to ann@example.org", "An odd one here"
    assert found["a.jsonl:1"] == ("a", "kept", "train", mail, 25, '{"topic":"mail"}', 24.0)
    assert found["a.jsonl:2"] == ("a", "kept", "train", odd, 16, '{"topic":"odd"}', None)
    assert found["a.jsonl:3"] == ("a", "duplicate.exact", None, odd, 16, '{"topic":"copy"}', None)
    assert found["a.jsonl:4"][1:3] == ("where", None)
    for n in range(6):
        meta = f'{{"topic":"short {n}"}}'
        assert found[f"a.jsonl:{n + 5}"] == (
            "a",
            "length.min_words",
            None,
            f"w{n}",
            None,
            meta,
            None,
        )
    assert found["a.jsonl:11"][1].startswith("bad_row")
    assert found["b.jsonl:1"] == ("b", "kept", "val", "Held out", 9, None, None)
    for count in (0, 1, 11, 12, 13):
        assert frame.head(count).collect().equals(rows.head(count))
    long = pl.col("tokens") > 10
    assert frame.head(2).filter(long).collect().equals(rows.head(2).filter(long))
    assert frame.filter(long).select("text").collect().equals(rows.filter(long).select("text"))


@pytest.mark.parametrize(
    "name", [n if n == "pairs" else pytest.param(n, marks=pytest.mark.slow) for n in RECIPES]
)
def test_fates_equal_the_ledger_of_each_golden_recipe(shop, corpus, name):
    for file, content in RECIPES[name].files.items():
        shop.write(file, content)
    recipe = RECIPES[name].recipe
    first, options = next(iter(recipe["packs"].items()))
    if name == "steps":  # the source that its pack names holds only duplicates
        options = options | {"mix": {"blocklist": 1}}
    if name == "prompts":  # its pack repeats documents
        options = options | {"mix": {"answers": "1x"}}
    shop.recipe(**recipe | {"packs": {first: options}})
    shop.build()
    pack = shop.pack(first)
    assert as_ledger(corpus("sql", "--query", FATES, "--json").json) == pack.ledger
    rows = documents(shop.path, shop.data).collect()
    assert not rows.select("source", "origin").is_duplicated().any()
    for split, entry in pack.manifest["splits"].items():
        for source, share in entry["sources"].items():
            assert rows.filter(source=source, split=split)["tokens"].sum() == share["tokens"]


@pytest.mark.parametrize("name", make_folder.RECIPES)
def test_fates_equal_the_ledger_of_the_first_release(tmp_path, corpus, name):
    folder = make_folder.unpack(tmp_path / "folder")
    manifest = next(folder.glob(f"data/packs/{name}/*/latest/manifest.json"))
    place = folder / f"{name}.yaml", "--data", folder / "data"
    found = corpus("sql", *place, "--query", FATES, "--json").json
    assert as_ledger(found) == json.loads(manifest.read_text())["ledger"]
    assert len(documents(place[0], place[2]).collect()) == sum(row["n"] for row in found)


SLOW_SCAN = """
import time
from corpus_assets.cli.main import main
from corpus_assets.reports.queries.table import _PartRows

def slowly(rows, name, column=_PartRows.column):
    end = time.monotonic() + 0.1
    while time.monotonic() < end:
        column(rows, name)
    return column(rows, name)

_PartRows.column = slowly
main(["sql", "--query", "SELECT text FROM documents WHERE length(text) > 1 LIMIT 1"])
"""


def test_a_scan_that_outlasts_its_query_does_not_abort_the_command(shop):
    for number in range(4):
        shop.jsonl(f"{number}.jsonl", [f"Text {number}"])
    shop.recipe({f"s{number}": f"{number}.jsonl" for number in range(4)})
    shop.build()
    env = os.environ | {"PYTHONPATH": str(CHECKOUT)}
    command = [sys.executable, "-c", SLOW_SCAN]
    assert b"Text 0" in subprocess.check_output(command, cwd=shop.root, env=env)


def test_chats_that_the_template_refuses(shop, corpus):
    def chat(words):
        turns = zip(("user", "assistant"), (words, "Yes."), strict=True)
        return {"messages": [{"role": role, "content": said} for role, said in turns]}

    shop.jsonl("a.jsonl", map(chat, ["Fine?", "Refuse", "Refuse", "Good?"]))
    shop.write(
        "own.jinja",
        "{% for m in messages %}{% if m.content == 'Refuse' %}{{ raise_exception('No') }}"
        "{% endif %}<|im_start|>{{ m.content }}<|im_end|>{% endfor %}",
    )
    source = {"files": "a.jsonl", "messages": "messages", "chat_template": "own.jinja"}
    shop.recipe({"a": source | {"max_bad_rows": 0.9}})
    shop.build()
    assert as_ledger(corpus("sql", "--query", FATES, "--json").json) == shop.pack().ledger
    rows = documents().sort("origin").select("fate", "split", pl.col("tokens").is_null()).collect()
    kept = ("kept", "train", False)
    assert rows.rows() == [
        kept,
        ("bad_row.template", None, True),
        ("duplicate.exact", None, True),
        kept,
    ]


def test_dropped_rows_of_a_file_whose_name_was_redacted(shop):
    texts = ["Long enough to stay", *(f"w{n}" for n in range(6))]
    shop.jsonl("in/ann@example.org.jsonl", texts)
    shop.recipe({"a": {"files": "in", "clean": ["redact_pii", {"length": {"min_words": 2}}]}})
    shop.build()
    rows = documents(shop.path, shop.data).sort("origin").collect()
    assert rows["text"].to_list() == texts
    assert Counter(rows["fate"]) == {"kept": 1, "length.min_words": 6}
    assert not rows["origin"].str.contains("ann@").any()


def test_a_query_without_text_reads_none(built, corpus, monkeypatch):
    read, real = [], table.read_table
    monkeypatch.setattr(table, "read_table", lambda p, names: read.extend(names) or real(p, names))
    query = "SELECT fate, max(size), sum(tokens), min(origin) FROM documents GROUP BY fate"
    corpus("sql", "--query", query)
    corpus("sql", "--query", "SELECT text FROM documents WHERE size > 1000")
    assert "reason" in read
    assert not {"text", "meta"} & set(read)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM read_csv('own.csv')",
        "SELECT * FROM READ_CSV /* */ ('own.csv')",
        "SELECT * FROM \"read_csv\"('own.csv')",
        "SELECT * FROM `read_parquet`('own.parquet')",
        "SELECT * FROM read_json('b.jsonl')",
        "SELECT * FROM 'own.csv'",
        'SELECT * FROM "own.parquet"',
        "WITH t AS (SELECT * FROM read_csv('own.csv')) SELECT * FROM t",
        "SELECT text FROM documents UNION ALL SELECT text FROM read_csv('own.csv')",
        "SELECT * FROM documents JOIN read_csv('own.csv') AS t USING (text)",
        "SELECT * FROM documents WHERE text IN (SELECT text FROM read_csv('own.csv'))",
        "SELECT (SELECT max(text) FROM read_csv('own.csv')) FROM documents",
        "EXPLAIN SELECT * FROM read_csv('own.csv')",
        "COPY documents TO 'copy.csv'",
        "/* tidy */ DELETE FROM documents",
    ],
)
def test_a_query_reaches_no_file(shop, query):

    rows = pl.DataFrame({"text": ["private"]})
    rows.write_csv(shop.root / "own.csv")
    rows.write_parquet(shop.root / "own.parquet")
    shop.jsonl("b.jsonl", ["private"])
    for name in ("own.", "b.jsonl", "copy."):
        query = query.replace(name, f"{shop.root}/{name}")
    with pytest.raises(RecipeError, match=r"and nothing else|changes nothing"):
        Query(rows.lazy(), query)
    assert not (shop.root / "copy.csv").exists()


def test_mistakes_are_named(built, corpus):
    def error(query, *more):
        return corpus("sql", "--query", query, *more, status=2).err

    assert 'no column "fates". Did you mean "fate"?' in error("SELECT fates FROM documents")
    assert "meta->>'name'" in error("SELECT * FROM documents WHERE topic = 'odd'")
    assert "found: SELEC at Line: 1, Column: 1" in error("SELEC 1")
    assert 'the table "documents"' in error("SELECT * FROM docs")
    assert "Give a query" in error(" ")
    assert "ends in neither" in error(FATES, "--output", "out.csv")
    assert 'source "b" reads' in error(FATES, "--output", "b.jsonl")
    assert "no folder" in error(FATES, "--output", "none/out.jsonl")
    assert "hold bytes" in error("SELECT text::blob FROM documents", "--output", "out.jsonl")
    before = built.write("out.jsonl", "earlier")
    assert "conversion" in error("SELECT text::int FROM documents", "--output", "out.jsonl")
    assert before.read_text() == "earlier"
    assert not list(built.root.glob(".out*"))


def test_what_is_displayed_is_redacted_and_what_is_written_is_exact(built, corpus):
    query = "SELECT text AS t, string_to_array(text, ';') AS l, size"
    query += " FROM documents WHERE meta->>'topic' = 'mail'"
    for flags in ((), ("--json",)):
        out = corpus("sql", "--query", query, *flags).out
        assert out.count("Write to") == 2
        assert "ann@" not in out
    exact = [{"t": "Write to ann@example.org", "l": ["Write to ann@example.org"], "size": 24.0}]
    assert "Wrote 1 row" in corpus("sql", "--query", query, "--output", "out.parquet").out
    assert pq.read_table(built.root / "out.parquet").to_pylist() == exact
    done = corpus("sql", "--query", query, "--output", "out.jsonl", "--json")
    assert done.json == {"output": "out.jsonl", "rows": 1}
    assert [json.loads((built.root / "out.jsonl").read_text())] == exact
    nothing = "SELECT doc_id FROM documents WHERE size < 0"
    assert corpus("sql", "--query", nothing, "--json").json == []
    corpus("sql", "--query", nothing, "--output", "out.parquet")
    assert pq.read_table(built.root / "out.parquet").to_pydict() == {"doc_id": []}


def test_a_build_that_is_missing_or_damaged(built, corpus):
    with pytest.raises(DataError, match="has not been built"):
        documents(built.path, built.root / "elsewhere")
    path = FinishedBuild(built.graph().project).parts[0].pool.folder / "documents.parquet"
    query = Query(documents(), "SELECT text FROM documents")
    path.unlink()
    for read in (lambda: query.head(1), lambda: list(query.batches())):
        with pytest.raises(DataError, match="gone or damaged"):
            read()
    assert "results are gone" in corpus("sql", "--query", FATES, status=1).err
