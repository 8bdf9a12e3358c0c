"""`<recipe>.forget`: the marks by which forgotten documents and their copies are known.

The file has a line of JSON for each request. A mark is two hashes, for exact copies, and a MinHash
sketch, for near ones. The hashes of single shingles would be more exact, but a text can be put
together again from those, a word at a time.

The file outlives releases, so a change to `hash_documents` or `sketches_of` needs a new version.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from corpus_assets.errors import DataError, RecipeError
from corpus_assets.packs.chance import Keys
from corpus_assets.store.atomic import write_file
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.text.buffers import Bytes, Flags

FORMAT_VERSION = 1
SUFFIX = ".forget"
SIMILARITY = 0.8  # from which a document is a near copy, unless the recipe's `dedup` says less
LEAST_SIMILARITY = 0.5  # under this, sketches would take texts that share only some phrases
SKETCH_BYTES = 128
EARLIER = 8  # how many requests back a stored result is sought


class Mark(NamedTuple):
    """One form of a document: as it was read, or as some steps left it."""

    hash: int  # the first half, as in a pack's spans
    as_read: int  # of the document that it was made from
    size: int  # of its text, in bytes
    sketch: bytes = b""  # a copy has none, or each request would reach further than the last


class Request(NamedTuple):
    """What one `corpus forget` recorded."""

    tag: str  # tells the same command from a mistyped one, and is too short to tell its words
    date: str
    similarity: float
    marks: tuple[Mark, ...]

    @property
    def line(self) -> bytes:
        documents = [
            {"hash": f"{hash:016x}", "as_read": f"{as_read:016x}", "bytes": size}
            | ({"sketch": b64encode(sketch).decode()} if sketch else {})
            for hash, as_read, size, sketch in self.marks
        ]
        head = {"format_version": FORMAT_VERSION, "date": self.date, "request": self.tag}
        return json.dumps(head | {"similarity": self.similarity, "documents": documents}).encode()


@dataclass(frozen=True)
class Marks:
    """False where nothing is forgotten."""

    requests: tuple[Request, ...] = ()

    @classmethod
    def read(cls, files: Iterable[Path]) -> Self:
        """Read those of these files that exist."""
        requests = (
            _parsed(line, f"{file}, line {number}")
            for file in files
            if file.exists()
            for number, line in enumerate(file.read_text("utf-8-sig", "replace").splitlines(), 1)
            if line.strip()
        )
        return cls(tuple(dict.fromkeys(requests)))

    def __bool__(self) -> bool:
        return bool(self.requests)

    def __reduce__(self) -> tuple[object, ...]:
        return Marks, (self.requests,)

    @cached_property
    def digests(self) -> list[str]:
        """A hash of the list as it is, then as it was before each of the last few requests."""
        digests = [""]
        for request in self.requests:
            digests.append(fingerprint(digests[-1], request._replace(date="").line.decode()))
        return list(dict.fromkeys([*digests[: -EARLIER - 1 : -1], ""]))

    @property
    def digest(self) -> str:
        return self.digests[0]

    @property
    def inputs(self) -> list[str]:
        """What to add to a fingerprint. That is nothing for a recipe that has forgotten nothing."""
        return [self.digest] * bool(self)

    @cached_property
    def sizes(self) -> dict[int, int]:
        return {mark.hash: mark.size for request in self.requests for mark in request.marks}

    @cached_property
    def hashes(self) -> Keys:
        both = [each for request in self.requests for mark in request.marks for each in mark[:2]]
        return np.unique(np.array(both, np.uint64))

    def knows(self, *hashes: Keys) -> Flags:
        """Flag the rows that have a forgotten hash in any of these columns."""
        return np.asarray(np.isin(np.stack(hashes), self.hashes).any(axis=0))

    def holds(self, documents: pa.Table, *hashes: Keys) -> Flags:
        """Flag the documents that are forgotten, or are near copies of one that is."""
        from corpus_assets.forgetting.likeness import sketches_of  # numba

        return self.knows(*hashes) | self.resembles(sketches_of(documents))

    def resembles(self, sketches: Bytes) -> Flags:
        from corpus_assets.forgetting.likeness import resembling

        found = np.zeros(len(sketches), bool)
        for similarity in {request.similarity for request in self.requests}:
            own = (request for request in self.requests if request.similarity == similarity)
            known = b"".join(mark.sketch for request in own for mark in request.marks)
            rows = np.frombuffer(known, np.uint8).reshape(-1, SKETCH_BYTES)
            found |= resembling(sketches, rows, similarity)
        return found


def files_of(recipes: Sequence[Path]) -> list[Path]:
    """Name the lists of a recipe, which comes first, and of its bases."""
    return list(dict.fromkeys(recipe.with_suffix(SUFFIX) for recipe in recipes))


def record(file: Path, request: Request) -> None:
    earlier = file.read_bytes().splitlines() if file.exists() else []
    try:
        write_file(file, b"".join(line + b"\n" for line in (*earlier, request.line)))
    except OSError as error:
        raise DataError(
            f"{file} cannot be written: {error.strerror}. Nothing was deleted, since the next "
            "build would bring it back. Make that folder writable."
        ) from None


def _hash(digits: str) -> int:
    return int(np.uint64(int(digits, 16)))


def _parsed(line: str, place: str) -> Request:
    try:
        given = json.loads(line)
        if given["format_version"] != FORMAT_VERSION:
            raise RecipeError(f"{place} is from a newer release. Upgrade corpus-assets.")
        marks = tuple(
            Mark(
                _hash(each["hash"]),
                _hash(each["as_read"]),
                int(each["bytes"]),
                b64decode(each.get("sketch", ""), validate=True),
            )
            for each in given["documents"]
        )
        is_whole = all(len(mark.sketch) in (0, SKETCH_BYTES) for mark in marks)
        if not (is_whole and LEAST_SIMILARITY <= given["similarity"] <= 1):
            raise ValueError(line)
        return Request(str(given["request"]), str(given["date"]), given["similarity"], marks)
    except (ValueError, KeyError, TypeError, OverflowError):
        raise RecipeError(
            f"{place} is not as `corpus forget` wrote it, so what must stay out is unknown. "
            "Restore the file. To let that request's documents back in, delete the line."
        ) from None
