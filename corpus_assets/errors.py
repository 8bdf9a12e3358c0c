"""The errors of a build. Those that a reader of packs raises too are defined with it."""

from corpus_assets.packs.bucket import url_of
from corpus_assets.packs.errors import CorpusError, DataError, suggest

__all__ = ["CorpusError", "DataError", "RecipeError", "require_local", "suggest"]


class RecipeError(CorpusError):
    """The recipe or the command line is wrong."""

    exit_status = 2


def require_local(path: object, what: str) -> None:
    """Refuse a URL where a path belongs."""
    if url := url_of(path):
        scheme = url.partition(":")[0]
        raise RecipeError(
            f'{what} takes a path on this machine, and "{scheme}://…" is a URL. Name a local path. '
            'A source reads URLs by "files", and a pack is uploaded by "publish".'
        )
