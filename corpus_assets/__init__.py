"""One recipe to packed training shards, as partitioned Dagster assets.

The names here are the whole Python interface. They load on first use, so that a trainer that
calls `open_pack` never imports Dagster.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from corpus_assets.errors import CorpusError, DataError, RecipeError
    from corpus_assets.orchestration.build import build
    from corpus_assets.orchestration.definitions import load_definitions
    from corpus_assets.packs.rows import open_pack
    from corpus_assets.reports.queries.table import documents
    from corpus_assets.streaming.documents import stream

__all__ = [
    "CorpusError",
    "DataError",
    "RecipeError",
    "build",
    "documents",
    "load_definitions",
    "open_pack",
    "stream",
]

_HOMES = {
    "CorpusError": "errors",
    "DataError": "errors",
    "RecipeError": "errors",
    "build": "orchestration.build",
    "documents": "reports.queries.table",
    "load_definitions": "orchestration.definitions",
    "open_pack": "packs.rows",
    "stream": "streaming.documents",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
