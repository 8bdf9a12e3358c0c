"""A pack's folder in S3, or in a store that speaks its protocol. Settings are the AWS tools' own.

Each object carries its SHA-256 as metadata, so none is downloaded to be compared. A large file goes
in parts, and resumes from those that an earlier try left: some formats are one file for a split.
"""

import base64
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import compress, repeat
from typing import Any, NamedTuple, Self

from botocore import exceptions
from botocore.config import Config
from botocore.session import get_session

from corpus_assets.errors import DataError
from corpus_assets.publishing.destination import RESUME, Destination, PackFile

PART_BYTES = 16 << 20
MAX_PARTS = 10_000  # S3's own limit
MAX_COPIED_BYTES = 5 * 10**9  # in one request
CONNECTIONS = 4

_LOG_IN = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"


class _Part(NamedTuple):
    size: int
    etag: str


class S3Folder(Destination):
    def __init__(self, url: str, bucket: str, folder: str) -> None:
        super().__init__(url)
        self._bucket, self._folder = bucket, folder

    @cached_property
    def _client(self) -> Any:
        # Every store checks Content-MD5, while many refuse AWS's newer checksums.
        config = Config(request_checksum_calculation="when_required", connect_timeout=10)
        return get_session().create_client("s3", config=config)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except exceptions.ClientError as error:
            status, code = _status(error), error.response["Error"].get("Code")
            if status in (401, 403) or "Token" in str(code):
                advice = f"The login was refused. {_LOG_IN}, to one that may write there."
            elif code == "NoSuchBucket":
                advice = f'There is no bucket "{self._bucket}". Create it, or check its name.'
            else:
                advice = RESUME
            raise DataError(f"{self.url}: HTTP {status}, {code}. {advice}") from error
        except exceptions.NoCredentialsError as error:
            raise DataError(f"{self.url} needs AWS credentials. {_LOG_IN}.") from error
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise DataError(
                f"{self.url}: the connection failed ({type(error).__name__}). Check the network "
                f"and AWS_ENDPOINT_URL. {RESUME}"
            ) from error
        except (exceptions.BotoCoreError, ValueError) as error:
            raise DataError(f"{self.url}: {error}. Check your AWS settings.") from error

    def _object(self, file: PackFile) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": f"{self._folder}/{file.name}"}

    def lacking(self, files: Sequence[PackFile]) -> list[PackFile]:
        holds = partial(self._holds, self._client)  # made here, and not once by each thread
        with ThreadPoolExecutor(CONNECTIONS) as threads:
            found = list(threads.map(holds, files))
        return [file for file, is_found in zip(files, found, strict=True) if not is_found]

    def _holds(self, client: Any, file: PackFile) -> bool:
        try:
            head = client.head_object(**self._object(file))
        except exceptions.ClientError as error:
            # A login that may not list the bucket gets 403 for what is merely absent. Where
            # the login is at fault, the upload says so, and with more than a status.
            if _status(error) in (400, 403, 404):
                return False
            raise
        metadata = {key.lower(): value for key, value in head["Metadata"].items()}
        return (head["ContentLength"], metadata.get("sha256")) == (file.size, file.sha256)

    def neighbours(self) -> list[str]:
        parent = "".join(self._folder.rpartition("/")[:2])
        pages = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket, Prefix=parent, Delimiter="/"
        )
        try:
            listed = [each["Prefix"] for page in pages for each in page.get("CommonPrefixes", ())]
        except exceptions.ClientError as error:
            if error.response["Error"].get("Code") != "AccessDenied":
                raise
            raise DataError(
                f"This login may not list the bucket {self._bucket}, so the build cannot tell "
                "whether the pack goes on from what is published there. Allow it s3:ListBucket, or "
                'upload the pack with "corpus publish".'
            ) from error
        return [prefix.removeprefix(parent).rstrip("/") for prefix in listed]

    def read(self, name: str) -> bytes | None:
        try:
            answer = self._client.get_object(Bucket=self._bucket, Key=f"{self._folder}/{name}")
        except self._client.exceptions.NoSuchKey:
            return None
        return bytes(answer["Body"].read())

    def upload(self, files: Iterable[PackFile]) -> None:
        for file in files:
            if file.size > PART_BYTES:
                self._upload_in_parts(file, *self._unfinished(file))
            else:
                body, metadata = file.path.read_bytes(), {"sha256": file.sha256}
                digest = base64.b64encode(_md5(body)).decode()
                self._client.put_object(
                    **self._object(file), Body=body, ContentMD5=digest, Metadata=metadata
                )

    def copy(self, earlier: Self, files: Sequence[PackFile]) -> list[PackFile]:
        client = self._client

        def copy(file: PackFile) -> bool:
            if file.size > MAX_COPIED_BYTES or not earlier._holds(client, file):
                return False
            try:
                client.copy_object(**self._object(file), CopySource=earlier._object(file))
            except exceptions.ClientError as error:
                if _status(error) in (403, 501):  # the login or the store cannot copy
                    return False
                raise
            return True

        with ThreadPoolExecutor(CONNECTIONS) as threads:
            return list(compress(files, threads.map(copy, files)))

    def _upload_in_parts(
        self, file: PackFile, upload_id: str | None, present: dict[int, _Part]
    ) -> None:
        """Under SSE-KMS an ETag is no MD5. Then a part that is present is known by its size.

        The store held it against its MD5 on arrival, and the object's metadata shows that the
        upload was begun for this very file.
        """
        client, size = self._client, max(PART_BYTES, -(-file.size // MAX_PARTS))
        if upload_id is None:
            begun = client.create_multipart_upload(
                **self._object(file), Metadata={"sha256": file.sha256}
            )
            upload_id = begun["UploadId"]
        upload = {**self._object(file), "UploadId": upload_id}

        def send(number: int, known: _Part | None) -> tuple[str, bool]:
            """The part's ETag, and whether that is its MD5."""
            with file.path.open("rb") as stream:
                stream.seek((number - 1) * size)
                body = stream.read(size)
            md5 = _md5(body)
            if known and known.size == len(body):
                etag = known.etag
            else:
                digest = base64.b64encode(md5).decode()
                sent = client.upload_part(**upload, PartNumber=number, Body=body, ContentMD5=digest)
                etag = sent["ETag"]
            return etag, etag.strip('"') == md5.hex()

        numbers = range(1, -(-file.size // size) + 1)
        with ThreadPoolExecutor(CONNECTIONS) as threads:
            done = dict(
                zip(numbers, threads.map(send, numbers, map(present.get, numbers)), strict=True)
            )
            doubtful = [number for number in numbers if number in present and not done[number][1]]
            if any(is_md5 for _, is_md5 in done.values()):  # so those parts hold other bytes
                done.update(zip(doubtful, threads.map(send, doubtful, repeat(None)), strict=True))
                doubtful = []
        parts = [{"PartNumber": number, "ETag": done[number][0]} for number in numbers]
        client.complete_multipart_upload(**upload, MultipartUpload={"Parts": parts})
        if doubtful and self.lacking([file]):
            self._upload_in_parts(file, None, {})

    def _unfinished(self, file: PackFile) -> tuple[str | None, dict[int, _Part]]:
        """An upload of this file that was begun earlier, and the parts that it has."""
        client, place = self._client, self._object(file)
        try:
            begun = client.list_multipart_uploads(Bucket=self._bucket, Prefix=place["Key"])
            for upload in begun.get("Uploads", ()):
                if upload["Key"] == place["Key"]:
                    lister = client.get_paginator("list_parts")
                    pages = lister.paginate(**place, UploadId=upload["UploadId"])
                    parts = (part for page in pages for part in page.get("Parts", ()))
                    return upload["UploadId"], {
                        p["PartNumber"]: _Part(p["Size"], p["ETag"]) for p in parts
                    }
        except exceptions.ClientError as error:
            if _status(error) not in (403, 501):  # a login may write, and yet not list
                raise
        return None, {}


def _status(error: Any) -> int:
    return int(error.response["ResponseMetadata"]["HTTPStatusCode"])


def _md5(body: bytes) -> bytes:
    return hashlib.md5(body, usedforsecurity=False).digest()
