"""Fill-in-the-middle (Bavarian et al., 2022): a document's middle is moved to its end.

    PSM: <prefix> PREFIX <suffix> SUFFIX <middle> MIDDLE
    SPM: <prefix> <suffix> SUFFIX <middle> PREFIX MIDDLE

The two cuts fall between any two characters, so a model learns to go on from inside a token.
"""

import itertools
from collections.abc import Collection, Sequence

import numpy as np
import xxhash

from corpus_assets.packs.arrays import Ids
from corpus_assets.packs.chance import fraction
from corpus_assets.recipe.sections.encoding import EncodeOptions
from corpus_assets.recipe.sections.tokenizer import FIM_TOKENS
from corpus_assets.text.buffers import Numbers
from corpus_assets.tokenization.encoder import Encoder

# Each family's tokens for prefix, middle and suffix.
FAMILIES = (
    FIM_TOKENS,  # ours, Qwen's and CodeGemma's
    ("<fim_prefix>", "<fim_middle>", "<fim_suffix>"),  # StarCoder
    ("<fim-prefix>", "<fim-middle>", "<fim-suffix>"),  # SantaCoder
    ("<｜fim▁begin｜>", "<｜fim▁end｜>", "<｜fim▁hole｜>"),  # DeepSeek
    ("▁<PRE>", "▁<MID>", "▁<SUF>"),  # Code Llama
)


def sentinels(added_tokens: Collection[str]) -> tuple[str, str, str] | None:
    return next((family for family in FAMILIES if all(t in added_tokens for t in family)), None)


def encode_with_fim(
    texts: Sequence[str], whole: Encoder, cut: Encoder, options: EncodeOptions, seed: int
) -> tuple[Ids, Numbers]:
    """Each draw is a hash of the text, so a file is rearranged alike wherever it stands.

    `cut` encodes the rearranged texts, and must neither add nor strip a space at a sentinel.
    """
    family = sentinels(cut.aliases)
    assert family is not None
    prefix, middle, suffix = (cut.aliases[token] for token in family)
    keys = np.array([xxhash.xxh3_64_intdigest(text.encode()) for text in texts], np.uint64)
    draw, order, *cuts = (fraction(keys, seed, f"fim.{n}") for n in ("rate", "order", "a", "b"))
    spm_share = {"psm": 0, "both": 0.5, "spm": 1}[options.fim_order]
    is_chosen, stretches = draw < options.fim, []
    for row in np.flatnonzero(is_chosen).tolist():
        text = texts[row]
        a, b = sorted(int(place[row] * (len(text) + 1)) for place in cuts)
        if order[row] < spm_share:
            stretches += [f"{prefix}{suffix}{text[b:]}{middle}{text[:a]}", text[a:b]]
        else:
            stretches += [f"{prefix}{text[:a]}{suffix}{text[b:]}{middle}", text[a:b]]
    lengths = np.empty(len(texts), np.int64)
    others, lengths[~is_chosen] = whole.encode(list(itertools.compress(texts, ~is_chosen)))
    rearranged, halves = cut.encode(stretches)
    lengths[is_chosen] = halves[::2] + halves[1::2]
    ids, is_rearranged = np.empty(lengths.sum(), others.dtype), np.repeat(is_chosen, lengths)
    ids[is_rearranged], ids[~is_rearranged] = rearranged, others
    return ids, lengths
