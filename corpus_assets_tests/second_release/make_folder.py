"""Made `folder.tar.xz` and `answers.json` with the second release, commit 2bf8107.

    python -m corpus_assets_tests.second_release.make_folder CHECKOUT_OF_THAT_COMMIT

They stand for what users have stored and written, so they are never made again by later code.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import yaml

from corpus_assets_tests.first_release.make_folder import _scrub, _without_owner
from corpus_assets_tests.golden.recipes import jsonl, page

HERE = Path(__file__).parent
ARCHIVE, ANSWERS, PROGRAM = HERE / "folder.tar.xz", HERE / "answers.json", HERE / "program.py"

RECIPES = {
    "daily": {
        "shards": 2,
        "sources": {"news": {"files": "days/*.jsonl", "group": "site"}},
        "dedup": "near",
        "holdout": {"val": 0.25},
        "tokenizer": {"vocab_size": 320},
        "packs": {"main": {"seq_len": 64, "append": True}},
    },
    "phases": {
        "shards": 1,
        "scorers": {"quality": {"train": {"good": ["books"], "bad": ["web"]}, "freeze": True}},
        "sources": {
            "books": {"files": "books.jsonl"},
            "web": {"files": "web*.jsonl", "keep": ["stars"], "scores": ["quality"]},
        },
        "slices": {"best": {"source": "web", "by": "quality", "top": "25%"}},
        "holdout": {"val": "4 docs per source"},
        "tokenizer": {"vocab_size": 320, "freeze": True},
        "packs": {
            "main": {"seq_len": 64, "tokens": 1500},
            "anneal": {"seq_len": 128, "after": "main", "format": "parquet"},
            "best": {"seq_len": 64, "mix": {"best": 1}},
        },
    },
}
SAVE_ORDER = """
import json, corpus_assets
def save(name, step, **options):
    rows = corpus_assets.open_pack("data/packs/daily/main")
    json.dump(rows.order(seed=5, batch_size=2, **options).state(step), open(name, "w"))
"""


def day(number):
    return jsonl({"text": page((number, n), 2), "site": f"{number}.{n // 2}"} for n in range(12))


def web(numbers):
    rows = (
        {"text": f"Buy now, click here! {page(('web', n), 1)}", "stars": n % 5} for n in numbers
    )
    return jsonl(rows)


FILES = {
    "days/1.jsonl": day(1),
    "books.jsonl": jsonl(page(("book", n), 1) for n in range(32)),
    "web.jsonl": web(range(32)),
    **{f"{name}.yaml": yaml.safe_dump(each, sort_keys=False) for name, each in RECIPES.items()},
}


def unpack(into):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(into, filter="data")
    return into


def run(checkout, folder, *arguments):
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def run_program(checkout, folder):
    run(checkout, folder, PROGRAM)
    return json.loads((folder / "answers.json").read_text())


def _build(checkout, folder):
    def build(recipe):
        run(checkout, folder, "-m", "corpus_assets", "build", recipe, "--workers", "1")

    (folder / "days").mkdir(parents=True)
    for name, content in FILES.items():
        (folder / name).write_text(content)
    build("daily.yaml")
    run(checkout, folder, "-c", f"{SAVE_ORDER}save('first.json', 3)")
    (folder / "days/2.jsonl").write_text(day(2))
    build("daily.yaml")
    resume = "resume=json.load(open('first.json'))"
    run(checkout, folder, "-c", f"{SAVE_ORDER}save('grown.json', 5, {resume})")
    build("phases.yaml")
    # These come after the scorer is frozen, so training it again would give other scores.
    (folder / "web-later.jsonl").write_text(web(range(32, 40)))
    build("phases.yaml")


def main(checkout):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "built")
        _build(checkout, folder)
        for stamps in folder.glob("data/cache/packs/*/*/*.json"):  # this machine's inodes and times
            stamps.unlink()
        _scrub(folder, [scratch, str(checkout), sys.prefix, str(Path(sys.prefix).resolve())])
        with tarfile.open(ARCHIVE, "w:xz") as archive:
            for path in sorted(folder.iterdir()):
                archive.add(path, path.name, filter=_without_owner)
        answers = run_program(checkout, unpack(Path(scratch, "used")))
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in answers.items())
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
