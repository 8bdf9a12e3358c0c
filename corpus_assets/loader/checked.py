"""A pack that may have come from anywhere: its manifest is checked before it is used."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from corpus_assets.errors import DataError
from corpus_assets.formats.format import FORMATS, Manifest
from corpus_assets.formats.manifest import MANIFEST_FILE, open_manifest
from corpus_assets.tokenization.files import CONFIG_FILE, TOKENIZER_FILE, VOCABULARY_FILES

_TOKENIZER_FILES = (TOKENIZER_FILE, CONFIG_FILE, *VOCABULARY_FILES.values())

Whole = Annotated[int, Field(ge=0)]


class _Shape(BaseModel):
    """What its readers rely on in a manifest. Other keys may be there."""

    model_config = ConfigDict(strict=True, defer_build=True)


class _Share(_Shape):
    tokens: Whole
    documents: Whole
    epochs: float
    source: str = ""  # of a slice


class _Shard(_Shape):
    tokens: str
    spans: str


class _Split(_Shape):
    tokens: Whole
    padding: Whole
    documents: Whole
    bytes: Whole = 0  # older packs do not say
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


class _Recipe(_Shape):
    sources: dict[str, dict[str, Any]]
    packs: Annotated[dict[str, dict[str, Any]], Field(min_length=1, max_length=1)]


class _Before(_Shape):
    id: str
    file: str


class _Manifest(_Shape):
    id: str
    name: str
    format: str
    dtype: Literal["uint16", "uint32"]
    packing: str
    seq_len: Annotated[int, Field(gt=0)] | None
    tokenizer: _Tokenizer
    splits: dict[str, _Split]
    ledger: dict[str, _Account]
    sources: dict[str, dict[str, Any]]
    recipe: _Recipe
    sha256: dict[str, str]
    groups: str = ""
    after: list[_Before] = Field(default_factory=list)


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
    for name in (*manifest["sha256"], *named_files(manifest), *_TOKENIZER_FILES):
        if not _lies_in(folder, name):
            raise DataError(
                f'{folder / MANIFEST_FILE} names "{name}", which leads out of the pack, so it was '
                "not opened. If it is a link, copy the pack with its links followed (cp -rL)."
            )
    return folder, manifest


def named_files(manifest: Manifest) -> Iterator[str]:
    """The files that a reader of the pack would open."""
    entries = [entry for split in manifest["splits"].values() for entry in split["shards"]]
    yield manifest["tokenizer"]["file"]
    yield from (before["file"] for before in manifest.get("after", ()))
    yield from filter(None, [manifest.get("groups")])
    for entry in entries:
        yield from map(str, entry.values())


def _lies_in(folder: Path, name: str) -> bool:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or re.search(r"[\x00\\\ud800-\udfff]", name):
        return False
    try:
        return (folder / name).resolve().is_relative_to(folder)
    except (OSError, RuntimeError):  # a loop of links
        return False
