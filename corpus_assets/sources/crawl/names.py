"""What the classes, id and style of a page's element say of it."""

import re
from functools import lru_cache

_ATTRIBUTE = re.compile(r' (class|style|hidden)="([^"]*)')
_SHOWN = re.compile(
    r"(?P<formula>katex|mwe-math-element)"
    r"|(?P<drawn>MathJax(?:_Preview|_Display|_CHTML|_SVG)?)"
    r"|(?P<silent>sr-only|visually-?hidden|screen-reader-\w+|material-(?:icons|symbols)\S*"
    r"|headerlink|hash-link|copiable-link|mw-editsection|mw-cite-backlink|viewcode-link|ttc"
    r"|linenos?|linenodiv|line-numbers-rows|line-number|lnt|blob-num|crayon-nums|hljs-ln-numbers)"
    r"|(?P<code>fragment|syntaxhighlighter|js-file-line-container|crayon-pre|cm-content)"
    r"|(?P<furniture>(?:message-|user)?signature(?:container)?|postprofile|message-user)"
    r"|(?P<sup>sup|superscript)|(?P<sub>subscript)"
    r"|(?P<line>line|token-line|code-line)"
    r"|(?P<hidden>hidden|hide|is-hidden|d-none)"
    r"|(?P<wide>(?:d-)?(?:sm|md|lg|xl)[:-](?:block|flex|inline\S*|grid|table\S*))"
)
_STYLED = re.compile(
    r"(?P<hidden>display\s*:\s*none|visibility\s*:\s*hidden)|(?P<spaced>white-space\s*:\s*pre)"
    r"|vertical-align\s*:\s*(?:(?P<sup>super)|(?P<sub>sub))"
)
_WORDS = {
    "content": "footnote footnotes admonition embed callout note warning",
    "comments": "comment comments commentlist commentslist disqus respond kommentare comentarios",
    "furniture": """nav navbar navigation navheader navfooter navbox menu breadcrumb breadcrumbs
        pagination pager toolbar sidebar sphinxsidebar footer masthead copyright cookie cookies
        consent modal popup login signup ad ads advert advertisement sponsor sponsored promo banner
        newsletter subscribe outbrain taboola share sharing sharedaddy social related relatedposts
        recommended trending popular teaser noprint byline author bio meta tags timestamp caption
        credit gallery slideshow toc""",
}
_ROLES = {word: role for role, words in _WORDS.items() for word in words.split()}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_OF_STATE = ("tag", "category", "has", "with", "no", "is", "show", "topic", "language")
_ORDER = ("formula", "drawn", "silent", "code", "hidden", "sup", "sub", *_WORDS, "line")


@lru_cache(1 << 10)
def kind_of(attributes: str) -> str:
    """Return how an element is shown, or else its role, or else nothing."""
    kind = ""
    for name, value in _ATTRIBUTE.findall(attributes):
        if name == "class":
            is_gutter = value == "gutter" and attributes.startswith("td ")  # of line numbers
            kind = "silent" if is_gutter else kind or kind_named(value)
        elif name == "style" and (found := _STYLED.search(value.lower())):
            kind = found.lastgroup or ""
        elif name == "hidden" and value != "until-found":
            return "hidden"
    return kind or "block" * ("display:block" in attributes.replace(": ", ":"))


def kind_named(names: str) -> str:
    """Return the kind that some classes, or an id, stand for."""
    if not (kinds := sum(map(_kinds, names.split()), ())):
        return ""
    # What is shown on wide screens is hidden on narrow ones only.
    return next((k for k in _ORDER if k in kinds and (k != "hidden" or "wide" not in kinds)), "")


@lru_cache(1 << 12)
def _kinds(name: str) -> tuple[str, ...]:
    if shown := _SHOWN.fullmatch(name):
        return (shown.lastgroup or "",)
    words = _WORD.findall(name)
    if len(words) > 1 and words[0] in _OF_STATE:  # as in "has-sidebar"
        return ()
    return tuple(filter(None, map(_ROLES.get, map(str.lower, words))))
