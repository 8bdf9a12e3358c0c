"""Mail: a message is one document, whether it is a file or one of a mailbox."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from corpus_assets.sources.documents.document import MAX_FILE_BYTES
from corpus_assets.sources.documents.reading import DocumentReader
from corpus_assets.sources.io.streams import chunks_of

_FIELD = rb"[!-9;-~]++:[^\n]*+\n(?:[ \t][^\n]*+\n)*+"
_MIME = rb"(?i:mime-version|content-transfer-encoding|message-id):"
# Not every writer of mailboxes escapes a body's "From ", so a header must follow.
_NEXT = re.compile(rb"\n(?=From [^\n]{0,200}\d\d:\d\d[^\n]{0,100}\n[!-9;-~]{1,100}:)")
_ESCAPED = re.compile(rb"(?<=\n)>(?=>*From )")
_LONGEST_START = 512


class Mail(DocumentReader):
    extensions = (".eml", ".mbox", ".mbx")
    magic = rb"(?:From [^\n]*\n)?(?:%s)*?%s" % (_FIELD, _MIME)
    parser = ("message",)
    needs_extra = False

    def contents(self, stream: BinaryIO) -> Iterator[tuple[int, bytes]]:
        held, number = bytearray(stream.read(5)), 0
        is_mailbox = held == b"From "
        line_end = b""
        for chunk in chunks_of(stream, 1 << 20):
            line_end = line_end or (b"\n" if b"\n" in chunk else b"\r")  # as on old Macs
            seen = max(len(held) - _LONGEST_START, 0)
            held += chunk.replace(line_end, b"\n")
            while is_mailbox and (found := _NEXT.search(held, seen)):
                yield (number := number + 1), _ESCAPED.sub(b"", held[: found.end()])
                seen = 0
                del held[: found.end()]
            del held[MAX_FILE_BYTES + 1 : -_LONGEST_START]  # it is refused anyway
        yield (number + 1, _ESCAPED.sub(b"", held)) if is_mailbox else (0, bytes(held))
