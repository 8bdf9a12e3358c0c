"""From a page's markup to the tree that a browser would show, within limits on its size."""

import html
import re

from lxml import etree
from resiliparse.parse.html import CommentNode, ElementNode, HTMLParserException, HTMLTree

from corpus_assets.sources.crawl.responses import too_complex

MAX_DEPTH = 512  # as in browsers
MAX_TAGS = 500_000
MAX_ELEMENTS = 250_000
MAX_ATTRIBUTES = 5000  # of one element; the parser takes time by the square of them
# Work grows with depth times size, so a page may pass one of these two but not both.
DEEP, LARGE = 64, 20_000
LONG = 2 * 10**6  # bytes of markup, without scripts and styles

_DEEP, _TOO_DEEP = (">".join("*" * (depth + 1)) for depth in (DEEP, MAX_DEPTH))
_CROWDED = etree.XPath(f"boolean(//@*[{MAX_ATTRIBUTES + 1}])")
_UNSEEN = (
    'script:not([type^="math/tex"]), style, template, iframe, noembed, noframes, svg, video, audio,'
    "canvas, select, textarea"
)
_XHTML = re.compile(r"<\?xml\s|<html[^>]*w3\.org/1999/xhtml|<!doctype[^>]*xhtml", re.IGNORECASE)
_SELF_CLOSED = re.compile(r"<(?!(?i:br|body|html)\b)([a-zA-Z][\w:-]*+)([^<>]*+)(?<=/)>")
_CDATA = re.compile(r"<!\[CDATA\[((?:(?!<!\[CDATA\[|</script|</style).)*?)\]\]>", re.DOTALL)
_PARSER = etree.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True)


def parse(markup: str) -> tuple[HTMLTree | None, etree._Element]:
    """Return a page for an extractor, and its body in lxml, which is quicker to walk.

    An extractor gets no page that is deep, large or long, since its time has no bound there.
    """
    if markup.count("<") > MAX_TAGS:
        raise too_complex()
    if _XHTML.search(markup, 0, 1000):
        markup = _SELF_CLOSED.sub(r"<\1\2></\1>", markup)
        if markup.startswith("<?xml"):
            markup = _CDATA.sub(lambda found: html.escape(found[1]), markup)
    try:
        tree = HTMLTree.parse(markup)
    except HTMLParserException:  # it ran out of memory
        raise too_complex() from None
    if (body := tree.body) is None:
        return None, etree.Element("body")
    if (count := len(body.query_selector_all("*"))) > MAX_ELEMENTS:
        raise too_complex()
    _place_streamed(body)
    is_deep = body.query_selector(_DEEP) is not None
    if is_deep and (count > LARGE or body.query_selector(_TOO_DEEP) is not None):
        raise too_complex()
    for element in body.query_selector_all(_UNSEEN).values():
        element.remove()
    root = etree.fromstring(shown := body.html.encode(), _PARSER)
    if shown.count(b'"') > 2 * MAX_ATTRIBUTES and _CROWDED(root):
        raise too_complex()
    return None if is_deep or count > LARGE or len(shown) > LONG else tree, root


def _place_streamed(body: ElementNode) -> None:
    """Put each part that React sent late where its placeholder is, as the page's script would."""
    if not (parts := body.query_selector_all('[id*="S:"]:is([hidden], [hidden] > *)').values()):
        return
    slots = {slot.id: slot for slot in body.query_selector_all("template[id]").values()}
    for part in parts:
        name = part.id or ""
        slot = slots.pop(name.replace("S:", "B:"), None)
        if slot is not None:
            _remove_fallback(slot)
        elif (slot := slots.pop(name.replace("S:", "P:"), None)) is None:
            part.remove_attribute("hidden")
        if slot is not None and not part.contains(slot):
            slot.before(*part.child_nodes.values())


def _remove_fallback(slot: ElementNode) -> None:
    depth = 0  # of the comments that React puts around a fallback, such as "Loading..."
    while (node := slot.next_sibling) is not None and slot.parent is not None:
        if isinstance(node, CommentNode):
            mark = node.data or ""
            if (depth := depth + mark.startswith("$") - (mark == "/$")) < 0:
                return
        slot.parent.remove_child(node)
