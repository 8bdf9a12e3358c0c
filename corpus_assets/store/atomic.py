"""Writes that a crash cannot leave half done: aside, synced, renamed."""

import errno
import os
import shutil
import uuid
from pathlib import Path

DRAFTS = ".*." + "[0-9a-f]" * 32 + ".tmp"
"""A pattern for the names that `beside` gives."""
NO_LINKS = (errno.EPERM, errno.ENOSYS, errno.EOPNOTSUPP)


def sync(path: Path) -> None:
    """Flush a file, or a folder's entries, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def beside(path: Path) -> Path:
    """An unused hidden name in the same folder."""
    return path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")


def write_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = beside(path)
    try:
        draft.write_bytes(content)
        sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def replace_folder(draft: Path, target: Path) -> None:
    """Move `draft` to `target`. What was there is moved away first, never emptied in place."""
    target.parent.mkdir(parents=True, exist_ok=True)
    old = beside(draft)
    if target.exists():
        target.rename(old)
    draft.rename(target)
    shutil.rmtree(old, ignore_errors=True)


def link_file(source: Path, target: Path) -> None:
    """Give a finished file a second name, or copy it where the disk has no hard links."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
        sync(target)


def point_link(link: Path, target: str) -> None:
    draft = beside(link)
    draft.symlink_to(target)
    draft.replace(link)
    sync(link.parent)
