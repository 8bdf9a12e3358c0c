"""tokenizers 1.0 merely encoding text that is in memory, on one thread.

Usage: python encode_only.py INPUT.jsonl TOKENIZER.json. Prints CPU seconds, documents and tokens
(with an end token for each document) as JSON. Only the encoder's calls are timed.
"""

import itertools
import json
import sys
import time

import tokenizers


def main(source, path):
    tokenizers.set_max_threads(1)
    tokenizer = tokenizers.Tokenizer.from_file(path).compile()
    cpu = documents = tokens = 0
    with open(source, "rb") as lines:  # noqa: PTH123
        while texts := [json.loads(line)["text"] for line in itertools.islice(lines, 1000)]:
            started = time.process_time()
            encoded = tokenizer.encode_batch(
                texts, add_special_tokens=False, encode_special_tokens=True
            )
            cpu += time.process_time() - started
            documents += len(texts)
            tokens += sum(map(len, encoded)) + len(texts)
    print(json.dumps({"cpu": cpu, "documents": documents, "tokens": tokens}))


if __name__ == "__main__":
    main(*sys.argv[1:])
