"""The tokens stage: encodes one part of a pool, duplicates too, as `[bos] tokens eos`."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from corpus_assets.schemas.documents import DOCUMENTS_FILE, origins, text_bytes
from corpus_assets.schemas.tables import fill_table, read_table
from corpus_assets.schemas.tokens import INDEX, Ids, Vocabulary, write_encoding
from corpus_assets.store.results import Stats
from corpus_assets.tokenization.encoder import Numbers, open_encoder

VERSION = 1


def encode_part(pool: Path, tokenizer: Path, vocabulary: Vocabulary, out: Path) -> Stats:
    documents = read_table(pool / DOCUMENTS_FILE, ["file", "record", "doc_id", "text"])
    ids, lengths = open_encoder(tokenizer).encode(documents["text"].to_pylist())
    framed, lengths = frame(ids, lengths, vocabulary)
    index = {
        "row": pa.array(np.arange(len(lengths))),
        "length": lengths,
        "doc_id": documents["doc_id"],
        "origin": origins(documents["file"], documents["record"]),
    }
    write_encoding(out, framed, fill_table(INDEX, index))
    return {"documents": len(lengths), "bytes": text_bytes(documents), "tokens": len(framed)}


def frame(ids: Numbers, lengths: Numbers, vocabulary: Vocabulary) -> tuple[Ids, Numbers]:
    """Put the start and end tokens around each sequence."""
    lengths = lengths + (1 if vocabulary.bos_id is None else 2)
    ends = np.cumsum(lengths)
    framed = np.empty(int(lengths.sum()), vocabulary.dtype)
    is_text = np.ones(len(framed), bool)
    framed[ends - 1], is_text[ends - 1] = vocabulary.eos_id, False
    if vocabulary.bos_id is not None:
        framed[ends - lengths], is_text[ends - lengths] = vocabulary.bos_id, False
    framed[is_text] = ids.astype(vocabulary.dtype)
    return framed, lengths
