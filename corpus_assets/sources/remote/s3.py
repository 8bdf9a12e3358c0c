"""Objects in S3, or in a store that speaks its protocol (AWS_ENDPOINT_URL).

Credentials are found as by AWS's own tools. Where there are none, requests go unsigned.
"""

import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from corpus_assets.errors import DataError
from corpus_assets.sources.remote.file import Body, RemoteFile
from corpus_assets.sources.remote.retrying import Passing, raise_if_passing, with_retries
from corpus_assets.sources.remote.web import TIMEOUT, changed

SERVER = "S3"


def _client() -> Any:
    return _client_for(tuple(item for item in os.environ.items() if item[0].startswith("AWS_")))


@cache
def _client_for(settings: object) -> Any:
    from botocore import UNSIGNED
    from botocore.config import Config
    from botocore.session import get_session

    session = get_session()
    unsigned = {} if session.get_credentials() else {"signature_version": UNSIGNED}
    config = Config(retries={"total_max_attempts": 1}, read_timeout=TIMEOUT, **unsigned)
    return session.create_client("s3", config=config)


@contextmanager
def _errors(url: str, file: RemoteFile | None = None) -> Iterator[None]:
    try:
        from botocore import exceptions
    except ImportError:
        raise DataError(f'{url} needs the extra "s3": install corpus-assets[s3].') from None
    try:
        yield
    except exceptions.ClientError as error:
        answer = error.response["ResponseMetadata"]
        status = answer["HTTPStatusCode"]
        raise_if_passing(status, answer["HTTPHeaders"])
        if file and status in (404, 412, 416):
            raise changed(file) from None
        raise DataError(
            f"{url} was refused ({error.response['Error'].get('Code', status)}). Check the "
            "bucket's name and your AWS credentials."
        ) from None
    except (
        exceptions.ConnectionError,
        exceptions.HTTPClientError,
        exceptions.IncompleteReadError,
    ) as error:
        raise Passing(f"the connection failed ({type(error).__name__})") from None
    except exceptions.BotoCoreError as error:
        raise DataError(f"{url} cannot be read: {error}") from None


def list_objects(bucket: str, prefix: str) -> dict[str, tuple[int, str]]:
    """The size and ETag of each object whose key starts so."""
    url = f"s3://{bucket}/{prefix}"

    def attempt() -> dict[str, tuple[int, str]]:
        with _errors(url):
            pages = (
                _client().get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
            )
            found = (each for page in pages for each in page.get("Contents", ()))
            return {o["Key"]: (o["Size"], o["ETag"]) for o in found if not o["Key"].endswith("/")}

    return with_retries(SERVER, f"The listing of {url}", attempt)


def open_range(file: RemoteFile, start: int, stop: int | None) -> Body:
    """One try."""
    assert stop is not None  # every object has a size
    bucket, _, key = file.address.removeprefix("s3://").partition("/")
    with _errors(file.address, file):
        answer = _client().get_object(
            Bucket=bucket, Key=key, Range=f"bytes={start}-{stop - 1}", IfMatch=file.version
        )

    def chunks() -> Generator[bytes, None, None]:
        with _errors(file.address, file):
            yield from answer["Body"].iter_chunks(1 << 18)

    first = start if answer.get("ContentRange") else 0
    return Body(first, first + answer["ContentLength"], chunks(), answer["Body"].close)
