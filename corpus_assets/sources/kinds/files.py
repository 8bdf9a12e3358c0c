"""`files`: data files, local or remote, cut into pieces."""

import re
import time
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from corpus_assets.errors import DataError
from corpus_assets.packs.chance import name_key
from corpus_assets.packs.client import Login
from corpus_assets.recipe.options import Mistake
from corpus_assets.recipe.values import PositiveCount, Strings
from corpus_assets.sources.io.layouts import Picker
from corpus_assets.sources.local.globs import find_files, without_root
from corpus_assets.sources.local.pieces import list_pieces
from corpus_assets.sources.pieces import Listing, Piece, Reject, Source
from corpus_assets.sources.reader import ReadOptions, Selection, is_unset
from corpus_assets.sources.remote.file import public
from corpus_assets.sources.remote.hub.splits import parse_split
from corpus_assets.sources.remote.pieces import remote_pieces
from corpus_assets.sources.remote.url_list import read_url_list
from corpus_assets.sources.remote.urls import (
    MirrorOptions,
    check_url,
    find_mirrored,
    find_remote,
    is_url,
    without_secrets,
)
from corpus_assets.sources.skipped import Skipped
from corpus_assets.sources.views import renamed

_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def _parse_duration(value: object) -> float:
    match = re.fullmatch(r"(\d+\.?\d*)\s*([a-z]*)", str(value).strip().lower())
    if not match or match[2] not in _SECONDS:
        raise ValueError(f'"{value}" is not a time such as 30s, 10m, 2h or 1d.')
    return float(match[1]) * _SECONDS[match[2]]


class Files(Source, ReadOptions, MirrorOptions):
    files: Strings = Field(min_length=1)
    """A file, a folder or a glob, relative to the recipe; a URL (`https://`, `hf://`, `s3://`,
    `gs://`, `az://`); or a list of them."""
    urls: str | None = None
    """A file that lists more URLs, one a line. It may be compressed, and remote itself."""
    max_urls: PositiveCount | None = Field(default=None, exclude_if=is_unset)
    """Takes only so many of the list's URLs, drawn by the recipe's seed."""
    url_base: str | None = None
    """The start of the URLs, which a list may leave out and which `mirror` stands for. For a
    mirror it is by default RedPajama's, or else the host."""
    exclude: Strings = Field(default_factory=list)
    """Files to leave out, written as in .gitignore. It reaches into archives too."""
    split: str | None = Field(default=None, exclude_if=is_unset)
    """Which of the ready-made splits of a folder, a glob or an archive to read: a name such as
    `train`, several joined by `+`, or `all`. Needed where training data lies beside test data."""
    settle: Annotated[float, BeforeValidator(_parse_duration)] | None = None
    """Leaves out files modified within this time, such as `10m`: they may still be written to."""

    anonymous: bool = False
    """For a bucket: sends no credentials, for a public one that would refuse yours."""
    requester_pays: bool = False
    """For `s3://`: agrees to pay for the transfer, as a Requester Pays bucket demands."""

    @model_validator(mode="after")
    def _has_someone_to_pay(self) -> Self:
        if self.anonymous and self.requester_pays:
            raise Mistake(
                'Nobody can be charged for a request that is "anonymous". Remove one.',
                "requester_pays",
            )
        return self

    @model_validator(mode="after")
    def _sound_list(self) -> Self:
        if self.max_urls and not self.urls:
            raise Mistake('"max_urls" draws from a list. Add "urls", or remove it.', "max_urls")
        if self.urls and is_url(self.urls):
            check_url(self.urls)
        return self

    @field_validator("split")
    @classmethod
    def _whole_splits(cls, split: str | None) -> str | None:
        if split is not None and not all(term.is_whole for term in parse_split(split)):
            raise Mistake('Only "hub" takes a slice. Name the split alone, and set "limit".')
        return split

    @field_validator("files")
    @classmethod
    def _sound_urls(cls, patterns: list[str]) -> list[str]:
        for url in filter(is_url, patterns):
            check_url(url)
        return patterns

    def pieces(self, listing: Listing) -> list[Piece]:
        local, picker = [pattern for pattern in self.files if not is_url(pattern)], Picker(self)
        files = self._settled(find_files(local, listing, picker), listing) if local else {}
        login = Login(self.anonymous, self.requester_pays)
        urls = [*filter(is_url, self.files), *self._listed_urls(login, listing)]
        copies, urls = find_mirrored(urls, self.url_base, self.mirror_folder(listing), picker)
        copies = {name: copies[name] for name in sorted(copies) if not picker.excludes(name)}
        found = find_remote(urls, self.url_base, login, listing, picker)
        remote = [file for file in found if not picker.excludes(file.name)]
        if not (files or copies or remote):
            raise DataError('"exclude" leaves out every file. Narrow it.', "exclude")
        if twice := files.keys() & {*copies, *(file.name for file in remote)}:
            raise DataError(
                f"{min(twice)} is both a local and a remote file. Name only one.", "files"
            )
        listing.choices.extend(picker.choices)
        fetched = [renamed(piece, "remote ") for piece in remote_pieces(remote, self, listing)]
        passed = picker.passed.keys() - {*files, *copies, *(file.name for file in remote)}
        skipped = Skipped.of(Reject(name, 0, *picker.passed[name]) for name in passed)
        return [*list_pieces(files | copies, self, listing), *fetched, *skipped]

    @property
    def selection(self) -> Selection:
        return Selection(self.exclude, self.split)

    def _listed_urls(self, login: Login, listing: Listing) -> list[str]:
        urls = read_url_list(self.urls, self.url_base, login, listing) if self.urls else []
        if not self.max_urls:
            return urls

        def draw(url: str) -> int:
            """By path, so that another host of the same files gives the same ones."""
            path = public(url).removeprefix(public(self.url_base or "")).lstrip("/")
            return name_key(f"{listing.seed}:urls:{path}")

        return sorted(dict.fromkeys(urls), key=draw)[: self.max_urls]

    def _settled(self, files: dict[str, Path], listing: Listing) -> dict[str, Path]:
        if not self.settle:
            return files
        latest = time.time() - self.settle
        settled = {name: path for name, path in files.items() if path.stat().st_mtime <= latest}
        listing.unsettled.update(files.keys() - settled.keys())
        if files and not settled:
            raise DataError(
                f"Every file of this source was modified in the last {self.settle:g} seconds. "
                'Build again later, or shorten "settle".',
                "settle",
            )
        return settled

    def settings(self) -> dict[str, Any]:
        files = [without_secrets(each) if is_url(each) else each for each in self.files]
        urls = without_secrets(self.urls) if self.urls and is_url(self.urls) else self.urls
        return super().settings() | {"files": files, "urls": urls}

    def describe(self) -> str:
        named = [public(pattern) if is_url(pattern) else pattern for pattern in self.files]
        if self.urls:
            named.append(f"listed in {public(self.urls) if is_url(self.urls) else self.urls}")
        return f"the files {', '.join(named)}"

    def portable(self) -> dict[str, object]:
        def shown(pattern: str) -> str:
            return public(pattern) if is_url(pattern) else without_root(pattern)

        lists = {"files": self.files, "exclude": self.exclude}
        single = {"urls": self.urls, "url_base": self.url_base}
        return {
            **{key: list(map(shown, given)) for key, given in lists.items() if given},
            **{key: shown(given) for key, given in single.items() if given},
            **self.portable_mirror(),
        }
