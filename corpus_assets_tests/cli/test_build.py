import hashlib
import json
import subprocess
import sys

import pytest

from corpus_assets.cli.progress import print_summary
from corpus_assets_tests.workshop import CHECKOUT, Workshop, prose

ORACLE = """
import gzip, json, sys, tokenizers
assert tokenizers.__version__.startswith("0.23")
tokenizer = tokenizers.Tokenizer.from_file(sys.argv[1])
tokenizer.encode_special_tokens = True
print(json.dumps([e.ids for e in tokenizer.encode_batch(json.load(sys.stdin))]))
"""


def read_web(folder):
    import gzip

    import zstandard

    for path in sorted(folder.iterdir()):
        content = path.read_bytes()
        if content[:2] == b"\x1f\x8b":
            content = gzip.decompress(content)
        elif content[:1] != b"{":
            content = zstandard.ZstdDecompressor().stream_reader(content).read()
        for number, line in enumerate(content.split(b"\n"), 1):
            if line:
                yield f"{path.name}:{number}", json.loads(line)["text"]


@pytest.mark.slow
def test_real_crawl_is_packed_once_with_the_ids_of_tokenizers_0_23(
    shop, samples, gpt2, beside_transformers
):
    tokenizer = {"load": "openai-community/gpt2"}
    shop.recipe({"web": str(samples / "web")}, tokenizer=tokenizer, holdout={"val": 0.05})
    shop.run("build")
    rows = list(read_web(samples / "web"))
    firsts = {}
    for origin, text in rows:
        if text.strip():
            firsts.setdefault(text, origin)
    command = [beside_transformers, "-c", ORACLE, gpt2 / "tokenizer.json"]
    ids = json.loads(subprocess.check_output(command, input=json.dumps(list(firsts)).encode()))
    pack = shop.pack()
    train, val = pack.documents("train"), pack.documents("val")
    assert val and not train.keys() & val.keys()
    expected = zip(firsts.values(), ids, strict=True)
    assert train | val == {("web", origin, 0): [*each, 50256] for origin, each in expected}
    ledger = pack.ledger["web"]
    assert (ledger["read"], ledger["kept"]) == (len(rows), len(firsts))
    assert ledger["read"] == ledger["kept"] + sum(ledger["dropped"].values())
    assert json.loads((shop.root / "recipe.lock").read_text())["tokenizers"]


@pytest.mark.slow
def test_workers_and_folders_change_no_byte(tmp_path):
    packs = []
    for workers in (1, 3):
        shop = Workshop(tmp_path / f"with {workers}")
        for number in range(5):
            shop.jsonl(f"web/{number}.jsonl", prose(40, seed=number % 4))
        source = {"files": str(shop.root / "web/*.jsonl"), "clean": ["gopher_quality"]}
        tokenizer = {"train": "bpe", "vocab_size": 500}
        shop.recipe({"web": source}, tokenizer=tokenizer, holdout={"val": 0.1}, shards=3)
        result = json.loads(shop.run("build", "--workers", workers, "--json").stdout)
        assert result["packs"] == {"main": "data/packs/recipe/main/latest/manifest.json"}
        assert (result["built"]["tokens/web"], result["reused"]) == (3, {})
        packs.append(shop.pack().files())
    assert packs[0] == packs[1]
    assert not any(str(tmp_path).encode() in content for content in packs[0].values())
    hashes = json.loads(packs[0].pop("manifest.json"))["sha256"]
    assert hashes == {name: hashlib.sha256(each).hexdigest() for name, each in packs[0].items()}


@pytest.mark.slow
def test_the_demo_builds_from_nothing_and_then_has_nothing_to_do(shop):
    assert "code_quality" in shop.run("build").stdout
    assert shop.pack(recipe="demo").manifest["splits"]["train"]["tokens"] > 1_000_000
    shop.run("init")
    assert json.loads(shop.run("build", "--json").stdout)["built"] == {}
    assert "exists" in shop.run("init", status=2).stderr


@pytest.mark.parametrize(
    ("source", "status", "message"),
    [
        ({"files": "a.jsonl", "claen": []}, 2, 'Did you mean "clean"?'),
        ({"files": "b/*.jsonl"}, 1, '"b/*.jsonl" matches no file'),
    ],
)
def test_errors_are_sentences_with_their_status(shop, source, status, message):
    shop.recipe({"web": source})
    done = shop.run("build", "--json", status=status)
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert done.stdout == ""


def test_the_summary_tells_at_length_only_of_packs_that_were_built(shop, capsys):
    shop.jsonl("a.jsonl", [*prose(3), ""])
    shop.recipe({"web": "a.jsonl"}, packs={f"p{n}": {"seq_len": 8 * n} for n in range(1, 6)})
    print_summary(shop.build(), 1, "corpus report")
    first = capsys.readouterr().out
    assert (first.count("train tokens"), first.count("dropped from web: empty")) == (5, 1)
    print_summary(shop.build(), 1, "corpus report")
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == [
        *["Pack"] * 5,
        "Built",
        "To",
    ]


@pytest.mark.slow
def test_build_works_from_a_script_without_a_main_guard(shop):
    shop.jsonl("a.jsonl", prose(3))
    shop.recipe({"web": "a.jsonl"})
    script = (
        f"import sys; sys.path.insert(0, {str(CHECKOUT)!r})\n"
        "from corpus_assets import build\nprint(build('recipe.yaml', data='data').built['dedup'])"
    )
    command = [sys.executable, shop.write("script.py", script)]
    assert subprocess.check_output(command, cwd=shop.root, text=True) == "1\n"
