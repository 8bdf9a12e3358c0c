"""The file that `urls` names: local or remote, and perhaps compressed, as `warc.paths.gz` is."""

import io
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

from corpus_assets.errors import DataError
from corpus_assets.packs.client import Login
from corpus_assets.recipe.options import Mistake
from corpus_assets.sources.io import compression, streams
from corpus_assets.sources.io.layouts import Picker
from corpus_assets.sources.pieces import Listing
from corpus_assets.sources.reader import ReadOptions
from corpus_assets.sources.remote.file import RemoteFile, public, remembered
from corpus_assets.sources.remote.urls import check_url, find_remote, is_url

MOST_BYTES = 256 * 10**6  # unpacked; a Common Crawl lists its files in about 10 MB


def read_url_list(given: str, url_base: str | None, login: Login, listing: Listing) -> list[str]:
    """A line that is no URL is a path under `url_base`."""
    shown = public(given) if is_url(given) else given
    lines = _remote(given, login, listing) if is_url(given) else _local(given, listing)
    urls = []
    for number, line in enumerate(lines.splitlines(), 1):
        if not (url := line.strip()) or url.startswith("#"):
            continue
        if url_base and not is_url(url):
            url = f"{url_base.rstrip('/')}/{url.lstrip('/')}"
        try:
            check_url(url)
        except Mistake as mistake:
            hint = (
                "" if is_url(url) else ' For a list of paths, set "url_base" to what they follow.'
            )
            raise DataError(f"{shown}, line {number}: {mistake}{hint}", "urls") from None
        urls.append(url)
    if not urls:
        raise DataError(f"{shown} holds no URL. It should hold one a line.", "urls")
    return urls


def _local(given: str, listing: Listing) -> str:
    path = listing.base / Path(given).expanduser()
    try:
        with path.open("rb") as file:
            return _text(file, given)
    except (FileNotFoundError, IsADirectoryError):
        raise DataError(
            f"There is no file {path}. Paths are relative to the recipe.", "urls"
        ) from None


def _remote(url: str, login: Login, listing: Listing) -> str:
    """Pinned in the lock file like the files that it lists, and fetched once."""

    def fetch(file: RemoteFile) -> str:
        from corpus_assets.sources.remote.stream import RemoteStream  # imports the HTTP client

        with RemoteStream(file, ahead=True) as stream:
            return _text(cast(BinaryIO, stream), file.shown)

    return "\n".join(
        remembered(listing.remote, ["list", file.identity()], partial(fetch, file))
        for file in find_remote([url], None, login, listing, Picker(ReadOptions()))
    )


def _text(stream: BinaryIO, name: str) -> str:
    def bounded(stream: BinaryIO) -> bytes:
        if len(content := b"".join(streams.chunks_of(stream, limit=MOST_BYTES + 1))) > MOST_BYTES:
            raise DataError(
                f"{name} is over {MOST_BYTES // 10**6} MB. Is it a list of URLs?", "urls"
            )
        return content

    content = bounded(stream)
    content = bounded(compression.unpacked(io.BytesIO(content), compression.detect(content), name))
    try:
        return content.decode(
            "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        )
    except UnicodeDecodeError:
        raise DataError(f"{name} is not text. It should hold one URL a line.", "urls") from None
