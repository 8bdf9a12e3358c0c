"""What the chat writer is given, and what it gives."""

from typing import Any, Generic, NamedTuple, TypeVar

from corpus_assets.packs.arrays import Ids, Mask
from corpus_assets.text.buffers import Numbers

Key = TypeVar("Key")


class Chat(NamedTuple):
    segments: list[dict[str, Any]]
    tools: str | None
    given: list[dict[str, Any]]
    answer: int | None = None  # how many of its turns follow the prompt, where it has one


class EncodedChats(NamedTuple, Generic[Key]):
    ids: Ids
    lengths: Numbers
    mask: Mask | None
    keys: list[Key]
    failures: dict[Key, tuple[str, str]]  # the reason and the detail
    notes: dict[Key, set[str]]
