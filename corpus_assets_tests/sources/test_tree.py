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
    assert shop.pack().ledger["code"] == {"read": 8, "kept": 3, "dropped": dropped}
