"""A shape of text to redact."""

import re
from collections.abc import Callable
from dataclasses import dataclass

# The start of a word, where a written escape such as `\n` counts as white space.
START = r"(?:(?<=\\[nrt])|(?<![0-9A-Za-z])(?!(?<=\\)[nrt]))"


@dataclass(frozen=True)
class Shape:
    placeholder: str
    hint: str  # a quick regex for polars and Arrow, which every line with a match contains
    pattern: str  # for Python's `re`; where it has a group `found`, that alone is replaced
    accepts: Callable[[re.Match[str]], bool] | None = None

    def redact(self, text: str) -> str:
        return re.sub(self.pattern, self._replace, text)

    def _replace(self, match: re.Match[str]) -> str:
        if self.accepts and not self.accepts(match):
            return match[0]
        start, end = match.span(match.re.groupindex.get("found", 0))
        text = match.string
        return text[match.start() : start] + self.placeholder + text[end : match.end()]


def before(match: re.Match[str], characters: int = 40) -> str:
    """What leads up to a match on its line."""
    return match.string[max(0, match.start() - characters) : match.start()].rpartition("\n")[2]
