"""A remote file as it was listed, and what is remembered of such files between builds."""

import contextlib
import os
import re
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

import orjson

from corpus_assets.packs.client import Login
from corpus_assets.store.atomic import write_file
from corpus_assets.store.fingerprint import fingerprint

FORMAT_VERSION = 1

# As S3, Google Cloud Storage and CloudFront write them in a query.
_SIGNATURE = re.compile(r"(X-Amz-|X-Goog-)?Signature=")
_OF_SIGNATURE = re.compile(
    r"(X-(Amz|Goog)-[\w-]+|Signature|Expires|Policy|Key-Pair-Id|AWSAccessKeyId|GoogleAccessId)="
)


# Where each Hub has sent this process for each file. The addresses are signed, so never stored.
_locations: dict[tuple[str | None, str], str | None] = {}


@dataclass(frozen=True)
class RemoteFile:
    name: str  # as origins name it
    host: Literal["hub", "web", "bucket"]
    address: str  # a URL, which may hold a secret; on the Hub, "owner/name/commit/path"
    size: int | None  # None where the server does not say
    version: str  # on the Hub "sha256:…" or "git:…"; elsewhere an ETag or a date, if any
    login: Login = field(default_factory=Login)
    location: str | None = field(default=None, compare=False, repr=False)  # from another process

    def known_location(self) -> str | None:
        return _locations.get((os.environ.get("HF_ENDPOINT"), self.address), self.location)

    def note_location(self, location: str | None) -> None:
        _locations[os.environ.get("HF_ENDPOINT"), self.address] = location

    def identity(self) -> object:
        """A hash says all, so a new commit costs only its new files. An ETag is its URL's alone."""
        if self.host == "hub":
            return [self.name, self.version]
        has_etag = self.host == "web" and self.version.startswith('"')
        address = _unsigned(self.address) if has_etag else self.address
        return [self.name, fingerprint(address), self.size, self.version]

    @property
    def shown(self) -> str:
        return self.name if self.host == "hub" else public(self.address)


class Body(NamedTuple):
    """A server's answer, which need not be the range that was asked for."""

    start: int
    stop: int | None
    chunks: Generator[bytes, None, None]
    close: Callable[[], None]


def public(url: str) -> str:
    """A URL without the parts that may be secret: its login and its query."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        return url
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _unsigned(url: str) -> str:
    """A link to a bucket that was signed anew still names the same file."""
    address, _, query = url.partition("?")
    fields = query.split("&")
    if any(_SIGNATURE.match(field) for field in fields):
        fields = [field for field in fields if not _OF_SIGNATURE.match(field)]
    return f"{address}?{'&'.join(fields)}"


def remembered(cache: Path, about: object, learn: Callable[[], Any]) -> Any:
    """JSON that cannot change while `about` stays the same. It is learnt once."""
    path = cache / f"{fingerprint(FORMAT_VERSION, about)}.json"
    with contextlib.suppress(FileNotFoundError, ValueError):
        return orjson.loads(path.read_bytes())
    content = orjson.dumps(learn())
    write_file(path, content)
    return orjson.loads(content)
