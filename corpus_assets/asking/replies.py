"""Reads a server's reply: as something to keep, as a failure that may pass, or as one that won't.

vLLM, SGLang, llama.cpp, Ollama and OpenAI each word their errors in their own way.
"""

import json
import re
from typing import Any

import orjson

from corpus_assets.asking.answers import FILTERED, OVERLONG
from corpus_assets.asking.cache import Record

_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum (model|allowed|prompt)( input)? length"
    r"|(prompt|input)( \(.*\))? is too long|reduce the length of the messages"
    r"|max_model_len|too many (input )?tokens|string_above_max_length|input token count"
    r"|inputs`? tokens \+",
    re.IGNORECASE,
)
_FILTERED = re.compile(
    r"content[ _](filter|policy|management|exists risk)|invalid_prompt|data_inspection_failed",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(r"insufficient_quota|billing_hard_limit")
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")
SMALLEST_CONTEXT = 128
LONGEST_ERROR = 500


class Passing(Exception):
    """Another try may get past it."""


class Lasting(Exception):
    """Every other request would fail too."""


def read_reply(status: int, content: bytes, prompt: bytes, context: int | None, key: str) -> Record:
    """A model may stop inside a character, which is no reason to pay for its answer again."""
    body = content.decode(errors="replace")
    try:
        reply = json.loads(body)
    except (ValueError, RecursionError):
        reply = None
    if status == 200 and isinstance(reply, dict) and isinstance(reply.get("error"), dict):
        code = reply["error"].get("code")  # a gateway has sent its status before it knew
        status = code if isinstance(code, int) and code >= 400 else 502
    if status != 200:
        return _failure(status, body, reply, key)
    try:
        return _completion(reply, prompt, context)
    except (LookupError, TypeError, AttributeError, ValueError):
        if body.lstrip().startswith("<"):
            raise Lasting('it sends a web page. See that "url" ends as the API does') from None
        raise Passing("its reply is not a whole chat completion") from None


def _completion(reply: Any, prompt: bytes, context: int | None) -> Record:
    choice, usage = reply["choices"][0], reply.get("usage") or {}
    message, finish = choice["message"], choice.get("finish_reason")
    if finish in ("abort", "error", "insufficient_system_resource"):
        raise Passing(f'it ended an answer with "{finish}"')
    # Reasoning comes in fields or parts of its own, which are left out.
    text = message.get("content") or ""
    if not isinstance(text, str):
        text = "".join(part["text"] for part in text if part["type"] == "text")
    read, written = (int(usage.get(f"{side}_tokens") or 0) for side in ("prompt", "completion"))
    if message.get("refusal"):
        finish, text = FILTERED, str(message["refusal"])
    elif _was_cut(prompt, read, context, reply.get("system_fingerprint") == "fp_ollama"):
        finish, text = OVERLONG, f"the server cut the prompt to {read:,} tokens"
    return {"text": _whole(text), "finish": finish, "in": read, "out": written}


def _whole(text: str) -> str:
    return text if text.isascii() else _HALF_A_CHARACTER.sub("\N{REPLACEMENT CHARACTER}", text)


def _was_cut(prompt: bytes, read: int, context: int | None, is_ollama: bool) -> bool:
    """Tell from the tokens that a server read whether it shortened the prompt without a word.

    Ollama cuts a prompt to its context or to half of that, give or take the tokens that it keeps.
    """
    if read < SMALLEST_CONTEXT:
        return False
    if context and read >= context - 1:
        return True
    if is_ollama:
        edges = [context // 2] if context else [1 << power for power in range(11, 21)]
        if any(-1 <= read - edge <= 4 for edge in edges):
            return True
    text = " ".join(str(turn.get("content")) for turn in orjson.loads(prompt))
    # No tokenizer makes under a token of a word, or of six letters in a script without spaces.
    return read < 0.9 * max(len(text.split()), (len(text.encode()) - len(text)) / 12)


def _failure(status: int, body: str, reply: Any, key: str) -> Record:
    for field in ("error", "message", "detail"):
        reply = reply.get(field, reply) if isinstance(reply, dict) else reply
    said = _whole(str(reply or body))
    said = " ".join((said.replace(key, "[key]") if key else said).split())[:LONGEST_ERROR]
    said = f"HTTP {status}: {said.rstrip('.')}".rstrip(": ")
    if status in (401, 403):  # its words may quote a part of the key
        raise Lasting(f'it refuses the key, or wants one (HTTP {status}). Check "key_from"')
    if _NO_CREDIT.search(body):
        raise Lasting(f"the account has no credit left ({said})")
    if status in (408, 409, 425, 429) or (status >= 500 and "exceed_context_size" not in body):
        raise Passing(said)
    if status == 413 or _TOO_LONG.search(body):
        return {"text": said, "finish": OVERLONG, "in": 0, "out": 0}
    if _FILTERED.search(body):
        return {"text": said, "finish": FILTERED, "in": 0, "out": 0}
    check = '"options" and "name"' if status in (400, 422) else '"name" and "url"'
    raise Lasting(f"{said}. Check {check}")
