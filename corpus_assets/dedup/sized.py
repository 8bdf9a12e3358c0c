"""Held-out splits of a stated size, which take documents and whole groups in one seeded order."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import numpy.typing as npt

from corpus_assets.dedup.corpus import Corpus
from corpus_assets.packs.chance import Keys, draw
from corpus_assets.recipe.sections.dedup import DedupOptions, Size
from corpus_assets.store.results import Stats
from corpus_assets.store.spill import Rows, sorted_by
from corpus_assets.text.buffers import Flags
from corpus_assets.wording import counted, size

DRAWN = np.dtype([("draw", "<u8"), ("document", "<u4"), ("owner", "<i4"), ("amount", "<u4")])


def draw_sized(
    corpus: Corpus,
    splits: npt.NDArray[np.int8],
    units: Keys,
    is_drawn: Flags,
    kept: Flags,
    sizes: dict[int, Size],
    seed: int,
    scratch: Path,
) -> None:
    """Move documents from train to each split that has a size. Only the `kept` ones count.

    The documents of a group share their unit, and one stays where it is unless it `is_drawn`.
    """
    from corpus_assets.dedup.quota import fill  # numba

    (lengths,) = corpus.columns(bytes=np.uint32)
    owners = corpus.drawn
    blocks = [(owners.index(name), span) for name, span in corpus.blocks() if name in owners]

    def drawn(amounts: npt.NDArray[np.uint32]) -> Iterator[Rows]:
        for owner, span in blocks:
            rows = np.empty(span.stop - span.start, DRAWN)
            rows["draw"], rows["owner"] = draw(units[span], seed, "size"), owner
            rows["document"], rows["amount"] = np.arange(span.start, span.stop), amounts[span]
            yield rows

    for number, wanted in sizes.items():
        amounts = kept * (lengths if wanted.unit == "bytes" else np.uint32(1))
        whole, held, there = np.zeros((3, len(owners)), np.int64)
        for owner, span in blocks:
            whole[owner] += int(amounts[span].sum())
            held[owner] += int(amounts[span][splits[span] != 0].sum())
            there[owner] += int(amounts[span][splits[span] == number].sum())
        room = whole // 2 - held
        lacking = wanted.amount - (there if wanted.per_source else there.sum(keepdims=True))
        for rows in sorted_by(drawn(amounts), DRAWN, "draw", len(corpus), scratch):
            draws, documents, owned_by, sized = (rows[name].copy() for name in DRAWN.names or ())
            is_free = is_drawn[documents] & (splits[documents] == 0)
            splits[documents[fill(draws, owned_by, sized, is_free, room, lacking)]] = number
            if (lacking <= 0).all():
                break


def size_warnings(corpus: Corpus, sources: Stats, options: DedupOptions) -> Iterator[str]:
    drawn = corpus.drawn
    for split, wanted in options.held_sizes.items():
        key = "bytes" if wanted.unit == "bytes" else "documents"
        got = {f'source "{n}"': sources[n]["splits"].get(split, {}).get(key, 0) for n in drawn}
        for giver, amount in (
            got if wanted.per_source else {"the sources": sum(got.values())}
        ).items():
            if amount < wanted.amount:
                yield (
                    f'Split "{split}" has {_amount(amount, wanted)} of {giver}, where "holdout" '
                    f"asks for {_amount(wanted.amount, wanted)}. No more than half of a source is "
                    "held out, and groups stay whole. Add data, or ask for less."
                )


def _amount(amount: int, wanted: Size) -> str:
    return size(amount) if wanted.unit == "bytes" else counted(amount, "document")
