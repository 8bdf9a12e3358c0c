"""Hashes of options and of file contents."""

import json
from pathlib import Path

import xxhash


def fingerprint(*values: object) -> str:
    """A 128-bit hash of JSON values. The order of keys counts, as it does in a recipe."""
    return xxhash.xxh3_128_hexdigest(json.dumps(values, separators=(",", ":")).encode())


def hash_file(path: Path, start: int = 0, stop: int | None = None) -> str:
    """A 128-bit hash of a file's bytes, or of a range of them."""
    digest = xxhash.xxh3_128()
    with path.open("rb", buffering=0) as file:
        file.seek(start)
        left = 2**63 if stop is None else stop - start
        while left and (block := file.read(min(left, 1 << 20))):
            digest.update(block)
            left -= len(block)
    return digest.hexdigest()
