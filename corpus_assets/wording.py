"""How numbers, reasons and untrusted text are put to a person. It imports nothing heavy."""

import re
from collections.abc import Mapping, Sequence
from os.path import commonprefix
from typing import Any

KEPT, FORGOTTEN = "kept", "forgotten"
REBASE = (
    'start the pack anew with "corpus build --rebase", which is "rebase: true" in the launchpad. '
    "That draws the splits anew, so a model that was trained on the old pack cannot be judged on "
    "the new one's held-out text."
)
RESTORE = f"Restore what is damaged from a copy of the pack, or {REBASE}"

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MEANINGS = {
    "where": 'fails the source\'s "where"',
    "empty": "has no text",
    FORGOTTEN: 'was removed by "corpus forget", or is a copy of a document that was',
    "header": "repeats the header of its file",
    "tree": "is a file that could not be taken from its tree",
    "tree.too_large": 'is a file over "max_file_bytes"',
    "tree.not_utf8": "is a file that is not UTF-8, and states no other encoding",
    "tree.skipped": "is a file or a folder that is not the project's own code",
    "description": "describes the dataset, as a card or a licence does",
    "tree.symlink": "is a symbolic link, which is not followed",
    "archive.link": "is a link or a device in an archive, which is not followed",
    "document.no_text": "is a scan, or a file with no text",
    "document.encrypted": "is a file that is locked",
    "document.damaged": "is a file that is damaged, or whose fonts give no letters",
    "document.too_large": "is a file over a limit for documents",
    "file.media": "is a picture, sound or video",
    "file.unsupported": "is a file of a kind that has no reader",
    "warc.not_html": "is a response that is neither an HTML page nor a PDF",
    "warc.status": "is an error or a redirect, by its HTTP status",
    "warc.truncated": "is a page of which the crawl holds only a part",
    "warc.no_text": "is a page in which no text was found",
    "warc.revisit": "is a crawler's note that it had stored the page before",
    "warc.malformed": "is a response whose length, headers, compression or text cannot be read",
    "warc.too_large": "is a response over the size limit for a page",
    "warc.too_complex": "is a page that is nested too deep, or too costly to parse",
    "chat.media": "is a chat that holds more than text, such as an image",
    "chat.blank_answer": "is a chat with an answer that has no text and no call",
    "chat.unanswered": "is a chat with no answer to train on",
    "preference.tie": "is a preference whose two answers are the same",
    "model.cut_off": "is an answer that the server stopped before its end",
    "model.too_long": "has a prompt that is too long for the model",
    "model.refused": "is one that the model or its server refused to answer",
    "model.empty": "got an answer with no text",
    "bad_row.template": "cannot be written by the chat template",
    "bad_row": "could not be read",
    "duplicate.exact": "has the same text as a document that was kept",
    "duplicate.near": "has nearly the same text as a document that was kept",
    "leak": "has a twin, or some of its group, in another split",
    "contaminated": "shares a run of words with a benchmark item",
}


def visible(text: str) -> str:
    """Text whose escape codes are shown, and not obeyed."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def shorten(text: str, characters: int, lines: int) -> str:
    """A text's start, ending with a whole word where that costs little."""
    start = "\n".join(text[:characters].split("\n")[:lines])
    if not text[len(start) :].strip():
        return start.rstrip()
    if not text[len(start)].isspace():
        start = re.sub(r"\s\S{1,20}\Z", "", start)
    return f"{start.rstrip()} …"


def cut_around(text: str, start: int, stop: int, reach: int, lines: int) -> tuple[str, str, str]:
    """A stretch of a text, between a little of what comes before and after it."""
    lead = shorten(text[:start][::-1], reach, lines)[::-1]
    if not lead and start:  # nothing but white space comes before
        lead = text[:start].rpartition("\n")[2][:reach]
    return lead, text[start:stop], shorten(text[stop:], reach, lines)


def shared_start(a: str, b: str) -> int:
    """How many characters two texts begin with alike."""
    return len(commonprefix([a, b]))  # noqa: RUF071 - these are no paths


def listed(names: Sequence[str], total: int | None = None) -> str:
    """The first few of `total` names."""
    more = (total or len(names)) - len(names[:3])
    return ", ".join(names[:3]) + (f" and {more:,} more" if more else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def compact(count: float) -> str:
    """Three figures, as a recipe writes them: 950, 12.3K, 600M."""
    return _scaled(count, ("", "K", "M", "B", "T"))


def size(count: float) -> str:
    return _scaled(count, (" B", " kB", " MB", " GB", " TB"))


def _scaled(count: float, units: tuple[str, ...]) -> str:
    rounded = float(f"{round(count):.3g}")
    power = min((len(f"{rounded:.0f}") - 1) // 3, len(units) - 1)
    return f"{rounded / 1000**power:g}{units[power]}"


def percent(part: float, whole: float) -> str:
    """Never 0% for something, nor 100% for less than all."""
    share = part / whole if whole else 0.0
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def number(value: float, figures: int = 3) -> str:
    if abs(value) >= 10**figures or float(value).is_integer():
        return f"{value:,.0f}"
    return f"{value:.{figures}g}"


def measurement(value: float | None, threshold: float | None) -> str:
    """What a rule measured, with figures enough to tell it from the threshold."""
    if value is None or threshold is None:
        return ""
    figures = next((n for n in range(3, 17) if number(value, n) != number(threshold, n)), 3)
    side = "under the minimum" if value < threshold else "over the maximum"
    side = "at the limit" if value == threshold else side
    return f"measured {number(value, figures)}, {side} of {number(threshold, max(figures, 6))}"


def meaning(reason: str) -> str:
    """What a reason that is no step's rule says about a document."""
    return _MEANINGS.get(reason) or _MEANINGS.get(reason.partition(".")[0], "")


def lines_cut(summary: Mapping[str, Any]) -> str:
    """What a `repeated_lines` did, from the summary of its count."""
    if not summary["lines"]:
        return "found no line to cut"
    gone, share = size(summary["bytes"]), percent(summary["bytes"], summary["of_bytes"])
    lines, documents = counted(summary["lines"], "line"), counted(summary["documents"], "document")
    return f"cut {gone}, or {share} of the text: {lines} from {documents}"


def cannot_grow(cause: str) -> str:
    wrong = f"Nothing was appended, since the pack's old shards would be wrong: {cause}."
    return f"{wrong} Undo that, or {REBASE}"
