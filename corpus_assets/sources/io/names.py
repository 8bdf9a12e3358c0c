"""The names of files, whether in a folder, a bucket or an archive."""

import os
import posixpath
import re
from fnmatch import fnmatchcase

from corpus_assets.sources.io import compression

ARCHIVES = (".zip", ".wacz", ".tar", ".tgz", ".tbz2", ".txz", ".tzst")
MEDIA = frozenset(
    ".png .jpg .jpeg .gif .bmp .tif .tiff .webp .heic .heif .avif .ico .psd .emf .wmf .cr2 .nef "  # noqa: SIM905
    ".dng .mp3 .wav .flac .ogg .opus .m4a .aac .wma .aiff .mid .mp4 .m4v .mov .avi .mkv .webm "
    ".wmv .mpg .mpeg .flv .3gp".split()
)
# What Spark, Windows, macOS and `datasets` leave beside the data.
NOT_DATA = frozenset(
    (
        *("_SUCCESS", "_metadata", "_common_metadata", "__MACOSX", "Thumbs.db", "desktop.ini"),
        *("_temporary", "_spark_metadata"),
        *("dataset_dict.json", "dataset_info.json", "dataset_infos.json"),
    )
)
_MARKER = re.compile(r"_(started|committed)_\w*\d+|.*_\$folder\$")  # of Databricks and of Hadoop


def printable(name: str) -> str:
    """A file name as valid text, whatever its bytes."""
    return name if name.isascii() else os.fsencode(name).decode("utf-8", "backslashreplace")


def extension_of(name: str) -> str:
    """Return a file's extension in lower case, looking past that of its compression."""
    stem, extension = posixpath.splitext(name.lower())
    return posixpath.splitext(stem)[1] if extension in compression.SUFFIXES else extension


def fits(name: str, pattern: str) -> bool:
    """Whether the name of a file or a folder, here or remote, fits one part of a glob."""
    if name == pattern:
        return True
    if name in NOT_DATA or _MARKER.fullmatch(name):
        return False
    if name.startswith((".", "~$")) and name[0] != pattern[0]:
        return False
    stem, dot, extensions = name.partition(".")
    return fnmatchcase(name, pattern) or fnmatchcase(stem + dot + extensions.lower(), pattern)
