"""What `corpus seq2seq` does: makes a recipe of parallel files, and hands out the pack's files.

It builds without Dagster, since there is no recipe whose history anyone would look up. Where no
work is to be kept, it needs no store either.
"""

import re
import shutil
import stat
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from corpus_assets.assets.graph import recipe_graph
from corpus_assets.errors import CorpusError, DataError, RecipeError
from corpus_assets.packs.pack import Pack
from corpus_assets.packs.tokenizer import VOCABULARY_FILES
from corpus_assets.pipeline.asset import Graph
from corpus_assets.pipeline.execution.build import build_partitions
from corpus_assets.pipeline.execution.tasks import Progress
from corpus_assets.pipeline.execution.workers import LocalWorkers
from corpus_assets.pipeline.project import open_project
from corpus_assets.recipe.sections.tokenizer import SIDES
from corpus_assets.store.atomic import beside, link_file, sync
from corpus_assets.streaming.records import Written, write_records

NAME = "seq2seq"
SMALL_INPUT_BYTES = 30_000_000  # under this, starting workers takes longer than the work

Pairs = Mapping[str, tuple[Path, Path]]
"""The source and target files of `train`, and maybe of `val`."""


def prepare(
    pairs: Pairs,
    records: Mapping[str, Path],
    words: dict[str, Any],
    encoding: str | None,
    data: Path | None,
    workers: int | None,
    progress: Progress,
) -> dict[str, Any]:
    """`words` are the tokenizer's options. Without `data`, nothing is kept but the outputs."""
    outputs = {f"{split}.rec": records[split] for split in pairs}
    outputs |= {name: Path(name) for name in VOCABULARY_FILES.values()}
    inputs = [path for files in pairs.values() for path in files]
    _check_paths(inputs, list(outputs.values()))
    is_small = sum(path.stat().st_size for path in inputs) < SMALL_INPUT_BYTES
    # Beside the outputs, which a temporary folder in memory might not have room for.
    with tempfile.TemporaryDirectory(prefix=f".{NAME}.", dir=Path.cwd()) as scratch:
        recipe = Path(scratch) / f"{NAME}.yaml"
        recipe.write_text(yaml.safe_dump(_recipe(pairs, words, encoding), sort_keys=False), "utf-8")
        with _without_places_in(recipe):
            graph = recipe_graph(open_project(recipe, data or Path(scratch) / "data"))
            if data is None:
                folder, written = Path(scratch), write_records(graph, Path(scratch), progress)
            else:
                folder, written = _build(graph, 1 if is_small else workers, progress)
        for split, (source, target) in pairs.items():
            if not written.pairs.get(split):
                raise DataError(f"No line has words in both {source} and {target}. Check them.")
        _deliver({folder / name: path for name, path in outputs.items()}, may_link=data is None)
    return {
        "splits": {
            split: {
                "file": str(records[split]),
                "pairs": written.pairs[split],
                "dropped": written.dropped[split],
                "unknown": written.unknown[split],
            }
            for split in pairs
        },
        "vocabularies": {
            side: {"file": file, "size": written.sizes[side]}
            for side, file in VOCABULARY_FILES.items()
        },
    }


def _recipe(pairs: Pairs, words: dict[str, Any], encoding: str | None) -> dict[str, Any]:
    sources = {
        split: {
            "parallel": {side: str(p.absolute()) for side, p in zip(SIDES, files, strict=True)},
            **({} if split == "train" else {"into": split}),
            **({"encoding": encoding} if encoding else {}),
        }
        for split, files in pairs.items()
    }
    return {
        "sources": sources,
        "dedup": "none",
        "leaks": "keep",
        "holdout": {},
        "tokenizer": {"train": "words", **words},
        "packs": {"main": {"format": "recordio", "shuffle": False}},
    }


def _check_paths(inputs: list[Path], outputs: list[Path]) -> None:
    for path in inputs:
        if not path.is_file():
            raise DataError(f"There is no file {path}.")
    taken = {path.resolve() for path in inputs}
    for path in outputs:
        if path.is_dir() or not path.parent.is_dir():
            raise DataError(f"{path} cannot be written. Name a file in a folder that exists.")
        if path.resolve() in taken and not _is_device(path):
            raise RecipeError(f"{path} is named twice, and would be overwritten. Change one.")
        taken.add(path.resolve())


def _build(graph: Graph, workers: int | None, progress: Progress) -> tuple[Path, Written]:
    with ThreadPoolExecutor(1) if workers == 1 else LocalWorkers(workers) as executor:
        try:
            list(build_partitions(graph, set(graph.partitions()), executor, progress=progress))
        except BaseException:
            executor.shutdown(cancel_futures=True)
            raise
    pack = Pack.open(graph.project.data.pack(NAME, "main"))
    manifest, tokenizer = pack.manifest, pack.manifest.tokenizer
    return pack.folder, Written(
        {name: split.documents for name, split in manifest.splits.items()},
        {name: account.dropped for name, account in manifest.ledger.items()},
        tokenizer.unknown_shares,
        {"source": tokenizer.source_vocab_size, "target": tokenizer.target_vocab_size},
    )


@contextmanager
def _without_places_in(recipe: Path) -> Iterator[None]:
    """The recipe is ours, so its lines and its partitions would tell the user nothing."""
    try:
        yield
    except CorpusError as error:
        place = rf" \((?:[\w.]+: )?{re.escape(str(recipe))}, line \d+\)"
        place += r"|(?m:^)\w+/[\w-]+\[[\d, …]+\]: "
        raise type(error)(re.sub(place, "", str(error))) from error.__cause__


def _deliver(files: Mapping[Path, Path], may_link: bool) -> None:
    """No output is replaced until all are written."""
    drafts: dict[Path, Path] = {}
    try:
        for source, given in files.items():
            target = given.resolve()
            try:
                if _is_device(given):
                    with source.open("rb") as content, given.open("wb") as device:
                        shutil.copyfileobj(content, device)
                else:
                    drafts[target] = beside(target)
                    (link_file if may_link else shutil.copyfile)(source, drafts[target])
                    if not (mode := drafts[target].stat().st_mode) & stat.S_IWUSR:
                        drafts[target].chmod(mode | stat.S_IWUSR)  # a pack's shards are read-only
                    sync(drafts[target])
            except OSError as error:
                raise DataError(f"{given} cannot be written: {error.strerror}.") from None
        for target, draft in drafts.items():
            draft.replace(target)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _is_device(path: Path) -> bool:
    """Or a pipe: written to, and never replaced."""
    return path.exists() and not stat.S_ISREG(path.stat().st_mode)
