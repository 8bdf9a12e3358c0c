"""How two sets of options differ, option by option."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Change:
    option: str  # with dots: "sources.web.clean.gopher_quality.min_words"
    before: Any  # None where it was not set
    after: Any

    def __str__(self) -> str:
        if self.before is None or self.after is None:
            value = self.after if self.before is None else self.before
            if isinstance(value, dict) and not _is_shares(value):
                return f"{self.option} was {'added' if self.before is None else 'removed'}"
            if self.before is None:
                return f"{self.option} was set to {shown(value)}"
            return f"{self.option} is no longer set (it was {shown(value)})"
        return f"{self.option} changed from {shown(self.before)} to {shown(self.after)}"


def changes(before: Any, after: Any, path: str = "") -> Iterator[Change]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in {**before, **after}:
            yield from changes(before.get(key), after.get(key), f"{path}.{key}".lstrip("."))
        shared = [key for key in before if key in after], [key for key in after if key in before]
        # Precedence among sources, and the order of steps, decide results.
        if shared[0] != shared[1] and path.rpartition(".")[2] in ("sources", "clean", "holdout"):
            yield Change(f"the order of {path}", *shared)
    elif before != after:
        yield Change(path, before, after)


def by_step(steps: list[tuple[str, Any]]) -> dict[str, Any]:
    """Steps' options by name, so that a new step is one change. A second use is "regex#2"."""
    named: dict[str, Any] = {}
    for name, options in steps:
        uses = sum(key.partition("#")[0] == name for key in named)
        named[f"{name}#{uses + 1}" if uses else name] = options
    return named


def _is_shares(options: dict[str, Any]) -> bool:
    """Such as a `mix`, which is short enough to show. A whole source or step is only named."""
    return (
        bool(options)
        and "version" not in options
        and all(isinstance(value, int | float) for value in options.values())
    )


def shown(value: Any) -> str:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    text = f"{value:.12g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 100 else f"{text[:100]} …"
