"""Leases tell `gc` who is at work in a bucket. They keep nobody out, so no build waits for one.

A build renews its lease while it runs, and removes it when it has succeeded. The lease of one that
failed or was killed stays, and says when it worked. All times are the server's.
"""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import orjson

from corpus_assets.errors import DataError
from corpus_assets.packs.bucket import NEW, Bucket, BucketError, side_by_side

FORMAT_VERSION = 1
LEASES = "leases"
RENEW_SECONDS, EXPIRE_SECONDS = 20, 120


class Lease(NamedTuple):
    name: str
    began: float
    ends: float  # unless it is renewed


class Leases(NamedTuple):
    now: float
    others: list[Lease]

    @property
    def is_busy(self) -> bool:
        return any(lease.ends > self.now for lease in self.others)


def _content(seconds: float, is_over: bool = False) -> bytes:
    return orjson.dumps({"format_version": FORMAT_VERSION, "seconds": seconds, "over": is_over})


@contextmanager
def leased(bucket: Bucket) -> Iterator[str]:
    """Hold a new lease. Taking it shows that the bucket can serve as a data folder."""
    name, began, stop = f"{LEASES}/{uuid.uuid4().hex}", time.monotonic(), threading.Event()

    def renew(is_over: bool = False) -> None:
        with suppress(DataError):  # the build's own requests tell what is wrong
            bucket.write(name, _content(time.monotonic() - began, is_over))

    def keep_renewing() -> None:
        while not stop.wait(RENEW_SECONDS):
            renew()

    bucket.write(name, _content(0))
    _require_conditions(bucket, name)
    renewer, has_failed = threading.Thread(target=keep_renewing, daemon=True), True
    renewer.start()
    try:
        yield name
        has_failed = False
    finally:
        stop.set()
        renewer.join()
        if has_failed:
            renew(is_over=True)
        else:
            bucket.delete([name])


def _require_conditions(bucket: Bucket, name: str) -> None:
    try:
        wrong = "1" if bucket.url.startswith("gs") else f'"{"0" * 32}"'
        if not any(side_by_side(lambda each: bucket.write(name, _content(0), each), [NEW, wrong])):
            return
    except BucketError as error:
        if error.failure.status not in (400, 501):
            raise
    bucket.delete([name])
    raise DataError(
        f"The server of {bucket.url} has no conditional writes (If-None-Match and If-Match), so "
        "two builds could overwrite each other. Upgrade it, or build in a folder and publish."
    )


def read_leases(bucket: Bucket, own: str) -> Leases:
    """Read all leases but `own`, whose last renewal gives the time."""
    listed, others = bucket.listing(LEASES), []
    names = [name for name in listed if f"{LEASES}/{name}" != own]
    for name, content in zip(
        names, side_by_side(lambda name: bucket.read(f"{LEASES}/{name}"), names), strict=True
    ):
        if content:
            given, renewed = orjson.loads(content), listed[name].modified
            ends = renewed + (0 if given["over"] else EXPIRE_SECONDS)
            others.append(Lease(f"{LEASES}/{name}", renewed - given["seconds"], ends))
    return Leases(max(each.modified for each in listed.values()), others)
