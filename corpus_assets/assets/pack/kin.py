"""Refuses a folder under `after` whose held-out text the build could not keep apart."""

from collections.abc import Collection

from corpus_assets.assets.pack.recovery import unrecoverable
from corpus_assets.errors import DataError
from corpus_assets.packs.manifest import TRAIN, Manifest
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.values import as_name
from corpus_assets.store.results import Stats
from corpus_assets.wording import counted


def require_usable_splits(recipe: Recipe, given: str, splits: list[str]) -> None:
    """Its splits become folders of this recipe's packs, and some disks ignore case."""
    own = {TRAIN, *recipe.holdout, *(each.into or TRAIN for each in recipe.sources.values())}
    for split in sorted(set(splits) - own):
        if as_name(split) != split or split.lower() in map(str.lower, own):
            message = f'"{given}" has a split "{split}". Give this recipe\'s the same name.'
            raise DataError(message, "after")


def require_comparable(
    recipe: Recipe, given: str, manifest: Manifest, matched: Stats, named: Collection[str]
) -> None:
    """Stop where documents that the inputs lack could have kin here that no search would find.

    `matched` are the stats of its matches, and `named` the ids of all folders under `after`.
    """
    splits = {*recipe.holdout, *matched["splits"], *(s.into for s in recipe.sources.values())}
    if recipe.leaks == "keep" or not splits - {TRAIN, None}:
        return
    is_near = recipe.threshold is not None
    was_near = isinstance(manifest.recipe.dedup, dict)
    if was_near and not is_near:
        cause = (
            f'"{given}" was made with "dedup: near", and this recipe does not seek near-duplicates'
        )
        raise _refusal(cause, 'Set "dedup: near"')
    grouped = manifest.recipe.sources_with("group")
    if grouped and matched["documents"] and not matched["has_groups"]:
        cause = f'"{given}" has documents of this recipe, which here lack their groups'
        raise _refusal(cause, 'Set "group" on their source')
    hidden = dict.fromkeys(unrecoverable(manifest) if is_near else (), "near-duplicates")
    if matched["has_groups"] and not manifest.groups:
        hidden |= dict.fromkeys(grouped, "groups")
    for name in sorted(hidden.keys() & matched["absent"].keys()):
        raise _refusal(
            f'The inputs lack {counted(matched["absent"][name], "document")} of "{name}" that '
            f'"{given}" holds, and the pack alone does not show their {hidden[name]}',
            'Add their files as a source, with a share of 0 in "mix"',
        )
    unnamed = [each for each in manifest.after if each.id not in named]
    if unnamed and matched["lacks_earlier"] and (is_near or hidden):
        raise _refusal(
            f'"{given}" came after the pack "{unnamed[0].name}", with the id '
            f"{unnamed[0].id}. The inputs lack some of that one's documents, and only it can "
            f"show their {'near-duplicates' if is_near else 'groups'}",
            'Name its folder under "after" too',
        )


def _refusal(cause: str, fix: str) -> DataError:
    risk = "which could then cross between trained and held-out text"
    return DataError(f'{cause}, {risk}. {fix}, or accept that with "leaks: keep".', "after")
