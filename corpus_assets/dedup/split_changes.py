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
from corpus_assets.packs.chance import Keys, name_key, scramble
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


def change_warning(before: Path, now: Path, split_by: str) -> str | None:
    """`before` and `now` are results of the dedup stage."""
    if not (moves := count_moves(before, now)):
        return None
    if split_by == "cleaned":
        cause = (
            'Under "split_by: cleaned" every step that edits text draws the splits anew, as do '
            'changes of "split_by", "seed", "holdout" and "group".'
        )
    elif not (before / IDENTITIES_FILE).exists():
        cause = (
            "The last build drew by the cleaned text, as the first release did. "
            '"split_by: cleaned" keeps that draw.'
        )
    else:
        cause = (
            'Splits follow from "split_by", "seed", "holdout", "group", "into" and the text as it '
            "is read. Undo the change to get the earlier ones back."
        )
    listed = ", ".join(f"{count:,} {move}" for move, count in moves.items())
    return (
        f"Documents changed split since the last build: {listed}. A model trained on one of the "
        f"two builds cannot be judged on the other's held-out text. {cause}"
    )


def count_moves(before: Path, now: Path) -> dict[str, int]:
    """How many of the kept documents went "from val to train", and so on."""
    has_identities = (before / IDENTITIES_FILE).exists()
    builds = [_known(folder, has_identities) for folder in (before, now)]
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


def _known(folder: Path, has_identities: bool) -> _Known:
    """The first release kept none: there the cleaned text serves, and the place in its part."""
    verdicts = Verdicts(folder)
    if has_identities:
        texts, names = map_array(folder / IDENTITIES_FILE)
        return _Known(texts, names, verdicts)
    names = np.arange(len(verdicts.rows), dtype=np.uint64)
    edges = verdicts.starts.tolist()
    for part, start, stop in zip(verdicts.parts, edges, edges[1:], strict=False):
        part_key = np.uint64(name_key(repr((part, stop - start))))
        names[start:stop] = scramble(names[start:stop] - np.uint64(start)) ^ part_key
    return _Known(np.ascontiguousarray(verdicts.rows["key"]), names, verdicts)


def _among(keys: Keys, wanted: Keys) -> Numbers:
    return np.asarray(pc.indices_nonzero(pc.is_in(pa.array(keys), pa.array(wanted))), np.int64)


def _rows(build: _Known, documents: Numbers) -> pa.Table:
    """A dropped document's split is null."""
    numbers = build.verdicts.rows["split"][documents]
    splits = pa.array(build.verdicts.splits).take(pa.array(numbers, mask=numbers == NO_SPLIT))
    return pa.table(
        {"text": build.texts[documents], "name": build.names[documents], "split": splits}
    )
