"""The tokens stage for prompts: a document's sequence is its prompt with its longer answer."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from corpus_assets.errors import RecipeError
from corpus_assets.packs.arrays import Ids, Mask
from corpus_assets.schemas.documents import TEXT
from corpus_assets.schemas.messages import by_field
from corpus_assets.schemas.prompts import field_keys
from corpus_assets.schemas.tokens import PREFERENCE, PREFERENCES_FILE
from corpus_assets.store.results import Stats
from corpus_assets.tokenization.chat.chat import Chat, EncodedChats
from corpus_assets.tokenization.chat.choice import NO_TEMPLATE
from corpus_assets.tokenization.chat.stage import read_chats, write_chats, writer_for
from corpus_assets.tokenization.chat.stretches import each_of, starts_with
from corpus_assets.tokenization.encoder import free_mark, open_encoder
from corpus_assets.tokenization.stage import Encoding

PROMPTS_VERSION = 1

Key = tuple[int, str]
"""A row, and the field that follows its prompt; or `prompt` where none does."""
Sequences = dict[Key, tuple[Ids, Mask]]


def encode_prompts(pool: Path, how: Encoding, out: Path) -> Stats:
    documents = read_chats(pool)
    strings, chats, notes = dict[Key, tuple[str, str]](), dict[Key, Chat](), Counter[str]()
    for row, document in enumerate(documents.select(["segments", "tools", "given"]).to_pylist()):
        fields = by_field(document)
        asked, forms = fields.pop("prompt")
        for field, (said, own) in (fields or {"prompt": ([], [])}).items():
            if asked[0]["role"]:
                given = forms + own if document["given"] else []
                chats[row, field] = Chat(asked + said, document["tools"], given, len(said))
            else:
                strings[row, field] = asked[0]["text"], said[0]["text"] if said else ""
        if not asked[0]["role"] and (how.options.chat_template or document["tools"]):
            notes["strings"] += 1
    found, failures = _encode_strings(strings, how), {}
    if chats:
        if not how.templates:
            raise RecipeError(NO_TEMPLATE, "prompt")
        written = writer_for(documents, how).encode(chats)
        failures = {row: failure for (row, _), failure in written.failures.items()}
        edges = np.cumsum(written.lengths)[:-1]
        mask = np.ones(len(written.ids), np.uint8) if written.mask is None else written.mask
        each = zip(np.split(written.ids, edges), np.split(mask, edges), strict=True)
        found |= dict(zip(written.keys, each, strict=False))
        noted = {(row, note) for (row, _), own in written.notes.items() for note in own}
        notes.update(note for row, note in noted if row not in failures)
    longest: dict[int, tuple[Ids, Mask]] = {}
    for (row, _), (ids, mask) in sorted(found.items()):
        if row not in failures and (row not in longest or len(ids) > len(longest[row][0])):
            longest[row] = ids, mask
    if any(field == "chosen" for _, field in found):
        _write_preferences(documents, list(longest), found, out)
    ids = np.concatenate([np.empty(0, np.uint16), *(each for each, _ in longest.values())])
    mask = np.concatenate([np.empty(0, np.uint8), *(each for _, each in longest.values())])
    lengths = np.array([len(each) for each, _ in longest.values()], np.int64)
    masked = None if how.options.loss == "all" else mask
    encoded = EncodedChats(ids, lengths, masked, list(longest), failures, {})
    return write_chats(documents, encoded, notes, how, out)


def _encode_strings(texts: dict[Key, tuple[str, str]], how: Encoding) -> Sequences:
    """Encode each prompt with its answer. Where a token would span the two, they go apart."""
    if not texts:
        return {}
    prompts, answers = map(list, zip(*texts.values(), strict=True))
    wholes = list(map("".join, texts.values()))
    encoder = open_encoder(how.tokenizer, mark := free_mark(pa.array(wholes, TEXT)))
    heads, tails = each_of(encoder, prompts), each_of(encoder, wholes)
    spanned = [n for n, head in enumerate(heads) if not starts_with(tails[n], head)]
    tails = [whole[len(head) :] for whole, head in zip(tails, heads, strict=True)]
    if spanned:
        unspaced = open_encoder(how.tokenizer, mark, keep_spaces=True)
        for n, ids in zip(spanned, each_of(unspaced, [answers[n] for n in spanned]), strict=True):
            tails[n] = ids
    vocabulary, found = how.vocabulary, {}
    start, end = (
        np.array([] if token is None else [token], vocabulary.dtype)
        for token in (vocabulary.bos_id, vocabulary.eos_id)
    )
    for key, head, tail, answer in zip(texts, heads, tails, answers, strict=True):
        ids = np.concatenate([start, head, tail, end[: bool(answer)]])
        found[key] = ids, (np.arange(len(ids)) >= len(start) + len(head)).view(np.uint8)
    return found


def _write_preferences(documents: pa.Table, rows: list[int], found: Sequences, out: Path) -> None:
    table: Any = np.empty(len(rows), PREFERENCE)
    table["row"] = rows
    table["lead"] = [len(found[r, "chosen"][0]) - len(found[r, "rejected"][0]) for r in rows]
    for field in ("prompt", "chosen", "rejected"):
        table[field] = field_keys(documents, field)[rows]
    np.save(out / PREFERENCES_FILE, table)
