"""A recipe that trains its tokenizer goes on with that of the packs that it follows or adds to."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from corpus_assets.assets.pack.earlier import earlier_assets
from corpus_assets.errors import DataError
from corpus_assets.packs.manifest import Manifest
from corpus_assets.packs.pack import Pack
from corpus_assets.pipeline.asset import Graph
from corpus_assets.recipe.sections.tokenizer import TrainBpe, TrainedOptions
from corpus_assets.tokenization.files import read_spec
from corpus_assets.tokenization.tokenizer.freeze import freeze


class Inherited(NamedTuple):
    label: str
    content: bytes  # as a frozen file holds it
    options: TrainedOptions  # those that would have trained it


def inherited(graph: Graph, options: TrainedOptions) -> Inherited | None:
    """Give the tokenizer of the folders under `after`, unless the recipe asks for a new one."""
    grows = any(pack.append for pack in graph.project.recipe.packs.values())
    anew = "" if grows else ', or set "freeze: false" on the tokenizer to train one'
    found = [
        _of_pack(given, pack, options, f'Where new ids are meant, "load" another{anew}.')
        for asset in earlier_assets(graph)
        for given, pack in asset.packs.items()
        if options.freeze is not False and pack.layout.has_ids
    ]
    for other in found[1:]:
        if other.content != found[0].content:
            raise DataError(
                f'"{found[0].label}" and "{other.label}" have different tokenizers, so the ids of '
                'both cannot be kept. Name the one that is meant under "load".'
            )
    return found[0] if found else None


def of_growing_pack(graph: Graph, options: TrainedOptions) -> bytes | None:
    """Give the tokenizer that a pack has which is to grow, for when the frozen file is gone."""
    for last in filter(None, (asset.last for asset in earlier_assets(graph))):
        for folder in last.files.folders:
            with suppress(DataError):
                if _adopted(_whole(last.checked([folder])), last.manifest, options):
                    return freeze(folder)
    return None


def _of_pack(given: str, pack: Pack, options: TrainedOptions, another: str) -> Inherited:
    folder, manifest = _whole(pack), pack.manifest
    if adopted := _adopted(folder, manifest, options):
        return Inherited(given, freeze(folder), adopted)
    if loaded := manifest.recipe.tokenizer.get("load"):
        fault = f'was loaded from {loaded}, and this recipe trains one. Name that under "load"'
    else:
        fault = (
            f"has {manifest.tokenizer.vocab_size:,} ids, and this recipe asks for another "
            "size, kind or set of special tokens. Give the same options, or none"
        )
    raise DataError(f'Every id would change, since the tokenizer of "{given}" {fault}. {another}')


def _adopted(folder: Path, manifest: Manifest, options: TrainedOptions) -> TrainedOptions | None:
    """Fill in the options from a pack's tokenizer, unless the recipe states others."""
    stated, made = manifest.recipe.tokenizer, manifest.tokenizer
    if "load" in stated or isinstance(options, TrainBpe) == made.is_of_words:
        return None
    if not isinstance(options, TrainBpe):
        return options
    specials = [token["content"] for token in read_spec(folder)["added_tokens"]]
    sizes = made.vocab_size, stated.get("vocab_size", TrainBpe().vocab_size)
    is_resized = "vocab_size" in options.model_fields_set and options.vocab_size not in sizes
    if is_resized or not set(options.specials) <= set(specials):
        return None
    return options.model_copy(update={"vocab_size": sizes[0], "special_tokens": specials})


def _whole(pack: Pack) -> Path:
    """Give the pack's folder, once its tokenizer's files have proved whole."""
    for name in pack.manifest.tokenizer.files:
        pack.files.path(name)
    return pack.folder
