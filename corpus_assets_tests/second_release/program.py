"""A program that uses the names that the second release added: in Python, in recipes and as flags.

It runs in an unpacked `folder.tar.xz`, and writes what it was told to `answers.json` there. A later
release must give the same answers, and may add keys to them. Never adapt it to a later release.
"""

import json
import re
from pathlib import Path

import corpus_assets
from corpus_assets import build, documents, open_pack, stream
from corpus_assets_tests.first_release.program import ask, corpus, digest, parameters, read, shape

DAILY = "data/packs/daily/main"
COMMANDS = "build diff gc plan preview report show sql why"
FATES = "SELECT/**/source,fate,split,count(*)/**/n/**/FROM/**/documents/**/GROUP/**/BY/**/ALL"


def saved(name):
    return json.loads(Path(name).read_text())


def texts(pack, split="train"):
    rows = open_pack(pack, split)
    return "".join(map(rows.decode, range(len(rows)))).replace("<|pad|>", "")


def held(pack, split="train"):
    found = sorted(texts(pack, split).split("<|endoftext|>"))
    return [len(found), digest(found)]


def scores(recipe):
    rows = documents(recipe).filter(source="web").sort("origin").collect()
    return [round(score, 3) for score in rows["quality"]]


def interface():
    for name in ("build", "documents", "stream"):
        yield f"parameters of {name}", parameters(getattr(corpus_assets, name))
    yield "parameters of order", parameters(open_pack(DAILY).order)
    for command in COMMANDS.split():
        flags = re.findall(r"(?m)(?:^  |, )(--?[a-z][\w-]*)", corpus(f"{command} --help"))
        yield f"flags of {command}", dict.fromkeys(flags, True)


def stored():
    for pack in sorted(Path("data/packs").glob("*/*")):
        yield f"verify {pack}", ask(f"verify {pack}")
        for split in ("train", "val"):
            yield f"read {pack} {split}", read(pack, split)
            yield f"decode {pack} {split}", held(pack, split)
    yield "after", open_pack("data/packs/phases/anneal").manifest["after"]
    yield "growth", open_pack(DAILY).manifest["growth"]["history"]
    yield "show", ask(f"show {DAILY} --split val --row 1")
    yield "diff", shape(ask(f"diff {DAILY} data/packs/phases/main data/packs/phases/anneal"))
    for name in ("first.json", "grown.json"):
        order = open_pack(DAILY).order(seed=5, batch_size=3, epochs=2, resume=saved(name))
        yield f"resume {name}", [order.first_step, list(order), order.state(order.first_step + 2)]
    yield "columns", dict.fromkeys(documents("phases.yaml").collect_schema(), True)
    yield "scores", scores("phases.yaml")
    yield "sql", sorted(ask(f"sql phases.yaml --query {FATES}"), key=str)
    source = {"files": "web.jsonl", "keep": ["stars"], "where": "stars > 3", "limit": "40 docs"}
    yield "stream", sorted(stream(source, seed=1), key=lambda each: each["origin"])


def new_builds():
    before, order = texts(DAILY), open_pack(DAILY).order(seed=5, resume=saved("grown.json"))
    finished, old = order.state(order.first_step + len(order)), open_pack(DAILY).manifest["id"]
    late = (
        {"text": f"Late story {n} is told in words {n * 7} of its own.", "site": n}
        for n in range(8)
    )
    Path("days/3.jsonl").write_text("".join(json.dumps(row) + "\n" for row in late))
    build("daily.yaml", workers=1)
    rows = open_pack(DAILY)
    yield "appended", [rows.manifest["appended_to"] == old, texts(DAILY).startswith(before)]
    yield "grown", [held(DAILY), held(DAILY, "val"), list(rows.order(seed=5, resume=finished))]

    last = ({"text": f"The last story, part {n}.", "site": 100 + n} for n in range(6))
    Path("days/4.jsonl").write_text("".join(json.dumps(row) + "\n" for row in last))
    later = {"main": {"seq_len": 32, "append": False, "after": DAILY}}
    variant = {"extends": "daily.yaml", "name": "later", "packs": later}
    build(variant | {"tokenizer": {"vocab_size": None, "load": f"{DAILY}/latest"}}, workers=1)
    yield "after a folder", [texts("data/packs/later/main"), held("data/packs/later/main", "val")]

    build("daily.yaml", workers=1, rebase=True)
    yield "rebased", [open_pack(DAILY).manifest["appended_to"], held(DAILY)]

    flags = "--set packs.main.seq_len=32 --select pack --upstream --workers 1"
    yield "variant", sorted(ask(f"build phases.yaml {flags}")["packs"])
    yield "its packs", [held(f"data/packs/phases/{name}") for name in ("main", "anneal", "best")]
    yield "its scores", scores("phases.yaml")


if __name__ == "__main__":
    answers = dict([*interface(), *stored(), *new_builds()])
    Path("answers.json").write_text(json.dumps(answers))
