"""Reads an EPUB: the chapters of its spine, in order."""

import posixpath
from urllib.parse import unquote

from corpus_assets.sources.crawl import charsets
from corpus_assets.sources.crawl import markup as _parser  # noqa: F401 - loaded before the fork
from corpus_assets.sources.crawl.responses import Page
from corpus_assets.sources.documents import package
from corpus_assets.sources.documents.document import Document, locked
from corpus_assets.sources.documents.markup import whole_text


def parse(content: bytes) -> Document:
    with package.opened(content) as archive:
        (root, *_) = package.tree(archive.read("META-INF/container.xml")).iter("{*}rootfile")
        index = package.tree(archive.read(path := root.get("full-path") or ""))
        items = {item.get("id"): item for item in index.iter("{*}item")}
        spine = (items[each.get("idref")] for each in index.iter("{*}itemref"))
        names = [
            posixpath.normpath(posixpath.join(path, "..", unquote(item.get("href") or "")))
            for item in spine
            if "html" in (item.get("media-type") or "")
            and "nav" not in (item.get("properties") or "").split()
        ]
        if "META-INF/encryption.xml" in archive.namelist():  # fonts alone are often obscured
            sealed = package.tree(archive.read("META-INF/encryption.xml")).iter(
                "{*}CipherReference"
            )
            if any(unquote(each.get("URI") or "") in names for each in sealed):
                raise locked()
        chapters = (charsets.decoded(Page(archive.read(n), None)) for n in dict.fromkeys(names))
        return Document(
            "\n\n".join(filter(None, map(whole_text, chapters))), package.title_in(index)
        )
