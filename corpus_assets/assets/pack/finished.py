"""`pack/<p>`: the finished pack, with its manifest, and which version is the latest."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from corpus_assets.assets.chats import packed_chats
from corpus_assets.assets.ledger import ledger_of
from corpus_assets.assets.pack.checks import PACK_CHECKS
from corpus_assets.assets.pack.earlier import packs_after
from corpus_assets.assets.pack.growing import NOT_WRITTEN_AGAIN
from corpus_assets.assets.pack.of_pack import OfPack, split_metadata
from corpus_assets.assets.pack.recipe_copy import recipe_copy
from corpus_assets.assets.tokens import vocabulary_of
from corpus_assets.formats import install
from corpus_assets.formats import stage as assembly
from corpus_assets.packs.growth import adds_nothing
from corpus_assets.packs.manifest import Manifest
from corpus_assets.packs.pack import Pack
from corpus_assets.packs.tokenizer import TOKENIZER_FILE
from corpus_assets.pipeline.asset import Metadata, Recorded
from corpus_assets.pipeline.partitions import (
    Dependency,
    Outcome,
    Outputs,
    Plan,
    ShardIndex,
    State,
    Task,
    one_result,
)
from corpus_assets.publishing import serving
from corpus_assets.schemas.earlier import GROUPS_FILE, KNOWN_FILE
from corpus_assets.schemas.tables import add_counts
from corpus_assets.sources.pieces import Source
from corpus_assets.store.results import Part, Stats

MAX_SERVED = 1000


class PackAsset(OfPack):
    stage = "pack"
    is_output = True
    checks = PACK_CHECKS
    _is_trusted = True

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
        if columns := (yield from self._columns(upstream)):
            described["columns"] = columns
        known = {}
        for number, each in enumerate((yield from packs_after(self.graph, self.name, upstream))):
            known[file := f"after.{number}.parquet"] = each.matched.folder / KNOWN_FILE
            described.setdefault("after", []).append(
                {"name": each.name, "id": each.id, "file": file}
            )
            inputs.append(each.matched.hash_of(KNOWN_FILE))
        if groups := (dedup := upstream.one("dedup")).hash_of(GROUPS_FILE):
            described["groups"], known[GROUPS_FILE] = GROUPS_FILE, dedup.folder / GROUPS_FILE
            inputs.append(groups)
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
        is_retraced = growing is not None and growing.is_retraced
        if last and (is_retraced or adds_nothing(Manifest.draft(described), last.manifest)):
            folders = [*(part.folder for part in shards), *last.files.folders]
            task = self._keeping(task, last.checked(folders, NOT_WRITTEN_AGAIN))
        return (yield from one_result(task, self.key))

    def _keeping(self, step: Task, last: Pack) -> Task:
        """The last version stays as it is, even where its last step would now go differently."""
        stored, work = self.project.data.store.find(step.key), partial(assembly.keep, last)
        if stored and stored.stats["id"] == last.manifest.id:
            return Task(step.key, work)
        return self.task(["kept", last.manifest.id], work)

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
        if self.project.data.store.is_remote:
            return self._is_trusted and serving.is_served(parts[0].result, self.home)
        return install.is_installed(parts[0].result, Path(self.home))

    def go_live(self, parts: list[Part]) -> None:
        if self.project.data.store.is_remote:
            grows = self.options.append and not self.project.rebase
            serving.serve(parts[0].result, self.home, grows, anew=not self._is_trusted)
            self._is_trusted = True
        else:
            install.install(parts[0].result, Path(self.home))

    def distrust(self) -> None:
        self._is_trusted = False
        install.distrust(Path(self.home))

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
        report = project.given.command("report", project.data.address)
        pack = Pack.open(f"{self.home}/{pack_id}", trusts_links=True)
        own = {"id": pack_id, "path": pack.folder} | ({"report": report} if report else {})
        totals = split_metadata(pack.manifest.splits)
        return totals | (self._mixture(outputs) if self.options.append else {}) | own
