"""A pack's manifest, typed. The JSON that it came from is kept, since the pack's id is its hash.

A pack states the lowest version that describes it, and every version opens as these classes:

1. The first. Its earliest packs have no `bytes`, and no hashes in their spans.
2. A `parquet` pack of documents may have `labels`, which version 1 has only for pairs.
3. The rows of a `parquet` pack are stored without their padding.
4. The rows of a `text` pack of chats or prompts have no `text`, but their source's own columns.

A field that a later release added has a default, which is how an older manifest is migrated.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from .errors import MEND, DataError
from .typed import Misfit, typed

FORMAT_VERSIONS = (1, 2, 3, 4)
MANIFEST_FILE = "manifest.json"
CARD_FILE = "README.md"
TRAIN = "train"  # the split that every pack has, and lists first

Json = dict[str, Any]
Entry = dict[str, str]
"""A shard's files by their roles: `tokens` holds its ids, and `spans` its spans."""


@dataclass(frozen=True)
class Slice:
    by: str | None
    top: list[float] | None
    where: str | None
    documents: int
    lowest: float | None
    highest: float | None


@dataclass(frozen=True)
class Share:
    """What a source, or a slice of one, gave to a split."""

    tokens: int
    documents: int
    epochs: float
    planned_tokens: int = 0
    loss_tokens: int | None = None  # None in a pack that an earlier release began
    left_out: dict[str, int] = field(default_factory=dict)  # documents, by cause
    source: str | None = None  # of a slice
    slice: Slice | None = None


@dataclass(frozen=True)
class Split:
    tokens: int
    padding: int
    documents: int
    sources: dict[str, Share]
    shards: list[Entry] = field(default_factory=list)
    bytes: int | None = None  # of text
    loss_tokens: int | None = None

    @property
    def has_context(self) -> bool:
        """Whether some of its tokens are known to have no loss."""
        return self.loss_tokens not in (None, self.tokens)

    def by_source(self, what: Literal["tokens", "documents"]) -> Counter[str]:
        """Count by source, with each slice under its own."""
        totals: Counter[str] = Counter()
        for name, share in self.sources.items():
            totals[share.source or name] += getattr(share, what)
        return totals


def splits_from(planned: Json) -> dict[str, Split]:
    """Read the figures that a mix has planned for a manifest."""
    return {name: typed(Split, each) for name, each in planned.items()}


@dataclass(frozen=True)
class TokenizerEntry:
    file: str
    vocab_size: int
    bos_id: int | None
    eos_id: int
    pad_id: int
    # These are of a tokenizer of whole words, which has a vocabulary for each side of a pair.
    target_file: str | None = None
    source_vocab_size: int | None = None
    target_vocab_size: int | None = None
    words: dict[str, dict[str, int]] = field(default_factory=dict)  # counts, by source

    @property
    def is_of_words(self) -> bool:
        return self.target_file is not None

    @property
    def files(self) -> list[str]:
        return [self.file, *filter(None, [self.target_file])]

    @property
    def unknown_shares(self) -> dict[str, dict[str, float]]:
        """For each source, the share of `<unk>` on each side."""
        return {name: unknown_shares(counts) for name, counts in self.words.items()}


def unknown_shares(counts: Mapping[str, int]) -> dict[str, float]:
    sides = (side for side in ("source", "target") if counts.get(side))
    return {side: counts[f"unknown_{side}"] / counts[side] for side in sides}


@dataclass(frozen=True)
class Account:
    """A source's line of the ledger."""

    read: int
    kept: int
    dropped: dict[str, int]


@dataclass(frozen=True)
class Generated:
    parent: str  # the source that a model was asked about
    model: str  # its name on the server


@dataclass(frozen=True)
class RecipeCopy:
    """The options that decided the pack, as a recipe writes them. Defaults are left out."""

    sources: dict[str, Json]
    packs: dict[str, Json]
    name: str = ""
    tokenizer: Json = field(default_factory=dict)
    dedup: Any = "exact"
    models: dict[str, Json] = field(default_factory=dict)
    scorers: dict[str, Json] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.packs) != 1:
            raise Misfit("recipe.packs: it should hold one pack")

    @property
    def pack(self) -> Json:
        return next(iter(self.packs.values()))

    def sources_with(self, *options: str) -> list[str]:
        """List the sources that set any of these options."""
        return [name for name, own in self.sources.items() if any(map(own.get, options))]


@dataclass(frozen=True)
class Chats:
    template: str
    encoded: int
    notes: dict[str, int]


@dataclass(frozen=True)
class Predecessor:
    """A pack that this one comes `after`."""

    id: str
    name: str
    file: str  # lists the hashes of its documents, and of those of the packs before it


@dataclass(frozen=True)
class Ancestor:
    """A pack that this one grew from."""

    id: str
    shards: dict[str, int]  # how many each split had


@dataclass(frozen=True)
class Growth:
    inputs: str  # a hash of the recipe, and of all that it read
    writer: int  # the version of the format's writer
    history: list[Ancestor]  # the oldest first
    # The ids of those that it grew from and whose shards it no longer has, since they held
    # documents that were forgotten.
    rewritten: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Manifest:
    format_version: int
    id: str
    name: str
    format: str
    dtype: Literal["uint16", "uint32"]
    packing: str
    seq_len: int | None
    tokenizer: TokenizerEntry
    splits: dict[str, Split]
    ledger: dict[str, Account]
    sources: dict[str, Json]  # the `dataset`, `revision` and `license` of each, where known
    recipe: RecipeCopy
    sha256: dict[str, str]
    json: Any = field(repr=False)
    chats: dict[str, Chats] = field(default_factory=dict)
    columns: Json = field(default_factory=dict)  # of a pack of texts, with their types
    after: list[Predecessor] = field(default_factory=list)
    groups: str | None = None  # the file that lists the split of each group
    appended_to: str | None = None
    growth: Growth | None = None

    def __post_init__(self) -> None:
        if self.seq_len == 0:
            raise Misfit("seq_len: it should be 1 or more")
        if TRAIN not in self.splits:
            raise Misfit(f"splits.{TRAIN}: it is missing")
        for name, split in self.splits.items():
            for number, entry in enumerate(split.shards):
                for role in sorted({"tokens", "spans"} - entry.keys()):
                    raise Misfit(f"splits.{name}.shards.{number}.{role}: it is missing")

    @classmethod
    def of(cls, content: Json) -> Self:
        manifest: Self = typed(cls, content | {"json": content})
        return manifest

    @classmethod
    def draft(cls, described: Json) -> Self:
        """Begin the manifest of a pack whose files are not yet all written."""
        content = {"format_version": 1, "id": "", **described, "sha256": {}}
        return cls.of(json.loads(json.dumps(content)))

    @classmethod
    def parse(cls, content: bytes, file: object) -> Self:
        """Read the content of a manifest. `file` is how errors name it."""
        try:
            given = json.loads(content)
            version = given["format_version"]
        except (ValueError, KeyError, TypeError, RecursionError):
            raise DataError(f"{file} is damaged. {MEND}") from None
        if version not in FORMAT_VERSIONS:
            raise DataError(f"{file} is in pack format {version}. Upgrade to a newer release.")
        try:
            return cls.of(given)
        except Misfit as error:
            raise DataError(f"{file} is damaged at {error}. {MEND}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return self.of, (self.json,)

    def replaced(self, **fields: Any) -> Self:
        return self.of(self.json | fields)

    def with_shards(self, split: str, entries: list[Entry]) -> Self:
        splits = self.json["splits"]
        return self.replaced(splits=splits | {split: splits[split] | {"shards": entries}})

    def sealed(self, sha256: dict[str, str]) -> Self:
        """Give it the hashes of its files, and its id."""
        return self.replaced(sha256=sha256, id=pack_id(self.json | {"sha256": sha256}))

    @property
    def text(self) -> str:
        return json.dumps(self.json, indent=2, ensure_ascii=False) + "\n"

    @property
    def is_edited(self) -> bool:
        return pack_id(self.json) != self.id

    @property
    def has_hashes(self) -> bool:
        """Whether its spans have the hashes of their documents."""
        return self.splits[TRAIN].bytes is not None

    @property
    def chunked(self) -> list[str]:
        """The sources whose origins end in the number of a passage."""
        return self.recipe.sources_with("chunk")

    @property
    def generated(self) -> dict[str, Generated]:
        """The sources that a model wrote."""
        recipe = self.recipe
        return {
            name: Generated(own["from"], recipe.models[own["generate"]["ask"]]["name"])
            for name, own in recipe.sources.items()
            if "generate" in own
        }

    @property
    def history(self) -> list[Ancestor]:
        return self.growth.history if self.growth else []

    @property
    def rewritten(self) -> list[str]:
        return self.growth.rewritten if self.growth else []

    @property
    def ancestors(self) -> list[str]:
        """The ids of all packs that it grew from, whether or not it has their shards."""
        return [*self.rewritten, *(each.id for each in self.history)]

    @property
    def written_recipe(self) -> Json:
        """The whole copy of the recipe."""
        return dict(self.json["recipe"])

    def named_files(self) -> Iterator[str]:
        """Yield the files that a reader of the pack would open."""
        yield from (*self.tokenizer.files, *(each.file for each in self.after))
        yield from filter(None, [self.groups])
        for split in self.splits.values():
            yield from (name for entry in split.shards for name in entry.values())


def pack_id(content: Json) -> str:
    """Hash a manifest's JSON, which holds the hash of every other file."""
    rest = {key: value for key, value in content.items() if key != "id"}
    return hashlib.sha256(json.dumps(rest).encode()).hexdigest()[:12]
