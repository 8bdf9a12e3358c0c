"""Holds the encoder against tokenizers 0.23, in a Python that has it. `test_fast_bpe.py` runs it.

    python -m corpus_assets_tests.tokenization.fast_bpe_cases STEP TEXTS.json TOKENIZER.json...

One in every STEP code points is tried. Before you move to another fastokens, run it with 1.
"""

import itertools
import json
import random
import sys
from pathlib import Path

import numpy as np
import tokenizers

from corpus_assets.errors import DataError
from corpus_assets.tokenization import fast_bpe
from corpus_assets.tokenization.controls import PLAIN
from corpus_assets.tokenization.encoder import Encoder
from corpus_assets.tokenization.tokenizer.bpe import classic_spec

BYTES = [bytes([byte]) for byte in range(256)]
NFC = {"type": "NFC"}
BITS = [
    *("'", "'", "s", "S", "ſ", "t", "ll", "LL", "re", "d", "M", "ve", "\u212a", "ß", "ﬆ", "A", "a"),
    *(" ", " ", "  ", "\n", "\r", "\t", "\xa0", "\x85", "\x1c", "\x0b", "\u2028", "\u180e"),
    *("1", "23", "٣", "²", "ǅ", "ʰ", "中", "e\u0301", "!", "/", "\x00", "\x04", "😀", "\U000f0000"),
]
rng = random.Random(0)


def drawn(bits, count, sizes):
    return ["".join(rng.choices(bits, k=rng.choice(sizes))) for _ in range(count)]


def compare(spec, texts, is_fast=True):
    library = tokenizers.Tokenizer.from_str(json.dumps(spec))
    library.encode_special_tokens = True
    ours = Encoder(spec)
    assert isinstance(ours._each.__self__, fast_bpe.FastBpe) == is_fast
    ids, lengths = ours.encode(texts)
    each = np.split(ids, np.cumsum(lengths)[:-1])
    expected = library.encode_batch_fast(texts, add_special_tokens=False)
    for text, found, wanted in zip(texts, each, expected, strict=True):
        assert found.tolist() == wanted.ids, (text[:200], spec["pre_tokenizer"])


def ways_of_splitting(step):
    """Any two characters merge, so that the ids show where a text was split."""
    ends, starts = BYTES[:0xC0], BYTES[:0x80] + BYTES[0xC2:0xF5]
    pairs = [end + start for end in ends for start in starts]
    rng.shuffle(pairs)
    spec = classic_spec([*BYTES, *pairs], ["<|end|>"])
    points = [*range(0x250), *range(0x250, 0xD800, step), *range(0xE000, 0x20000, step)]
    points += range(0x20000, 0x110000, step**2)
    texts = [f"a{c}A{c}1{c}!{c}a  {c}'{c}x\u0315{c}\u0334" for c in map(chr, points)]
    texts += drawn(BITS, 600, (3, 8, 90)) + [bit * 3000 + "x" for bit in " \na1中"]
    for name, steps in fast_bpe.PRE_TOKENIZERS.items():
        whole = [{**s, "trim_offsets": True} if s["type"] == "ByteLevel" else s for s in steps]
        splitting = {"type": "Sequence", "pretokenizers": whole}
        normalizer = NFC if name == "Qwen 2" else None
        compare(spec | {"pre_tokenizer": splitting, "normalizer": normalizer}, texts)


def ways_of_merging():
    """Llama 3 has several merges for a token, and other files have some out of order, or none."""
    spec = classic_spec(BYTES, ["<|end|>"])
    for share, is_shuffled, ignore, gap in itertools.product(
        (1, 0.6), (0, 1), (False, True), (0, 9)
    ):
        tokens = list("abc")
        while len(tokens) < 60:
            if len(new := "".join(rng.choices(tokens, k=2))) < 7 and new not in tokens:
                tokens.append(new)
        halves = [[t[:at], t[at:]] for t in tokens for at in range(1, len(t))]
        merges = [pair for pair in halves if set(pair) <= set(tokens) and rng.random() < share]
        if is_shuffled:
            merges = rng.choices(merges, k=len(merges))
        vocab = spec["model"]["vocab"] | {t: 257 + gap + n for n, t in enumerate(tokens[3:])}
        model = spec["model"] | {"vocab": vocab, "merges": merges, "ignore_merges": ignore}
        compare(
            spec | {"model": model}, tokens + drawn("abc", 100, (3, 6, 12, 20, 40, 600)), not gap
        )


def added_tokens():
    spec = classic_spec(BYTES, ["<|end|>"])
    names = ["<a>", "<a>b", "a>", "  ", "   ", "nd|>", "é", "\n"]
    texts = drawn([*names, "<|end|>", "<|e", " ", "x", "e\u0301", "_", "1"], 150, range(8))
    for normalizer in (None, NFC) * 20:
        added = list(spec["added_tokens"])
        for name in rng.sample(names, 3):
            special = rng.random() < 0.3
            flags = {flag: rng.random() < 0.4 for flag in (PLAIN if special else ["normalized"])}
            added.append(
                {**PLAIN, **flags, "id": 256 + len(added), "content": name, "special": special}
            )
        compare(spec | {"normalizer": normalizer, "added_tokens": added}, texts)
    for flag in ("lstrip", "rstrip", "single_word"):
        added = [{**PLAIN, flag: True, "id": 257, "content": "<a>", "special": False}]
        compare(spec | {"added_tokens": added}, texts, is_fast=False)


def digits_beside_added_tokens():
    """Where digits are split off first, 0 to 9 are given to fastokens as added tokens."""
    spec = classic_spec(
        [*BYTES, b"12", b"<1", b"a2", b" 2", b" 1", b"  ", b"1\xc2", b" \xc2", b"a\xc2"], ["<|e1|>"]
    )
    digits, byte_level = fast_bpe.PRE_TOKENIZERS["SmolLM2"]
    steps = [digits, {**byte_level, "trim_offsets": True}]
    spec["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
    names = ["<1>", "a2", "1a", "12", "1", " 2", "  "]
    texts = drawn([*names, "<|e1|>", "<|e", " ", "\n", "'s", "3", "²", "٣", "é"], 300, range(9))
    quickened = 0
    for normalizer in (None, None, None, NFC) * 20:
        added = list(spec["added_tokens"])
        for name in rng.sample(names, 2):
            flags = {"normalized": rng.random() < 0.5, "special": rng.random() < 0.3}
            added.append({**PLAIN, **flags, "id": 265 + len(added), "content": name})
        varied = spec | {"normalizer": normalizer, "added_tokens": added}
        compare(varied, texts)
        quickened += bool(Encoder(varied)._each.__self__._quicker)
    assert 0 < quickened < 80


def a_difference_is_noticed():
    """By the sample, whether it shows in the first text or only far into the corpus."""
    fast_bpe.CHECKED_FIRST, fast_bpe.CHECKED_SHARE = 10, 0.01
    spec = classic_spec([*BYTES, b"ab"], ["<|end|>"])
    for texts in (["ab"], ["c" * 50] * 500 + ["ab" * 25] * 101):
        ours = Encoder(spec)
        ours._each.__self__._reference = Encoder(classic_spec(BYTES, ["<|end|>"]))._by_tokenizers
        try:
            ours.encode(texts)
        except DataError as error:
            assert "give different ids" in str(error)
        else:
            raise AssertionError("other ids went unnoticed")


if __name__ == "__main__":
    step, real, *files = sys.argv[1:]
    fast_bpe.CHECKED_FIRST = fast_bpe.CHECKED_SHARE = 0
    ways_of_splitting(int(step))
    ways_of_merging()
    added_tokens()
    digits_beside_added_tokens()
    texts = json.loads(Path(real).read_bytes()) + drawn(BITS, 300, (3, 8, 90))
    for file in files:
        compare(json.loads(Path(file).read_bytes()), texts)
    a_difference_is_noticed()
