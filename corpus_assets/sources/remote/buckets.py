"""Objects in S3, in a store that speaks its protocol, in Google Cloud Storage or in Azure.

A `bucket` here is its URL, as "s3://name". Where S3 has no credentials, requests go unsigned.
"""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import chain, takewhile
from typing import Any

from corpus_assets.errors import DataError
from corpus_assets.packs.client import Failure, Login, client_errors, connect
from corpus_assets.sources.remote.file import Body, RemoteFile
from corpus_assets.sources.remote.retries import Throttled, TransientError, with_retries
from corpus_assets.sources.remote.web import changed

COMMON_CRAWL = "s3://commoncrawl/"
_SERVERS = {"s3": "S3", "gs": "Google Cloud Storage", "az": "Azure"}
_ON_DENIAL = (
    " A folder or a glob needs the right to list the bucket. For a public bucket, set "
    '"anonymous: true"; for a Requester Pays bucket, "requester_pays: true".'
)


class Refused(DataError):
    """The store answered, and will not do what was asked."""

    status = 0


def server_of(url: str) -> str:
    return _SERVERS[url[:2]]


@contextmanager
def _asking(url: str, login: Login, file: RemoteFile | None = None) -> Iterator[Any]:
    store = connect(url[:2], url.split("/")[2], login)
    try:
        yield store
    except client_errors() as error:
        failure = Failure.of(error)
        if failure.status == 503 and url.startswith(COMMON_CRAWL):
            raise Throttled(str(failure)) from None
        if failure.may_pass:
            raise TransientError(str(failure)) from None
        if file and failure.status in (404, 412, 416):
            raise changed(file) from None
        advice = _ON_DENIAL if failure.status in (400, 401, 403) else ""
        if advice and url.startswith(COMMON_CRAWL):
            advice = (
                " That bucket takes only signed requests: give credentials of any AWS account, and "
                'leave "anonymous" out. https://data.commoncrawl.org/ needs no login.'
            )
        refusal = Refused(
            f"{url} was refused ({failure.code or failure.status}). Check the address and your "
            f"credentials.{advice}"
        )
        refusal.status = failure.status
        raise refusal from None


def find_object(bucket: str, key: str, login: Login) -> tuple[int, str] | None:
    """Its size and ETag. This needs no right to list the bucket."""
    url = f"{bucket}/{key}"

    def attempt() -> tuple[int, str]:
        with _asking(url, login) as store:
            head = store.head(key)
        return head["size"], head["e_tag"]

    try:
        return with_retries(server_of(url), url, attempt)
    except Refused as refusal:
        # The key may be a folder's. Where the login is at fault, a listing says how.
        if refusal.status in (400, 403, 404):
            return None
        raise


def list_objects(bucket: str, prefix: str, login: Login) -> dict[str, tuple[int, str]]:
    """The size and ETag of each object whose key starts so."""
    url, (folder, _, start) = f"{bucket}/{prefix}", prefix.rpartition("/")

    def attempt() -> dict[str, tuple[int, str]]:
        with _asking(url, login) as store:
            # obstore lists whole folders, in order. This begins just before the wanted keys.
            pages = store.list(folder or None, offset=prefix[:-1] if start[1:] else None)
            near = takewhile(
                lambda each: each["path"][: len(prefix)] <= prefix, chain.from_iterable(pages)
            )
            return {
                o["path"]: (o["size"], o["e_tag"]) for o in near if o["path"].startswith(prefix)
            }

    found = with_retries(server_of(url), f"The listing of {url}", attempt)
    # The marker of a folder is an empty object, which obstore names without its closing slash.
    folders = {key[:at] for key in found for at, sign in enumerate(key) if sign == "/"}
    return {key: pin for key, pin in found.items() if pin[0] or key not in folders}


def open_range(file: RemoteFile, start: int, stop: int | None) -> Body:
    """One try."""
    assert stop is not None  # every object has a size
    with _asking(file.address, file.login, file) as store:
        options = {"range": (start, stop), "if_match": file.version}
        answer = store.get(file.address.split("/", 3)[3], options=options)
    first, last = answer.range

    def chunks() -> Generator[bytes, None, None]:
        with _asking(file.address, file.login, file):
            yield from map(bytes, answer.stream(1 << 18))

    body = chunks()
    return Body(first, last, body, body.close)
