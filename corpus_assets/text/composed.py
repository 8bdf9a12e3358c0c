"""Text with its accents joined to their letters, to be judged alike however it was saved."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.text.buffers import Bytes, Flags, Offsets, string_buffers
from corpus_assets.text.kernel import kernel


def composed(texts: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """In the form NFC, where a text has a loose accent, Hangul vowel or voicing mark of kana."""
    loose = pa.array(_has_loose_marks(*string_buffers(texts)))
    if not loose.true_count:
        return texts
    joined = [unicodedata.normalize("NFC", text) for text in texts.filter(loose).to_pylist()]
    return pc.replace_with_mask(texts, loose, pa.array(joined, texts.type))


@kernel
def _has_loose_marks(data: Bytes, offsets: Offsets) -> Flags:
    found = np.zeros(len(offsets) - 1, np.bool_)
    for row in range(len(found)):
        text, loose = data[offsets[row] : offsets[row + 1]], False
        for i in range(len(text) - 2):  # without a branch, so that it runs on whole vectors
            first, second, third = text[i], text[i + 1], text[i + 2]
            hangul = (first == 0xE1) & (second == 0x85)
            kana = (first == 0xE3) & (second == 0x82) & ((third == 0x99) | (third == 0x9A))
            loose |= (second == 0xCC) | hangul | kana
        found[row] = loose
    return found
