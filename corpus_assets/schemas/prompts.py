"""Documents with a prompt and its answers, whose segments say in their `role` what they are.

A string is one segment, with its field for a role: `prompt`, `completion`, `chosen` or `rejected`.
A turn has its speaker after a dot, as in `chosen.assistant`. A completion's label follows an equals
sign, as in `completion=false`. So whatever hashes or edits segments tells the fields apart.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.packs.chance import Keys
from corpus_assets.packs.tokenizer import SEGMENT_JOINER
from corpus_assets.schemas.documents import DOCUMENTS, TEXT, join_segments
from corpus_assets.schemas.hashes import hash_strings, without_metadata
from corpus_assets.text.buffers import Flags, Numbers

TIE = "preference.tie"
NO_PROMPT = 0  # as a key
# In the transcripts that Anthropic's sets hold as strings, what follows this is the answer's.
_PAST_LAST_TURN = r"(?s)^(.*\n\nAssistant:).*"
_SPEAKER_MARK = r"(?:^\s*|\n\n)(?:Human|Assistant):"


def role_of(field: str, speaker: str | None, label: bool | None = None) -> str:
    return field + ("" if label is None else f"={label}".lower()) + (f".{speaker}" * bool(speaker))


def split_role(role: str) -> tuple[str, str]:
    """Return a segment's field and its speaker, which is empty for a string."""
    field, _, speaker = role.partition(".")
    return field.partition("=")[0], speaker


def holds_prompts(documents: pa.Table) -> bool:
    """Say whether a batch, which is of one source, has prompts."""
    turns = documents["segments"][:1].combine_chunks().flatten()
    return bool(len(turns)) and split_role(turns[0]["role"].as_py())[0] == "prompt"


def _turns(documents: pa.Table) -> tuple[pa.Array, Numbers]:
    """Return all segments in one array, and the row of each."""
    segments = documents["segments"].combine_chunks()
    counts = pc.fill_null(pc.list_value_length(segments), 0).to_numpy()
    return segments.flatten(), np.repeat(np.arange(len(segments)), counts)


def _joined(texts: pa.Array, owners: Numbers, chosen: Flags, rows: int, joiner: str) -> pa.Array:
    offsets = np.searchsorted(owners[chosen], np.arange(rows + 1))
    lists = pa.LargeListArray.from_arrays(offsets, texts.filter(chosen).fill_null(""))
    return pc.binary_join(lists, pa.scalar(joiner, TEXT))


def _has_role(turns: pa.Array, pattern: str) -> Flags:
    return np.asarray(pc.match_substring_regex(turns.field("role"), pattern))


def field_keys(documents: pa.Table, field: str) -> Keys:
    """Hash all that a field says in each document, less the white space around its turns."""
    turns, owners = _turns(documents)
    said = pc.binary_join_element_wise(
        pc.utf8_trim_whitespace(turns.field("text").fill_null("")),
        without_metadata(turns.field("extra")).fill_null(""),
        pa.scalar("\x1f", TEXT),
    )
    own = _has_role(turns, f"^{field}")
    return hash_strings(_joined(said, owners, own, len(documents), "\x1e"))[:, 0].copy()


def is_tie(documents: pa.Table) -> Flags:
    """Flag the preferences whose two answers are the same."""
    turns, owners = _turns(documents)
    is_pair = np.zeros(len(documents), bool)
    is_pair[owners[_has_role(turns, "^chosen")]] = True
    if not is_pair.any():
        return is_pair
    return np.asarray(
        is_pair & (field_keys(documents, "chosen") == field_keys(documents, "rejected"))
    )


def prompt_keys(documents: pa.Table) -> Keys:
    """Hash each prompt's words, whatever their case, spacing, speakers and system prompt.

    A chat's prompt ends with its last user turn. Any other document has `NO_PROMPT`.
    """
    turns, owners = _turns(documents)
    last, asks = np.full(len(documents), -1), np.flatnonzero(_has_role(turns, "^(prompt|user$)"))
    np.maximum.at(last, owners[asks], asks)
    own = (np.arange(len(turns)) <= last[owners]) & ~_has_role(turns, "system$")
    texts = _joined(turns.field("text"), owners, own, len(documents), " ")
    texts = pc.replace_substring_regex(texts, _PAST_LAST_TURN, r"\1")
    texts = pc.utf8_lower(pc.replace_substring_regex(texts, _SPEAKER_MARK, " "))
    words = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(texts))
    keys = hash_strings(pc.binary_join(words, pa.scalar(" ", TEXT)))[:, 0]
    return np.where(last < 0, np.uint64(NO_PROMPT), keys)


def field_texts(documents: pa.Table, field: str) -> pa.Array:
    """Return all that a field says in each document, with blank lines between its turns."""
    turns, owners = _turns(documents)
    alone = pa.LargeListArray.from_arrays(np.arange(len(turns) + 1), turns)
    said, own = join_segments(alone, pa.nulls(len(turns), TEXT)), _has_role(turns, f"^{field}")
    texts = _joined(said, owners, own, len(documents), SEGMENT_JOINER)
    return pc.if_else(np.isin(np.arange(len(documents)), owners[own]), texts, None)


def fields_of(segments: list[dict[str, Any]] | None) -> dict[str, str]:
    """Return what one document's prompt and answers say, each under its name and any label."""
    document = pa.table({"segments": pa.array([segments], DOCUMENTS.field("segments").type)})
    if not (segments and holds_prompts(document)):
        return {}
    names = dict.fromkeys(turn["role"].partition(".")[0] for turn in segments)
    return {name: field_texts(document, name.partition("=")[0])[0].as_py() for name in names}


def searched_texts(documents: pa.Table) -> pa.Array | pa.ChunkedArray:
    """Return texts in which each answer follows its prompt, since a quotation may span the two."""
    if not holds_prompts(documents) or (second := field_texts(documents, "rejected")).null_count:
        return documents["text"]
    prompts, joiner = field_texts(documents, "prompt"), pa.scalar(SEGMENT_JOINER, TEXT)
    return pc.binary_join_element_wise(documents["text"], prompts, second, joiner)
