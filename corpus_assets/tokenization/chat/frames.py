"""A frame is what a template writes around bare words, for one order of speakers.

Most chats hold nothing but such words, and come in a few orders. So a stand-in for each order is
written with every check, and a chat that the template writes in the same frame needs none again.
Words are bare if nothing at their ends or inside them could move the edge of an answer.
"""

from typing import NamedTuple

from corpus_assets.tokenization.chat.chat import Chat
from corpus_assets.tokenization.chat.marking import END_OF_THOUGHT, mark_pattern


class Frame(NamedTuple):
    """Its strings are for `str.format`, with a field for each turn's words."""

    text: str  # as the template gave it
    stretches: list[str]  # as they are encoded
    notes: set[str]


def bare_words(chat: Chat) -> list[str] | None:
    """Return each turn's words, if they are bare and the chat has nothing else."""
    if chat.tools or chat.given:
        return None
    words = []
    for turn in chat.segments:
        text = turn["text"]
        if not text or turn["name"] or turn["extra"] or END_OF_THOUGHT in text:
            return None
        if text[0] == "<" or text[-1] == ">" or text[0].isspace() or text[-1].isspace():
            return None
        words.append(text)
    return words


def stand_in(roles: tuple[str, ...], answer: int | None, mark: str) -> Chat:
    turns = [
        {"role": role, "name": None, "text": f"{mark}{{{number}}}", "extra": None}
        for number, role in enumerate(roles)
    ]
    return Chat(turns, None, [], answer)


def with_fields(text: str, mark: str) -> str:
    """Turn what was written of a stand-in into a string for `str.format`."""
    parts = mark_pattern(mark, "{}").split(text)
    return "".join(
        f"{{{part}}}" if number % 2 else part.replace("{", "{{").replace("}", "}}")
        for number, part in enumerate(parts)
    )
