"""`signatures/<s>` and `dedup`: what stands for each document, and the verdicts on them all.

The modules with kernels are imported only where the recipe needs them, since numba is slow to load.
"""

import unicodedata
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar

import pyarrow.parquet as pq

from corpus_assets.assets.documents import OfSource
from corpus_assets.assets.pack.earlier import earlier_assets
from corpus_assets.assets.pool import cleaning_warnings
from corpus_assets.assets.signed import signed_corpus
from corpus_assets.assets.source.benchmark import benchmark_dependencies, index_task
from corpus_assets.assets.source.checks import SOURCE_CHECKS, source_size, sources_of
from corpus_assets.dedup import signatures
from corpus_assets.dedup import stage as deciding
from corpus_assets.dedup.corpus import Corpus
from corpus_assets.dedup.split_changes import change_warning
from corpus_assets.pipeline.asset import Asset, Check, Metadata, Prospect, labelled
from corpus_assets.pipeline.notices import notice_of_compiling
from corpus_assets.pipeline.partitions import (
    Dependency,
    Outputs,
    Plan,
    Planning,
    ShardIndex,
    Task,
    result_each,
)
from corpus_assets.recipe.sections.dedup import DedupOptions
from corpus_assets.recipe.sections.source import SplitOptions
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.earlier import Held
from corpus_assets.schemas.hashes import AS_READ_FILE
from corpus_assets.schemas.tables import add_counts
from corpus_assets.schemas.verdicts import DROPPED_VERDICTS
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Part, Result, is_sound


class SignaturesAsset(OfSource):
    stage = "signatures"
    _columns: object = None

    def dependencies(self) -> list[Dependency]:
        keys = dict.fromkeys([*self.inputs, *self.graph.chains[self.name][: self._has_prompts]])
        own = (Dependency(key, same_shard=True) for key in keys)
        return [*own, *benchmark_dependencies(self.recipe)]

    @property
    def _has_prompts(self) -> bool:
        """Whether prompts decide its splits, as they do a chat's once any source names one."""
        named = any(source.fields.has_prompt for source in self.recipe.sources.values())
        return named and self.source.fields.has_turns

    def settings(self) -> dict[str, Any]:
        sketched = self.recipe.threshold is not None
        benchmarks = {name: {"words": b.words} for name, b in self.recipe.decontaminate.items()}
        return {
            "version": signatures.VERSION,
            "minhash": sketched,
            "decontaminate": benchmarks,
            "unicode": unicodedata.unidata_version if sketched or benchmarks else None,
            **({"prompts": signatures.PROMPTS_VERSION} if self._has_prompts else {}),
        }

    def describe(self) -> str:
        held = ["A hash"]
        if self.recipe.threshold is not None:
            held.append("a MinHash sketch")
        if self.recipe.decontaminate:
            held.append("any benchmark match")
        return f"{' and '.join(held)} of each document in the pool of {self.name}."

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        index = None
        if self.recipe.decontaminate:
            (index,) = yield [index_task(self.graph, upstream)]
        sign = partial(signatures.sign_part, self.recipe.threshold is not None)
        parts = upstream.of(self.graph.chains[self.name][0], shard) if self._has_prompts else []
        sources, tasks = {part.name: part for part in parts}, []
        for part in self.given(shard, upstream):
            read = sources.get(part.name)
            inputs = [
                part.hash_of(DOCUMENTS_FILE),
                part.hash_of(AS_READ_FILE),
                index and index.hashes,
            ]
            inputs += [read.hash_of(DOCUMENTS_FILE)] if read else []
            folders = index.folder if index else None, part.folder, read.folder if read else None
            tasks.append(self.task(inputs, partial(sign, *folders), part.name))
        return (yield from result_each(tasks))

    @property
    def runs_kernels(self) -> bool:
        return self.recipe.threshold is not None

    def notice_of_work(self) -> str | None:
        return notice_of_compiling()

    def metadata(self, shard: ShardIndex, outputs: Outputs) -> Metadata:
        """Its columns depend on the recipe."""
        parts = outputs.of(self.key, shard)[:1]
        for part in parts if self._columns is None else ():
            if part.hash_of(signatures.SIGNATURES_FILE) and is_sound(part.result):
                self._columns = pq.read_schema(part.folder / signatures.SIGNATURES_FILE)
        columns = {"dagster/column_schema": self._columns} if parts and self._columns else {}
        return super().metadata(shard, outputs) | columns


class DedupAsset(Asset):
    stage = "dedup"
    kinds = ("numpy", "parquet")
    schema = DROPPED_VERDICTS
    checks: ClassVar[tuple[Check, ...]] = SOURCE_CHECKS

    def dependencies(self) -> list[Dependency]:
        signed = (f"signatures/{name}" for name in self.recipe.sources)
        return [Dependency(key) for key in (*signed, *self._earlier)]

    @property
    def _earlier(self) -> list[str]:
        return [asset.key for asset in earlier_assets(self.graph)]

    def settings(self) -> dict[str, Any]:
        return {
            "version": deciding.VERSION,
            "seed": self.recipe.seed,
            "sources": {name: source.settings() for name, source in self._sources.items()},
            **self._options.model_dump(mode="json", exclude={"decontaminate"}),
        }

    def describe(self) -> str:
        threshold = self.recipe.threshold
        dedup = self.recipe.dedup if threshold is None else f"near, from {threshold:g}"
        return f"Each document's verdict under dedup: {dedup}, and its split."

    @cached_property
    def _sources(self) -> dict[str, SplitOptions]:
        return {name: source.only(SplitOptions) for name, source in self.recipe.sources.items()}

    @cached_property
    def _options(self) -> DedupOptions:
        """Less the benchmarks, whose matches are in the signatures."""
        return self.recipe.only(DedupOptions).model_copy(update={"decontaminate": {}})

    def _warnings(self, upstream: Outputs) -> list[str]:
        return cleaning_warnings(self.graph, upstream)

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        warnings = self._warnings(upstream)
        if self.recipe.decontaminate:
            (index,) = yield [index_task(self.graph, upstream)]
            warnings += index.stats["warnings"]
        corpus, signed = signed_corpus(self.recipe, upstream)
        earlier = [part for key in self._earlier for part in upstream.all(key)]
        corpus, options = replace(corpus, earlier=list(map(Held.of, earlier))), self._options
        inputs = fingerprint(signed, warnings, [[part.name, part.digest] for part in earlier])
        work = partial(deciding.decide, corpus, options, self.recipe.seed, warnings)
        (verdicts,) = yield [self.task(inputs, work)]
        if options.threshold is not None:
            verified = yield from self._near(corpus, verdicts, options.threshold, upstream)
            if verified:
                folders = [result.folder for result in verified]
                work = partial(deciding.amend, corpus, options, self.recipe.seed, verdicts, folders)
                found = [result.hashes for result in verified]
                (verdicts,) = yield [self.task([inputs, found], work)]
        return [Part(self.key, verdicts)]

    def notice_of_change(self, before: list[Part], now: list[Part]) -> str | None:
        return change_warning(before[0].folder, now[0].folder)

    def forewarning(self, prospect: Prospect) -> str | None:
        cause = self._redrawn_by(prospect.before)
        return cause and (
            f"Documents may change split, since {cause}. A model trained on the last build "
            "could then not be judged on the new held-out text."
        )

    def _redrawn_by(self, before: dict[str, Any]) -> str | None:
        recipe = self.recipe
        if list(before["holdout"].items()) != list(recipe.holdout.items()):
            return '"holdout" changed'
        return '"seed" changed' if recipe.holdout and before["seed"] != recipe.seed else None

    def remember(self, notes: dict[str, Any], outputs: Outputs) -> None:
        """Sizes count once they have passed the checks."""
        notes["sizes"] = {
            s.name: list(source_size(s, outputs.stats(s.key))) for s in sources_of(self.graph)
        }

    def figures(self, parts: list[Part]) -> dict[str, int | float]:
        sources, shares = parts[0].stats["sources"].values(), parts[0].stats.get("shares", {})
        dropped = add_counts(source["dropped"] for source in sources)
        kept = add_counts({n: s["documents"] for n, s in e["splits"].items()} for e in sources)
        return {
            "documents in": sum(kept.values()) + sum(dropped.values()),
            "documents": sum(kept.values()),
            **labelled("documents", kept),
            **labelled("share of bytes", {name: each["bytes"] for name, each in shares.items()}),
            **labelled("dropped", dropped),
        }

    def _near(
        self, corpus: Corpus, draft: Result, threshold: float, upstream: Outputs
    ) -> Planning[list[Result]]:
        """Search, gather, fetch and verify: all but the gathering spread over the workers."""
        from corpus_assets.dedup.near import anchors, bands, families, twins
        from corpus_assets.dedup.near import links as linking

        banded, recovered = bands.bands_for(threshold), []
        if corpus.earlier:
            for asset in earlier_assets(self.graph):
                recovered += yield from asset.absent(upstream)
            work = partial(anchors.anchor, corpus, recovered, draft.folder)
            inputs = [draft.key, [[each.part.name, each.part.digest] for each in recovered]]
            (draft,) = yield [self.task(inputs, work)]
            corpus = anchors.widened(corpus, recovered)
        searched = yield [
            self.task(
                [draft.key, repr(search)],
                partial(linking.link, corpus, draft.folder, banded, search),
                "the search for near-duplicates",
            )
            for search in linking.searches(len(corpus), banded)
        ]
        links = [result.folder for result in searched if result.stats["links"]]
        if not links:
            return []
        work = partial(families.gather, corpus, draft.folder, links)
        (gathered,) = yield [self.task([draft.key, "families"], work)]

        pools = {
            (n, part.name): part
            for n in self._sources
            for part in upstream.all(self.graph.documents(n))
        }
        pools |= {(anchors.OUTSIDE, each.part.name): each.part for each in recovered}
        signed = {(part.source, part.name): part.folder for part in corpus.parts}
        versions = [deciding.VERSION, signatures.VERSION, unicodedata.unidata_version]
        fetches = {}
        for source, name, start, stop, rows in gathered.stats["fetches"]:
            pool = pools[source, name]
            # Known by the part and its rows alone, so that new data fetches only its own twins.
            key = fingerprint(versions, pool.hash_of(DOCUMENTS_FILE), rows)
            folders = (pool.folder, signed[source, name], gathered.folder)
            work = partial(families.fetch, *folders, slice(start, stop))
            fetches[source, name] = Task(f"{self.stage}/{key}", work, name)
        results = yield list(fetches.values())
        fetched = {part: result.folder for part, result in zip(fetches, results, strict=True)}

        verify = partial(twins.verify, corpus, gathered.folder, fetched)
        drop_leaks = self.recipe.leaks == "drop"
        return (
            yield [
                self.task([draft.key, batch], partial(verify, slice(*batch), threshold, drop_leaks))
                for batch in gathered.stats["batches"]
            ]
        )
