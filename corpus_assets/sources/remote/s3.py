"""Objects in S3, or in a store that speaks its protocol (AWS_ENDPOINT_URL).

Credentials are found as by AWS's own tools. Where there are none, requests go unsigned.
"""

import os
import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from corpus_assets.errors import DataError
from corpus_assets.extras import require_extra
from corpus_assets.sources.remote.file import Body, RemoteFile, S3Login
from corpus_assets.sources.remote.retries import (
    Throttled,
    TransientError,
    raise_if_passing,
    said,
    with_retries,
)
from corpus_assets.sources.remote.web import TIMEOUT, changed

SERVER = "S3"
COMMON_CRAWL = "s3://commoncrawl/"
_ON_DENIAL = (
    " A folder or a glob needs the right to list the bucket. For a public bucket, set "
    '"anonymous: true"; for a Requester Pays bucket, "requester_pays: true".'
)
_making_client = threading.Lock()


class Refused(DataError):
    """The store answered, and will not do what was asked."""


def _client(login: S3Login) -> Any:
    settings = tuple(item for item in os.environ.items() if item[0].startswith("AWS_"))
    with _making_client:  # URLs are looked up side by side
        return _client_for(settings, login.anonymous)


@cache
def _client_for(settings: object, anonymous: bool) -> Any:
    from botocore import UNSIGNED
    from botocore.config import Config
    from botocore.session import get_session

    session = get_session()
    is_signed = not anonymous and session.get_credentials()
    unsigned = {} if is_signed else {"signature_version": UNSIGNED}
    config = Config(retries={"total_max_attempts": 1}, read_timeout=TIMEOUT, **unsigned)
    return session.create_client("s3", config=config)


def _in(bucket: str, login: S3Login) -> dict[str, str]:
    return {"Bucket": bucket, **({"RequestPayer": "requester"} if login.requester_pays else {})}


@contextmanager
def _errors(url: str, file: RemoteFile | None = None) -> Iterator[None]:
    require_extra("s3", url)
    from botocore import exceptions

    try:
        yield
    except exceptions.ClientError as error:
        answer = error.response["ResponseMetadata"]
        status = answer["HTTPStatusCode"]
        if status == 503 and url.startswith(COMMON_CRAWL):
            raise Throttled(said(status, {})) from None
        raise_if_passing(status, answer["HTTPHeaders"])
        if file and status in (404, 412, 416):
            raise changed(file) from None
        advice = _ON_DENIAL if status in (400, 401, 403) else ""
        if advice and url.startswith(COMMON_CRAWL):
            advice = (
                " That bucket takes only signed requests: give credentials of any AWS account, and "
                'leave "anonymous" out. https://data.commoncrawl.org/ needs no login.'
            )
        raise Refused(
            f"{url} was refused ({error.response['Error'].get('Code', status)}). Check the "
            f"address and your AWS credentials.{advice}"
        ) from None
    except (
        exceptions.ConnectionError,
        exceptions.HTTPClientError,
        exceptions.IncompleteReadError,
    ) as error:
        raise TransientError(f"the connection failed ({type(error).__name__})") from None
    except exceptions.BotoCoreError as error:
        raise DataError(f"{url} cannot be read: {error}") from None


def find_object(bucket: str, key: str, login: S3Login) -> tuple[int, str] | None:
    """Its size and ETag. This needs no right to list the bucket."""
    url = f"s3://{bucket}/{key}"

    def attempt() -> tuple[int, str] | None:
        with _errors(url):
            client = _client(login)
            try:
                head = client.head_object(**_in(bucket, login), Key=key)
            except client.exceptions.ClientError as error:
                # The key may be a folder's. Where the login is at fault, a listing says how.
                if error.response["ResponseMetadata"]["HTTPStatusCode"] in (400, 403, 404):
                    return None
                raise
            return head["ContentLength"], head["ETag"]

    return with_retries(SERVER, url, attempt)


def list_objects(bucket: str, prefix: str, login: S3Login) -> dict[str, tuple[int, str]]:
    """The size and ETag of each object whose key starts so."""
    url = f"s3://{bucket}/{prefix}"

    def attempt() -> dict[str, tuple[int, str]]:
        with _errors(url):
            lister = _client(login).get_paginator("list_objects_v2")
            pages = lister.paginate(**_in(bucket, login), Prefix=prefix)
            found = (each for page in pages for each in page.get("Contents", ()))
            return {o["Key"]: (o["Size"], o["ETag"]) for o in found if not o["Key"].endswith("/")}

    return with_retries(SERVER, f"The listing of {url}", attempt)


def open_range(file: RemoteFile, start: int, stop: int | None) -> Body:
    """One try."""
    assert stop is not None  # every object has a size
    bucket, _, key = file.address.removeprefix("s3://").partition("/")
    with _errors(file.address, file):
        answer = _client(file.login).get_object(
            **_in(bucket, file.login),
            Key=key,
            Range=f"bytes={start}-{stop - 1}",
            IfMatch=file.version,
        )

    def chunks() -> Generator[bytes, None, None]:
        with _errors(file.address, file):
            yield from answer["Body"].iter_chunks(1 << 18)

    first = start if answer.get("ContentRange") else 0
    return Body(first, first + answer["ContentLength"], chunks(), answer["Body"].close)
