"""The tokens stage: encodes one part of a pool, duplicates too, as `[bos] tokens eos`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.packs.arrays import Ids, Mask
from corpus_assets.recipe.sections.encoding import EncodeOptions
from corpus_assets.schemas.documents import (
    DOCUMENTS_FILE,
    SEGMENT_TEXTS,
    TEXT,
    origins,
    segment_texts,
    text_bytes,
)
from corpus_assets.schemas.tables import fill_table, read_table
from corpus_assets.schemas.tokens import INDEX, Vocabulary, write_encoding
from corpus_assets.store.results import Stats
from corpus_assets.text.buffers import Numbers
from corpus_assets.tokenization.chunk import cut_passages
from corpus_assets.tokenization.encoder import free_mark, open_encoder
from corpus_assets.tokenization.fim import encode_with_fim

VERSION = 6
NAMES = ["file", "record", "doc_id"]

Encode = Callable[[pa.Array], tuple[Ids, Numbers]]


@dataclass(frozen=True)
class Encoding:
    """All that decides a source's ids, besides its documents."""

    options: EncodeOptions
    tokenizer: Path
    vocabulary: Vocabulary
    seed: int = 0
    templates: dict[str, str] = field(default_factory=dict)
    stops: tuple[str, ...] = ()  # tokens at which the model stops generating
    chats_get_bos: bool = False
    language: str | None = None  # by which `chunk` counts words


def encode_texts(pool: Path, how: Encoding, out: Path, encode: Encode | None = None) -> Stats:
    """`encode` takes the place of the tokenizer.json."""
    documents = read_table(pool / DOCUMENTS_FILE, [*NAMES, "text"])
    texts, options = documents["text"].combine_chunks(), how.options
    index: dict[str, Any] = {}
    numbers = None
    if options.chunk:
        passages = cut_passages(texts, options.chunk.words, how.language)
        texts, numbers = passages.texts, passages.number
        index = {"row": passages.row, "text_start": passages.start, "text_stop": passages.stop}
    if options.fim:
        whole = open_encoder(how.tokenizer, mark := free_mark(texts))
        cut = open_encoder(how.tokenizer, mark, aliased=True, keep_spaces=True)
        ids, lengths = encode_with_fim(texts.to_pylist(), whole, cut, options, how.seed)
    else:
        ids, lengths = (encode or open_encoder(how.tokenizer, free_mark(texts)).encode)(texts)
    ids, index["length"] = frame(ids, lengths, how.vocabulary)
    return write_sequences(out, documents, how, ids, index, numbers=numbers) | {
        "bytes": text_bytes(documents)
    }


def encode_pairs(pool: Path, how: Encoding, out: Path, encode: Encode | None = None) -> Stats:
    """A pair is its source side and then its target: each framed, or bare as `encode` gives it."""
    documents = read_table(pool / DOCUMENTS_FILE, [*NAMES, SEGMENT_TEXTS])
    sides = segment_texts(documents)
    if encode:
        ids, lengths = encode(sides)
    else:
        encoder = open_encoder(how.tokenizer, free_mark(sides))
        ids, lengths = frame(*encoder.encode(sides), how.vocabulary)
    index = {"length": lengths[::2] + lengths[1::2], "source_length": lengths[::2].copy()}
    return write_sequences(out, documents, how, ids, index) | {
        "bytes": text_bytes(pa.table({"text": sides}))
    }


def write_sequences(
    out: Path,
    documents: pa.Table,
    how: Encoding,
    ids: Ids,
    index: dict[str, Any],
    mask: Mask | None = None,
    numbers: Numbers | None = None,
) -> Stats:
    """Without a `row` in the index, each document gave one sequence."""
    names = documents.select(NAMES)
    if "row" in index:
        names = names.take(index["row"])
    origin = origins(names["file"], names["record"])
    if numbers is not None:
        suffix = pa.array(numbers).cast(TEXT)
        origin = pc.binary_join_element_wise(origin, suffix, pa.scalar("#", TEXT))
    columns = {"row": np.arange(len(names)), **index, "doc_id": names["doc_id"], "origin": origin}
    ids = ids.astype(how.vocabulary.dtype, copy=False)
    write_encoding(out, ids, fill_table(INDEX, columns), mask)
    return {"documents": len(names), "tokens": len(ids)}


def frame(ids: Ids, lengths: Numbers, vocabulary: Vocabulary) -> tuple[Ids, Numbers]:
    """Put the start and end tokens around each sequence."""
    lengths = lengths + (1 if vocabulary.bos_id is None else 2)
    ends = np.cumsum(lengths)
    framed = np.empty(int(lengths.sum()), vocabulary.dtype)
    is_text = np.ones(len(framed), bool)
    framed[ends - 1], is_text[ends - 1] = vocabulary.eos_id, False
    if vocabulary.bos_id is not None:
        framed[ends - lengths], is_text[ends - lengths] = vocabulary.bos_id, False
    framed[is_text] = ids.astype(vocabulary.dtype, copy=False)
    return framed, lengths
