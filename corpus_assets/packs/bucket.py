"""A folder in a bucket. Each request is tried again until it passes or cannot pass."""

import random
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from .client import SCHEMES, Failure, Login, client_errors, connect, is_forked
from .errors import DataError

T = TypeVar("T")
U = TypeVar("U")

ATTEMPTS = 8
FIRST_WAIT = 0.25  # seconds, doubled each time: up to half a minute in all
GIVEN_UP_FOR = 60.0  # seconds in which a server that has failed for good gets one try only
AT_ONCE = 32
PART_BYTES, MAX_PARTS = 16 << 20, 10_000
MAX_COPIED_BYTES = 5 * 10**9  # in one request to S3
NEW = "new"  # as the version that a write expects: the object must not exist

_LOG_IN = {
    "s3": "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
    "gs": "Set GOOGLE_APPLICATION_CREDENTIALS",
    "az": "Set AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ACCOUNT_KEY",
}
_given_up: dict[str, float] = {}


class BucketError(DataError):
    failure = Failure(0, "")


class Object(NamedTuple):
    size: int
    version: str
    modified: float  # by the server's clock


def url_of(given: object) -> str | None:
    """Give the URL that was meant, if any. `Path` makes one slash of its two, so one is enough."""
    found = re.match(r"([A-Za-z][A-Za-z0-9+.-]+):(?:/|$)(.*)", str(given), re.DOTALL)
    if not found:
        return None
    scheme = "s3" if found[1] == "s3a" else found[1]
    return f"{scheme}://{'/'.join(filter(None, found[2].split('/')))}"


def side_by_side(function: Callable[[T], U], items: Iterable[T]) -> list[U]:
    """Map a function that mostly waits for a server."""
    if len(items := list(items)) < 2:
        return list(map(function, items))
    threads = ThreadPoolExecutor(AT_ONCE)
    try:
        return list(threads.map(function, items))
    finally:
        threads.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class Bucket:
    url: str  # as `url_of` gives it

    def __post_init__(self) -> None:
        scheme, _, rest = self.url.partition("://")
        is_named = re.fullmatch(r"[\w.-]+(/[^?]*)?", rest) and rest.isprintable()
        if scheme not in SCHEMES or not is_named or {".", ".."} & set(rest.split("/")):
            raise DataError(  # without the URL, which may hold a login
                f'This "{scheme}://…" URL names no folder of a bucket. Write "s3://BUCKET/FOLDER", '
                "or gs:// or az://, and give credentials as you do to that cloud's own tools."
            )

    def key(self, name: str) -> str:
        return "/".join(filter(None, [*self.url.split("/", 3)[3:], name]))

    def get(self, name: str) -> tuple[bytes, str] | None:
        """Fetch a small file with its version, if it is there."""

        def fetch(store: Any) -> tuple[bytes, str]:
            answer = store.get(self.key(name))
            version = answer.meta["version"] if self.url.startswith("gs") else answer.meta["e_tag"]
            return bytes(answer.bytes()), version

        return self._ask(name, fetch, 404)

    def read(self, name: str) -> bytes | None:
        return found[0] if (found := self.get(name)) else None

    def head(self, name: str) -> tuple[Object, str | None] | None:
        """Describe an object, with the SHA-256 that it was uploaded with.

        A login that may not list the bucket is refused what is merely absent, so that counts so.
        """

        def look(store: Any) -> tuple[Object, str | None]:
            answer = store.get(self.key(name), options={"head": True})
            return _described(answer.meta), answer.attributes.get("sha256")

        return self._ask(name, look, 400, 403, 404)

    def listing(self, folder: str) -> dict[str, Object]:
        """List all that lies below a folder, by its name from there."""
        prefix = self.key(folder)
        found = self._ask(
            folder, lambda store: store.list(prefix or None, chunk_size=1000).collect()
        )
        start = len(prefix) + bool(prefix)
        return {
            each["path"][start:]: _described(each) for each in found or () if each["path"][start:]
        }

    def sizes(self, folder: str) -> dict[str, int]:
        return {name: each.size for name, each in self.listing(folder).items()}

    def folders(self) -> list[str]:
        found = self._ask("", lambda store: store.list_with_delimiter(self.key("") or None))
        return [each.rpartition("/")[2] for each in found["common_prefixes"]] if found else []

    def write(self, name: str, content: bytes, expected: str | None = None) -> str | None:
        """Store a small file and give its ETag, unless another version than `expected` is there.

        A lost answer can make a write look refused that was taken, so read what is there then.
        """
        which = "version" if self.url.startswith("gs") else "e_tag"
        mode = "create" if expected == NEW else {which: expected} if expected else "overwrite"
        refusals = (409, 412) if expected else ()

        def put(store: Any) -> str:
            return str(store.put(self.key(name), content, mode=mode, use_multipart=False)["e_tag"])

        return self._ask(name, put, *refusals)

    def upload(self, name: str, files: Sequence[Path], sha256: str | None = None) -> None:
        """Store files end to end as one object, which is seen only once it is whole."""
        size = sum(file.stat().st_size for file in files)

        def chunks() -> Iterator[bytes]:
            for file in files:
                with file.open("rb") as stream:
                    while chunk := stream.read(PART_BYTES):
                        yield chunk

        def put(store: Any) -> None:
            store.put(
                self.key(name),
                chunks() if size > PART_BYTES else b"".join(chunks()),
                attributes={"sha256": sha256} if sha256 else None,
                use_multipart=size > PART_BYTES,
                chunk_size=max(PART_BYTES, -(-size // MAX_PARTS)),
                max_concurrency=4,
            )

        self._ask(name, put, retries=3 * (size > PART_BYTES))  # so that one part fails alone

    def download(self, name: str, target: Path, span: tuple[int, int] | None = None) -> bool:
        """Write an object, or a range of it, over the start of a file. Say whether it is there."""
        if is_forked():
            return self._download_aside(name, target, span)

        def fetch(store: Any) -> bool:
            answer = store.get(self.key(name), options={"range": span} if span else None)
            with target.open("r+b") as file:
                file.writelines(answer.stream(1 << 20))
                file.truncate()
            return True

        return bool(self._ask(name, fetch, 404, 416))

    def _download_aside(self, name: str, target: Path, span: tuple[int, int] | None) -> bool:
        """Have a new process do it, as for a DataLoader's worker."""
        home = Path(__file__).parents[__name__.count(".")]
        start = f"import sys; sys.path.append(sys.argv[1]); from {__name__} import _main; _main()"
        given = [home, self.url, name, target, *(span or ())]
        command = [sys.executable, "-P", "-c", start, *map(str, given)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise BucketError(done.stderr.strip() or f"{self.url}/{name} could not be fetched.")
        return done.stdout.strip() == "True"

    def copy(self, source: str, target: str, size: int) -> bool:
        """Copy within the bucket. Say whether the source is there, and the server would do it."""

        def copy(store: Any) -> bool:
            store.copy(self.key(source), self.key(target))
            return True

        return size <= MAX_COPIED_BYTES and bool(self._ask(target, copy, 403, 404, 501))

    def delete(self, names: Iterable[str]) -> None:
        def delete(name: str) -> None:
            self._ask(name, lambda store: store.delete(self.key(name)), 404)

        side_by_side(delete, names)

    def _ask(self, name: str, ask: Callable[[Any], T], *absent: int, retries: int = 0) -> T | None:
        """Give the answer, or None for a status that counts as `absent`."""
        scheme, _, bucket = self.url.split("/")[:3]
        store, scheme = connect(scheme[:-1], bucket, Login(), retries), scheme[:-1]
        attempts = 1 if time.monotonic() < _given_up.get(self.url, 0) else ATTEMPTS
        for attempt in range(1, attempts + 1):
            try:
                answer = ask(store)
                _given_up.pop(self.url, None)
                return answer
            except client_errors() as error:
                if getattr(error, "filename", None):  # of this machine
                    raise
                failure = Failure.of(error)
            if not failure.may_pass or attempt == attempts:
                break
            time.sleep(FIRST_WAIT * 2 ** (attempt - 1) * random.uniform(0.5, 1))
        if failure.code in ("NoSuchBucket", "ContainerNotFound"):
            advice = f'There is no bucket "{bucket}". Create it, or check its name.'
        elif failure.may_pass:
            _given_up[self.url] = time.monotonic() + GIVEN_UP_FOR
            server = "AWS_ENDPOINT_URL" if scheme == "s3" else "the server's address"
            advice = (
                f"Trying again did not help. Check the network and {server}. What was finished is "
                "kept: run the same command again to go on."
            )
        elif failure.status in absent:
            return None
        elif failure.status in (401, 403) or "Token" in failure.code:
            advice = (
                f"The login was refused: it is missing, wrong or expired, or may not do this. "
                f"{_LOG_IN[scheme]}, to one that may."
            )
        else:
            advice = "Check the address, and the region and server that your settings name."
        refusal = BucketError(f"{f'{self.url}/{name}'.rstrip('/')}: {failure}. {advice}")
        refusal.failure = failure
        raise refusal


def _described(meta: dict[str, Any]) -> Object:
    return Object(meta["size"], meta["e_tag"], meta["last_modified"].timestamp())


def _main() -> None:
    url, name, target, *span = sys.argv[2:]
    try:
        print(
            Bucket(url).download(name, Path(target), (int(span[0]), int(span[1])) if span else None)
        )
    except (DataError, OSError) as error:
        sys.exit(str(error))
