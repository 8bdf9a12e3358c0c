"""The built-in sources. Each is data, in `entries.yaml`: the options of a `hub` source."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

import yaml


@dataclass(frozen=True)
class Entry:
    about: str
    size: str
    source: dict[str, Any]
    license: str | None = None  # None where it is not known
    gated: bool | None = False  # None likewise
    genres: list[str] = field(default_factory=list)  # words in the files' names, each a stratum
    languages: Literal["files", "folders"] | None = None  # what there is one of for each language
    known_languages: list[str] = field(default_factory=list)
    not_languages: list[str] = field(default_factory=list)
    runs: list[int] | None = None  # a document is a run of rows of one group: the fewest and most


@cache
def entries() -> dict[str, Entry]:
    given = yaml.safe_load(Path(__file__).with_name("entries.yaml").read_bytes())
    return {name: Entry(**entry) for name, entry in given.items()}
