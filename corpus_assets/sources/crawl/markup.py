"""From a page's markup to the tree that a browser would show, within limits on its size."""

import html
import re
from typing import cast

from resiliparse.parse.html import CommentNode, ElementNode, HTMLParserException, HTMLTree

from corpus_assets.sources.crawl.responses import too_complex
from corpus_assets.sources.crawl.tags import Tags

MAX_DEPTH = 512  # as in browsers
MAX_TAGS = 500_000
MAX_ATTRIBUTES = 2000  # of one element; the parser takes time by the square of them
# Work grows with depth times size, so a page may pass one of these two but not both.
DEEP, LARGE = 64, 40_000  # levels, and tags
LONG = 2 * 10**6  # characters of markup, without scripts and styles

_RAW = ("xmp", "plaintext")  # elements whose text the parser writes unescaped
_UNSEEN = "script, style, template, iframe, noembed, noframes, svg, video, audio, select, textarea"
_XHTML = re.compile(r"<\?xml\s|<html[^>]*w3\.org/1999/xhtml|<!doctype[^>]*xhtml", re.IGNORECASE)
_SELF_CLOSED = re.compile(r"<(?!(?i:br|body|html)\b)([a-zA-Z][\w:-]*+)([^<>]*+)(?<=/)>")
_CDATA = re.compile(r"<!\[CDATA\[((?:(?!<!\[CDATA\[|</script|</style).)*?)\]\]>", re.DOTALL)


def parse(markup: str) -> tuple[HTMLTree | None, Tags]:
    """Return a page for an extractor, and the tags of its body.

    An extractor gets no page that is deep, large or long, since its time has no bound there.
    """
    if _has_too_many_tags(markup):
        raise too_complex()
    if _XHTML.search(markup, 0, 1000):
        markup = _SELF_CLOSED.sub(r"<\1\2></\1>", markup)
        if markup.startswith("<?xml"):
            markup = _CDATA.sub(lambda found: html.escape(found[1]), markup)
    try:
        tree = HTMLTree.parse(markup)
    except HTMLParserException:  # it ran out of memory
        raise too_complex() from None
    if (body := tree.body) is None or body.tag != "body":  # as with frames
        return None, Tags("<body></body>")
    _place_streamed(body)
    for element in body.query_selector_all(", ".join([*_RAW, _UNSEEN, "nav"])).values():
        if (tag := element.tag) in _RAW or "math/tex" in (element.get_attribute("type") or ""):
            element.replace_with(_escaped(element, tree))
        elif tag == "nav":  # emptied here, which spares all later steps
            if not element.get_elements_by_tag_name("p").values():
                element.replace_children(cast(ElementNode, tree.create_element("a")))
        else:
            element.remove()
    shown = body.html
    if _has_too_many_tags(shown):  # the parser opens again each tag that was left open
        raise too_complex()
    tags = Tags(shown)
    is_deep, is_large = tags.depth > DEEP, len(tags.names) > LARGE
    if tags.depth > MAX_DEPTH or (is_deep and is_large) or _is_crowded(tags):
        raise too_complex()
    return None if is_deep or is_large or len(shown) > LONG else tree, tags


def _has_too_many_tags(markup: str) -> bool:
    return len(markup) > MAX_TAGS and markup.count("<") > MAX_TAGS


def _is_crowded(tags: Tags) -> bool:
    """Tell whether an element has too many attributes."""
    is_long = max(map(len, tags.attributes)) > MAX_ATTRIBUTES
    return is_long and any(each.count('"') > 2 * MAX_ATTRIBUTES for each in tags.attributes)


def _escaped(element: ElementNode, tree: HTMLTree) -> ElementNode:
    """Return what stands for an element of raw text: a `pre`, or a `math` for MathJax's source."""
    new = cast(ElementNode, tree.create_element("pre" if element.tag in _RAW else "math"))
    new.text = element.text or ""
    if element.tag not in _RAW:
        new["alttext"] = element.text or ""
        new["display"] = "block" * ("display" in element["type"])
    return new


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
