"""One commit of a dataset on the Hub: its pin, and its listing, which is fetched once."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from json import JSONDecodeError
from typing import Any, TypeVar

from corpus_assets.errors import DataError
from corpus_assets.sources.io.cards import CARD
from corpus_assets.sources.pieces import Listing, Piece
from corpus_assets.sources.reader import ReadOptions
from corpus_assets.sources.remote.file import RemoteFile, remembered
from corpus_assets.sources.remote.hub.repository import Repository
from corpus_assets.sources.remote.pieces import remote_pieces
from corpus_assets.sources.remote.retries import TransientError, raise_if_passing, with_retries

LOCK_SECTION = "datasets"

T = TypeVar("T")


def pin_name(name: str, revision: str | None) -> str:
    return f"{name}@{revision or 'main'}"


class OnHub(Repository):
    def __init__(self, name: str, revision: str | None, listing: Listing) -> None:
        super().__init__(name, listing)
        self.revision = revision
        self._files: dict[str, list[Any]] = {}
        self._folders: dict[str, dict[str, list[Any]]] = {}
        self.commit = listing.lock.pinned(LOCK_SECTION, pin_name(name, revision), self._pin)[
            "commit"
        ]

    def identity(self) -> object:
        return [self.name, self.commit]

    def paths(self, folder: str = "") -> Collection[str]:
        if folder not in self._folders:
            about = ["tree", self.identity(), folder]
            self._folders[folder] = remembered(
                self.listing.remote, about, lambda: self._tree(folder)
            )
            self._files |= self._folders[folder]
        return self._folders[folder].keys()

    def file(self, path: str, name: str | None = None) -> RemoteFile:
        dataset = self.name if "/" in self.name else f"/{self.name}"
        return RemoteFile(
            name or path, "hub", f"{dataset}/{self.commit}/{path}", *self._files[path]
        )

    def content(self, path: str) -> bytes:
        from corpus_assets.sources.remote.stream import RemoteStream

        with RemoteStream(self.file(path)) as stream:
            return stream.read()

    def card_at(self, path: str) -> bytes:
        def fetch() -> str:  # without a listing of every file, which may take minutes
            self._files |= self._tree("", is_deep=False) if "" not in self._folders else {}
            return self.content(CARD).decode(errors="replace") if CARD in self._files else ""

        about = ["card", self.identity()]
        return remembered(self.listing.remote, about, fetch).encode() if path == CARD else b""

    def pieces(self, paths: Sequence[str], options: ReadOptions) -> list[Piece]:
        return remote_pieces([self.file(path) for path in paths], options, self.listing)

    def _pin(self) -> dict[str, str]:
        from huggingface_hub import HfApi

        from corpus_assets.sources.remote.web import TIMEOUT

        api = HfApi(library_name="corpus-assets")
        info = self._ask(
            lambda: api.dataset_info(self.name, revision=self.revision, timeout=TIMEOUT)
        )
        assert info is not None and info.sha is not None
        named = info.card_data.get("license") if info.card_data else None
        license = ", ".join(named) if isinstance(named, list) else named
        return {"commit": info.sha, **({"license": license} if license else {})}

    def _tree(self, folder: str, is_deep: bool = True) -> dict[str, list[Any]]:
        from huggingface_hub import RepoFile

        files = {}
        for listed in self._entries(folder, is_deep):
            if listed["type"] == "file":
                entry = RepoFile(**listed)  # type: ignore[no-untyped-call]
                if re.search(r"^/|(^|/)\.\.(/|$)", entry.path):
                    raise DataError(f"The listing of {self.name} has a path that leaves it.")
                # The id of a large file's pointer stands in for a hash that the Hub hides.
                digest = entry.lfs.sha256 if entry.lfs else None
                version = f"git:{entry.blob_id}" if digest is None else f"sha256:{digest}"
                hidden = digest is not None and not digest.isalnum()
                files[entry.path] = [entry.size, f"pointer:-{entry.blob_id}" if hidden else version]
        return dict(sorted(files.items()))

    def _entries(self, folder: str, is_deep: bool) -> Iterator[dict[str, Any]]:
        """As `list_repo_tree` would, but that takes no timeout, and hangs on a silent server."""
        from corpus_assets.sources.remote.web import tree_page

        query, is_first = f"recursive={is_deep}&expand=false".lower(), True
        while query:
            page = self._ask(partial(tree_page, self.name, self.commit, folder, query))
            if page is None and is_first:
                return
            if page is None:
                raise DataError(f"The listing of {self.name} broke off. Build again.")
            (entries, query), is_first = page, False
            yield from entries

    def _ask(self, question: Callable[[], T]) -> T | None:
        """None where the folder that it asks about is not there."""
        from huggingface_hub.errors import HfHubHTTPError

        from corpus_assets.sources.remote import web

        def attempt() -> T | None:
            try:
                with web.network_errors():
                    return question()
            except JSONDecodeError:
                raise TransientError(
                    "its answer is not JSON, as when a proxy wants a login"
                ) from None
            except HfHubHTTPError as error:
                status, headers = error.response.status_code, error.response.headers
            raise_if_passing(status, headers)
            if (code := headers.get("x-error-code")) == "EntryNotFound":
                return None
            if code == "RevisionNotFound":
                wanted = getattr(self, "commit", self.revision)
                raise DataError(
                    f'{self.name} has no revision "{wanted}". Correct it, or where it is the one '
                    'pinned in the lock file, run "corpus build --upgrade".',
                    "revision",
                )
            raise web.hub_refusal(self.name, status, headers)

        web.require_online(self.name)
        return with_retries(web.HUB, f"The listing of {self.name}", attempt)
