"""Units: the documents that must lie in one split, and the key by which each unit is drawn.

A document's key is its group, or else its prompt as read, or else its own hash as read. It may be
tied to further keys: to its prompt as cleaned, and beside a group, to its prompt as read. Keys that
ties connect are one unit, which the lowest key that a document has for its own stands for. So an
edit moves nothing, unless it makes two prompts the same.
"""

import numpy as np

from corpus_assets.dedup.corpus import Corpus
from corpus_assets.dedup.signatures import NO_GROUP, TIES_FILE
from corpus_assets.packs.chance import Keys
from corpus_assets.text.buffers import Flags


class Ties:
    def __init__(self, corpus: Corpus) -> None:
        files = (part.folder / TIES_FILE for part in corpus.parts)
        found = [np.load(file) for file in files if file.exists()]
        self.pairs: Keys = np.concatenate([np.empty((0, 2), np.uint64), *found])
        self._keys, ends = np.unique(self.pairs, return_inverse=True)
        is_own = np.zeros(len(self._keys), bool)
        for _, table in corpus.tables("group") if found else ():
            at, is_tied = self._find(table["group"].to_numpy())
            is_own[at[is_tied]] = True
        order = np.argsort(~is_own, kind="stable")
        ends, roots = np.argsort(order)[ends.reshape(-1, 2)], np.arange(len(order))
        while ((joined := roots[ends])[:, 0] != joined[:, 1]).any():
            np.minimum.at(roots, joined.max(axis=1), joined.min(axis=1))
            while (roots != (higher := roots[roots])).any():
                roots = higher
        self._units = np.empty_like(self._keys)
        self._units[order] = self._keys[order][roots]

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
