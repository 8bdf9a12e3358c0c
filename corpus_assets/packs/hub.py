"""A folder of a dataset on the Hugging Face Hub, as a place to read packs from."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from .errors import DataError

_ADDRESS = re.compile(r"hf://datasets/(\w[\w.-]*/\w[\w.-]*)(?:@([^/]+))?(?:/(.*))?")


@dataclass(frozen=True)
class HubPlace:
    url: str

    def _locate(self, name: str) -> tuple[str, str | None, str]:
        """Give the repository, the revision, and the path there."""
        if not (found := _ADDRESS.fullmatch(self.url)):
            raise DataError('This URL names no dataset. Write "hf://datasets/OWNER/NAME".')
        return found[1], found[2], "/".join(filter(None, [found[3], name]))

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        if not find_spec("huggingface_hub"):
            raise DataError(f'{self.url} needs an extra: pip install "corpus-packs[remote]"')
        import httpx2
        from huggingface_hub import errors

        try:
            yield
        except (errors.RemoteEntryNotFoundError, FileNotFoundError):
            pass
        except errors.HfHubHTTPError as error:
            raise DataError(
                f"{self.url}: HTTP {error.response.status_code}. Check the name. For a private "
                'dataset, log in with "hf auth login", or set HF_TOKEN.'
            ) from None
        except (httpx2.HTTPError, errors.OfflineModeIsEnabled):
            raise DataError(f"{self.url} cannot be reached. Check the network.") from None

    def read(self, name: str) -> bytes | None:
        with tempfile.TemporaryDirectory() as folder:
            target = Path(folder, "file")
            return target.read_bytes() if self.download(name, target) else None

    def sizes(self, folder: str) -> dict[str, int]:
        repository, revision, path = self._locate(folder)
        with self._explaining():
            from huggingface_hub import HfApi, RepoFile

            entries = HfApi().list_repo_tree(
                repository, path or None, recursive=True, revision=revision, repo_type="dataset"
            )
            start = len(path) + bool(path)
            return {each.path[start:]: each.size for each in entries if isinstance(each, RepoFile)}
        return {}

    def download(self, name: str, target: Path, span: tuple[int, int] | None = None) -> bool:
        """Fetch a whole file, past the Hub's own cache, which has no bound."""
        repository, revision, path = self._locate(name)
        with self._explaining():
            from huggingface_hub import HfFileSystem

            address = f"datasets/{repository}@{revision or 'main'}/{path}"
            HfFileSystem(skip_instance_cache=True).get_file(address, target)
            return True
        return False
