"""From a source's URLs to its files: pinned in the lock file, or found in a local mirror."""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from corpus_assets.errors import DataError
from corpus_assets.packs.client import Login
from corpus_assets.recipe.options import Mistake, Options
from corpus_assets.sources.io.cards import CARD_BYTES, Cards, card_places
from corpus_assets.sources.io.layouts import Picker
from corpus_assets.sources.io.tables import logs_above, require_no_table
from corpus_assets.sources.local.globs import read_card, without_root
from corpus_assets.sources.pieces import Listing
from corpus_assets.sources.remote.file import RemoteFile, public, remembered
from corpus_assets.sources.remote.globs import below, fixed_part, matching, root_of
from corpus_assets.sources.remote.hub.on_hub import OnHub
from corpus_assets.store.fingerprint import fingerprint

LOCK_SECTION = "urls"
RED_PAJAMA_BASE = "/redpajama-data-1T/v1.0.0/"
RED_PAJAMA_MIRROR = "RED_PAJAMA_DATA_DIR"
BUCKETS = ("s3://", "gs://", "az://")
SCHEMES = ("https://", "http://", "hf://", *BUCKETS)
LOOK_UPS_AT_ONCE = 8
_ON_HUB = re.compile(
    r"hf://datasets/(\w[\w.-]*/\w[\w.-]*)(?:@(refs/(?:convert|pr)/[^/]+|[^/]+))?(?:/(.*))?"
)


class MirrorOptions(Options):
    mirror: str | None = None
    """A local folder that holds copies of the remote files, to read in their place."""

    def mirror_folder(self, listing: Listing) -> Path | None:
        return None if self.mirror is None else listing.base / Path(self.mirror).expanduser()

    def portable_mirror(self) -> dict[str, object]:
        return {} if self.mirror is None else {"mirror": without_root(self.mirror)}


def is_url(pattern: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+.-]*://", pattern) is not None


def without_secrets(url: str) -> str:
    """For what is recorded or shared: a login or a signature is there only as a hash."""
    return url if url == public(url) else f"{public(url)} {fingerprint(url)[:12]}"


def check_url(url: str) -> None:
    if url.startswith("hf://") and not _ON_HUB.fullmatch(url):
        raise Mistake('Write a file on the Hub as "hf://datasets/OWNER/NAME[@REVISION]/PATH".')
    try:
        parts = urlsplit(url)
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        raise Mistake("This is not a URL: its host or its port is malformed.") from None
    if not (has_host and url.isprintable() and url.startswith(SCHEMES)):
        raise Mistake(
            f'"{public(url)[:200]}" cannot be read. A URL starts with https://, http://, hf://, '
            "s3://, gs:// or az://, and names a host."
        )
    if url.startswith("http") and "*" in parts.path:
        raise Mistake('A web server cannot be listed, so "*" cannot work. Name each file.')


def _name(url: str, url_base: str | None) -> str:
    """What follows the base, or else the URL's path."""
    shown = public(url)
    for base in (url_base, RED_PAJAMA_BASE):
        if base and public(base) in shown:
            path = shown.partition(public(base))[2]
            break
    else:
        path = shown.split("/", 3)[3] if shown.count("/") > 2 else ""
    return (path if url.startswith(BUCKETS) else unquote(path)).strip("/") or "index"


def _distinct(files: Sequence[RemoteFile]) -> list[RemoteFile]:
    """Files that would share a name are told apart by their addresses."""
    by_address = {file.address: file for file in files}
    uses = Counter(file.name for file in by_address.values())
    return [
        file
        if uses[file.name] == 1
        else replace(file, name=f"{fingerprint(address)[:8]}/{file.name}")
        for address, file in by_address.items()
    ]


def find_remote(
    urls: Sequence[str], url_base: str | None, login: Login, listing: Listing, picker: Picker
) -> list[RemoteFile]:
    on_web = _pinned([url for url in urls if url.startswith("http")], _look_up, listing)
    files = [RemoteFile(_name(url, url_base), "web", url, *pin) for url, pin in on_web.items()]
    in_buckets = [url for url in urls if url.startswith(BUCKETS)]
    searches: list[tuple[str, str, dict[str, RemoteFile], Callable[[str], bytes]]] = []
    for url, pins in _pinned(in_buckets, partial(_in_bucket, login=login), listing).items():
        bucket, pattern = _split(url)
        pinned = {}
        for key, (size, etag) in pins.items():  # which has cards too, and if it is old, markers
            if not (address := f"{bucket}/{key}").startswith(listing.outputs):
                name = _name(address, url_base)
                pinned[key] = RemoteFile(name, "bucket", address, size, etag, login)
        found = {key: pinned[key] for key in matching(pattern, pins) if key in pinned}
        searches.append((url, pattern, found, partial(_card_among, pinned, listing)))
    on_hub = cache(partial(OnHub, listing=listing))
    for match in filter(None, map(_ON_HUB.fullmatch, urls)):
        name, revision, pattern = match.groups("")
        dataset = on_hub(name, unquote(revision) or None)
        found = {
            path: dataset.file(path, f"{name}/{path}") for path in dataset.match(pattern, None)
        }
        searches.append((match[0], pattern, found, partial(_card_on_hub, dataset, found)))
    picks = []
    for url, pattern, found, read in searches:
        if paths := below(pattern, list(found)):
            names = {at: found[path].name for at, path in paths.items()}
            names = {at: name for at, name in names.items() if not picker.excludes(name)}
            cards = Cards(root_of(pattern, list(found)), read)
            picked = picker.pick(url, names, cards, url.startswith("hf://"))
            found = {at: found[paths[at]] for at in picked}
            picks.append((picker.choices[-1], found))
        files += found.values()
    distinct = {file.address: file for file in _distinct(files)}
    for choice, found in picks:
        choice.rename({file.name: distinct[file.address].name for file in found.values()})
    return sorted(distinct.values(), key=lambda file: file.name)


def _split(url: str) -> tuple[str, str]:
    """Give the URL of the bucket, and the key or the pattern."""
    bucket = "/".join(url.split("/")[:3])
    return bucket, url[len(bucket) + 1 :]


def _card_on_hub(dataset: OnHub, found: Mapping[str, RemoteFile], path: str) -> bytes:
    return dataset.card_at(path) or _card_among(found, dataset.listing, path)


def _card_among(files: Mapping[str, RemoteFile], listing: Listing, path: str) -> bytes:
    def fetch(file: RemoteFile) -> str:
        from corpus_assets.sources.remote.stream import RemoteStream  # imports the HTTP client

        with RemoteStream(file) as stream:
            return stream.read(CARD_BYTES).decode(errors="replace")

    if not (file := files.get(path)):
        return b""
    card: str = remembered(listing.remote, ["card", file.identity()], partial(fetch, file))
    return card.encode()


def _in_bucket(url: str, login: Login) -> dict[str, list[Any]]:
    from corpus_assets.sources.remote.buckets import Refused, find_object, list_objects

    bucket, pattern = _split(url)
    may_be_key = pattern and not pattern.endswith("/") and "*" not in pattern
    if may_be_key and (found := find_object(bucket, pattern, login)):
        return {pattern: list(found)}
    objects = list_objects(bucket, fixed_part(pattern), login)
    if not (keys := matching(pattern, objects)):
        raise DataError(f'"{url}" matches no object. Correct the pattern, or put the files there.')
    for log in logs_above(fixed_part(pattern).rpartition("/")[0], keys):
        with contextlib.suppress(Refused):  # the right to list may end at the folder
            above = list_objects(bucket, f"{log}/", login)
            require_no_table(keys, above)
    places = card_places(root_of(pattern, keys))
    cards = {key: objects.get(key) or find_object(bucket, key, login) for key in places}
    return {key: list(pin) for key, pin in (cards | {k: objects[k] for k in keys}).items() if pin}


def _look_up(url: str) -> list[Any]:
    from corpus_assets.sources.remote.web import look_up  # imports the HTTP client

    return list(look_up(url))


def _pinned(urls: Sequence[str], resolve: Callable[[str], Any], listing: Listing) -> dict[str, Any]:
    """Return each URL's pin. The lock file is read and written once, however many they are."""
    if not (keys := {url: without_secrets(url) for url in urls}):
        return {}
    before = listing.lock.section(LOCK_SECTION)
    pins = {key: before[key] for key in keys.values() if key in before}
    new = [url for url, key in keys.items() if key not in pins]
    try:
        with ThreadPoolExecutor(LOOK_UPS_AT_ONCE) as threads:
            for url, pin in zip(new, threads.map(resolve, new), strict=True):
                pins[keys[url]] = pin
    finally:
        listing.lock.pin(LOCK_SECTION, pins)
    return {url: pins[key] for url, key in keys.items()}


def find_mirrored(
    urls: Sequence[str], url_base: str | None, mirror: Path | None, picker: Picker
) -> tuple[dict[str, Path], list[str]]:
    """The local copies, by name, and the URLs that have to be fetched."""
    copies: dict[str, Path] = {}
    queries: dict[str, str] = {}
    remote = []
    for url in urls:
        folder = mirror
        if (
            folder is None
            and os.environ.get(RED_PAJAMA_MIRROR)
            and (url_base or RED_PAJAMA_BASE) in url
        ):
            folder = Path(os.environ[RED_PAJAMA_MIRROR]).expanduser().absolute()
        if folder is None:
            remote.append(url)
            continue
        name = _name(url, url_base)
        if (match := _ON_HUB.fullmatch(url)) and not url_base:
            name = f"{match[1]}/{match[3] or ''}".strip("/")
        if ".." in name.split("/"):
            raise DataError(f"{public(url)} leads out of the mirror. Correct it.")
        query = urlsplit(url).query if url.startswith("http") else ""
        if queries.setdefault(name, query) != query:
            raise DataError(
                f"Two URLs differ only in their query, so the mirror has one place for both: "
                f'{folder / name}. Name the local copies themselves in "files".'
            )
        found = [name] if (folder / name).is_file() else []
        if not found and not url.startswith("http"):
            root = folder / fixed_part(name).rpartition("/")[0]
            paths = (path.relative_to(folder) for path in root.rglob("*") if path.is_file())
            found = matching(name, (path.as_posix() for path in paths))
        if not found:
            raise DataError(
                f"The mirror has no copy of {public(url)}: there is no {folder / name}. Put it "
                'there, or set "url_base" to the part of the URL that the mirror stands for.',
                "mirror" if mirror else None,
            )
        if names := below(name, found):
            cards = Cards((folder / root_of(name, found)).as_posix(), read_card)
            names = {at: each for at, each in names.items() if not picker.excludes(each)}
            found = [names[at] for at in picker.pick(url, names, cards, url.startswith("hf://"))]
        copies |= {each: folder / each for each in found}
    return copies, remote
