"""Tells whether a message quotes a document: by a run of five words, or by all of a short text."""

import numpy as np
import pyarrow as pa

from corpus_assets.forgetting.likeness import shingles_of
from corpus_assets.schemas.documents import TEXT
from corpus_assets.text.buffers import Flags

SHORTEST = 8  # characters; a text with fewer is in too many messages by chance


class Quotations:
    def __init__(self) -> None:
        self._shingles = [np.empty(0, np.uint64)]
        self._short: set[str] = set()

    def add(self, texts: pa.ChunkedArray) -> None:
        if len(texts):
            hashes, offsets = shingles_of(texts.combine_chunks())
            self._shingles.append(np.unique(hashes))
            short = map(str.strip, texts.filter(np.diff(offsets) == 0).to_pylist())
            self._short.update(text for text in short if len(text) >= SHORTEST)

    def found_in(self, messages: list[str]) -> Flags:
        self._shingles = [np.concatenate(self._shingles)]
        hashes, offsets = shingles_of(pa.array(messages, TEXT))
        shared = np.append(0, np.cumsum(np.isin(hashes, self._shingles[0])))[offsets]
        is_whole = [any(text in message for text in self._short) for message in messages]
        return np.asarray((np.diff(shared) > 0) | np.array(is_whole, bool))
