"""Chooses among the character sets that a page, its server and Resiliparse name for it."""

import codecs
import re
from collections.abc import Iterator

from corpus_assets.sources.crawl.responses import NoPage, Page

_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_META = re.compile(
    rb"""(?i)<(?:meta\s[^<>]{0,200}?charset|\?xml\s[^<>]{0,50}?encoding)"""
    rb"""\s*=\s*["']?\s*([\w:.-]{1,40})"""
)
_META_BYTES = 1 << 16  # it belongs in the first KB, but scripts often come before it
# What browsers read for these names. Python's own codecs lack characters such as ① and “.
_WIDER = {
    "big5": "big5hkscs",
    "euc_kr": "cp949",
    "gbk": "gb18030",
    "iso8859-11": "cp874",
    "shift_jis": "cp932",
}
# The most damage with which a charset still fits, as a share of the characters beyond ASCII.
# Other bytes seldom pass for UTF-8, whereas the older charsets take much that is not theirs.
_OF_UTF8, _OF_OTHERS = 1 / 2, 1 / 50


def decoded(page: Page) -> str:
    html = page.html
    if html.startswith(_MARKS):
        return html.decode("utf-16", "replace")
    if page.encoding and b"\0" in html:  # as in UTF-16, which would pass for UTF-8
        return html.decode(page.encoding, "replace")
    if b"\x1b" in html and b"\x1b$B" in html:  # ISO-2022-JP has only 7 bits, so it would too
        text = html.decode("iso2022_jp_ext", "replace")
        if _fits(text, _OF_OTHERS):
            return text
    text = html.decode("utf-8-sig", "replace")
    if _fits(text, _OF_UTF8):
        return text
    for charset in _named(page):
        if _fits(text := html.decode(charset, "replace"), _OF_OTHERS):
            return text
    raise NoPage("malformed", "its bytes fit no character set")


def _fits(text: str, most_damage: float) -> bool:
    if "\ufffd" not in text:
        return True
    return text.count("\ufffd") <= most_damage * (len(text) - len(text.encode("ascii", "ignore")))


def _may_be_western(html: bytes) -> bool:
    """Tell whether the bytes beyond ASCII mostly stand alone or in pairs, as accents do."""
    runs = [len(run) for run in re.findall(rb"[\x80-\x9f\xa1-\xff]+", html)]
    return sum(run for run in runs if run > 2) <= sum(runs) / 3


def _named(page: Page) -> Iterator[str]:
    from resiliparse.parse.encoding import detect_encoding, map_encoding_to_html5

    if page.encoding:
        yield page.encoding
    meta = _META.search(page.html, 0, _META_BYTES)
    labels = (page.charset, meta[1].decode() if meta else None)
    charsets = [map_encoding_to_html5(label or "") or "utf-8" for label in labels]
    if charsets[0] == "cp1252" and not _may_be_western(page.html):  # many servers' default
        charsets.reverse()
    for charset in charsets:
        if not charset.startswith("utf-16") or b"\0" in page.html:
            yield _WIDER.get(charset, charset)
    guess = detect_encoding(page.html) or "utf-8"
    yield _WIDER.get(guess, guess)
