"""The fields that a source's documents have. Code asks what they are like, never for a kind."""

from typing import NamedTuple


class Fields(NamedTuple):
    noun: str  # for one document
    names: tuple[str, ...] = ()  # of its texts, each of which has its own segments
    has_turns: bool = False  # which a chat template writes, and a loss mask may cover
    is_parallel: bool = False  # each named text says the same in another language
    needs_text: bool = False  # its trainers take no ids

    @property
    def is_plain(self) -> bool:
        """Whether a document is one text, which a step may cut anywhere."""
        return not (self.names or self.has_turns)

    @property
    def has_prompt(self) -> bool:
        """Whether a prompt stands apart from any answers. Each row has strings, or else turns."""
        return "prompt" in self.names


TEXT = Fields("text")
CHAT = Fields("chat", has_turns=True)
PAIR = Fields("pair", names=("source", "target"), is_parallel=True)
PROMPT = Fields("prompt", ("prompt",), has_turns=True, needs_text=True)
COMPLETION = Fields("completion", ("prompt", "completion"), has_turns=True)
LABELLED = COMPLETION._replace(noun="labelled completion", needs_text=True)
PREFERENCE = Fields("preference", ("prompt", "chosen", "rejected"), has_turns=True, needs_text=True)
