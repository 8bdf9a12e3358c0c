"""What a frozen tokenizer and a frozen scorer share: each is trained once, and kept in a file."""

from pathlib import Path

from corpus_assets.errors import DataError
from corpus_assets.pipeline.asset import Asset
from corpus_assets.pipeline.last_build import LastBuild
from corpus_assets.pipeline.partitions import Partition
from corpus_assets.pipeline.project import Project
from corpus_assets.store.atomic import write_file
from corpus_assets.store.results import Part

_UPGRADED = {"version": None, "unicode": None}  # settings that are not the recipe's


def freezes(project: Project, freeze: bool | None, file: Path) -> bool:
    if freeze is not None:
        return freeze
    recipe = project.recipe
    grows = recipe.schedule is not None or any(pack.append for pack in recipe.packs.values())
    return grows or project.unattended or file.exists()


def in_use(asset: Asset, last: LastBuild) -> Part | None:
    """What the last build trained with these options. Freezing keeps it, whatever the data now."""
    parts = last.parts(Partition(asset.key, None))
    if not parts or last.assets[asset.key]["settings"] | _UPGRADED != asset.settings() | _UPGRADED:
        return None
    return parts[0]


def write_frozen(what: str, file: Path, content: bytes, is_needed: bool = False) -> None:
    try:
        write_file(file, content)
    except OSError as error:
        other = "copy the recipe to one that is" if is_needed else 'set "freeze: false"'
        raise DataError(
            f"The {what} cannot be frozen as {file}: {error.strerror}. Make that folder writable, "
            f"or {other}."
        ) from None
