"""Fill-in-the-middle (Bavarian et al., 2022): a document's middle is moved to its end.

    PSM: <prefix> PREFIX <suffix> SUFFIX <middle> MIDDLE
    SPM: <prefix> <suffix> SUFFIX <middle> PREFIX MIDDLE

The two cuts fall between any two characters, so a model learns to go on from inside a token.
"""

from collections.abc import Collection, Sequence

import numpy as np
import xxhash

from corpus_assets.chance import fraction
from corpus_assets.recipe.encoding import EncodeOptions
from corpus_assets.recipe.tokenizer import FIM_TOKENS
from corpus_assets.schemas.tokens import Ids
from corpus_assets.tokenization.encoder import Encoder, Numbers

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
    texts: Sequence[str], encoder: Encoder, options: EncodeOptions, seed: int
) -> tuple[Ids, Numbers]:
    """Each draw is a hash of the text, so a file is rearranged alike wherever it stands."""
    family = sentinels(encoder.aliases)
    assert family is not None
    prefix, middle, suffix = (encoder.aliases[token] for token in family)
    keys = np.array([xxhash.xxh3_64_intdigest(text.encode()) for text in texts], np.uint64)
    chosen, order, *cuts = (fraction(keys, seed, f"fim.{n}") for n in ("rate", "order", "a", "b"))
    spm_share = {"psm": 0, "both": 0.5, "spm": 1}[options.fim_order]
    stretches = [[text] for text in texts]
    for row in np.flatnonzero(chosen < options.fim).tolist():
        text = texts[row]
        a, b = sorted(int(cut[row] * (len(text) + 1)) for cut in cuts)
        if order[row] < spm_share:
            parts = [f"{prefix}{suffix}{text[b:]}{middle}{text[:a]}", text[a:b]]
            stretches[row] = parts if encoder.can_cut else ["".join(parts)]
        else:
            stretches[row] = [f"{prefix}{text[:a]}{suffix}{text[b:]}{middle}{text[a:b]}"]
    ids, lengths = encoder.encode([stretch for each in stretches for stretch in each])
    return ids, np.add.reduceat(lengths, np.cumsum([0, *map(len, stretches)])[:-1])
