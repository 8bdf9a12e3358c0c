"""Shingles, the runs of five words by which documents are compared, and their MinHash sketches.

A sketch keeps one byte of each of 128 minima. Two documents agree in a byte about as often as their
Jaccard similarity says. Bands are cut from it later, so one sketch serves every threshold.
"""

from functools import reduce
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.dedup.folding import Starts, fold, hash_letters, stir
from corpus_assets.packs.chance import Keys, draw, name_key, scramble
from corpus_assets.schemas.documents import TEXT
from corpus_assets.schemas.hashes import without_metadata
from corpus_assets.schemas.prompts import field_keys, holds_prompts
from corpus_assets.text.buffers import Bytes, Offsets
from corpus_assets.text.kernel import kernel

WORDS = 5
SKETCH_BYTES = 128
UNCOMPARED_ROLES = ["system", "developer", "prompt.system"]  # many distinct chats share a long one

_AT_ONCE = 8  # shingles for each time that a minimum is loaded and stored
_DRAWS = draw(np.arange(SKETCH_BYTES, dtype=np.uint64), 0, "minhash")
_FACTORS = _DRAWS.astype(np.uint32) | np.uint32(1)
_TERMS = (_DRAWS >> np.uint64(32)).astype(np.uint32)


def shingle(documents: pa.Table) -> tuple[Keys, Offsets]:
    """The hashes of each document's shingles, in order. Fewer than five words give none."""
    texts, roles, owners = _compared_texts(documents)
    folded = fold(texts, operators=True)
    hashes = np.empty(len(folded.starts), np.uint64)
    firsts = folded.firsts[np.searchsorted(owners, np.arange(documents.num_rows + 1))]
    _hash_words(*folded, roles, hashes)
    offsets = _hash_shingles(hashes, firsts)
    return hashes[: offsets[-1]], offsets


def shingle_sets(documents: pa.Table) -> tuple[Keys, Offsets]:
    """The same, but each document's are sorted and distinct."""
    hashes, offsets = shingle(documents)
    for start, stop in pairwise(offsets.tolist()):
        hashes[start:stop].sort()  # numpy's sort is several times faster than numba's
    _drop_repeats(hashes, offsets)
    return hashes[: offsets[-1]], offsets


def sketch(documents: pa.Table, identities: Keys) -> Bytes:
    """A row for each. One without shingles is sketched from its identity, and so resembles none."""
    return _sketch(*shingle(documents), identities, _FACTORS, _TERMS)


def minima_of(shingles: Keys) -> Starts:
    """Return the minima behind a sketch. Those of a text's passages give its own by `minimum`."""
    terms = shingles.astype(np.uint32)[:, None] * _FACTORS + _TERMS
    return np.asarray(terms.min(axis=0, initial=0xFFFFFFFF))


def sketch_of(minima: Starts) -> Bytes:
    return ((minima * np.uint32(0x9E3779B1)) >> 24).astype(np.uint8)


def _compared_texts(documents: pa.Table) -> tuple[pa.Array, Keys, Offsets]:
    """The texts that count, a key for the role of each, and the row of each, ascending."""
    segments = documents["segments"].combine_chunks()
    if segments.null_count == len(segments):
        return documents["text"], np.zeros(len(segments), np.uint64), np.arange(len(segments))
    turns = segments.flatten()
    roles = pc.fill_null(turns.field("role"), "").dictionary_encode()
    role_keys = np.array([name_key(role) for role in roles.dictionary.to_pylist()], np.uint64)
    # A turn that only calls a tool has all of its content in `extra`.
    said = [turns.field("text").fill_null(""), without_metadata(turns.field("extra")).fill_null("")]
    said = pc.binary_join_element_wise(*said, pa.scalar(" ", TEXT))
    said = pc.if_else(pc.is_in(turns.field("role"), pa.array(UNCOMPARED_ROLES, TEXT)), "", said)
    plain = np.flatnonzero(segments.is_null().to_numpy(zero_copy_only=False))
    texts = pa.concat_arrays([said, documents["text"].take(plain).combine_chunks()])
    keys = np.concatenate([role_keys[roles.indices.to_numpy()], np.zeros(len(plain), np.uint64)])
    lengths = pc.fill_null(pc.list_value_length(segments), 0).to_numpy()
    owners = np.concatenate([np.repeat(np.arange(len(segments)), lengths), plain])
    if holds_prompts(documents):  # rows whose answers differ at all share no shingle
        answers = (field_keys(documents, field) for field in ("completion", "chosen", "rejected"))
        keys ^= reduce(lambda key, more: scramble(key) + more, answers)[owners]
    order = np.argsort(owners, kind="stable")
    return texts.take(order), keys[order], owners[order]


@kernel
def _hash_words(letters: Keys, starts: Starts, firsts: Offsets, roles: Keys, hashes: Keys) -> None:
    for text in range(len(roles)):
        edges, own = starts[firsts[text] :], hashes[firsts[text] : firsts[text + 1]]
        for word in range(len(own)):
            length = edges[word + 1] - edges[word]
            own[word] = hash_letters(letters, edges[word], length) ^ roles[text]


@kernel
def _hash_shingles(hashes: Keys, firsts: Offsets) -> Offsets:
    """Overwrites the words' hashes from the front: no text has more shingles than words."""
    offsets = np.zeros(len(firsts), np.int64)
    for document in range(len(firsts) - 1):
        words = hashes[firsts[document] : firsts[document + 1]]
        count = max(len(words) - WORDS + 1, 0)
        own = hashes[offsets[document] :]
        for first in range(count):
            hashed = words[first]
            for ahead in range(1, WORDS):
                hashed = hashed * np.uint64(0x9E3779B97F4A7C15) + words[first + ahead]
            own[first] = stir(hashed)
        offsets[document + 1] = offsets[document] + count
    return offsets


@kernel
def _drop_repeats(hashes: Keys, offsets: Offsets) -> None:
    size = start = 0
    for document in range(1, len(offsets)):
        for at in range(start, offsets[document]):
            if at == start or hashes[at] != hashes[size - 1]:
                hashes[size] = hashes[at]
                size += 1
        start, offsets[document] = offsets[document], size


@kernel
def _sketch(
    hashes: Keys, offsets: Offsets, identities: Keys, factors: Starts, terms: Starts
) -> Bytes:
    sketches = np.empty((len(identities), SKETCH_BYTES), np.uint8)
    minima, lows = np.empty(SKETCH_BYTES, np.uint32), np.empty(_AT_ONCE, np.uint32)
    for document in range(len(identities)):
        own = hashes[offsets[document] : offsets[document + 1]]
        minima[:] = 0xFFFFFFFF
        own = own if len(own) else identities[document : document + 1]
        for first in range(0, len(own), _AT_ONCE):
            for ahead in range(_AT_ONCE):  # a minimum does not mind that the last comes again
                lows[ahead] = own[min(first + ahead, len(own) - 1)]
            for k in range(SKETCH_BYTES):
                least = minima[k]
                for ahead in range(_AT_ONCE):
                    least = min(least, np.uint32(lows[ahead] * factors[k] + terms[k]))
                minima[k] = least
        for k in range(SKETCH_BYTES):
            # A minimum's own high byte is mostly 0, and its low byte follows the shingle's.
            sketches[document, k] = np.uint32(minima[k] * np.uint32(0x9E3779B1)) >> 24
    return sketches
