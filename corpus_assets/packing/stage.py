"""The mix stage: which sequences go into a pack, how often, in which order and shard.

It works from lengths alone, in about 100 bytes a document. Each split is one order across all
sources, cut between documents into shards of about equal size; each shard is then packed.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from corpus_assets.chance import scramble
from corpus_assets.errors import DataError
from corpus_assets.packing.earlier import barred_by, packed_in
from corpus_assets.packing.mixer import Mixer
from corpus_assets.packing.selection import (
    CANDIDATE,
    Candidates,
    Numbers,
)
from corpus_assets.packing.slices import (
    JudgedSlice,
    require_usable,
    select,
    slice_warnings,
)
from corpus_assets.recipe.sections.pack import Layout, PackOptions
from corpus_assets.schemas.earlier import BARRED_FILE, Held
from corpus_assets.schemas.scores import members_file
from corpus_assets.schemas.tables import add_counts
from corpus_assets.schemas.tokens import map_array, read_index
from corpus_assets.schemas.verdicts import CONTENTS_FILE, IDENTITIES_FILE, NO_SPLIT, TRAIN, Verdicts
from corpus_assets.store.results import Part, Stats
from corpus_assets.wording import counted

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
    after: Sequence[Held] = (),
    own: Held | None = None,
) -> Stats:
    """With `own`, a growing pack's last version, this plans only what is to be added to that."""
    verdicts = Verdicts(dedup)
    barred, packed = barred_by(after, verdicts), packed_in(own, verdicts, dedup)
    if barred is not None:
        np.save(out / BARRED_FILE, np.flatnonzero(barred).astype("<u4"))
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
    mixer = Mixer(candidates, ranges, slices, options, layout, seed, barred, packed)
    splits: Stats = {}
    for number, split in enumerate(verdicts.splits):
        chosen, sources = mixer.choose(split, number)
        total = sum(each["tokens"] for each in sources.values())
        # What is added gets its share of the shards, so that a little is not spread over many.
        count = -(-shards * total // max(total + mixer.packed_tokens(number), 1))
        sizes = dict(mixer.place(chosen, split, count, (contents["hash"], as_read), out))
        splits[split] = {
            "tokens": total,
            "padding": sum(sizes.values()) - total,
            "documents": len(chosen.numbers),
            "bytes": sum(each["bytes"] for each in sources.values()),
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
                if name == TRAIN and options.mix
                else f"until there are enough for a shard of {options.format}"
            )
            yield f"Not yet in {name}: {counted(count, 'document')}. They wait {cause}."
    if options.max_epochs > 1 and not (options.tokens or options.mix):
        yield '"max_epochs" repeats nothing without "tokens" or "mix": each document is there once.'
