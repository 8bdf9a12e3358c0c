"""Chooses the blocks that are a page's main text.

An extractor's own text is never stored, since it loses characters and parts of lists. It is a vote:
it shows where the main text lies. The box that holds the most of that is then kept whole, less its
furniture (menus, adverts, bylines) and its readers' comments.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, islice

from corpus_assets.sources.crawl.blocks import HEADINGS, Block, Box, blocks_of
from corpus_assets.sources.crawl.names import kind_named
from corpus_assets.sources.crawl.tags import Tags

PROSE = 80  # bytes outside links, from which a block reads as a sentence
LINKS = 0.8  # the share of its text in links, from which a block or a list is navigation
LEAST = 300  # bytes of a box that may pass for the whole main text

_TEXT = HEADINGS | {"p", "li", "dt", "dd", "tr", "pre", "blockquote", "caption", "summary"}
_GROUPS = ("ul", "ol", "dl", "table")
_FURNITURE_TAGS = ("nav", "aside", "footer", "form", "menu")
_FURNITURE_ROLE = re.compile(' role="(navigation|banner|complementary|contentinfo|dialog|search)"')
_COMMENT = re.compile(r' item(prop="comment|type="https?://schema.org/(User)?Comments?)"')
_LABEL = re.compile(r"(?i)advert(isement)?|sponsored( links)?|read more|share( this)?")
_POST = re.compile(r"message|postbody|post_|posting")
_DIGITS = re.compile(r"\d+")
_NOT_LETTERS = re.compile(r"[\W\d_]+")


def main_text(tags: Tags, extracted: str | None, is_forum: bool = False) -> str:
    """Return the main text, a block to a line. With no extractor's text, every block has a vote."""
    page = _Page(tags, extracted)
    page.remove_furniture(is_forum)
    page.judge_blocks()
    return "\n".join(block.marker + block.text for block in page.chosen())


class _Page:
    def __init__(self, tags: Tags, extracted: str | None) -> None:
        blocks, self._boxes = blocks_of(tags)
        self._tags, self._blocks = tags, blocks
        if all(len(block.text) - block.linked < PROSE // 2 for block in blocks):
            for block in blocks:  # a link that was never closed may hold the whole text
                block.linked *= len(block.text) < PROSE
        self._sizes = [_unlinked_bytes(block) for block in blocks]
        self._votes = [True] * len(blocks) if extracted is None else _votes(blocks, extracted)
        self._free = [bool(block.text) for block in blocks]  # of furniture
        self._kept = [False] * len(blocks)
        self._links: list[Box] = []  # the lists and tables that are all links
        size = _summed(self._sizes)
        marked = (
            b
            for b in self._boxes
            if b.tag == "main" or ' role="main"' in tags.attributes[b.element]
        )
        self._marked = next((box for box in marked if size(box) >= PROSE), self._boxes[-1])

    def remove_furniture(self, is_forum: bool) -> None:
        """Mark what is hidden, the comments and the furniture, unless they are all there is.

        A box with most of the page's prose is no furniture, whatever it is called. Comments may
        well be longer than their article, so they stay only where they are the posts of a thread.
        """
        sized = zip(self._sizes, self._votes, strict=True)
        weights = [(size if size >= PROSE else size / 50) * (1 if v else 0.2) for size, v in sized]
        roles = [(b, role) for b in self._boxes if (role := _role(self._tags, b, self._blocks))]
        for kind, most in (("hidden", 0.9), ("comments", 1), ("furniture", 0.5)):
            within, total = _summed(weights), sum(weights)
            found = [box for box, role in roles if role == kind]
            if kind == "comments" and (is_forum or self._opens_with(found, roles)):
                continue
            for box in found:
                is_minor = within(box) <= (0.99 if box.tag == "footer" else most) * total
                if kind == "comments" or is_minor or self._is_outside(box):
                    self._free[box.start : box.stop] = [False] * (box.stop - box.start)
                    weights[box.start : box.stop] = [0] * (box.stop - box.start)

    def _is_outside(self, box: Box) -> bool:
        """Tell whether a box has nothing in common with the one that the page marks as main."""
        return box.stop <= self._marked.start or box.start >= self._marked.stop

    def _opens_with(self, comments: list[Box], roles: list[tuple[Box, str]]) -> bool:
        """Tell whether no article comes before a page's comments."""
        size = _summed(self._sizes)
        first = min((box.start for box in comments if size(box) >= PROSE // 2), default=None)
        if first is None:
            return False
        aside = {at for box, _ in roles if box.stop <= first for at in range(box.start, box.stop)}
        return not any(
            self._sizes[at] >= (PROSE // 4 if self._blocks[at].box.tag == "p" else PROSE)
            for at in range(first)
            if at not in aside and self._blocks[at].box.tag not in HEADINGS
        )

    def judge_blocks(self) -> None:
        """Mark the blocks that would be kept, were they in the main box."""
        blocks, kept, free = self._blocks, self._kept, self._free
        if not any(self._is_prose(at) and self._votes[at] for at in range(len(blocks))):
            self._votes = [v or s >= PROSE for v, s in zip(self._votes, self._sizes, strict=True)]
        for at, block in enumerate(blocks):
            text, tag = block.text, block.box.tag
            if not free[at] or block.is_code:
                kept[at] = free[at]
            elif block.linked > LINKS * len(text):
                is_cited = tag == "p" and (text.startswith("http") or text.endswith((".", "。")))
                is_own = (tag in HEADINGS or is_cited) and block.box.kind != "card"
                kept[at] = is_own or self._is_introduced(at)
            elif not _LABEL.fullmatch(text):
                is_sentence = self._sizes[at] >= PROSE or text.endswith(tuple(".!?。！？"))
                kept[at] = tag in _TEXT or self._votes[at] or is_sentence or text[0] in "$\\"
        size, linked = _summed([len(b.text) for b in blocks]), _summed([b.linked for b in blocks])
        for box in self._boxes:  # a list or a table stays or goes as one
            if box.tag in _GROUPS and not _is_layout(box, blocks):
                stays = linked(box) <= LINKS * size(box) or self._is_introduced(box.start)
                kept[box.start : box.stop] = [stays and f for f in free[box.start : box.stop]]
                self._links += [] if stays else [box]

    def _is_prose(self, at: int) -> bool:
        return self._free[at] and self._sizes[at] >= PROSE

    def _is_introduced(self, at: int) -> bool:
        """Tell whether a sentence that ends in a colon leads to a block."""
        if not at or not self._kept[at - 1] or self._sizes[at - 1] < 12:
            return False
        lead = self._blocks[at - 1]
        return lead.box.tag not in HEADINGS and lead.text.endswith((":", "："))

    def chosen(self) -> list[Block]:
        """Return the kept blocks of the main box, under their title."""
        blocks, kept, main = self._blocks, self._kept, self._main_box()
        prose = [at for at in range(main.start, main.stop) if kept[at] and self._is_prose(at)]
        holders = {blocks[at].box.parent for at in prose}
        for box in self._links:  # such a list is of the text if it stands among its paragraphs
            is_after = box.parent in holders and prose[0] < box.start < main.stop
            if is_after and (box.start < prose[-1] or blocks[box.start - 1].box.tag in HEADINGS):
                kept[box.start : box.stop] = self._free[box.start : box.stop]
        for at in range(prose[0], prose[-1]) if prose else ():  # and so is any short line there
            if not (kept[at] or blocks[at].linked or _LABEL.fullmatch(blocks[at].text)):
                kept[at] = self._free[at]
        chosen = [at for at in range(main.start, main.stop) if kept[at]]
        titles = [at for at in range(main.stop) if kept[at] and blocks[at].box.tag == "h1"]
        if titles and titles[-1] < main.start:
            title, head = titles[-1], blocks[titles[-1]].box.parent
            leads = (at for at in range(title, main.start) if blocks[at].box.parent is head)
            chosen[:0] = [
                title,
                *(at for at in leads if at > title and kept[at] and self._is_prose(at)),
            ]
        while len(chosen) > 1 and blocks[last := chosen[-1]].box.tag in HEADINGS:
            if last + 1 == len(blocks):
                break
            chosen.pop()  # what it headed is gone
        return [blocks[at] for at in chosen]

    def _main_box(self) -> Box:
        """Return the box that is richest in voted text, or the whole of which that is a part."""
        judged = zip(self._blocks, self._sizes, self._votes, self._kept, strict=True)
        worth = [
            (size - 20 * (block.box.tag not in _TEXT)) * vote
            if is_kept
            else -min(len(block.text) or 100, 100)
            for block, size, vote, is_kept in judged
        ]
        text = _summed([size * kept for size, kept in zip(self._sizes, self._kept, strict=True)])
        box = max(reversed(self._boxes), key=_summed(worth))
        if self._is_outside(box) and text(box) < 3 * LEAST and text(self._marked):
            box = self._marked
        main, start, stop, is_in_article = box, box.start, box.stop, False
        while (parent := box.parent) is not None:
            if not is_in_article and (box.tag == "article" or box is self._marked):
                main, is_in_article = box, True
            is_part = box.tag in _TEXT or box.tag in _GROUPS
            if box is main and (is_part or (text(box) < LEAST and not is_in_article)):
                main = parent
            for twin in filter(text, self._twins(box)):
                start, stop = min(start, twin.start), max(stop, twin.stop)
            box = parent
        while main.parent is not None and not main.start <= start <= stop <= main.stop:
            main = main.parent
        return main

    def _twins(self, box: Box) -> Iterator[Box]:
        """Yield the boxes that are built like one: the other posts, or parts of an article."""
        tags = self._tags

        def name(element: int) -> str:
            names = tags.get(element, "class") or _DIGITS.sub("", tags.get(element, "id") or "")
            return " ".join([tags.names[element], *names.split()[:1]])

        if (own := name(box.element)) == box.tag != "section":
            return
        inner, is_post = set(map(name, tags.children(box.element))), _POST.search(own)
        for other in self._boxes:
            is_near = other.tag == box.tag and (is_post or other.parent is box.parent)
            if not is_near or other is box or name(other.element) != own:
                continue
            if (
                is_post
                or not inner
                or not inner.isdisjoint(map(name, tags.children(other.element)))
            ):
                yield other


def _unlinked_bytes(block: Block) -> int:
    size = len(block.text)
    return max(size - block.linked, 0) * len(block.text.encode()) // size if size else 0


def _summed(values: Sequence[float]) -> Callable[[Box], float]:
    sums = [0, *accumulate(values)]
    return lambda box: sums[box.stop] - sums[box.start]


def _votes(blocks: list[Block], extracted: str) -> list[bool]:
    """Tell for each block whether the extractor has a line that begins or ends as it does."""
    lines = set(map(str.strip, extracted.split("\n")))
    own = [block.text.lstrip("`\n").partition("\n")[0] for block in blocks]
    others = {end for line in lines.difference(own) for end in _ends(line)} - {""}
    return [
        line in lines or (len(line) > 20 and not others.isdisjoint(_ends(line))) for line in own
    ]


def _ends(line: str) -> Iterator[str]:
    if line := unicodedata.normalize("NFC", line):
        yield (head := _NOT_LETTERS.sub("", line[:40]))[:16]
        yield (_NOT_LETTERS.sub("", line[-40:]) if len(line) > 40 else head)[-16:]


def _is_layout(box: Box, blocks: list[Block]) -> bool:
    """Tell whether a table lays out the page, and so is no unit of its text."""
    if box.tag != "table":
        return False
    return not any(b.box.tag == "tr" for b in blocks[box.start : min(box.start + 3, box.stop)])


def _role(tags: Tags, box: Box, blocks: list[Block]) -> str | None:
    """Return whether a box is hidden, comments or furniture, by its tag, role, classes or id."""
    element, kind = box.element, box.kind
    if kind == "hidden":
        return kind
    if _COMMENT.search(tags.attributes[element]):
        return "comments"
    if kind == "furniture" and box.tag in ("ul", "ol") and blocks[box.start].text:
        return kind if next(tags.find(element, "a", "button"), None) else None
    if kind == "content" or box.tag in ("body", "main", "pre", "tr", "h1"):
        return None
    if kind not in ("comments", "furniture"):
        if box.tag in _FURNITURE_TAGS or _FURNITURE_ROLE.search(tags.attributes[element]):
            return None if box.parent and box.parent.tag == "blockquote" else "furniture"
        kind = kind_named(name) if (name := tags.get(element, "id")) else ""
        if kind not in ("comments", "furniture") or _is_anchor(tags, box, blocks[box.start]):
            return None
    inner = tags.names[element : tags.ends[element]]
    return None if ("h1" if kind == "comments" else "pre") in inner else kind


def _is_anchor(tags: Tags, box: Box, first: Block) -> bool:
    """Tell whether an id only marks a part of the text that is about comments, cookies or menus."""
    element = box.element
    is_comments = kind_named(name := tags.get(element, "id") or "") == "comments"
    if box.tag in _TEXT or (box.tag in (*_GROUPS, "section") and not is_comments):
        return not (is_comments and name[-1].isdigit())
    if first.box.tag not in HEADINGS or tags.has(element, frozenset(["form", "time"])):
        return False
    inner = islice(tags.find(element, box.tag, "div", "li", "article"), 1, None)
    names = (f"{tags.get(at, 'class')} {tags.get(at, 'id')}" for at in inner)
    if is_comments and "comments" in map(kind_named, names):
        return False
    slug, title = (_NOT_LETTERS.sub("", each).lower() for each in (name, first.text))
    if slug in title and slug not in ("comment", "comments"):
        return True
    beside = tags.beside(element)
    paragraphs = [at is not None and tags.names[at] == "p" for at in beside]
    if all(paragraphs) if is_comments else any(paragraphs):
        return True
    style = tags.get(element, "class")
    return (box.tag == "section" or style is not None) and any(  # it is one of several sections
        each is not None
        and (tags.names[each], tags.get(each, "class")) == (box.tag, style)
        and any(tags.names[child] in HEADINGS for child in islice(tags.children(each), 3))
        for each in (*beside, tags.parents[element])
    )
