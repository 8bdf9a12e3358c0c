"""A plain reference for parallel text, written from the description of SageMaker's formats."""

import struct
from collections import Counter

SYMBOLS = ["<pad>", "<unk>", "<s>", "</s>"]


def lines(content):
    text = content.removeprefix(b"\xef\xbb\xbf").decode("utf-8", "replace")
    return text.removesuffix("\n").split("\n")


def vocabulary(texts, words=50_000, min_count=1):
    counts = Counter(word for text in texts for word in text.split() if word not in SYMBOLS)
    ranked = sorted(((count, word) for word, count in counts.items()), reverse=True)
    chosen = [word for count, word in ranked if count >= min_count][:words]
    return {word: number for number, word in enumerate(SYMBOLS + chosen)}


def numbered(sources, targets, source_words, target_words):
    def ids(text, words):
        return [1 if word in SYMBOLS else words.get(word, 1) for word in text.split()]

    return [
        (ids(source, source_words), ids(target, target_words))
        for source, target in zip(sources, targets, strict=True)
        if source.split() and target.split()
    ]


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def records(pairs):
    def feature(key, ids):
        tensor = field(1, b"".join(map(varint, ids)))
        return field(1, field(1, key) + field(2, field(7, tensor)))

    messages = (feature(b"source", s) + feature(b"target", t) for s, t in pairs)
    return b"".join(
        struct.pack("<II", 0xCED7230A, len(m)) + m + bytes(-len(m) % 4) for m in messages
    )
