"""The larger corpora, all dealt from the 100 MB of real prose and the 50 MB of real code."""

import ast
import itertools
import json
import random
import shutil
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import orjson

from benchmarks.harness import ROOT, corpus
from benchmarks.make_corpus import pages


def texts(path: Path) -> Iterator[str]:
    with path.open("rb") as lines:
        yield from (orjson.loads(line)["text"] for line in lines)


def _made(name: str, make: Callable[[Path], None]) -> Path:
    path = ROOT / "corpus" / name
    if not path.exists():
        draft = path.with_name(f"{name}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        make(draft)
        draft.rename(path)
    return path


def write_jsonl(path: Path, documents: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.writelines(orjson.dumps({"text": text}) + b"\n" for text in documents)


def redealt(seed: int) -> list[str]:
    """100 MB of new pages: each package's paragraphs, shuffled and grouped anew."""
    rng, paragraphs = random.Random(seed), defaultdict(list)
    with corpus().open("rb") as lines:
        for row in map(json.loads, lines):
            paragraphs[row["source"]] += row["text"].split("\n")
    documents = []
    for each in paragraphs.values():
        rng.shuffle(each)
        documents += pages(each, rng)
    rng.shuffle(documents)
    return documents


def gigabyte() -> Path:
    """The prose, and nine more deals of it, in one file."""

    def make(path: Path) -> None:
        deals = itertools.chain.from_iterable(map(redealt, range(1, 10)))
        write_jsonl(path, itertools.chain(texts(corpus()), deals))

    return _made("1gb.jsonl", make)


def gigabyte_in_files() -> Path:
    """The same documents, 500 to a file."""

    def make(folder: Path) -> None:
        documents = texts(gigabyte())
        for number, batch in enumerate(iter(lambda: list(itertools.islice(documents, 500)), [])):
            write_jsonl(folder / f"{number:04}.jsonl", batch)

    return _made("1gb-files", make)


def fair_sample(source: Path, one_in: int) -> Path:
    """Every nth document, for a peer too slow for the whole."""
    sample = itertools.islice(texts(source), 0, None, one_in)
    return _made(f"{source.stem}-1-in-{one_in}.jsonl", lambda path: write_jsonl(path, sample))


def first_documents(count: int) -> Path:
    first = itertools.islice(texts(corpus()), count)
    return _made(f"first-{count}.jsonl", lambda path: write_jsonl(path, first))


def short_documents(count: int, characters: int) -> Path:
    """Documents of whole sentences drawn at random, each closed on reaching `characters`."""

    def documents() -> Iterator[str]:
        lines = (line for text in texts(corpus()) for line in text.split("\n"))
        sentences = {f"{each.rstrip('.')}." for line in lines for each in line.split(". ")}
        plain = sorted(s for s in sentences if 30 < len(s) < 100 and s[0].isupper())
        plain = [s for s in plain if s[:-1].replace(" ", "").replace(",", "").isalpha()]
        per_document = round(characters / (sum(map(len, plain)) / len(plain) + 1))
        rng = random.Random(0)
        for _ in range(count):
            yield " ".join(rng.choices(plain, k=per_document))

    return _made(f"short-{count}x{characters}.jsonl", lambda path: write_jsonl(path, documents()))


def code_tree(files: int) -> Path:
    """Small modules that parse: runs of top-level functions of the real code, 100 to a folder."""

    def make(root: Path) -> None:
        functions = []
        for text in itertools.islice(texts(corpus("code")), 1500):
            try:
                with warnings.catch_warnings(action="ignore"):
                    body = ast.parse(text).body
            except (SyntaxError, ValueError):
                continue
            lines = text.split("\n")
            found = (node for node in body if isinstance(node, ast.FunctionDef))
            functions += ["\n".join(lines[node.lineno - 1 : node.end_lineno]) for node in found]
        rng = random.Random(0)
        for number in range(files):
            path = root / f"project{number // 1000}" / f"part{number // 100}" / f"m{number}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("\n\n\n".join(rng.sample(functions, 4)) + "\n", "utf-8")

    return _made(f"tree-{files}", make)
