"""The mix stage: which sequences go into a pack, how often, in which order and shard.

It works from lengths alone, in about 100 bytes a document. Each split is one order across all
sources, cut between documents into shards of about equal size; each shard is then packed.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from corpus_assets.chance import Keys, draw, scramble
from corpus_assets.errors import DataError
from corpus_assets.packing.budget import plan_tokens
from corpus_assets.packing.placement import STRETCH, deal, end_to_end, fit_rows, write_plan
from corpus_assets.packing.selection import (
    CANDIDATE,
    Candidates,
    Chosen,
    Numbers,
    epochs_of,
    in_order,
    interleave,
)
from corpus_assets.packing.slices import (
    JudgedSlice,
    Members,
    require_usable,
    select,
    slice_warnings,
)
from corpus_assets.recipe.sections.pack import Layout, PackOptions
from corpus_assets.schemas.scores import members_file
from corpus_assets.schemas.shards import HASHES
from corpus_assets.schemas.tables import add_counts
from corpus_assets.schemas.tokens import map_array, read_index
from corpus_assets.schemas.verdicts import CONTENTS_FILE, IDENTITIES_FILE, NO_SPLIT, TRAIN, Verdicts
from corpus_assets.store.results import Part, Stats

VERSION = 4


def plan_mix(
    tokens: Mapping[str, list[Part]],
    dedup: Path,
    options: PackOptions,
    layout: Layout,
    seed: int,
    shards: int,
    out: Path,
    judged: Mapping[str, JudgedSlice] | None = None,
) -> Stats:
    verdicts = Verdicts(dedup)
    contents, as_read = map_array(dedup / CONTENTS_FILE), map_array(dedup / IDENTITIES_FILE)[0]
    candidates, ranges = _candidates(tokens, verdicts, contents["bytes"])
    slices = {}
    if judged:
        trains = np.zeros(len(verdicts.rows), bool)
        trains[candidates["rank"][candidates["split"] == 0]] = True
        slices = {name: select(each, verdicts, trains, seed) for name, each in judged.items()}
        require_usable(slices, options.mix or {})
        for name, members in slices.items():
            np.save(out / members_file(name), members.documents.astype("<u4"))
    mixer = _Mixer(candidates, ranges, slices, options, layout, seed)
    splits: Stats = {}
    for number, split in enumerate(verdicts.splits):
        chosen, sources = mixer.choose(split, number)
        sizes = dict(mixer.place(chosen, split, shards, (contents["hash"], as_read), out))
        total = sum(each["tokens"] for each in sources.values())
        splits[split] = {
            "tokens": total,
            "padding": sum(sizes.values()) - total,
            "documents": len(chosen.numbers),
            "bytes": sum(each["bytes"] for each in sources.values()),
            "sources": sources,
            "sizes": sizes,
        }
    if not any(split["documents"] for split in splits.values()):
        names = ", ".join(tokens)
        raise DataError(f"No document is left of this pack's sources ({names}). Add data.", "mix")
    return {
        "splits": splits,
        "warnings": [*_warnings(splits, options), *slice_warnings(judged or {}, slices)],
    }


def _candidates(
    tokens: Mapping[str, list[Part]], verdicts: Verdicts, sizes: Numbers
) -> tuple[Candidates, dict[str, slice]]:
    """Every sequence whose document was kept, and where each source's lie among them."""
    found: list[Candidates] = []
    ranges, stop = {}, 0
    for source, parts in tokens.items():
        start = stop
        for part in parts:
            index = read_index(part.folder)
            rows = index["row"].to_numpy()
            documents = verdicts.of_part(source, part.name)[rows]
            batch = np.empty(len(rows), CANDIDATE)
            batch["sequence"] = np.arange(len(rows))
            passage = (batch["sequence"] - np.searchsorted(rows, rows)).astype(np.uint64)
            batch["key"] = documents["key"] + scramble(scramble(passage))
            batch["rank"], batch["split"] = documents["rank"], documents["split"]
            batch["part"], batch["length"] = len(found), index["length"].to_numpy()
            batch["document"] = verdicts.span(source, part.name).start + rows
            passages = pc.subtract(index["text_stop"], index["text_start"])
            batch["bytes"] = pc.coalesce(passages, sizes[batch["document"]].astype(np.int64))
            found.append(batch[batch["split"] != NO_SPLIT])
            stop += len(found[-1])
        ranges[source] = slice(start, stop)
    return np.concatenate(found), ranges


class _Mixer:
    def __init__(
        self,
        candidates: Candidates,
        ranges: Mapping[str, slice],
        slices: Mapping[str, Members],
        options: PackOptions,
        layout: Layout,
        seed: int,
    ) -> None:
        self._candidates, self._ranges, self._slices = candidates, ranges, slices
        self._options, self._layout, self._seed = options, layout, seed

    def choose(self, split: str, number: int) -> tuple[Chosen, Stats]:
        """A split's sequences in their order, and each source's entry in the manifest."""
        usable, left_out = {}, {}
        for source in self._ranges:
            slices = {
                n: s for n, s in self._slices.items() if s.source == source and split == TRAIN
            }
            for name, members in slices.items() or [(source, None)]:
                usable[name], left_out[name] = self._usable(source, number, members)
        available = {source: self._tokens(numbers) for source, numbers in usable.items()}
        # A held-out split is whole, so that every budget has the same one.
        planned = self._plan(available, left_out) if split == TRAIN else available
        taken, entries = [], {}
        for source, numbers in usable.items():
            epochs = list(epochs_of(self._candidates, numbers, planned[source], self._seed))
            tokens = sum(map(self._tokens, epochs))
            unused = len(numbers) - (len(epochs[0]) if epochs else 0)
            taken.append(epochs)
            entries[source] = {
                "planned_tokens": planned[source],
                "tokens": tokens,
                "documents": sum(map(len, epochs)),
                "bytes": sum(int(self._candidates["bytes"][each].sum()) for each in epochs),
                "epochs": round(tokens / available[source], 6) if tokens else 0.0,
                "available_tokens": available[source],
                "left_out": {**left_out[source], "budget": unused},
            }
            if members := self._slices.get(source):
                entries[source] |= {"source": members.source, "slice": members.about}
        if self._options.shuffle:
            return interleave(self._candidates, taken, self._seed), entries
        return in_order(self._candidates, taken), entries

    def place(
        self, chosen: Chosen, split: str, shards: int, hashes: Sequence[Keys], out: Path
    ) -> Iterator[tuple[str, int]]:
        """Write the plan of each shard that holds something, and give its number and size."""
        seq_len = self._layout.seq_len
        lengths = self._candidates["length"][chosen.numbers]
        for shard, at in enumerate(deal(lengths, shards, seq_len, self._layout.min_shard_size)):
            if at.start == at.stop:
                continue
            numbers = chosen.numbers[at]
            stretches = np.zeros(len(numbers), STRETCH)
            stretches["epoch"] = chosen.epochs[at]
            for name in ("part", "sequence", "length"):
                stretches[name] = self._candidates[name][numbers]
            for name, column in zip(HASHES, hashes, strict=True):
                stretches[name] = column[self._candidates["document"][numbers]]
            if seq_len and self._layout.packing == "best_fit":
                keys = self._candidates["key"][numbers] + chosen.epochs[at]
                draws = draw(keys, self._seed, "rows") if self._options.shuffle else None
                stretches, size = fit_rows(stretches, seq_len, draws)
            else:
                size = end_to_end(stretches, seq_len)
            write_plan(out, split, shard, stretches)
            yield str(shard), size

    def _usable(
        self, source: str, split: int, members: Members | None
    ) -> tuple[Numbers, dict[str, int]]:
        """A source's sequences in a split that are of a length to take, and counts of the rest."""
        own = self._candidates[self._ranges[source]]
        lengths, band = own["length"], self._options.doc_tokens
        in_split = own["split"] == split
        if members:
            in_split &= np.isin(own["rank"], members.documents, kind="table")
        in_band = in_split
        if band is not None:
            in_band = in_split & (lengths >= band.min) & (lengths <= (band.max or np.inf))
        fits = in_band
        if source in self._layout.drop_overlong:
            fits = in_band & (lengths <= self._layout.seq_len)
        left_out = {
            **(members.left_out if members else {}),
            "doc_tokens": int(in_split.sum() - in_band.sum()),
            "overlong": int(in_band.sum() - fits.sum()),
        }
        return (np.flatnonzero(fits) + self._ranges[source].start).astype(np.uint32), left_out

    def _tokens(self, numbers: Numbers) -> int:
        return int(self._candidates["length"][numbers].sum(dtype=np.int64))

    def _plan(
        self, available: dict[str, int], left_out: Mapping[str, Mapping[str, int]]
    ) -> dict[str, int]:
        if not any(available.values()):
            self._refuse_if_left_out(left_out)
        try:
            return plan_tokens(self._options, available)
        except DataError as error:
            notes = [
                f' {counts["overlong"]:,} documents of "{source}" are longer than a row and do not '
                'count: raise "seq_len", or set "overlong: split".'
                for source, counts in left_out.items()
                if counts["overlong"]
            ]
            raise DataError("".join([str(error), *notes]), error.option) from None

    def _refuse_if_left_out(self, left_out: Mapping[str, Mapping[str, int]]) -> None:
        lengths = self._candidates["length"]
        for cause, fault, fix in (
            ("overlong", "is longer than a row", 'Raise "seq_len", or set "overlong: split"'),
            ("doc_tokens", "is outside the band", "Widen it"),
        ):
            if any(counts[cause] for counts in left_out.values()):
                raise DataError(
                    f"Every document to train on {fault}. The sources' documents have from "
                    f"{lengths.min():,} to {lengths.max():,} tokens. {fix}.",
                    cause,
                )


def _warnings(splits: Stats, options: PackOptions) -> Iterator[str]:
    overlong = add_counts(
        {entry.get("source", name): entry["left_out"]["overlong"]}
        for split in splits.values()
        for name, entry in split["sources"].items()
    )
    for source in dict.fromkeys(e.get("source", n) for n, e in splits[TRAIN]["sources"].items()):
        if count := overlong.get(source):
            yield (
                f'{count:,} documents of "{source}" are longer than a row of {options.seq_len:,} '
                'tokens, and are left out. To keep them, raise "seq_len" or set "overlong: split".'
            )
    if options.max_epochs > 1 and not (options.tokens or options.mix):
        yield '"max_epochs" repeats nothing without "tokens" or "mix": each document is there once.'
