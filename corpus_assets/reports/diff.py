"""`diff`: how packs differ, from their manifests and spans.

A document is known by its source, its id and its passage. All their names are held in memory.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from corpus_assets.cleaning.step import STEPS
from corpus_assets.packs.manifest import Manifest, Split
from corpus_assets.packs.pack import Pack
from corpus_assets.packs.tokenizer import VOCABULARY_FILES
from corpus_assets.pipeline.changes import Change, by_step, changes
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.options import Options
from corpus_assets.recipe.sections.pack import PackOptions
from corpus_assets.reports.held_out import HeldOut, held_out, numbered, same_validation
from corpus_assets.reports.pack_files import passage_of, read_spans

EXAMPLES = 3

_NO_COUNTS = {"words": None}  # how many words were unknown is of the text, not the tokenizer

Counts = dict[str, dict[str, list[int]]]  # under two keys, one for each pack


@dataclass(frozen=True)
class Turnover:
    """One source's documents. Repeats in later epochs are not counted."""

    stayed: int
    came: int
    went: int
    moved: int  # of those that stayed, to another split
    resized: int | None  # of those that stayed, to another length; None under another tokenizer
    edited: int  # of those that stayed, to another content, where both packs have hashes
    examples: dict[str, list[str]]


@dataclass(frozen=True)
class Comparison:
    ids: tuple[str, str]
    same: bool
    recipe: list[Change]
    sources: list[Change]  # datasets, revisions and licences
    same_tokenizer: bool
    tokenizer: list[Change]
    mixture: Counts  # tokens by split and source
    ledger: Counts  # the counts that differ, by source and fate
    documents: dict[str, Turnover]
    bytes_per_token: dict[str, list[float | None]]  # by split
    held_out: dict[str, HeldOut]
    same_validation: bool | None


@dataclass(frozen=True)
class Overview:
    """Any number of packs. Each list has an entry for each."""

    names: list[str]
    ids: list[str]
    recipe: dict[str, list[Any]]  # the options that differ
    tokenizers: list[int | None]  # packs with one number share their ids
    mixture: Counts
    documents: dict[str, list[int]]  # by split
    bytes_per_token: dict[str, list[float | None]]
    held_out: dict[str, HeldOut]
    same_validation: bool | None


def overview(folders: Sequence[str | Path]) -> Overview:
    packs = list(map(Pack.open, folders))
    manifests, splits = [pack.manifest for pack in packs], held_out(packs)
    recipes = [_recipe(each) | {"name": None} for each in manifests]
    return Overview(
        names=[f"{each.recipe.name}/{each.name}" for each in manifests],
        ids=[each.id for each in manifests],
        recipe=dict(_differing(recipes)),
        tokenizers=numbered([tuple(_vocabulary(each)) for each in manifests]),
        mixture=_side_by_side(*map(_tokens, manifests)),
        documents={name: [each.documents for each in own] for name, own in _splits(packs).items()},
        bytes_per_token=_bytes_per_token(packs),
        held_out=splits,
        same_validation=same_validation(splits),
    )


def _differing(values: list[Any], path: str = "") -> Iterator[tuple[str, list[Any]]]:
    """A step or a source that some packs lack is one difference, besides those among the rest."""
    given = [each for each in values if each is not None]
    found = [change.option for each in given for change in changes(given[0], each, path)]
    if not all(isinstance(each, dict) for each in given) or path.endswith(".mix"):
        if found or 0 < len(given) < len(values):
            yield path, values
        return
    if 0 < len(given) < len(values):
        yield path, [None if each is None else "yes" for each in values]
    for key in dict.fromkeys(key for each in given for key in each):
        if any(any(changes(given[0].get(key), each.get(key), key)) for each in given):
            inner = [(each or {}).get(key) for each in values]
            yield from _differing(inner, f"{path}.{key}".lstrip("."))
    if (order := f"the order of {path}") in found:
        yield order, [each and list(each) for each in values]


def _splits(packs: Sequence[Pack]) -> dict[str, list[Split]]:
    names = dict.fromkeys(name for pack in packs for name in pack.manifest.splits)
    empty = Split(tokens=0, padding=0, documents=0, sources={})
    return {name: [pack.manifest.splits.get(name, empty) for pack in packs] for name in names}


def _bytes_per_token(packs: Sequence[Pack]) -> dict[str, list[float | None]]:
    """None for an empty split, and for an older pack, whose manifest has no bytes."""
    return {
        name: [s.bytes / s.tokens if s.bytes is not None and s.tokens else None for s in own]
        for name, own in _splits(packs).items()
    }


def compare(first: str | Path, second: str | Path) -> Comparison:
    packs = Pack.open(first), Pack.open(second)
    a, b = (pack.manifest for pack in packs)
    same_tokenizer = _vocabulary(a) == _vocabulary(b)
    ledger = {
        source: {fate: pair for fate, pair in fates.items() if pair[0] != pair[1]}
        for source, fates in _side_by_side(_fates(a), _fates(b)).items()
    }
    shared = [source for source in a.sources if source in b.sources]
    splits = held_out(packs)
    return Comparison(
        ids=(a.id, b.id),
        same=a == b,
        recipe=list(changes(_recipe(a), _recipe(b))),
        sources=[c for name in shared for c in changes(a.sources[name], b.sources[name], name)],
        same_tokenizer=same_tokenizer,
        tokenizer=list(changes(asdict(a.tokenizer) | _NO_COUNTS, asdict(b.tokenizer) | _NO_COUNTS)),
        mixture=_side_by_side(_tokens(a), _tokens(b)),
        ledger={source: fates for source, fates in ledger.items() if fates},
        documents=_turnover(_documents(packs[0]), _documents(packs[1]), [*ledger], same_tokenizer),
        bytes_per_token=_bytes_per_token(packs),
        held_out=splits,
        same_validation=same_validation(splits),
    )


def _recipe(manifest: Manifest) -> dict[str, Any]:
    """With its one pack under one key, so that packs of two names compare option by option."""
    recipe = _with_defaults(Recipe, manifest.written_recipe)
    (pack,) = recipe.pop("packs").values()
    recipe["pack"] = _with_defaults(PackOptions, pack)
    recipe["sources"] = {
        name: {**options, "clean": by_step(list(map(_step, options.get("clean", ()))))}
        for name, options in recipe["sources"].items()
    }
    return recipe


def _step(written: Any) -> tuple[str, Any]:
    """A pack's recipe leaves out options at their defaults, so they are put back."""
    name, given = next(iter(written.items())) if isinstance(written, dict) else (str(written), {})
    return name, _with_defaults(STEPS[name], given) if name in STEPS else given


def _with_defaults(group: type[Options], given: dict[str, Any]) -> dict[str, Any]:
    defaults = {
        name: field.get_default(call_default_factory=True, validated_data={})
        for name, field in group.model_fields.items()
        if not field.is_required()
    }
    plain = (str, int, float, dict)
    return {name: value for name, value in defaults.items() if isinstance(value, plain)} | given


def _vocabulary(manifest: Manifest) -> list[str | None]:
    files = (manifest.tokenizer.file, *VOCABULARY_FILES.values())
    return [manifest.sha256.get(file) for file in files]


def _tokens(manifest: Manifest) -> dict[str, dict[str, int]]:
    return {
        name: {source: share.tokens for source, share in split.sources.items()}
        for name, split in manifest.splits.items()
    }


def _fates(manifest: Manifest) -> dict[str, dict[str, int]]:
    return {
        source: {"read": entry.read, **entry.dropped, "kept": entry.kept}
        for source, entry in manifest.ledger.items()
    }


def _side_by_side(*packs: dict[str, dict[str, int]]) -> Counts:
    return {
        outer: {
            inner: [each.get(outer, {}).get(inner, 0) for each in packs]
            for inner in dict.fromkeys(key for each in packs for key in each.get(outer, {}))
        }
        for outer in dict.fromkeys(key for each in packs for key in each)
    }


def _documents(pack: Pack) -> pl.DataFrame:
    """List its documents. Those that share an id are numbered in order of origin."""
    manifest = pack.manifest
    columns = "source", "doc_id", "origin", "length", "epoch", *["hash"] * manifest.has_hashes
    frames = [
        read_spans(shard, *columns)
        .filter(pl.col("epoch") == 0)
        .group_by("source", "doc_id", "origin")
        .agg(
            pl.sum("length"),
            split=pl.lit(shard.split),
            hash=pl.first("hash") if manifest.has_hashes else pl.lit(None, pl.UInt64),
        )
        for shard in pack.shards()
    ]
    return (
        pl.concat(frames, how="vertical_relaxed")
        .with_columns(name=pl.col("doc_id") + passage_of(manifest))
        .with_columns(copy=pl.int_range(pl.len()).over("source", "name", order_by="origin"))
        .select("source", "name", "copy", "split", "length", "hash")
    )


def _turnover(
    a: pl.DataFrame, b: pl.DataFrame, sources: list[str], same_tokenizer: bool
) -> dict[str, Turnover]:
    both = a.join(b, ["source", "name", "copy"], "full", suffix="_b", coalesce=True)
    kinds = {
        "came": pl.col("split").is_null(),
        "went": pl.col("split_b").is_null(),
        "moved": pl.col("split") != pl.col("split_b"),
        "resized": (pl.col("length") != pl.col("length_b")) & same_tokenizer,
        "edited": pl.col("hash") != pl.col("hash_b"),
    }
    found = {}
    for source in sources:
        own = both.filter(pl.col("source") == pl.lit(source))
        names = {kind: own.filter(test)["name"] for kind, test in kinds.items()}
        came, went, moved, resized, edited = map(len, names.values())
        examples = {
            k: each.sort().head(EXAMPLES).to_list() for k, each in names.items() if len(each)
        }
        stayed = len(own) - came - went
        found[source] = Turnover(
            stayed, came, went, moved, resized if same_tokenizer else None, edited, examples
        )
    return found
