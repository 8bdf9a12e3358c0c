"""Tells an answer that may become data from one that may not, and takes the reasoning out of it."""

import re
from typing import NamedTuple

from corpus_assets.asking.cache import Record
from corpus_assets.schemas.answers import CUT_OFF, EMPTY, REFUSED, TOO_LONG

VERSION = 1
LONGEST_REFUSAL = 600  # characters

# Finish reasons. The last two stand for a server's refusal of the whole request too.
WHOLE = (None, "", "stop", "eos", "eos_token", "end_turn", "stop_sequence", "tool_calls")
FILTERED, OVERLONG = "content_filter", "prompt_too_long"

_OPENS_REASONING = re.compile(
    r"<(think|thinking|thought|seed:think)>|\[THINK]|<\|channel\|>analysis"
)
_ENDS_REASONING = re.compile(
    r"</(think|thinking|thought|seed:think)>|\[/THINK]|<\|channel\|>final<\|message\|>"
)
_REFUSAL = re.compile(
    r"((I['’]m|I am) (\w+ )?sorry|Sorry|I apologi[sz]e|Unfortunately|As an AI[\w ]*)?[,.]? ?(but )?"
    r"I( can['’]?t| cannot| won['’]t| will not|( am|['’]m) (unable|not able) to) "
    r"(help (you )?with|assist|comply|fulfil|provide|do that|create|generate|(re)?write|rate)"
)


class Answer(NamedTuple):
    text: str | None
    reason: str | None = None  # as in the ledger
    detail: str | None = None


def lacked_room(record: Record) -> bool:
    """Say whether a server with a larger context might do better."""
    return record["finish"] not in (*WHOLE, FILTERED)


def judge(record: Record) -> Answer:
    finish, text = record["finish"], record["text"].strip()
    if finish in (OVERLONG, FILTERED):
        return Answer(None, TOO_LONG if finish == OVERLONG else REFUSED, text[:300] or None)
    # A chat template may open the reasoning itself, so that the answer holds only its end.
    opened, ended = _OPENS_REASONING.search(text), _ENDS_REASONING.search(text)
    if ended and (not opened or not 0 < opened.start() < ended.start()):
        if opened or ended[0] == "</think>":
            text = text[ended.end() :].lstrip()
    elif opened and not opened.start():
        return Answer(None, CUT_OFF, "its reasoning does not end")
    if finish not in WHOLE:
        return Answer(text, CUT_OFF, f'it stopped for "{finish}" after {record["out"]:,} tokens')
    if not text:
        return Answer(None, EMPTY)
    if len(text) <= LONGEST_REFUSAL and _REFUSAL.match(text):
        return Answer(text, REFUSED, text[:300])
    return Answer(text)
