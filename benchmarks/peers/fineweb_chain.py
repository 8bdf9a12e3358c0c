"""FineWeb's chain in datatrove, on one thread: four filters, MinHash, GPT-2.

Usage: python fineweb_chain.py INPUT.jsonl TOKENIZER.json. Prints CPU seconds, documents and tokens
as JSON. Imports and spaCy's start-up are not timed, and neither are an executor's logs. For JSON
Lines, the whole chain first runs on a few documents, so that nothing it loads late is timed.

With a WARC file as its input, and a fastText model of languages as a third argument, the chain
begins as FineWeb's does, with trafilatura and the language filter.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

from datatrove.pipeline import dedup, filters
from datatrove.pipeline.dedup.minhash import MinhashConfig
from datatrove.pipeline.extractors import Trafilatura
from datatrove.pipeline.readers import JsonlReader, WarcReader
from datatrove.pipeline.tokens import DocumentTokenizer
from datatrove.pipeline.writers import JsonlWriter
from datatrove.utils.text import split_into_words
from loguru import logger

WARM_UP = 60  # documents
CONFIG = MinhashConfig(n_grams=5, num_buckets=14, hashes_per_bucket=8)


def run(*steps, tasks=1):
    for rank in range(tasks):
        stream = None
        for step in steps:
            stream = step(stream, rank, tasks)
        for _ in stream or ():
            pass


def cpu_seconds():
    """With that of the process in which datatrove extracts."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def from_crawl(source, model):
    from fasttext.FastText import _FastText

    # Its own limit of one second is by the clock, and would drop pages on a busy machine.
    extractor, language = (
        Trafilatura(favour_precision=True, timeout=60),
        filters.LanguageFilter("en"),
    )
    language.model._model = _FastText(model)  # or it would download one
    extractor.extract("<p>Load trafilatura before the clock starts.</p>")
    return [WarcReader(str(source.parent), glob_pattern=source.name), extractor, language]


def main(work, source, tokenizer, model=None, limit=-1):
    logger.remove()
    split_into_words("Load spaCy before the clock starts.")
    kept, signatures, buckets, remove, tokens = (f"{work}/{name}" for name in "abcde")
    Path(kept).mkdir()
    reader = JsonlReader(str(source.parent), glob_pattern=source.name, recursive=False, limit=limit)
    first = from_crawl(source, model) if model else [reader]
    started = cpu_seconds()
    run(
        *first,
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
    cpu = cpu_seconds() - started

    def size(pattern):
        return sum(path.stat().st_size for path in Path(tokens).glob(pattern))

    counts = {"documents": size("*.ds.index") // 8, "tokens": size("*.ds") // 2}
    return {"cpu": cpu, **counts}


if __name__ == "__main__":
    given = Path(sys.argv[1]), *sys.argv[2:]
    for limit in (WARM_UP, -1) if given[0].suffix == ".jsonl" else (-1,):
        with tempfile.TemporaryDirectory() as folder:
            measured = main(folder, *given, limit=limit)
    print(json.dumps(measured))
