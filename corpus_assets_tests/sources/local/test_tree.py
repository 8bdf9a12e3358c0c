import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from corpus_assets.sources.local.walk import walk
from corpus_assets_tests.sources.reading import build_source, texts_of


def test_a_tree_gives_its_code_and_accounts_for_the_rest(shop):
    files = {
        "one/.git/HEAD": "ref",
        "one/.gitignore": "*.gen.py\nlogs/\n",
        "one/src/.gitignore": "!kept.gen.py\n",
        "one/src/main.py": "\ufeffprint(1)\r\n",
        "one/src/kept.gen.py": "kept",
        "one/src/lost.gen.py": "ignored",
        "one/logs/a.py": "ignored",
        "one/node_modules/a.js": "skipped",
        "one/.hidden/a.py": "skipped",
        "one/photo.png": "not code",
        "two/lib.rs": "fn main() {}",
        "two/empty.py": "",
        "two/large.py": "x" * 101,
        "two/latin.py": b"caf\xe9",
    }
    for name, content in files.items():
        shop.write(f"git/{name}", content)
    shop.write(".gitignore", "*\n")
    (shop.root / "git/two/loop").symlink_to("..")
    (shop.root / "git/two/outside.py").symlink_to(shop.write("secret.py", "secret"))
    shop.recipe({"code": {"tree": "git", "group": "repository", "max_file_bytes": 100}})
    shop.build()
    assert [(row["doc_id"], row["group"], row["text"]) for row in shop.stored("source/code")] == [
        ("one/src/kept.gen.py", "one", "kept"),
        ("one/src/main.py", "one", "print(1)\r\n"),
        ("two/lib.rs", "two", "fn main() {}"),
    ]
    dropped = {"empty": 1, "tree.not_utf8": 1, "tree.symlink": 2, "tree.too_large": 1}
    dropped["tree.skipped"] = 4
    assert shop.pack().ledger["code"] == {"read": 12, "kept": 3, "dropped": dropped}


def test_a_folder_is_skipped_for_what_it_is_and_not_for_its_name(shop):
    kept = [
        f"src/{name}/a.py" for name in ("build", "data", "dist", "out", "target", "vendor", "venv")
    ]
    signs = {"env": "env/pyvenv.cfg", "go/vendor": "go/go.mod", "js/dist": "js/package.json"}
    signs |= {"node_modules": "node_modules/x", "tmp": "tmp/CACHEDIR.TAG"}
    for name in (*kept, *signs.values(), *(f"{folder}/deep/b.py" for folder in signs)):
        shop.write(f"git/{name}", name)
    shop.write("git/.idea/no-code.iml", "")
    documents, dropped = build_source(shop, {"tree": "git"})
    assert [row["text"] for row in documents] == kept
    assert [(row["file"], row["reason"]) for row in dropped] == [(f, "tree.skipped") for f in signs]
    assert len(texts_of(shop, {"tree": "git", "limit": "7 docs"})) == 7


@pytest.mark.parametrize(
    ("text", "encoding", "is_read"),
    [
        ("#!/bin/python\n# -*- coding: latin-1 -*-\ncafé", "latin-1", True),
        ("# vim: set fileencoding=shift_jis :\n港", "shift_jis", True),
        ("# coding: latin-1\ncafé", "utf-8", True),
        ("SELECT 'é';", "utf-16", True),
        ("SELECT 'é';", "utf-32", True),
        ("SELECT 1 + 1;", "utf-16-le", False),
        ("\n\n# coding: latin-1\ncafé", "latin-1", False),
        ("# coding: utf-16\ncafé.", "latin-1", False),
        ("# coding: hex\ncafé", "latin-1", False),
    ],
)
def test_a_file_is_read_in_the_encoding_that_it_states(shop, text, encoding, is_read):
    shop.write("git/a.py", text.encode(encoding))
    documents, dropped = build_source(shop, {"tree": "git"})
    assert [row["text"] for row in documents] == [text] * is_read
    assert [row["reason"] for row in dropped] == ["tree.not_utf8"] * (not is_read)


def test_what_cannot_be_opened_goes_in_the_ledger(shop, monkeypatch):
    for name in ("a.py", "locked.py", "closed/b.py"):
        shop.write(f"git/{name}", name)

    def refusing(function):  # root may read anything, so permissions would not do
        def refuse(path, *arguments):
            if str(path).endswith(("locked.py", "closed")):
                raise PermissionError(13, "Permission denied")
            return function(path, *arguments)

        return refuse

    shop.recipe({"code": {"tree": "git"}})
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refusing(os.scandir))
        patch.setattr(Path, "read_bytes", refusing(Path.read_bytes))
        shop.build()
    dropped = [(r["file"], r["reason"]) for r in shop.stored("source/code", "dropped.parquet")]
    assert dropped == [("closed", "tree.unreadable"), ("locked.py", "tree.unreadable")]
    shop.build()
    assert shop.texts("source/code") == ["a.py", "closed/b.py", "locked.py"]


def test_a_tree_around_the_data_folder_has_nothing_new_after_a_build(shop):
    shop.write("a.py", "x = 1")
    shop.recipe({"code": {"tree": "."}})
    shop.build()
    shop.write("data/build.lock", "")
    assert not shop.build().built


def test_row_options_apply_to_a_tree(shop):
    shop.write("git/one/a.py", "x = 1")
    shop.write("git/one/b.rs", "fn f() {}")
    options = {"text": "# {path}\n{text}", "where": "language = 'python'", "keep": "*"}
    shop.recipe({"code": {"tree": "git", **options}})
    shop.build(assets=["source/code"])
    (row,) = shop.stored("source/code")
    assert row["text"] == "# one/a.py\nx = 1"
    assert json.loads(row["meta"]) == {"repository": "one", "language": "python"}


@pytest.mark.skipif(not shutil.which("git"), reason="git is the oracle")
def test_the_walk_ignores_what_git_ignores(shop):
    folders = ["", "a/", "b/", "a/a/", "a/b/", "b/a/", "a/b/c.py/"]
    for folder in folders:
        for name in ("x.py", "y.go", "a b.py"):
            shop.write(folder + name, "")
    subprocess.run(["git", "init", "-q"], cwd=shop.root, check=True)
    patterns = [
        *("*", "*/", "*.py", "*.py/", "a", "a/", "/a", "a/*", "a/**", "a/**/", "**/b", "a/**/x.py"),
        *(
            "b/a",
            "/x.py",
            "[xy].*",
            "?.go",
            "a b.py",
            "x.py  ",
            "# x.py",
            "**",
            "*/x.py",
            "[",
            "/*",
        ),
    ]
    rng = random.Random(0)
    for _ in range(150):
        rules = {
            folder: [rng.choice(["", "", "!"]) + rng.choice(patterns) for _ in range(count)]
            for folder, count in (("", rng.randrange(4)), ("a/", rng.randrange(3)))
        }
        for folder, lines in rules.items():
            shop.write(f"{folder}.gitignore", rng.choice(["\n", "\r\n"]).join(lines))
        command = ["git", "ls-files", "-oz", "--exclude-per-directory=.gitignore"]
        listed = subprocess.run(command, cwd=shop.root, capture_output=True, text=True).stdout
        expected = {name for name in listed.split("\0") if name.endswith((".py", ".go"))}
        found = walk(
            shop.root, lambda f: "" if f.name == ".git" else None, lambda name: name != ".gitignore"
        )
        assert {entry.name for entry in found if not entry.fault} == expected, rules
