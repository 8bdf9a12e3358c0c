"""One stage of Dolma in one process, from a file of JSON Lines to the files that it writes.

Usage: python dolma_stages.py INPUT.jsonl TOKENIZER.json STAGE TURNS. Prints as JSON the CPU seconds
of each turn, the documents that it handled, and a count by which to compare its work with ours.
Imports are not timed, and neither is that count.
"""

import json
import os
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

GOPHER_LIMITS = {  # all but the share of words with a letter, where the two count other words
    "word_count": (50, 100_000),
    "median_word_length": (3, 10),
    "symbol_to_word_ratio": (0, 0.1),
    "required_word_count": (2, np.inf),
    "fraction_of_lines_starting_with_bullet_point": (0, 0.9),
    "fraction_of_lines_ending_with_ellipsis": (0, 0.3),
    "fraction_of_duplicate_lines": (0, 0.3),
    "fraction_of_characters_in_duplicate_lines": (0, 0.3),
    **{
        f"fraction_of_characters_in_most_common_{n}grams": (0, (24 - 2 * n) / 100)
        for n in (2, 3, 4)
    },
    **{f"fraction_of_characters_in_duplicate_{n}grams": (0, (20 - n) / 100) for n in range(5, 11)},
}


def import_dolma(scratch):
    """Without these, it would download NLTK's punkt and ask for a cloud machine's credentials."""
    (scratch / "tokenizers" / "punkt" / "PY3").mkdir(parents=True)
    os.environ.update(NLTK_DATA=str(scratch), AWS_EC2_METADATA_DISABLED="true")
    os.environ.update(RUST_LOG="warn", TQDM_DISABLE="1")
    import dolma.core.runtime
    import dolma.tokenizer

    return dolma


def run(dolma, stage, documents, tokenizer, out):
    if stage == "paragraphs":
        paragraphs = {"attribute_name": "repeated", "paragraph_separator": "\n"}
        bloom_filter = {
            "file": str(out / "bloom"),
            "read_only": False,
            "size_in_bytes": 0,
            "estimated_doc_count": documents.stat().st_size // 100,
            "desired_false_positive_rate": 1e-4,
        }
        config = {
            "documents": [str(documents)],
            "dedupe": {"name": stage, "paragraphs": paragraphs, "skip_empty": True},
            "bloom_filter": bloom_filter,
            "work_dir": {"input": str(out / "input"), "output": str(out / "output")},
            "processes": 1,
        }
        dolma.deduper(config)
    elif stage == "tokenizer":
        dolma.tokenizer.tokenize_in_parallel(
            [str(documents)],
            str(out / "tokens"),
            tokenizer_name_or_path=tokenizer,
            eos_token_id=50256,
            pad_token_id=50256,
            max_size=documents.stat().st_size,
            metadata_dir=str(out / "done"),
            debug=True,  # which means in this process
        )
    else:
        dolma.core.runtime.create_and_run_tagger(
            [str(documents)], [stage], metadata=str(out / "done"), debug=True
        )


def without(text, spans):
    pieces, at = [], 0
    for start, end, _ in sorted(spans):
        pieces.append(text[at:start])
        at = max(at, end)
    return "".join([*pieces, text[at:]])


def counted(stage, text, spans):
    """What a document adds to the count. Dolma only marks text, and its mixer would cut it."""
    if stage == "gopher_v1":
        scores = (
            (spans[name][0][2], *GOPHER_LIMITS[name]) for name in spans.keys() & GOPHER_LIMITS
        )
        return all(low <= score <= high for score, low, high in scores)
    if stage == "paragraphs":
        return len(without(text, spans.get("repeated", [])).encode())
    short, unclosed = (
        spans.get(f"lines_with_{fault}", []) for fault in ("too_few_words", "no_ending_punctuation")
    )
    left = without(text, short + unclosed).strip()
    return 0 if "{" in left or "has_lorem_ipsum" in spans else len(left.encode())


def work_done(stage, texts, out):
    if stage == "tokenizer":
        ids = np.concatenate([np.fromfile(path, np.uint16) for path in out.glob("tokens/*.npy")])
        return {"documents": int((ids == 50256).sum()), "count": len(ids)}
    (marks,) = out.glob("attributes/*/*.jsonl")
    rows = [json.loads(line)["attributes"] for line in marks.read_bytes().splitlines()]
    spans = ({name.rpartition("__")[2]: each for name, each in row.items()} for row in rows)
    count = sum(counted(stage, *pair) for pair in zip(texts, spans, strict=True))
    return {"documents": len(rows), "count": count}


def main(source, tokenizer, stage, turns):
    texts = [json.loads(line)["text"] for line in Path(source).read_bytes().splitlines()]
    rows = ({"id": str(number), "source": "prose", "text": t} for number, t in enumerate(texts))
    content, cpu = "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows), []
    with TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        dolma = import_dolma(Path(scratch))
        for turn in range(int(turns)):
            out = Path(scratch, str(turn))
            documents = out / "documents" / "prose.jsonl"
            documents.parent.mkdir(parents=True)
            documents.write_text(content, "utf-8")
            started = time.process_time()
            run(dolma, stage, documents, tokenizer, out)
            cpu.append(time.process_time() - started)
        done = work_done(stage, texts, out)
    print(json.dumps({"cpu": cpu, **done}))


if __name__ == "__main__":
    main(*sys.argv[1:])
