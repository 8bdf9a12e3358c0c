"""`mix/<p>`, `shards/<p>` and `pack/<p>`: from tokens and verdicts to a finished pack."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

from corpus_assets.errors import DataError
from corpus_assets.formats import assembly
from corpus_assets.formats.format import FORMATS
from corpus_assets.formats.manifest import LATEST, MANIFEST_FILE
from corpus_assets.packing import mix
from corpus_assets.packing.gathering import Encodings, gather
from corpus_assets.packing.placement import plan_file
from corpus_assets.pipeline.asset import (
    Asset,
    Dependency,
    Outputs,
    Plan,
    Shard,
    one_result,
    result_each,
)
from corpus_assets.pipeline.assets.tokens import vocabulary_of
from corpus_assets.pipeline.checks import require_balanced
from corpus_assets.pipeline.ledger import ledger_of
from corpus_assets.pipeline.project import Project
from corpus_assets.pipeline.recipe_copy import recipe_copy
from corpus_assets.recipe.options import Place
from corpus_assets.recipe.pack import PackOptions
from corpus_assets.schemas.tokens import INDEX_FILE, MASK_FILE, Vocabulary, map_array
from corpus_assets.sources.pieces import Source
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Part, Stats
from corpus_assets.tokenization.files import TOKENIZER_FILE


class OfPack(Asset):
    """An asset that each pack has one of."""

    def __init__(self, project: Project, name: str) -> None:
        super().__init__(project, name)
        self.options = project.recipe.packs[name]

    @property
    def place(self) -> Place:
        return ("packs", str(self.name))

    def _token_dependencies(self) -> list[Dependency]:
        return [Dependency(f"tokens/{name}") for name in self.recipe.sources]

    def _tokens(self, upstream: Outputs) -> dict[str, list[Part]]:
        return {name: upstream.all(f"tokens/{name}") for name in self.recipe.sources}


class MixAsset(OfPack):
    stage = "mix"
    partitioned = False

    def dependencies(self) -> list[Dependency]:
        return [*self._token_dependencies(), Dependency("dedup")]

    def settings(self) -> object:
        recipe = self.recipe.model_dump(include={"seed", "shards"})
        return {"version": mix.VERSION, **recipe, **self.options.settings()}

    def describe(self) -> str:
        return f"Which documents go into {self.name}, in which order and shard."

    def plan(self, shard: Shard, upstream: Outputs) -> Plan:
        tokens, dedup = self._tokens(upstream), upstream.one("dedup")
        if not any(source["splits"] for source in dedup.stats["sources"].values()):
            drops = ledger_of(self.recipe, upstream)
            reasons = "; ".join(f"{name}: {each['dropped']}" for name, each in drops.items())
            raise DataError(f"Every document was dropped ({reasons}). Loosen the steps named.")
        indexes = [[part.hash_of(INDEX_FILE) for part in parts] for parts in tokens.values()]
        seed, shards = self.recipe.seed, self.recipe.shards
        work = partial(mix.plan_mix, tokens, dedup.folder, self.options, seed, shards)
        return one_result(self.task([indexes, dedup.digest], work), self.key)


class ShardsAsset(OfPack):
    stage = "shards"
    partitioned = True

    def dependencies(self) -> list[Dependency]:
        return [Dependency(f"mix/{self.name}"), *self._token_dependencies()]

    def settings(self) -> object:
        versions = [assembly.VERSION, FORMATS[self.options.format].version]
        return {"version": versions, **self.options.settings()}

    def describe(self) -> str:
        return (
            f"Rows of {self.options.seq_len:,} tokens as {self.options.format}, with their spans."
        )

    def plan(self, shard: Shard, upstream: Outputs) -> Plan:
        assert shard is not None
        planned, tokens = upstream.one(f"mix/{self.name}"), self._tokens(upstream)
        vocabulary = vocabulary_of(upstream)
        encodings = {name: [part.folder for part in parts] for name, parts in tokens.items()}
        masked = any(part.hash_of(MASK_FILE) for parts in tokens.values() for part in parts)
        held = fingerprint({n: [part.result.hashes for part in ps] for n, ps in tokens.items()})
        tasks = []
        for split, entry in planned.stats["splits"].items():
            if size := entry["sizes"].get(str(shard)):
                file, stem = plan_file(split, shard), f"{split}/{shard:05}"
                plan = planned.folder / file
                work = partial(
                    _write, stem, plan, size, self.options, encodings, vocabulary, masked
                )
                inputs = [stem, planned.hash_of(file), size, held, asdict(vocabulary)]
                tasks.append(self.task(inputs, work, stem))
        return result_each(tasks)


def _write(
    stem: str,
    plan: Path,
    size: int,
    options: PackOptions,
    encodings: Encodings,
    vocabulary: Vocabulary,
    masked: bool,
    out: Path,
) -> Stats:
    stretches = map_array(plan)
    shard = gather(stem, stretches, size, options.seq_len, encodings, vocabulary, masked)
    counts = {
        "documents": int((stretches["offset"] == 0).sum()),
        "tokens": stretches["length"].sum(),
    }
    return {**assembly.write_shard(shard, options.format, out), **counts}


class PackAsset(OfPack):
    stage = "pack"
    partitioned = False

    @property
    def home(self) -> Path:
        return self.project.data.pack(self.recipe.name, str(self.name))

    @property
    def manifest(self) -> Path:
        return self.home / LATEST / MANIFEST_FILE

    def dependencies(self) -> list[Dependency]:
        return [Dependency(f"shards/{self.name}")]

    def settings(self) -> object:
        return {"version": assembly.VERSION, "recipe": recipe_copy(self.recipe, str(self.name))}

    def describe(self) -> str:
        return f"The finished pack {self.name}: shards, tokenizer, manifest and data card."

    def plan(self, shard: Shard, upstream: Outputs) -> Plan:
        tokenizer, vocabulary = upstream.one("tokenizer"), vocabulary_of(upstream)
        shards = upstream.all(f"shards/{self.name}")
        ledger = ledger_of(self.recipe, upstream)
        require_balanced(ledger)
        splits = {
            split: {
                **{key: value for key, value in planned.items() if key != "sizes"},
                "shards": [s.stats["entry"] for s in shards if s.name.startswith(f"{split}/")],
            }
            for split, planned in upstream.one(f"mix/{self.name}").stats["splits"].items()
        }
        described = {
            "name": self.name,
            "format": self.options.format,
            "dtype": vocabulary.dtype,
            "seq_len": self.options.seq_len,
            "packing": self.options.packing,
            "tokenizer": {"file": TOKENIZER_FILE, **asdict(vocabulary)},
            "splits": splits,
            "ledger": ledger,
            "sources": {
                name: source.provenance(self.project.lock)
                for name, source in self.recipe.sources.items()
                if isinstance(source, Source)
            },
            "recipe": recipe_copy(self.recipe, str(self.name)),
        }
        inputs = [described, tokenizer.digest, [part.digest for part in shards]]
        work = partial(assembly.assemble, described, tokenizer, shards)
        return one_result(self.task(inputs, work), self.key)

    def is_live(self, parts: list[Part]) -> bool:
        return assembly.is_installed(parts[0].result, self.home)

    def go_live(self, parts: list[Part]) -> None:
        assembly.install(parts[0].result, self.home)
