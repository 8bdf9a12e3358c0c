"""`append: true`: which version of a pack a build adds to, and whether it may."""

import hashlib
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from corpus_assets.assets.chats import PackedChats
from corpus_assets.assets.pack.recipe_copy import recipe_copy
from corpus_assets.assets.tokens import vocabulary_of
from corpus_assets.errors import DataError
from corpus_assets.formats.format import FORMATS
from corpus_assets.packs.bucket import url_of
from corpus_assets.packs.files import LATEST, sha256
from corpus_assets.packs.manifest import MANIFEST_FILE, TRAIN, Manifest
from corpus_assets.packs.pack import Pack, Shard
from corpus_assets.packs.tokenizer import CONFIG_FILE
from corpus_assets.pipeline.asset import Graph
from corpus_assets.pipeline.changes import changes
from corpus_assets.pipeline.last_build import LastBuild
from corpus_assets.pipeline.partitions import Outputs, Partition
from corpus_assets.pipeline.project import Project
from corpus_assets.publishing.serving import served_id
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.sections.pack import is_masked
from corpus_assets.recipe.sections.source import SourceOptions
from corpus_assets.store.results import Stats, is_sound
from corpus_assets.wording import REBASE, RESTORE, cannot_grow, counted

# What must stay as it was. Where the input lies may change, since its documents are compared.
RECIPE_TERMS = {"seed", "holdout", "dedup", "leaks"}
SOURCE_TERMS = SourceOptions.model_fields.keys() - {"max_bad_rows", "scores", "limit"}
PACK_TERMS = {"format", "seq_len", "doc_tokens", "overlong"}
NOT_WRITTEN_AGAIN = f"Nothing was appended: a build does not write old shards again. {RESTORE}"


class Growing(NamedTuple):
    """Where the inputs are those that made the last version, a build retraces the step that made
    it, and finds every result in the store. Otherwise it takes the next step."""

    last: Pack | None
    inputs: str  # a hash of the recipe and of all that it read

    @property
    def is_retraced(self) -> bool:
        growth = self.last.manifest.growth if self.last else None
        return growth is not None and growth.inputs == self.inputs

    @property
    def appended_to(self) -> str | None:
        if self.last is None:
            return None
        return self.last.manifest.appended_to if self.is_retraced else self.last.manifest.id

    @property
    def shards(self) -> list[Shard]:
        """Those that the step adds to."""
        if self.last is None:
            return []
        if not self.is_retraced:
            return self.last.shards()
        history = self.last.manifest.history
        return self.last.shards_from(history[-1]) if history else []

    @property
    def next_numbers(self) -> dict[str, int]:
        return {shard.split: shard.number + 1 for shard in self.shards}


def last_version(project: Project, pack: str) -> Pack | None:
    """Open what `latest` leads to or, where that is gone, what the last build stored."""
    newest, folder = _latest(project.data.pack(project.recipe.name, pack))
    stored = LastBuild(project.data, project.recipe.name).parts(Partition(f"pack/{pack}", None))
    folders = [
        part.folder
        for part in stored or ()
        if is_sound(part.result, [MANIFEST_FILE]) and newest in (None, part.stats["id"])
    ]
    folders += [folder] if folder else []
    if not folders:
        return None
    try:
        last = Pack.open(folders[0])
    except DataError as error:
        raise _refusal(f"its last version cannot be read ({str(error).rstrip('.')})") from None
    if last.manifest.is_edited:
        raise _refusal(f"{folders[0] / MANIFEST_FILE} was edited")
    return last.checked(folders, NOT_WRITTEN_AGAIN)


def _latest(home: str) -> tuple[str | None, Path | None]:
    """Give the id that `latest` names, and the folder that it leads to."""
    if url_of(home):
        newest = served_id(home)
        return newest, Pack.open(f"{home}/{newest}").folder if newest else None
    latest = Path(home, LATEST)
    newest = latest.readlink().name if latest.is_symlink() else None
    return newest, latest.resolve() if newest or latest.exists() else None


def require_same_terms(old: Manifest, recipe: Recipe, pack: str, after: list[str]) -> None:
    options, train = recipe.packs[pack], old.splits[TRAIN]
    if not old.has_hashes:
        raise DataError(
            "Nothing was appended, since the pack is from the first release, whose spans have no "
            f'hashes. Name its folder under "after" in a new pack, or {REBASE}',
            "append",
        )
    if any(share.slice or share.epochs > 1 for share in train.sources.values()):
        raise _refusal("they hold slices, or documents more than once")
    totals = [split.by_source("documents") for split in old.splits.values()]
    held = list(dict.fromkeys(name for each in totals for name in each if each[name]))
    taken = options.sources_of(recipe)
    if gone := [name for name in held if name not in taken]:
        raise _refusal(f'source "{gone[0]}" was removed from the recipe or from "mix"')
    before, now = (_terms(copy, held) for copy in (old.written_recipe, recipe_copy(recipe, pack)))
    before["after"], now["after"] = [each.id for each in old.after], after
    if changed := list(map(str, changes(before, now))):
        raise _refusal("; ".join(changed))
    writer = FORMATS[options.format].version
    if old.growth and old.growth.writer != writer:
        raise _refusal(f"this release writes {options.format} differently")
    if _columns(recipe, held) != _columns(recipe, taken):
        raise _refusal("a new source brings the first chats, pairs or loss mask")


def require_no_faults(graph: Graph, faults: Stats) -> None:
    """Stop where `match_packed` did not find a document as it was."""
    told = []
    for fault, first in faults.items():
        source = graph.assets[graph.chains[first["source"]][0]]
        for file in sorted(getattr(source, "unsettled", ())):
            if re.match(rf"{re.escape(file)}($|[:/@#])", first["origin"]):
                raise DataError(
                    f"Nothing is appended yet, since {file}, which holds packed documents, has "
                    'changed within the time that "settle" gives. Build again once it has '
                    "settled, as a schedule does by itself.",
                    "append",
                )
        told.append(
            f"it holds {counted(first['count'], 'document')} since {fault}, such as "
            f'{first["origin"]} of source "{first["source"]}"'
        )
    if told:
        raise _refusal("; ".join(told))


def require_same_ids(old: Manifest, upstream: Outputs, chats: PackedChats) -> None:
    tokenizer, vocabulary = upstream.one("tokenizer"), asdict(vocabulary_of(upstream))
    files = tokenizer.result.sizes.keys() - {CONFIG_FILE}
    if not vocabulary.items() <= asdict(old.tokenizer).items() or any(
        sha256(tokenizer.folder / name) != old.sha256.get(name) for name in files
    ):
        raise _refusal(
            "the tokenizer changed. If the recipe trains one, deleting its frozen file brings the "
            "pack's own back"
        )
    config = hashlib.sha256(chats.files.get(CONFIG_FILE, "").encode()).hexdigest()
    if old.chats and config != old.sha256[CONFIG_FILE]:
        raise _refusal("a chat template changed, or was added")


def _terms(copy: dict[str, Any], sources: list[str]) -> dict[str, Any]:
    def only(options: dict[str, Any], keys: set[str]) -> dict[str, Any]:
        return {
            key: value
            for key, value in options.items()
            if key in keys and (key, value) != ("loss", "all")
        }

    return only(copy, RECIPE_TERMS) | {
        "sources": {name: only(copy["sources"][name], SOURCE_TERMS) for name in sources},
        "packs": {name: only(options, PACK_TERMS) for name, options in copy["packs"].items()},
    }


def _columns(recipe: Recipe, names: list[str]) -> tuple[bool, bool]:
    """What decides the files and the columns of a shard."""
    sources = [recipe.sources[name] for name in names]
    is_plain = all(each.fields.is_plain for each in sources)
    return is_plain, any(map(is_masked, sources))


def _refusal(cause: str) -> DataError:
    return DataError(cannot_grow(cause), "append")
