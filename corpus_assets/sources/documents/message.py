"""Reads one message: its body once, without attachments."""

import codecs
import re
from collections.abc import Iterator
from email import message_from_bytes, policy
from email.message import Message
from typing import cast

from corpus_assets.sources.documents.document import Document, NoDocument, locked
from corpus_assets.sources.documents.markup import whole_text

_SEALED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_PICTURE = re.compile(r" ?(?:\[(?:cid:|image: )[^\]\n]*\]|<image\d*\.\w{3,4}>|\ufffc)")
_UUENCODED = re.compile(r"^begin [0-7]{3} .*\n(?:[ -`]*\n)+?end$", re.MULTILINE)
_WIDER = {"ascii": "cp1252", "iso8859-1": "cp1252", "gb2312": "gb18030", "euc_kr": "cp949"}
_EXPUNGED = 8  # a bit of Thunderbird's status, until it compacts the folder


def parse(content: bytes) -> Document:
    message = message_from_bytes(content.removeprefix(codecs.BOM_UTF8), policy=policy.default)
    if not message.keys():
        raise NoDocument("damaged", "it has no headers")
    if int(str(message.get("X-Mozilla-Status", "0")), 16) & _EXPUNGED:
        raise NoDocument("no_text", "it was deleted from its mailbox")
    text = "\n\n".join(filter(None, _bodies(message)))
    if text.startswith("-----BEGIN PGP MESSAGE-----"):
        raise locked()
    return Document(text, str(message.get("Subject", "")))


def _bodies(part: Message) -> Iterator[str]:
    kind = part.get_content_type()
    if kind in _SEALED:
        raise locked()
    if part.get_content_disposition() == "attachment" or part.get_filename():
        return
    if kind.startswith("multipart/"):
        if not part.is_multipart():
            raise NoDocument("damaged", "its parts cannot be told apart")
        parts = cast(list[Message], part.get_payload())
        if kind != "multipart/alternative":
            for each in parts[:1] if kind == "multipart/related" else parts:
                yield from _bodies(each)
            return
        texts = ["\n\n".join(filter(None, _bodies(each))) for each in parts] or [""]
        # The plain form comes first, and may only say that there is a richer one.
        yield texts[0] if 4 * len(texts[0]) > len(texts[-1]) else texts[-1]
    elif kind == "text/html":
        yield whole_text(_decoded(part))
    elif kind == "text/plain":
        text = _decoded(part).replace("\r\n", "\n")
        if str(part.get_param("format")).lower() == "flowed":
            text = _unflowed(text, str(part.get_param("delsp")).lower() == "yes")
        yield _PICTURE.sub("", _UUENCODED.sub("", text)).strip("\n").rstrip()


def _decoded(part: Message) -> str:
    """Decode a part. Bytes beyond ASCII that are valid UTF-8 are that, whatever its header says."""
    content = cast(bytes, part.get_payload(decode=True))
    try:
        named = codecs.lookup(part.get_content_charset("ascii").replace("-8-i", "-8")).name
    except LookupError:
        named = "ascii"
    for charset in ["utf-8"] * (not content.isascii()) + [_WIDER.get(named, named)]:
        try:
            return content.decode(charset)
        except UnicodeDecodeError:
            continue
    if (text := content.decode(charset, "replace")).count("\ufffd") > 2 + len(text) / 500:
        raise NoDocument("damaged", f"its text is not {named}, as it says")
    return text


def _unflowed(text: str, drops_space: bool) -> str:
    """Join the lines that end in a space, as RFC 3676 has it."""
    lines: list[list[str]] = []
    is_open = False
    for line in text.split("\n"):
        quotes = line[: len(line) - len(line.lstrip(">"))]
        words = line[len(quotes) :].removeprefix(" ")
        if not (is_open and lines[-1][0] == quotes):
            lines.append([quotes, " " * bool(quotes)])
        is_open = words.endswith(" ") and words != "-- "
        lines[-1].append(words[:-1] if is_open and drops_space else words)
    return "\n".join(map("".join, lines))
