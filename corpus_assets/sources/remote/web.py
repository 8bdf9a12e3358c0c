"""Ranges of files over HTTP, from any server or from the Hub.

Every answer is held against what was listed, so a server that ignores `Range`, or whose file has
changed, never passes off other bytes. No message holds a token, a login or a query.
"""

import re
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any
from urllib.parse import quote, urlsplit

import httpx2

from corpus_assets.errors import DataError
from corpus_assets.sources.remote.file import Body, RemoteFile, public
from corpus_assets.sources.remote.retries import (
    Disconnected,
    Throttled,
    TransientError,
    raise_if_passing,
    said,
    with_retries,
)

TIMEOUT = 60
HUB = "the Hub"
LOG_IN = 'log in with "hf auth login", or set HF_TOKEN'
MOST_REDIRECTS = 5
# Its host, or its paths behind a proxy. With a login or a signature, a 403 means what it says.
_COMMON_CRAWL = re.compile(r"https?://(data\.commoncrawl\.org/|[^?@]*/crawl-data/CC-)[^?]*")


@cache
def _client() -> httpx2.Client:
    return httpx2.Client(follow_redirects=True, headers={"User-Agent": "corpus-assets"})


def server_of(url: str) -> str:
    return urlsplit(public(url)).netloc


@contextmanager
def network_errors() -> Iterator[None]:
    try:
        yield
    except httpx2.RequestError as error:
        unreachable = isinstance(error, httpx2.ConnectError)
        cause = f"no connection ({error})" if unreachable else "the connection broke"
        raise Disconnected(
            "no answer" if isinstance(error, httpx2.TimeoutException) else cause
        ) from None


def hub_refusal(dataset: str, status: int, headers: Mapping[str, str]) -> DataError:
    from huggingface_hub import constants, get_token

    code, answer = headers.get("x-error-code"), said(status, headers)
    if code == "GatedRepo":
        return DataError(
            f"{dataset} is a gated dataset ({answer}). Ask for access at "
            f"{public(constants.ENDPOINT)}/datasets/{dataset}, then {LOG_IN}."
        )
    if status == 401 and code != "RepoNotFound" and get_token():
        return DataError(
            f"The Hub refused your token for {dataset} ({answer}). With a valid one, {LOG_IN}."
        )
    # Without a token, a dataset that is not there gets a 401, as a private one does.
    is_absent = status in (401, 404) or "x-error-message" not in headers
    advice = f" Check its name. If it is private, {LOG_IN}." if is_absent else ""
    return DataError(f'The Hub does not give out the dataset "{dataset}" ({answer}).{advice}')


def require_online(dataset: str) -> None:
    from huggingface_hub import constants

    if constants.is_offline_mode():
        raise DataError(f"{dataset} has to be fetched, and HF_HUB_OFFLINE is set. Unset it.")


def tree_page(dataset: str, commit: str, folder: str, query: str) -> tuple[list[Any], str]:
    """One try at a page of a listing: its entries, and the next page's query, if there is one."""
    from huggingface_hub import constants, get_session
    from huggingface_hub.utils import (  # type: ignore[attr-defined]
        build_hf_headers,
        hf_raise_for_status,
    )

    inside = f"/{quote(folder, safe='')}" if folder else ""
    url = f"{constants.ENDPOINT}/api/datasets/{dataset}/tree/{commit}{inside}?{query}"
    headers = build_hf_headers(library_name="corpus-assets")
    response = get_session().get(url, headers=headers, timeout=TIMEOUT)
    hf_raise_for_status(response)
    # The query alone, since a mirror of the Hub passes on links that lead to the Hub itself.
    return response.json(), urlsplit(response.links.get("next", {}).get("url", "")).query


def _get(url: str, start: int, stop: int | None, headers: dict[str, str]) -> httpx2.Response:
    headers = {**headers, "Accept-Encoding": "identity"}
    if stop is not None:
        headers["Range"] = f"bytes={start}-{stop - 1}"
    with network_errors():
        request = _client().build_request("GET", url, headers=headers, timeout=TIMEOUT)
        response = _client().send(request, stream=True)
    if not response.is_success:
        response.close()
        if response.status_code in (403, 503) and _COMMON_CRAWL.fullmatch(url):
            raise Throttled(said(response.status_code, {}))
        raise_if_passing(response.status_code, response.headers)
    return response


def _locate(url: str, dataset: str, login: dict[str, str]) -> str:
    """Where the Hub keeps a file. Asked with `Range`, it would sign that range alone."""
    request = _client().build_request("HEAD", url, headers=login, timeout=TIMEOUT)
    for _ in range(MOST_REDIRECTS):
        with network_errors():
            response = _client().send(request, follow_redirects=False)
        if response.is_success:
            return str(request.url)
        if response.next_request is None:
            raise_if_passing(response.status_code, response.headers)
            raise hub_refusal(dataset, response.status_code, response.headers)
        request = response.next_request
        if "/resolve/" not in request.url.path:  # else the dataset was renamed
            return str(request.url)
    raise TransientError("it redirects in a circle")


def _get_from_hub(file: RemoteFile, start: int, stop: int | None) -> httpx2.Response:
    """The Hub counts the requests to `resolve`, so a file is located once and then read there."""
    from huggingface_hub import hf_hub_url
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    owner, name, commit, path = file.address.split("/", 3)
    dataset = f"{owner}/{name}".lstrip("/")
    require_online(dataset)
    url = hf_hub_url(dataset, path, repo_type="dataset", revision=commit)
    login = build_hf_headers(library_name="corpus-assets")

    def get(location: str) -> httpx2.Response:
        return _get(location, start, stop, login if server_of(location) == server_of(url) else {})

    known = file.known_location()
    try:
        if known and (response := get(known)).is_success:
            return response
    except Disconnected:
        file.note_location(None)  # the Hub may name another server next time
        raise
    # It is not located yet, or its signed address has expired.
    file.note_location(None)
    if (start, stop) == (0, file.size):
        if (response := _get(url, 0, None, login)).is_success:
            file.note_location(str(response.url))
    else:
        file.note_location(location := _locate(url, dataset, login))
        response = get(location)
    if response.is_success:
        return response
    if server_of(str(response.url)) != server_of(url):
        raise TransientError(
            f"its storage refused an address that it had signed ({response.status_code})"
        )
    raise hub_refusal(dataset, response.status_code, response.headers)


def _extent(response: httpx2.Response) -> tuple[int, int | None, int | None]:
    """Where the body starts and stops in the file, and the file's size, as far as it says."""
    if response.status_code == 206:
        told = re.fullmatch(
            r"bytes (\d+)-(\d+)/(\d+|\*)", response.headers.get("content-range", "")
        )
        if not told:
            raise TransientError("it sent a part of the file without saying which")
        return int(told[1]), int(told[2]) + 1, None if told[3] == "*" else int(told[3])
    size = _length(response)
    return 0, size, size


def _length(response: httpx2.Response) -> int | None:
    length = response.headers.get("content-length", "")
    return int(length) if length.isdigit() else None


def _version(response: httpx2.Response) -> str:
    headers = response.headers
    return str(headers.get("etag") or headers.get("last-modified") or "").removeprefix("W/")


def _web_refusal(url: str, status: int) -> DataError:
    fix = "Check the address." if status in (404, 410) else "Check that the link is still valid."
    return DataError(f"{public(url)} was refused (HTTP {status}). {fix}")


def look_up(url: str) -> tuple[int | None, str]:
    """A file's size and version. By GET, since a signed link is often not good for HEAD."""

    def attempt() -> tuple[int | None, str]:
        response = _get(url, 0, 1, {})
        response.close()
        if response.status_code == 416:
            return 0, ""
        if not response.is_success:
            raise _web_refusal(url, response.status_code)
        return _extent(response)[2], _version(response)

    return with_retries(server_of(url), public(url), attempt)


def changed(file: RemoteFile) -> DataError:
    return DataError(
        f"{file.shown} has changed since it was pinned in the recipe's lock file. "
        'Run "corpus build --upgrade" to read it as it is now.'
    )


def open_range(file: RemoteFile, start: int, stop: int | None) -> Body:
    """One try. The body begins at or before `start`."""
    if file.host == "hub":
        response = _get_from_hub(file, start, stop)
    elif not (response := _get(file.address, start, stop, {})).is_success:
        status = response.status_code
        raise changed(file) if status == 416 else _web_refusal(file.address, status)
    try:
        first, last, size = _extent(response)
        if file.host == "web" and file.version and _version(response) not in ("", file.version):
            raise changed(file)
        if None not in (size, file.size) and size != file.size:
            if file.host == "web" and not file.version:
                raise changed(file)
            raise TransientError(f"it sent a file of {size:,} bytes in place of {file.size:,}")
        if first > start or (last is not None and last <= start):
            raise TransientError("it sent another part of the file than was asked for")
        if last is not None and _length(response) not in (None, last - first):
            raise TransientError("the length of its answer is not that of the range it names")
    except BaseException:
        response.close()
        raise

    def chunks() -> Generator[bytes, None, None]:
        with network_errors():
            yield from response.iter_raw()

    return Body(first, file.size if last is None else last, chunks(), response.close)
