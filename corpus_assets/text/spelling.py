"""Text in its plainest spelling, to be judged alike however it was typed or saved."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.text.buffers import Bytes, Flags, Offsets, string_buffers
from corpus_assets.text.habits import WITH_DANDA
from corpus_assets.text.kernel import kernel

# Hebrew's points and accents, and Arabic's vowel marks, signs of recitation and stretching line.
OPTIONAL_MARKS = (
    "[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"
    "\u0610-\u061a\u0640\u064b-\u0652\u0670\u06d6-\u06dc\u06df-\u06e4\u06ea-\u06ed]"
)
_STRESS = re.compile("(?<=[аеёиоуыэюяіїєъАЕЁИОУЫЭЮЯІЇЄЪ])\u0301")
_RESPELLINGS = {
    "ar arz ckb fa he ps sd ur yi": {f"{OPTIONAL_MARKS}+": ""},
    "ckb fa ur": {"ي": "ی", "ك": "ک"},  # from an Arabic keyboard
    WITH_DANDA: {r"\|": "।"},
    "am ti": {"::|፡፡": "።"},
    "hy": {"(?m)([ա-և]):( |$)": r"\1։\2"},
    "ro": {"ş": "ș", "ţ": "ț", "Ş": "Ș", "Ţ": "Ț"},
}


def plainly_spelt(texts: pa.Array, languages: Iterable[str | None] = ()) -> pa.Array:
    """Join loose accents to their letters, and undo the optional marks and stand-ins of languages.

    The marks of stress in Cyrillic go in any language.
    """
    loose = pa.array(_has_loose_marks(*string_buffers(texts)))
    if loose.true_count:
        bare = (_STRESS.sub("", text) for text in texts.filter(loose).to_pylist())
        joined = [unicodedata.normalize("NFC", text) for text in bare]
        texts = pc.replace_with_mask(texts, loose, pa.array(joined, texts.type))
    named = set(languages)
    for codes, respellings in _RESPELLINGS.items():
        for pattern, plain in respellings.items() if named & set(codes.split()) else ():
            texts = pc.replace_substring_regex(texts, pattern, plain)
    return texts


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
