"""Units: the documents that must lie in one split, and the key by which each unit is drawn.

A document's key is its group, or else its prompt as read, or else its own hash as read. It may be
tied to further keys: to its prompt as cleaned, and beside a group, to its prompt as read. Keys that
ties connect are one unit, which the lowest key that a document has for its own stands for. So an
edit moves nothing, unless it makes two prompts the same.

A tie that would join what earlier packs put in two splits is cut, and its document is a leak.
"""

import numpy as np

from corpus_assets.dedup.corpus import Corpus
from corpus_assets.dedup.signatures import NO_GROUP, TIES_FILE
from corpus_assets.packs.chance import Keys
from corpus_assets.schemas.earlier import read_groups
from corpus_assets.text.buffers import Flags, Numbers


class Ties:
    def __init__(self, corpus: Corpus) -> None:
        pairs, owners = [np.empty((0, 2), np.uint64)], [np.empty(0, np.int64)]
        for part, span in corpus.spans():
            if (part.folder / TIES_FILE).exists():
                found = np.load(part.folder / TIES_FILE)
                pairs.append(found[:, 1:])
                owners.append(span.start + found[:, 0].astype(np.int64))
        self._keys, ends = np.unique(np.concatenate(pairs), return_inverse=True)
        ends, is_own = ends.reshape(-1, 2), np.zeros(len(self._keys), bool)
        for _, table in corpus.tables("group") if len(ends) else ():
            at, is_tied = self._find(table["group"].to_numpy())
            is_own[at[is_tied]] = True
        crosses = self._crossing(corpus, ends, documents := np.concatenate(owners))
        self.bridges: Numbers = documents[crosses]  # those with a tie that was cut
        self.pairs: Keys = self._keys[ends[~crosses]]
        order = np.argsort(~is_own, kind="stable")
        ends, roots = np.argsort(order)[ends[~crosses]], np.arange(len(order))
        while ((joined := roots[ends])[:, 0] != joined[:, 1]).any():
            np.minimum.at(roots, joined.max(axis=1), joined.min(axis=1))
            while (roots != (higher := roots[roots])).any():
                roots = higher
        self._units = np.empty_like(self._keys)
        self._units[order] = self._keys[order][roots]

    def _crossing(self, corpus: Corpus, ends: Numbers, documents: Numbers) -> Flags:
        """Spread the splits of earlier packs along the ties, and flag those where two meet."""
        if not (len(ends) and corpus.earlier):
            return np.zeros(len(ends), bool)
        listed = [each for held in corpus.earlier for each in read_groups(held.folder).items()]
        (groups,) = corpus.columns(group=np.uint64)
        for held in corpus.earlier:
            numbers = held.numbered_as(held.splits)
            for number, name in enumerate(held.splits):
                tied = self._keys[ends[numbers[documents] == number, 1]]
                listed.append((name, np.append(groups[numbers == number], tied)))
        names = sorted({name for name, _ in listed})
        splits = np.full(len(self._keys), free := len(names))
        for name, keys in reversed(listed):
            at, is_tied = self._find(keys)
            splits[at[is_tied]] = names.index(name)
        while (is_half := (is_free := splits[ends] == free).sum(axis=1) == 1).any():
            reached = ends[is_half][is_free[is_half]]
            np.minimum.at(splits, reached, splits[ends[is_half]].min(axis=1))
        return np.asarray(splits[ends[:, 0]] != splits[ends[:, 1]])

    def _find(self, keys: Keys) -> tuple[np.ndarray, Flags]:
        at = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        return at, self._keys[at] == keys

    def units(self, keys: Keys) -> Keys:
        """Return the key that stands for each of these."""
        if not len(self._keys):
            return keys
        at, is_tied = self._find(keys)
        return np.where(is_tied, self._units[at], keys)


def units_of(corpus: Corpus, ties: Ties) -> tuple[Keys, Flags]:
    """Return each document's unit, and whether a group or a prompt gave it."""
    units, has_group = np.empty(len(corpus), np.uint64), np.empty(len(corpus), bool)
    for span, table in corpus.tables("group", "as_read"):
        groups, texts = (column.to_numpy() for column in table.columns)
        has_group[span] = groups != NO_GROUP
        units[span] = np.where(has_group[span], ties.units(groups), texts)
    return units, has_group
