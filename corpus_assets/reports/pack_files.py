"""A pack that may have come from anywhere: its manifest is checked before it is used."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from corpus_assets.errors import DataError
from corpus_assets.formats.format import FORMATS, Entry, Manifest
from corpus_assets.formats.manifest import MANIFEST_FILE, open_manifest

Whole = Annotated[int, Field(ge=0)]


class _Shape(BaseModel):
    """What the reports rely on in a manifest. Other keys may be there."""

    model_config = ConfigDict(strict=True, defer_build=True)


class _Share(_Shape):
    tokens: Whole
    documents: Whole
    epochs: float


class _Shard(_Shape):
    tokens: str
    spans: Annotated[str, Field(pattern=r"(^|/)\d+\.spans\.parquet$")]


class _Split(_Shape):
    tokens: Whole
    padding: Whole
    documents: Whole
    sources: dict[str, _Share]
    shards: list[_Shard]


class _Tokenizer(_Shape):
    file: str
    vocab_size: Whole
    bos_id: Whole | None
    eos_id: Whole | None
    pad_id: Whole | None


class _Account(_Shape):
    read: Whole
    kept: Whole
    dropped: dict[str, Whole]


class _Manifest(_Shape):
    id: str
    format: str
    dtype: str
    packing: str
    seq_len: Annotated[int, Field(gt=0)] | None
    tokenizer: _Tokenizer
    splits: dict[str, _Split]
    ledger: dict[str, _Account]
    sources: dict[str, dict[str, Any]]
    recipe: dict[str, Any]
    sha256: dict[str, str]


def open_checked(given: str | Path) -> tuple[Path, Manifest]:
    """`open_manifest`, for a manifest of the right shape whose files all lie in its pack."""
    folder, manifest = open_manifest(given)
    try:
        _Manifest.model_validate(manifest)
    except ValidationError as error:
        first = error.errors()[0]
        raise DataError(
            f"{folder / MANIFEST_FILE} is damaged at {'.'.join(map(str, first['loc']))}: "
            f"{first['msg']}. Copy or build it again."
        ) from None
    if manifest["format"] not in FORMATS:
        raise DataError(
            f'{given} is in the format "{manifest["format"]}". Upgrade corpus-assets to read it.'
        )
    for name in (*manifest["sha256"], *named_files(manifest)):
        if not _lies_in(folder, name):
            raise DataError(
                f'{folder / MANIFEST_FILE} names "{name}", which leads out of the pack, so it was '
                "not opened. If it is a link, copy the pack with its links followed (cp -rL)."
            )
    return folder, manifest


def named_files(manifest: Manifest) -> Iterator[str]:
    """The files that a reader of the pack would open."""
    entries = [entry for split in manifest["splits"].values() for entry in split["shards"]]
    for entry in (manifest["tokenizer"], *entries):
        yield from (value for value in entry.values() if isinstance(value, str))


def _lies_in(folder: Path, name: str) -> bool:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or re.search(r"[\x00\\\ud800-\udfff]", name):
        return False
    try:
        return (folder / name).resolve().is_relative_to(folder)
    except (OSError, RuntimeError):  # a loop of links
        return False


def shard_number(entry: Entry) -> int:
    """The number in a shard's file names. Empty shards are not listed, so it is not its place."""
    return int(PurePosixPath(entry["spans"]).name.partition(".")[0])
