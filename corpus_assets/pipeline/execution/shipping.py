"""Gets a task ready for a worker that shares a bucket with this machine, and no disk.

The user's functions travel with the files that they depend on, and lists of words go through the
bucket. A task that reads any other file of this machine stays here, and its result is sent up. So
local inputs and tokenizers reach the workers as stored results.
"""

import io
import pickle
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

from corpus_assets.cleaning.list_file import ListFile
from corpus_assets.errors import DataError
from corpus_assets.recipe.user_code import UserFunction
from corpus_assets.recipe.user_files import WatchedFile
from corpus_assets.sources.pieces import Piece
from corpus_assets.store.atomic import beside, link_file
from corpus_assets.store.bucket_store import local_home
from corpus_assets.store.data_folder import BucketData
from corpus_assets.store.fingerprint import hash_file
from corpus_assets.store.stat_cache import stamp

T = TypeVar("T")


class _Stays(Exception):
    pass


class Shipper:
    def __init__(self, data: BucketData) -> None:
        self._data, self._send = data, cache(data.store.send)

    def ship(self, call: Callable[[], T]) -> Callable[[], T] | None:
        """Give the same call for a worker, or None where only this machine can make it."""
        data, send = self._data, self._send

        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            def reducer_override(self, value: object) -> object:
                if isinstance(value, ListFile) and isinstance(value.path, Path):
                    return ListFile, (send(value.path, value.digest), value.digest)
                if isinstance(value, UserFunction) and value.files:
                    files = [
                        (f.name, str(f.path), send(f.path, f.digest), f.digest) for f in value.files
                    ]
                    return _unpacked, (data.address, replace(value, files=()), tuple(files))
                if isinstance(value, Path) and value.is_relative_to(data.cache):
                    return _in_home, (data.address, str(value.relative_to(data.root)))
                if isinstance(value, Path) or (isinstance(value, Piece) and not value.download):
                    raise _Stays
                return super().reducer_override(value)

        try:
            Pickler(payload := io.BytesIO()).dump(call)
        except _Stays:
            return None
        return partial(_make, payload.getvalue())


def _make(call: bytes) -> Any:
    return pickle.loads(call)()


def _in_home(url: str, name: str) -> Path:
    return local_home(url) / name


def _unpacked(
    url: str, function: UserFunction, files: tuple[tuple[str, str, Path, str], ...]
) -> UserFunction:
    """Lay the function's files out as the client has them, so that it finds them by `__file__`."""
    root, watched = local_home(url) / "code" / function.digest, []
    for name, original, sent, digest in files:
        if not (path := root / original.lstrip("/")).exists():
            if Path(original).is_file() and hash_file(Path(original)) != digest:
                raise DataError(
                    f'"{function.reference}" depends on {original}, and a worker has another file '
                    "at that path, which the function might read. Remove it there.",
                    function.option,
                )
            link_file(sent, draft := beside(path))
            draft.replace(path)
        watched.append(WatchedFile(name, path, digest, stamp(path.stat())))
    modules = {
        name: replace(module, path=f"{root}{module.path}")
        for name, module in function.modules.items()
    }
    return replace(function, modules=modules, files=watched)
