"""A pack's folder in a dataset repository of the Hugging Face Hub.

The Hub lists every file's hash, and keeps large files that were sent but not committed, so an
interrupted upload sends none of them again. Files are committed in batches, as commits are limited.
"""

import hashlib
import logging
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import httpx2
from huggingface_hub import CommitOperationAdd, HfApi, RepoFile, RepoFolder, errors

from corpus_assets.errors import DataError, RecipeError
from corpus_assets.packs.files import LATEST
from corpus_assets.packs.manifest import CARD_FILE
from corpus_assets.packs.pack import Pack
from corpus_assets.packs.places import pointed_at, pointer, rows_file
from corpus_assets.publishing.destination import RESUME, Destination, PackFile
from corpus_assets.publishing.root_card import root_card, without_license
from corpus_assets.publishing.serving import describe_rows

FILES_A_COMMIT = 100
SMALL_BYTES = 10 << 20  # the Hub stores any larger file apart from the commit
DATASET = "dataset"
LOG_IN = 'Log in with "hf auth login", or set HF_TOKEN, with a token that may write there.'
# hf_xet raises ConnectionError for any refusal, and has the status only in its message.
_XET_STATUS = re.compile(r"HTTP status \w+ error \((\d{3})")

log = logging.getLogger(__name__)


class HubFolder(Destination):
    def __init__(self, url: str, repository: str, folder: str, public: bool) -> None:
        super().__init__(url)
        self._api, self._repository, self._folder = HfApi(), repository, folder
        self._public = public

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except errors.OfflineModeIsEnabled as error:
            raise DataError(f"{self.url}: HF_HUB_OFFLINE is set. Unset it to publish.") from error
        except errors.HFValidationError as error:
            raise RecipeError(f"{self.url}: {error}") from error
        except (errors.HfHubHTTPError, httpx2.HTTPError, RuntimeError, ConnectionError) as error:
            # A failed upload of a large file comes wrapped.
            cause = (error.__cause__ if isinstance(error, RuntimeError) else None) or error
            if isinstance(cause, errors.HfHubHTTPError):
                status = cause.response.status_code
                said = f" ({cause.server_message})" if cause.server_message else ""
            elif found := _XET_STATUS.search(str(cause)):
                status, said = int(found[1]), ""
            else:
                raise DataError(
                    f"{self.url}: the upload failed ({type(cause).__name__}). "
                    f"Check the network. {RESUME}"
                ) from error
            advice = f"The login was refused. {LOG_IN}" if status in (401, 403) else RESUME
            raise DataError(f"{self.url}: HTTP {status}{said}. {advice}") from error

    def prepare(self) -> None:
        api, name = self._api, self._repository
        api.create_repo(name, repo_type=DATASET, private=not self._public, exist_ok=True)
        is_private = api.dataset_info(name).private
        if not is_private and not self._public:
            raise DataError(
                f"The dataset {name} is public, so anyone could read this pack. If that is meant, "
                'pass --public, or set "public: true" beside the URL. Else name another dataset.'
            )
        if is_private and self._public:
            log.warning("The dataset %s is private, and stays so. Its settings change that.", name)

    def lacking(self, files: Sequence[PackFile]) -> list[PackFile]:
        entries = self._tree(self._folder, recursive=True)
        listed = {entry.path: entry for entry in entries if isinstance(entry, RepoFile)}
        return [file for file in files if not _is_same(listed.get(self._path(file)), file)]

    def neighbours(self) -> list[str]:
        entries = self._tree(self._folder.rpartition("/")[0], recursive=False)
        return [entry.path.rpartition("/")[2] for entry in entries]

    def read(self, name: str) -> bytes | None:
        return self._read(f"{self._folder}/{name}")

    def _beside(self, name: str) -> str:
        return posixpath.join(posixpath.dirname(self._folder), name)

    def newest(self) -> str | None:
        content = self._read(self._beside(LATEST))
        return pointed_at(content, self.url.rpartition("/")[0]) if content else None

    def point(self, pack: Pack, moves: bool) -> None:
        """One commit moves the pointer and, at a dataset's root, the card that `datasets` reads."""
        pack_id = pack.manifest.id
        files = {rows_file(pack_id): describe_rows(pack)}
        if moves:
            files[LATEST] = pointer(pack_id)
        if moves and self._folder == pack_id:
            before = self.newest()
            former = self._read(f"{before}/{CARD_FILE}") if before else None
            if card := root_card(pack, self._read(CARD_FILE), former):
                files[CARD_FILE] = card
            else:
                log.warning(
                    "The card of %s names data files of its own, so it stays as it is, and a bare "
                    "load_dataset does not read this pack.",
                    self._repository,
                )
        message = f"Point to {self._folder}" if moves else f"Count {self._folder}"
        try:
            self._commit_beside(files, message)
        except ValueError:  # the Hub takes only the licences of its own list as a card's tag
            if CARD_FILE not in files:
                raise
            self._commit_beside(files | {CARD_FILE: without_license(files[CARD_FILE])}, message)

    def _commit_beside(self, files: dict[str, bytes], message: str) -> None:
        added = [CommitOperationAdd(self._beside(name), content) for name, content in files.items()]
        self._api.create_commit(self._repository, added, commit_message=message, repo_type=DATASET)

    def _read(self, path: str) -> bytes | None:
        try:
            fetched = self._api.hf_hub_download(self._repository, path, repo_type=DATASET)
        except errors.EntryNotFoundError:
            return None
        return Path(fetched).read_bytes()

    def _tree(self, folder: str, recursive: bool) -> list[RepoFile | RepoFolder]:
        entries = self._api.list_repo_tree(
            self._repository, folder or None, recursive=recursive, repo_type=DATASET
        )
        try:
            return list(entries)
        except (errors.EntryNotFoundError, errors.RevisionNotFoundError):
            return []
        except errors.RepositoryNotFoundError as error:
            if error.response.status_code != 404:  # else it may be there, for another login
                raise
            return []

    def upload(self, files: Iterable[PackFile]) -> None:
        left = iter(files)
        sent: list[PackFile] = []
        while batch := [(file, self._send(file)) for file in islice(left, FILES_A_COMMIT)]:
            named = batch[0][0].name if len(batch) == 1 else f"{len(batch)} files"
            self._api.create_commit(
                self._repository,
                [addition for _, addition in batch],
                commit_message=f"Add {named} to {self._folder}",
                repo_type=DATASET,
            )
            sent += [file for file, _ in batch]
        # The Hub silently leaves out what a repository's .gitignore names.
        if sent and (ignored := self.lacking(sent)):
            raise DataError(
                f"{self.url}: the Hub did not take {ignored[0].name}. Does the repository's "
                ".gitignore name it?"
            )

    def _path(self, file: PackFile) -> str:
        return f"{self._folder}/{file.name}"

    def _send(self, file: PackFile) -> CommitOperationAdd:
        # The commit reads a small file again, by when a fetched one may have left the cache.
        content = file.path.read_bytes() if file.size < SMALL_BYTES else os.fspath(file.path)
        addition = CommitOperationAdd(self._path(file), content)
        self._api.preupload_lfs_files(self._repository, [addition], repo_type=DATASET)
        return addition


def _is_same(entry: RepoFile | None, file: PackFile) -> bool:
    if entry is None or entry.size != file.size:
        return False
    if entry.lfs is not None:
        return entry.lfs.sha256 == file.sha256
    # A small file is known by its hash as a git blob.
    with file.path.open("rb") as stream:
        blob = hashlib.sha1(b"blob %d\0" % file.size, usedforsecurity=False)
        return hashlib.file_digest(stream, lambda: blob).hexdigest() == entry.blob_id
