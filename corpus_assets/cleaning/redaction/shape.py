"""A shape of text to redact."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

# The start of a word, where a written escape such as `\n` counts as white space.
START = r"(?:(?<=\\[nrt])|(?<![0-9A-Za-z])(?!(?<=\\)[nrt]))"
ESCAPE = r"\\u[0-9A-Fa-f]{4}"
_ESCAPES = re.compile(r"\\(?<!\\\\)\\*+u[0-9A-Fa-f]{4}")


@dataclass(frozen=True)
class Shape:
    placeholder: str
    hint: str  # a quick regex for polars and Arrow, which every line with a match contains
    pattern: str  # for Python's `re`; where it has a group `found`, that alone is replaced
    accepts: Callable[[re.Match[str]], bool] | None = None

    def redact(self, text: str) -> str:
        """Search the text as it reads with its escapes undone, and edit it as it stands."""
        plain, escapes = unescaped(text), list(_ESCAPES.finditer(text))
        extra = [0, *accumulate(len(escape[0]) - 1 for escape in escapes)]
        places = [escape.start() - more for escape, more in zip(escapes, extra, strict=False)]
        kept, done = [], 0
        for match in re.finditer(self.pattern, plain):
            if not self.accepts or self.accepts(match):
                span = match.span(match.re.groupindex.get("found", 0))
                start, end = (at + extra[bisect_left(places, at)] for at in span)
                kept.append(text[done:start])
                done = end
        return self.placeholder.join([*kept, text[done:]])


def unescaped(text: str) -> str:
    """With one character for each of JSON's numbered escapes, however often it was escaped."""

    def character(escape: re.Match[str]) -> str:
        return chr(int(escape[0][-4:], 16)).encode(errors="replace").decode()

    return _ESCAPES.sub(character, text)


def before(match: re.Match[str], characters: int = 40) -> str:
    """What leads up to a match on its line."""
    return match.string[max(0, match.start() - characters) : match.start()].rpartition("\n")[2]
