"""What earlier packs leave for a mix: `after` bars documents, and `append` has packed some."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from corpus_assets.errors import DataError
from corpus_assets.packing.candidates import sequence_keys
from corpus_assets.packs.chance import Keys
from corpus_assets.schemas.documents import DROPPED_FILE
from corpus_assets.schemas.earlier import PASSAGES_FILE, Held
from corpus_assets.schemas.tables import count_values, read_table
from corpus_assets.schemas.verdicts import NO_SPLIT, Verdicts
from corpus_assets.store.spill import Rows
from corpus_assets.text.buffers import Flags
from corpus_assets.wording import cannot_grow, counted


def barred_by(after: Sequence[Held], verdicts: Verdicts) -> Flags | None:
    """Train takes nothing that they hold, and a held-out split nothing that they trained on."""
    if not after:
        return None
    splits, barred = verdicts.rows["split"], np.zeros(len(verdicts.rows), bool)
    for held in after:
        theirs = held.numbered_as(verdicts.splits)
        barred |= np.where(splits == 0, theirs != NO_SPLIT, (splits > 0) & (theirs == 0))
    return barred


class Packed(NamedTuple):
    """What the old shards hold. A share or a budget may have ended within a document."""

    whole: Flags  # the documents that are one sequence
    passages: Keys  # sorted

    def holds(self, candidates: Rows) -> Flags:
        flags, keys = self.whole.take(candidates["document"]), candidates["key"]
        if len(self.passages):
            flags |= self.passages.take(np.searchsorted(self.passages, keys), mode="clip") == keys
        return flags


def packed_in(own: Held | None, verdicts: Verdicts, dedup: Path) -> Packed | None:
    """Raises where the verdicts no longer bear the old shards out."""
    if own is None:
        return None
    packed = own.flags()
    wrong = np.flatnonzero(packed & (own.numbered_as(verdicts.splits) != verdicts.rows["split"]))
    if len(wrong):
        dropped = read_table(dedup / DROPPED_FILE, ["document", "reason"])
        reasons = count_values(dropped["reason"].filter(np.isin(dropped["document"], wrong)))
        fate = f"be dropped as {' or '.join(reasons)}" if reasons else "lie in another split"
        cause = f"{counted(len(wrong), 'document')} that it holds would now {fate}"
        raise DataError(cannot_grow(cause), "append")
    passages = np.load(own.folder / PASSAGES_FILE)
    packed[passages["document"]] = False
    keys = sequence_keys(verdicts.rows["key"][passages["document"]], passages["passage"])
    return Packed(packed, np.sort(keys))
