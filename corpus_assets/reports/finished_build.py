"""A recipe's last build, as the reports read it. It reads no input and takes no lock."""

import logging
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import count, pairwise, takewhile
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from corpus_assets.assets.ledger import Ledger, ledger_of
from corpus_assets.errors import DataError
from corpus_assets.packs.pack import Pack
from corpus_assets.pipeline.last_build import TELL_APART, LastBuild
from corpus_assets.pipeline.partitions import Partition
from corpus_assets.pipeline.project import Project
from corpus_assets.schemas.documents import DOCUMENTS_FILE, DROPPED_FILE
from corpus_assets.schemas.lines import SUMMARY, use_key
from corpus_assets.schemas.scores import scores_key
from corpus_assets.schemas.tables import read_table
from corpus_assets.schemas.verdicts import DROPPED_VERDICTS, Verdicts
from corpus_assets.store.results import Part

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lineage:
    """One part of a source, at each stage."""

    source: str
    stages: list[Part]  # from its source to its pool
    tokens: Part | None  # None where the build stopped before it was encoded
    first: int  # the number that the verdicts give its first pooled document
    scores: dict[str, Part]  # by scorer, as far as the build got
    cuts: list[tuple[Part, Part]]  # a stage's part, and what `repeated_lines` then cut from it

    @property
    def read(self) -> Part:
        return self.stages[0]

    @property
    def pool(self) -> Part:
        return self.stages[-1]

    def renames(self, files: pl.Series) -> dict[str, str]:
        """The names that redacted files were read under. A redacted name ends in a hash of that."""
        names = files.unique()
        if not len(renamed := names.filter(names.str.contains("~[0-9a-f]{10}$"))):
            return {}
        read = read_table(self.read.folder / DOCUMENTS_FILE, ["file"])["file"].unique().to_pylist()
        by_hash = {xxhash.xxh3_64_hexdigest(name.encode())[:10]: name for name in read}
        tails = ((name, tail) for name in renamed for tail in name.split("~"))
        return {name: by_hash[tail] for name, tail in tails if tail in by_hash}


class FinishedBuild:
    """It needs the verdicts and all before them. Tokens and packs are used where they are there.

    Where the last build lacks those, or failed before it made a pack, this is the last whole one.
    """

    def __init__(self, project: Project) -> None:
        self.project = project
        last = LastBuild(project.data, project.recipe.name)
        if not last.assets:
            others = [name for name in project.data.recipes() if name != project.recipe.name]
            built = f" Built there: {', '.join(others)}. Name that recipe's file." if others else ""
            raise DataError(
                f'Recipe "{project.recipe.name}" has not been built in {project.data.address}. Run '
                '"corpus build", or name its data folder with --data. "corpus preview" needs no '
                f"build.{built}"
            )
        whole = last.last_whole()
        self.notice: str | None = None
        try:
            if whole and last.has_failed and _packs(last) <= _packs(whole):
                raise self._unfinished()
            self._read(last)
        except DataError:
            if whole is None:
                raise
            self._read(whole)
            self.notice = (
                f"The last build {'failed' if last.has_failed else 'did not finish'}, so this is "
                "about the last good one, which came before it."
            )
            log.warning("%s", self.notice)
        if namesake := self.record.namesake(project):
            log.warning("%s This is about that build. %s", namesake, TELL_APART)

    def _read(self, record: LastBuild) -> None:
        self.record, self.outputs = record, record.outputs()
        if "dedup" not in self.outputs.partitions:
            raise self._unfinished()
        self.dedup = self.outputs.one("dedup")
        self.verdicts = Verdicts(self.dedup.folder)
        self.sources: list[str] = list(self.dedup.stats["sources"])
        # The first release recorded no chains, and had these.
        plain = {name: [f"source/{name}", f"pool/{name}"] for name in self.sources}
        self.chains = {n: self.record.notes.get("chains", {}).get(n, plain[n]) for n in plain}
        scored = (key for key in self.record.assets if key.startswith("scores/"))
        self.scorers = list(dict.fromkeys(key.rpartition("/")[2] for key in scored))
        self.parts = self._line_up()

    def _unfinished(self) -> DataError:
        return DataError(
            f'The last build of "{self.project.recipe.name}" did not finish, or some of its '
            'results are gone. Run "corpus build", which redoes only what is missing.'
        )

    def parts_of(self, asset: str) -> list[Part]:
        return self.outputs.all(asset) if asset in self.outputs.partitions else []

    def _line_up(self) -> list[Lineage]:
        """A build that stopped half-way leaves new parts beside old verdicts: that is refused."""
        named = {key: {p.name: p for p in self.parts_of(key)} for key in self.record.assets}
        for source, chain in self.chains.items():
            judged = {name for each, name in self.verdicts.parts if each == source}
            if any(set(named.get(key, ())) != judged for key in chain):
                raise self._unfinished()
        parts, starts = [], self.verdicts.starts.tolist()
        for (source, name), (first, stop) in zip(
            self.verdicts.parts, pairwise(starts), strict=True
        ):
            stages = [named[key][name] for key in self.chains[source]]
            given = [*(each.stats["read"] for each in stages[1:]), stop - first]
            if given != [each.stats["documents"] for each in stages]:
                raise self._unfinished()
            tokens = named.get(f"tokens/{source}", {}).get(name)
            scored = {n: named.get(scores_key(source, n), {}) for n in self.scorers}
            scores = {scorer: each[name] for scorer, each in scored.items() if name in each}
            counts, pool = self._line_counts(source), self.chains[source].index(f"pool/{source}")
            counted = zip(stages[pool - len(counts) : pool], counts, strict=True)
            cuts = [(stage, named[key][name]) for stage, key in counted if name in named[key]]
            parts.append(Lineage(source, stages, tokens, first, scores, cuts))
        return parts

    def _line_counts(self, source: str) -> list[str]:
        """An asset for each `repeated_lines`. They count the last stages before the pool."""
        keys = (use_key("lines", source, use) for use in count(1))
        return list(takewhile(self.record.assets.__contains__, keys))

    def line_summaries(self, source: str) -> list[dict[str, Any]]:
        parts = (part for key in self._line_counts(source) for part in self.parts_of(key))
        return [part.stats for part in parts if part.name == SUMMARY]

    @cached_property
    def prompt_fields(self) -> dict[str, tuple[str, ...]]:
        """The names of the fields of each source that has prompts."""
        sources = self.project.recipe.sources.items()
        return {name: each.fields.names for name, each in sources if each.fields.has_prompt}

    @cached_property
    def ledger(self) -> Ledger:
        """A pack's own, or where there is none, as far as the build got."""
        for pack in self.packs.values():
            return {name: asdict(account) for name, account in pack.manifest.ledger.items()}
        return ledger_of(self.chains, self.outputs)

    @cached_property
    def dropped_verdicts(self) -> pa.Table:
        """In order of document."""
        if not self.dedup.hash_of(DROPPED_FILE):
            return DROPPED_VERDICTS.empty_table()
        return read_table(self.dedup.folder / DROPPED_FILE).sort_by("document").combine_chunks()

    def part_numbers(self, documents: Any) -> Any:
        """Where in `parts` each of these documents lies."""
        return np.searchsorted(self.verdicts.starts, documents, side="right") - 1

    def pooled(self, documents: list[int], columns: list[str]) -> list[dict[str, Any]]:
        """Rows of the pools by their numbers, each with its `source`. A part is read once."""
        found = {}
        numbers = np.unique(np.array(documents, np.int64))
        places = self.part_numbers(numbers)
        for group, place in zip(*_runs(numbers, places), strict=True):
            part = self.parts[place]
            rows = read_table(part.pool.folder / DOCUMENTS_FILE, columns).take(group - part.first)
            for document, row in zip(group.tolist(), rows.to_pylist(), strict=True):
                found[document] = {"source": part.source, **row}
        return [found[document] for document in documents]

    def benchmark_item(self, benchmark: str, doc_id: str) -> str | None:
        keys = (f"source/{benchmark}-benchmark", f"source/{benchmark}")
        for part in next(filter(None, map(self.parts_of, keys)), ()):
            items = read_table(part.folder / DOCUMENTS_FILE, ["doc_id", "text"])
            for item in items.filter(pc.field("doc_id") == doc_id).to_pylist():
                return str(item["text"])
        return None

    @cached_property
    def packs(self) -> dict[str, Pack]:
        """Each pack as the store has it, but none that is from before."""
        keys = [key for key in self.outputs.partitions if key.startswith("pack/")]
        return {key.partition("/")[2]: Pack.open(self.outputs.one(key).folder) for key in keys}


def _packs(record: LastBuild) -> set[tuple[str, str]]:
    """Return the name and version of each pack that a record holds as current."""
    entries = (
        (k, record.partition(Partition(k, None))) for k in record.assets if k.startswith("pack/")
    )
    return {(key, each["version"]) for key, each in entries if each and not each.get("outdated")}


def _runs(values: Any, labels: Any) -> tuple[list[Any], list[int]]:
    """`values`, cut wherever their rising `labels` change, and each run's label."""
    distinct, firsts = np.unique(labels, return_index=True)
    return np.split(values, firsts)[1:], distinct.tolist()
