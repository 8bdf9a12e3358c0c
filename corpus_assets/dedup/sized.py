"""Held-out splits of a stated size, which take documents and whole groups in one seeded order."""

from collections.abc import Iterator

import numpy as np

from corpus_assets.chance import draw
from corpus_assets.dedup.corpus import Corpus
from corpus_assets.dedup.signatures import NO_GROUP
from corpus_assets.dedup.splits import Splits, drawn_by, split_names
from corpus_assets.recipe.sections.dedup import DedupOptions, Size
from corpus_assets.store.results import Stats
from corpus_assets.text.buffers import Flags
from corpus_assets.wording import counted, size


def draw_sized(
    corpus: Corpus, splits: Splits, kept: Flags, options: DedupOptions, seed: int
) -> None:
    """Move documents from train to each split that has a size. Only the `kept` ones count."""
    if not options.held_sizes:
        return
    from corpus_assets.dedup.quota import fill  # numba

    names, (groups, units) = split_names(corpus, options), drawn_by(corpus, options)
    units = draw(np.where(groups == NO_GROUP, units, groups), seed, "size")
    del groups
    (lengths,) = corpus.columns(bytes=np.uint32)
    drawn = [span for name, span in corpus.source_spans() if corpus.sources[name].into is None]
    owners = np.full(len(corpus), -1, np.int32)
    for number, span in enumerate(drawn):
        owners[span] = number
    order = np.flatnonzero(owners >= 0)
    order = order[np.argsort(units[order], kind="stable")]
    is_free = splits == 0
    for name, wanted in options.held_sizes.items():
        amounts = kept * (lengths if wanted.unit == "bytes" else np.uint32(1))
        whole, held, there = (
            np.array([amounts[span][chosen[span]].sum() for span in drawn], np.int64)
            for chosen in (kept, splits != 0, splits == names.index(name))
        )
        lacking = wanted.amount - (there if wanted.per_source else there.sum(keepdims=True))
        taken = fill(order, units, owners, amounts, is_free, whole // 2 - held, lacking)
        splits[taken], is_free[taken] = names.index(name), False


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
