"""What a place to publish to must be able to do."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple, Self

from corpus_assets.packs.pack import Pack

RESUME = "What was uploaded is kept: run the same command again to go on."


class PackFile(NamedTuple):
    name: str  # in the pack
    path: Path
    size: int
    sha256: str


class Destination(ABC):
    """The folder of one pack, somewhere. Nothing is ever deleted from it."""

    def __init__(self, url: str) -> None:
        self.url = url  # holds no secret

    def explaining(self) -> AbstractContextManager[None]:
        """Turns the client's errors into ours. Every other method is called within it."""
        return nullcontext()

    def prepare(self) -> None:  # noqa: B027 - most places need nothing
        """Make ready to be written to."""

    @abstractmethod
    def lacking(self, files: Sequence[PackFile]) -> list[PackFile]:
        """Those that are not there with the right hash."""

    @abstractmethod
    def neighbours(self) -> list[str]:
        """List the names of the folders that lie beside this one."""

    @abstractmethod
    def read(self, name: str) -> bytes | None:
        """Fetch a small file, if it is there."""

    @abstractmethod
    def newest(self) -> str | None:
        """Give the id that the place points to, if that can be read."""

    @abstractmethod
    def point(self, pack: Pack, moves: bool) -> None:
        """Write what lies beside the whole pack. If it `moves`, that ends with the pointer."""

    def copy(self, earlier: Self, files: Sequence[PackFile]) -> list[PackFile]:
        """Take files from another pack's folder in the same place, and give those that it could."""
        return []

    @abstractmethod
    def upload(self, files: Iterable[PackFile]) -> None:
        """Returns once they are all there. None is ever seen in part, or held whole in memory."""
