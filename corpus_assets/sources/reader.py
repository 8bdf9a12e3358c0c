"""What a reader of one input format provides."""

import codecs
import re
import string
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, BinaryIO, ClassVar, NamedTuple, Self

import numpy as np
import numpy.typing as npt
import pyarrow as pa
from pydantic import AfterValidator, Field, field_validator, model_validator

from corpus_assets.errors import DataError
from corpus_assets.plugins import Plugins
from corpus_assets.recipe.options import Mistake, Options, require_known
from corpus_assets.recipe.sections.rows import ReaderCall
from corpus_assets.recipe.user_code import UserFunction, find_function
from corpus_assets.recipe.values import ByteSize
from corpus_assets.schemas.documents import MAX_DOCUMENT_BYTES, TEXT
from corpus_assets.sources.extractors import Extractor
from corpus_assets.sources.pieces import IfPresent, Reject, Rows
from corpus_assets.sources.splits import ALL_SPLITS

LIMIT = f"{MAX_DOCUMENT_BYTES // 10**6} MB, the limit for one document"
TOO_LARGE = ("bad_row.too_large", f"over {LIMIT}")
ENCODING_HINT = 'If the file has another encoding, name it, as in "encoding: windows-1252"'
COLUMNS_SHOWN = 20
_TABLE_NAME = re.compile(r"\.((nd)?json|parquet|arrow|feather|[ct]sv)", re.IGNORECASE)
_WRAPPERS = ("data", "rows", "items", "records", "results", "examples")
_FOR_FORMATS = {"extract": ("warc", "html"), "field": ("json",), "escape": ("csv", "tsv")}


def _check_encoding(name: str) -> str:
    try:
        "a".encode(name)  # refuses codecs that are not of text, too
    except (LookupError, ValueError):
        raise Mistake(
            f'There is no encoding "{name}". Common ones: utf-8, windows-1252, latin-1, utf-16, '
            "gb18030, shift_jis."
        ) from None
    return codecs.lookup(name).name


Encoding = Annotated[str, AfterValidator(_check_encoding)]


def is_unset(value: object) -> bool:
    """For `exclude_if`: an option that is not given stays out of every fingerprint."""
    return value is None


class CsvForm(NamedTuple):
    """What a dataset's card says of its CSV files, and so is not found from their bytes."""

    delimiter: str | None
    names: tuple[str, ...]
    has_header: bool
    quoting: bool


class Selection(NamedTuple):
    """Which files of a folder or an archive are read."""

    exclude: Sequence[str] = ()
    split: str | None = ALL_SPLITS  # with None, training data may not lie beside held-out data
    is_mixed: bool = False  # they are documents of many kinds, as `io/mixed.py` has it
    is_member: bool = False  # of an archive, which may yet turn out to be mixed
    whole: tuple[str, ...] = ()  # archives of which every member is of the split

    @property
    def is_lenient(self) -> bool:
        return self.is_mixed or self.is_member


class ReadOptions(Options):
    format: str | None = None
    """jsonl, json, parquet, arrow, csv, tsv, xlsx, text, warc, wet, html, pdf, docx, pptx, odt,
    rtf, epub, notebook or mail. By default each file's bytes or its extension tell. In an archive,
    the format of its members."""
    encoding: Encoding | None = None
    """The encoding of files that have no byte order mark. By default UTF-8."""
    separator: str | None = Field(default=None, min_length=1)
    """For plain text: what divides documents. By default a file is one document."""
    field: str | None = Field(default=None, min_length=1, exclude_if=is_unset)
    """For JSON: the key whose list holds the rows, as `data` does in `{"data": [...]}`."""
    escape: str | None = Field(default=None, exclude_if=is_unset)
    """For CSV: the character before a quote within a cell, such as Spark's backslash. With `'"'`,
    the usual doubled quotes are trusted, even around lines that look like rows."""
    extract: Extractor | None = Field(default=None, exclude_if=is_unset)
    """What takes the text from a crawled page: `resiliparse`, the default, or `trafilatura`, which
    is slower and more exact."""
    read: ReaderCall | None = Field(default=None, exclude_if=is_unset)
    """A reader of your own, in place of `format`: `{call: "module:function"}`."""
    zstd_window: ByteSize | None = Field(default=None, exclude_if=is_unset)
    """The memory that each worker may take to unpack a zstd file, up to `2GiB`, which is what
    `zstd --long=31` needs. By default 128 MiB."""

    @field_validator("escape")
    @classmethod
    def _one_sign(cls, escape: str | None) -> str | None:
        if escape not in (None, *set(string.punctuation) - set(",;|")):
            raise Mistake("Name one sign that is no delimiter. For a backslash, write '\\'.")
        return escape

    @field_validator("zstd_window")
    @classmethod
    def _possible_window(cls, size: int | None) -> int | None:
        if size is not None and not 1 << 20 <= size <= 1 << 31:
            raise Mistake('A window of zstd is from 1MiB to 2GiB. Reddit\'s dumps need "2GiB".')
        return size

    @model_validator(mode="after")
    def _one_way_to_read(self) -> Self:
        for key in ("format", "encoding", "separator", "field", "escape", "extract"):
            if self.read and getattr(self, key):
                raise Mistake(
                    f'The function of "read" gets the bytes as they are. Remove "{key}".', key
                )
        for key, formats in _FOR_FORMATS.items():
            if getattr(self, key) and self.format not in (None, *formats):
                raise Mistake(
                    f'"{key}" is for {" and ".join(formats)}, not for {self.format}.', key
                )
        return self

    @field_validator("format")
    @classmethod
    def _known_format(cls, name: str | None) -> str | None:
        if name is not None:
            require_known("format", name, READERS)
        return name

    @property
    def csv_form(self) -> CsvForm | None:
        return None

    @property
    def selection(self) -> Selection:
        return Selection()

    def own_reader(self, base: Path) -> UserFunction | None:
        """`base` is the recipe's folder."""
        if self.read is None:
            return None
        return find_function(self.read.call, base, "read", self.read.depends)

    def for_reading(self) -> "ReadOptions":
        """These options alone, of a source that has others too."""
        return self if self.csv_form else self.only(ReadOptions)


class Cut(NamedTuple):
    """A stretch of a file that can be read by itself."""

    start: int  # the bytes that it depends on
    stop: int
    digest: str  # of those bytes
    size: int  # about how many bytes it holds, unpacked
    first_record: int = 1
    groups: Sequence[int] | None = None  # which row groups, or which share of the file's records
    rows: int | None = None  # where the format says
    mark: str = ""  # follows the file's name in origins, where records are counted from the cut


def range_mark(start: int, length: int) -> str:
    """Offsets are of one width, so that names sort in the file's order."""
    return f"@{start:0{len(str(length))}}" if start else ""


class Refused(DataError):
    """A file that cannot be read at all. Among documents, it goes in the ledger for `reason`."""

    reason = "file.unsupported"
    stops = True  # among a dataset's files


class MissingColumn(DataError):
    file: str
    column: str
    present: list[str]


def missing_column(file: str, column: str, present: list[str], option: str | None) -> MissingColumn:
    more = ", …" if len(present) > COLUMNS_SHOWN else ""
    shown = ", ".join(name[:60] for name in present[:COLUMNS_SHOWN]) + more
    fix = "Name one of those"
    if option == "text":
        fix = 'Set "text:" to the one that holds the text'
        if turns := next((name for name in ("messages", "conversations") if name in present), None):
            fix = f'For chats, set "messages: {turns}"'
        elif asked := [name for name in ("prompt", "completion", "chosen") if name in present]:
            keys = [*asked, *["rejected"] * ("chosen" in asked)]
            fix = "Set " + " and ".join(f'"{key}: {key}"' for key in keys)
        elif present == ["text"]:
            fix = 'Remove "text:", and give files with other columns a source of their own'
        elif not _TABLE_NAME.search(file):  # so its first bytes chose the format
            fix += ', or if the file is plain text, set "format: text"'
        elif ".json" in file.lower() and (inner := [n for n in _WRAPPERS if n in present]):
            fix = f'If the rows are inside "{inner[0]}", set "field: {inner[0]}"'
    elif option == "where":
        fix += ". Text goes in single quotes, as in lang = 'en'"
    message = f'{file} has no column "{column}". It has: {shown or "none"}. {fix}.'
    error = MissingColumn(message, option)
    error.file, error.column, error.present = file, column, present
    return error


@dataclass(frozen=True)
class Request:
    file: str  # relative, as origins name it
    columns: Sequence[str]  # dotted paths, or "*" for the whole row; the first holds the text
    separator: str | None
    batch_bytes: int
    record_bytes: int = MAX_DOCUMENT_BYTES
    csv_form: CsvForm | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    selection: Selection = field(default_factory=Selection)  # of an archive's members
    function: UserFunction | None = None  # of `read`
    extractor: Extractor | None = None  # only where its version is in the piece's identity
    keys: Mapping[str, str | None] = field(default_factory=dict)  # columns that a file may lack

    @classmethod
    def of(
        cls,
        file: str,
        options: ReadOptions,
        batch_bytes: int,
        selection: Selection,
        function: UserFunction | None,
    ) -> Self:
        """With no columns as yet."""
        split = ALL_SPLITS if file in selection.whole else selection.split
        return cls(
            file,
            (),
            options.separator,
            batch_bytes,
            csv_form=options.csv_form,
            options=options.for_reading(),
            selection=selection._replace(split=split, whole=()),
            function=function,
        )

    def rows(
        self,
        table: pa.Table,
        records: Sequence[int] | npt.NDArray[np.int64],
        rejects: list[Reject],
    ) -> Rows:
        files = pa.repeat(pa.scalar(self.file, TEXT), table.num_rows)
        if isinstance(records, range):
            records = np.arange(records.start, records.stop)
        return Rows(table, files, np.asarray(records, np.int64), rejects)

    def only(self, rejects: list[Reject]) -> Rows:
        nothing = pa.table({column: pa.array([], TEXT) for column in self.columns})
        return self.rows(nothing, [], rejects)

    def too_large(self, record: int) -> Reject:
        return Reject(self.file, record, *TOO_LARGE)

    def undecodable(self, record: int, error: UnicodeDecodeError) -> Reject:
        detail = f"byte {error.start + 1} is not UTF-8. {ENCODING_HINT}"
        return Reject(self.file, record, "bad_row.encoding", detail)

    def may_lack(self, column: str) -> bool:
        return isinstance(column, IfPresent) or column in self.keys

    def lacks(self, column: str, present: Sequence[str]) -> MissingColumn:
        option = "text" if column == self.columns[0] else None
        return missing_column(self.file, column, list(present), option)

    def damaged(self, cause: str) -> DataError:
        return Refused(f"{self.file} is cut off or damaged ({cause}). Fetch it again.")


class Claim(NamedTuple):
    """How well a reader suits a file. Claims compare field by field, and the greatest wins."""

    is_sure: bool  # by the file's bytes
    is_named: bool  # by its extension
    is_asked: bool  # by an option that only this reader has
    is_likely: bool  # by its bytes
    is_narrow: bool  # False for a reader that takes almost anything


class Reader(ABC):
    extensions: ClassVar[tuple[str, ...]]
    version: ClassVar[int] = 1
    """Raise it whenever the same bytes would give other cuts or rows."""
    binary: ClassVar[bool] = False  # so that no encoding applies
    holds_rows: ClassVar[bool] = True  # False where a file is one document, as a README may be
    is_crawl: ClassVar[bool] = False  # so that the libraries for crawls decide its rows too
    is_document: ClassVar[bool] = False  # likewise those for documents

    def confidence(self, head: bytes) -> int:
        """Say how well a file's first bytes, unpacked, fit: 0 not at all, 1 possibly, 2 surely."""
        return 0

    def claim(self, extension: str, head: bytes, options: ReadOptions) -> Claim:
        confidence = self.confidence(head)
        is_told_text = options.separator is not None and extension in READERS["text"].extensions
        is_sure = confidence == 2 and (self.binary or not is_told_text)
        return Claim(is_sure, extension in self.extensions, False, confidence == 1, True)

    def cut(self, path: Path, request: Request) -> list[Cut] | None:
        """Cut an uncompressed file. None where it cannot be entered in the middle."""
        return None

    def cut_packed(self, path: Path, compression: str, request: Request) -> list[Cut] | None:
        """Cut a compressed file, so that each cut can be unpacked by itself."""
        return None

    @abstractmethod
    def read(self, stream: BinaryIO, cut: Cut, request: Request) -> Iterator[Rows]:
        """Read a cut. The stream is unpacked, UTF-8 with no mark, and holds the cut alone."""


READERS: Plugins[Reader] = Plugins("corpus_assets.sources.readers", Reader, instances=True)
VERSION = 7
"""Of what readers share: finding formats, unpacking, decoding, and walking through archives."""


def versions(format: str | None = None) -> list[object]:
    """List what decides a file's cuts and rows. Of an archive or an unread file, any reader may.

    The readers of documents then count by `extractors.of_documents`, only where one may be met.
    """
    names = [format] if format in READERS else [n for n in READERS if not READERS[n].is_document]
    return [VERSION, {name: READERS[name].version for name in map(str, names)}]
