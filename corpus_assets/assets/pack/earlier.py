"""`earlier/<p>`: which documents lie in the finished packs that a pack rests on.

Those are the folders under `after`, and with `append` the pack's own last version. `dedup` depends
on it, since such a document must keep its split and win over its duplicates.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from corpus_assets.assets.pack.growing import (
    NOT_WRITTEN_AGAIN,
    Growing,
    last_version,
    require_no_faults,
    require_same_terms,
)
from corpus_assets.assets.pack.kin import require_comparable, require_usable_splits
from corpus_assets.assets.pack.recipe_copy import recipe_copy
from corpus_assets.assets.pack.recovery import decodes_exactly, recovery_task, unrecoverable
from corpus_assets.assets.signed import signed_corpus
from corpus_assets.dedup import earlier as matching
from corpus_assets.dedup.corpus import Corpus
from corpus_assets.dedup.earlier import Finished
from corpus_assets.dedup.packed import match_packed
from corpus_assets.errors import CorpusError, DataError, RecipeError, suggest
from corpus_assets.forgetting import rewriting
from corpus_assets.forgetting.marks import Marks
from corpus_assets.forgetting.packed import is_in
from corpus_assets.packs.bucket import url_of
from corpus_assets.packs.files import sha256
from corpus_assets.packs.manifest import MANIFEST_FILE, TRAIN
from corpus_assets.packs.pack import Pack, Shard
from corpus_assets.packs.tokenizer import TOKENIZER_FILE
from corpus_assets.pipeline.asset import Asset, Graph
from corpus_assets.pipeline.partitions import (
    Dependency,
    Outputs,
    Plan,
    Planning,
    ShardIndex,
    Task,
    result_each,
    version_of,
)
from corpus_assets.recipe.options import Place
from corpus_assets.recipe.sections.phases import packs_before
from corpus_assets.schemas.earlier import OWN, Held, Recovered
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Part, Stats, require_sound


class EarlierAsset(Asset):
    stage = "earlier"
    kinds = ("numpy",)
    _left: Pack | None = None  # of the last version, once `plan` has taken out what is forgotten

    def __init__(self, graph: Graph, name: str) -> None:
        super().__init__(graph, name)
        self.options = self.recipe.packs[name]
        # Opened at once, so that a wrong name stops a build before any source is read.
        self.packs = {given: self._open(given) for given in self.options.folders(self.recipe)}

    @classmethod
    def each(cls, graph: Graph) -> Iterable[Asset]:
        recipe = graph.project.recipe
        return [cls(graph, n) for n, p in recipe.packs.items() if p.append or p.folders(recipe)]

    @property
    def place(self) -> Place:
        return ("packs", self.name)

    def _open(self, given: str) -> Pack:
        url = url_of(given)
        path = Path(url) if url else self.project.base / Path(given).expanduser()
        try:
            if not url and not path.exists():
                raise RecipeError(
                    f'"{given}" is neither a pack of this recipe nor a folder. '
                    f"{suggest(given, self.recipe.packs.keys() - {self.name})}"
                )
            pack = Pack.open(url or path).checked()
            if not pack.manifest.has_hashes and not decodes_exactly(pack):
                raise DataError(
                    f'"{given}" is from the first release, whose spans have no hashes, and its ids '
                    "do not spell its documents exactly. Build its recipe again with this release, "
                    "and name that pack."
                )
            homes = (self.project.data.pack(self.recipe.name, n) for n in self.recipe.packs)
            home, _, name = str(pack.folder).rpartition("/")
            if name not in path.parts and home in (
                url_of(h) or str(Path(h).resolve()) for h in homes
            ):
                raise RecipeError(
                    f'"{given}" leads to whatever this recipe built last. Name the pack, '
                    f'"{Path(home).name}", or its folder with the id, {name}.'
                )
        except CorpusError as error:
            where = self.project.file.where((*self.place, "after"))
            raise type(error)(f"{error} (packs.{self.name}.after: {where})") from None
        return pack

    @property
    def ids(self) -> list[str]:
        return [pack.manifest.id for pack in self.packs.values()]

    @cached_property
    def last(self) -> Pack | None:
        """Found once, since the build that uses it moves `latest` on."""
        is_wanted = self.options.append and not self.project.rebase
        return last_version(self.project, self.name) if is_wanted else None

    def growing(self, upstream: Outputs) -> Growing:
        keys = [key for chain in self.graph.chains.values() for key in chain]
        keys += [each.asset for each in self.dependencies()]
        versions = [version_of(upstream.all(key)) for key in keys]
        copy, forgotten = recipe_copy(self.recipe, self.name), self.project.forgotten.inputs
        return Growing(self._left or self.last, fingerprint(copy, self.ids, versions, *forgotten))

    def _forget(self, upstream: Outputs) -> Planning[None]:
        """Go on from the last version less the forgotten documents, unless it was made so."""
        self._left, forgotten = None, self.project.forgotten
        if self.last and forgotten and not self.growing(upstream).is_retraced:
            inputs = [rewriting.VERSION, forgotten.digest]
            tasks = {
                shard.name: Task(
                    f"{self.stage}/{fingerprint(inputs, shard.name, shard.hashes)}",
                    partial(rewriting.rewrite_shard, shard, forgotten),
                    f"forgetting in {shard.name}",
                )
                for shard in self.last.shards()
            }
            results = dict(zip(tasks, (yield list(tasks.values())), strict=True))
            self._left = rewriting.without_forgotten(self.last, results, NOT_WRITTEN_AGAIN)

    def out_of_reach(self, marks: Marks) -> list[str]:
        return [
            f'The pack in "{given}", which stays because "{self.name}" comes after it. To be rid '
            'of it, build it again without the documents, and name that under "after".'
            for given, pack in self.packs.items()
            if is_in(pack, marks)
        ]

    def dependencies(self) -> list[Dependency]:
        return [Dependency(f"signatures/{name}") for name in self.recipe.sources]

    def settings(self) -> dict[str, Any]:
        return {"version": matching.VERSION, "append": self.options.append, "after": self.ids}

    def describe(self) -> str:
        named = [*(f"the pack in {given}" for given in self.packs)]
        named += [f"the old shards of {self.name}"] * self.options.append
        return f"Which documents lie in {' and in '.join(named)}."

    def plan(self, shard: ShardIndex, upstream: Outputs) -> Plan:
        match = partial(match_task, self.graph, upstream)
        tasks, forgotten = [], self.project.forgotten
        for number, (given, pack) in enumerate(self.packs.items()):
            held = Finished.whole(given, pack)._replace(forgotten=forgotten.hashes.tolist())
            if not pack.manifest.has_hashes:
                parts_of = yield from _recovered(held.shards, forgotten)
                folders = {name: [part.folder for part in own] for name, own in parts_of.items()}
                held = held._replace(recovered=folders)
            tasks.append(match(matching.match_contents, held, f"after {number:03}"))
        if self.last:
            require_same_terms(self.last.manifest, self.recipe, self.name, self.ids)
            yield from self._forget(upstream)
            if shards := self.growing(upstream).shards:
                own = Finished(OWN, self._left or self.last, shards)
                tasks.append(match(match_packed, own, OWN))
        parts = yield from result_each(tasks)
        for part in parts:
            require_no_faults(self.graph, part.stats.get("faults", {}))
        named = {each for asset in earlier_assets(self.graph) for each in asset.ids}
        for (given, pack), part in zip(self.packs.items(), parts, strict=False):
            require_usable_splits(self.recipe, given, part.stats["used"])
            require_comparable(self.recipe, given, pack.manifest, part.stats, named)
        return parts

    def require_same_frame(self, tokenizer: Part) -> None:
        """Stop where the same tokenizer would start or end documents with other ids, unasked."""
        for given, pack in self.packs.items():
            manifest, now = pack.manifest, tokenizer.stats["vocabulary"]
            made = {"bos": manifest.tokenizer.bos_id, "eos": manifest.tokenizer.eos_id}
            for role, its_id in made.items():
                is_asked = getattr(self.recipe.tokenizer, role, "trained") is not None
                if is_asked or its_id == now[f"{role}_id"]:
                    continue
                if sha256(tokenizer.folder / TOKENIZER_FILE) == manifest.sha256.get(TOKENIZER_FILE):
                    stated = manifest.recipe.tokenizer.get(role, "its token")
                    raise DataError(
                        f'"{given}" has the same tokenizer, but another "{role}". Set "{role}" on '
                        f"the tokenizer: to {stated}, or to the token that is meant.",
                        "after",
                    )

    def absent(self, upstream: Outputs) -> Planning[list[Recovered]]:
        """Recover the shards that hold documents which are not among the recipe's."""
        found = []
        for pack, part in zip(self.packs.values(), upstream.all(self.key), strict=False):
            if part.stats["absent"].keys() - set(unrecoverable(pack.manifest)):
                names, held = set(part.stats["absent_in"]), Held.of(part)
                shards = [each for each in pack.shards() if each.name in names]
                parts_of = yield from _recovered(shards, self.project.forgotten)
                found += [
                    Recovered(each, shard.split, held)
                    for shard in shards
                    for each in parts_of[shard.name]
                ]
        return found


def earlier_assets(graph: Graph) -> list[EarlierAsset]:
    return [asset for asset in graph.assets.values() if isinstance(asset, EarlierAsset)]


def _recovered(shards: list[Shard], forgotten: Marks) -> Planning[dict[str, list[Part]]]:
    results = yield [recovery_task(shard, forgotten) for shard in shards]
    return {
        shard.name: [Part(f"{result.key}/{each}", result, each) for each in result.stats["parts"]]
        for shard, result in zip(shards, results, strict=True)
    }


def match_task(
    graph: Graph,
    upstream: Outputs,
    match: Callable[[Corpus, Finished, Path], Stats],
    pack: Finished,
    label: str,
) -> Task:
    corpus, signed = signed_corpus(graph.project.recipe, upstream)
    key = fingerprint(matching.VERSION, match.__name__, signed, pack.identity)
    return Task(f"{EarlierAsset.stage}/{key}", partial(match, corpus, pack), label)


class Before(NamedTuple):
    """A pack that another comes after."""

    name: str
    id: str
    matched: Part


def packs_after(graph: Graph, pack: str, upstream: Outputs) -> Planning[list[Before]]:
    """Those of the recipe, and then the folders."""
    recipe, tasks, manifests = graph.project.recipe, [], []
    for name in recipe.packs[pack].follows(recipe):
        made = upstream.one(f"pack/{name}")
        require_sound(made.result, MANIFEST_FILE)
        held = Finished.whole(name, Pack.open(made.folder).checked())
        manifests.append(held.pack.manifest)
        tasks.append(match_task(graph, upstream, matching.match_contents, held, name))
    parts = yield from result_each(tasks)
    if isinstance(earlier := graph.assets.get(f"earlier/{pack}"), EarlierAsset):
        manifests += [each.manifest for each in earlier.packs.values()]
        parts += [part for part in upstream.all(earlier.key) if part.name != OWN]
    return [Before(m.name, m.id, part) for m, part in zip(manifests, parts, strict=True)]


def own_shards(pack: str, upstream: Outputs) -> Part | None:
    """Which documents a growing pack's old shards hold, if it has any."""
    parts = upstream.partitions.get(f"earlier/{pack}", {}).get(None, [])
    return next((part for part in parts if part.name == OWN), None)


def trained_elsewhere(graph: Graph, pack: str) -> Counter[str]:
    """For estimates: the distinct train tokens of each source in the folders before a pack."""
    manifests = {
        each.manifest.id: each.manifest
        for name in (*packs_before(graph.project.recipe, pack), pack)
        if isinstance(earlier := graph.assets.get(f"earlier/{name}"), EarlierAsset)
        for each in earlier.packs.values()
    }
    tokens: Counter[str] = Counter()
    for manifest in manifests.values():
        for name, share in manifest.splits[TRAIN].sources.items():
            tokens[share.source or name] += round(share.tokens / max(share.epochs, 1))
    return tokens
