"""The fields that a source's documents have. Code asks what they are like, never for a kind."""

from typing import NamedTuple


class Fields(NamedTuple):
    noun: str  # for one document
    names: tuple[str, ...] = ()  # of texts that each have a segment, and are encoded apart
    has_turns: bool = False  # which a chat template writes, and a loss mask may cover
    is_parallel: bool = False  # each named text says the same in another language

    @property
    def is_plain(self) -> bool:
        """Whether a document is one text, which a step may cut anywhere."""
        return not (self.names or self.has_turns)


TEXT = Fields("text")
CHAT = Fields("chat", has_turns=True)
PAIR = Fields("pair", names=("source", "target"), is_parallel=True)
