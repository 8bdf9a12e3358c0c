"""The libraries of the extra `crawl`, which are imported only where a crawl is read."""

import warnings
from functools import cache
from importlib import metadata
from typing import Literal

Extractor = Literal["resiliparse", "trafilatura"]
VERSION = 3
"""Of all that turns a crawl's bytes into rows, besides the libraries."""

# Of trafilatura's downloader, which is never used.
warnings.filterwarnings("ignore", "SOCKS support", module=r"urllib3\.contrib\.socks")


@cache
def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def identity(extractor: Extractor | None) -> list[object]:
    """For a fingerprint. Resiliparse parses every page, whichever extractor is used."""
    used = ["resiliparse"] * bool(extractor) + ["trafilatura", "lxml"] * (
        extractor == "trafilatura"
    )
    return [VERSION, *([package, _version(package)] for package in used)]
