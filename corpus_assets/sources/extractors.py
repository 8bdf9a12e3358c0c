"""The libraries of the extras `crawl` and `documents`, which are imported only where needed."""

import warnings
from functools import cache
from importlib import metadata
from typing import Literal

Extractor = Literal["resiliparse", "trafilatura"]
VERSION = 4
"""Of all that turns a crawl's bytes into rows, besides the libraries."""
DOCUMENTS_VERSION = 2
"""Of `sources/documents/` and the readers that use it. Those use `crawl/blocks.py` too."""

# Of trafilatura's downloader, which is never used.
warnings.filterwarnings("ignore", "SOCKS support", module=r"urllib3\.contrib\.socks")


@cache
def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def of_documents() -> list[object]:
    """List what decides the text of documents, for a fingerprint."""
    used = ("firecrawl-anydoc", "pypdfium2", "python-calamine")
    return [DOCUMENTS_VERSION, *identity("resiliparse"), *([name, _version(name)] for name in used)]


def identity(extractor: Extractor | None) -> list[object]:
    """For a fingerprint. Resiliparse parses every page, whichever extractor is used."""
    used = ["resiliparse"] * bool(extractor) + ["trafilatura", "lxml"] * (
        extractor == "trafilatura"
    )
    return [VERSION, *([package, _version(package)] for package in used)]
