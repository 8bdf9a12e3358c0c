"""A parsed page as flat lists, which Python walks several times faster than any library's nodes.

It is cut from the parser's own output, where each tag is closed and each other `<` or `>` escaped.
An element is the index of its start tag.
"""

import re
from collections.abc import Iterator

_COMMENT = re.compile(r"<(?:!--.*?--|\?[^>]*)>", re.DOTALL)
_TAG = re.compile(r"<([^>]*)>")
_VOID_NAMES = """area base basefont bgsound br col embed frame hr img input keygen link meta param
    source track wbr"""
_VOID = {slash + name for name in _VOID_NAMES.split() for slash in ("", "/")}  # closed in MathML
_ESCAPES = (("&nbsp;", "\xa0"), ("&lt;", "<"), ("&gt;", ">"), ("&quot;", '"'), ("&amp;", "&"))


class Tags:
    def __init__(self, markup: str) -> None:
        markup = _COMMENT.sub("", markup)
        parts = markup.replace(">", "<").split("<")
        if len(parts) != 2 * markup.count(">") + 1:  # a broken page has "<" in the name of a tag
            parts = _TAG.split(markup)
        self.attributes = parts[1::2]  # each tag whole
        self.names = [tag.partition(" ")[0] for tag in self.attributes]  # "/" begins an end tag's
        self.texts = parts[2::2]  # what follows each tag, still escaped
        self.ends = ends = list(range(len(self.names)))  # of each element, or itself if it has none
        self.parents = parents = [0] * len(ends)
        parent = depth = deepest = 0
        for at, name in enumerate(self.names):
            if name[0] != "/":
                parents[at] = parent
                if name not in _VOID:
                    parent, depth = at, depth + 1
            elif name not in _VOID:
                if depth > deepest:
                    deepest = depth
                ends[parent], parent, depth = at, parents[parent], depth - 1
        self.depth = deepest

    def get(self, element: int, name: str) -> str | None:
        """Return the value of an attribute."""
        _, found, rest = self.attributes[element].partition(f' {name}="')
        return unescaped(rest[: rest.find('"')]) if found else None

    def children(self, element: int) -> Iterator[int]:
        at = element + 1
        while at < self.ends[element]:
            if self.names[at][0] != "/":
                yield at
            at = self.ends[at] + 1

    def beside(self, element: int) -> tuple[int | None, int | None]:
        """Return the elements just before and after one, within its parent."""
        before, after = element - 1, self.ends[element] + 1
        parent = self.parents[element]
        while before > parent and (self.names[before][0] == "/" or self.parents[before] != parent):
            before -= 1
        return (before if before > parent else None, after if after < self.ends[parent] else None)

    def has(self, element: int, names: frozenset[str]) -> bool:
        """Tell whether an element holds any of some kinds."""
        return not names.isdisjoint(self.names[element + 1 : self.ends[element]])

    def find(self, element: int, *names: str) -> Iterator[int]:
        """Yield an element and those within it, if they are of some kinds."""
        return (at for at in range(element, self.ends[element] + 1) if self.names[at] in names)

    def text(self, element: int) -> str:
        return unescaped("".join(self.texts[element : self.ends[element]]))


def unescaped(text: str) -> str:
    if "&" in text:
        for escape, meant in _ESCAPES:
            text = text.replace(escape, meant)
    return text
