"""A remote file as a seekable stream, which fetches what is read and resumes a broken transfer.

A file that is read from its first byte to its last is held against its hash, where it has one.
"""

import hashlib
import io
from functools import partial
from typing import Any

from corpus_assets.errors import DataError
from corpus_assets.sources.remote import buckets, web
from corpus_assets.sources.remote.file import Body, RemoteFile
from corpus_assets.sources.remote.retries import TransientError, with_retries

MOST_AHEAD = 64 << 20


class RemoteStream(io.BufferedIOBase):
    """With `ahead`, each request asks for as much again as was read in a row before it.

    `tail` is the file's last bytes, where those were fetched before.
    """

    def __init__(self, file: RemoteFile, ahead: bool = False, tail: bytes = b"") -> None:
        self.file, self._ahead, self._tail = file, ahead, tail
        self.honours_range = True  # as far as seen
        self._position = 0
        self._body: Body | None = None
        self._chunk, self._chunk_at = memoryview(b""), 0  # the body's latest bytes
        self._hashed, self._hash = 0, _new_hash(file)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(0, offset + (0, self._position, self.file.size or 0)[whence])
        return self._position

    def close(self) -> None:
        self._hang_up()
        super().close()

    def read1(self, size: int | None = -1) -> bytes:
        return self.read(1 << 16 if size is None or size < 0 else size)

    def read(self, size: int | None = -1) -> bytes:
        start, length = self._position, self.file.size
        stop = 1 << 62 if size is None or size < 0 else start + size
        stop = stop if length is None else min(stop, length)
        fetched = stop if length is None else min(stop, length - len(self._tail))
        parts: list[bytes | memoryview] = []
        while self._position < fetched:
            part = with_retries(self._server, self.file.shown, partial(self._next, fetched))
            if not part:
                break
            parts.append(part)
            self._position += len(part)
        if length is not None and self._position < stop:
            tail_at = length - len(self._tail)
            parts.append(self._tail[self._position - tail_at : stop - tail_at])
            self._position = stop
        data = b"".join(parts)
        self._check(start, data)
        return data

    @property
    def _server(self) -> str:
        if self.file.host == "hub":
            return web.HUB
        server_of = web.server_of if self.file.host == "web" else buckets.server_of
        return server_of(self.file.address)

    def _next(self, stop: int) -> memoryview:
        """One try at some bytes from the position on. Only a file of unknown size gives none."""
        position = self._position
        try:
            while not 0 <= position - self._chunk_at < len(self._chunk):
                body = self._body
                ended = body and body.stop is not None and body.stop <= position
                if body is None or ended or position < self._chunk_at:
                    body = self._request(position, stop)
                self._chunk_at += len(self._chunk)
                self._chunk = memoryview(next(body.chunks, b""))
                if not self._chunk:
                    if body.stop is None:
                        return self._chunk
                    raise TransientError("it sent less than it had announced")
                if body.stop is not None and self._chunk_at + len(self._chunk) >= body.stop:
                    # Read to its end, so that the connection can be used again.
                    if self._chunk_at + len(self._chunk) > body.stop or next(body.chunks, b""):
                        # No second try: what was read of this answer is in doubt too.
                        raise DataError(
                            f"{self.file.shown} arrived damaged: {self._server} sent more than it "
                            "had announced. Nothing of it was kept. Build again."
                        )
                    self._hang_up()
        except BaseException:
            self._hang_up()
            self._chunk = memoryview(b"")
            raise
        return self._chunk[position - self._chunk_at : stop - self._chunk_at]

    def _request(self, start: int, stop: int) -> Body:
        self._hang_up()
        size = self.file.size
        if self._ahead:
            stop = max(stop, start + min(max(start, 1 << 16), MOST_AHEAD))
        open_range = buckets.open_range if self.file.host == "bucket" else web.open_range
        body = self._body = open_range(self.file, start, None if size is None else min(stop, size))
        if body.start < start or body.stop is None or body.stop > stop:
            self.honours_range = False
        self._chunk, self._chunk_at = memoryview(b""), body.start
        return body

    def _hang_up(self) -> None:
        if self._body is not None:
            self._body.close()
            self._body = None

    def _check(self, start: int, data: bytes) -> None:
        if self._hash is None or not start <= self._hashed < start + len(data):
            return
        self._hash.update(memoryview(data)[self._hashed - start :])
        self._hashed = start + len(data)
        expected = self.file.version.partition(":")[2]
        if self._hashed == self.file.size and self._hash.hexdigest() != expected:
            raise DataError(
                f"{self.file.shown} arrived damaged: its hash is not the one that the Hub lists. "
                "Nothing of it was kept. Build again."
            )


def _new_hash(file: RemoteFile) -> Any:
    kind, _, digest = file.version.partition(":")
    # The Hub hides a gated file's hash from those who have no access.
    if file.host != "hub" or not digest.isalnum():
        return None
    if kind == "sha256":
        return hashlib.sha256()
    return hashlib.sha1(b"blob %d\0" % (file.size or 0), usedforsecurity=False)
