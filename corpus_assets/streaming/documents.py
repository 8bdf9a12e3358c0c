"""Reads, cleans and hands out one source in this process. All that it writes is temporary."""

import json
import logging
from collections import Counter
from collections.abc import Generator, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from corpus_assets.assets.graph import recipe_graph
from corpus_assets.assets.pool import PoolAsset
from corpus_assets.assets.source import checks
from corpus_assets.assets.source.asset import SourceAsset
from corpus_assets.cleaning.stage import clean, heavy_loss
from corpus_assets.errors import CorpusError, DataError, RecipeError
from corpus_assets.pipeline.execution.failures import explain
from corpus_assets.pipeline.project import Project, open_project
from corpus_assets.recipe.lock import Lock
from corpus_assets.recipe.sections.limit import parse_limit
from corpus_assets.recipe.sections.source import SourceOptions
from corpus_assets.schemas.documents import DOCUMENTS_FILE, origins
from corpus_assets.schemas.messages import message_of, row_of
from corpus_assets.schemas.tables import count_values, read_table
from corpus_assets.sources.stage import BAD_ROWS_SHOWN
from corpus_assets.store.data_folder import DataFolder
from corpus_assets.store.results import Stats
from corpus_assets.streaming.parts import NO_LIMIT, Reading, read_parts
from corpus_assets.wording import counted

NAME = "stream"
FOR_A_BUILD = (
    *("scores", "chunk", "fim", "fim_order", "into", "dedup"),
    *("chat_template", "template_kwargs", "loss"),
)
BATCH_ROWS = 256  # made into Python objects at once

Document = dict[str, Any]

log = logging.getLogger(__name__)


def stream(source: Mapping[str, Any], *, seed: int = 0) -> Generator[Document, None, None]:
    """The documents of one source, written as in a recipe, after its `clean` steps and `limit`.

    Each has `text`, `doc_id`, `origin` and `meta`; a chat has `messages` too, and any other its
    own fields. Nothing is fetched until it is needed, and duplicates are not sought.
    Raises `RecipeError` for a fault in the options, and `DataError` for the data or the machine.
    """
    if not isinstance(source, Mapping):
        raise RecipeError('stream takes a source as a dict, such as {"files": "corpus/*.jsonl"}.')
    if "generate" in source:
        raise RecipeError("A stream asks no model. Build the source, and read it with documents().")
    if source.get("limit") == "auto":
        raise RecipeError('"limit: auto" needs a pack. Give a size, or a count such as "100 docs".')
    if unused := [key for key in FOR_A_BUILD if key in source]:
        log.warning("Only a build uses %s, so the stream does not.", " and ".join(unused))
    own = {key: value for key, value in source.items() if key not in unused}
    recipe = {"name": NAME, "seed": seed, "sources": {NAME: own}}
    project = open_project(recipe | {"packs": {NAME: {"format": "text"}}})
    for step in project.recipe.sources[NAME].clean:
        if step.needs_whole_source:
            raise RecipeError(
                f'"{step.name}" has to see the whole source first, so a stream cannot apply it. '
                "Remove the step, or build the source and read it with documents()."
            )
    return _documents(project)


def _documents(project: Project) -> Generator[Document, None, None]:
    with TemporaryDirectory(prefix="corpus-stream-") as name:
        scratch = Path(name)
        graph = recipe_graph(replace(project, data=DataFolder(scratch), lock=Lock(scratch / NAME)))
        source, pool = graph.assets[f"source/{NAME}"], graph.assets[f"pool/{NAME}"]
        assert isinstance(source, SourceAsset) and isinstance(pool, PoolAsset)
        ledger = _Ledger(source)
        for documents in _read(source, ledger, scratch / "parts"):
            try:
                cleaned = clean(documents, pool.steps)
            except CorpusError as error:
                raise explain(error, pool) from error
            ledger.warn(cleaned.warnings)
            for dropped in cleaned.dropped:
                ledger.cleaned.update(count_values(dropped["reason"]))
            yield from _as_dicts(cleaned.documents, source.source)
        ledger.close()


def _read(source: SourceAsset, ledger: "_Ledger", scratch: Path) -> Iterator[pa.Table]:
    given, project = source.source.limit, source.project
    limit = parse_limit(given) if given else NO_LIMIT
    how = Reading(source.row_options, limit, project.recipe.seed, project.piece_bytes, scratch)
    try:
        for folder, stats in read_parts(source.orders() if given else source.as_listed(), how):
            ledger.add(stats)
            yield read_table(folder / DOCUMENTS_FILE)
    except (CorpusError, OSError) as error:
        raise explain(error, source) from error


def _as_dicts(documents: pa.Table, options: SourceOptions) -> Iterator[Document]:
    """All of a source's documents have the same keys, which `datasets` needs."""
    columns = [key for key in ("group", "path") if getattr(options, key)]
    for batch in documents.to_batches(BATCH_ROWS):
        places = origins(batch["file"], batch["record"]).to_pylist()
        for row, origin in zip(batch.to_pylist(), places, strict=True):
            document = {"text": row["text"], "doc_id": row["doc_id"], "origin": origin}
            document["meta"] = json.loads(row["meta"] or "{}")
            document |= {key: row[key] for key in columns}
            if options.fields.has_prompt:
                whole = row_of(row, has_prompt=True)
                document |= {name: whole[name] for name in options.fields.names}
            elif options.fields.has_turns:
                document["messages"] = list(map(message_of, row["segments"]))
            elif options.fields.names:
                document |= {side["role"]: side["text"] for side in row["segments"]}
            if options.tools:
                document["tools"] = json.loads(row["tools"] or "[]")
            yield document


class _Ledger:
    """Bad rows are told as they are met, since the reader may stop before the end."""

    def __init__(self, source: SourceAsset) -> None:
        self._source, self.cleaned = source, Counter[str]()
        self._read: Stats = {"read": 0, "documents": 0, "dropped": Counter(), "bad_rows": []}
        self._said: set[str] = set()

    def warn(self, warnings: list[str]) -> None:
        for warning in warnings:
            if warning not in self._said:
                self._said.add(warning)
                log.warning("%s", warning)

    def add(self, stats: Stats) -> None:
        for key in ("read", "documents"):
            self._read[key] += stats[key]
        self._read["dropped"].update(stats["dropped"])
        self._read["bad_rows"] = [*self._read["bad_rows"], *stats["bad_rows"]][:BAD_ROWS_SHOWN]
        if sightings := stats.get("sightings"):
            self._read.setdefault("sightings", []).extend(sightings)
            if problem := checks.splits(self._source, [self._read], "start")[1]:
                raise DataError(problem)
        self.warn(stats.get("warnings", []))
        if bad := checks.bad_rows(self._source, [stats])[0]:
            first = stats["bad_rows"][0]
            log.warning("Left out as unreadable: %s, the first %s", counted(bad, "row"), first)

    def close(self) -> None:
        checks.require_usable(self._source, [self._read])
        if loss := heavy_loss(NAME, self._read["documents"], self.cleaned):
            log.warning("%s", loss)
        dropped = (self._read["dropped"] + self.cleaned).most_common()
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped) or "none"
        log.info("Streamed %s. Dropped: %s.", counted(self._read["read"], "row"), reasons)
