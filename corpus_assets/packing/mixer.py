"""Chooses the sequences of each split, and lays them out in shards."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from corpus_assets.chance import Keys, draw
from corpus_assets.errors import DataError
from corpus_assets.packing.budget import plan_tokens
from corpus_assets.packing.placement import STRETCH, deal, end_to_end, fit_rows, write_plan
from corpus_assets.packing.selection import (
    Candidates,
    Chosen,
    Numbers,
    epochs_of,
    in_order,
    interleave,
)
from corpus_assets.packing.slices import (
    Members,
)
from corpus_assets.recipe.sections.pack import Layout, PackOptions
from corpus_assets.schemas.shards import HASHES
from corpus_assets.schemas.verdicts import TRAIN
from corpus_assets.store.results import Stats
from corpus_assets.text.buffers import Flags
from corpus_assets.wording import counted


class Mixer:
    def __init__(
        self,
        candidates: Candidates,
        ranges: Mapping[str, slice],
        slices: Mapping[str, Members],
        options: PackOptions,
        layout: Layout,
        seed: int,
        barred: Flags | None,
        packed: Flags | None,
    ) -> None:
        self._barred, self._packed = barred, packed
        self._candidates, self._ranges, self._slices = candidates, ranges, slices
        self._options, self._layout, self._seed = options, layout, seed

    def choose(self, split: str, number: int) -> tuple[Chosen, Stats]:
        """A split's sequences in their order, and each source's entry in the manifest."""
        usable, left_out, spent = {}, {}, {}
        for source in self._ranges:
            slices = {
                n: s for n, s in self._slices.items() if s.source == source and split == TRAIN
            }
            for name, members in slices.items() or [(source, None)]:
                usable[name], left_out[name], spent[name] = self._usable(source, number, members)
        available = {source: self._tokens(numbers) for source, numbers in usable.items()}
        # A held-out split is whole, so that every budget has the same one.
        planned = self._plan(available, left_out, spent) if split == TRAIN else available
        if sum(planned.values()) < self._layout.min_shard_size and self.packed_tokens(number):
            planned = dict.fromkeys(planned, 0)
        taken = []
        entries: Stats = {}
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
            if self._options.append:
                entries[source]["left_out"] |= {"budget": 0, "waiting": unused}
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

    def packed_tokens(self, split: int) -> int:
        """Of a growing pack's old shards."""
        if self._packed is None:
            return 0
        is_old = self._packed[self._candidates["document"]] & (self._candidates["split"] == split)
        return self._tokens(np.flatnonzero(is_old).astype(np.uint32))

    def _usable(
        self, source: str, split: int, members: Members | None
    ) -> tuple[Numbers, dict[str, int], int]:
        """A source's sequences that a split may take, and counts of those that it leaves out.

        With them come the tokens that `after` bars.
        """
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
        spent = 0
        if self._barred is not None:
            barred = fits & self._barred[own["document"]]
            left_out["after"], spent = int(barred.sum()), int(lengths[barred].sum(dtype=np.int64))
            fits = fits & ~barred
        if self._packed is not None:
            fits = fits & ~self._packed[own["document"]]
        numbers = np.flatnonzero(fits) + self._ranges[source].start
        return numbers.astype(np.uint32), left_out, spent

    def _tokens(self, numbers: Numbers) -> int:
        return int(self._candidates["length"][numbers].sum(dtype=np.int64))

    def _plan(
        self,
        available: dict[str, int],
        left_out: Mapping[str, Mapping[str, int]],
        spent: Mapping[str, int],
    ) -> dict[str, int]:
        shared = (available[name] for name, share in (self._options.mix or {}).items() if share)
        if self._packed is not None and not (all(shared) and any(available.values())):
            return dict.fromkeys(available, 0)
        earlier = "".join(
            f' The packs before this one hold {tokens:,} tokens of "{name}", in '
            f"{counted(left_out[name]['after'], 'document')}, which leaves {available[name]:,}."
            for name, tokens in spent.items()
            if tokens
        )
        if not any(available.values()):
            if earlier:
                advice = 'Give them a smaller budget with "tokens", or add data.'
                raise DataError(f"Nothing is left to train on.{earlier} {advice}", "after")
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
            raise DataError("".join([str(error), earlier, *notes]), error.option) from None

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
