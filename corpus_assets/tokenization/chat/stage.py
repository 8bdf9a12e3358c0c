"""The tokens stage for chats: what the template writes, and an end token where that has none."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from corpus_assets.schemas.documents import DOCUMENTS_FILE, origins, text_bytes
from corpus_assets.schemas.tables import read_table, write_table
from corpus_assets.schemas.tokens import UNENCODED, UNENCODED_FILE
from corpus_assets.store.results import Stats
from corpus_assets.tokenization.chat.chat import Chat, EncodedChats
from corpus_assets.tokenization.chat.notes import TEMPLATE_FAILED
from corpus_assets.tokenization.encoder import free_mark, open_encoder
from corpus_assets.tokenization.stage import NAMES, Encoding, write_sequences

if TYPE_CHECKING:
    from corpus_assets.tokenization.chat.writer import ChatWriter

CHATS_VERSION = 1


def encode_chats(pool: Path, how: Encoding, out: Path) -> Stats:
    documents = read_chats(pool)
    rows = enumerate(documents.select(["segments", "tools", "given"]).to_pylist())
    chats = {n: Chat(r["segments"], r["tools"], json.loads(r["given"] or "[]")) for n, r in rows}
    encoded = writer_for(documents, how).encode(chats)
    notes = Counter(note for own in encoded.notes.values() for note in own)
    return write_chats(documents, encoded, notes, how, out)


def read_chats(pool: Path) -> pa.Table:
    return read_table(pool / DOCUMENTS_FILE, [*NAMES, "text", "segments", "tools", "given"])


def writer_for(documents: pa.Table, how: Encoding) -> "ChatWriter":
    from corpus_assets.tokenization.chat.writer import ChatWriter  # Jinja

    segments, tools, given = (documents[c].combine_chunks() for c in ("segments", "tools", "given"))
    mark = free_mark(tools, given, *segments.flatten().flatten(), may_be_escaped=True)
    written = "".join(how.templates.values())
    encoder = open_encoder(how.tokenizer, mark, aliased=True, template=written, stops=how.stops)
    return ChatWriter(how, encoder)


def write_chats(
    documents: pa.Table, chats: EncodedChats[int], notes: Counter[str], how: Encoding, out: Path
) -> Stats:
    index = {"row": np.array(chats.keys, np.int64), "length": chats.lengths}
    stats = write_sequences(out, documents, how, chats.ids, index, chats.mask)
    if chats.failures:
        rows, (reasons, details) = list(chats.failures), zip(*chats.failures.values(), strict=True)
        columns = {"row": rows, "reason": reasons, "detail": details}
        write_table(pa.table(columns, UNENCODED), out / UNENCODED_FILE)
        stats["unencoded"] = dict(sorted(Counter(reasons).items()))
        if TEMPLATE_FAILED in reasons:
            first = documents.slice(rows[at := reasons.index(TEMPLATE_FAILED)], 1)
            stats["first_unencoded"] = (
                f"{origins(first['file'], first['record'])[0]}: {details[at]}"
            )
    return stats | {"bytes": text_bytes(documents), "chats": dict(sorted(notes.items()))}
