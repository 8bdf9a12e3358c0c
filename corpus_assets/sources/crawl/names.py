"""What the classes and ids of a page's elements say of them."""

import re
from functools import lru_cache

_SHOWN = re.compile(
    r"(?P<formula>katex|mwe-math-element)"
    r"|(?P<drawn>MathJax(?:_Preview|_Display|_CHTML|_SVG)?)"
    r"|(?P<silent>sr-only|visually-?hidden|screen-reader-\w+|material-(?:icons|symbols)\S*"
    r"|headerlink|hash-link|copiable-link|mw-editsection|viewcode-link|ttc"
    r"|linenos?|linenodiv|line-number(?:s-rows)?|lnt|gutter|blob-num|crayon-nums|hljs-ln-numbers)"
    r"|(?P<code>fragment|syntaxhighlighter|js-file-line-container|crayon-pre|cm-content)"
    r"|(?P<furniture>(?:message-|user)?signature(?:container)?|postprofile|message-user)"
    r"|(?P<hidden>hidden|hide|is-hidden|d-none)"
    r"|(?P<wide>(?:d-)?(?:sm|md|lg|xl)[:-](?:block|flex|inline\S*|grid|table\S*))"
)
_STYLED = re.compile(
    r"(?P<hidden>display\s*:\s*none|visibility\s*:\s*hidden)|(?P<spaced>white-space\s*:\s*pre)"
    r"|vertical-align\s*:\s*(?:(?P<sup>super)|(?P<sub>sub))"
)
_ROLES = re.compile(
    r"(?P<content>footnotes?|admonition|embed)"
    r"|(?P<comments>comments?|comments?(?:list|area)|disqus|respond|kommentare?|comentarios?)"
    r"|(?P<furniture>nav(?:bar|igation|header|footer|box)?|menu|breadcrumbs?|pagination|pager"
    r"|toolbar|(?:sphinx)?sidebar|footer|masthead|copyright|cookies?|consent|modal|popup|login"
    r"|signup|ads?|advert\w*|sponsor\w*|promo|banner|newsletter|subscribe|outbrain|taboola"
    r"|share|sharing|sharedaddy|social|related\w*|recommended|trending|popular|teaser|noprint"
    r"|byline|author|bio|meta|tags|timestamp|caption|credits?|gallery|slideshow)"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_OF_STATE = ("tag", "category", "has", "with", "no", "is", "show", "topic", "language")
_FIRST = ("formula", "drawn", "silent", "code", "hidden", "content", "comments", "furniture")


@lru_cache(1 << 12)
def kind_of(names: str) -> str:
    """Return how an element with these classes is shown, or else its role, or else nothing."""
    kinds = {kind for name in names.split() for kind in _kinds(name)}
    if "wide" in kinds:  # so it is hidden on narrow screens only
        kinds.discard("hidden")
    return next((kind for kind in _FIRST if kind in kinds), "") if kinds else ""


@lru_cache(1 << 12)
def _kinds(name: str) -> tuple[str, ...]:
    if shown := _SHOWN.fullmatch(name):
        return (shown.lastgroup or "",)
    words = _WORD.findall(name)
    if len(words) > 1 and words[0] in _OF_STATE:  # as in "has-sidebar"
        return ()
    return tuple(role.lastgroup or "" for word in words if (role := _ROLES.fullmatch(word.lower())))


def kind_by_style(style: str) -> str:
    return (found.lastgroup or "") if (found := _STYLED.search(style.lower())) else ""
