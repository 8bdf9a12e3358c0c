"""Sorts candidates by split and source, and chooses what each split takes of them."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from corpus_assets.errors import DataError
from corpus_assets.packing.budget import exact, plan_tokens
from corpus_assets.packing.candidates import CANDIDATE, Stock, tokens_in
from corpus_assets.packing.earlier import Packed
from corpus_assets.packing.selection import epochs_of, in_order, interleave, multiple_of
from corpus_assets.packing.slices import Members
from corpus_assets.recipe.sections.pack import Layout, PackOptions
from corpus_assets.schemas.verdicts import Verdicts
from corpus_assets.store.results import Stats
from corpus_assets.store.spill import Rows, Spill, gathered
from corpus_assets.text.buffers import Flags
from corpus_assets.wording import counted


@dataclass
class Offer:
    """What a source, or a slice of it, has for one split."""

    stock: Stock
    members: Members | None
    left_out: Counter[str]
    spent: int = 0  # tokens that `after` bars


class Mixer:
    def __init__(
        self,
        options: PackOptions,
        layout: Layout,
        seed: int,
        verdicts: Verdicts,
        barred: Flags | None,
        packed: Packed | None,
        spill: Spill,
        scratch: Path,
    ) -> None:
        self._options, self._layout, self._seed = options, layout, seed
        self._barred, self._packed, self._ranks = barred, packed, len(verdicts.rows)
        self._scratch, self._stocks = scratch, (Stock(spill, number) for number in count())
        self._offers: list[dict[str, Offer]] = [{} for _ in verdicts.splits]
        self._shortest, self._longest = math.inf, 0
        self.packed_tokens = [0] * len(verdicts.splits)  # in a growing pack's old shards

    def add(self, source: str, blocks: Iterable[Rows], slices: Mapping[str, Members]) -> None:
        """Take in a source's candidates. In train, its `slices` stand in its place."""
        own = []
        for split, offers in enumerate(self._offers):
            for name, members in (slices if slices and split == 0 else {source: None}).items():
                left_out = Counter(
                    {**(members.left_out if members else {}), "doc_tokens": 0, "overlong": 0}
                )
                left_out.update({} if self._barred is None else {"after": 0})
                offers[name] = Offer(next(self._stocks), members, left_out)
                own.append((split, offers[name]))
        for rows in gathered(blocks, CANDIDATE):
            self._shortest = min(self._shortest, int(rows["length"].min()))
            self._longest = max(self._longest, int(rows["length"].max()))
            for split, offer in own:
                self._sift(source, rows.compress(rows["split"] == split), split, offer)

    def _sift(self, source: str, rows: Rows, split: int, offer: Offer) -> None:
        lengths, band, taken = rows["length"], self._options.doc_tokens, np.ones(len(rows), bool)
        if offer.members:
            ranks = rows["rank"].astype(np.int64)
            before, up_to = (np.searchsorted(offer.members.documents, ranks + n) for n in (0, 1))
            taken = before < up_to
        unfit = {}
        if band is not None:
            unfit["doc_tokens"] = (lengths < band.min) | (lengths > (band.max or np.inf))
        if source in self._layout.drop_overlong:
            unfit["overlong"] = lengths > self._layout.seq_len
        if self._barred is not None:
            unfit["after"] = self._barred[rows["document"]]
        for cause, flags in unfit.items():
            offer.left_out[cause] += int(np.count_nonzero(taken & flags))
            offer.spent += tokens_in(rows.compress(taken & flags)) if cause == "after" else 0
            taken &= ~flags
        if self._packed is not None:
            is_old = self._packed.holds(rows)
            self.packed_tokens[split] += tokens_in(rows.compress(is_old))
            taken &= ~is_old
        offer.stock.add(rows if taken.all() else rows.compress(taken))

    def choose(self, split: int) -> tuple[Iterator[Rows], Stats]:
        """A split's sequences in their order, and each source's entry in the manifest."""
        offers = self._offers[split]
        available = {name: offer.stock.tokens for name, offer in offers.items()}
        # A held-out split is whole, so that every budget has the same one.
        planned = available if split else self._plan(available, offers)
        if sum(planned.values()) < self._layout.min_shard_size and self._packed is not None:
            planned = dict.fromkeys(planned, 0)
        taken = []
        entries: Stats = {}
        for name, offer in offers.items():
            how = next(self._stocks), self._seed, self._scratch
            if is_multiple := self._options.has_multiples and not split and planned[name]:
                epochs = multiple_of(offer.stock, exact((self._options.mix or {})[name]), *how)
            else:
                epochs = epochs_of(offer.stock, planned[name], *how)
            tokens = sum(epoch.tokens for epoch in epochs)
            documents = sum(epoch.documents for epoch in epochs)
            times = (
                documents / offer.stock.documents
                if is_multiple
                else tokens / (available[name] or 1)
            )
            unused = offer.stock.documents - (epochs[0].documents if epochs else 0)
            rest = {"budget": unused}
            if self._options.append:
                waits = split or (self._options.mix or {}).get(name) != 0
                rest = {"budget": 0, "waiting": unused} if waits else rest | {"waiting": 0}
            taken.append(epochs)
            entries[name] = {
                "planned_tokens": tokens if is_multiple else planned[name],
                "tokens": tokens,
                "loss_tokens": sum(epoch.loss_tokens for epoch in epochs),
                "documents": documents,
                "bytes": sum(epoch.bytes for epoch in epochs),
                "epochs": round(times, 6),
                "available_tokens": available[name],
                "left_out": {**offer.left_out, **rest},
            }
            if offer.members:
                entries[name] |= {"source": offer.members.source, "slice": offer.members.about}
        if self._options.shuffle:
            return interleave(taken, self._seed, self._scratch), entries
        return in_order(taken, self._ranks, self._scratch), entries

    def _plan(self, available: dict[str, int], offers: Mapping[str, Offer]) -> dict[str, int]:
        left_out = {name: offer.left_out for name, offer in offers.items()}
        shared = (available[name] for name, share in (self._options.mix or {}).items() if share)
        if self._packed is not None and self._options.has_multiples:  # each is 1x or 0
            return {
                n: count * bool((self._options.mix or {}).get(n)) for n, count in available.items()
            }
        if self._packed is not None and not (all(shared) and any(available.values())):
            return dict.fromkeys(available, 0)
        earlier = "".join(
            f' The packs before this one hold {offer.spent:,} tokens of "{name}", in '
            f"{counted(left_out[name]['after'], 'document')}, which leaves {available[name]:,}."
            for name, offer in offers.items()
            if offer.spent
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
        for cause, fault, fix in (
            ("overlong", "is longer than a row", 'Raise "seq_len", or set "overlong: split"'),
            ("doc_tokens", "is outside the band", "Widen it"),
        ):
            if any(counts[cause] for counts in left_out.values()):
                raise DataError(
                    f"Every document to train on {fault}. The sources' documents have from "
                    f"{self._shortest:,} to {self._longest:,} tokens. {fix}.",
                    cause,
                )
