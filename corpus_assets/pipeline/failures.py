"""Turns whatever stopped a partition into an error that says where and what to do."""

import errno
from concurrent.futures import BrokenExecutor

from corpus_assets.errors import CorpusError, DataError
from corpus_assets.pipeline.asset import Asset

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def explain(error: BaseException, asset: Asset, label: str = "") -> CorpusError:
    explained: CorpusError
    if isinstance(error, CorpusError):
        message = str(error)
        if error.option is not None:
            place = (*asset.place, error.option)
            path = ".".join(map(str, place))
            message = f"{message} ({path}: {asset.project.file.where(place)})"
        explained = type(error)(message)
    elif isinstance(error, BrokenExecutor):
        explained = DataError(
            "A worker was killed, most often for want of memory. What was finished is kept: "
            "build again, with fewer --workers if it was memory."
        )
    elif isinstance(error, OSError) and error.errno in _NO_ROOM:
        explained = DataError(
            f"The disk of {asset.project.data.root} is full ({error.strerror}). What was "
            "finished is kept: free some room and build again."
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
