"""Cuts a long text into windows that encode to the same ids as the whole.

Where a cut is harmless depends on the tokenizer, so each one is tried: the text around a word's end
is encoded whole and in two. That costs about 1% more encoding.
"""

import itertools
import re
from collections.abc import Callable, Iterator

import numpy as np
import numpy.typing as npt

from corpus_assets.text.buffers import Bytes

WINDOW_BYTES = 1 << 18
MAX_WINDOW_BYTES = 1 << 22  # a stretch this long with no harmless cut is cut all the same

_CONTEXT_BYTES = 1 << 10
_STEP_BYTES = 1 << 14
_WORD_END = re.compile(r"(?<=\w)(?=\W)|(?<=[^\W\d])(?=\d)")

Encode = Callable[[str], npt.NDArray[np.int64]]


def windows(data: Bytes, encode: Encode) -> Iterator[str]:
    start, at = 0, WINDOW_BYTES
    while at + _CONTEXT_BYTES < len(data):
        while data[at] & 0xC0 == 0x80:
            at += 1
        cut = _harmless_cut(str(data[at : at + _CONTEXT_BYTES].data, "utf-8", "ignore"), encode)
        if cut is None and at - start < MAX_WINDOW_BYTES:
            at += _STEP_BYTES
            continue
        stop, resume = cut or (0, 0)
        yield str(data[start : at + stop].data, "utf-8")
        start = at + resume
        at = start + WINDOW_BYTES
    yield str(data[start:].data, "utf-8")


def _harmless_cut(text: str, encode: Encode) -> tuple[int, int] | None:
    """Where one window stops and the next starts, in bytes.

    A tokenizer that puts a space before each text gets the next window without its own.
    """
    ends = (match.start() for match in _WORD_END.finditer(text, len(text) // 4, len(text) * 3 // 4))
    whole = None
    for at in itertools.islice(ends, 8):
        whole = encode(text) if whole is None else whole
        for skip in range(1 + (text[at] == " ")):
            if np.array_equal(np.append(encode(text[:at]), encode(text[at + skip :])), whole):
                stop = len(text[:at].encode())
                return stop, stop + skip
    return None
