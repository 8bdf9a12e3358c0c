"""Digests of what each asset of a few recipes holds, beside the versions that made it.

The store reuses a result for as long as its version and its inputs stay the same. So an asset's
output may change only with its own version, or with the output of an asset upstream of it. After
raising a version, or editing `recipes.py`, record the digests anew:

    python -m corpus_assets_tests.golden.digests

Parquet is digested by its rows, since its bytes differ between versions of pyarrow.
"""

import hashlib
import json
import re
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq

from corpus_assets.sources import extractors
from corpus_assets.sources.reader import READERS
from corpus_assets.sources.reader import VERSION as READER_VERSION
from corpus_assets_tests.golden.recipes import RECIPES
from corpus_assets_tests.workshop import Workshop

FILE = Path(__file__).with_name("digests.txt")
RECORD = "python -m corpus_assets_tests.golden.digests"
INPUT = "input"  # the recipe and its files, which are upstream of every asset
HASH = re.compile(r"\b(?:[0-9a-f]{64}|[0-9a-f]{32}|[0-9a-f]{16}|[0-9a-f]{12})\b")


class Entry(NamedTuple):
    versions: str
    digest: str


def measure(name, shop):
    """Builds a recipe. Gives each asset's entry, and the assets upstream of each."""
    golden = RECIPES[name]
    for file, content in golden.files.items():
        shop.write(file, content)
    shop.recipe(**golden.recipe)
    assets = shop.graph().assets
    stages = [key.partition("/")[0] for key in assets]
    last = max(n for n, stage in enumerate(stages) if golden.last_stage in (None, stage))
    keys = list(assets)[: last + 1]
    shop.build(assets=keys)
    outputs = shop.outputs()
    entries = {INPUT: Entry("-", _digest([golden.recipe, golden.files]))}
    upstream = {INPUT: set()}
    for key in keys:
        parts = [[part.name, _held(part, key)] for part in outputs.all(key)]
        entries[key] = Entry(_versions(key, assets[key].settings()), _digest(parts))
        parents = [each.asset for each in assets[key].dependencies()]
        upstream[key] = {INPUT, *parents}.union(*map(upstream.get, parents))
    return entries, upstream


def _digest(value):
    return hashlib.sha256(json.dumps(value, default=repr).encode()).hexdigest()[:16]


def _versions(key, settings):
    """This project's own. Those of libraries are strings, and differ between machines."""
    own = [value for name, value in settings.items() if name in ("version", "words")]
    own += [step[1] for step in settings.get("clean", ())]
    readers = [READER_VERSION, *(each.version for each in READERS.values() if each.version > 1)]
    own += readers * key.startswith("source/")
    own += [extractors.VERSION] * (key in ("source/warc", "source/wet", "source/html"))
    return ".".join(re.findall(r"\d+", re.sub(r'"[^"]*"', "", json.dumps(own))))


def _held(part, key):
    """Packs name their files' hashes, which are left out: the files themselves are digested."""

    def plain(text):
        return HASH.sub("", text) if key.startswith(("shards/", "pack/")) else text

    held = {"stats": plain(json.dumps(part.stats, sort_keys=True))}
    section = part.section and f"{part.section}/"
    names = [name[len(section) :] for name in part.result.hashes if name.startswith(section)]
    for name in sorted(names, key=Path):
        path = part.folder / name
        if name.endswith(".parquet"):
            table = pq.read_table(path)
            held[name] = [list(map(str, table.schema.types)), _rounded(table.to_pydict())]
        elif name in ("manifest.json", "README.md"):
            held[name] = plain(path.read_text("utf-8"))
        else:
            held[name] = hashlib.sha256(path.read_bytes()).hexdigest()
    return held


def _rounded(columns):
    """A model's scores differ in their last digits between processors."""
    return {
        name: [f"{value:.3g}" if isinstance(value, float) else value for value in values]
        for name, values in columns.items()
    }


def unversioned(recorded, entries, upstream):
    """The assets whose output changed, though a store would go on reusing the earlier one."""
    changed = {k for k, e in entries.items() if k not in recorded or recorded[k].digest != e.digest}
    return [
        key
        for key, entry in entries.items()
        if key != INPUT and key in changed and key in recorded
        if recorded[key].versions == entry.versions and not upstream[key] & changed
    ]


def refusal(name, assets):
    return (
        f'In the recipe "{name}", the output of {", ".join(assets)} changed under the same version '
        f"and from the same input. Undo that, or raise the stage's version and run: {RECORD}"
    )


def read(file=FILE):
    recorded = {}
    for line in file.read_text().splitlines():
        name, key, *entry = line.split()
        recorded.setdefault(name, {})[key] = Entry(*entry)
    return recorded


def record(file=FILE, names=tuple(RECIPES)):
    recorded, lines, refusals = read(file), [], []
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            entries, upstream = measure(name, Workshop(Path(folder)))
        if assets := unversioned(recorded.get(name, {}), entries, upstream):
            refusals.append(refusal(name, assets))
        lines += [f"{name} {key} {e.versions} {e.digest}\n" for key, e in entries.items()]
    if refusals:
        sys.exit("\n".join([*refusals, "Nothing was recorded."]))
    file.write_text("".join(lines))


if __name__ == "__main__":
    record()
