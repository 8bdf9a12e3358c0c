"""The kinds of source, by recipe key."""

from corpus_assets.plugins import Plugins
from corpus_assets.sources.pieces import Source

SOURCES: Plugins[type[Source]] = Plugins("corpus_assets.sources.kinds")
