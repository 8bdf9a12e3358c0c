"""The answers that were paid for: files under `answers/` in the data folder, apart from the store.

Each model, with its options, has a folder of JSON Lines with a sealed line for each answer. An
answer goes at once into a journal on this machine, which is written whole to the data folder every
few seconds. A file has one writer, and a name that sorts by age. The oldest answer to a prompt
holds. What a killed build left in its journal is saved by the next.

A line names the document that it was asked about. Each further document with the same prompt gets a
line without an answer, so that the answer goes when any of them is forgotten.
"""

import fcntl
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, BinaryIO

import orjson

from corpus_assets.recipe.sections.models import ModelOptions
from corpus_assets.store.data_folder import DataFolder
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.sealed import seal, unseal

FORMAT_VERSION = 1
FOLDER = "answers"
FILE_BYTES = 2 << 20
READ_AT_ONCE = 8

Record = dict[str, Any]


def folder_of(model: ModelOptions) -> str:
    options = orjson.dumps(model.options, option=orjson.OPT_SORT_KEYS).decode()
    return f"{FOLDER}/{fingerprint(FORMAT_VERSION, model.name, options)}"


class Journal:
    """One thread may `add` while another calls `save`."""

    def __init__(self, data: DataFolder, folder: str) -> None:
        self._data, self._folder, self._lock = data, folder, threading.Lock()
        self._file: BinaryIO | None = None
        self._name, self._saved = "", 0

    def add(self, record: Record) -> bytes:
        """Keep an answer from now on, and return its line."""
        line = seal({"format_version": FORMAT_VERSION, **record}) + b"\n"
        with self._lock:
            if self._file is None:
                self._name = f"{self._folder}/{time.time_ns()}-{uuid.uuid4().hex[:12]}.jsonl"
                (path := self._data.cache / self._name).parent.mkdir(parents=True, exist_ok=True)
                self._file, self._saved = path.open("ab"), 0
                fcntl.flock(self._file, fcntl.LOCK_EX)
            self._file.write(line)
            self._file.flush()
        return line

    def save(self, last: bool = False) -> None:
        """Write the journal to the data folder, and end it if it is full or the `last`."""
        with self._lock:
            if (file := self._file) is None:
                return
            name, is_news, self._saved = self._name, file.tell() > self._saved, file.tell()
            if ends := last or file.tell() >= FILE_BYTES:
                self._file = None
        path = self._data.cache / name
        try:
            if is_news or ends:
                self._data.write(name, path.read_bytes())
            if ends:
                path.unlink()
        finally:
            if ends:
                file.close()


def save_abandoned(data: DataFolder) -> None:
    """Save the journals whose writers are gone, as a lock that can be taken shows."""
    for path in data.cache.glob(f"{FOLDER}/*/*.jsonl"):
        with suppress(BlockingIOError, FileNotFoundError), path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if content := file.read():  # else its writer may be about to take the lock
                data.write(path.relative_to(data.cache).as_posix(), content)
                path.unlink()


def _files(data: DataFolder, folder: str) -> Iterator[tuple[str, bytes]]:
    save_abandoned(data)
    names = sorted(name for name in data.names(folder) if name.endswith(".jsonl"))
    with ThreadPoolExecutor(READ_AT_ONCE) as threads:
        for start in range(0, len(names), READ_AT_ONCE):
            some = names[start : start + READ_AT_ONCE]
            yield from zip(some, (c or b"" for c in threads.map(data.read, some)), strict=True)


def _records(content: bytes) -> Iterator[tuple[Record, bytes]]:
    """Pass over torn and damaged lines, whose prompts are then asked again."""
    for line in content.splitlines():
        with suppress(ValueError):
            if line.startswith(b'{"seal":'):
                yield unseal(line), line


def read_answers(data: DataFolder, folder: str) -> Iterator[tuple[Record, bytes]]:
    """Yield each record with its line, the oldest first."""
    for _, content in _files(data, folder):
        yield from _records(content)


def answers_with(data: DataFolder, texts: Sequence[str]) -> list[set[int]]:
    """Give for each text the hashes, as read, of the documents whose answers contain it."""
    parents: list[set[int]] = [set() for _ in texts]
    for record, _ in read_answers(data, FOLDER) if texts else ():
        for text, found in zip(texts, parents, strict=True):
            if text in record.get("text", ""):
                found.add(int(record["parent"], 16))
    return parents


def remove_answers(data: DataFolder, parents: Collection[int], dry_run: bool = False) -> int:
    """Remove the answers about the documents that had these hashes as read, and count them."""
    wanted = {f"{parent:016x}" for parent in parents}
    keys = {record["key"] for record, _ in read_answers(data, FOLDER) if record["parent"] in wanted}
    return remove_where(data, lambda folder, key: key in keys, dry_run)[0]


def remove_where(
    data: DataFolder, goes: Callable[[str, str], bool], dry_run: bool
) -> tuple[int, int]:
    """Remove answers by their folder and key, and damaged lines. Count the answers and bytes."""
    count = size = 0
    for name, content in _files(data, FOLDER):
        folder, kept = name.rpartition("/")[0], []
        for record, line in _records(content):
            if goes(folder, record["key"]):
                count += "text" in record
            else:
                kept.append(line + b"\n")
        size += (freed := len(content) - sum(map(len, kept)))
        if freed > 0 and not dry_run:
            if kept:
                data.write(name, b"".join(kept))
            else:
                data.delete([name])
    return count, size
