"""The mix stage: which sequences go into a pack, how often, in which order and shard.

It works from lengths alone, and sorts them on disk, so it holds only one shard's plan. Each split
is one order across all sources, cut between documents into shards of about equal size; each shard
is then packed.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from pathlib import Path

import numpy as np

from corpus_assets.errors import DataError
from corpus_assets.packing.candidates import CANDIDATE, read_candidates
from corpus_assets.packing.earlier import barred_by, packed_in
from corpus_assets.packing.mixer import Mixer
from corpus_assets.packing.placement import deal, lay_out, write_plan
from corpus_assets.packing.slices import (
    JudgedSlice,
    require_usable,
    select,
    slice_warnings,
)
from corpus_assets.packs.manifest import TRAIN
from corpus_assets.recipe.sections.pack import Layout, PackOptions
from corpus_assets.schemas.earlier import BARRED_FILE, Held
from corpus_assets.schemas.scores import members_file
from corpus_assets.schemas.tables import add_counts
from corpus_assets.schemas.verdicts import Verdicts
from corpus_assets.store.results import Part, Stats
from corpus_assets.store.spill import Spill
from corpus_assets.wording import counted

VERSION = 5


def plan_mix(
    tokens: Mapping[str, list[Part]],
    dedup: Path,
    options: PackOptions,
    layout: Layout,
    seed: int,
    shards: int,
    out: Path,
    judged: Mapping[str, JudgedSlice] | None = None,
    after: Sequence[Held] = (),
    own: Held | None = None,
) -> Stats:
    """With `own`, a growing pack's last version, this plans only what is to be added to that."""
    verdicts = Verdicts(dedup)
    barred, packed = barred_by(after, verdicts), packed_in(own, verdicts, dedup)
    if barred is not None:
        np.save(out / BARRED_FILE, np.flatnonzero(barred).astype("<u4"))
    numbers = itertools.count()
    parts = {source: [(next(numbers), part) for part in own] for source, own in tokens.items()}
    slices = {}
    if judged:
        trains = np.zeros(len(verdicts.rows), bool)
        for source in dict.fromkeys(each.options.source for each in judged.values()):
            for rows in read_candidates(source, parts[source], verdicts, dedup):
                trains[rows["rank"][rows["split"] == 0]] = True
        slices = {name: select(each, verdicts, trains, seed) for name, each in judged.items()}
        require_usable(slices, options.mix or {})
        for name, members in slices.items():
            np.save(out / members_file(name), members.documents.astype("<u4"))
    splits: Stats = {}
    with Spill(CANDIDATE, out) as spill:
        mixer = Mixer(options, layout, seed, verdicts, barred, packed, spill, out)
        for source in tokens:
            sliced = {name: each for name, each in slices.items() if each.source == source}
            mixer.add(source, read_candidates(source, parts[source], verdicts, dedup), sliced)
        for number, split in enumerate(verdicts.splits):
            chosen, sources = mixer.choose(number)
            total, documents, size = (
                sum(each[key] for each in sources.values())
                for key in ("tokens", "documents", "bytes")
            )
            # What is added gets its share of the shards, so that a little is not spread over many.
            wanted = -(-shards * total // max(total + mixer.packed_tokens[number], 1))
            dealt, sizes = deal(chosen, total, wanted, layout.seq_len, layout.min_shard_size), {}
            for shard, pieces in itertools.groupby(dealt, itemgetter(0)):
                blocks = map(itemgetter(1), pieces)
                plan, sizes[str(shard)] = lay_out(blocks, layout, seed if options.shuffle else None)
                write_plan(out, split, shard, plan)
                del plan
            splits[split] = {
                "tokens": total,
                "loss_tokens": sum(each["loss_tokens"] for each in sources.values()),
                "padding": sum(sizes.values()) - total,
                "documents": documents,
                "bytes": size,
                "sources": sources,
                "sizes": sizes,
            }
    if own is None and not any(split["documents"] for split in splits.values()):
        names = ", ".join(tokens)
        raise DataError(f"No document is left of this pack's sources ({names}). Add data.", "mix")
    return {
        "splits": splits,
        "warnings": [*_warnings(splits, options), *slice_warnings(judged or {}, slices)],
    }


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
    for name, split in splits.items():
        left_out = add_counts(entry["left_out"] for entry in split["sources"].values())
        if name != TRAIN and (count := left_out.get("after")):
            yield f"Left out of {name}, since an earlier pack trained on them: {count:,} documents."
        if count := left_out.get("waiting"):
            cause = (
                'until every source with a share in "mix" has more'
                if name == TRAIN and options.mix and not options.has_multiples
                else f"until there are enough for a shard of {options.format}"
            )
            yield f"Not yet in {name}: {counted(count, 'document')}. They wait {cause}."
    if options.max_epochs > 1 and not (options.tokens or options.mix):
        yield '"max_epochs" repeats nothing without "tokens" or "mix": each document is there once.'
