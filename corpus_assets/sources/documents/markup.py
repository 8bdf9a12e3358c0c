"""HTML that is all content, as a chapter or a message is, written block by block."""

import re

from corpus_assets.extras import require_extra
from corpus_assets.sources.crawl.blocks import HEADINGS, Block, Box, blocks_of
from corpus_assets.sources.crawl.responses import NoPage
from corpus_assets.sources.documents.document import NoDocument

_PAGE_NUMBER = re.compile(r'<(span|a)\b[^>]*(?:type|role)="[^"]*pagebreak[^>]*(?<!/)>[^<]*</\1>')
_NOTE_MARK = re.compile(r'(<a\b[^>]*(?:type|role)="[^"]*noteref[^>]*>)(\d+)(?=</a>)')


def whole_text(html: str) -> str:
    require_extra("documents", "A message in HTML")
    from corpus_assets.sources.crawl import markup

    html = _NOTE_MARK.sub(r"\1[\2]", _PAGE_NUMBER.sub("", html))
    try:
        blocks, _ = blocks_of(markup.parse(html)[1])
    except NoPage as why:
        raise NoDocument("too_large", why.args[1]) from None
    pieces, last = [], ""
    for block in blocks:
        if block.text and not _is_hidden(block.box):
            kind, tag = _kind(block), block.box.tag
            mark = f"{'#' * int(tag[1])} " if tag in HEADINGS else block.marker
            pieces += ["\n" if kind and kind == last else "\n\n", mark + block.text]
            last = kind
    return re.sub("↩\ufe0e?", "", "".join(pieces[1:]))  # which leads back from a footnote


def _kind(block: Block) -> str:
    """Name the blocks that follow each other with no blank line."""
    return "li" if block.marker else block.box.tag * (block.box.tag in ("tr", "div"))


def _is_hidden(box: Box | None) -> bool:
    while box and box.kind != "hidden":
        box = box.parent
    return box is not None
