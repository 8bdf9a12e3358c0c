"""`corpus seq2seq` against a loop that builds one protobuf message a pair.

python -m benchmarks.translation [PAIRS]
"""

import filecmp
import itertools
import json
import os
import shutil
import struct
import sys
from collections import Counter
from pathlib import Path

from benchmarks.harness import ROOT, corpus, timed, timed_corpus

SYMBOLS = ["<pad>", "<unk>", "<s>", "</s>"]
TURNS = 3


def write_sides(folder: Path, pairs: int) -> None:
    """Lines of 5 to 40 words of real prose. The target side is other prose, in capitals."""
    for name, skipped, change in (("train.en", 0, str), ("train.de", 1000, str.upper)):

        def words(skipped: int = skipped):
            while True:
                with corpus().open("rb") as lines:
                    for line in itertools.islice(lines, skipped, None):
                        yield from json.loads(line)["text"].split()

        stream = words()
        with (folder / name).open("w", encoding="utf-8") as file:
            for number in range(pairs):
                file.write(change(" ".join(itertools.islice(stream, 5 + number * 7 % 36))) + "\n")


def record_class() -> type:
    """The part of SageMaker's `Record` that its seq2seq algorithm reads."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

    described = """name: "record.proto" syntax: "proto3"
    message_type { name: "Int32Tensor"
      field { name: "values" number: 1 label: LABEL_REPEATED type: TYPE_INT32 } }
    message_type { name: "Value"
      field { name: "int32_tensor" number: 7 type: TYPE_MESSAGE type_name: ".Int32Tensor" } }
    message_type { name: "Record"
      field { name: "features" number: 1 label: LABEL_REPEATED type: TYPE_MESSAGE
              type_name: ".Record.FeaturesEntry" }
      nested_type { name: "FeaturesEntry" options { map_entry: true }
        field { name: "key" number: 1 type: TYPE_STRING }
        field { name: "value" number: 2 type: TYPE_MESSAGE type_name: ".Value" } } }"""
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(described, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Record"))


def loop(folder: str) -> None:
    """The usual way, on protobuf's compiled implementation."""
    os.chdir(folder)
    record_type, vocabularies = record_class(), []
    for name in ("train.en", "train.de"):
        with Path(name).open(encoding="utf-8") as lines:
            counts = Counter(word for line in lines for word in line.split())
        ranked = sorted(((n, w) for w, n in counts.items() if w not in SYMBOLS), reverse=True)
        vocabularies.append({word: i for i, (_, word) in enumerate(ranked[:50_000], len(SYMBOLS))})
    with (
        Path("train.en").open(encoding="utf-8") as sources,
        Path("train.de").open(encoding="utf-8") as targets,
        Path("loop.rec").open("wb") as out,
    ):
        for pair in zip(sources, targets, strict=True):
            record = record_type()
            for side, line, known in zip(("source", "target"), pair, vocabularies, strict=True):
                ids = [known.get(word, 1) for word in line.split()]
                record.features[side].int32_tensor.values.extend(ids)
            message = record.SerializeToString(deterministic=True)
            out.write(struct.pack("<II", 0xCED7230A, len(message)) + message)
            out.write(bytes(-len(message) % 4))


def main(pairs: int) -> None:
    folder = ROOT / "translation"
    folder.mkdir(parents=True, exist_ok=True)
    arguments = ("seq2seq", "-ts", "train.en", "-tt", "train.de")
    write_sides(folder, 100)
    timed_corpus(folder, *arguments)  # compiles the kernels
    write_sides(folder, pairs)
    size = sum(path.stat().st_size for path in folder.glob("train.[de]?")) / 1e6
    command = f"from benchmarks.translation import loop; loop({str(folder)!r})"
    turns = [
        (timed_corpus(folder, *arguments), timed([sys.executable, "-c", command]))
        for _ in range(TURNS)
    ]
    ours, theirs = sorted(turns, key=lambda turn: turn[1].cpu / turn[0].cpu)[TURNS // 2]
    print(f"{pairs:,} pairs, {size:.0f} MB")
    for name, timing in (("corpus seq2seq", ours), ("a message a pair", theirs)):
        print(f"{name:18}{timing.cpu:7.1f} CPU s {timing.wall:7.1f} s {timing.peak_mb:7.0f} MB")
    same = filecmp.cmp(folder / "train.rec", folder / "loop.rec", shallow=False)
    print(f"{theirs.cpu / ours.cpu:.1f} times faster; the same bytes: {same}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2_000_000)
