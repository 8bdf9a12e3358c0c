"""Held-out splits of a stated size, which take documents and whole groups in one seeded order."""

from collections.abc import Iterator

import numpy as np
import numpy.typing as npt

from corpus_assets.chance import Keys
from corpus_assets.dedup.corpus import Corpus
from corpus_assets.recipe.sections.dedup import DedupOptions, Size
from corpus_assets.store.results import Stats
from corpus_assets.text.buffers import Flags
from corpus_assets.wording import counted, size


def draw_sized(
    corpus: Corpus,
    splits: npt.NDArray[np.int8],
    draws: Keys,
    is_drawn: Flags,
    kept: Flags,
    sizes: dict[int, Size],
) -> None:
    """Move documents from train to each split that has a size. Only the `kept` ones count.

    The documents of a group share their draw, and one stays where it is unless it `is_drawn`.
    """
    from corpus_assets.dedup.quota import fill  # numba

    (lengths,) = corpus.columns(bytes=np.uint32)
    spans = [span for name, span in corpus.source_spans() if corpus.sources[name].into is None]
    owners = np.full(len(corpus), -1, np.int32)
    for owner, span in enumerate(spans):
        owners[span] = owner
    order = np.flatnonzero(owners >= 0)
    order = order[np.argsort(draws[order], kind="stable")]
    for number, wanted in sizes.items():
        amounts = kept * (lengths if wanted.unit == "bytes" else np.uint32(1))
        whole, held, there = (
            np.array([amounts[span][chosen[span]].sum() for span in spans], np.int64)
            for chosen in (kept, splits != 0, splits == number)
        )
        lacking = wanted.amount - (there if wanted.per_source else there.sum(keepdims=True))
        is_free = is_drawn & (splits == 0)
        splits[fill(order, draws, owners, amounts, is_free, whole // 2 - held, lacking)] = number


def size_warnings(corpus: Corpus, sources: Stats, options: DedupOptions) -> Iterator[str]:
    drawn = [name for name, source in corpus.sources.items() if source.into is None]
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
