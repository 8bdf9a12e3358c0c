"""Turns whatever stopped a partition into an error that says where and what to do."""

import errno
import os
import shutil
from concurrent.futures import BrokenExecutor
from pathlib import Path

from corpus_assets.errors import CorpusError, DataError
from corpus_assets.pipeline.asset import Asset

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LEAST_ROOM = 1 << 20


def is_out_of_room(error: BaseException, data: Path) -> bool:
    """Libraries in Rust and C put the cause in words; a worker that fills a mapped file dies."""
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        return True
    if any(phrase in str(error) for phrase in (*map(os.strerror, _NO_ROOM), "disk is full")):
        return True
    return data.exists() and shutil.disk_usage(data).free < _LEAST_ROOM


def disk_full(data: Path) -> DataError:
    return DataError(
        f"The disk of {data} is full: no space is left, or a quota is reached. What was finished "
        "is kept: free some room, with `corpus gc` perhaps, and build again."
    )


def explain(error: BaseException, asset: Asset, label: str = "") -> CorpusError:
    explained: CorpusError
    if isinstance(error, CorpusError):
        message = str(error)
        if error.option is not None:
            place = (*asset.place, error.option)
            path = ".".join(map(str, place))
            message = f"{message} ({path}: {asset.project.file.where(place)})"
        explained = type(error)(message)
    elif is_out_of_room(error, asset.project.data.root):
        explained = disk_full(asset.project.data.root)
    elif isinstance(error, BrokenExecutor):
        explained = DataError(
            "A worker was killed, most often for want of memory. What was finished is kept: "
            "build again, with fewer --workers if it was memory."
        )
    elif isinstance(error, OSError) and error.filename:
        explained = DataError(f"{asset.key}: {error.filename}: {error.strerror}.")
    else:
        explained = DataError(
            f"{asset.key} failed{f' on {label}' if label else ''}: {type(error).__name__}: "
            f"{error}. --debug shows the traceback."
        )
    explained.__cause__ = error
    return explained
