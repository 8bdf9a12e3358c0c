"""Finds the documents that lie in another split than in an earlier build.

A document is known by its text as read. Where that text is new, and an earlier one with the same
source and id is gone, the one has become the other. Only documents that either build held out are
loaded, so memory follows their number.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.dedup.corpus import Corpus
from corpus_assets.packs.chance import Keys, name_key
from corpus_assets.schemas.tables import count_values
from corpus_assets.schemas.tokens import map_array
from corpus_assets.schemas.verdicts import IDENTITIES_FILE, NO_SPLIT, Verdicts
from corpus_assets.text.buffers import Numbers


class _Known(NamedTuple):
    texts: Keys
    names: Keys
    verdicts: Verdicts


def write_identities(corpus: Corpus, out: Path) -> None:
    identities = np.empty((2, len(corpus)), np.uint64)
    for span, table in corpus.tables("as_read", "doc_id"):
        identities[:, span] = [column.to_numpy() for column in table.columns]
    for source, span in corpus.source_spans():
        identities[1, span] ^= np.uint64(name_key(source))
    np.save(out / IDENTITIES_FILE, identities)


def change_warning(before: Path, now: Path) -> str | None:
    """Say which documents have moved. `before` and `now` are results of the dedup stage."""
    risk = "A model trained on one of the two builds cannot be judged on the other's held-out text."
    if not (before / IDENTITIES_FILE).exists():
        return f"The first release made the last build, and drew its splits differently. {risk}"
    if not (moves := count_moves(before, now)):
        return None
    listed = ", ".join(f"{count:,} {move}" for move, count in moves.items())
    return (
        f"Documents changed split since the last build: {listed}. {risk} Splits follow from "
        '"seed", "holdout", "group", "into" and the text as it is read. Undo the change to get the '
        "earlier ones back."
    )


def count_moves(before: Path, now: Path) -> dict[str, int]:
    """Count the kept documents that went "from val to train", and so on."""
    builds = list(map(_known, (before, now)))
    names = np.concatenate([build.names[build.verdicts.rows["split"] > 0] for build in builds])
    texts = np.concatenate([build.texts[_among(build.names, names)] for build in builds])
    old, new = (_rows(build, _among(build.texts, texts)) for build in builds)

    gone = old.filter(pc.invert(pc.is_in(old["text"], new["text"])))
    former = gone["text"].take(pc.index_in(new["name"], gone["name"]))
    is_rewritten = pc.and_(pc.invert(pc.is_in(new["text"], old["text"])), former.is_valid())
    new = new.set_column(0, "text", pc.if_else(is_rewritten, former, new["text"]))

    old, new = old.drop_null(), new.drop_null()
    # With `leaks: keep` a text can lie in two splits, and it has not moved to either.
    moved = new.join(old, ["text", "split"], join_type="left anti", use_threads=False)
    earlier = old["split"].take(pc.index_in(moved["text"], old["text"]))
    moves = pc.binary_join_element_wise("from", earlier, "to", moved["split"], " ")
    return count_values(moves.drop_null())


def _known(folder: Path) -> _Known:
    texts, names = map_array(folder / IDENTITIES_FILE)
    return _Known(texts, names, Verdicts(folder))


def _among(keys: Keys, wanted: Keys) -> Numbers:
    return np.asarray(pc.indices_nonzero(pc.is_in(pa.array(keys), pa.array(wanted))), np.int64)


def _rows(build: _Known, documents: Numbers) -> pa.Table:
    """A dropped document's split is null."""
    numbers = build.verdicts.rows["split"][documents]
    splits = pa.array(build.verdicts.splits).take(pa.array(numbers, mask=numbers == NO_SPLIT))
    return pa.table(
        {"text": build.texts[documents], "name": build.names[documents], "split": splits}
    )
