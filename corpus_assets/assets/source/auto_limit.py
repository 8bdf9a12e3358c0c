"""`limit: auto`: how much of a source the packs' budgets need, judged from its first pieces.

Those pieces are cleaned and, with a loaded tokenizer, encoded, by the tasks that the build needs
anyway. A tokenizer that is yet to be trained gives at least a token for each word or run of marks,
so those are counted instead. The limit is pinned in the lock file until the recipe changes it.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow.compute as pc

from corpus_assets.assets.documents import OfSource
from corpus_assets.assets.pack.earlier import trained_elsewhere
from corpus_assets.assets.slices import judge_slice, scores_of
from corpus_assets.assets.source.reading import STAGE, PieceTasks
from corpus_assets.errors import DataError
from corpus_assets.packing.budget import wanted_tokens
from corpus_assets.packing.slices import cut, read_judged
from corpus_assets.packs.chance import name_key
from corpus_assets.pipeline.partitions import Outputs, Planning, Task
from corpus_assets.pipeline.sampled import plan_sample
from corpus_assets.recipe.sections.limit import Limit
from corpus_assets.recipe.sections.phases import packs_before
from corpus_assets.recipe.sections.tokenizer import LoadTokenizer
from corpus_assets.schemas.documents import DOCUMENTS_FILE
from corpus_assets.schemas.tables import read_table
from corpus_assets.schemas.tokens import INDEX_FILE, read_index
from corpus_assets.sources.pieces import Piece
from corpus_assets.store.fingerprint import fingerprint
from corpus_assets.store.results import Stats, require_sound
from corpus_assets.text.buffers import Flags

VERSION = 1
LOCK_SECTION = "limits"
MARGIN = 1.25  # for further duplicates, and for first pieces that are richer than the rest
BYTES_A_TOKEN = 4  # a first guess
FEWEST_BYTES, TRIAL_BYTES, MOST_TRIAL_BYTES = 1 << 16, 8 << 20, 1 << 30
ENOUGH_DOCUMENTS = 50  # to judge by
SURVEY_FILE = "survey.npy"
# Scripts without spaces are counted by pairs of characters.
_TOKEN = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,2}|[^\r\n\pL\pN]?\pL{1,16}|\pN{1,3}|[^\s\pL\pN]+"
)

Lengths = npt.NDArray[np.int64]


class Need(NamedTuple):
    tokens: int
    shortest: int
    longest: int | None


def survey_texts(folder: Path, out: Path) -> Stats:
    """For each document, a hash of its text and the fewest tokens that it can come to."""
    texts = read_table(folder / DOCUMENTS_FILE, ["text"])["text"]
    hashes = np.array([name_key(text) for text in texts.to_pylist()], np.uint64)
    least = pc.count_substring_regex(texts, _TOKEN).to_numpy() + 1
    np.save(out / SURVEY_FILE, np.stack([hashes.view(np.int64), least]))
    return {}


class AutoLimit:
    def __init__(self, asset: OfSource) -> None:
        self._asset, self._name = asset, asset.name
        self._project, self._recipe = asset.project, asset.recipe

    @property
    def needs(self) -> list[Need] | None:
        """Of each pack that trains on the source. None where one takes all of it."""
        return None if self.named_needs is None else [need for _, need in self.named_needs]

    @cached_property
    def named_needs(self) -> list[tuple[str, Need]] | None:
        """Each with the name of the source, or of the slice that must give it."""
        needs = []
        for pack_name, pack in self._recipe.packs.items():
            if (wanted := wanted_tokens(self._recipe, pack, self._name)) is None:
                return None
            band = pack.doc_tokens
            shortest, longest = (band.min, band.max) if band else (0, None)
            layout = pack.layout(self._recipe)
            if layout.seq_len and self._name in layout.drop_overlong:
                longest = min(longest or layout.seq_len, layout.seq_len)
            spent = self._spent_before(pack_name)
            needs += [
                (name, Need(n and n + spent, shortest, longest)) for name, n in wanted.items()
            ]
        slices = self._recipe.slices
        if any(self._unknown(n) & set(slices[n].columns_of_where) for n, _ in needs if n in slices):
            return None  # nothing tells how much of the source such a condition admits
        return needs

    def _spent_before(self, pack: str) -> int:
        """The tokens of the source that are gone when a pack that comes `after` others draws."""
        earlier = (self._recipe.packs[name] for name in packs_before(self._recipe, pack))
        wanted = (wanted_tokens(self._recipe, each, self._name) or {} for each in earlier)
        elsewhere = trained_elsewhere(self._asset.graph, pack)[self._name]
        return elsewhere + sum(sum(each.values()) for each in wanted)

    def _unknown(self, name: str) -> set[str]:
        """The scorers of a slice that cannot score anything before this source is read."""
        assets = self._asset.graph.assets
        return {n for n in scores_of(self._recipe, name) if assets[f"scorer/{n}"].dependencies()}

    @cached_property
    def slices(self) -> dict[str, object]:
        """What decides the slices that the packs take of it."""
        declared = self._recipe.slices
        return {
            name: declared[name].settings()
            | self._recipe.model_dump(
                mode="json", include={"scorers": set(scores_of(self._recipe, name))}
            )
            for name, _ in self.named_needs or ()
            if name in declared
        }

    @cached_property
    def _trained_on(self) -> float:
        return 1 - sum(held for held in self._recipe.holdout.values() if isinstance(held, float))

    @cached_property
    def _question(self) -> str:
        recipe = self._recipe
        source = self._asset.source.model_dump(
            mode="json", exclude_defaults=True, exclude={"scores", "license"}
        )
        source |= self._asset.source.portable()
        source |= {"slices": self.slices} if self.slices else {}
        loads = getattr(recipe.tokenizer, "load", None)
        source |= (
            {"holdout": list(map(str, sizes))} if (sizes := recipe.held_sizes.values()) else {}
        )
        return fingerprint(
            source, self.needs, loads, recipe.seed, self._trained_on, recipe.dedup == "none"
        )[:16]

    def _pinned(self) -> Limit | None:
        pin = self._project.lock.known(LOCK_SECTION, self._name)
        return Limit(pin["bytes"], "bytes") if pin and pin["for"] == self._question else None

    def guess(self) -> Limit | None:
        """Without reading. None is no limit."""
        if self.needs is None:
            return None
        widths = {name: each.ranks[1] - each.ranks[0] for name, each in self._recipe.slices.items()}
        needs = self.named_needs or ()
        most = max((math.ceil(need.tokens / widths.get(n, 1)) for n, need in needs), default=0)
        return self._pinned() or Limit(max(most * BYTES_A_TOKEN, FEWEST_BYTES), "bytes")

    def decide(
        self, reader: PieceTasks, orders: Callable[[], list[Iterator[Piece]]]
    ) -> Planning[Limit | None]:
        if (limit := self.guess()) is None or self._pinned() or not self.needs:
            return limit
        trial = min(limit.amount, TRIAL_BYTES)
        while True:
            placed, read = yield from reader.limited(orders(), Limit(trial, "bytes"))
            upstream = Outputs({self._asset.key: {0: [each.part for each in placed]}})
            lengths, owners, counts = yield from self._lengths(upstream)
            fitting = []
            for name, need in self.named_needs or ():
                fits = (lengths >= need.shortest) & (lengths <= (need.longest or np.inf))
                if name in self._recipe.slices:
                    fits &= (yield from self._members(name, upstream, lengths, owners, counts))[
                        owners
                    ]
                fitting.append(lengths[fits])
            yields = [int(each.sum()) for each in fitting]
            is_clear = all(
                len(each) >= ENOUGH_DOCUMENTS or each.sum() > 2 * need.tokens
                for each, need in zip(fitting, self.needs, strict=True)
            )
            if is_clear or read < trial or trial >= MOST_TRIAL_BYTES:
                break
            trial *= 4
        if not all(yields):
            if read < trial:  # that was all of it, and the pack says what it lacks
                return Limit(trial, "bytes")
            raise DataError(
                f'The first {read / 1e6:,.0f} MB of source "{self._name}" give a pack no tokens, '
                'so "auto" has nothing to judge by. Check its filters, or set a limit.',
                "limit",
            )
        most = max(need.tokens / found for need, found in zip(self.needs, yields, strict=True))
        amount = max(math.ceil(read * most * MARGIN / self._trained_on), FEWEST_BYTES)
        for held in self._recipe.held_sizes.values():
            kept = counts.sum() if held.unit == "docs" else lengths.sum() * BYTES_A_TOKEN
            # Twice over, since no more than half of a source is held out.
            wanted = math.ceil(held.amount * read / kept * MARGIN)
            amount = max(amount + wanted, 2 * wanted)
        if self.slices:  # a slice's documents may lie together, in any of the pieces that were read
            amount = max(amount, read)
        if not self._pinned():  # else another shard was first
            pin = {"bytes": amount, "for": self._question}
            self._project.lock.pin(LOCK_SECTION, {self._name: pin})
        return Limit(amount, "bytes")

    def _members(
        self, name: str, upstream: Outputs, lengths: Lengths, owners: Lengths, counts: Flags
    ) -> Planning[Flags]:
        """Which documents a slice would take. `counts` says which are distinct."""
        graph, options, unknown = self._asset.graph, self._recipe.slices[name], self._unknown(name)
        known = (key for n, key in scores_of(self._recipe, name).items() if n not in unknown)
        yield from plan_sample(graph, known, upstream)
        asked = options.model_copy(update={"by": None, "top": None}) if unknown else options
        parts = (yield from judge_slice(graph, name, upstream, asked)).parts
        for part in parts:
            require_sound(part.result)
        judged = read_judged(parts)
        if unknown:  # its ranks may hold the shortest documents, so allow for those
            judged["value"] = -np.bincount(owners, lengths, len(judged))
            first, last = options.ranks
            options = options.model_copy(update={"top": (0.0, round(last - first, 12))})
        distinct, members = np.flatnonzero(counts), np.zeros(len(counts), bool)
        taken = cut(options, judged[distinct], distinct.astype(np.uint64), self._recipe.seed)
        members[distinct[taken.documents]] = True
        return members

    def _lengths(self, upstream: Outputs) -> Planning[tuple[Lengths, Lengths, Flags]]:
        """In tokens, of the sequences of the distinct documents that cleaning keeps.

        With the document of each, and for each document whether it is distinct.
        """
        graph, name, source = self._asset.graph, self._name, self._asset.source
        yield from plan_sample(graph, [graph.documents(name)], upstream)
        pool = upstream.all(graph.documents(name))
        results = yield [
            Task(
                f"{STAGE}/{fingerprint('survey', VERSION, part.hash_of(DOCUMENTS_FILE))}",
                partial(survey_texts, part.folder),
                part.name,
            )
            for part in pool
        ]
        for result in results:
            require_sound(result)
        surveys = [np.load(result.folder / SURVEY_FILE) for result in results]
        hashes, least = np.concatenate([np.zeros((2, 0), np.int64), *surveys], axis=1)
        counts = np.full(len(hashes), self._recipe.dedup == "none" or not source.dedup)
        counts[np.unique(hashes, return_index=True)[1]] = True
        if not isinstance(self._recipe.tokenizer, LoadTokenizer):
            passages = np.maximum(least // (source.chunk.words * 3 // 2), 1) if source.chunk else 1
            owners = np.repeat(np.arange(len(least)), passages * counts)
            return (least // passages)[owners], owners, counts
        yield from plan_sample(graph, [key := f"tokens/{name}"], upstream)
        found, first = [np.zeros((2, 0), np.int64)], 0
        for part, survey in zip(upstream.all(key), surveys, strict=True):
            require_sound(part.result, INDEX_FILE)
            index = read_index(part.folder)
            found.append(np.stack([index["length"].to_numpy(), first + index["row"].to_numpy()]))
            first += survey.shape[1]
        lengths, owners = np.concatenate(found, axis=1)
        return lengths[counts[owners]], owners[counts[owners]], counts
