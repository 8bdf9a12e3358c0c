"""`mix/<p>`: which documents go into a pack, and where."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

from corpus_assets.assets.chats import packed_chats, require_few_unencoded
from corpus_assets.assets.ledger import ledger_of
from corpus_assets.assets.pack.earlier import EarlierAsset, own_shards, packs_after
from corpus_assets.assets.pack.growing import require_same_ids
from corpus_assets.assets.pack.of_pack import OfPack
from corpus_assets.assets.pack.old_chats import require_same_chats
from corpus_assets.assets.scores.metadata import cut_off_metadata
from corpus_assets.assets.slices import judge_slice, scores_of
from corpus_assets.assets.tokens import vocabulary_of
from corpus_assets.errors import DataError
from corpus_assets.formats.format import (
    require_shards_fit,
    require_vocabulary_fits,
)
from corpus_assets.packing import stage as mix
from corpus_assets.pipeline.asset import Metadata, labelled
from corpus_assets.pipeline.partitions import (
    Dependency,
    Outputs,
    Plan,
    ShardIndex,
    one_result,
)
from corpus_assets.schemas.earlier import Held
from corpus_assets.schemas.tokens import INDEX_FILE, MASK_FILE


class MixAsset(OfPack):
    stage = "mix"
    observes = "tokenizer"
    kinds = ("numpy",)

    def dependencies(self) -> list[Dependency]:
        # Even sources that the pack leaves out: its ledger counts what could not be encoded.
        return [
            *(Dependency(f"tokens/{name}") for name in self.recipe.sources),
            Dependency("dedup"),
            *map(Dependency, dict.fromkeys(self._sliced_from())),
            *(Dependency(f"pack/{name}") for name in self.options.follows(self.recipe)),
        ]

    def notice_of_work(self) -> str | None:
        used = {name for pack in self.recipe.packs.values() for name in pack.mix or ()}
        unused = ", ".join(f'"{name}"' for name in self.recipe.slices if name not in used)
        return (
            f'Slices that no pack uses: {unused}. To use one, name it in a pack\'s "mix".'
            if unused
            else None
        )

    def _sliced_from(self) -> Iterator[str]:
        for name, options in self.options.slices_of(self.recipe).items():
            yield from scores_of(self.recipe, name).values()
            yield self.graph.documents(options.source)

    def settings(self) -> dict[str, Any]:
        """Without the format, so that packs that differ only in that share a plan."""
        recipe = self.recipe.model_dump(include={"seed", "shards"})
        options = self.options.settings() | asdict(self.layout)
        del options["format"]
        if slices := self.options.slices_of(self.recipe):
            options["slices"] = {name: each.settings() for name, each in slices.items()}
        return {"version": mix.VERSION, **recipe, **options}

    def describe(self) -> str:
        budget = f"{self.options.tokens:,} tokens of " if self.options.tokens else ""
        shares = self.options.mix or {}
        slices, times = self.options.slices_of(self.recipe), "x" * self.options.has_multiples
        whole = [n for n in self.layout.sources if all(s.source != n for s in slices.values())]
        names = (f"{n} ({shares[n]:g}{times})" if n in shares else n for n in (*whole, *slices))
        after = f", after {' and '.join(self.options.after)}" if self.options.after else ""
        which = "Which new documents" if self.options.append else "Which documents"
        return f"{which} go into {self.name}, and where: {budget}{', '.join(names)}{after}."

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        tokens, dedup = self._tokens(upstream), upstream.one("dedup")
        vocabulary = vocabulary_of(upstream)
        require_vocabulary_fits(self.options.format, vocabulary)
        require_few_unencoded(self.recipe, upstream)
        ledger = ledger_of(self.graph.chains, upstream)
        if not any(ledger[name]["kept"] for name in tokens):
            reasons = "; ".join(f"{name}: {ledger[name]['dropped']}" for name in tokens)
            raise DataError(f"Every document was dropped ({reasons}). Loosen the steps named.")
        indexes = [[part.hash_of(INDEX_FILE) for part in parts] for parts in tokens.values()]
        seed, shards = self.recipe.seed, self.recipe.shards
        work = partial(mix.plan_mix, tokens, dedup.folder, self.options, self.layout, seed, shards)
        inputs, judged = [indexes, dedup.digest], {}
        inputs.append([[part.hash_of(MASK_FILE) for part in parts] for parts in tokens.values()])
        for name in self.options.slices_of(self.recipe):
            judged[name] = yield from judge_slice(self.graph, name, upstream)
            inputs.append([part.digest for part in judged[name].parts])
        if (growing := self._growing(upstream)) and growing.last:
            chats = packed_chats(self.project, self.layout.sources, upstream)
            require_same_ids(growing.last.manifest, upstream, chats)
        after = [each.matched for each in (yield from packs_after(self.graph, self.name, upstream))]
        if isinstance(folders := self.graph.assets.get(f"earlier/{self.name}"), EarlierAsset):
            folders.require_same_frame(upstream.one("tokenizer"))
        own = own_shards(self.name, upstream)
        talks = {n: parts for n, parts in tokens.items() if self.recipe.sources[n].fields.has_turns}
        if growing and own and talks and self.format.has_ids:
            yield from require_same_chats(growing.shards, own, dedup, talks)
        inputs += [[part.digest for part in (*after, own) if part]]
        earlier = {"after": list(map(Held.of, after)), "own": own and Held.of(own)}
        task = self.task(inputs, partial(work, judged=judged, **earlier))
        (planned,) = yield from one_result(task, self.key)
        sizes = {name: list(s["sizes"].values()) for name, s in planned.stats["splits"].items()}
        require_shards_fit(self.options.format, vocabulary, self.layout.seq_len, sizes)
        return [planned]

    def metadata(self, shard: ShardIndex, outputs: Outputs) -> Metadata:
        return self._mixture(outputs) | cut_off_metadata(self.graph, self.name, outputs)

    def observations(self, outputs: Outputs) -> Metadata:
        """Over whole pools, so it is known only once they are encoded."""
        totals = {name: self.figures(outputs.all(f"tokens/{name}")) for name in self.recipe.sources}
        ratios = {name: n["bytes"] / n["tokens"] for name, n in totals.items() if n.get("tokens")}
        return labelled("bytes per token", ratios)
