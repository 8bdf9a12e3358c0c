"""FineWeb's chain in datatrove, on one thread: four filters, MinHash, GPT-2.

Usage: python fineweb_chain.py INPUT.jsonl TOKENIZER.json. Prints CPU seconds, documents and tokens
as JSON. Imports and spaCy's start-up are not timed, and neither are an executor's logs.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from datatrove.pipeline import dedup, filters
from datatrove.pipeline.dedup.minhash import MinhashConfig
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.tokens import DocumentTokenizer
from datatrove.pipeline.writers import JsonlWriter
from datatrove.utils.text import split_into_words
from loguru import logger

CONFIG = MinhashConfig(n_grams=5, num_buckets=14, hashes_per_bucket=8)


def run(*steps, tasks=1):
    for rank in range(tasks):
        stream = None
        for step in steps:
            stream = step(stream, rank, tasks)
        for _ in stream or ():
            pass


def main(source, tokenizer, work):
    logger.remove()
    split_into_words("Load spaCy before the clock starts.")
    kept, signatures, buckets, remove, tokens = (f"{work}/{name}" for name in "abcde")
    Path(kept).mkdir()
    started = time.process_time()
    run(
        JsonlReader(str(source.parent), glob_pattern=source.name, recursive=False),
        filters.GopherRepetitionFilter(),
        filters.GopherQualityFilter(),
        filters.C4QualityFilter(filter_no_terminal_punct=False),
        filters.FineWebQualityFilter(),
        JsonlWriter(kept, compression=None),
    )
    run(JsonlReader(kept), dedup.MinhashDedupSignature(signatures, config=CONFIG))
    run(dedup.MinhashDedupBuckets(signatures, buckets, config=CONFIG), tasks=CONFIG.num_buckets)
    run(dedup.MinhashDedupCluster(buckets, remove, config=CONFIG))
    encode = DocumentTokenizer(tokens, tokenizer, eos_token="<|endoftext|>", seed=0)
    run(JsonlReader(kept), dedup.MinhashDedupFilter(remove), encode)
    cpu = time.process_time() - started

    def size(pattern):
        return sum(path.stat().st_size for path in Path(tokens).glob(pattern))

    counts = {"documents": size("*.ds.index") // 8, "tokens": size("*.ds") // 2}
    print(json.dumps({"cpu": cpu, **counts}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), sys.argv[2], folder)
