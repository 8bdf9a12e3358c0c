"""Formats that are recognized and refused, so that none of them passes for plain text."""

import re

from corpus_assets.errors import DataError
from corpus_assets.sources.reader import Refused

_POINTERS = {
    rb"version https://git-lfs": 'a Git LFS pointer, not the data. Run "git lfs pull"',
    rb"(\.\./)*\.?(git)?/annex/objects/": 'a git-annex pointer, not the data. Run "git annex get"',
}
_LEAVE_OUT = 'Leave it out with "exclude"'
_NOT_DATA = _POINTERS | {
    rb"\xd0\xcf\x11\xe0": "in an old format of Office. Save it as DOCX, PPTX, XLSX or EML",
    rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18": "packed with 7z, RAR or LZ4. Unpack it",
    rb"%PDF-\d": 'a PDF. Give it a name that ends in .pdf, and remove any other "format"',
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": f"an image. {_LEAVE_OUT}",
    rb"\x80[\x04\x05]\x95": "a pickle, which is never loaded. Save it as Parquet or JSON Lines",
    rb"\x93NUMPY": f"a NumPy array, not text. {_LEAVE_OUT}",
    rb"SQLite format 3\0": "a SQLite database. Export the table as CSV or JSON Lines",
    rb"Obj\x01|ORC[\0-\x1f](?s:.{0,64})\0": "an Avro or ORC file. Save it as Parquet",
}
MEDIA = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|ID3[\2-\4]\0|OggS\0|fLaC\0|\x1aE\xdf\xa3"
    rb"|RIFF(?s:....)(WAVE|WEBP|AVI )|\0\0\0(?s:.)ftyp"
)
_ANY_NOT_DATA = re.compile(b"|".join(_NOT_DATA))

# Text in which the words are encoded, or lie among markup: its extensions, and how it begins.
_MARKED_UP = {
    "mail": ((".emlx",), rb"\d+ *\n(?:Return-Path|Received): "),
    "XML": ((".xml", ".svg", ".rss", ".atom", ".tmx", ".xliff", ".sgm", ".sgml"), rb"\s*<\?xml\s"),
    "PostScript": ((".ps", ".eps"), rb"%!PS-"),
    "a file of subtitles": (
        (".srt", ".vtt", ".ass", ".ssa"),
        rb"WEBVTT\s|\s*1\r?\n\d\d:\d\d:\d\d,\d+ --> ",
    ),
    "a calendar or an address book": ((".ics", ".vcf"), rb"BEGIN:V(?:CALENDAR|CARD)\r?\n"),
}
_MARKED_UP_EXTENSIONS = {each: what for what, (named, _) in _MARKED_UP.items() for each in named}
_MARKED_UP_START = re.compile(b"|".join(b"(%s)" % start for _, start in _MARKED_UP.values()))


def require_data(head: bytes, name: str, any_format: bool = False) -> None:
    """Refuse a file that no reader knows. A user's own reader may know `any_format`."""
    if _ANY_NOT_DATA.match(head):
        for magic, what in (_POINTERS if any_format else _NOT_DATA).items():
            if re.match(magic, head):
                raise (DataError if magic in _POINTERS else Refused)(f"{name} is {what}.")


def require_plain(text: bytes, name: str, extension: str) -> None:
    """Refuse a file whose first bytes, as UTF-8, or whose extension show it to be marked up."""
    found = _MARKED_UP_START.match(text)
    what = list(_MARKED_UP)[(found.lastindex or 0) - 1] if found else None
    if what := what or _MARKED_UP_EXTENSIONS.get(extension):
        raise Refused(
            f'{name} is {what}, not plain text. Name a reader of your own in "read", or leave it '
            'out with "exclude". To take it as it is, undecoded, set "format: text".'
        )
