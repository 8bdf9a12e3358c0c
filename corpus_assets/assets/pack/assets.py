"""`mix/<p>`, `shards/<p>` and `pack/<p>`: from tokens and verdicts to a finished pack."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from corpus_assets.assets.chats import packed_chats, require_few_unencoded
from corpus_assets.assets.ledger import ledger_of
from corpus_assets.assets.pack.checks import PACK_CHECKS
from corpus_assets.assets.pack.earlier import EarlierAsset, own_shards, packs_after
from corpus_assets.assets.pack.growing import Growing, require_same_ids
from corpus_assets.assets.pack.mixture_chart import mixture_chart
from corpus_assets.assets.pack.recipe_copy import recipe_copy
from corpus_assets.assets.scores.metadata import cut_off_metadata
from corpus_assets.assets.slices import judge_slice, scores_of
from corpus_assets.assets.tokens import vocabulary_of
from corpus_assets.errors import DataError
from corpus_assets.formats import install
from corpus_assets.formats import stage as assembly
from corpus_assets.formats.format import (
    FORMATS,
    Manifest,
    require_shards_fit,
    require_vocabulary_fits,
)
from corpus_assets.formats.growth import Version, keep
from corpus_assets.formats.manifest import LATEST, MANIFEST_FILE
from corpus_assets.packing import stage as mix
from corpus_assets.packing.gather import Encodings, gather
from corpus_assets.packing.placement import plan_file
from corpus_assets.pipeline.asset import Asset, Graph, Markdown, Metadata, Recorded, labelled
from corpus_assets.pipeline.partitions import (
    Dependency,
    Outcome,
    Outputs,
    Plan,
    ShardIndex,
    State,
    Task,
    one_result,
    result_each,
)
from corpus_assets.recipe.options import Place
from corpus_assets.recipe.sections.phases import packs_before
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.earlier import KNOWN_FILE, Held
from corpus_assets.schemas.shards import SPANS
from corpus_assets.schemas.tables import add_counts
from corpus_assets.schemas.tokens import INDEX_FILE, MASK_FILE, map_array
from corpus_assets.schemas.verdicts import TRAIN
from corpus_assets.sources.pieces import Source
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Part, Stats
from corpus_assets.tokenization.files import TOKENIZER_FILE

MAX_SERVED = 1000


class OfPack(Asset):
    """An asset that each pack has one of."""

    kinds: tuple[str, ...] = ()  # its format's

    def __init__(self, graph: Graph, name: str) -> None:
        super().__init__(graph, name)
        self.options = self.recipe.packs[name]
        self.layout = self.options.layout(self.recipe)
        self.format = FORMATS[self.options.format]
        self.home = self.project.data.pack(self.recipe.name, name)
        self.kinds = self.kinds or (
            "numpy" if self.options.format == "npy" else self.options.format,
        )

    @property
    def place(self) -> Place:
        return ("packs", self.name)

    def _tokens(self, upstream: Outputs) -> dict[str, list[Part]]:
        return {name: upstream.all(f"tokens/{name}") for name in self.layout.sources}

    def _growing(self, upstream: Outputs) -> Growing | None:
        earlier = self.graph.assets.get(f"earlier/{self.name}")
        if self.options.append and isinstance(earlier, EarlierAsset):
            return earlier.growing(upstream)
        return None

    def _mixture(self, outputs: Outputs) -> Metadata:
        splits = outputs.one(f"mix/{self.name}").stats["splits"]
        sources = splits.get(TRAIN, {}).get("sources", {})
        return {
            **{key: sum(each[key] for each in splits.values()) for key in ("documents", "tokens")},
            **labelled("tokens", {name: split["tokens"] for name, split in splits.items()}),
            **labelled("train tokens", {name: each["tokens"] for name, each in sources.items()}),
            "mixture": Markdown(mixture_chart(sources)),
        }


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
        slices = self.options.slices_of(self.recipe)
        whole = [n for n in self.layout.sources if all(s.source != n for s in slices.values())]
        names = (f"{n} ({shares[n]:g})" if n in shares else n for n in (*whole, *slices))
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
        for name in self.options.slices_of(self.recipe):
            judged[name] = yield from judge_slice(self.graph, name, upstream)
            inputs.append([part.digest for part in judged[name].parts])
        if (growing := self._growing(upstream)) and growing.last:
            chats = packed_chats(self.project, self.layout.sources, upstream)
            require_same_ids(growing.last.manifest, upstream, chats)
        after = [each.matched for each in (yield from packs_after(self.graph, self.name, upstream))]
        own = own_shards(self.name, upstream)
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


class ShardsAsset(OfPack):
    stage = "shards"
    partitioned = True
    schema = SPANS
    _stocked: tuple[Outputs, Encodings, str, dict[str, int]] | None = None

    @property
    def _pools(self) -> list[str]:
        return [] if self.format.tokens else list(map(self.graph.documents, self.layout.sources))

    def dependencies(self) -> list[Dependency]:
        tokens = (f"tokens/{name}" for name in self.layout.sources)
        return [Dependency(key) for key in (f"mix/{self.name}", *tokens, *self._pools)]

    def settings(self) -> dict[str, Any]:
        versions = [assembly.VERSION, self.format.version]
        return {"version": versions, "format": self.options.format, "seq_len": self.layout.seq_len}

    def describe(self) -> str:
        held = f"Rows of {self.layout.seq_len:,} tokens" if self.layout.seq_len else "Documents"
        return f"{held} as {self.options.format}, with their spans."

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        assert shard is not None
        planned = upstream.one(f"mix/{self.name}")
        # Once a run, since it goes through every part.
        if self._stocked is None or self._stocked[0] is not upstream:
            growing = self._growing(upstream)
            self._stocked = (
                upstream,
                *self._stock(upstream),
                growing.next_numbers if growing else {},
            )
        _, stock, held, firsts = self._stocked
        tasks = []
        for split, entry in planned.stats["splits"].items():
            if size := entry["sizes"].get(str(shard)):
                file, stem = plan_file(split, shard), f"{split}/{firsts.get(split, 0) + shard:05}"
                plan, seq_len = planned.folder / file, self.layout.seq_len
                work = partial(_write, stem, plan, size, seq_len, self.options.format, stock)
                tasks.append(self.task([stem, planned.hash_of(file), size, held], work, stem))
        return result_each(tasks)

    def _stock(self, upstream: Outputs) -> tuple[Encodings, str]:
        """What shards are gathered from, and a hash of it."""
        tokens = [(n, part) for n, parts in self._tokens(upstream).items() for part in parts]
        pools = [part for key in self._pools for part in upstream.all(key)]
        holds = {self.recipe.sources[name].holds for name in self.layout.sources}
        stock = Encodings(
            sources=[name for name, _ in tokens],
            encodings=[part.folder for _, part in tokens],
            pools=[part.folder for part in pools],
            vocabulary=vocabulary_of(upstream),
            masked=self.format.masks and any(part.hash_of(MASK_FILE) for _, part in tokens),
            pairs=holds == {"pair"},
            segments=holds != {"text"},
        )
        return stock, fingerprint(
            [[name, part.result.hashes] for name, part in tokens],
            [part.hash_of(DOCUMENTS_FILE) for part in pools],
            [asdict(stock.vocabulary), sorted(holds)],
        )


def _write(
    stem: str, plan: Path, size: int, seq_len: int | None, format: str, stock: Encodings, out: Path
) -> Stats:
    stretches = map_array(plan)
    shard = gather(stem, stretches, size, seq_len, stock, out)
    counts = {
        "documents": int((stretches["offset"] == 0).sum()),
        "tokens": int(shard.lengths.sum()),
    }
    return {**assembly.write_shard(shard, format, out), **counts}


class PackAsset(OfPack):
    stage = "pack"
    is_output = True
    checks = PACK_CHECKS

    @property
    def manifest(self) -> Path:
        return self.home / LATEST / MANIFEST_FILE

    def dependencies(self) -> list[Dependency]:
        return [Dependency(f"shards/{self.name}")]

    def settings(self) -> dict[str, Any]:
        versions = [assembly.VERSION, self.format.version]
        return {"version": versions, "recipe": recipe_copy(self.recipe, self.name)}

    def describe(self) -> str:
        return f"The finished pack {self.name}: shards, tokenizer, manifest and data card."

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        tokenizer, vocabulary = upstream.one("tokenizer"), vocabulary_of(upstream)
        shards = upstream.all(f"shards/{self.name}")
        ledger = ledger_of(self.graph.chains, upstream)
        splits = {
            split: {
                **{key: value for key, value in planned.items() if key != "sizes"},
                "shards": [s.stats["entry"] for s in shards if s.name.startswith(f"{split}/")],
            }
            for split, planned in upstream.one(f"mix/{self.name}").stats["splits"].items()
        }
        chats = packed_chats(self.project, self.layout.sources, upstream)
        inputs: list[object] = [tokenizer.digest, [part.digest for part in shards], chats]
        described: Stats = {
            "name": self.name,
            "format": self.options.format,
            "dtype": vocabulary.dtype,
            "seq_len": self.layout.seq_len,
            "packing": self.layout.packing,
            "tokenizer": self._tokenizer(upstream),
            **chats.manifest,
            "splits": splits,
            "ledger": ledger,
            **self._provenance(),
            "recipe": recipe_copy(self.recipe, self.name),
        }
        known = {}
        for number, each in enumerate((yield from packs_after(self.graph, self.name, upstream))):
            known[file := f"after.{number}.parquet"] = each.matched.folder / KNOWN_FILE
            described.setdefault("after", []).append(
                {"name": each.name, "id": each.id, "file": file}
            )
            inputs.append(each.matched.hash_of(KNOWN_FILE))
        if growing := self._growing(upstream):
            step = {"inputs": growing.inputs, "writer": self.format.version, "history": []}
            described |= {"appended_to": growing.appended_to, "growth": step}
        last = growing.last if growing else None
        work = partial(
            assembly.assemble,
            described,
            tokenizer,
            shards,
            chats.files,
            chats.warnings,
            known,
            last,
        )
        task = self.task([described, *inputs], work)
        if growing and last and (growing.is_retraced or _adds_nothing(described, last.manifest)):
            task = self._keeping(
                task, Version(last.manifest, [*(p.folder for p in shards), *last.folders])
            )
        return (yield from one_result(task, self.key))

    def _keeping(self, step: Task, last: Version) -> Task:
        """The last version stays as it is, even where its last step would now go differently."""
        stored, work = self.project.data.store.find(step.key), partial(keep, last)
        if stored and stored.stats["id"] == last.manifest["id"]:
            return Task(step.key, work)
        return self.task(["kept", last.manifest["id"]], work)

    def _provenance(self) -> Stats:
        return {
            section: {
                name: source.provenance(self.project.lock)
                for name, source in sources.items()
                if isinstance(source, Source)
            }
            for section in ("sources", "decontaminate")
            if (sources := getattr(self.recipe, section, None))
        }

    def _tokenizer(self, upstream: Outputs) -> Stats:
        entry = {"file": TOKENIZER_FILE, **asdict(vocabulary_of(upstream))}
        entry |= upstream.one("tokenizer").stats.get("manifest", {})
        for name, parts in self._tokens(upstream).items():
            if words := add_counts(part.stats.get("words", {}) for part in parts):
                entry.setdefault("words", {})[name] = words
        return entry

    def is_live(self, parts: list[Part]) -> bool:
        return install.is_installed(parts[0].result, self.home)

    def go_live(self, parts: list[Part]) -> None:
        install.install(parts[0].result, self.home)

    def distrust(self) -> None:
        install.distrust(self.home)

    def remember(self, notes: dict[str, Any], outputs: Outputs) -> None:
        """The ids that `latest` has led to, by which `gc` tells the oldest packs."""
        served, latest = notes.setdefault("served", {}), outputs.one(self.key).stats["id"]
        earlier = [each for each in served.get(self.name, []) if each != latest]
        served[self.name] = [*earlier[-MAX_SERVED:], latest]

    def as_written(self, settings: dict[str, Any]) -> dict[str, Any]:
        return {"version": settings["version"], **settings["recipe"]}

    def reasons(self, edits: list[str], outcomes: list[Outcome], recorded: Recorded) -> list[str]:
        """It holds the whole recipe, whose edits are told where they take effect."""
        return [] if outcomes[0].state is State.BLOCKED else edits

    def metadata(self, shard: ShardIndex, outputs: Outputs) -> Metadata:
        project, pack_id = self.project, outputs.one(self.key).stats["id"]
        report = project.given.command("report", project.data.root)
        own = {"id": pack_id, "path": self.home / pack_id} | ({"report": report} if report else {})
        return self._mixture(outputs) | own


def _adds_nothing(step: Manifest, last: Manifest) -> bool:
    is_alike = all(step[key] == last[key] for key in ("ledger", "recipe", "sources"))
    return is_alike and not any(split["shards"] for split in step["splits"].values())


def pack_assets(graph: Graph) -> Iterator[Asset]:
    """Stage by stage, but a pack follows those that it comes `after`."""
    recipe = graph.project.recipe
    depths = {name: len(packs_before(recipe, name)) for name in recipe.packs}
    for depth in sorted(set(depths.values())):
        for stage in (MixAsset, ShardsAsset, PackAsset):
            yield from (stage(graph, name) for name in recipe.packs if depths[name] == depth)
