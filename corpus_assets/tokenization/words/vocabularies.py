"""Vocabularies of words as files: JSON objects of word to id, or the pickles of older tools.

Nothing in a pickle is ever called: it may hold the instructions for a dict of strings to integers,
and no others.
"""

import io
import json
import pickle
import pickletools
import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NoReturn

import orjson

from corpus_assets.errors import DataError
from corpus_assets.packs.tokenizer import VOCABULARY_FILES
from corpus_assets.recipe.sections.tokenizer import SYMBOLS
from corpus_assets.schemas.tokens import Vocabulary
from corpus_assets.store.results import Stats

Words = dict[str, int]

PAD_ID, UNKNOWN_ID, _, EOS_ID = range(len(SYMBOLS))

_ADMITTED = re.compile(
    r"PROTO|FRAME|STOP|MARK|(EMPTY_)?DICT|SETITEMS?|MEMOIZE|(LONG_BIN|BIN)?(PUT|GET)"
    r"|(SHORT_BIN|BIN)?(STRING|UNICODE)|BINUNICODE8|INT|BININT[12]?|LONG1?"
)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it names {module}.{name}")


def parse_vocabulary(content: bytes, name: str) -> Words:
    is_pickle = content[:1] in (b"\x80", b"(", b"}")
    try:
        return checked_words(_unpickle(content) if is_pickle else _parse_json(content))
    except (ValueError, TypeError, EOFError, RecursionError, pickle.UnpicklingError) as error:
        raise DataError(
            f"{name} is not a vocabulary: {error}. Give a JSON object of word to id, such as the "
            f"{VOCABULARY_FILES['source']} of an earlier run."
        ) from None


def _parse_json(content: bytes) -> Any:
    if content.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"<":
        raise ValueError("it is HTML or XML, as a failed download leaves")
    try:
        return json.loads(content)
    except ValueError as error:
        raise ValueError(f"it is not JSON ({error})") from None


def _unpickle(content: bytes) -> Any:
    for opcode, argument, _ in pickletools.genops(content):
        # The unpickler makes room for as many values as the highest place that it is told of.
        is_far = opcode.name.endswith("PUT") and int(argument or 0) > len(content)
        if is_far or not _ADMITTED.fullmatch(opcode.name):
            raise ValueError(f"this pickle holds more than words and ids ({opcode.name})")
    return _Unpickler(io.BytesIO(content), encoding="utf-8").load()


def checked_words(words: Any) -> Words:
    """Raises ValueError with what is wrong."""
    if not isinstance(words, dict):
        raise ValueError(f"it holds a {type(words).__name__}")
    seen: dict[int, str] = {}
    for word, number in words.items():
        if not isinstance(word, str) or type(number) is not int or not 0 <= number < 1 << 31:
            raise ValueError(f"it maps {word!r:.40} to {number!r:.40}")
        if seen.setdefault(number, word) != word:
            raise ValueError(f"{seen[number]!r:.40} and {word!r:.40} share the id {number}")
        word.encode()  # a lone surrogate raises
    for number, symbol in enumerate(SYMBOLS):
        if words.get(symbol) != number:
            raise ValueError(f"{symbol} is not its word {number}")
    return words


def write_vocabularies(sides: Mapping[str, Words], out: Path) -> Stats:
    for side, words in sides.items():
        content = orjson.dumps(words, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
        (out / VOCABULARY_FILES[side]).write_bytes(content)
    size = max(max(words.values()) for words in sides.values()) + 1
    return {
        "vocabulary": asdict(Vocabulary(size, None, EOS_ID, PAD_ID)),
        "manifest": {
            "file": VOCABULARY_FILES["source"],
            "target_file": VOCABULARY_FILES["target"],
            **{f"{side}_vocab_size": len(words) for side, words in sides.items()},
        },
    }


def read_vocabulary(folder: Path, side: str) -> Words:
    words: Words = json.loads((folder / VOCABULARY_FILES[side]).read_bytes())
    return words
