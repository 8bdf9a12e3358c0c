"""Plain text: a document a file, or between separators. CRLF is read as LF."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from corpus_assets.errors import DataError
from corpus_assets.schemas.documents import MAX_DOCUMENT_BYTES, TEXT
from corpus_assets.sources.delimited import BOM, Delimiter, blocks, cut_at_records
from corpus_assets.sources.pieces import Reject, Rows
from corpus_assets.sources.reader import Cut, Reader, Request


class Text(Reader):
    extensions = (".txt", ".text", ".md", ".rst")

    def confidence(self, head: bytes) -> int:
        return 1

    def cut(self, path: Path, request: Request) -> list[Cut] | None:
        if request.separator is None:
            return None
        return cut_at_records(path, Delimiter(request.separator), request)

    def read(self, stream: BinaryIO, cut: Cut, request: Request) -> Iterator[Rows]:
        for column in request.columns:
            if column != "text":
                raise request.lacks(column, ["text"])
        if request.separator is None:
            whole = stream.read(MAX_DOCUMENT_BYTES + 1)
            if len(whole) > MAX_DOCUMENT_BYTES:
                raise DataError(
                    f"{request.file} is over {MAX_DOCUMENT_BYTES // 10**6} MB, the limit for one "
                    'document. Say what divides its documents, as in separator: "\\n\\n".'
                )
            yield _decode([whole.removeprefix(BOM)], 0, request)
            return
        delimiter, record = Delimiter(request.separator), cut.first_record
        for block in blocks(stream, delimiter, request):
            texts = delimiter.split(block.removeprefix(BOM) if record == 1 else block)
            following = record + len(texts) - 1
            if not texts[-1].strip():  # what follows the last separator is no record
                texts.pop()
            yield _decode([text.strip(b"\r\n") for text in texts], record, request)
            record = following


def _decode(raw: Sequence[bytes], first_record: int, request: Request) -> Rows:
    texts, records, rejects = [], [], []
    for record, text in enumerate(raw, first_record):
        try:
            texts.append(text.decode().replace("\r\n", "\n"))
            records.append(record)
        except UnicodeDecodeError as error:
            detail = f"byte {error.start + 1} is not UTF-8"
            rejects.append(Reject(request.file, record, "bad_row.encoding", detail))
    return request.rows(pa.table({"text": pa.array(texts, TEXT)}), records, rejects)


PLUGIN = Text()
